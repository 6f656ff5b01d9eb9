"""Adding what a change puts in doubt to its audit, as suspects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from pathway.audit import suppress
from pathway.audit.change import additions, inputs, names, paths, readings, regressions, servers, workflows
from pathway.audit.change.settings import Settings
from pathway.audit.change.sides import Change, Doubt
from pathway.audit.judge import Judge
from pathway.audit.result import entry_for
from pathway.model.findings import Defect
from pathway.model.need import Kind


def _doubts(change: Change) -> Iterator[Doubt]:
    settings = Settings(change)
    yield from readings.no_longer_alone(change)
    yield from paths.still_named(change)
    yield from paths.still_listed(change)
    yield from names.still_used(change)
    yield from settings.newly_needed()
    yield from settings.in_new_containers()
    yield from settings.in_new_files()
    yield from inputs.left_out(change)
    yield from inputs.not_set_by_all(change)
    yield from paths.never_there(change)
    yield from additions.half_added(change)
    yield from workflows.secrets_not_handed(change)
    yield from workflows.left_behind(change)
    yield from workflows.half_adapted(change)
    yield from workflows.waiting_for_nothing(change)
    yield from workflows.env_files_not_written(change)
    yield from servers.other_database(change)
    yield from servers.other_port(change)
    yield from servers.cut_off(change)
    # After a break, what else is no longer proven in that service mostly follows from it.
    broken = {route.service for defect in change.after.defects for route in defect.routes}
    for doubt in (
        *regressions.no_longer_proven(change),
        *regressions.no_longer_followed(change),
        *regressions.newly_lost(change),
    ):
        if doubt.service not in broken:
            yield doubt
    yield from regressions.out_of_their_environment(change)


def add_suspects(change: Change) -> None:
    result = change.after
    known = (*result.defects, *result.suspects)
    old = (*result.old_defects, *result.old_suspects)
    told = {(subject, at) for each in old for subject in each.subjects for at in (each.loss.location, *each.also_at)}
    lines = {at for defect in known for at in (defect.loss.location, *defect.also_at)}
    said = {(subject, defect.loss.location.path) for defect in known for subject in defect.subjects}
    judge = Judge(result.config, set(), result.walk)
    for doubt in _doubts(change):
        loss, at = doubt.loss, doubt.loss.location
        environments = (
            result.environments.at(doubt.pipeline, at) if doubt.pipeline else [result.environments.of_file(at.path)]
        )
        is_repeated = (doubt.subject, at.path) in said or (doubt.kind is not Kind.VARIABLE and at in lines)
        is_outside = result.environment not in ("", *environments) or (
            doubt.service and result.service not in ("", doubt.service)
        )
        if is_repeated or is_outside or (doubt.subject, at) in told:
            continue
        said.add((doubt.subject, at.path))
        lines.add(at)
        site = result.walk.aside(doubt.pipeline or at.path, at)
        site = replace(
            site, service=next((s for s in result.walk.services.values() if s.name == doubt.service), site.service)
        )
        site.broken(doubt.subject, doubt.kind, loss)
        route = judge.of_a_change(result.walk.needs[-1])
        result.accounted.append(route)
        if not route.is_lost:
            continue
        if reason := suppress.reason_for(
            result.project, result.config, loss.rule, at, route.subject, route.service, loss.defect
        ):
            result.suppressed.append(entry_for(route, loss.rule, at, loss.defect, reason))
        else:
            result.routes.append(route)
            result.suspects.append(Defect(loss, [route]))
