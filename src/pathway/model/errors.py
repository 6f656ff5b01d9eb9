"""Errors that are shown as a sentence, never as a traceback."""

from __future__ import annotations

from pathway.model.location import Location


class PathwayError(Exception):
    """Something the user can act on. The message says what to do next."""


class InputError(PathwayError):
    """A file cannot be read. The reason never quotes the file, which may hold values."""

    def __init__(self, location: Location, reason: str) -> None:
        super().__init__(f"{location}: {reason}")
        self.location = location
        self.reason = reason
