"""What a Ruby file reads from its environment, and the calls that it makes as it is loaded."""

from __future__ import annotations

import re
from typing import NamedTuple

from pathway.formats import syntax
from pathway.formats.source import Module
from pathway.languages.reading import reads
from pathway.languages.reading.source import Source


class Directive(NamedTuple):
    """A call with no receiver, such as `gem "puma"` or `port 3000`."""

    method: str
    arguments: str
    line: int
    is_certain: bool  # it is in no condition or block

    @property
    def first(self) -> str:
        """Its first argument, if that is a plain string."""
        found = re.match(r"""["']([^"'#]*)["']\s*(,|$)""", self.arguments)
        return found[1] if found else ""


def parse_template(text: bytes) -> Module:
    """The code of an ERB template, each piece on its own line as before."""
    pieces = re.split(rb"(?s)<%(?![%#])[=-]?((?:(?!<%).)*?)-?%>", text)
    code = b"".join(piece + b";" if index % 2 else b"\n" * piece.count(b"\n") for index, piece in enumerate(pieces))
    return reads.module_of(Source(code, "ruby"))


def directives(code: bytes) -> list[Directive]:
    return [
        Directive(
            syntax.text(syntax.field(node, "method")),
            ", ".join(map(syntax.text, syntax.operands(syntax.field(node, "arguments")))),
            syntax.line(node),
            node.parent is not None and node.parent.type == "program",
        )
        for node in syntax.descendants(syntax.parse("ruby", code))
        if node.type == "call" and syntax.field(node, "receiver") is None
    ]
