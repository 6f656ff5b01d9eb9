"""What can be told of a text in spite of its holes. None means that only the real pipeline knows."""

from __future__ import annotations

from fnmatch import fnmatchcase

from pathway.model.value import HOLE, hole, is_known

REF_NAME = hole("github.ref_name")  # the short name of a branch or a tag, which never starts with refs/
# The labels of a name that has a capital letter, by the git remote or only by the project's own links.
HAS_CAPITAL, MAY_HAVE_CAPITAL = ".Capital", ".Linked"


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
        return None
    pattern = HOLE.sub("*", first.replace("[", "[[]"))
    return None if starts_with(first, second[:5]) is not False and fnmatchcase(second, pattern) else False


def fits(text: str, pattern: str) -> bool | None:
    """As a shell matches a pattern."""
    if is_known(text) and is_known(pattern):
        return fnmatchcase(text, pattern)
    if not is_known(pattern) or set(pattern.removesuffix("*")) & set("*?[("):
        return None
    return starts_with(text, pattern[:-1]) if pattern.endswith("*") else equals(text, pattern)
