"""Which parts of a file are comments, which define a name, and which are one scalar. Offsets count characters."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from pathway.formats import document
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.errors import InputError

if TYPE_CHECKING:
    from tree_sitter import Node as Syntax

_GRAMMARS = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".tsx"), "tsx"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    **dict.fromkeys((".tf", ".tofu", ".tfvars"), "hcl"),
    ".py": "python",
    ".go": "go",
}
# Shells, YAML, Dockerfiles, TOML and dotenv files agree on what a quoted text and a comment are.
_QUOTED = r""""(?:\\.|[^"\\\n])*"|'[^'\n]*'"""
_COMMENT = re.compile(rf"\\.|{_QUOTED}|(?<!\S)(#.*)")
_VALUE = rf"""(?:\$\{{\{{.*?\}}\}}|\$\([^)\n]*\)|{_QUOTED}|[^\s;&|])*"""


class Span(NamedTuple):
    start: int
    end: int

    def holds(self, other: Span) -> bool:
        return self.start <= other.start and other.end <= self.end


class Definition(NamedTuple):
    name: Span
    whole: Span  # with its value
    has_value: bool  # a bare name also reads a variable of that name


class Spans:
    def __init__(self, text: str, path: str) -> None:
        self.text, self.path = document.with_line_feeds(text, path), path
        self.starts = [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]
        self.grammar = _GRAMMARS.get(paths.suffix(path), "")
        self._definitions: dict[str, list[Definition]] = {}

    def line_of(self, span: Span) -> int:
        return bisect_right(self.starts, span.start)

    def statement(self, line: int, more: int = 0) -> Span:
        """The line, with `more` lines below it and those that a backslash joins on."""
        last = min(line + more, len(self.starts) - 1)
        while (
            last < len(self.starts) - 1 and self.text[self.starts[last - 1] : self.starts[last]].rstrip()[-1:] == "\\"
        ):
            last += 1
        return Span(self.starts[line - 1], self.starts[last] - 1)

    def words(self, word: str, within: Span | None = None) -> list[Span]:
        """Where the word stands by itself, outside comments."""
        pattern = re.sub(r"(?<=,)\\ ", r"\\s*", re.escape(word))
        if word[0].isalnum():
            pattern = rf"(?<!\w){pattern}"
        if word[-1].isalnum():
            pattern = rf"{pattern}(?!\w)"
        found = (Span(*match.span()) for match in re.compile(pattern).finditer(self.text, *within or ()))
        return [span for span in found if not any(start <= span.start < end for start, end in self._comments)]

    @cached_property
    def _comments(self) -> list[Span]:
        if not self.grammar:
            return [Span(*match.span()) for match in _COMMENT.finditer(self.text) if match[1]]
        from pathway.formats import syntax

        nodes = (node for node in syntax.descendants(self._syntax) if node.type == "comment")
        return [Span(*(len(self._bytes[:offset].decode()) for offset in node.byte_range)) for node in nodes]

    @cached_property
    def _bytes(self) -> bytes:
        return self.text.encode(errors="replace")

    @cached_property
    def _syntax(self) -> Syntax:
        from pathway.formats import syntax

        return syntax.parse(self.grammar, self._bytes)

    def is_script_variable(self, span: Span) -> bool:
        """One of JavaScript's own. The environment is read only through a property or a string."""
        if self.grammar not in ("tsx", "typescript"):
            return False
        start = len(self.text[: span.start].encode(errors="replace"))
        node = self._syntax.descendant_for_byte_range(start, start + 1)
        return node is not None and node.type == "identifier"

    @cached_property
    def nodes(self) -> list[Node]:
        """Those of a YAML or JSON file, each once. A template that is not yet YAML has none."""
        try:
            pending = document.parse_all(self.text, self.path) if self.path.endswith((".yml", ".yaml", ".json")) else []
        except InputError:
            return []
        found: dict[Node, None] = {}
        while pending:
            node = pending.pop()
            found[node] = None
            if node.tag != "*":
                pending += node.value if isinstance(node.value, list) else node.mapping.values()
        return list(found)

    def of(self, node: Node) -> Span:
        last = min(node.end[0], len(self.starts))
        return Span(self.starts[node.location.line - 1] + node.column, self.starts[last - 1] + node.end[1])

    def is_key(self, span: Span) -> bool:
        return any(node.key is not None and self.of(node.key).holds(span) for node in self.nodes)

    def definitions(self, name: str) -> list[Definition]:
        """A key, a `name:` entry of a list, a `NAME=text` word, or a bare name that is handed on."""
        if name not in self._definitions:
            found = (self._entries.get(span) or self._in_words(span) for span in self.words(name))
            self._definitions[name] = [each for each in found if each]
        return self._definitions[name]

    @cached_property
    def _entries(self) -> dict[Span, Definition]:
        def start_of(node: Node, name: str) -> Span:
            start = self.text.find(name, *self.of(node))  # after any anchor, tag or quote
            return Span(start, start + len(name))

        found = []
        for node in self.nodes:
            if node.key is not None:
                name = start_of(node.key, node.key.text)
                found.append(Definition(name, Span(name.start, max(name.end, self.of(node).end)), bool(node)))
            elif "=" in node.text and node.style not in ("|", ">"):
                found.append(Definition(start_of(node, node.text.partition("=")[0]), self.of(node), True))
            if label := node["name"] or node["key"]:
                found.append(Definition(start_of(label, label.text), self.of(node), True))
        return {each.name: each for each in found}

    def _in_words(self, span: Span) -> Definition | None:
        line = self.statement(self.line_of(span))
        before, after = self.text[line.start : span.start], self.text[span.end : line.end]
        if self.grammar not in ("", "hcl") or not re.search(r"""(^|[\s,\[]|(?<!\$)\{|\s-[\w-]+=)["']?$""", before):
            return None
        if re.search(r"""\bname"?\s*[=:]\s*"$""", before):
            return Definition(span, span, True)
        is_first = re.fullmatch(r"\s*(export\s+|ENV\s+)?", before) is not None
        sign = r'"?\s*[=:](?!=)\s*' if self.grammar or (is_first and not self.nodes) else "="
        if value := re.match(sign + _VALUE, after):
            return Definition(span, Span(span.start, span.end + value.end()), True)
        if re.fullmatch(r"(?i)\s*ENV\s+", before):
            return Definition(span, Span(span.start, line.end), True)
        is_handed_on = re.search(r"""(?i)(^\s*(-|ARG|export)\s+|\s(-e|--env|--build-arg)[ =])["']?$""", before)
        return Definition(span, span, False) if is_handed_on else None

    def defining(self, name: str, line: int) -> Definition | None:
        """The one definition of the name that this line is a part of."""
        if not 0 < line < len(self.starts):
            return None
        start, end = self.statement(line)
        found = [each for each in self.definitions(name) if each.whole.start <= end and start < each.whole.end]
        # What looks like a definition inside another's value is only text.
        found = [each for each in found if not any(other.whole.holds(each.name) for other in found if other != each)]
        return found[0] if len(found) == 1 else None
