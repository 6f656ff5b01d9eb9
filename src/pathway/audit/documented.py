"""The settings that a project's own manual calls required."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pathway.audit.texts import SETTING, Texts, pattern
from pathway.model.location import Location

_STARTS_WITH_NAME = re.compile(rf"\s*(?:[|*+-]|\d+\.)\s*[`*\[]*({SETTING.pattern})[`*\]]*(.*)")


def called_required(texts: Texts) -> Iterator[tuple[str, Location]]:
    for path in filter(pattern("manual").fullmatch, sorted(texts.project.modes)):
        for name, number in _in_page(texts.raw(path)):
            yield name, Location(path, number)


def _in_page(text: str) -> Iterator[tuple[str, int]]:
    """Only sections about the settings as a whole count: what a feature requires, a deploy may do without."""
    heading, column, is_code = "", None, False
    for number, line in enumerate(text.split("\n"), 1):
        cells = [cell.strip(" *`") for cell in re.split(r"(?<!\\)\|", line)]
        if line.lstrip().startswith("```"):
            is_code = not is_code
        elif is_code:
            continue
        elif line.startswith("#") or re.fullmatch(r"\*\*[^*]+\*\*:?\s*", line):
            heading, column = line.strip("#*: "), None
        elif listed := _STARTS_WITH_NAME.match(line):
            if column is not None and column < len(cells):
                is_required = bool(pattern("says_yes").fullmatch(cells[column]))
            else:
                is_said = pattern("called_required").search(f"{heading}: {listed[2]}")
                is_required = bool(is_said) and not pattern("called_optional").search(f"{heading} {listed[2]}")
            if is_required and pattern("general_heading").fullmatch(heading):
                yield listed[1], number
        elif len(cells) == 1:
            column = None
        elif column is None:
            column = next((n for n, cell in enumerate(cells) if pattern("required_column").fullmatch(cell)), None)
