"""The hops that a value or a file took, and the places that lost it."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from pathway.model.edit import Edit
from pathway.model.location import Location


class Stage(StrEnum):
    ORIGIN = "is defined"
    CHECKOUT = "is in the checkout"
    CI = "travels through CI"
    SHELL = "survives the shell"
    BUILD_CALL = "is passed to the build"
    CONTEXT = "survives the build context"
    DOCKERFILE = "enters the image"
    BUNDLER = "is inlined by the bundler"
    RUNTIME = "reaches the container"
    CONSUMER = "reaches its consumer"
    LEAK = "stays secret"


class Hop(NamedTuple):
    stage: Stage
    location: Location
    note: str
    is_door: bool = False  # it is a way into a build


class Loss(NamedTuple):
    """One stage's reason for dropping something, and the one edit that would mend that stage."""

    rule: str
    location: Location
    defect: str
    remedy: str
    edits: tuple[Edit, ...] = ()
    safe: bool = True  # False when the edits might change more than this pathway
    is_slip: bool = False  # a name is mistyped
    guess: str = ""  # why it is only probable: a step on the way is not followed, or it rests on a resemblance

    @property
    def identity(self) -> tuple[str, Location, str]:
        """The same for every route that it cuts, whatever edit each would offer."""
        return self.rule, self.location, self.defect


Trail = tuple[Hop | Loss, ...]
_LONGEST = 24


def losses(trail: Trail) -> list[Loss]:
    return [step for step in trail if isinstance(step, Loss)]


def is_lost(trail: Trail) -> bool:
    return Loss in map(type, trail)


def merge(trails: Iterable[Trail]) -> Trail:
    """A loop can lengthen a trail without end. Its start and its losses are what matter."""
    steps = tuple(dict.fromkeys(step for trail in trails for step in trail))
    if len(steps) <= _LONGEST:
        return steps
    half = _LONGEST // 2
    return (*steps[:half], *losses(steps[half:])[:half])
