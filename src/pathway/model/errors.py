"""Errors that are shown as a sentence, never as a traceback."""

from __future__ import annotations

from pathway.model.edit import Edit
from pathway.model.location import Location


class PathwayError(Exception):
    """Something the user can act on. The message says what to do next."""


class InputError(PathwayError):
    """A file cannot be read. The reason never quotes the file, which may hold values."""

    def __init__(self, location: Location, reason: str) -> None:
        super().__init__(f"{location}: {reason}")
        self.location = location
        self.reason = reason


class Refused(InputError):
    """The real tool would not take the file either, so this is a break of the pipeline and no limit of ours."""

    guess = ""  # why it may take it after all

    def __init__(
        self, location: Location, reason: str, remedy: str = "mend the file at this line", edits: tuple[Edit, ...] = ()
    ) -> None:
        super().__init__(location, reason)
        self.remedy, self.edits = remedy, edits


class Incomplete(Refused):
    """It is refused for a field that it lacks."""
