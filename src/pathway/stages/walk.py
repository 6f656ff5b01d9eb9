"""What one dry run collects, and where in it a stage is standing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from pathway.model.edit import Edit
from pathway.model.errors import InputError
from pathway.model.file import File
from pathway.model.location import AT_CONSUMER, Location
from pathway.model.need import Artifact, Demand, Kind, Need, Service
from pathway.model.trail import Hop, Loss, Stage, Trail
from pathway.model.value import Value
from pathway.project.files import Project

if TYPE_CHECKING:
    from pathway.stages.products import Bundle, Image, Job


class Remark(NamedTuple):
    """Something that is neither ok nor broken: advice, or a thing that the files cannot decide."""

    rule: str
    location: Location
    subject: str
    text: str
    remedy: str
    unverified: bool
    site: Site
    edits: tuple[Edit, ...] = ()


@dataclass(eq=False)
class Pipeline:
    name: str
    location: Location
    in_ci: bool = False
    commands: int = 0
    cycle: list[str] = field(default_factory=list)  # the slow things that one run of it does


@dataclass
class Walk:
    project: Project
    needs: list[Need] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    pipelines: list[Pipeline] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)
    bundles: list[Bundle] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    reached: set[str] = field(default_factory=set)  # descriptors and scripts that some pipeline has run
    applied: dict[str, Site] = field(default_factory=dict)  # manifests, and where a pipeline applies each
    values: set[str] = field(default_factory=set)  # what Dockerfiles set, to be kept out of build logs
    changes_cluster: str = ""  # why a workload may have more than its manifest says
    services: dict[object, Service] = field(default_factory=dict)

    @property
    def build_sites(self) -> list[Site]:
        return [*(image.site for image in self.images), *(bundle.site for bundle in self.bundles)]

    def begin(self, name: str, location: Location, *, in_ci: bool = False) -> Site:
        self.pipelines.append(Pipeline(name, location, in_ci))
        return Site(self, self.pipelines[-1], self.service(None, self.project.root.name), Artifact(shipped=True))

    def service(self, key: object, name: str) -> Service:
        return self.services.setdefault(key, Service(name or self.project.root.name))

    def trial(self) -> Walk:
        """An empty walk of the same project, for trying something whose findings may be thrown away."""
        return Walk(self.project, images=list(self.images))


def _placed(step: Hop | Loss, at: Location) -> Hop | Loss:
    if isinstance(step, Loss):
        step = step._replace(
            edits=tuple(edit._replace(at=at) if edit.at == AT_CONSUMER else edit for edit in step.edits)
        )
    return step._replace(location=at)


class Site(NamedTuple):
    walk: Walk
    pipeline: Pipeline
    service: Service
    artifact: Artifact
    unsure: bool = False  # on a branch that may never run
    in_image: bool = False
    running: bool = False  # in a started container, not in a build

    @property
    def project(self) -> Project:
        return self.walk.project

    def need(
        self, subject: str, kind: Kind, at: Location, trail: Trail, doubt: str = "", *, fatal: bool = False
    ) -> None:
        self._add(subject, kind, at, Value("", trail, doubt), Demand.REQUIRED, browser=False, fatal=fatal)

    def need_file(self, subject: str, file: File, at: Location, use: str) -> None:
        trail = (*file.trail, Hop(Stage.CONSUMER, at, use))
        self.need(subject, Kind.FILE, at, trail, file.doubt, fatal=not self.running)

    def need_variable(
        self,
        name: str,
        value: Value,
        at: Location,
        demand: Demand,
        use: str,
        *,
        browser: bool = False,
        fatal: bool = False,
    ) -> None:
        self._add(name, Kind.VARIABLE, at, value.via(Hop(Stage.CONSUMER, at, use)), demand, browser, fatal)

    def _add(
        self, subject: str, kind: Kind, at: Location, value: Value, demand: Demand, browser: bool, fatal: bool
    ) -> None:
        trail = tuple(_placed(step, at) if step.location == AT_CONSUMER else step for step in value.trail)
        self.walk.needs.append(
            Need(
                subject,
                kind,
                at,
                trail,
                demand,
                self.pipeline.name,
                self.service,
                self.artifact,
                value.doubt,
                value.supplied,
                value.meant,
                browser,
                fatal,
                self.unsure,
                value.text,
                self.running,
            )
        )

    def broken(self, subject: str, kind: Kind, loss: Loss, trail: Trail = (), *, fatal: bool = False) -> None:
        self.need(subject, kind, loss.location, (*trail, loss), fatal=fatal)

    def missing_file(self, path: str, at: Location) -> None:
        defect = f"{path} is used here, but the project does not have it there and nothing makes it"
        loss = Loss("file-missing", at, defect, "add the file, or correct the path")
        self.broken(path, Kind.FILE, loss, fatal=not self.running)

    def note(self, rule: str, at: Location, subject: str, text: str, remedy: str, edits: tuple[Edit, ...] = ()) -> None:
        self.walk.remarks.append(Remark(rule, at, subject, text, remedy, False, self, edits))

    def unverified(self, rule: str, at: Location, subject: str, reason: str, settle: str) -> None:
        self.walk.remarks.append(Remark(rule, at, subject, reason, settle, True, self))

    def not_followed(self, at: Location, subject: str, reason: str) -> None:
        self.unverified("not-followed", at, subject, reason, "check it by hand, or declare the pathway in pathway.yaml")

    @contextmanager
    def surviving_bad_input(self) -> Iterator[None]:
        """An unreadable file ends only the part of the walk that needed it."""
        try:
            yield
        except InputError as error:
            at = error.location if error.location.path else self.pipeline.location
            self.unverified("unreadable-file", at, at.path, error.reason, "mend the file")
