"""What an audit concludes."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from pathway.model.edit import Edit
from pathway.model.location import Location
from pathway.model.need import Need
from pathway.model.trail import Loss, Trail


class Verdict(StrEnum):
    OK = "ok"
    BROKEN = "broken"
    SUSPECT = "suspect"  # probably broken, but not proven, or not shown to matter
    UNVERIFIED = "unverified"
    UNNEEDED = "unneeded"  # it does not arrive, and nothing shows that it has to


class Excuse(StrEnum):
    THROWN_AWAY = "its build is thrown away"
    GIVEN_AT_START = "the container gives it at start"
    AMBIENT = "the machine sets it"
    OPTIONAL = "the code does without it"
    SUPPRESSED = "it is suppressed"
    DISPROVED = "the real build disproves it"


@dataclass
class Route:
    """One subject's way to one service, in every pipeline that has it the same."""

    need: Need
    verdict: Verdict
    pipelines: list[str]
    reason: Excuse | None = None  # why it is not needed, or not worth showing
    suspicion: str = ""  # why it is only a suspect

    @property
    def subject(self) -> str:
        return self.need.subject

    @property
    def service(self) -> str:
        return self.need.service.name

    @property
    def key(self) -> str:
        return self.need.key

    @property
    def is_lost(self) -> bool:
        return self.verdict in (Verdict.BROKEN, Verdict.SUSPECT)

    @property
    def trail(self) -> Trail:
        return self.need.trail


@dataclass
class Defect:
    """One edit that is needed, and the routes that it breaks."""

    loss: Loss
    routes: list[Route] = field(default_factory=list)
    reverted_in: str = ""  # the commit that undid a proven fix for it
    also_at: list[Location] = field(default_factory=list)  # the other places that the same cause breaks

    @property
    def suspicion(self) -> str:
        """Empty where it is proven to break something."""
        return "" if any(route.verdict is Verdict.BROKEN for route in self.routes) else self.routes[0].suspicion

    @property
    def subjects(self) -> list[str]:
        return list(dict.fromkeys(route.subject for route in self.routes))

    @property
    def summary(self) -> str:
        reverted = f" (this reverted a proven fix, in {self.reverted_in})" if self.reverted_in else ""
        elsewhere = f" (also at {', '.join(map(str, self.also_at[:8]))})" if self.also_at else ""
        return self.loss.defect + elsewhere + reverted


class Entry(NamedTuple):
    """A note, something unverified, or something suppressed."""

    rule: str
    location: Location
    subject: str
    service: str
    pipeline: str
    text: str
    remedy: str
    edits: tuple[Edit, ...] = ()
