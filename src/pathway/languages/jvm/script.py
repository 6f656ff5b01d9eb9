"""Splits a Gradle script, in Groovy or Kotlin, into statements and the blocks around them."""

from __future__ import annotations

import re
from typing import NamedTuple

from pathway.model import limits
from pathway.model.errors import InputError
from pathway.model.location import Location

_TOKEN = re.compile(r"""(?s)/\*.*?(?:\*/|\Z)|//[^\n]*|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?|[^"'/{};\n]++|.""")
_NOISE = re.compile(r"""\btasks\.|\b(?:named|getByName|withType|project)\b|<[\w.]+>(?=\()|\.configure\b|[\s"'()<>]""")


class Statement(NamedTuple):
    blocks: tuple[str, ...]  # `tasks.named("jar") {` is just "jar"
    text: str
    location: Location


def parse(text: str, path: str) -> list[Statement]:
    found: list[Statement] = []
    blocks: list[str] = []
    pending: list[str] = []
    line = 1
    for token in (*_TOKEN.findall(text), "\n"):
        if token in ("{", "}", ";", "\n"):
            statement, pending = "".join(pending).strip(), []
            if statement:
                found.append(Statement(tuple(filter(None, blocks)), statement, Location(path, line)))
            if token == "{":
                blocks.append("" if statement == "tasks" else _NOISE.sub("", statement) or "block")
            elif token == "}":
                del blocks[-1:]
        elif not token.startswith(("//", "/*")):
            pending.append(token)
        line += token.count("\n")
        if len(blocks) > limits.NESTING:
            raise InputError(Location(path, line), f"it nests deeper than the limit of {limits.NESTING} levels")
    return found


def assignments(statements: list[Statement], key: str) -> list[Statement]:
    """Each `key = x`, `key x` and `key.set(x)`, with x for its text. A prefix as in `jar.enabled` counts as a block."""
    pattern = re.compile(rf"(?:tasks\.|project\.)?(?:(\w+)\.)?(?:{key})(?:\s*=\s*(.+)|\.set\((.+)\)|\s+(.+))")
    matches = ((statement, pattern.fullmatch(statement.text)) for statement in statements)
    return [
        Statement((*statement.blocks, *filter(None, [match[1]])), match[2] or match[3] or match[4], statement.location)
        for statement, match in matches
        if match
    ]


def literal(text: str) -> str | None:
    found = re.fullmatch(r"""["']([^"'$]*)["']""", text)
    return found[1] if found else None
