"""The `if` of GitLab's `rules`."""

from __future__ import annotations

import re
from collections.abc import Callable

from pathway.model import holes
from pathway.model.value import hole, is_known

# A text, perhaps with holes; a pattern; the result of a comparison; or None for a variable that is not set.
Term = str | re.Pattern[str] | bool | None
_UNKNOWN = hole("rule")
_TOKEN = re.compile(r""""[^"]*"|'[^']*'|/(?:\\.|[^/\\])+/[ismU]*|\$\w+|&&|\|\||[=!][=~]|\w+|\S""")
_LEVELS = (("||",), ("&&",), ("==", "!=", "=~", "!~"))


def holds(text: str, lookup: Callable[[str], str | None]) -> bool | None:
    """None where only a real pipeline can tell, or the rule is not understood."""
    result = evaluate(text, lookup)
    return None if isinstance(result, str) and not is_known(result) else bool(result)


def evaluate(text: str, lookup: Callable[[str], str | None]) -> Term:
    tokens = _TOKEN.findall(text)[::-1]

    def binary(level: int) -> Term:
        if level == len(_LEVELS):
            return operand(tokens.pop())
        left = binary(level + 1)
        while tokens and tokens[-1] in _LEVELS[level]:
            left = _applied(tokens.pop(), left, binary(level + 1))
        return left

    def operand(token: str) -> Term:
        if token == "(":
            inner = binary(0)
            tokens.pop()
            return inner
        if token == "null":
            return None
        if len(token) < 2 or token[0] not in "$/'\"":
            raise ValueError(token)
        if token[0] == "/":
            pattern, _, flags = token[1:].rpartition("/")
            return re.compile(pattern, re.IGNORECASE if "i" in flags else 0)
        return lookup(token[1:]) if token[0] == "$" else token[1:-1]

    try:
        result = binary(0)
    except (IndexError, ValueError, re.error, RecursionError):
        return _UNKNOWN
    return _UNKNOWN if tokens else result


def _applied(sign: str, left: Term, right: Term) -> Term:
    is_open = isinstance(left, str) and not is_known(left)
    if sign in ("&&", "||"):
        if is_open:
            return right if sign == "&&" and right in (None, False) else _UNKNOWN
        # As in Ruby, an empty text counts as true here.
        return left if (left not in (None, False)) == (sign == "||") else right
    verdict: bool | None
    if sign.endswith("~"):
        verdict = bool(right.search(str(left or ""))) if isinstance(right, re.Pattern) and not is_open else None
    elif isinstance(left, str) and isinstance(right, str):
        verdict = holes.equals(left, right)
    else:
        verdict = left == right if is_known(f"{left}{right}") else None
    return _UNKNOWN if verdict is None else verdict == sign.startswith("=")
