"""What a variable's or a file's name says about it."""

from __future__ import annotations

from fnmatch import fnmatchcase, translate
from functools import cache
from re import Pattern, compile

from pathway import rules


@cache
def _patterns(kind: str) -> Pattern[str]:
    return compile("|".join(translate(pattern) for pattern in rules.load("names")[kind]))


@cache
def is_a(kind: str, name: str) -> bool:
    """Whether the name matches one of the patterns listed under `kind` in names.toml."""
    return _patterns(kind).match(name) is not None


def is_secret(name: str) -> bool:
    return is_a("secret", name.upper()) and not is_a("published", name.upper())


def without_prefix(name: str) -> str:
    prefixes = [pattern for pattern in rules.load("names")["browser"] if fnmatchcase(name, pattern)]
    return name[len(prefixes[0]) - 1 :] if prefixes else name
