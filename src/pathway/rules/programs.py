"""What each program reads, writes and does: the tables under `rules/programs/`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from pathway import rules

_LONGEST_NAME = 3


class Program(NamedTuple):
    """CONTRIBUTING.md describes each field."""

    name: str
    model: str = ""
    valued: str = ""
    runs: Sequence[str] = ()
    reads: Sequence[str] = ()
    unless: str = ""
    writes: Sequence[str] = ()
    fills: Sequence[str] = ()
    config: Sequence[str] = ()
    builds: bool = False
    fetches: bool = False
    saves_with: str = ""
    serves: bool = False
    wraps: int = 0
    remote: bool = False
    publishes: bool = False
    literal: bool = False
    launcher: bool = False
    package: str = ""


@cache
def table() -> dict[str, Program]:
    found: dict[str, Program] = {}
    for file in sorted((rules.folder() / "programs").glob("*.toml")):
        entries: list[dict[str, Any]] = rules.load(f"programs/{file.stem}")["program"]
        for entry in entries:
            fields = {key: value for key, value in entry.items() if key != "names"}
            found |= {name: Program(name, **fields) for name in map(str.strip, entry["names"].split(","))}
    return found


def program(name: str, arguments: Sequence[str] = ()) -> Program | None:
    """The entry with the most of the command's first words. `python3.12` is `python`."""
    return _entry(name, tuple(arguments[:8]))


@lru_cache(maxsize=4096)
def _entry(name: str, arguments: tuple[str, ...]) -> Program | None:
    name = name if name in table() else name.rstrip("0123456789.") or name
    words = [name, *(word for word in arguments if not word.startswith("-"))]
    names = (" ".join(words[:length]) for length in range(_LONGEST_NAME, 0, -1))
    return next((table()[name] for name in names if name in table()), None)


def ships(name: str, arguments: Sequence[str]) -> bool:
    """Whether the command publishes or deploys something."""
    verbs = rules.load("commands")["ships"].get(name)
    return verbs is not None and (not verbs or any(word in verbs for word in arguments))
