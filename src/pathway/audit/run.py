"""One audit, from a project to its findings."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress as suppress_errors
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pathway.audit import config as configuration
from pathway.audit import suppress
from pathway.audit.complaints import Complaint
from pathway.audit.config import Config
from pathway.audit.discover import walk_project
from pathway.audit.judge import Judge, names_in
from pathway.engine.walk import Walk
from pathway.formats import dotenv
from pathway.model import looks
from pathway.model.errors import InputError, PathwayError
from pathway.model.findings import Defect, Entry, Excuse, Route, Verdict
from pathway.model.gap import UNUSED_LINE
from pathway.model.location import Location
from pathway.model.masking import MASK, Scrubber, printable
from pathway.model.need import Demand, Kind, Need
from pathway.model.trail import Hop, Loss, losses
from pathway.privacy.settings import Setting
from pathway.privacy.source import source_of
from pathway.privacy.values import KnownValues, known_values
from pathway.project import git
from pathway.project.files import Project
from pathway.project.revision import Revision
from pathway.project.worktree import WorkingTree
from pathway.rules import names
from pathway.rules.failures import Known

_RELEASES = 3
_SETTLED_BY = {
    Kind.VARIABLE: "run `pathway verify`, or `pathway audit --online` if it is kept elsewhere",
    Kind.FILE: "run `pathway verify`",
    Kind.PORT: "run `pathway verify --rung container`",
    Kind.PROGRAM: "run `pathway verify --rung container`",
    Kind.RESOURCE: "run `pathway audit --online`",
}


@dataclass
class Audit:
    project: Project
    config: Config
    walk: Walk
    symptom: str = ""
    routes: list[Route] = field(default_factory=list)
    accounted: list[Route] = field(default_factory=list)  # one for every need; `routes` are those worth showing
    defects: list[Defect] = field(default_factory=list)
    suspects: list[Defect] = field(default_factory=list)
    disproved: list[Entry] = field(default_factory=list)
    notes: list[Entry] = field(default_factory=list)
    unverified: list[Entry] = field(default_factory=list)
    suppressed: list[Entry] = field(default_factory=list)
    old_defects: list[Defect] = field(default_factory=list)  # with a base: those that it has too
    old_suspects: list[Defect] = field(default_factory=list)
    old_entries: set[Entry] = field(default_factory=set)
    base: str = ""
    service: str = ""
    complaints: Sequence[Complaint] | None = None  # with a log: what it complains of
    known_error: Known | None = None  # with a log: the error that it ends in, where that is a known one

    @property
    def services(self) -> list[str]:
        built = [site.service.name for site in self.walk.build_sites]
        return [
            name
            for name in dict.fromkeys([*built, *(route.service for route in self.routes)])
            if self.service in ("", name)
        ]

    @property
    def named(self) -> set[str]:
        return names_in(self.symptom) | {complaint.subject for complaint in self.complaints or ()}

    @property
    def unreadable(self) -> list[Entry]:
        return [entry for entry in self.unverified if entry.rule == "unreadable-file"]

    def causes_of(self, complaint: Complaint) -> list[Defect]:
        return [defect for defect in (*self.defects, *self.suspects) if any(map(complaint.is_about, defect.routes))]

    def fails(self, *, strict: bool = False) -> bool:
        is_open = self.suspects or not self.old_entries.issuperset([*self.notes, *self.unverified])
        return bool(self.defects or (strict and is_open))

    def observe(self, disproved: Container[str], confirmed: Container[str]) -> None:
        """An observation outranks the model. Both hold the keys of routes."""
        for route in (route for route in self.routes if route.is_lost):
            if route.key in disproved:
                loss = losses(route.trail)[0]
                self.disproved.append(_entry(route, loss.rule, loss.location, loss.defect, "the real build has it"))
                route.verdict, route.reason = Verdict.UNNEEDED, Excuse.DISPROVED
            elif route.key in confirmed:
                route.verdict, route.suspicion = Verdict.BROKEN, ""
        self.regroup()

    def regroup(self) -> None:
        """Make one finding of each cause, from the routes as they are now ranked."""
        found: dict[object, Defect] = {}
        for route in sorted((r for r in self.routes if r.is_lost), key=lambda r: r.verdict is Verdict.SUSPECT):
            for loss in losses(route.trail):
                # One file or script that is added mends every line that names it.
                place = route.service if loss.rule in ("file-missing", "script-missing") else loss.location
                defect = found.setdefault((loss.rule, place, loss.defect), Defect(loss))
                defect.routes.append(route)
                if loss.location not in (defect.loss.location, *defect.also_at):
                    defect.also_at.append(loss.location)
                    if loss.location.path != defect.loss.location.path:  # a later line may only follow from the first
                        defect.loss = defect.loss._replace(edits=(*defect.loss.edits, *loss.edits))
        self.defects = [defect for defect in found.values() if not defect.suspicion]
        self.suspects = [defect for defect in found.values() if defect.suspicion]

    def evidence(self, at: Location) -> str:
        """The source line, with no literal but the subjects that pass through it."""
        subjects = {route.subject for route in self.routes if any(step.location == at for step in route.trail)}
        line = source_of(self.project, at.path).line(at.line, subjects) if at.line else ""
        return printable(line).strip()[:200]

    @cached_property
    def values(self) -> KnownValues:
        seen = [Setting(need.subject, need.text) for need in self.walk.needs if need.kind is Kind.VARIABLE]
        seen += [Setting(name, text) for name, text in self.walk.values]
        given = [values.node for release in self.walk.releases for values in release.values]
        labels = [text for need in self.walk.needs for text in (need.service.name, need.pipeline)]
        labels += [need.subject for need in self.walk.needs if need.kind is Kind.VARIABLE]
        labels += [text for destination in self.walk.destinations for text in destination.settings.values()]
        subjects = (need.subject for need in self.walk.needs if need.kind is not Kind.PROGRAM)
        return known_values(self.project, seen, given, labels, subjects)

    def scrubber(self, live: Iterable[str] = ()) -> Scrubber:
        """A new one, for a tool's output. `live` are a platform's values, any of which may be a secret."""
        scrubber = Scrubber(text for text in live if not looks.is_locator(text))
        scrubber.hide(*self.values.private)
        return scrubber


def audit(
    project: Project | Path | str,
    symptom: str = "",
    service: str = "",
    *,
    complaints: Sequence[Complaint] | None = None,
    settle: Callable[[Walk], None] | None = None,
    weighs_history: bool = True,
) -> Audit:
    """Audit the project, or the folder. `settle` may add to the walk what the files cannot tell."""
    project = project if isinstance(project, Project) else WorkingTree(Path(project))
    config = configuration.load(project)
    project.keep_folder_name([service, *config.services])
    result = Audit(project, config, walk_project(project, config), symptom, complaints=complaints)
    if settle:
        settle(result.walk)
    judge = Judge(config, result.named, result.walk)
    result.accounted = [judge.route(need) for need in result.walk.needs]
    result.routes = _distinct([route for route in result.accounted if route.reason in (None, Excuse.OPTIONAL)])
    if service and service not in result.services:
        raise PathwayError(
            f"There is no service named {service}. Choose from: {', '.join(result.services) or 'none found'}."
        )
    result.service = service
    result.routes = sorted(
        (r for r in result.routes if service in ("", r.service)),
        key=lambda r: r.subject not in judge.told and not any(each.is_about(r) for each in complaints or ()),
    )
    _suppress(result)
    result.regroup()
    if weighs_history and result.defects:
        _weigh_history(result)
    _collect_entries(result)
    if complaints:
        result.complaints = [without_values(result, complaint) for complaint in complaints]
    return result


def _weigh_history(result: Audit) -> None:
    """What would stop a build, and was released like that several times, is dead code or the audit's mistake."""
    project, stopping = result.project, [route for route in result.routes if route.verdict is Verdict.BROKEN]
    stopping = [route for route in stopping if route.need.fatal and route.subject not in result.named]
    tags = git.releases(project.root, project.commit, _RELEASES) if stopping else []
    if len(tags) < _RELEASES:
        return

    def keys(route: Route) -> set[object]:
        return {(loss.rule, loss.location.path, route.subject, route.need.pipeline) for loss in losses(route.trail)}

    for tag in (tags[0], tags[-1]):
        with Revision(project.root, git.commit_of(project.root, tag)) as released, suppress_errors(InputError):
            released.name, lost_then = project.name, set[object]()
            lost_then.update(*(keys(route) for route in audit(released, weighs_history=False).routes if route.is_lost))
        if not (stopping := [route for route in stopping if keys(route) <= lost_then]):
            return
    since = tags[-1].removeprefix("refs/tags/")
    for route in stopping:
        route.verdict = Verdict.SUSPECT
        route.suspicion = f"it has been released like this since {since}, so it is dead code or the audit's mistake"
    result.regroup()


def without_values(result: Audit, complaint: Complaint) -> Complaint:
    """A log may repeat a value, or a piece of one, where a file's or a program's name is expected."""
    subject = complaint.subject
    is_plain = looks.is_made_of_words(subject)
    if not is_plain and any(subject in value for value in result.values.private):
        return complaint._replace(subject=MASK)
    if not subject or any(map(complaint.is_about, result.routes)):
        return complaint
    if not is_plain:  # it may be a value from a file that no reader knows
        return complaint._replace(subject=MASK)
    return complaint._replace(subject=result.scrubber()(subject))


def _distinct(routes: list[Route]) -> list[Route]:
    found: dict[object, Route] = {}
    broken = {(r.service, r.subject, r.need.pipeline) for r in routes if r.is_lost}
    for route in routes:
        if route.verdict is Verdict.OK and (route.service, route.subject, route.need.pipeline) in broken:
            continue  # it arrives at one place and is lost at another: one pathway, and a broken one
        key = (
            route.service,
            route.subject,
            route.verdict,
            route.need.browser,
            tuple(loss[:3] for loss in losses(route.trail)),
        )
        first = found.setdefault(key, route)
        first.pipelines += [name for name in route.pipelines if name not in first.pipelines]
    return list(found.values())


def _entry(route: Route, rule: str, at: Location, text: str, remedy: str) -> Entry:
    return Entry(rule, at, route.subject, route.service, route.need.pipeline, text, remedy)


def _suppress(result: Audit) -> None:
    for route in (route for route in result.routes if route.is_lost):
        trail: list[Hop | Loss] = []
        for step in route.trail:
            if isinstance(step, Loss) and (
                reason := suppress.reason_for(
                    result.project, result.config, step.rule, step.location, route.subject, route.service, step.defect
                )
            ):
                result.suppressed.append(_entry(route, step.rule, step.location, step.defect, reason))
                continue
            trail.append(step)
        route.need = route.need._replace(trail=tuple(trail))
        if not losses(route.trail):
            route.verdict, route.reason = Verdict.UNNEEDED, Excuse.SUPPRESSED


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


def _collect_entries(result: Audit) -> None:
    entries: list[tuple[bool, Entry]] = []
    needs = {(route.need.location, route.subject): route.need for route in result.routes}
    suppressed = {(entry.service, entry.subject) for entry in result.suppressed}
    for route in result.routes:
        need, lost = route.need, losses(route.trail)
        if route.verdict is Verdict.UNVERIFIED:
            entries.append((True, _entry(route, "undecided", need.location, need.doubt, _how_to_settle(need))))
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
                        _entry(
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
                entries.append((False, _entry(route, lost[-1].rule, lost[-1].location, text, lost[-1].remedy)))
        elif route.verdict is Verdict.UNNEEDED and need.doubt and need.browser and need.demand is Demand.PLAIN:
            entries.append((True, _entry(route, "undecided", need.location, need.doubt, _how_to_settle(need))))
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
