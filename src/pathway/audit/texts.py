"""A project's code and its wiring as plain text, for what no pipeline is followed into."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase, translate
from functools import cache, cached_property
from typing import NamedTuple

from pathway import rules
from pathway.audit.supply import is_provided
from pathway.languages.single_file import reads_in
from pathway.model import looks, paths
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.model.need import Demand
from pathway.project.files import Project
from pathway.rules import names

SETTING = re.compile(r"(?<![A-Za-z0-9_])[A-Z][A-Z0-9_]+[A-Z0-9](?![A-Za-z0-9_])")
_COMMENT = re.compile(r"^\s*(?:#|//|/?\*\s|;).*|\s#\s.*")
_LONG_VALUE = re.compile(
    r"""(?m)^([ \t#]*+(?:export )?\w++[ \t]*+=)[ \t]*+(?:"(?:[^"\\]|\\.)*+"|'[^']*+')(?=[ \t]*+(?:#|$))"""
    r"|-----BEGIN (?:(?!-----BEGIN )[\s\S])*?-----END "
)
_MOST_BYTES = 2**18
_LONGEST_LINE = 400
_LONGEST_ROW = 2000  # of a table
_QUOTED = re.compile(r"""["']([A-Z][A-Z0-9]*_[A-Z0-9_]*[A-Z0-9])["']""")
# What stands before a default, and before what is given to a name or compared with it.
_FALLS_BACK = re.compile(r"""(?i)(?:\|\||\?\?|\?:|or(?:_?else)?\(?|default\w*["']?\s*[=:(]|\(\s*["']\w+["']\s*,)$""")
_AS_A_DEFAULT = re.compile(r"""^[^§]*(?i:env|config)[\w.]{0,20}\(\s*["'][A-Z][A-Z0-9_]+["']\s*,\s*["']§["']\s*\)""")
_GIVEN_TO = re.compile(r"""\b(\w++)["'\]]*+(?:\s*:\s*\w+|\s+string)?\s*[:=!>]+$""")


@cache
def pattern(kind: str) -> re.Pattern[str]:
    """An entry of rules/settings.toml."""
    written = rules.load("settings")[kind]
    return re.compile(written if isinstance(written, str) else "|".join(f"(?:{each})" for each in written))


@cache
def _files(kind: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, rules.load("settings")[kind])))


def is_example(path: str) -> bool:
    name = paths.name(path)
    return names.is_a("env_examples", name) or ("env" in name and names.is_a("examples", name))


def is_tool(path: str) -> bool:
    return any(_files("tool_folders").match(folder) for folder in path.split("/")[:-1])


def _is_ours(folder: str) -> bool:
    is_sample = names.is_a("sample_folders", folder) and not folder.startswith("template")
    return not is_sample and not _files("other_folders").match(folder.lower())


class Reading(NamedTuple):
    name: str
    location: Location
    demand: Demand  # plain where neither a default nor a failure is seen
    is_sure: bool = False  # it is asked for as soon as its file is loaded
    is_in_schema: bool = False


class Texts:
    def __init__(self, project: Project, excluded: Sequence[str] = ()) -> None:
        self.project, self._excluded = project, [each.rstrip("/") for each in excluded]
        self._texts: dict[str, str] = {}
        self._readings: dict[str, dict[str, Reading]] = {}

    @cached_property
    def _own(self) -> list[str]:
        folders = {folder for folder in self.project.folders if all(map(_is_ours, folder.split("/")))}
        return [
            path
            for path in sorted(self.project.modes)
            if paths.parent(path) in folders and path not in self.project.links and path != "pathway.yaml"
            if not any(fnmatchcase(part, each) for each in self._excluded for part in paths.ancestors(path))
            if not _files("neither").match(paths.name(path).lower())
        ]

    @cached_property
    def code(self) -> list[str]:
        return [path for path in self._own if _files("code").match(paths.name(path).lower())]

    @cached_property
    def wiring(self) -> list[str]:
        """Pipelines, descriptors, scripts and files of settings."""
        return [path for path in self._own if _files("wiring").match(paths.name(path).lower()) or is_example(path)]

    def raw(self, path: str) -> str:
        with suppress(InputError):
            if path in self.project.modes and path not in self.project.links:
                content = self.project.load(path, _MOST_BYTES)
                return "" if b"\0" in content else content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        return ""

    def listing(self, path: str) -> list[str]:
        """The lines of an example or a page, less quoted values and keys: a line of one may look like a name."""
        text = _LONG_VALUE.sub(lambda value: (value[1] or "") + "\n" * value[0].count("\n"), self.raw(path))
        return [row[:_LONGEST_ROW] for row in text.split("\n")]

    def text(self, path: str) -> str:
        """Without comments. Every line keeps its number."""
        if path not in self._texts:
            self._texts[path] = "\n".join(_COMMENT.sub("", row[:_LONGEST_LINE]) for row in self.raw(path).split("\n"))
        return self._texts[path]

    def lines(self, path: str, holding: str = "") -> Iterator[tuple[Location, str]]:
        text = self.text(path)
        for number, line in enumerate(text.split("\n") if holding in text else (), 1):
            if line and holding in line:
                yield Location(path, number), line

    def settings(self, path: str) -> set[str]:
        """The names in it that are spelt like variables. An example also lists those that it has commented out."""
        return set(SETTING.findall(self.raw(path) if is_example(path) else self.text(path)))

    def first(self, path: str, name: str) -> Location:
        word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
        return next((at for at, line in self.lines(path, name) if word.search(line)), Location(path))

    def readings(self, path: str) -> dict[str, Reading]:
        """The settings that a file of code reads. A parser outranks a pattern, but for a stop on another line."""
        if path not in self._readings:
            spelt = list(self._spelt(path))
            found = {each.name: each for each in sorted(spelt, key=lambda each: each.demand)}
            parsed = {each.name: each for each in sorted(self._parsed(path), key=lambda each: each[2:])}
            for name, reading in parsed.items():
                other = found.get(name)
                if (
                    not other
                    or other.demand is not Demand.REQUIRED
                    or reading.demand is Demand.REQUIRED
                    or (other.location == reading.location and not path.endswith(".go"))  # a tag says it outright
                ):
                    found[name] = reading._replace(is_in_schema=bool(other and other.is_in_schema))
            self._readings[path] = {name: each for name, each in found.items() if not is_provided(name)}
        return self._readings[path]

    def quoted(self, path: str) -> Iterator[tuple[str, Location]]:
        """The texts in a file of code that are spelt like variables, and stand where no default or secret does."""
        for at, line in self.lines(path, "_"):
            for found in _QUOTED.finditer(line):
                before = line[: found.start()].rstrip()
                given = _GIVEN_TO.search(before)
                if not _FALLS_BACK.search(before) and not (given and looks.is_secret_name(given[1])):
                    yield found[1], at

    def _parsed(self, path: str) -> Iterator[Reading]:
        with suppress(InputError):
            for read in reads_in(self.project, path) if re.search("(?i)env|Settings|decouple", self.text(path)) else ():
                if SETTING.fullmatch(read.name):
                    yield Reading(read.name, Location(path, read.line), read.demand, read.eager)

    def _spelt(self, path: str) -> Iterator[Reading]:
        rows = self.text(path).split("\n")
        has_placeholders = path.endswith((".yml", ".yaml", ".properties"))
        for index, row in enumerate(rows):
            for name in dict.fromkeys(SETTING.findall(row)):
                at, line = Location(path, index + 1), re.sub(rf"\b{name}\b", "§", row)
                if _AS_A_DEFAULT.search(line):
                    continue
                for following in rows[index + 1 : index + 6]:
                    if not (following.lstrip().startswith((".", "?", "|")) or line.endswith(("(", "?", "|"))):
                        break
                    line += following.strip()
                if has_placeholders and "${§" in line:
                    yield Reading(name, at, Demand.REQUIRED if "${§}" in line else Demand.OPTIONAL)
                elif pattern("insists").search(line):
                    is_in_schema = pattern("in_schema").search(line) and pattern("about_settings").search(path)
                    yield Reading(name, at, Demand.REQUIRED, is_in_schema=bool(is_in_schema))
                elif "_" in name and pattern("lack").search(line):
                    if pattern("stops").search("".join(rows[max(index - 1, 0) : index + 2])):
                        is_partial = pattern("only_sometimes").search(line)
                        yield Reading(name, at, Demand.PLAIN if is_partial else Demand.REQUIRED)
                elif pattern("reads").search(line):
                    yield Reading(name, at, Demand.OPTIONAL if pattern("has_default").search(line) else Demand.PLAIN)
