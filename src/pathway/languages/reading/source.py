"""A source file in any language, and whether a given piece of it runs at every start."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from copy import copy
from functools import cache, cached_property
from typing import Any, Self

from tree_sitter import Node

from pathway import rules
from pathway.formats import syntax

_NAME = r"""(?:"(?P<name>[^"$]*)"|(?P<computed>[^,()\[\]"]+))"""
_SHORT_CIRCUITS = ("&&", "||", "??", "?:", "and", "or")
_LONGEST = 800  # bytes of a node that a pattern is tried on


@cache
def pattern(written: str) -> re.Pattern[str]:
    """A table's pattern, for text that `compact` made. It may begin with `kind@`, to ask for a kind of node."""
    expanded = re.sub("(?<!P)<name>", lambda _: _NAME, written)
    return re.compile(rf"(?:\w+@)?(?:{expanded})", re.VERBOSE)


def compact(code: bytes | None) -> str:
    """Code with no white space and one kind of quote, so that patterns need not allow for either."""
    return b"".join((code or b"")[:_LONGEST].split()).decode(errors="replace").replace("'", '"')


def arguments_of(call: Node | None) -> list[Node]:
    return syntax.operands(syntax.field(call, "arguments"))


def callee(call: Node | None) -> str:
    return syntax.text(syntax.field(call, "function") or syntax.field(call, "constructor"))


def parameters_of(function: Node | None) -> list[Node]:
    if single := syntax.field(function, "parameter"):
        return [single]
    found = []
    for each in syntax.operands(syntax.field(function, "parameters")):
        found += each.children_by_field_name("name") or syntax.operands(each)[:1] or [each]
    return found


class Source:
    def __init__(self, code: bytes, language: str, grammar: str = "", mode: str = "") -> None:
        """`mode` is the name of the environment, for languages whose configuration branches on it."""
        self.code, self.grammar, self.mode = code, grammar or language, mode
        self.table: dict[str, Any] = rules.load(f"languages/{language}")["reading"]
        self.reached: Mapping[Node, bool] = {}  # functions that run, each with whether its errors end the program
        self.main: Node | None = None  # where it is known to take none of its early exits

    @cached_property
    def root(self) -> Node:
        return syntax.parse(self.grammar, self.code)

    @property
    def is_parsed(self) -> bool:
        return "root" in vars(self)

    @property
    def may_matter(self) -> bool:
        return any(sign.encode() in self.code for sign in self.table.get("signs", [""]))

    def mentions(self, text: str) -> bool:
        return text.encode() in self.code

    def reaching(self, functions: Mapping[Node, bool]) -> Self:
        other = copy(self)
        other.reached = functions
        return other

    def says(self, key: str, text: str) -> bool:
        return key in self.table and bool(pattern(self.table[key].replace("<mode>", self.mode)).match(text))

    def around(self, node: Node, key: str) -> Node | None:
        """The nearest node above it of one of the kinds that the table lists under `key`."""
        return next((above for above in syntax.ancestors(node) if above.type in self.table.get(key, ())), None)

    def tokens(self, word: str, within: Node | None = None) -> Iterator[Node]:
        if self.mentions(word):
            yield from syntax.tokens(self.root, self.code, word, within)

    def search(self, written: str) -> Iterator[Node]:
        """The code at each match of a regular expression. The file is parsed only if there is one."""
        for found in re.finditer(written.encode(), self.code):
            node = self.root.descendant_for_byte_range(*found.span())
            if node is not None and "comment" not in node.type and "string" not in node.type:
                yield node

    def calls(self, name: str) -> Iterator[tuple[Node, list[Node]]]:
        """Each `name(...)`, `x.name(...)` or `new name(...)`, with its arguments."""
        for token in self.tokens(name):
            for call in (token.parent, token.parent and token.parent.parent):
                function = syntax.field(call, "function") or syntax.field(call, "constructor")
                if call and function and function.end_byte == token.end_byte:
                    yield call, arguments_of(call)
                    break

    def string(self, node: Node | None) -> str | None:
        found = re.fullmatch(r"""["'`]([^"'`]*)["'`]|(\d+)""", syntax.text(node))
        return None if found is None else found[1] or found[2] or ""

    def context(self, node: Node) -> tuple[Node, str]:
        """The expression that a node is part of, and that as `kind@text`, with § in the node's place."""
        whole = next((up for up in syntax.ancestors(node) if up.type not in self.table.get("lists", ())), node)
        before = self.code[max(whole.start_byte, node.start_byte - 200) : node.start_byte]
        after = self.code[node.end_byte : min(whole.end_byte, node.end_byte + 200)]
        return whole, f"{whole.type}@{compact(before)}§{compact(after)}"

    def references(self, name: Node) -> list[Node]:
        """The other uses of a declared name, within the scope that declares it."""
        found = self.tokens(syntax.text(name), self.around(name, "scopes"))
        return [node for node in found if node != name and node.type in self.table["names"]]

    def values_of(self, name: str, near: Node) -> list[Node]:
        """Every value that the name is given where `near` can see it; none if it may also get one in another way."""
        found = []
        for token in self.tokens(name) if name.isidentifier() else ():
            function, (whole, text) = self.around(token, "functions"), self.context(token)
            if token.type != "identifier" or (
                function and not function.start_byte <= near.start_byte < function.end_byte
            ):
                continue
            if self.says("gives", text) and (value := syntax.field(whole, "value") or syntax.field(whole, "right")):
                found.append(value)
            elif "parameter" in whole.type or self.says("assigns", text):
                return []
        return found

    def function_named(self, name: str) -> Node | None:
        for token in self.tokens(name):
            if token == syntax.field(token.parent, "name"):
                for found in (token.parent, syntax.field(token.parent, "value")):
                    if found is not None and found.type in self.table["functions"]:
                        return found
        return None

    def is_conditional(self, node: Node) -> bool:
        """Whether it sits on a branch. Being the branch's own test does not count."""
        for above in syntax.ancestors(node):
            if above.type in self.table["branches"] and not self._is_entered(above):
                if node not in (syntax.field(above, "condition"), syntax.field(above, "initializer")):
                    return True
            elif node != above.children[0] and syntax.text(syntax.field(above, "operator")) in _SHORT_CIRCUITS:
                return True
            if above.type in self.table.get("guarded_in", ()) and self._is_guarded(node):
                return True
            node = above
        return False

    def runs(self, node: Node, callers: int = 2, *, past_exits: bool = False) -> bool:
        """Whether every start evaluates it. `callers` is how far up the calls within the file are followed."""
        function = self.around(node, "functions")
        if self.is_conditional(node) or (not past_exits and self._follows_an_exit(node, function)):
            return False
        if function is None or function in self.reached:
            return True
        if self._is_entered(function):
            return self.runs(function, callers, past_exits=past_exits)
        name = syntax.text(syntax.field(function, "name"))
        if not callers or not name or function.type not in self.table.get("called_by_name", ()):
            return False
        return any(callee(call) == name and self.runs(call, callers - 1) for call, _ in self.calls(name))

    def _is_entered(self, node: Node) -> bool:
        start = self.code.rfind(b"\n", 0, node.start_byte) + 1
        return self.says("entered", f"{node.type}@{compact(self.code[start : min(node.end_byte, start + _LONGEST)])}")

    def _is_guarded(self, statement: Node) -> bool:
        earlier = statement.prev_named_sibling
        for _ in range(self.table["guard_reach"]):
            if earlier is None:
                break
            if earlier.type in self.table["guard_kinds"] and self.says("guards", compact(earlier.text)):
                return True
            earlier = earlier.prev_named_sibling
        return False

    def _follows_an_exit(self, node: Node, function: Node | None) -> bool:
        """Whether its function may end before it, other than by failing."""
        if "exits" not in self.table or (function is not None and function == self.main):
            return False
        start = function.start_byte if function else 0
        for found in re.compile(self.table["exits"].encode()).finditer(self.code, start, node.start_byte):
            word = self.root.descendant_for_byte_range(found.start(), found.start() + 1)
            if word is None or word.start_byte != found.start() or self.around(word, "functions") != function:
                continue
            test = syntax.field(self.around(word, "branches"), "condition")
            is_earlier = word.parent is not None and word.parent.end_byte <= node.start_byte
            if is_earlier and not (test and self.says("is_error", compact(test.text))):
                return True
        return False
