"""Reads a Go file's package, imports, build constraint and embedded files."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from typing import NamedTuple

_FIRST_DECLARATION = re.compile(r"^(?:func|type|var|const)\b", re.MULTILINE)
_CONSTRAINT = re.compile(r"^//go:build (.{1,500})$", re.MULTILINE)
_EMBED = re.compile(r"^[ \t]*//go:embed[ \t]+(.*)$", re.MULTILINE)
_IMPORT = re.compile(r'(?:import )?([\w.]+)?(?<!import) *["`]([^"`\n]+)["`]')
_DECLARED = re.compile(r"^(?:func|type|var|const) (\w+)", re.MULTILINE)


class Header(NamedTuple):
    package: str
    imports: dict[str, tuple[str, int]]  # each path, with the name that it is given and its line
    constraint: str
    embeds: tuple[tuple[str, int], ...]


def parse(text: str, path: str) -> Header:
    start = max(text.find("\npackage "), 0)
    first = _FIRST_DECLARATION.search(text, start)
    head = text[: first.start()] if first else text
    head = re.sub(r"//.*|/\*[\s\S]*?\*/", lambda comment: "\n" * comment[0].count("\n"), head)
    package = "".join(re.findall(r"\bpackage (\w+)", head)[:1])
    imports = {each[2]: (each[1] or "", head.count("\n", 0, each.start()) + 1) for each in _IMPORT.finditer(head)}
    constraint = _CONSTRAINT.search(text, 0, start)
    embeds, line, counted = [], 1, 0
    for match in _EMBED.finditer(text) if "embed" in imports else ():
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        embeds += [(word.strip('"`').removeprefix("all:"), line) for word in re.findall(r'"[^"]*"|\S+', match[1])]
    legacy = "?" if "// +build" in text[:start] else ""
    return Header(package, imports, constraint[1].strip() if constraint else legacy, tuple(embeds))


def declared(text: str) -> set[str]:
    return set(_DECLARED.findall(text)) - {"init", "_"}


def holds(constraint: str, is_set: Callable[[str], bool | None]) -> bool | None:
    """None where that depends on a tag of which nothing is known."""

    def value(node: ast.expr) -> bool | None:
        if isinstance(node, ast.BoolOp):
            sides, decisive = [value(side) for side in node.values], isinstance(node.op, ast.Or)
            return decisive if decisive in sides else None if None in sides else not decisive
        if isinstance(node, ast.UnaryOp):
            inner = value(node.operand)
            return None if inner is None else not inner
        return is_set(node.value) if isinstance(node, ast.Constant) and isinstance(node.value, str) else None

    quoted = re.sub(r"[\w.]+", lambda tag: repr(tag[0]), constraint)
    expression = quoted.replace("&&", " and ").replace("||", " or ").replace("!", " not ").strip()
    try:
        return value(ast.parse(expression, mode="eval").body) if expression else True
    except SyntaxError:
        return None
