"""Names of services, resources and values that are almost the same."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import cached_property

from pathway.model.value import is_known


def misspelling_of(name: str, others: Iterable[str]) -> str | None:
    """The other name, where one of the two looks like a mistyping, and not like a thing of its own."""
    return next((other for other in sorted(others) if other and other != name and _is_slip(name, other)), None)


class Lookalikes:
    """Names, filed so that the few which a given one may be a mistyping of are found without trying each."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = names

    def of(self, name: str) -> set[str]:
        return {other for key in _remnants(name) for other in self._filed.get(key, ())}

    @cached_property
    def _filed(self) -> dict[str, list[str]]:
        filed: dict[str, list[str]] = {}
        for name in self._names:
            for key in _remnants(name):
                filed.setdefault(key, []).append(name)
        return filed


def _remnants(name: str) -> set[str]:
    """Its characters in order, less up to two letters. A name and its mistyping have one of these in common."""
    found = {"".join(sorted(re.sub(r"[-_]", "", name.lower())))}
    for _ in range(2):
        found |= {text.replace(letter, "", 1) for text in found for letter in set(text) if letter.isalpha()}
    return found


def _is_slip(first: str, second: str) -> bool:
    short, long = sorted((re.sub(r"[-_]", "", name.lower()) for name in (first, second)), key=len)
    if short == long or sorted(re.split(r"[-_]", first)) == sorted(re.split(r"[-_]", second)):
        return True
    if len(long) - len(short) > 2 or len(short) < 2:
        return False
    # service-a and service-b, or db and db-ro, are two things.
    differing = set(re.split(r"[-_.]", first)) ^ set(re.split(r"[-_.]", second))
    if all(len(word) <= 2 for word in differing) or not all(map(is_known, differing)):
        return False
    changes = [row for row in SequenceMatcher(None, short, long).get_opcodes() if row[0] != "equal"]
    changed = "".join(short[a:b] + long[c:d] for _, a, b, c, d in changes)
    if len(changed) > 2 or not changed.isalpha():
        return False
    is_insertion = len(changes) == 1 and changes[0][0] == "insert"
    return is_insertion or (len(short) > 4 and (len(changes) == 1 or sorted(short) == sorted(long)))
