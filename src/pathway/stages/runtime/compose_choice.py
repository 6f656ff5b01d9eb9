"""The files that Compose takes where no `--file` names any."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from pathway.stages.runtime.compose_file import DEFAULT_FILES

File = TypeVar("File")
OVERRIDE_FILES = (
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
)


def nearest(folders: Iterable[File], child: Callable[[File, str], File], has: Callable[[File], bool]) -> list[File]:
    """The first default file of the first folder that has one, and the first override beside it, of any spelling."""
    for folder in folders:
        bases, overrides = (
            [file for name in names if has(file := child(folder, name))] for names in (DEFAULT_FILES, OVERRIDE_FILES)
        )
        if bases:
            return [bases[0], *overrides[:1]]
    return []
