"""What can be told of a text in spite of its holes. None means that only the real pipeline knows."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

from pathway.model.value import HOLE, hole, is_known

REF_NAME = hole("github.ref_name")  # the short name of a branch or a tag, which never starts with refs/
# The labels of a name that has a capital letter, by the git remote or only by the project's own links.
HAS_CAPITAL, MAY_HAVE_CAPITAL = ".Capital", ".Linked"
_ONE_TEXT = ("github.", "steps.", "inputs.", "secrets.", "vars.")
_NUMBERS = ("github.sha", "github.run_number", "github.run_id", "GITHUB_SHA")
_HOLES = re.compile("((?:\ue000[^\ue000\ue001]*\ue001)+)")


def starts_with(text: str, start: str) -> bool | None:
    known = HOLE.split(text)[0]
    if known.startswith(start):
        return True
    if is_known(text) or not start.startswith(known) or (text == REF_NAME and start.startswith("refs/")):
        return False
    return None


def equals(first: str, second: str) -> bool | None:
    if is_known(first) and is_known(second):
        return first == second
    if is_known(first):
        first, second = second, first
    if not is_known(second):
        starts = sorted(HOLE.split(text)[0] for text in (first, second))
        return None if starts[1].startswith(starts[0]) else False
    pattern = HOLE.sub("*", first.replace("[", "[[]"))
    return None if starts_with(first, second[:5]) is not False and fnmatchcase(second, pattern) else False


def may_equal(first: str, second: str) -> bool:
    """Where holes of one label stand for one text, a commit's hash for no word, and `*` for anything."""
    shared = {label for label in HOLE.findall(first) if label.startswith(_ONE_TEXT) and hole(label) in second}

    def pattern(text: str) -> str:
        runs = (HOLE.findall(run) or run for run in _HOLES.split(text))
        return "".join(
            run if isinstance(run, str) else f"<{run[0]}>" if not run[1:] and run[0] in (*shared, *_NUMBERS) else "*"
            for run in runs
        )

    one, other = (pattern(text).split("*") for text in (first, second))
    if len(one) > 1 and len(other) > 1:
        starts, ends = sorted((one[0], other[0]), key=len), sorted((one[-1], other[-1]), key=len)
        return starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])
    one, other = sorted((one, other), key=len)
    return fnmatchcase(one[0], "*".join(other).replace("[", "[[]"))


def fits(text: str, pattern: str) -> bool | None:
    """As a shell matches a pattern."""
    if is_known(text) and is_known(pattern):
        return fnmatchcase(text, pattern)
    if not is_known(pattern) or set(pattern.removesuffix("*")) & set("*?[("):
        return None
    return starts_with(text, pattern[:-1]) if pattern.endswith("*") else equals(text, pattern)
