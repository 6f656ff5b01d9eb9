"""Following one release: its values into the templates, and what they render into the cluster."""

from __future__ import annotations

import re

from pathway.engine.releases import Purpose, Release
from pathway.engine.walk import Site, Walk
from pathway.formats.document import Node
from pathway.model.edit import Substitute
from pathway.model.errors import Incomplete
from pathway.model.location import Location
from pathway.model.need import Kind, Need
from pathway.model.resemblance import closest
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import Value, hole, is_known
from pathway.stages.runtime import kubernetes, kubernetes_refusals
from pathway.stages.runtime.helm import failures, literal, places, render, values
from pathway.stages.runtime.helm.chart import Chart, chart_at
from pathway.stages.runtime.kubernetes_group import Group

_MOST_STAND_INS = 8
_BY_DEPLOYER = "whoever installs the chart may give it other values"


def follow(walk: Walk, release: Release, neighbours: list[Node]) -> None:
    site, first = walk.at(release.place).shipping(), len(walk.needs)
    with site.surviving_bad_input():
        chart = chart_at(walk.project, release.chart)
        if chart.description["type"].text == "library":
            return
        files = [given.node.location.path for given in release.values if given.flag == "--values"]
        for path in (*chart.yaml_files, *(path for path in files if path in walk.project.modes)):
            site.refused(*walk.project.not_utf8(path))
        release = _without_unknown_switches(chart, release)
        lost = _check_reads(site, chart, release)
        _check_braces(site, chart)
        resources = _rendered(site, chart, release)
        is_exact = release.purpose is Purpose.DEPLOY and not release.doubt
        open_because = "" if is_exact else _BY_DEPLOYER
        if resources is None:
            resources = list(literal.resources(chart, values.merged(chart, release.values)))
            open_because = "only its literal parts are read"
            site = site.unless(open_because, release.doubt or not literal.is_plain(chart))
        else:
            site = site.unless(release.doubt)
            _check_refusals(site, release, resources)
        is_sample = release.purpose is Purpose.CHECK and any(given.flag != "--values" for given in release.values)
        site = site.unless("it is only rendered, with values for a check", is_sample)
        kubernetes.walk(site, Group(resources, neighbours, open_because, lost, release.namespace, is_managed=True))
        if release.purpose is Purpose.DEPLOY or (release.purpose is Purpose.GUESS and not files):
            name = release.name or chart.description["name"].text
            site.deploys_to(
                target="helm",
                name=name,
                chart=release.chart or ".",
                namespace=release.namespace,
                values=",".join(files),
            )
    walk.needs[first:] = [_with_edits_that_fit(walk, need) for need in walk.needs[first:]]


def _without_unknown_switches(chart: Chart, release: Release) -> Release:
    """A stand-in would turn every switch on. One that only the pipeline knows is left as the values have it."""

    def is_switch(text: str) -> bool:
        key, _, given = text.partition("=")
        return not is_known(given) and isinstance(values.at_key(chart.defaults, tuple(key.split("."))).plain(), bool)

    return release._replace(values=tuple(v for v in release.values if v.flag != "--set" or not is_switch(v.text)))


def _check_reads(site: Site, chart: Chart, release: Release) -> dict[str, Value]:
    """Report the values that no template reads. Those that are named like variables are returned, as lost ones."""
    read, lost = values.mentioned(chart, release), {}
    for given in release.values:
        for key, node in values.unread(given.node, read):
            subject, depth = ".".join(key), len(key) - 1
            siblings = {other[depth] for other in read if other[:depth] == key[:depth] and other[depth:]}
            near = closest(key[-1], siblings - values.at_key(given.node, key[:-1]).mapping.keys())
            edits = (Substitute(node.heading, key[-1], near, node.key.column if node.key else None),) if near else ()
            remedy = f"write {near}" if near else "use the key that the templates read, or remove it"
            defect = f"{subject} is set, but no template reads it"
            loss = Loss("value-not-read", node.heading, defect, remedy, edits, safe=False)
            if release.purpose is Purpose.DEPLOY and (near or given.flag != "--values"):
                site.broken(_whole_key(key, node), Kind.RESOURCE, loss)
            elif release.purpose is Purpose.DEPLOY:
                site.note(loss.rule, loss.location, subject, loss.defect, remedy)
            for leaf in values.leaves(node):
                name = leaf.key.text if leaf.key and leaf.key.text != "name" else leaf.text
                if name.isupper() and name.isidentifier():
                    origin = Hop(Stage.ORIGIN, leaf.location, f"set as {name}")
                    lost[name] = Value(hole(name), (origin, loss), meant=False)
    return lost


def _check_braces(site: Site, chart: Chart) -> None:
    for name, text in chart.templates.items():
        if name not in chart.origins:
            continue
        for found in re.finditer(r"(?m)^[ \t-]*[\w.-]+: +(\$?\.Values\.[\w.]+)[ \t]*$", text):
            at, written = Location(chart.origins[name], text.count("\n", 0, found.start()) + 1), f"{{{{ {found[1]} }}}}"
            defect, edit = f"with no braces, {found[1]} stays as it is written", Substitute(at, found[1], written)
            loss = Loss("expression-not-evaluated", at, defect, f"write {written}", (edit,))
            site.broken(found[1], Kind.RESOURCE, loss)


def _whole_key(key: values.Key, node: Node) -> str:
    while len(node.mapping) == 1:
        ((name, node),) = node.mapping.items()
        key = (*key, name)
    return ".".join(key)


def _report(site: Site, release: Release, failure: failures.Failure) -> bool:
    """False where the chart only asks for what its deployer is to give."""
    open_because = release.doubt or (_BY_DEPLOYER if release.purpose is Purpose.GUESS else "")
    if open_because and failure.lacking and not failure.whatever_is_given:
        return False
    doubt = failure.doubt or ("" if failure.whatever_is_given else open_because)
    site.unless(doubt).broken(failure.subject, Kind.RESOURCE, failure.loss, fatal=True)
    return True


def _rendered(site: Site, chart: Chart, release: Release) -> list[Node] | None:
    """What is lacking is given a stand-in, so that one run finds every break."""
    at, subject, helm = chart.location, release.chart or "chart", render.program(site.walk)
    if helm is None:
        site.not_followed(at, subject, "there is no helm on PATH, so only literal parts are read", "install helm")
        for place, key in literal.nil_pointers(chart, values.merged(chart, release.values)):
            _report(site, release, failures.nil_pointer(chart, release, place, key))
        return None
    for entry in chart.missing:
        reason = "this dependency is not in the project, so the chart is rendered without it"
        site.not_followed(entry.location, entry["name"].text, reason, "commit what `helm dependency build` fetches")
    reason = "it needs values that only its deployer gives"
    for _ in range(_MOST_STAND_INS):
        done = render.render(site.walk, helm, chart, release.name, release.namespace, release.values)
        if done.gave_up:
            reason = done.gave_up
            break
        if not done.error:
            site.step(release.location, f"the chart {subject}")
            return list(places.resources(chart, done.manifests, values.merged(chart, release.values)))
        failure = failures.explained(chart, release, done.error)
        if _report(site, release, failure) and (failure.whatever_is_given or not failure.lacking):
            return None
        lacking = ".".join(failure.lacking)
        stand_in = values.from_flag("--set", f"{lacking}={hole(lacking)}", failure.loss.location)
        release = release._replace(values=(*release.values, stand_in))
        if failure.lacks_parent:
            release = release._replace(doubt=reason)  # one stand-in does not make up for a whole mapping
    site.not_followed(at, subject, reason, "check it with `helm template`")
    return None


def _check_refusals(site: Site, release: Release, resources: list[Node]) -> None:
    for resource in resources:
        for error in kubernetes_refusals.of_resource(resource, rejects_unknown_fields=False):
            rests_on_values = "{{" in site.project.line(error.location) or isinstance(error, Incomplete)
            site.unless(_BY_DEPLOYER, rests_on_values and release.purpose is not Purpose.DEPLOY).refused(error)


def _with_edits_that_fit(walk: Walk, need: Need) -> Need:
    """An edit that was worked out on rendered text holds only where its line has that text too."""

    def fitted(loss: Loss) -> Loss:
        fits = all(edit.old in walk.project.line(edit.at) for edit in loss.edits if isinstance(edit, Substitute))
        return loss if fits else loss._replace(edits=())

    return need._replace(trail=tuple(fitted(step) if isinstance(step, Loss) else step for step in need.trail))
