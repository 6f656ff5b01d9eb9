"""A file or folder as the dry run knows it."""

from __future__ import annotations

from typing import NamedTuple

from pathway.model.trail import Hop, Loss, Trail, is_lost
from pathway.model.value import Value


class File(NamedTuple):
    origin: str | None = None  # the project's file that holds its content
    written: Value | None = None  # its content, when the pipeline itself wrote it
    folder: bool = False
    executable: bool | None = None  # None when unknown
    trail: Trail = ()
    doubt: str = ""  # why the files cannot tell whether it exists
    tracked: bool = True  # False for what exists only on this workstation
    edited: bool = False  # a command changed it in a way that the dry run does not follow
    compiled: bool = False  # a compiler made it from `origin`
    product: object | None = None  # the build that made it, for the stage that runs it

    @property
    def lost(self) -> bool:
        return is_lost(self.trail)

    @property
    def present(self) -> bool:
        return not self.doubt and not is_lost(self.trail)

    def via(self, *steps: Hop | Loss) -> File:
        origin, written, folder, executable, trail, *rest = self  # `_replace` takes three times as long
        return tuple.__new__(File, (origin, written, folder, executable, trail + steps, *rest))


FOLDER = File(folder=True)
