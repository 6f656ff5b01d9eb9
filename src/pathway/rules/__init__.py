"""The knowledge that is data: the files under the repository's `rules/`, as typed objects."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

import rtoml  # ten times as fast as tomllib, and an audit reads some thirty tables


def folder() -> Path:
    packaged = Path(__file__).with_name("data")
    return packaged if packaged.is_dir() else Path(__file__).parents[3] / "rules"


@cache
def load(name: str) -> dict[str, Any]:
    return rtoml.loads((folder() / f"{name}.toml").read_text(encoding="utf-8"))
