"""What an audit found."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pathway.audit.complaints import Complaint
from pathway.audit.config import Config
from pathway.audit.environments import Environments, in_order
from pathway.audit.judge import is_observed, names_in
from pathway.engine.walk import Walk
from pathway.model import looks
from pathway.model.findings import Defect, Entry, Route, Verdict
from pathway.model.location import Location
from pathway.model.masking import MASK, Scrubber, printable
from pathway.model.need import Kind
from pathway.model.trail import losses
from pathway.privacy.settings import Setting
from pathway.privacy.source import source_of
from pathway.privacy.values import KnownValues, known_values
from pathway.project import git
from pathway.project.files import Project
from pathway.rules.failures import Known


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
    environment: str = ""
    to_set: list[str] = field(default_factory=list)  # with a base: the new names that are kept outside the project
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

    @cached_property
    def environments(self) -> Environments:
        return Environments(self.walk, self.config)

    @property
    def lacking(self) -> dict[str, list[str]]:
        """Each variable that a finding is about, with the environments that lack it."""
        found: dict[str, set[str]] = {}
        for route in (route for defect in (*self.defects, *self.suspects) for route in defect.routes):
            if route.need.kind is Kind.VARIABLE and not any(
                e.rule.startswith("secret-in") for e in losses(route.trail)
            ):
                places = [step.location for step in route.trail]
                own = (name for pipeline in route.pipelines for name in self.environments.at(pipeline, *places))
                found.setdefault(route.subject, set()).update(own)
        return {name: in_order(environments) for name, environments in found.items()}

    @property
    def named(self) -> set[str]:
        return names_in(self.symptom) | {complaint.subject for complaint in self.complaints or ()}

    @property
    def unreadable(self) -> list[Entry]:
        return [entry for entry in self.unverified if entry.rule == "unreadable-file"]

    def causes_of(self, complaint: Complaint) -> list[Defect]:
        return [defect for defect in (*self.defects, *self.suspects) if any(map(complaint.is_about, defect.routes))]

    def places_naming(self, complaint: Complaint) -> list[Location]:
        """Where the project's code and wiring speak of it, for a complaint that no finding explains."""
        from pathway.audit.texts import Texts

        if self.causes_of(complaint) or complaint.kind == "port" or MASK in complaint.subject:
            return []
        name = complaint.subject.rpartition("/")[2] or complaint.subject
        texts, files = Texts(self.project), set(git.files_naming(self.project.root, name))
        own = texts.wiring if complaint.kind == "host" else dict.fromkeys([*texts.wiring, *texts.code])
        return [at for path in own if path in files and (at := texts.first(path, name)).line][:8]

    def fails(self, *, strict: bool = False, on_suspects: bool = False) -> bool:
        is_open = self.suspects or not self.old_entries.issuperset([*self.notes, *self.unverified])
        return bool(self.defects or (strict and is_open) or (on_suspects and self.suspects))

    def observe(self, disproved: Container[str], confirmed: Container[str]) -> None:
        """Both hold the keys of routes."""
        for route in (route for route in self.routes if route.is_lost):
            if route.key in disproved:
                loss = losses(route.trail)[0]
                self.disproved.append(entry_for(route, loss.rule, loss.location, loss.defect, "the real build has it"))
                is_observed(route, arrives=True)
            elif route.key in confirmed:
                is_observed(route, arrives=False)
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


def entry_for(route: Route, rule: str, at: Location, text: str, remedy: str) -> Entry:
    return Entry(rule, at, route.subject, route.service, route.need.pipeline, text, remedy)
