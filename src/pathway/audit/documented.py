"""The settings that a project's own manual lists, and whether it calls them required."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pathway.audit.texts import SETTING, Texts, pattern
from pathway.model.location import Location

_LISTED = re.compile(rf"\s*(?:[|*+-]|\d+\.|#+)\s*[`*\[]*({SETTING.pattern})[`*\]]*(.*)")
_ASSIGNED = re.compile(rf"\s*(?:export |-e |--env |- )?\s*({SETTING.pattern})=(.*)")
_HEADING = re.compile(r"(?:#+|<summary>)(.*?)(?:\{#.*|</summary>)?\s*|\*\*([^*]+)\*\*:?\s*")


class Mention(NamedTuple):
    name: str
    location: Location
    is_required: bool


def mentions(texts: Texts) -> Iterator[Mention]:
    for path in filter(pattern("manual").fullmatch, sorted(texts.project.modes)):
        yield from _in_page(path, texts.listing(path))


def _in_page(path: str, lines: list[str]) -> Iterator[Mention]:
    """Only sections about the settings as a whole count: what a feature requires, a deploy may do without."""
    heading, column, is_code = "", None, False
    for number, line in enumerate(lines, 1):
        cells = [cell.strip(" *`") for cell in re.split(r"(?<!\\)\|", line)]
        if line.lstrip().startswith(("```", "~~~")):
            is_code = not is_code
        elif listed := (_ASSIGNED if is_code else _LISTED).match(line):
            if column is not None and column < len(cells):
                is_required = bool(pattern("says_yes").fullmatch(cells[column]))
            else:
                said = f"{heading}: {listed[2].replace('|', ':')}"
                is_required = bool(pattern("called_required").search(said))
                is_required = is_required and not pattern("called_optional").search(said)
            if pattern("general_heading").fullmatch(heading):
                yield Mention(listed[1], Location(path, number), is_required)
        elif not is_code and (found := _HEADING.fullmatch(line[:200])):
            heading, column = (found[1] or found[2] or "").strip(), None
        elif len(cells) == 1:
            column = None
        elif column is None:
            column = next((n for n, cell in enumerate(cells) if pattern("required_column").fullmatch(cell)), None)
