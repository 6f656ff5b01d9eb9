"""Checks that templates, migrations and other files that a running program opens by name are in its image."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from pathway import rules
from pathway.engine.call import Call
from pathway.model import paths
from pathway.model.location import Location
from pathway.rules import names

_BRANCH = re.compile(r"\s*(\} *)?(if|else|elif|try|catch|except|case|match|switch|default|for|while)\b")
_COPES = re.compile(r"(?i)exists|os\.Stat|isfile|isdir|is_dir|is_file|err == nil|, _ :?=|\.ok\(\)|unwrap_or|if let")


@cache
def _readers(suffix: str) -> tuple[list[re.Pattern[str]], str]:
    entry: dict[str, Any] = next(
        (entry for endings, entry in rules.load("assets").items() if suffix in endings.split()), {}
    )
    return list(map(re.compile, entry.get("patterns", ()))), entry.get("unless", "")


def need(call: Call, sources: dict[str, str]) -> None:
    """`sources` gives each module's path on the machine, if it has one, by its path in the project."""
    texts = {origin: call.site.project.text(origin) for origin in sources if _readers(paths.suffix(origin))[0]}
    for origin, text in texts.items():
        for written, is_here, line in call.site.project.remember(origin, need, lambda: list(_named_in(origin, text))):  # noqa: B023
            folder = paths.parent(sources[origin]) if is_here else call.cwd
            file = call.tree.find(paths.resolve(folder, written)) if folder else None
            unless = _readers(paths.suffix(origin))[1]
            if not (file and file.lost and file.tracked and file.origin):
                continue
            if not (unless and any(unless in each for each in texts.values())):
                is_setting = not file.folder and bool(re.search("(?i)conf|setting|env|secret", paths.name(written)))
                is_mountable = is_setting or names.is_a("private_files", paths.name(written))
                site = call.site.unless("whoever runs the image may mount it", is_mountable and call.env.get("-").doubt)
                site.need_file(file.origin, file, Location(origin, line), "opened")


def _named_in(origin: str, text: str) -> Iterator[tuple[str, bool, int]]:
    for found in (found for pattern in _readers(paths.suffix(origin))[0] for found in pattern.finditer(text)):
        lines = text[: text.find("\n", found.end()) % (len(text) + 1)].split("\n")
        if not _is_on_a_branch(lines) and not _COPES.search("\n".join(lines[-6:])):
            written = "/".join(re.findall(r"[\w./*-]+", found["path"])).partition("*")[0].rstrip("/")
            is_here = bool(found.groupdict().get("here"))
            yield written.lstrip("/") if is_here else written, is_here, len(lines)


def _is_on_a_branch(lines: list[str]) -> bool:
    """By indentation, which serves every language."""
    depth = len(lines[-1]) - len(lines[-1].lstrip()) + 1
    for line in reversed(lines):
        if line.strip() and (own := len(line) - len(line.lstrip())) < depth:
            if _BRANCH.match(line) or line.lstrip().startswith(("//", "#", "*")):
                return True
            depth = own
    return False
