"""The two ways in which a platform says no, and asking again."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from pathway.model.errors import PathwayError

T = TypeVar("T")
LONGEST_WAIT = 30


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


class GaveUp(Rejected):
    """It stayed throttled or unavailable."""


def patiently(action: Callable[[], T], interval: float) -> T:
    """For read-only requests before anything is spent."""
    for attempt in range(6):
        try:
            return action()
        except Transient as error:
            reason = error
            if error.retry_after > LONGEST_WAIT:
                raise GaveUp(f"{error}, and asks us to wait {error.retry_after:.0f} s") from error
            time.sleep(min(max(error.retry_after, interval * 1.5**attempt / 2), LONGEST_WAIT))
    raise GaveUp(str(reason))
