"""Combines all reads of a browser variable into how much the application needs it."""

from __future__ import annotations

from pathway.languages.javascript.bundler.sources import FoundRead, Sources
from pathway.languages.javascript.bundler.supply import Supply
from pathway.languages.javascript.syntax import module
from pathway.model.need import Demand
from pathway.rules import names


def demand_of(sources: Sources, supply: Supply, name: str, reads: list[FoundRead], *, lost: bool) -> Demand:
    skips = sources.settings.call.env.get("SKIP_ENV_VALIDATION").present
    demands, tested = [Demand.OPTIONAL], any(found.read.tested for found in reads)
    has_schema = any("schema" in found.read.traits for found in reads)
    # A module that no import leads to may be a script beside the application.
    for found in [found for found in reads if found.proven] or reads:
        read, demand = found.read, found.read.demand
        if has_schema and "schema" not in read.traits:
            continue
        if read.exported_as and demand is Demand.PLAIN:
            project, importers = sources.site.project, sources.graph.importers_of(found.path)
            uses = [
                use for path in importers if (use := module.imported_usage(project.read(path), path, read.exported_as))
            ]
            demand = max((use.demand for use in uses), default=demand)
            tested = tested or any(use.tested for use in uses)
        if demand is Demand.LOOPBACK and (sources.settings.developing or _works_locally(sources, read.default)):
            demand = Demand.OPTIONAL
        uncertain = not found.proven or not found.in_browser or (skips and "skippable" in read.traits)
        demands.append(Demand.OPTIONAL if not found.in_browser else min(demand, Demand.PLAIN) if uncertain else demand)
    demand = max(demands)
    if tested and not any(found.read.eager and found.read.demand is Demand.REQUIRED for found in reads):
        return Demand.OPTIONAL
    if names.is_a("dispensable", name) and not any(found.read.eager for found in reads):
        return min(demand, Demand.PLAIN)
    proven = any(found.proven and found.in_browser for found in reads)
    return Demand.REQUIRED if demand is Demand.PLAIN and lost and proven and supply.is_declared(name) else demand


def _works_locally(sources: Sources, url: str) -> bool:
    return url.partition("//")[2].partition("/")[0].rpartition(":")[2] in sources.site.artifact.local_ports
