"""Opens the files that a build tool reads, and reports those that are missing or malformed."""

from __future__ import annotations

import json
import posixpath
import re
import tomllib
from dataclasses import dataclass
from typing import Any, Self

from pathway.engine import files
from pathway.engine.call import Call
from pathway.engine.witness import Ran
from pathway.model import limits, paths
from pathway.model.errors import InputError, Refused
from pathway.model.file import File
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.project.files import Project
from pathway.rules import names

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
    def required(cls, call: Call, written: str, subject: str = "") -> Self | None:
        """A file that the command stops without. One that was lost is reported, and read all the same."""
        found = files.require(call, written, f"read by {call.program}", subject or paths.name(written))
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


def nearest_path(call: Call, folder: str, name: str) -> str | None:
    """The file of this name in the folder or above it: the first that is there, or else the first that was lost."""
    found = [(path, file) for up in paths.ancestors(folder) if (file := call.tree.find(path := paths.child(up, name)))]
    if not found:
        return None
    (path, file), own = min(found, key=lambda pair: pair[1].lost), paths.child(folder, name)
    return own if file.lost and call.tree.find(own) is None and call.tree.witness(own) else path


def need_input(call: Call, path: str, in_project: str, named_at: Location, use: str) -> File | None:
    """`in_project` is where the project would have the file. It is returned even when it was lost on the way."""
    file = call.tree.expect(path)
    if (file is None or (file.lost and not file.tracked)) and (reason := _may_be_generated(call, in_project)):
        file = File(doubt=reason)
    if file is not None:
        call.site.need_file(in_project, file, call.location, use)
        return file
    if is_in_project(call, in_project):
        lack, remedy = f"which is not at {path}", f"put it at {path} before this step"
    else:
        lack, remedy = "and nothing makes it", "commit it, or make it before this step"
    loss = Loss("file-missing", call.location, f"{named_at} needs {in_project}, {lack}", remedy)
    call.site.broken(in_project, Kind.FILE, loss, fatal=True)
    return None


def is_in_project(call: Call, path: str) -> bool:
    return path in call.site.project.modes or path in call.site.project.folders


def _may_be_generated(call: Call, in_project: str) -> str:
    project = call.site.project
    if is_in_project(call, in_project):
        return ""
    is_ignored = project.ignored_by(in_project) or project.ignored_by(f"{in_project}/")
    is_built = is_ignored or any(
        names.is_a("build_outputs", name) for name in in_project.split("/") if "." not in name[1:]
    )
    if is_built and not call.site.pipeline.in_ci:
        return f"{in_project} is not in the project; it has to be made before this build"
    steps = (layer.step for layer in call.tree.layers if isinstance(layer, Ran) and layer.built_in)
    return next((f"{step} may generate it, and is not followed" for step in steps), "")
