"""What a variable's or a file's name says about it."""

from __future__ import annotations

import re
from functools import cache

from pathway import rules
from pathway.model import paths


@cache
def is_a(kind: str, name: str) -> bool:
    """Whether the name matches one of the patterns listed under `kind` in names.toml."""
    return any(paths.fits(name, pattern) for pattern in listed(kind))


@cache
def listed(kind: str) -> tuple[str, ...]:
    """The entries under `kind` in names.toml, as they are written."""
    return tuple(rules.load("names")[kind])


def has_word(kind: str, text: str) -> bool:
    """Like `is_a`, for each word of a name: `compose.test.yml` has `test`, and `speedtest` has not."""
    return any(is_a(kind, word) for word in re.findall(r"[a-z0-9]+", text.lower()))


@cache
def _package_folders() -> re.Pattern[str]:
    return re.compile("|".join(f"{re.escape(folder)}/" for folder in listed("package_folders")))


def is_installed(path: str) -> bool:
    """Whether the path lies in a folder of installed packages."""
    return _package_folders().search(path) is not None


def is_secret(name: str) -> bool:
    return is_a("secret", name.upper()) and not is_a("published", name.upper())


def without_prefix(name: str) -> str:
    prefixes = [pattern for pattern in listed("browser") if paths.fits(name, pattern)]
    return name[len(prefixes[0]) - 1 :] if prefixes else name


def is_for_development(text: str) -> bool:
    """Whether a name, such as a file's or a stage's, has a word for development and none for production."""
    return has_word("development_words", text) and not has_word("production", text)


def are_of_two_places(one: str, other: str) -> bool:
    """Whether the words in which they differ name an environment or a region, so that neither stands for the other."""
    table = rules.load("environments")
    deployed = (words for name, words in table["words"].items() if name not in ("ci", "local"))
    differing = set(re.findall("[a-z]+", one.lower())) ^ set(re.findall("[a-z]+", other.lower()))
    return any(differing.intersection(words) for words in (*deployed, table["regions"]))
