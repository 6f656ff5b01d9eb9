"""The upstreams of a Caddyfile."""

from __future__ import annotations

import re
from collections.abc import Iterator

# A heredoc, a quoted word, a comment or a bare word. A # inside a word starts no comment.
_TOKEN = re.compile(r'<<(\w+)\r?\n[\s\S]*?(?:\n\s*\1|\Z)|"(?:\\.|[^"\\])*+"?|`[^`]*+`?|#.*|\S+|\n')


def _lines(text: str) -> Iterator[tuple[list[str], int]]:
    words: list[str] = []
    number = start = 1
    for token in (found[0] for found in _TOKEN.finditer(text + "\n")):
        number += token.count("\n")
        if token == "\n" and words[-1:] == ["\\"]:
            words.pop()
        elif token == "\n":
            yield words, start
            words, start = [], number
        elif not token.startswith("#"):
            words.append(token)
    yield words, start


def upstreams(text: str) -> list[tuple[str, int]]:
    """Each `host[:port]` that requests are passed to, with its line."""
    return [
        (address.rpartition("://")[2], number)
        for words, number in _lines(text)
        if words[:1] in (["reverse_proxy"], ["php_fastcgi"], ["to"])
        for word in words[1:]
        if (address := word.strip('"`')) and address[0] not in "/@*{"
    ]


def is_cut_short(text: str) -> bool:
    words = [word for words, _ in _lines(text) for word in words]
    return words.count("{") > words.count("}")
