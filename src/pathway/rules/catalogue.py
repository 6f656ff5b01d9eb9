"""The rules: what each finding means."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from pathway import rules
from pathway.model.trail import Stage


class Rule(NamedTuple):
    id: str
    stage: Stage
    category: str
    check: str
    why: str
    broken: str
    repaired: str
    doc: str


@cache
def catalogue() -> dict[str, Rule]:
    return {id_: Rule(id_, **{**row, "stage": Stage[row["stage"]]}) for id_, row in rules.load("catalogue").items()}
