"""Turning words into values."""

from __future__ import annotations

from collections.abc import Callable
from fnmatch import fnmatchcase

from pathway.model.environment import Lookup
from pathway.model.value import Value, computed_from, either, is_known, join
from pathway.model.words import Substitution, Text, Variable, Word

Insist = Callable[[str, Value], None]


def expand(word: Word, lookup: Lookup, insist: Insist | None = None) -> Value:
    """For the formats that have no commands in their words. `insist` hears of each `${NAME:?}`."""

    def part(item: Text | Variable | Substitution) -> Value:
        if isinstance(item, Variable):
            return parameter(item, lookup(item.name), lambda operand: expand(operand, lookup, insist), insist)
        return Value(item.text) if isinstance(item, Text) else computed_from((), "output")

    return join(map(part, word))


def parameter(variable: Variable, value: Value, inner: Callable[[Word], Value], insist: Insist | None) -> Value:
    operator = variable.operator.removeprefix(":")
    if not variable.operator:
        return value
    if operator == "?":
        if insist:
            insist(variable.name, value)
        return value
    empty = (value.lost and not value.blank) or (variable.operator.startswith(":") and (value.lost or not value.text))
    if operator in ("-", "="):
        if empty:
            return inner(variable.operand)
        return either(inner(variable.operand), value._replace(doubt="")) if value.doubt else value
    if operator == "+":
        if empty:
            return Value("")
        return inner(variable.operand) if value.known else computed_from((), "optional")
    if value.lost or (value.known and not value.text):
        return value
    pattern = inner(variable.operand).text
    if operator in ("#", "##", "%", "%%") and value.known and is_known(pattern) and len(value.text) < 1000:
        return value.saying(_trimmed(value.text, pattern, operator))
    return value.saying(computed_from([value], f"part-of.{variable.name}").text)


def _trimmed(text: str, pattern: str, operator: str) -> str:
    lengths = range(len(text), -1, -1) if len(operator) == 2 else range(len(text) + 1)
    for length in lengths:
        cut = length if operator[0] == "#" else len(text) - length
        removed, kept = (text[:cut], text[cut:]) if operator[0] == "#" else (text[cut:], text[:cut])
        if fnmatchcase(removed, pattern):
            return kept
    return text


def assignment(value: Value) -> tuple[str, Value | None]:
    """Split NAME=text. A bare name has no value."""
    name, equals, text = value.text.partition("=")
    return name, value.saying(text) if equals else None
