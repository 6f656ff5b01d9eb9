"""Reads requirement files, pyproject.toml and lock files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from pathway.engine import files
from pathway.engine.call import Call
from pathway.languages.manifest import Manifest, Table, parse_toml, table
from pathway.model import limits, paths
from pathway.model.location import Location
from pathway.model.value import is_known

_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(\[[^\]]*\])?\s*(?:(?:==|>=|~=)\s*(\d+)|[<>!;#\\(-]|$)")


class Requirement(NamedTuple):
    name: str  # "" for one whose name the files do not show
    location: Location
    has_extras: bool = False
    oldest_major: str = ""
    is_conditional: bool = False


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def requirement(text: str, at: Location) -> Requirement:
    found = _REQUIREMENT.match(text) if is_known(text) and not text.endswith((".whl", ".gz", ".zip")) else None
    if found is None:
        return Requirement("", at)
    return Requirement(normal(found[1]), at, bool(found[2]), found[3] or "", ";" in text)


def in_file(call: Call, written: str, depth: int = 0) -> Iterator[Requirement]:
    is_path = (
        "://" not in written and written != "-" and not written.startswith("/dev") and depth <= limits.INCLUDE_DEPTH
    )
    found = files.require(call, written, f"read by {call.program}", paths.name(written)) if is_path else None
    origin = found.file.origin if found and not (found.file.folder or found.file.edited or found.file.written) else None
    if found is None or origin is None or b"\0" in call.site.project.read(origin):  # pip reads UTF-16 too
        yield Requirement("", call.location)
        return
    for at, entry in call.site.project.parsed(origin, _entries):
        if isinstance(entry, str):
            yield from in_file(replace(call, cwd=paths.parent(found.path), location=at), entry, depth + 1)
        else:
            yield entry


def _entries(content: str, origin: str) -> list[tuple[Location, Requirement | str]]:
    """Each requirement, or the name of a file of further ones."""
    found: list[tuple[Location, Requirement | str]] = []
    for number, line in enumerate(content.split("\n"), 1):
        text = line.partition(" #")[0].strip()
        if text.startswith(("-r", "--r")) and (nested := re.fullmatch(r"(?:-r|--requirement)[ =]*(\S+)", text)):
            found.append((Location(origin, number), nested[1]))
        elif text and (text[0] not in "#-" or text.startswith(("-e", "--editable"))):
            found.append((at := Location(origin, number), requirement(text, at)))
    return found


class PyProject(Manifest):
    def table(self, *keys: str) -> Table:
        return table(self.project.parsed(self.origin, parse_toml), *keys)

    def locate(self, word: str) -> Location:
        found = re.search(
            "(?im)(?:^|[\"'])(?=" + "[-_.]".join(map(re.escape, re.split("[-_.]", word))) + r"\b)", self.text
        )
        return self.at(found.start() if found else 0)

    def requirements(self) -> Iterator[Requirement]:
        listed = self.table("project").get("dependencies", [])
        for text in map(str, listed if isinstance(listed, list) else ()):
            yield requirement(text, self.locate(re.split(r"[^\w.-]", text)[0]))
        for name, spec in self.table("tool", "poetry", "dependencies").items():
            if name != "python":
                yield Requirement(normal(name), self.locate(name), has_extras=not isinstance(spec, str))


def locked_names(call: Call, path: str) -> set[str] | None:
    lock = Manifest.optional(call, path)
    text = lock.text if lock and not lock.edited else ""
    return {normal(name) for name in re.findall(r'(?m)^name = "([^"]+)"', text)} or None
