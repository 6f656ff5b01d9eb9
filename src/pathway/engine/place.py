"""Where in a pipeline something happens."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum

from pathway.model.gap import Gap
from pathway.model.location import Location
from pathway.model.need import Artifact, Service


class Making(StrEnum):
    """The parts of a cycle that come before its rollout."""

    BUILD = "build"
    IMAGE = "docker build"
    PUSH = "push"


class Fate(IntEnum):
    """Where a built image is."""

    IN_THE_BUILDER = 0
    IN_THE_ENGINE = 1
    IN_A_REGISTRY = 2  # or anywhere, for all that is known


@dataclass(eq=False)
class Pipeline:
    name: str
    location: Location
    in_ci: bool = False
    is_a_bare_dockerfile: bool = False  # nothing in the project builds it
    is_guessed: bool = False  # nothing in the project runs these files, so how they are run is assumed
    is_a_script: bool = False  # a person runs it
    is_switched_off: bool = False  # its triggers are commented out
    commands: int = 0
    shipments: int = 0  # how many of its steps push, publish or deploy
    references: dict[str, Fate] = field(default_factory=dict)  # of the images that it has built so far
    tags_lacked: dict[str, set[str]] = field(default_factory=dict)  # for a hole, tags that it does not stand for
    cycle: list[str] = field(default_factory=list)  # the slow things that one run of it does


@dataclass(frozen=True)
class Place:
    pipeline: Pipeline
    service: Service
    artifact: Artifact
    gap: Gap | None = None  # why the files cannot tell whether this is ever run as it stands
    in_image: bool = False
    running: bool = False  # in a started container, not in a build

    @property
    def unsure(self) -> bool:
        return self.gap is not None

    @property
    def is_excused(self) -> bool:
        """Whether what is lacking here is not even suspect."""
        return self.gap is not None and self.gap.is_witness


@dataclass(eq=False)
class Step:
    """A command, an instruction or an action that a pipeline runs."""

    place: Place
    location: Location
    name: str
    gap: str = ""  # why it is not followed
    is_probe: bool = False  # it checks on the process, and is not the process
