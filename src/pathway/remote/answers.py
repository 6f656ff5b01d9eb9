"""What a keeper says of a name."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from pathway.engine.outside import Kept
from pathway.model.resemblance import closest
from pathway.model.value import is_known
from pathway.remote.errors import Rejected

INTERVAL = 1.0
MOST_PAGES = 200


class Answer(NamedTuple):
    exists: bool | None  # None when it cannot be told
    detail: str  # where it was looked for, or why it could not be
    remedy: str = ""


Names = Callable[[Kept], Answer]


class Listing(NamedTuple):
    """The names in one place, or why they cannot be had."""

    place: str
    names: Collection[str] = ()
    refusal: str = ""


def listing(place: str, permission: str, names: Callable[[], Iterable[str]]) -> Listing:
    try:
        return Listing(place, set(names()))
    except Rejected as error:
        needs = f"; that needs {permission}" if error.status in (401, 403, 404) else ""
        return Listing(place, refusal=f"{place} cannot be listed ({error}){needs}")


def looked_up(name: str, listings: Iterable[Listing], remedy: str) -> Answer:
    """A name is missing only where every place that could hold it was read."""
    seen = []
    for each in listings:
        if name in each.names:
            return Answer(True, each.place)
        seen.append(each)
    if refusal := next((each.refusal for each in seen if each.refusal), ""):
        return Answer(None, refusal)
    near = closest(name, (other for each in seen for other in each.names))
    return Answer(
        False, " or ".join(each.place for each in seen), f"did you mean {near}? If not, {remedy}" if near else remedy
    )


def worth_asking(uses: Iterable[Kept]) -> list[Kept]:
    """A name that a pipeline tests or gives a default is one that it can do without."""
    uses = [kept for kept in uses if kept.name and is_known(kept.name) and not set(kept.name) & set("${<")]
    optional = {(kept.keeper, kept.name, kept.place.pipeline) for kept in uses if kept.is_optional}
    needed = (k for k in uses if k.place.artifact.shipped and (k.keeper, k.name, k.place.pipeline) not in optional)
    return list({(*kept[:3], kept.scope, kept.branches, kept.place.service): kept for kept in needed}.values())
