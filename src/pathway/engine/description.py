"""What a machine holds besides its files. Whatever is empty or None cannot be told from the files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from pathway.engine.twin import twin
from pathway.model.gap import Affects, Gap
from pathway.model.location import Location
from pathway.rules import names
from pathway.rules.image_names import Version
from pathway.rules.images import BaseImage, Libc

BUILDER = "the builder's platform"  # an architecture that is not known, and is the same whatever the image is built for


class Toolchain(NamedTuple):
    version: Version  # as far as it is pinned: (1, 22) is any 1.22.x, and () is any version
    location: Location  # where the version is written
    source: str  # what brings it, as a message names it


class Account(NamedTuple):
    name: str  # or a uid
    location: Location

    @property
    def is_root(self) -> bool:
        return self.name in ("root", "0")


class ImageSettings(NamedTuple):
    """As an image's registry has them. The names are those of `BaseImage`."""

    user: str
    workdir: str
    entrypoint: tuple[str, ...]
    command: tuple[str, ...]
    ports: tuple[int, ...]
    env: Mapping[str, str | None]  # only PATH has its text


@dataclass(frozen=True)
class System:
    image: BaseImage | None = None
    reference: str = ""  # the base image, as FROM names it
    origin: Location = field(default=Location(""))  # that FROM
    installs_at: Location | None = None  # the line above which the stage can install a package as root
    libc: Libc | None = None
    architecture: str = ""  # as Docker names it; empty for a stage that is run once for each of `targets`
    targets: tuple[str, ...] = ()  # the architectures that the image is built for
    supplied: Mapping[str, Location] = field(default_factory=dict)  # programs, and the steps that installed them
    gaps: tuple[Gap, ...] = ()  # the steps that may have installed programs of unknown names
    lacks: frozenset[str] = frozenset()  # programs that a machine with no image is known not to have
    toolchains: Mapping[str, Toolchain] = field(default_factory=dict)
    user: Account | None = None  # who runs the next step
    accounts: Mapping[str, int | None] = field(default_factory=dict)  # those that steps added, with their uids
    root_folders: Mapping[str, Location] = field(default_factory=dict)  # only root may write there; who made each

    def with_gap(self, gap: Gap) -> System:
        """A step that explains no more than an earlier one is not kept."""
        is_covered = any(
            old.affects in (gap.affects, Affects.PROGRAMS) and old.spares <= gap.spares for old in self.gaps
        )
        return self if is_covered else twin(self, gaps=(*self.gaps, gap))

    def gap_for(self, program: str) -> Gap | None:
        """The step that may have installed it."""
        wide = (gap for gap in self.gaps if gap.affects is Affects.PROGRAMS and program not in gap.spares)
        narrow = () if names.is_a("system_programs", program) else self.gaps
        return next(chain(wide, narrow), None)

    @property
    def may_have_anything(self) -> str:
        return next((gap.reason for gap in self.gaps if gap.affects is Affects.PROGRAMS), "")

    @property
    def libc_version(self) -> Version | None:
        return self.image.libc_version if self.image else None

    @property
    def package_manager(self) -> str | None:
        return self.image.package_manager if self.image else None

    def cannot_run(self, architecture: str) -> str:
        """An architecture that this machine has to be, and that a program built for the given one does not fit."""
        wanted = (self.architecture,) if self.architecture else self.targets
        if architecture == BUILDER:
            return " and ".join(wanted) if len(wanted) > 1 else ""
        return next((each for each in wanted if architecture and each not in (architecture, BUILDER)), "")
