"""The directives of an nginx configuration: the ports that it listens on, and where it passes requests."""

from __future__ import annotations

import io
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

_PASSES = ("proxy_pass", "fastcgi_pass", "uwsgi_pass", "grpc_pass", "server")
_ADDRESS = re.compile(r"(?:(\w+)://)?([^/]+)")
_END = "\0"  # a last word, which an unclosed quote swallows
_CUT_SHORT = "it ends inside a block, a directive or a quote"


class Directive(NamedTuple):
    name: str
    arguments: tuple[str, ...]
    line: int


class Configuration(NamedTuple):
    directives: tuple[Directive, ...]  # those of all blocks, in the order of the file
    fault: tuple[str, int] | None  # why nginx would not take it, and at which line

    def named(self, *names: str) -> list[Directive]:
        return [each for each in self.directives if each.name in names and each.arguments]


def _tokens(text: str) -> list[tuple[str, int, bool]]:
    """Only crossplane's lexer is used, and on text, so no `include` is ever opened."""
    from crossplane.errors import NgxParserBaseException
    from crossplane.lexer import _lex_file_object

    # It would join the word after `${NAME}` to it.
    text = re.sub(r"\$\{([^${}\s]*)\}", r"$\1", text)
    tokens: list[tuple[str, int, bool]] = []
    with suppress(NgxParserBaseException, RuntimeError):  # a Lua block that does not end
        tokens.extend(_lex_file_object(io.StringIO(f"{text}\n{_END}\n")))
    return [(word, line, is_quoted) for word, line, is_quoted in tokens if is_quoted or not word.startswith("#")]


@lru_cache(maxsize=64)
def parse(text: str) -> Configuration:
    directives: list[Directive] = []
    faults: list[tuple[str, int]] = []
    words: list[str] = []
    depth = start = table_at = 0  # the rows of a table are no directives
    for word, line, is_quoted in _tokens(text):
        if is_quoted or word not in ("{", "}", ";"):
            start = start if words else line
            words.append(word)
            continue
        if word == "}" and words:
            faults.append(("a directive lacks its semicolon", start))
        elif word == "}" and not depth:
            faults.append(("this } closes no block", line))
        elif words and not table_at:
            table_at = depth + 1 if word == "{" and words[0] in ("map", "geo", "types", "split_clients") else 0
            directives.append(_directive(words, start))
        depth += {"{": 1, "}": -1, ";": 0}[word]
        table_at = table_at if depth >= table_at else 0
        words = []
    if depth > 0 or words != [_END]:
        faults.append((_CUT_SHORT, text.rstrip().count("\n") + 1))
    return Configuration(tuple(directives), faults[0] if faults else None)


def _directive(words: list[str], line: int) -> Directive:
    # In a template, a variable may stand for whole directives before this one.
    first = next((index for index, word in enumerate(words) if not word.startswith("$")), 0)
    return Directive(words[first], tuple(words[first + 1 :]), line)


def listens(text: str) -> list[tuple[str, int]]:
    """Each `listen` address as written, with its line."""
    return [(each.arguments[0], each.line) for each in parse(text).named("listen")]


def upstreams(text: str) -> list[tuple[str, int]]:
    """Each `host[:port]` that requests are passed to, with its line. It may name an `upstream` group."""
    found = []
    for each in parse(text).named(*_PASSES):
        if "unix:" not in each.arguments[0] and (address := _ADDRESS.match(each.arguments[0])):
            needs_port = address[1] == "http" and ":" not in address[2]
            found.append((f"{address[2]}:80" if needs_port else address[2], each.line))
    return found


def groups(text: str) -> list[str]:
    return [each.arguments[0] for each in parse(text).named("upstream")]


def includes(text: str) -> list[str]:
    return [each.arguments[0] for each in parse(text).named("include")]
