"""Reads the literal settings in files such as vite.config.ts and tsconfig.json."""

from __future__ import annotations

import posixpath
from typing import NamedTuple

from tree_sitter import Node

from pathway.formats import syntax
from pathway.languages.javascript.syntax.script import Script, key_of, literal, members
from pathway.languages.reading.source import callee
from pathway.model.value import hole

UNKNOWN = hole("setting")
_HERE = ("__dirname", "import.meta.dirname", "process.cwd()", "import.meta.url")
_PATH_FUNCTIONS = ("resolve", "join", "fileURLToPath")


class Definition(NamedTuple):
    """Text that the bundler is told to put in place of an expression."""

    variable: str  # the variable that it comes from; "" for a constant
    line: int
    defaulted: bool = False


class Config:
    def __init__(self, source: bytes, path: str) -> None:
        self.path = path
        self._nodes: dict[str, list[Node]] = {}
        self.script = Script(b"(" + source + b"\n)" if path.endswith((".json", ".jsonc")) else source, path)

    def mentions(self, word: str) -> bool:
        return word.encode() in self.script.code

    def nodes(self, dotted: str) -> list[Node]:
        """The values of every key with this path. `a.b` is a key b of the object under a; `f().b`, of f's argument."""
        if dotted not in self._nodes:
            self._nodes[dotted] = self._find(*dotted.split("."))
        return self._nodes[dotted]

    def _find(self, *keys: str) -> list[Node]:
        *owners, key = keys
        found = []
        for token in self.script.tokens(key):
            pair = next(
                (n for n in [token, *syntax.ancestors(token)][:3] if n.parent and n.parent.type == "object"), None
            )
            if pair is not None and key_of(pair) == key and _owners(pair) == owners:
                found.append(syntax.field(pair, "value") or pair)
        return found

    def texts(self, dotted: str) -> list[str]:
        """The setting's text or texts; UNKNOWN stands for what is computed."""
        nodes = [self.script.resolved(node) for node in self.nodes(dotted)]
        items = [
            item for node in nodes for item in (syntax.operands(node) if node and node.type == "array" else [node])
        ]
        return [self._text(item) for item in items]

    def text(self, dotted: str) -> str | None:
        found = set(self.texts(dotted))
        return None if not found else found.pop() if len(found) == 1 else UNKNOWN

    def table(self, dotted: str) -> dict[str, str]:
        """An object's keys, each with its text or the first of its texts."""
        found = {}
        for node in self.nodes(dotted):
            for key, value in members(self.script.resolved(node)).items():
                found[key] = self._text(next(iter(syntax.operands(value)), None) if value.type == "array" else value)
        return found

    def definitions(self, dotted: str) -> dict[str, Definition]:
        """What a `define` table replaces. The key "..." means that there is more than can be read."""
        tables = self.nodes(dotted)
        if dotted.endswith("()"):
            tables = [table for _, arguments in self.script.calls(dotted[:-2]) for table in arguments]
        found: dict[str, Definition] = {}
        for table in tables:
            node = self.script.resolved(table) or table
            names = [literal(item) for item in (syntax.operands(node) if node.type == "array" else [node])]
            if all(names):
                found |= {name: Definition(name, syntax.line(node)) for name in names if name}
            else:
                found |= self._defined(node, "")
        return found

    def _defined(self, table: Node, prefix: str) -> dict[str, Definition]:
        if table.type != "object":
            return {"...": Definition("", syntax.line(table))}
        found: dict[str, Definition] = {}
        for key, written in members(table).items():
            value = self.script.resolved(written) or written
            if key in ("process.env", "import.meta.env") and not prefix:
                found |= self._defined(value, key + ".")
                continue
            taken = (syntax.text(syntax.field(node, "property")) for node in syntax.descendants(value))
            variable = next((name for name in taken if name.isupper()), "")
            defaulted = any(
                node.type in ("binary_expression", "ternary_expression") for node in syntax.descendants(value)
            )
            found["..." if key[:1] in ".[" else prefix + key] = Definition(variable, syntax.line(value), defaulted)
        return found

    def _text(self, node: Node | None, depth: int = 0) -> str:
        if syntax.text(node) in _HERE:
            return "."
        node = self.script.resolved(node)
        if (text := literal(node)) is not None:
            return text
        function = callee(node).rpartition(".")[2]
        if depth < 8 and (function in _PATH_FUNCTIONS or function == "URL"):
            parts = [self._text(part, depth + 1) for part in syntax.operands(syntax.field(node, "arguments"))]
            return posixpath.normpath(posixpath.join(".", *parts))
        return UNKNOWN


def _owners(pair: Node) -> list[str]:
    owners: list[str] = []
    for above in syntax.ancestors(pair):
        if above.type == "pair":
            owners.insert(0, key_of(above))
        elif above.type == "call_expression" and any(node.type == "pair" for node in syntax.ancestors(above)):
            return [f"{callee(above)}()", *owners]
    return owners
