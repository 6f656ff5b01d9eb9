"""`.gitignore`. Compiling its patterns is slow, so only those that share some text with a path are."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_NOT_PLAIN = re.compile(r"\[.*\]|\\.|[*?/!\s]")


@lru_cache(maxsize=256)
def _compiled(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)


class GitIgnore:
    def __init__(self, text: str, path: str) -> None:
        rows = ((number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip() and line[0] != "#")
        self._rows = [(number, line, max(_NOT_PLAIN.split(line), key=len)) for number, line in rows]

    def deciding(self, path: str) -> int | None:
        """The number of the line that ignores the path, 0 if one lets it back in, and None if none speaks of it."""
        rows = [(number, line) for number, line, plain in self._rows if plain in path]
        if not rows:
            return None
        try:
            spec = _compiled(tuple(line for _, line in rows))
        except ValueError:
            return None
        for spelling in (path, f"{path}/"):
            result = spec.check_file(spelling)
            if result.index is not None:
                return rows[result.index][0] if result.include else 0
        return None
