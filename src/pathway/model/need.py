"""A use of a variable, a file or a port, with the route by which it does or does not arrive."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, IntEnum, StrEnum, auto
from typing import NamedTuple

from pathway.model.location import Location
from pathway.model.trail import Trail

# These provisos explain why a file may have fallen behind. They do not explain a slip of the keys.
UNUSED_VARIANT = "this variant may no longer be in use"
FOREIGN_BASE = "the base image may bring an entrypoint, files and variables of its own"
COMPUTED_FLAGS = "some flags of this build are computed at run time"

UNUSED_LINE = "nothing in the project runs the image with this line"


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
    doubt: str = ""  # why the files cannot tell whether it arrives
    proviso: str = ""  # why the files cannot tell whether this use of it ever happens
    text: str = ""  # a variable's value, for comparing two routes; never shown
    aside: str = ""  # why lacking it may do no harm

    @property
    def browser(self) -> bool:
        return self.reader is Reader.BROWSER

    @property
    def fatal(self) -> bool:
        return self.moment is Moment.BUILD_STOPS

    @property
    def running(self) -> bool:
        return self.moment is Moment.AT_START
