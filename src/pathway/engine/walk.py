"""What one dry run collects, and where in it a stage is standing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from pathway.engine.description import ImageSettings
from pathway.engine.outside import Destination
from pathway.engine.place import Pipeline, Place, Step
from pathway.engine.result import Remark, Result
from pathway.engine.twin import twin
from pathway.model import paths
from pathway.model.edit import Edit
from pathway.model.errors import InputError, Refused
from pathway.model.file import File
from pathway.model.gap import Affects, Gap
from pathway.model.location import AT_CONSUMER, Location
from pathway.model.need import Artifact, Demand, Intent, Kind, Moment, Need, Reader, Service
from pathway.model.trail import Hop, Loss, Stage, Trail
from pathway.model.tree import Tree
from pathway.model.value import Value, is_known
from pathway.project.files import Project
from pathway.project.survey import Survey

_MOST_REFUSALS = 20
_BY_HAND = "check it by hand, or declare the pathway in pathway.yaml"


@dataclass
class Walk(Result):
    project: Project
    survey: Survey
    workstation: Tree  # the project as it lies on its author's machine
    bases: Mapping[str, ImageSettings] = field(default_factory=dict)  # by reference, where a registry was asked
    changes_cluster: str = ""  # why a workload may have more than its manifest says
    breaks_to_come: int = 0  # in a trial, what a look ahead at later stages found
    held_back: list[Callable[[], object]] | None = None  # in a trial, the changes that wait for it to be chosen

    @property
    def build_sites(self) -> list[Place]:
        return [*(image.site for image in self.images), *(bundle.site for bundle in self.bundles)]

    def begin(self, name: str, location: Location, *, in_ci: bool = False) -> Site:
        site = self.aside(name, location, in_ci=in_ci)
        self.pipelines.append(site.pipeline)
        return site

    def aside(self, name: str, location: Location, *, in_ci: bool = False) -> Site:
        """A place from which to report on a file that is no pipeline by itself."""
        service = self.service(None, self.project.name)
        return Site(Pipeline(name, location, in_ci), service, Artifact(shipped=True), walk=self)

    def at(self, place: Place) -> Site:
        return Site(**{**vars(place), "walk": self})

    def service(self, key: object, name: str) -> Service:
        return self.services.setdefault(key, Service(name or self.project.name))

    def trial(self) -> Walk:
        """A walk that goes on from this one and leaves no trace on it, unless it is merged."""
        return Walk(
            self.project,
            self.survey,
            self.workstation,
            self.bases,
            images=list(self.images),
            reached=set(self.reached),
            services=dict(self.services),
            held_back=[],
        )

    def set_aside(self, first: int, why: str) -> None:
        """Mark the needs from the index `first` on as possibly harmless, except those that stop a build."""
        gap = Gap(why, Affects.HARM)
        self.needs[first:] = [need if need.fatal else need.with_gap(gap) for need in self.needs[first:]]

    def change(self, effect: Callable[[], object]) -> None:
        """Change an image or a service. A trial shares those with the walk that it came from."""
        if self.held_back is None:
            effect()
        else:
            self.held_back.append(effect)

    def merge(self, trial: Walk) -> None:
        trial.images = [image for image in trial.images if image not in self.images]
        trial.reached -= self.reached
        self.extend(trial)
        self.changes_cluster = self.changes_cluster or trial.changes_cluster
        for effect in trial.held_back or ():
            self.change(effect)


def _placed(step: Hop | Loss, at: Location) -> Hop | Loss:
    if isinstance(step, Loss):
        step = step._replace(
            edits=tuple(edit._replace(at=at) if edit.at == AT_CONSUMER else edit for edit in step.edits)
        )
    return step._replace(location=at)


@dataclass(frozen=True)
class Site(Place):
    """A place in a walk, from which a stage reports what it needs."""

    walk: Walk = field(kw_only=True)

    def unless(self, gap: Gap | str | None, applies: object = True) -> Site:
        """The same place, on a path that may never be taken. Nothing that is lacking there is proven to matter."""
        if not gap or not applies or self.is_excused:
            return self
        return twin(self, gap=Gap(gap, Affects.COURSE) if isinstance(gap, str) else gap)

    def shipping(self, **changes: object) -> Site:
        """The same place, where whatever is lacking matters, though no build leads there."""
        return twin(self, artifact=Artifact(shipped=True), **changes)

    @property
    def project(self) -> Project:
        return self.walk.project

    def need(
        self, subject: str, kind: Kind, at: Location, trail: Trail, doubt: str = "", *, fatal: bool = False
    ) -> None:
        self._add(subject, kind, at, Value("", trail, doubt), Demand.REQUIRED, Reader.PROCESS, self._moment(fatal))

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
        used, reader = value.via(Hop(Stage.CONSUMER, at, use)), Reader.BROWSER if browser else Reader.PROCESS
        self._add(name, Kind.VARIABLE, at, used, demand, reader, self._moment(fatal))

    def _moment(self, fatal: bool) -> Moment:
        if self.running:
            return Moment.AT_START
        return Moment.BUILD_STOPS if fatal else Moment.IN_THE_OUTPUT

    def _add(
        self, subject: str, kind: Kind, at: Location, value: Value, demand: Demand, reader: Reader, moment: Moment
    ) -> None:
        intent = Intent.MEANT if value.meant else Intent.AVAILABLE
        need = Need(
            subject,
            kind,
            at,
            tuple(_placed(step, at) if step.location == AT_CONSUMER else step for step in value.trail),
            demand,
            self.pipeline.name,
            self.service,
            self.artifact,
            moment,
            reader,
            intent if value.supplied else Intent.NO_ORIGIN,
            (self.gap,) if self.gap else (),
            value.text,
        )
        self.walk.needs.append(need.with_doubt(value.doubt) if value.doubt else need)

    def broken(self, subject: str, kind: Kind, loss: Loss, trail: Trail = (), *, fatal: bool = False) -> None:
        self.need(subject, kind, loss.location, (*trail, loss), fatal=fatal)

    def missing_file(
        self, path: str, at: Location, guess: str = "", edits: tuple[Edit, ...] = (), meant: str = ""
    ) -> None:
        path = paths.shown(path)
        defect = f"there is no {path} here, and nothing makes it"
        elsewhere = self.project.by_name.get(paths.name(path), [])[:3]
        remedy = f"bring it here, or correct the path; the project has {', '.join(elsewhere)}"
        remedy = f"did you mean {meant}?" if meant else remedy if elsewhere else "add the file, or correct the path"
        loss = Loss("file-missing", at, defect, remedy)
        self.broken(path, Kind.FILE, loss._replace(edits=edits, safe=False, guess=guess), fatal=not self.running)

    def note(self, rule: str, at: Location, subject: str, text: str, remedy: str, edits: tuple[Edit, ...] = ()) -> None:
        self.walk.remarks.append(Remark(rule, at, subject, text, remedy, False, self, edits))

    def unverified(self, rule: str, at: Location, subject: str, reason: str, settle: str) -> None:
        self.walk.remarks.append(Remark(rule, at, subject, reason, settle, True, self))

    def deploys_to(self, implied: tuple[str, ...] = (), /, **settings: str) -> None:
        """Settings that only the real pipeline knows are left for the user to give."""
        known = {key: text for key, text in settings.items() if text and is_known(text) and "$" not in text}
        self.walk.destinations.append(Destination(self, known, implied))

    def step(self, at: Location, name: str, gap: str = "") -> Step:
        self.walk.steps.append(Step(self, at, name, gap))
        return self.walk.steps[-1]

    def not_followed(self, at: Location, subject: str, reason: str, settle: str = _BY_HAND) -> None:
        self.step(at, subject, reason)
        self.unverified("not-followed", at, subject, reason, settle)

    def refused(self, *errors: Refused) -> None:
        for error in errors[:_MOST_REFUSALS]:
            at = error.location if error.location.path else self.pipeline.location
            defect = f"{paths.name(at.path)} is refused: {error.reason}"
            loss = Loss("file-refused", at, defect, error.remedy, error.edits, safe=False, guess=error.guess)
            self.broken(at.path, Kind.FILE, loss, fatal=True)

    @contextmanager
    def surviving_bad_input(self) -> Iterator[None]:
        """A file that cannot be read ends only the part of the walk that needed it."""
        try:
            try:
                yield
            except RecursionError as error:
                raise InputError(
                    Location(""), "its steps build on each other more deeply than can be followed"
                ) from error
        except InputError as error:
            at = error.location if error.location.path else self.pipeline.location
            self.step(at, at.path, error.reason)
            if isinstance(error, Refused):
                self.refused(error)
            else:
                self.unverified("unreadable-file", at, at.path, error.reason, "mend the file")
