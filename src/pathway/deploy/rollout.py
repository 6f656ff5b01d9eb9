"""Driving one recorded intent to its outcome. It can be killed at any point, and taken up again."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pathway.audit import config
from pathway.deploy.proof import Prober
from pathway.deploy.target import AnyTarget, Category, Progress, Rollout, State, failed
from pathway.ledger.events import Ending, Event, Intent, Json, Outcome, Triggered
from pathway.ledger.history import Cycle, History
from pathway.ledger.log import Ledger
from pathway.model.masking import MASK, masked_output, printable
from pathway.remote.errors import LONGEST_WAIT, Rejected, Transient

_PROBE_TRIES = 5
_HOLDING_VALUES = ("value", "data", "stringData", "annotations", "environment", "env", "command", "args", "overrides")


def age(event: Intent) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(event.at)).total_seconds()


def conclude(ledger: Ledger, intent: Intent, result: Ending, **details: Any) -> Outcome:
    """Record a cycle's outcome. If somebody was quicker, theirs stands."""

    def recorded(events: list[Event]) -> list[Outcome]:
        return [event for event in History(events).of(Outcome) if event.cycle == intent.id]

    outcome = Outcome(cycle=intent.id, symptom=intent.symptom, result=result, **details)
    ledger.append(outcome, only_if=lambda events: not recorded(events))
    return recorded(ledger.events())[0]


@dataclass
class Driver:
    target: AnyTarget
    ledger: Ledger
    cycle: Cycle
    interval: float
    report: Callable[[str], None]
    prober: Prober

    def __post_init__(self) -> None:
        self.intent, self.rollout = self.cycle.intent, Rollout.of(self.cycle)
        self._displaced_replies = 0
        # One that ended long ago, with nobody watching, would otherwise count the wait into the price of a cycle.
        self._is_timed = age(self.intent) <= self.intent.timeout + self.interval

    def drive(self, *, resumed: bool, may_send: bool = True) -> Outcome:
        timeout = config.seconds(self.target.settings.timeout)
        deadline, setbacks = time.monotonic() + timeout, 0
        # Polls that must show nothing before the trigger may be sent. A fresh intent was certainly never sent.
        quiet_polls = self.target.polls_before_resending if resumed else 0
        while True:
            wait = self.interval
            try:
                if quiet_polls <= 0 and self.rollout.accepted is None and not self.rollout.seen:
                    quiet_polls = self.target.polls_before_resending
                    if not may_send:
                        return conclude(self.ledger, self.intent, Ending.REFUSED, reason="it was never started")
                    if refusal := self._trigger():
                        return refusal
                progress, proven = self._asked(self._believed(self._poll()))
                quiet_polls, setbacks, latest = quiet_polls - 1, 0, progress.detail
                if progress.state in (State.SUCCEEDED, State.FAILED):
                    return self._conclude(progress, proven=proven)
                self._is_timed = True
            except Transient as error:
                self.report(f"{error}; trying again")
                setbacks, latest = setbacks + 1, str(error)
                wait = min(max(error.retry_after, self.interval * 1.5**setbacks), max(LONGEST_WAIT, error.retry_after))
            if time.monotonic() + wait > deadline:
                # Only the waiting ends. Nothing is recorded, so the cycle stays open and keeps its target.
                return Outcome(
                    cycle=self.intent.id,
                    symptom=self.intent.symptom,
                    result=Ending.RUNNING,
                    category=Category.TIMEOUT,
                    reason=self._clean(latest or "it has not shown yet"),
                    seconds=round(age(self.intent), 1),
                )
            time.sleep(wait)

    def _believed(self, progress: Progress) -> Progress:
        self._displaced_replies = self._displaced_replies + 1 if progress.category.is_displaced else 0
        if 0 < self._displaced_replies <= self.target.stale_replies:
            return Progress(State.ROLLING, "our revision is not in the reply, which may be stale")
        return progress

    def _asked(self, progress: Progress) -> tuple[Progress, bool]:
        """A success as the service itself sees it, and whether our revision is proven to serve."""
        if progress.state is not State.SUCCEEDED:
            return progress, False
        named = self.prober.names_revision(self.intent)
        if named is False:
            return Progress(State.ROLLING, f"{progress.detail}, but the service does not name this revision"), False
        proven = self.target.knows_revision or bool(named and not self.intent.named_before)
        for attempt in range(_PROBE_TRIES):
            time.sleep(self.interval * bool(attempt))
            if not (problem := self.prober.problems()):
                return progress, proven
            self.report(f"the probe fails: {problem}")
        return failed(Category.PROBE, f"the rollout ended, but {problem}", progress.raw), proven

    def _poll(self) -> Progress:
        progress = self.target.poll(self.rollout)
        self.rollout.seen |= progress.state is not State.ABSENT
        self.report(self._clean(progress.detail) or "waiting for the rollout to show")
        return progress

    def _trigger(self) -> Outcome | None:
        self.report(f"starting cycle {self.rollout.id}")
        try:
            self.rollout.accepted = self.target.trigger(self.rollout)
        except Rejected as error:
            # It may have been refused because an earlier try, whose answer was lost, did go through.
            progress = self.target.poll(self.rollout)
            if progress.state is State.ABSENT or progress.category is Category.SUPERSEDED:
                return conclude(self.ledger, self.intent, Ending.REFUSED, reason=self._clean(str(error)))
            self.rollout.seen = True
            return None
        self.ledger.append(Triggered(cycle=self.rollout.id, answer=self.rollout.accepted))
        return None

    def _clean(self, text: str) -> str:
        scrub = self.target.audit.scrubber(self.target.values_seen)
        return printable(masked_output(scrub(text)))

    def _masked(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: MASK if key in _HOLDING_VALUES else self._masked(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self._masked(item) for item in data]
        return data if isinstance(data, int | float | None) else self._clean(str(data))

    def _conclude(self, progress: Progress, *, proven: bool) -> Outcome:
        has_failed = progress.state is State.FAILED
        fields: Json = {
            "reason": self._clean(progress.detail),
            "seconds": round(age(self.intent) + self.intent.preparing, 1) if self._is_timed else 0,
        }
        if has_failed:
            fields |= {
                "category": str(progress.category),
                "lasting": progress.category.is_lasting,
                "logs": [self._clean(line) for line in progress.logs],
            }
        dump = {key: getattr(self.intent, key) for key in ("id", "at", "symptom", "target", "inputs", "image")}
        dump |= fields | {
            "sent": self._masked((self.rollout.accepted or {}).get("sent")),
            "answer": self._masked(progress.raw),
        }
        fields["dump"] = self.ledger.store.write_json(f"cycles/{self.rollout.id}.json", dump)
        ending = Ending.FAILURE if has_failed else Ending.SUCCESS
        return conclude(self.ledger, self.intent, ending, proven=proven and not has_failed, **fields)
