"""Which name was probably meant. The answer may word a remedy; a finding that rests on it is only a guess."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache
from posixpath import basename, splitext

from pathway.model.value import is_known

_ALIKE = 0.8
RESEMBLES = "it rests on two names being alike"


@lru_cache(maxsize=4096)
def _spelling(name: str) -> tuple[str, list[str]]:
    """Its letters, and the marks that tell siblings apart, as in node-1 and node-2 or zone-a and zone-b."""
    lowered = name.lower()
    return re.sub(r"[-_]", "", lowered), re.findall(r"\d+|(?<=[-_.])[a-z]$", lowered)


def closest(name: str, others: Iterable[str]) -> str | None:
    letters, marks = _spelling(name)
    spelt = {
        _spelling(other)[0]: other
        for other in sorted(others, reverse=True)
        if other != name and _spelling(other)[1] == marks and is_known(other)
    }
    return next((spelt[match] for match in get_close_matches(letters, spelt, 1, _ALIKE)), None)


def one_slip_from(name: str, known: Iterable[str]) -> str:
    """The name that has a letter more, less or other, or one in another place."""

    def shortened(text: str) -> set[str]:
        return {text, *(text[:index] + text[index + 1 :] for index in range(len(text)))}

    own = shortened(name)
    return next((other for other in known if abs(len(other) - len(name)) < 2 and own & shortened(other)), "")


def closest_file(name: str, others: Iterable[str]) -> str | None:
    """An ending that two files share does not make them alike."""
    stem, ending = splitext(name)
    others, twin = list(others), stem + {".yml": ".yaml", ".yaml": ".yml"}.get(ending, "/")
    stems = (splitext(other)[0] for other in others if splitext(other)[1] == ending and abs(len(other) - len(name)) < 3)
    meant = closest(stem, stems)
    return meant + ending if meant else twin if twin in others else None


def closest_path(path: str, others: Iterable[str]) -> str:
    """The one that is plainly the most alike. Its last name has to hold the other's, or to be close to it."""

    def is_akin(other: str) -> bool:
        one, two = (splitext(basename(each))[0].lower() for each in (path, other))
        words = [set(re.split(r"[-_.]", each)) for each in (one, two)]
        return words[0] <= words[1] or words[1] <= words[0] or bool(one_slip_from(one, [two]))

    akin = (other for other in others if other and abs(len(other) - len(path)) < len(path) and is_akin(other))
    best, *rest = sorted(((SequenceMatcher(None, path, other).ratio(), other) for other in akin), reverse=True) or [
        (0.0, "")
    ]
    return best[1] if best[0] >= _ALIKE - 0.05 and not (rest and rest[0][0] > best[0] - 0.04) else ""
