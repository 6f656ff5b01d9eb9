"""The grammar of GitHub Actions' `${{ }}` expressions."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from pathway.model import limits


class Literal(NamedTuple):
    value: str | float | bool | None


class Reference(NamedTuple):
    path: tuple[str, ...]


class Operation(NamedTuple):
    """An operator or a function, with its operands. "[]" takes one item, "*" takes all, and "" is not worked out."""

    name: str
    operands: tuple[Expression, ...] = ()


Expression = Literal | Reference | Operation

MALFORMED = Operation("?")
# Each function, with the fewest and the most arguments that it takes.
FUNCTIONS = {
    **dict.fromkeys(("contains", "startswith", "endswith"), (2, 2)),
    **dict.fromkeys(("tojson", "fromjson"), (1, 1)),
    "join": (1, 2),
    "format": (1, 255),
    "case": (3, 255),
}

_EMBEDDED = re.compile(r"\$\{\{((?:'[^']*+'|[^}'$]|\$(?!\{\{)|\}(?!\}))*+)\}\}")
_TOKEN = re.compile(r"'(?:[^']|'')*+'|(?:[+-]\.?|(?<![\w)\]*])\.(?=\d)|(?<!\.)\d)[\w.+-]*|[\w-]+|&&|\|\||[=!<>]=|\S")
_DECIMAL = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|Infinity)", re.ASCII)
_BINARY = (("||",), ("&&",), ("==", "!="), ("<", ">", "<=", ">="))
_WORDS = {"true": True, "false": False, "null": None, "NaN": math.nan, "Infinity": math.inf}


class _Malformed(Exception):
    pass


def number(text: str) -> float:
    text = text.strip()
    if re.fullmatch(r"0x[0-9a-fA-F]{1,64}|0o[0-7]{1,64}", text):
        return float(int(text, 0))
    return float(text or 0) if not text or _DECIMAL.fullmatch(text) else math.nan


def split(text: str) -> list[str | Expression]:
    """Literal text and expressions, in turn."""
    return [parse(piece) if index % 2 else piece for index, piece in enumerate(_EMBEDDED.split(text))]


def blanked(text: str) -> str:
    """The text with a plain word for each expression, so that their signs are not taken for a shell's."""
    return _EMBEDDED.sub("_", text)


def parts(node: Expression) -> Iterator[Expression]:
    yield node
    for operand in node.operands if isinstance(node, Operation) else ():
        yield from parts(operand)


@lru_cache(maxsize=4096)
def parse(text: str) -> Expression:
    tokens = _TOKEN.findall(text)[::-1]
    if len(tokens) >= 500 or tokens.count("(") + tokens.count("!") >= limits.NESTING:
        return Operation("")
    try:
        expression = _binary(tokens, 0, 0)
    except (IndexError, _Malformed):
        return MALFORMED
    return MALFORMED if tokens else expression


def _binary(tokens: list[str], level: int, depth: int) -> Expression:
    if level == len(_BINARY):
        return _primary(tokens, depth + 1)
    left = _binary(tokens, level + 1, depth)
    while tokens and tokens[-1] in _BINARY[level]:
        left = Operation(tokens.pop(), (left, _binary(tokens, level + 1, depth)))
    return left


def _closed_by(sign: str, tokens: list[str], depth: int) -> Expression:
    inner = _binary(tokens, 0, depth)
    if tokens.pop() != sign:
        raise _Malformed
    return inner


def _primary(tokens: list[str], depth: int) -> Expression:
    if depth > limits.NESTING:
        raise _Malformed
    token = tokens.pop()
    if token == "!":
        return Operation("!", (_primary(tokens, depth + 1),))
    if token == "(":
        return _items(_closed_by(")", tokens, depth), tokens, depth)
    if token.startswith("'") and len(token) > 1:
        return Literal(token[1:-1].replace("''", "'"))
    if token in _WORDS or token.lower() in _WORDS:
        return Literal(_WORDS.get(token, _WORDS.get(token.lower())))
    if not math.isnan(number(token)):
        return Literal(number(token))
    if not (token[0].isalpha() or token[0] == "_"):
        raise _Malformed
    return _items(_call(token.lower(), tokens, depth) if tokens[-1:] == ["("] else Reference((token,)), tokens, depth)


def _call(name: str, tokens: list[str], depth: int) -> Operation:
    operands: list[Expression] = []
    while (sign := tokens.pop()) != ")":
        if operands and sign != ",":
            raise _Malformed
        if tokens[-1] != ")":
            operands.append(_binary(tokens, 0, depth))
    fewest, most = FUNCTIONS.get(name, (0, 255))
    if not fewest <= len(operands) <= most or (name == "case" and len(operands) % 2 == 0):
        raise _Malformed
    return Operation(name, tuple(operands))


def _items(node: Expression, tokens: list[str], depth: int) -> Expression:
    """What follows a value: `.name`, `[index]` and `.*`."""
    while tokens and tokens[-1] in (".", "["):
        is_dot = tokens.pop() == "."
        if tokens[-1] == "*":
            del tokens[-1 if is_dot else -2 :]
            node = Operation("*", (node,))
            continue
        if is_dot and not re.match(r"[^\W\d]", tokens[-1]):
            raise _Malformed
        key = Literal(tokens.pop()) if is_dot else _closed_by("]", tokens, depth)
        if isinstance(node, Reference) and isinstance(key, Literal) and isinstance(key.value, str):
            node = Reference((*node.path, key.value))
        else:
            node = Operation("[]", (node, key))
    return node
