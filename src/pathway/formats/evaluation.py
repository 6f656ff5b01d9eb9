"""What a `${{ }}` expression gives, with GitHub's types, where some of what it reads is not known."""

from __future__ import annotations

import json
import math
import operator
import re
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any, TypeAlias

from pathway.formats.expression import Expression, Literal, Reference, number
from pathway.model import holes
from pathway.model.value import HOLE, Value, computed_from, either, is_known, join, unknown


@dataclass(frozen=True)
class Choice:
    """It is one of a few things."""

    value: Value
    options: tuple[str | bool, ...]


class _Every(list[Any]):
    """What `.*` gives. A key after it is taken from each item."""


# A Value is a text that has a trail. Where it is only a hole, not even its type is known.
Data: TypeAlias = bool | float | str | list[Any] | dict[str, Any] | Value | Choice | None
Lookup = Callable[[tuple[str, ...]], Data]
_CAPITALS = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)  # GitHub orders texts by their capitals
_ORDERS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge, "==": operator.eq}
TESTS = ("!", "!=", "contains", "startswith", "endswith", *_ORDERS)  # what gives true or false


def as_value(data: Data) -> Value:
    if isinstance(data, Choice):
        return data.value
    return data if isinstance(data, Value) else Value(_text(data))


def is_true(data: Data) -> bool | None:
    if isinstance(data, Choice):
        return _agreed([bool(option) for option in data.options])
    if isinstance(data, Value):
        if data.lost or (data.known and not data.text):
            return False
        return True if HOLE.sub("", data.text) and not data.doubt else None
    return isinstance(data, list | dict) or (bool(data) and not (isinstance(data, float) and math.isnan(data)))


def one_of(results: Sequence[Data]) -> Data:
    if all(result == results[0] for result in results):
        return results[0]
    return reduce(either, map(as_value, results))


def item(data: Data, key: Data) -> Data:
    if isinstance(data, _Every):
        return _Every(found for each in data for found in _items_at(each, key))
    return next(iter(_items_at(data, key)), None)


def evaluate(node: Expression, lookup: Lookup, label: str) -> Data:
    """`label` names the hole that stands for a result which cannot be worked out."""
    if isinstance(node, Literal):
        return node.value
    if isinstance(node, Reference):
        return lookup(node.path)
    name, operands = node.name, [evaluate(operand, lookup, label) for operand in node.operands]
    if name in ("&&", "||"):
        return _either_side(name, *operands)
    if name in TESTS:
        verdict = _verdict(name, operands)
        return Choice(unknown(label), (True, False)) if verdict is None else verdict
    if name == "format":
        text = _formatted(as_value(operands[0]).text, operands[1:], label)
        return text if text.trail or not text.known or text.lost else text.text
    if name == "case":
        pairs = list(zip(map(is_true, [*operands[:-1:2], True]), [*operands[1::2], operands[-1]], strict=True))
        last = next(index for index, (holds, _) in enumerate(pairs) if holds)
        return one_of([result for holds, result in pairs[: last + 1] if holds is not False])
    if name in ("[]", "*", "join", "tojson", "fromjson") and not any(isinstance(o, Value | Choice) for o in operands):
        return _converted(name, operands, label)
    return computed_from(map(as_value, operands if name in ("tojson", "fromjson", "join") else ()), label)


def _agreed(verdicts: Sequence[bool | None]) -> bool | None:
    return verdicts[0] if len(set(verdicts)) == 1 else None


def _either_side(name: str, left: Data, right: Data) -> Data:
    holds = is_true(left)
    if holds is not None:
        return left if holds == (name == "||") else right
    if name == "&&" and is_true(right) is False:
        return Choice(as_value(left), (False, ""))
    return either(as_value(right), as_value(left))


def _options(data: Data) -> Sequence[Data]:
    """The plain things that it may be. What is lost is empty, unless nothing shows that it was meant to be there."""
    if isinstance(data, Choice):
        return data.options
    if isinstance(data, Value):
        return [unknown("any").text if data.doubt or (data.lost and not data.meant) else "" if data.lost else data.text]
    return [data]


def _verdict(name: str, operands: list[Data]) -> bool | None:
    if name in ("!", "!="):
        opposite = is_true(operands[0]) if name == "!" else _verdict("==", operands)
        return None if opposite is None else not opposite
    return _agreed([_compared(name, left, right) for left, right in product(*map(_options, operands))])


def _compared(name: str, left: Data, right: Data) -> bool | None:
    if name == "contains" and isinstance(left, list):
        verdicts = [_compared("==", each, right) for each in left]
        return True if True in verdicts else _agreed([False, *verdicts])
    first, second = _text(left).casefold(), _text(right).casefold()
    if not is_known(first + second):
        if name == "==" and isinstance(left, str) and isinstance(right, str):
            return holes.equals(first, second)
        if name == "startswith" and is_known(second):
            return holes.starts_with(first, second)
        return True if name == "contains" and any(second in known for known in HOLE.split(first)[::2]) else None
    if isinstance(left, list | dict) or isinstance(right, list | dict):
        return name in ("==", "<=", ">=") and left is right
    if name in _ORDERS:
        if isinstance(left, str) and isinstance(right, str):
            return bool(_ORDERS[name](first.translate(_CAPITALS), second.translate(_CAPITALS)))
        return bool(_ORDERS[name](_number(left), _number(right)))
    return {"contains": second in first, "startswith": first.startswith(second)}.get(name, first.endswith(second))


def _number(data: Data) -> float:
    if isinstance(data, str):
        return number(data)
    return float(data or 0) if data is None or isinstance(data, int | float) else math.nan


def _text(data: Data) -> str:
    if isinstance(data, list | dict):
        return "Array" if isinstance(data, list) else "Object"
    if isinstance(data, bool):
        return str(data).lower()
    if isinstance(data, float):
        return f"{data or 0:.15g}" if math.isfinite(data) else json.dumps(data)
    return "" if data is None else str(data)


def _formatted(template: str, operands: list[Data], label: str) -> Value:
    pieces = []
    for index, piece in enumerate(re.split(r"(\{\{|\}\}|\{\d{1,3}\})", template)):
        if index % 2 == 0 or piece in ("{{", "}}"):
            pieces.append(Value(piece[0] if index % 2 else piece))
        else:
            position = int(piece[1:-1])
            pieces.append(as_value(operands[position]) if position < len(operands) else unknown(label))
    return join(pieces)


def _items_at(data: Data, key: Data) -> list[Data]:
    if isinstance(data, dict) and not isinstance(key, list | dict):
        return [each for name, each in data.items() if name.lower() == _text(key).lower()]
    return [data[int(_number(key))]] if isinstance(data, list) and 0 <= _number(key) < len(data) else []


def _all_items(data: Data) -> list[Data]:
    return list(data.values()) if isinstance(data, dict) else data if isinstance(data, list) else []


def _with_whole_numbers(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _with_whole_numbers(each) for key, each in data.items()}
    if isinstance(data, list):
        return [_with_whole_numbers(each) for each in data]
    return int(data) if isinstance(data, float) and data.is_integer() else data


def _converted(name: str, operands: list[Data], label: str) -> Data:
    first = operands[0]
    if name == "[]":
        return item(first, operands[1])
    if name == "*":
        return _Every(found for each in (first if isinstance(first, _Every) else [first]) for found in _all_items(each))
    if name == "tojson":
        return json.dumps(_with_whole_numbers(first), indent=2, ensure_ascii=False)
    if name == "join":
        first = [] if isinstance(first, dict) else first
        between = _text(operands[1]) if operands[1:] and not isinstance(operands[1], list | dict) else ","
        return between.join(map(_text, _all_items(first) if isinstance(first, list) else [first]))
    try:
        parsed: Data = json.loads(_text(first), parse_int=float)
    except (ValueError, RecursionError):
        return unknown(label)
    return parsed
