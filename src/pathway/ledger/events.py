"""What the ledger can hold, and each event's form as JSON."""

from __future__ import annotations

import os
import re
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from enum import StrEnum
from functools import cache
from typing import Any, ClassVar, get_args, get_origin, get_type_hints

from pathway.ledger.store import now

VERSION = 1
Json = dict[str, Any]
# What a later run finds a hunt, a rollout, a fix or a receipt by. Masking a word in one of these would lose it.
READ_BACK = (
    "id", "at", "kind", "cycle", "symptom", "target", "service", "services", "inputs", "own_inputs", "settings",
    "machine", "image", "baseline", "answer", "commit", "path", "result", "category", "rung", "outcome",
    "disproved", "confirmed",
)  # fmt: skip


class Damaged(ValueError):
    """A stored event lacks a field, or has one of the wrong type. The text never quotes what it holds."""


class Ending(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    REFUSED = "refused"  # the platform started nothing, so it costs no cycle
    RUNNING = "running"  # reported when the waiting ends first, and never stored


@dataclass(frozen=True, kw_only=True)
class Event:
    kind: ClassVar[str]
    required: ClassVar[tuple[str, ...]] = ()
    shared: ClassVar[bool] = True  # pushed to a shared ledger at once

    id: str = field(default_factory=lambda: os.urandom(6).hex())
    at: str = field(default_factory=now)
    symptom: str = ""

    def as_json(self) -> Json:
        return {"v": VERSION, "id": self.id, "at": self.at, "kind": self.kind} | asdict(self)


@dataclass(frozen=True, kw_only=True)
class Intent(Event):
    """Written before the trigger. Its id is the cycle's."""

    kind = "intent"
    required = ("symptom", "target")

    target: str  # empty for a cycle that was spent outside pathway
    service: str = ""
    inputs: str = ""  # a hash of the whole project, and the image if one was given
    own_inputs: str = ""  # a hash of only what could change how this deploy ends
    settings: str = ""  # a hash of the target's settings
    image: str = ""
    baseline: Json = field(default_factory=dict)
    change: str = ""
    rollback: str = ""
    machine: str = ""
    timeout: float = 0
    preparing: float = 0
    commit: str = ""
    uncommitted: list[str] = field(default_factory=list)
    hypothesis: str = ""
    forced: str = ""
    overridden: list[str] = field(default_factory=list)
    named_before: bool = False  # the service named this revision before the trigger, so naming it proves nothing


@dataclass(frozen=True, kw_only=True)
class Triggered(Event):
    kind = "triggered"
    required = ("cycle", "answer")

    cycle: str
    answer: Json


@dataclass(frozen=True, kw_only=True)
class Outcome(Event):
    kind = "outcome"
    required = ("cycle", "result")

    cycle: str
    result: Ending
    reason: str = ""
    seconds: float = 0
    category: str = ""
    lasting: bool = False
    logs: list[str] = field(default_factory=list)
    dump: str = ""
    proven: bool = False  # the platform or a probe showed that this very revision serves


@dataclass(frozen=True, kw_only=True)
class Escalation(Event):
    kind = "escalation"
    required = ("symptom", "target")

    target: str
    report: str = ""


@dataclass(frozen=True, kw_only=True)
class Noted(Event):
    kind = "note"

    hypothesis: str = ""
    evidence: str = ""
    basis: str = "inferred"
    fate: str = ""


@dataclass(frozen=True, kw_only=True)
class Fixed(Event):
    kind = "fix"
    required = ("rule", "path", "subjects", "services", "remedy")
    shared = False

    rule: str
    path: str
    line: int = 0
    subjects: list[str]
    services: list[str]
    defect: str = ""
    remedy: str
    evidence: str = ""
    running: bool = False
    commit: str = ""
    introduced_in: str = ""


@dataclass(frozen=True, kw_only=True)
class Verified(Event):
    """Also what a receipt holds."""

    kind = "verify"
    required = ("service", "rung", "passed", "observations", "summary", "inputs")
    shared = False

    service: str
    rung: str
    why: str = ""
    outcome: str = ""  # proven, failed or not proven; where it is empty, `passed` decides
    passed: bool
    passes: int = 0
    runs: int = 0
    verified_at: str = ""
    seconds: float = 0
    log: str = ""
    observations: list[Json]
    with_batch: list[Json] = field(default_factory=list)
    supplied: list[str] = field(default_factory=list)
    settled: list[str] = field(default_factory=list)
    disproved: list[str] = field(default_factory=list)  # the keys of the audit's routes
    confirmed: list[str] = field(default_factory=list)
    disagreements: list[str] = field(default_factory=list)
    summary: str
    inputs: str  # a hash of the whole project
    own_inputs: str = ""  # a hash of the service's own files; where there is one, it decides

    @property
    def has_failed(self) -> bool:
        return any(row["passed"] is False for row in self.observations)

    def __post_init__(self) -> None:
        if self.rung not in ("bundle", "job", "image", "container"):
            raise Damaged("has a damaged rung")
        if not all(isinstance(row.get("subject"), str) and "passed" in row for row in self.observations):
            raise Damaged("has damaged observations")


@dataclass(frozen=True, kw_only=True)
class Audited(Event):
    kind = "audit"
    required = ("stages",)
    shared = False

    stages: dict[str, str]
    defects: int = 0
    carried: bool = False  # its symptom came from an earlier command


KINDS: dict[str, type[Event]] = {kind.kind: kind for kind in Event.__subclasses__()}
_TO_RESUME = ("image", "baseline", "machine", "timeout")
# Names that set one target apart from itself: by a digest of its command's words, or by the long form of its ref.
_FORMER_NAMES = re.compile(r"^(the command \S*) \([0-9a-f]{6}\)$|^(the workflow .* on )refs/(?:heads|tags)/")


def decode(stored: Json) -> Event:
    """The event of a known kind. An optional field that is null counts as left out."""
    kind = KINDS[stored["kind"]]
    given = {name: stored[name] for name in _types(kind.kind) if stored.get(name) is not None}
    required = (*kind.required, *(_TO_RESUME if kind is Intent and given.get("target") else ()))
    if missing := sorted(set(required) - given.keys()):
        raise Damaged(f"lacks {', '.join(missing)}")
    if wrong := [name for name, value in given.items() if not _fits(value, _types(kind.kind)[name])]:
        raise Damaged(f"has a damaged {wrong[0]}")
    if kind is Intent and not _is_time(given["at"]):
        raise Damaged("has a damaged at")
    if "result" in given:
        given["result"] = Ending(given["result"])
    if "target" in given:
        given["target"] = _FORMER_NAMES.sub(r"\1\2", given["target"])
    return kind(**given)


@cache
def _types(kind: str) -> dict[str, Any]:
    hints = get_type_hints(KINDS[kind])
    return {each.name: hints[each.name] for each in fields(KINDS[kind])}


def _fits(value: Any, wanted: Any) -> bool:
    if wanted is Ending:
        return value in (Ending.SUCCESS, Ending.FAILURE, Ending.REFUSED)
    if wanted is float:
        return isinstance(value, int | float) and 0 <= value < 1e12
    if container := get_origin(wanted):
        return isinstance(value, container) and all(
            _fits(item, get_args(wanted)[-1]) for item in (value.values() if isinstance(value, dict) else value)
        )
    return wanted is Any or isinstance(value, wanted)


def _is_time(text: str) -> bool:
    try:
        return datetime.fromisoformat(text).tzinfo is not None
    except ValueError:
        return False
