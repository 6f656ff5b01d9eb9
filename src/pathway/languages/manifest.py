"""Opens the files that a build tool reads, and reads JSON and TOML with errors that name the line."""

from __future__ import annotations

import json
import posixpath
import re
import tomllib
from dataclasses import dataclass
from typing import Any, Self

from pathway.engine import files
from pathway.engine.call import Call
from pathway.model import limits, paths
from pathway.model.errors import InputError, Refused
from pathway.model.location import Location
from pathway.project.files import Project

Table = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Manifest:
    project: Project
    path: str  # on the machine
    origin: str  # in the project
    edited: bool  # a command changed it, so its text proves nothing

    @classmethod
    def found(cls, call: Call, written: str) -> Self | None:
        """The project's own file, even if it was lost on the way."""
        file = call.find(written)
        if file is None or file.origin is None or file.folder:
            return None
        return cls(call.site.project, call.path(written), file.origin, file.edited)

    @classmethod
    def optional(cls, call: Call, written: str) -> Self | None:
        file = call.find(written)
        return cls.found(call, written) if file and file.present else None

    @classmethod
    def required(cls, call: Call, written: str) -> Self | None:
        """A file that the command stops without. One that was lost is reported, and read all the same."""
        found = files.require(call, written, f"read by {call.program}", paths.name(written))
        return cls.found(call, found.path) if found else None

    @classmethod
    def expected(cls, call: Call, written: str) -> Self | None:
        """A file that is required if the project has it."""
        file = call.find(written)
        return cls.required(call, written) if file and file.origin and file.tracked else None

    @classmethod
    def nearest(cls, call: Call, folder: str, name: str) -> Self | None:
        return next(filter(None, (cls.optional(call, paths.child(up, name)) for up in paths.ancestors(folder))), None)

    @property
    def folder(self) -> str:
        return paths.parent(self.path)

    @property
    def text(self) -> str:
        is_lock = self.origin.endswith(".lock")
        return self.project.text(self.origin, limits.LOCK_FILE_BYTES if is_lock else limits.FILE_BYTES)

    def at(self, place: int | str) -> Location:
        """The line of an offset, or of the first occurrence of a text."""
        offset = self.text.find(place) if isinstance(place, str) else place
        return Location(self.origin, self.text.count("\n", 0, max(offset, 0)) + 1)

    def in_project(self, path: str) -> str:
        """Where the project has a path of the machine, if that lies as it does from this file."""
        return paths.relative_to(paths.parent(self.origin), posixpath.relpath(path, self.folder))


def parse_json(text: str, path: str) -> Table:
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise Refused(Location(path, error.lineno), f"this is not valid JSON ({error.msg})") from error
    except (RecursionError, ValueError) as error:
        raise InputError(Location(path, 1), "it nests too deeply, or holds a number that is too long") from error
    if not isinstance(data, dict):
        raise InputError(Location(path, 1), "it should hold a JSON object")
    return data


def parse_toml(text: str, path: str) -> Table:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"line (\d+)", str(error))
        at = Location(path, int(line[1]) if line else 1)
        if path.endswith("pyproject.toml"):
            raise Refused(at, "this is not valid TOML") from error
        raise InputError(at, "it is not valid TOML 1.0") from error  # newer cargos take TOML 1.1


def table(data: object, *keys: str) -> Table:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def texts(data: object) -> list[str]:
    return [item for item in data if isinstance(item, str)] if isinstance(data, list) else []


def tables(data: object) -> list[Table]:
    return [item for item in data if isinstance(item, dict)] if isinstance(data, list) else []
