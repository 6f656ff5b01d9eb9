"""What every deploy target offers. A target holds no state that a kill could lose."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from importlib import import_module
from typing import Any, Generic, NamedTuple, TypeVar

from pathway.audit import Audit
from pathway.deploy.settings import Settings
from pathway.engine.outside import Kept
from pathway.ledger.history import Cycle
from pathway.ledger.store import Store
from pathway.model.errors import PathwayError
from pathway.remote.answers import Names
from pathway.remote.errors import Rejected

Json = dict[str, Any]
S = TypeVar("S", bound=Settings)
# The platforms give a failed pull no code of its own, only the message of the client that made it.
_NETWORK_TROUBLE = re.compile(
    r"i/o timeout|timed out|handshake timeout|deadline exceeded|connection (reset|refused|issue)|send request failed"
    r"|no such host|network is unreachable|too ?many ?requests|service unavailable",
    re.IGNORECASE,
)


class Category(StrEnum):
    IMAGE_PULL = "image pull"
    CRASH_LOOP = "crash loop"
    OUT_OF_MEMORY = "out of memory"
    MISSING_KEY = "missing key"
    HEALTH_CHECK = "health check"
    CIRCUIT_BREAKER = "circuit breaker"
    QUOTA = "quota"
    NO_TRAFFIC = "no traffic"
    ROLLED_BACK = "rolled back"
    SUPERSEDED = "superseded"
    RUN_FAILED = "run failed"
    CANCELLED = "cancelled"
    PROBE = "probe"
    TIMEOUT = "timeout"  # the platform's own; ours ends no cycle
    NETWORK = "network"
    ABANDONED = "abandoned"
    UNKNOWN = "unknown"

    @property
    def is_lasting(self) -> bool:
        """Whether the same inputs would fail the same way again."""
        passing = (self.CANCELLED, self.TIMEOUT, self.QUOTA, self.NETWORK, self.ABANDONED, self.UNKNOWN)
        return not self.is_displaced and self not in passing

    @property
    def is_displaced(self) -> bool:
        """Whether it rests on our revision's absence, which is also what a stale reply shows."""
        return self in (self.SUPERSEDED, self.ROLLED_BACK)


def is_network_trouble(message: str) -> bool:
    return bool(_NETWORK_TROUBLE.search(message))


class State(StrEnum):
    ABSENT = "absent"  # the platform shows no sign of this rollout
    ROLLING = "rolling"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


class Progress(NamedTuple):
    state: State
    detail: str = ""
    raw: Any = None
    category: Category = Category.UNKNOWN
    logs: Sequence[str] = ()


def failed(category: Category, detail: str, raw: Any = None, logs: Sequence[str] = ()) -> Progress:
    return Progress(State.FAILED, detail, raw, category, logs)


class Check(NamedTuple):
    name: str
    passed: bool | None  # None when it cannot be told
    detail: str = ""
    settles: tuple[str, ...] = ()  # the audit's unverified subjects that it decides
    headline: str = ""  # what is so, where the name with a "no" after it would be hard to read


class ImageFacts(NamedTuple):
    reference: str = ""  # by digest
    architectures: tuple[str, ...] = ()
    ports: tuple[str, ...] = ()  # those that the audit saw the process open


class Inspection(NamedTuple):
    checks: list[Check]
    change: str
    rollback: str
    baseline: Json  # what was live before, by which a later run can tell what has happened since
    owner: str = ""  # the cluster or the account
    architectures: frozenset[str] = frozenset()  # those that it runs, where that is known


@dataclass
class Rollout:
    id: str
    image: str
    baseline: Json
    accepted: Json | None = None  # the platform's answer to the trigger, once there is one
    seen: bool = field(default=False, compare=False)

    @classmethod
    def of(cls, cycle: Cycle) -> Rollout:
        return cls(cycle.id, cycle.intent.image, cycle.intent.baseline, cycle.answer, seen=cycle.outcome is not None)


class Target(ABC, Generic[S]):
    name: str  # cycles are counted by it, so it holds nothing that changes from one release to the next
    needs_image = True
    knows_revision = True  # its success says that our revision is the one that serves
    polls_before_resending = 1  # how long a trigger whose answer was lost may take to show
    stale_replies = 0  # how many replies in a row may still show the state before our trigger
    own_files: Sequence[str] = ()  # the project's files that say how it deploys

    def __init__(self, settings: S, audit: Audit, store: Store) -> None:
        self.settings, self.audit, self.store = settings, audit, store
        self.values_seen: set[str] = set()  # live values, to be kept out of logs

    @abstractmethod
    def inspect(self, image: ImageFacts) -> Inspection:
        """Read-only."""

    @abstractmethod
    def trigger(self, rollout: Rollout) -> Json:
        """Start the rollout, tagged with its id. Returns what was sent, and what identifies the answer."""

    @abstractmethod
    def poll(self, rollout: Rollout) -> Progress: ...

    def has_image(self, reference: str) -> bool:
        """Whether it can run the image without asking a registry."""
        return False

    def still_serves(self, rollout: Rollout) -> bool:
        """Whether a rollout that succeeded is still in place. It may be scaling just now."""
        return self.poll(rollout).state in (State.SUCCEEDED, State.ROLLING)


AnyTarget = Target[Any]


def chosen(containers: Sequence[Any], wanted: str, name_of: Any = lambda container: container["name"]) -> Any:
    matching = [container for container in containers if wanted in ("", name_of(container))]
    if len(matching) != 1:
        raise Rejected(f"choose one container with --container: {', '.join(map(name_of, containers))}")
    return matching[0]


def architecture_check(image: ImageFacts, wanted: frozenset[str]) -> list[Check]:
    if not image.reference:
        return []
    fits = bool(wanted & set(image.architectures)) if wanted and image.architectures else None
    detail = (
        f"the image is for {', '.join(image.architectures) or 'an unknown one'}, "
        f"the target has {', '.join(sorted(wanted)) or 'an unknown one'}"
    )
    return [Check("the architecture fits", fits, "" if fits else detail)]


def port_check(image: ImageFacts, expected: set[str]) -> list[Check]:
    if not expected or not image.ports:
        return []
    fits = bool(expected & set(image.ports))
    detail = f"the target expects {', '.join(sorted(expected))}, the process listens on {', '.join(image.ports)}"
    return [Check("the ports agree", fits, "" if fits else detail, tuple(expected))]


def attempt(name: str, action: Callable[[], object]) -> Check:
    try:
        action()
    except Rejected as error:
        return Check(name, False, str(error))
    return Check(name, True)


def kept_checks(uses: Iterable[Kept], names: Names) -> list[Check]:
    checks: dict[tuple[str, str], Check] = {}
    for kept in uses:
        answer = names(kept)
        missing = f"it is not in {answer.detail}; {answer.remedy}"
        detail = {True: "", False: missing, None: answer.detail}[answer.exists]
        passed = None if answer.exists is False and kept.place.unsure else answer.exists
        check = Check(f"the {kept.keeper} {kept.name} exists", passed, detail, kept.variables)
        checks.setdefault((check.name, detail), check)
    return list(checks.values())


def open_target(settings: Settings, audit: Audit, store: Store) -> AnyTarget:
    """Each target is the class `Platform` in the module of its name, so its SDK loads only when it is used."""
    try:
        module = import_module(f"pathway.deploy.targets.{settings.target}")
    except ImportError as error:
        raise PathwayError(
            f'The {settings.target} target needs an extra: pip install "pathway-audit[{settings.target}]"'
        ) from error
    target: AnyTarget = module.Platform(settings, audit, store)
    return target
