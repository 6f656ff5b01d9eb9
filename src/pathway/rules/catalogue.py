"""The rules: what each finding means."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from pathway import rules
from pathway.model.trail import Stage

_ONE_WRONG_IN = 50


class Rule(NamedTuple):
    id: str
    stage: Stage
    category: str
    check: str
    why: str
    broken: str
    repaired: str
    doc: str
    right: int = 0  # of its judged findings
    wrong: int = 0

    @property
    def precision(self) -> str:
        judged = self.right + self.wrong
        return (
            f"right in {self.right} of {judged} judged findings" if judged else "none of its findings has been judged"
        )

    @property
    def distrust(self) -> str:
        """Why it reports only suspects, if it does."""
        is_trusted = self.wrong * _ONE_WRONG_IN <= self.right + self.wrong
        return "" if is_trusted else f"this rule was {self.precision}"


@cache
def catalogue() -> dict[str, Rule]:
    return {id_: Rule(id_, **{**row, "stage": Stage[row["stage"]]}) for id_, row in rules.load("catalogue").items()}
