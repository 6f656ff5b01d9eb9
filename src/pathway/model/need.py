"""A use of a variable, a file or a port, with the route by which it does or does not arrive."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import NamedTuple

from pathway.model.location import Location
from pathway.model.trail import Trail


class Demand(IntEnum):
    OPTIONAL = 0  # guarded, or has a default
    PLAIN = 1  # neither guarded nor seen to fail
    LOOPBACK = 2  # its default is an address that works only on the author's machine
    REQUIRED = 3


class Kind(StrEnum):
    VARIABLE = "variable"
    FILE = "file"
    PORT = "port"
    RESOURCE = "resource"


@dataclass(eq=False)
class Artifact:
    """What a build makes. Unless it is shipped, it needs only what makes the build succeed."""

    shipped: bool = False
    parts: list[Artifact] = field(default_factory=list)
    installs_project: bool = False  # the project's own modules may also be among its installed packages
    given_at_run_time: dict[str, Location] = field(default_factory=dict)
    start_scripts: list[str] = field(default_factory=list)  # they may swap values into a finished bundle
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


class Need(NamedTuple):
    subject: str
    kind: Kind
    location: Location
    trail: Trail
    demand: Demand
    pipeline: str
    service: Service
    artifact: Artifact
    doubt: str = ""
    supplied: bool = True
    meant: bool = True
    browser: bool = False
    fatal: bool = False  # the build itself fails without it
    unsure: bool = False  # on a branch that may never run
    text: str = ""  # a variable's value, for comparing two routes; never shown
    running: bool = False  # in a started container, not in a build
