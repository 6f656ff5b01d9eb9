"""Errors that tools are known to write, and whose fault each is."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import NamedTuple

from pathway import rules


class Whose(StrEnum):
    MACHINE = "machine"
    SETTING = "setting"
    PROJECT = "project"


class Known(NamedTuple):
    name: str
    whose: Whose
    subject: str
    cause: str
    edit: str
    position: int  # of the line that shows it
    is_had_elsewhere: bool = False  # what it lacks may be there where it is deployed, whatever the descriptor says


def recognise(lines: Sequence[str], among: Collection[Whose] = tuple(Whose)) -> Known | None:
    """The first error of the table that the lines show, at its last occurrence."""
    for name, row in rules.load("failures").items():
        if row["whose"] not in among:
            continue
        search = re.compile(row["pattern"]).search
        for index in reversed(range(len(lines))):
            if found := search(lines[index][:1000]):
                subject = next(filter(None, found.groups()), "")
                cause, edit = (row[key].replace("{}", subject) for key in ("cause", "edit"))
                return Known(name, Whose(row["whose"]), subject, cause, edit, index, "had_elsewhere" in row)
    return None
