"""JSON with comments and trailing commas, as .NET reads its settings."""

from __future__ import annotations

import json
import re
from typing import Any

from pathway.formats.document import Node
from pathway.model import limits
from pathway.model.errors import InputError, Refused
from pathway.model.location import Location

_STRING = r'("(?:\\.|[^"\\\n])*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\r\n]*|/\*[\s\S]*?(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[}}\]])")


def parse(text: str, path: str) -> Node:
    """The nodes have no lines of their own."""
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    try:
        return _node(json.loads(text, parse_int=str, parse_float=str), Location(path, 1), 0)
    except json.JSONDecodeError as error:
        line = min(error.lineno, text.rstrip().count("\n") + 1)
        raise Refused(Location(path, line), "this is not valid JSON") from error
    except RecursionError as error:
        raise InputError(Location(path, 1), f"it nests deeper than the limit of {limits.NESTING} levels") from error


def _node(value: Any, at: Location, depth: int) -> Node:
    if depth > limits.NESTING:
        raise RecursionError
    if isinstance(value, dict):
        return Node({key: _node(inner, at, depth + 1) for key, inner in value.items()}, at)
    if isinstance(value, list):
        return Node([_node(item, at, depth + 1) for item in value], at)
    return Node(json.dumps(value) if isinstance(value, bool) else value, at)
