"""A use of a variable, a file or a port, with the route by which it does or does not arrive."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, IntEnum, StrEnum, auto
from hashlib import sha256
from typing import NamedTuple

from pathway.model.gap import Affects, Gap
from pathway.model.location import Location
from pathway.model.trail import Trail, losses


class Demand(IntEnum):
    OPTIONAL = 0  # guarded, or has a default
    PLAIN = 1  # neither guarded nor seen to fail
    LOOPBACK = 2  # its default is an address that works only on the author's machine
    REQUIRED = 3


class Kind(StrEnum):
    VARIABLE = "variable"
    FILE = "file"
    PORT = "port"
    PROGRAM = "program"
    RESOURCE = "resource"


@dataclass(eq=False)
class Artifact:
    """What a build makes. Unless it is shipped, it needs only what makes the build succeed."""

    shipped: bool = False
    parts: list[Artifact] = field(default_factory=list)
    installs_project: bool = False  # the project's own modules may also be among its installed packages
    packages: set[str] = field(default_factory=set)  # what its installs ask for; "" stands for anything
    given_at_run_time: dict[str, Location] = field(default_factory=dict)
    start_scripts: list[str] = field(default_factory=list)  # those that rewrite files, as of a finished bundle
    local_ports: set[str] = field(default_factory=set)  # on a workstation, loopback addresses with these do work

    def ship(self) -> None:
        if not self.shipped:
            self.shipped = True
            for part in self.parts:
                part.ship()


@dataclass(eq=False)
class Service:
    """One thing that is built. Pipelines know it by different names; the most telling one is kept."""

    name: str
    rank: int = 0

    def suggest(self, name: str, rank: int) -> None:
        if rank > self.rank:
            self.name, self.rank = name, rank


class Intent(IntEnum):
    """How plainly the project shows that a value should come by this route."""

    NO_ORIGIN = 0  # nothing has the value; the trail is the way that it would take
    AVAILABLE = 1  # something has it, but nothing shows that it was meant for here
    MEANT = 2


class Moment(Enum):
    """When the lack of something shows."""

    BUILD_STOPS = auto()
    IN_THE_OUTPUT = auto()  # the build succeeds, and what it makes is wrong
    AT_START = auto()


class Reader(Enum):
    PROCESS = auto()
    BROWSER = auto()


class Need(NamedTuple):
    subject: str
    kind: Kind
    location: Location
    trail: Trail
    demand: Demand
    pipeline: str
    service: Service
    artifact: Artifact
    moment: Moment
    reader: Reader = Reader.PROCESS
    intent: Intent = Intent.MEANT
    gaps: tuple[Gap, ...] = ()  # those that matter to it, the latest first
    text: str = ""  # a variable's value, for comparing two routes; never shown

    @property
    def key(self) -> str:
        """The same in every run, while the same things lose it."""
        lost = [(loss.rule, loss.location.path) for loss in losses(self.trail)]
        return sha256(ascii((self.subject, self.pipeline, lost)).encode()).hexdigest()[:16]

    def gap(self, *affects: Affects) -> Gap | None:
        for gap in self.gaps:
            if gap.affects in affects:
                return gap
        return None

    def with_gap(self, gap: Gap) -> Need:
        return self._replace(gaps=(gap, *self.gaps))

    @property
    def doubt(self) -> str:
        """Why the files cannot tell whether it arrives."""
        return gap.reason if (gap := self.gap(Affects.ARRIVAL)) else ""

    def with_doubt(self, reason: str) -> Need:
        """With no reason, its arrival is settled."""
        settled = self._replace(gaps=tuple(gap for gap in self.gaps if gap.affects is not Affects.ARRIVAL))
        return settled.with_gap(Gap(reason, Affects.ARRIVAL)) if reason else settled

    @property
    def proviso(self) -> Gap | None:
        """Why the files cannot tell whether this use of it ever happens."""
        return self.gap(Affects.COURSE, Affects.UPKEEP)

    @property
    def browser(self) -> bool:
        return self.reader is Reader.BROWSER

    @property
    def fatal(self) -> bool:
        return self.moment is Moment.BUILD_STOPS

    @property
    def running(self) -> bool:
        return self.moment is Moment.AT_START
