"""What one service's verification came to."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from pathway.audit.price import Rung
from pathway.ledger.store import now
from pathway.verify.observation import About, Observation
from pathway.verify.statistics import clopper_pearson


class Outcome(StrEnum):
    PROVEN = "proven"
    FAILED = "failed"
    NOT_PROVEN = "not proven"


def outcome_of(observations: list[Observation]) -> Outcome:
    if any(each.passed is False for each in observations):
        return Outcome.FAILED
    is_open = any(each.leaves_it_unproven for each in observations) or not any(each.passed for each in observations)
    return Outcome.NOT_PROVEN if is_open else Outcome.PROVEN


@dataclass
class Verification:
    service: str
    rung: Rung
    why: str
    faithful_rung: Rung
    observations: list[Observation] = field(default_factory=list)  # of the worst run
    with_batch: list[Observation] = field(default_factory=list)  # of a copy that has the audit's edits
    supplied: list[str] = field(default_factory=list)  # what was made up for it
    passes: int = 0
    runs: int = 0
    seconds: float = 0
    log: str = ""
    settled: list[str] = field(default_factory=list)
    disproved: list[str] = field(default_factory=list)  # the keys of the audit's routes
    confirmed: list[str] = field(default_factory=list)
    disagreements: list[str] = field(default_factory=list)

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.observations)

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PROVEN

    @property
    def failures(self) -> list[Observation]:
        return [each for each in (*self.observations, *self.with_batch) if each.passed is False]

    def fails(self, *, strict: bool) -> bool:
        """A build that could not be done is no success either."""
        if self.outcome is Outcome.NOT_PROVEN:
            is_unbuilt = any(each.about is About.STEP and each.passed is None for each in self.observations)
            return strict or is_unbuilt or not any(each.passed for each in self.observations)
        return self.outcome is Outcome.FAILED

    @property
    def verdict(self) -> str:
        if self.runs == 1:
            return self.outcome
        low, high = clopper_pearson(self.passes, self.runs)
        word = "flaky" if self.passes and self.outcome is Outcome.FAILED else self.outcome
        return f"{word}: {self.passes} of {self.runs} ({100 * low:.0f}–{high:.0%} at 95% confidence)"

    def as_json(self) -> dict[str, Any]:
        wanted = {Outcome.PROVEN: True, Outcome.FAILED: False, Outcome.NOT_PROVEN: None}[self.outcome]
        shown = [o for o in self.observations if o.passed is wanted and (wanted is not None or o.leaves_it_unproven)]
        answer = {True: "yes", False: "no", None: "not proven"}[wanted]
        facts = "; ".join(f"{o.subject} {o.check}: {answer}" for o in shown[:3])
        return {
            "service": self.service,
            "rung": str(self.rung),
            "why": self.why,
            "outcome": str(self.outcome),
            "passed": self.passed,
            "passes": self.passes,
            "runs": self.runs,
            "verified_at": now(),
            "seconds": round(self.seconds, 1),
            "log": self.log,
            "observations": [observation.as_json() for observation in self.observations],
            "with_batch": [observation.as_json() for observation in self.with_batch],
            "supplied": self.supplied,
            "settled": self.settled,
            "disproved": self.disproved,
            "confirmed": self.confirmed,
            "disagreements": self.disagreements,
            "summary": f"pathway verify --rung {self.rung}: {self.verdict} ({facts})",
        }
