"""Lists the keywords that an Elixir file states, such as `port: 4000`."""

from __future__ import annotations

from typing import NamedTuple

from tree_sitter import Node

from pathway.formats import syntax
from pathway.languages.reading.source import Source


class Keyword(NamedTuple):
    path: tuple[str, ...]  # the keywords that it lies in, and its own
    text: str
    line: int
    is_certain: bool


def _key(pair: Node) -> str:
    return syntax.text(syntax.field(pair, "key")).strip().rstrip(":")


def keywords(code: bytes, environment: str = "") -> list[Keyword]:
    source = Source(code, "elixir", mode=environment)
    return [
        Keyword(
            tuple(_key(pair) for pair in reversed([node, *syntax.ancestors(node)]) if pair.type == "pair"),
            syntax.text(syntax.field(node, "value")),
            syntax.line(node),
            source.runs(node),
        )
        for node in syntax.descendants(source.root)
        if node.type == "pair"
    ]
