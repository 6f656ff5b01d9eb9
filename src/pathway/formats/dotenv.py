"""`.env` files, in each consumer's dialect. A file that a shell sources is parsed as shell instead."""

from __future__ import annotations

import re
from enum import Enum
from typing import NamedTuple

from pathway.formats.interpolation import template_word
from pathway.model.words import Text, Word


class Dialect(Enum):
    DOTENV = "dotenv"  # dotenv with dotenv-expand, which expands inside single quotes too
    COMPOSE = "compose"
    DOCKER = "docker"  # --env-file: no quotes, no expansion, no export


class Entry(NamedTuple):
    name: str
    value: Word | None  # None for a bare name, which takes the caller's value
    line: int
    is_unclosed: bool = False  # its quote never ends


_ASSIGNMENT = re.compile(r"\s*(?:export\s+)?([\w.-]+)(?:\s*=\s*|:\s+|\s*$)")


def parse(text: str, dialect: Dialect) -> list[Entry]:
    lines = text.replace("\r\n", "\n").split("\n")
    if dialect is Dialect.DOCKER:
        rows = ((number, *line.lstrip().partition("=")) for number, line in enumerate(lines, 1))
        return [
            Entry(name, (Text(value, True),) if equals else None, number)
            for number, name, equals, value in rows
            if name and not name.startswith("#")
        ]
    entries: list[Entry] = []
    unclosed: set[str] = set()
    index = 0
    while index < len(lines):
        match = _ASSIGNMENT.match(lines[index])
        index += 1
        if match is None:
            continue
        number, rest = index, match.string[match.end() :]
        if "=" not in match[0] and ":" not in match[0]:
            entries += [Entry(match[1], None, number)] if dialect is Dialect.COMPOSE else []
            continue
        quote = rest[0] if rest[:1] in ("'", '"', "`") else ""
        quoted = _quoted(rest, lines, index) if quote and quote not in unclosed else None
        if quoted is None:
            unclosed.add(quote)
            value = rest.partition("#" if dialect is Dialect.DOTENV else " #")[0].strip()
        else:
            value, index = quoted
        literal = quote == "'" and dialect is Dialect.COMPOSE
        word = (Text(value, True),) if literal else template_word(value)
        entries.append(Entry(match[1], word, number, is_unclosed=quoted is None and quote in ("'", '"')))
    return entries


def _quoted(rest: str, lines: list[str], index: int) -> tuple[str, int] | None:
    """The text up to the closing quote, and the index of the line after it."""
    closing = re.compile(rf"(?<!\\)(?:\\\\)*+{rest[0]}")
    collected = [rest[1:]]
    while not (end := closing.search(collected[-1])):
        if index == len(lines):
            return None
        collected.append(lines[index])
        index += 1
    return "\n".join([*collected[:-1], collected[-1][: end.end() - 1]]), index
