"""Reading the ledger as hunts: the cycles that were spent on one symptom and one target."""

from __future__ import annotations

from dataclasses import dataclass, field

from pathway.ledger.log import Event

DEFAULT_SYMPTOM = "routine deploy"
ALARM_AFTER = 2


@dataclass
class Cycle:
    intent: Event
    outcome: Event | None = None

    @property
    def id(self) -> str:
        return str(self.intent["id"])

    @property
    def result(self) -> str:
        return str(self.outcome["result"]) if self.outcome else "running"

    @property
    def seconds(self) -> float:
        return float(self.outcome.get("seconds", 0)) if self.outcome else 0.0

    @property
    def category(self) -> str:
        return str(self.outcome.get("category", "")) if self.outcome else ""


@dataclass
class Hunt:
    symptom: str
    target: str
    cycles: list[Cycle] = field(default_factory=list)
    escalations: list[Event] = field(default_factory=list)

    @property
    def closed(self) -> bool:
        return bool(self.cycles) and self.cycles[-1].result == "success"

    @property
    def alarm(self) -> bool:
        return not self.closed and sum(cycle.result == "failure" for cycle in self.cycles) >= ALARM_AFTER


class History:
    def __init__(self, events: list[Event]) -> None:
        self.events = events
        outcomes = {event["cycle"]: event for event in events if event["kind"] == "outcome"}
        self.hunts: list[Hunt] = []
        for event in events:
            cycle = Cycle(event, outcomes.get(event["id"]))
            # A trigger that the platform refused outright started nothing, so it costs no cycle.
            if event["kind"] == "intent" and cycle.result != "refused":
                hunt = self.open_hunt(event["symptom"], event["target"])
                hunt.target = hunt.target or event["target"]
                self.hunts += [] if hunt.cycles else [hunt]
                hunt.cycles.append(cycle)
            elif event["kind"] == "escalation":
                self.open_hunt(event["symptom"], event["target"]).escalations.append(event)

    def open_hunt(self, symptom: str, target: str) -> Hunt:
        """A cycle that was noted with no target counts for whichever target the symptom is hunted on."""
        alike = (
            h
            for h in self.hunts
            if h.symptom == symptom and not h.closed and (h.target == target or "" in (h.target, target))
        )
        return next(alike, None) or Hunt(symptom, target)

    def latest_hunt(self, symptom: str) -> Hunt:
        own = (hunt for hunt in self.hunts if hunt.symptom == symptom)
        return max(own, key=lambda hunt: hunt.cycles[-1].intent["at"], default=Hunt(symptom, ""))

    @property
    def cycles(self) -> list[Cycle]:
        return sorted((cycle for hunt in self.hunts for cycle in hunt.cycles), key=lambda cycle: cycle.intent["at"])

    def of(self, kind: str, symptom: str | None = None) -> list[Event]:
        return [event for event in self.events if event["kind"] == kind and symptom in (None, event.get("symptom"))]

    @property
    def current_symptom(self) -> str:
        """The symptom that was last named, until a success closes it."""
        symptom = DEFAULT_SYMPTOM
        for event in self.events:
            if event["kind"] == "outcome" and event["result"] == "success":
                symptom = DEFAULT_SYMPTOM if event.get("symptom") == symptom else symptom
            elif not event.get("carried") and event.get("symptom", DEFAULT_SYMPTOM) != DEFAULT_SYMPTOM:
                symptom = event["symptom"]
        return symptom
