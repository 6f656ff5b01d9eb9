"""`.dockerignore`, by the rules of moby/patternmatcher, which are not git's."""

from __future__ import annotations

import posixpath
import re
from functools import cache, cached_property
from typing import NamedTuple

from pathway.model.errors import InputError
from pathway.model.location import Location


class Pattern(NamedTuple):
    text: str
    location: Location
    negated: bool
    parts: tuple[str, ...]
    regex: re.Pattern[str]


_TOKEN = re.compile(r"(?:\*\*/?)+|\[(?:\\.|[^\]\\])+\]|\\.|.", re.DOTALL)
_MAX_WILDCARDS = 8  # each one multiplies the time that a failing match takes


def _regex(pattern: str) -> str:
    pieces = []
    for match in _TOKEN.finditer(pattern):
        token = match[0]
        if token.startswith("**"):
            # patternmatcher takes a leading ** before plain text as "ends with".
            bare_suffix = match.start() == 0 and token == "**" and not set(pattern[2:]) & set("*?[\\")
            pieces.append(".*" if match.end() == len(pattern) or bare_suffix else "(?:.*/)?")
        elif token == "[":
            raise re.error("unclosed [")
        elif token.startswith("["):
            pieces.append("[" + token[1:].replace("[", r"\["))
        else:
            pieces.append({"*": "[^/]*", "?": "[^/]"}.get(token) or re.escape(token[-1]))
    if sum("*" in piece for piece in pieces) > _MAX_WILDCARDS:
        raise re.error(f"more than {_MAX_WILDCARDS} wildcards")
    return "".join(pieces) + "(?:/|$)"  # a pattern that matches a folder matches all that it holds


class DockerIgnore:
    def __init__(self, text: str, path: str) -> None:
        self.patterns: list[Pattern] = []
        self.excluding = cache(self._excluding)
        for number, line in enumerate(text.split("\n"), 1):
            written = line.strip()
            if line.startswith("#") or not written.removeprefix("!"):
                continue
            cleaned = posixpath.normpath(written.removeprefix("!").strip()).lstrip("/") or "/"
            location = Location(path, number)
            try:
                regex = re.compile(_regex(cleaned))
            except re.error as error:
                raise InputError(location, f"this is not a valid pattern ({error.msg})") from error
            self.patterns.append(Pattern(written, location, written[0] == "!", tuple(cleaned.split("/")), regex))

    def _excluding(self, path: str) -> Pattern | None:
        """The pattern that keeps `path` out. The last match wins."""
        for pattern in reversed(self.patterns):
            if pattern.regex.match(path):
                return None if pattern.negated else pattern
        return None

    @cached_property
    def has_exceptions(self) -> bool:
        return any(pattern.negated for pattern in self.patterns)
