"""What a repair does to a file, as an intent. `pathway.fix` turns intents into bytes."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from pathway.model.location import Location


class InsertLine(NamedTuple):
    """A new line above `at`, or at the end of the file when `at` has no line."""

    at: Location
    text: str


class DeleteLine(NamedTuple):
    at: Location


class Role(Enum):
    """What the replaced text is. Others may depend on a name, a value or a port."""

    TEXT = auto()
    PATH = auto()  # a part of a path
    NAME = auto()  # a variable's name, where it is defined
    VALUE = auto()
    PORT = auto()  # a container's port


class Substitute(NamedTuple):
    """Replace one `old` in the statement at `at`. Where several could be meant, the edit is not made."""

    at: Location
    old: str
    new: str
    column: int | None = None  # where the parser found it, or the scalar that holds it
    role: Role = Role.TEXT


class AddEntry(NamedTuple):
    """Add `name` under `keys` of the YAML mapping that starts at `at`, making the keys that are missing."""

    at: Location
    keys: tuple[str, ...]
    name: str
    text: str = ""
    as_line: bool = False  # NAME=text in a block of text, as actions take their lists
    copied_from: Location | None = None  # take the text from this entry, so that no value sits in an edit


class Rewrite(NamedTuple):
    """Put `lines` in the place of `length` lines."""

    at: Location
    length: int
    lines: tuple[str, ...]


class MakeExecutable(NamedTuple):
    at: Location


class UnixLineEnds(NamedTuple):
    at: Location


Edit = InsertLine | DeleteLine | Substitute | AddEntry | Rewrite | MakeExecutable | UnixLineEnds
