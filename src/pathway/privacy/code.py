"""The parts of a program or a shell script that are structure, not data.

A reader yields the spans of a text that may be shown. What it does not yield is hidden, so a construct that it does
not know is safe.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache

from tree_sitter import Node

from pathway.formats import syntax
from pathway.model import looks
from pathway.rules import names

Span = tuple[int, int]
Reader = Callable[[str], Iterable[Span]]

_KEYWORD_NODES = ("import", "this", "super", "optional_chain", "null", "undefined", "none", "nil")
_SHELL_NAMES = ("variable_name", "special_variable_name", "test_operator", "file_descriptor")
_FLAG = re.compile(r"--[a-z][a-z-]*(?:=|$)|-[A-Za-z]")
_VARIABLE = re.compile(r"[A-Za-z_]\w*(?:=|$)")
_EXPRESSION = re.compile(r"\$\{\{(?:'[^'\n]*+'|[^}'$\n])*+\}\}")
_IN_EXPRESSION = re.compile(r"'[^']*'|([A-Za-z_][\w.-]*|[^\w\s'])|\w+")
_MOST_WORDS = 40
_SCRIPT_TAG = re.compile(r"<script\b[^<>]*+>")


def within(text: str, start: int, end: int, reader: Reader) -> Iterator[Span]:
    """Read a part of the text as another format."""
    return ((start + first, start + last) for first, last in reader(text[start:end]))


def matches(pattern: str | re.Pattern[str], text: str) -> Iterator[Span]:
    return (match.span() for match in re.finditer(pattern, text))


def _leaves(language: str, text: str) -> Iterator[Node]:
    """None after a syntax error, where the inside of a string can pass for code."""
    # One byte for each character, so that the parser's offsets are the text's.
    root = syntax.parse(language, text.encode("ascii", "replace") + b"\n")
    pending = [] if root.has_error else [root]
    while pending:
        node = pending.pop()
        pending += node.children
        if not node.children:
            yield node


def grammar(language: str, *other_nodes: str) -> Reader:
    """A tree-sitter language: its keywords, punctuation and identifiers, and other nodes that hold no data."""

    @cache
    def is_structure(kind: str) -> bool:
        return any(fnmatchcase(kind, pattern) for pattern in ("*identifier*", *_KEYWORD_NODES, *other_nodes))

    def read(text: str) -> Iterator[Span]:
        for leaf in _leaves(language, text):
            if not leaf.is_named or is_structure(leaf.type):
                yield leaf.byte_range

    return read


def component(script: Reader, text: str) -> Iterator[Span]:
    """The scripts in a page or a single-file component."""
    end = 0
    while (tag := _SCRIPT_TAG.search(text, end)) and (end := text.find("</script", tag.end())) >= 0:
        yield from within(text, tag.end(), end, script)


def expressions(text: str) -> Iterator[Span]:
    """GitHub's `${{ }}`, less its strings and numbers."""
    for found in _EXPRESSION.finditer(text):
        yield from (token.span() for token in _IN_EXPRESSION.finditer(text, *found.span()) if token[1])


def shell(text: str) -> Iterator[Span]:
    """Programs, their subcommands and flags, the names of variables, and plain arguments. The rest may be values."""
    yield from expressions(text)
    yield from matches(r"(?m)(?<=\s)\\$", text)
    text = _EXPRESSION.sub(lambda found: "%" * len(found[0]), text)
    for leaf in _leaves("bash", text):
        if not leaf.is_named or leaf.type in _SHELL_NAMES:
            yield leaf.byte_range
        elif leaf.type in ("word", "number"):
            yield leaf.start_byte, leaf.start_byte + _shown_of_word(leaf)


def _shown_of_word(leaf: Node) -> int:
    word, parent = syntax.text(leaf), leaf.parent
    is_whole = parent is not None and parent.type != "concatenation"
    if parent is not None and parent.type == "concatenation" and leaf.prev_sibling is None:
        leaf, parent = parent, parent.parent
    if parent is not None and parent.type == "command_name":
        return 0 if set(word) & set("=:@") else len(word)
    if parent is not None and parent.type == "file_redirect" and looks.is_locator(word):
        return len(word)
    if parent is None or parent.type != "command":
        return 0
    if names.is_a("subcommands", word):
        return len(word)
    if names.is_a("variable_flags", syntax.text(leaf.prev_sibling)):
        return shown.end() if (shown := _VARIABLE.match(word)) else 0
    if is_whole and _is_plain_argument(word, _words_before(leaf)):
        return len(word)
    return shown.end() if (shown := _FLAG.match(word)) else 0


def _words_before(leaf: Node) -> list[str]:
    words: list[str] = []
    node = leaf.prev_sibling
    while node is not None and len(words) < _MOST_WORDS:
        words.append(syntax.text(node))
        node = node.prev_sibling
    return words[::-1]


def _is_plain_argument(word: str, before: list[str]) -> bool:
    """Whether it is a version, a path, a port, a host or a package, in a place where no secret is expected."""
    flag = before[-1] if before and before[-1].startswith("-") else ""
    if word.startswith("-"):
        flag, _, word = word.partition("=")
    if flag == "--key" or any(map(looks.is_secret_name, (flag, *before[-1:]))):
        return False
    if any(names.is_a("takes_values", each) for each in before):
        return False
    is_package = not flag and any(each in ("install", "add") for each in before)
    return looks.is_locator(word) or (is_package and looks.is_made_of_words(word))


def arguments(text: str) -> Iterator[Span]:
    """A command as a JSON list: its punctuation, its program, its flags and its plain arguments."""
    before: list[str] = []
    for found in re.finditer(r'"(?:\\.|[^"\\])*+"|\S', text):
        yield from ((found.start(), found.start() + 1), (found.end() - 1, found.end()))
        if word := found[0][1:-1]:
            is_named = looks.is_made_of_words(word) if not before else names.is_a("subcommands", word)
            if is_named or _is_plain_argument(word, before[-_MOST_WORDS:]):
                yield found.span()
            elif flag := _FLAG.match(word):
                yield found.start(), found.start() + 1 + flag.end()
            before.append(word)
