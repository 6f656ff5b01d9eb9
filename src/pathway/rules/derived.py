"""The tables under `rules/` that a script derives. rules/README.md names their sources."""

from __future__ import annotations

import json
from functools import cache
from typing import Any

from pathway import rules


@cache
def table(name: str) -> dict[str, Any]:
    found: dict[str, Any] = json.loads((rules.folder() / f"{name}.json").read_bytes())
    return found


def exists(name: str) -> bool:
    return (rules.folder() / f"{name}.json").is_file()
