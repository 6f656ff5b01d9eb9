"""TOML as document nodes. `tomllib` keeps no positions, so each key is looked for below its table's line."""

from __future__ import annotations

import re
import tomllib
from typing import Any

from pathway.formats.document import Node
from pathway.model import limits
from pathway.model.errors import InputError, Refused
from pathway.model.location import Location


def parse(text: str, path: str) -> Node:
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"line (\d+)", str(error))
        raise Refused(
            Location(path, int(line[1]) if line else text.count("\n") + 1), "this is not valid TOML"
        ) from error
    except RecursionError as error:
        raise InputError(Location(path, 1), f"it nests deeper than the limit of {limits.NESTING} levels") from error
    lines: dict[str, list[int]] = {}
    for number, row in enumerate(text.split("\n"), 1):
        names = (
            re.findall(r"[\w-]+", row.partition("]")[0])
            if row.lstrip().startswith("[")
            else re.findall(r"([\w-]+)[\"']?\s*=", row)
        )
        for name in names[-1:] if row.lstrip().startswith("[[") else names:
            lines.setdefault(name, []).extend([] if row.lstrip().startswith("#") else [number])
    return _node(data, Location(path, 1), lines)


def _node(value: Any, at: Location, lines: dict[str, list[int]]) -> Node:
    if isinstance(value, list):
        return Node([_node(item, at, lines) for item in value], at)
    if not isinstance(value, dict):
        return Node(str(value).lower() if isinstance(value, bool) else str(value), at)
    members = {}
    for key, inner in value.items():
        below = [line for line in lines.get(key, ()) if line >= at.line]
        is_table_list = isinstance(inner, list) and len(below) >= len(inner) > 0 and isinstance(inner[0], dict)
        if is_table_list:
            items = [_node(item, at._replace(line=line), lines) for item, line in zip(inner, below, strict=False)]
            members[key] = Node(items, items[0].location)
        else:
            members[key] = _node(inner, at._replace(line=below[0]) if below else at, lines)
    return Node(members, at)
