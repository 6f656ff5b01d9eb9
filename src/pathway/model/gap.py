"""What the dry run does not follow, and what that leaves open."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple


class Affects(Enum):
    """What a gap leaves open."""

    FILES = auto()
    TOOLS = auto()  # the programs that a language's packages bring
    PROGRAMS = auto()  # any program, the system's own too
    PORTS = auto()
    ARRIVAL = auto()  # whether the subject of a need is there
    COURSE = auto()  # whether a step is ever run as it stands
    UPKEEP = auto()  # whether a file is kept up to date, which explains a stale name but not a mistyped one
    HARM = auto()  # whether anything fails for want of the subject


class Gap(NamedTuple):
    """Something that is not followed, and what it may have changed. Only the judge turns one into a verdict."""

    reason: str  # it names the step
    affects: Affects
    is_witness: bool = True  # something points to the missing thing; otherwise it is merely possible
    is_habit: bool = False  # a witness only in that builds usually make such a path
    spares: frozenset[str] = frozenset()  # names that it is known to leave alone


UNUSED_VARIANT = Gap("this variant may no longer be in use", Affects.UPKEEP)
FOREIGN_BASE = Gap("the base image may bring an entrypoint, files and variables of its own", Affects.UPKEEP)
COMPUTED_FLAGS = Gap("some flags of this build are computed at run time", Affects.UPKEEP)
UNUSED_LINE = Gap("nothing in the project runs the image with this line", Affects.COURSE)
NOT_LINUX = Gap("this job does not run on Linux", Affects.COURSE, is_witness=False)
# A workflow's branches choose between ways to ship. Those of other scripts mostly serve other machines.
WORKFLOWS_BRANCH = Gap("it is on a branch that may never run", Affects.COURSE, is_witness=False)
