"""What every deploy target offers. A target holds no state that a kill could lose."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from importlib import import_module
from typing import Any, NamedTuple

from pathway.audit import Audit
from pathway.ledger.store import Store
from pathway.model.errors import PathwayError

Json = dict[str, Any]


class Transient(Exception):
    """Throttled, unavailable, or no answer. A request that changes something may or may not have been carried out."""

    def __init__(self, reason: str, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Rejected(PathwayError):
    """The platform said no, and asking again will not help."""

    def __init__(self, reason: str, status: int = 0) -> None:
        super().__init__(reason)
        self.status = status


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
    TIMEOUT = "timeout"
    UNKNOWN = "unknown"

    @property
    def is_lasting(self) -> bool:
        """Whether the same inputs would fail the same way again."""
        return self not in (self.SUPERSEDED, self.ROLLED_BACK, self.CANCELLED, self.TIMEOUT, self.QUOTA, self.UNKNOWN)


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


@dataclass
class Rollout:
    id: str
    image: str
    baseline: Json
    accepted: Json | None = None  # the platform's answer to the trigger, once there is one
    seen: bool = field(default=False, compare=False)


class Target(ABC):
    name: str
    needs_image = True
    polls_before_resending = 1  # how long a trigger whose answer was lost may take to show

    def __init__(self, settings: Mapping[str, str], audit: Audit, store: Store) -> None:
        self.settings, self.audit, self.store = settings, audit, store
        self.values_seen: set[str] = set()  # live values, to be kept out of logs

    def setting(self, key: str, example: str) -> str:
        if not self.settings.get(key):
            raise PathwayError(f"The {self.settings['target']} target needs --{key}, such as --{key} {example}.")
        return self.settings[key]

    def chosen(self, containers: Sequence[Any], name_of: Any = lambda container: container["name"]) -> Any:
        wanted = self.settings.get("container")
        matching = [container for container in containers if wanted in (None, "", name_of(container))]
        if len(matching) != 1:
            raise Rejected(f"choose one container with --container: {', '.join(map(name_of, containers))}")
        return matching[0]

    @abstractmethod
    def inspect(self, image: ImageFacts) -> Inspection:
        """Read-only."""

    @abstractmethod
    def trigger(self, rollout: Rollout) -> Json:
        """Start the rollout, tagged with its id. Returns what was sent, and what identifies the answer."""

    @abstractmethod
    def poll(self, rollout: Rollout) -> Progress: ...


def architecture_check(image: ImageFacts, wanted: set[str]) -> list[Check]:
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


def open_target(settings: Mapping[str, str], audit: Audit, store: Store) -> Target:
    """Each target is the class `Platform` in the module of its name, so its SDK loads only when it is used."""
    try:
        module = import_module(f"pathway.deploy.targets.{settings['target']}")
    except ImportError as error:
        raise PathwayError(
            f'The {settings["target"]} target needs an extra: pip install "pathway-audit[{settings["target"]}]"'
        ) from error
    target: Target = module.Platform(settings, audit, store)
    return target
