"""A place in the audited project."""

from __future__ import annotations

from typing import NamedTuple


class Location(NamedTuple):
    path: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path

    def down(self, lines: int) -> Location:
        return Location(self.path, self.line + lines)

    @classmethod
    def parse(cls, text: str) -> Location:
        path, _, line = text.rpartition(":")
        return cls(path, int(line)) if path and line.isdecimal() else cls(text)


# Stands for "wherever this is used", in a loss that is made before its consumer is known.
AT_CONSUMER = Location("")
