"""The notes and the unverified entries of an audit."""

from __future__ import annotations

from pathway.audit import suppress
from pathway.audit.result import Audit, entry_for
from pathway.formats import dotenv
from pathway.model.findings import Entry, Verdict
from pathway.model.gap import UNUSED_LINE
from pathway.model.need import Demand, Kind, Need
from pathway.model.trail import Hop, losses
from pathway.project.files import Project
from pathway.rules import names

_SETTLED_BY = {
    Kind.VARIABLE: "run `pathway verify`, or `pathway audit --online` if it is kept elsewhere",
    Kind.FILE: "run `pathway verify`",
    Kind.PORT: "run `pathway verify --rung container`",
    Kind.PROGRAM: "run `pathway verify --rung container`",
    Kind.RESOURCE: "run `pathway audit --online`",
}


def _in_examples(project: Project) -> set[str]:
    def listed() -> set[str]:
        files = (path for name, found in project.by_name.items() if names.is_a("env_examples", name) for path in found)
        texts = (
            project.load(path, 2**18).decode("utf-8-sig", "replace") for path in files if path not in project.links
        )
        return {entry.name for text in texts for entry in dotenv.parse(text, dotenv.Dialect.DOTENV)}

    return project.remember("", _in_examples, listed)


def _how_to_settle(need: Need) -> str:
    return "mend the line, or take it out" if need.proviso == UNUSED_LINE else _SETTLED_BY[need.kind]


def collect_entries(result: Audit) -> None:
    entries: list[tuple[bool, Entry]] = []
    needs = {(route.need.location, route.subject): route.need for route in result.routes}
    suppressed = {(entry.service, entry.subject) for entry in result.suppressed}
    for route in result.routes:
        need, lost = route.need, losses(route.trail)
        if route.verdict is Verdict.UNVERIFIED:
            entries.append((True, entry_for(route, "undecided", need.location, need.doubt, _how_to_settle(need))))
        elif route.verdict is Verdict.UNNEEDED and lost and (route.service, route.subject) not in suppressed:
            has_door = any(isinstance(step, Hop) and step.is_door for step in route.trail)
            is_public = not any(
                loss.rule in ("missing-prefix", "wrong-env-object", "not-defined-for-bundle") for loss in lost
            )
            if (
                need.browser
                and is_public
                and not has_door
                and route.subject not in result.config.names("optional", route.service)
            ):
                text = f"the browser code reads {route.subject}, and it has no way into this build"
                entries.append(
                    (
                        False,
                        entry_for(
                            route,
                            "no-way-in",
                            need.location,
                            text,
                            "if production needs it: " + "; ".join(loss.remedy for loss in lost),
                        ),
                    )
                )
            elif need.running and need.demand is Demand.PLAIN and route.subject in _in_examples(result.project):
                text = (
                    f"an example .env lists {route.subject} and some code fails without it, but the container lacks it"
                )
                entries.append((False, entry_for(route, lost[-1].rule, lost[-1].location, text, lost[-1].remedy)))
        elif route.verdict is Verdict.UNNEEDED and need.doubt and need.browser and need.demand is Demand.PLAIN:
            entries.append((True, entry_for(route, "undecided", need.location, need.doubt, _how_to_settle(need))))
    for remark in result.walk.remarks:
        site = remark.site
        if (
            result.service in ("", site.service.name) and (site.artifact.shipped or remark.unverified)
        ) or remark.rule == "unreadable-file":
            entry = Entry(
                remark.rule,
                remark.location,
                remark.subject,
                site.service.name,
                site.pipeline.name,
                remark.text,
                remark.remedy,
                remark.edits,
            )
            entries.append((remark.unverified, entry))
    seen = set()
    for is_unverified, entry in entries:
        key = (entry.rule, entry.location, entry.subject)
        if key not in seen:
            seen.add(key)
            if reason := suppress.reason_for(result.project, result.config, *key, entry.service, entry.text):
                result.suppressed.append(entry._replace(remedy=reason))
            else:
                (result.unverified if is_unverified else result.notes).append(entry)
    named = result.named
    result.unverified.sort(key=lambda entry: _rank(entry, needs.get((entry.location, entry.subject)), named))


def _rank(entry: Entry, need: Need | None, named: set[str]) -> tuple[bool, ...]:
    """What is likeliest to cost a cycle comes first. A local build shows the rest cheaply."""
    return (
        entry.rule != "unreadable-file",
        entry.subject not in named,
        names.is_a("development", entry.location.path.lower()),
        need is None,
        need is None or bool(need.proviso),
        need is None or need.fatal,
        need is None or need.kind is not Kind.VARIABLE,
    )
