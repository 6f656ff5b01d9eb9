"""The ports that an nginx configuration listens on."""

from __future__ import annotations

import re

_LISTEN = re.compile(r"(?:^|[{;])\s*listen\s+([^\s;]+)")


def listens(text: str) -> list[tuple[str, int]]:
    """Each `listen` address as written, with its line."""
    lines = enumerate(text.split("\n"), 1)
    return [(address, number) for number, line in lines for address in _LISTEN.findall(line.partition("#")[0])]
