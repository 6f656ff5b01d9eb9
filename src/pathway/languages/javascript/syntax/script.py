"""Parses a script, and sees through its casts and constants."""

from __future__ import annotations

from tree_sitter import Node

from pathway.formats import syntax
from pathway.languages.reading.source import Source

SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".mts", ".cjs", ".cts", ".vue", ".svelte", ".astro")
CASTS = ("as_expression", "satisfies_expression", "type_assertion")
WRAPPERS = (*CASTS, "parenthesized_expression", "non_null_expression", "await_expression")


def code_of(source: bytes, path: str) -> bytes:
    """The script parts of a component file, each on its own line numbers. Other files are all code."""
    if not path.endswith((".vue", ".svelte", ".astro", ".html")):
        return source
    spans = []
    if path.endswith(".astro") and source.lstrip().startswith(b"---"):
        start = source.find(b"---") + 3
        spans.append((start, max(start, source.find(b"\n---", start))))
    at = spans[0][1] if spans else 0
    while (opening := source.find(b"<script", at)) >= 0 and (at := source.find(b"</script", opening)) >= 0:
        spans.append((min(at, source.find(b">", opening) + 1), at))
    code, at = [], 0
    for start, end in spans:
        code += [b";", b"\n" * source.count(b"\n", at, start), source[start:end]]
        at = end
    return b"".join(code)


class Script(Source):
    def __init__(self, code: bytes, path: str) -> None:
        code = code_of(code, path).replace("\xa0".encode(), b" ")  # a space to JavaScript, but not to its grammar
        plain_typescript = path.endswith((".ts", ".mts", ".cts", ".svelte", ".astro"))
        super().__init__(code, "javascript", "typescript" if plain_typescript else "tsx")

    def string(self, node: Node | None) -> str | None:
        return literal(self.resolved(node))

    def resolved(self, node: Node | None) -> Node | None:
        """The expression behind casts, and behind a name that is declared once and never assigned again."""
        for _ in range(8):
            node = unwrapped(node)
            if node is None or node.type not in ("identifier", "shorthand_property_identifier"):
                break
            values = self.values_of(syntax.text(node), node)
            if len(values) != 1:
                break
            node = values[0]
        return node


def unwrapped(node: Node | None) -> Node | None:
    while node is not None and node.type in WRAPPERS and (inner := syntax.operands(node)):
        node = inner[-1 if node.type == "type_assertion" else 0]
    return node


def outermost(node: Node) -> Node:
    while node.parent is not None and node.parent.type in WRAPPERS:
        node = node.parent
    return node


def literal(node: Node | None) -> str | None:
    node = unwrapped(node)
    if node is None:
        return None
    if node.type in ("number", "true", "false"):
        return syntax.text(node)
    if node.type in ("string", "template_string") and all(c.type != "template_substitution" for c in node.children):
        return syntax.text(node)[1:-1]
    return None


def key_of(node: Node) -> str:
    key = syntax.field(node, "key") or node
    return literal(key) or syntax.text(key)


def members(node: Node | None) -> dict[str, Node]:
    """An object literal's values by key. A spread is listed under "..."."""
    found = {}
    for child in syntax.operands(node) if node is not None and node.type == "object" else ():
        found["..." if child.type == "spread_element" else key_of(child)] = syntax.field(child, "value") or child
    return found
