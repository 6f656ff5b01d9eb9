"""The modules that a script loads."""

from __future__ import annotations

import re
from functools import lru_cache
from html.parser import HTMLParser

from tree_sitter import Node

from pathway.formats import syntax
from pathway.formats.source import Import
from pathway.languages.javascript.syntax.script import Script, code_of, literal

_SIGNS = (b"from '", b'from "', b"import '", b'import "', b"import(", b"require(", b"import.meta.glob")
# Stands for imports whose targets are computed, so that any source file may be among them.
ANY_MODULE = "*"


def find(source: bytes, path: str) -> list[Import]:
    code = code_of(source, path)
    found = _script_tags(source) if path.endswith(".html") else []
    if b"import" not in code and b"require" not in code and b" from " not in code:
        return found
    last = max(code.rfind(sign) for sign in _SIGNS)
    if last < 0:
        return found
    # Imports mostly stand at the top. Unless one is a call, whose context matters, the rest need not be parsed.
    calls = any(sign in code for sign in _SIGNS[4:])
    if not calls and code is source:
        source = code[: (code.find(b"\n", _end_of_header(code, last)) + 1) or len(code)]
    script = Script(source, path)
    for statement in script.root.children:
        specifier = (
            syntax.text(syntax.field(statement, "source"))[1:-1] if statement.type.endswith("port_statement") else ""
        )
        if specifier and not _types_only(statement):
            found.append(Import(specifier, syntax.line(statement)))
    for function in ("require", "import") if calls else ():
        for token in script.tokens(function):
            call = next((node for node in syntax.ancestors(token) if node.type != "import"), None)
            arguments = syntax.operands(syntax.field(call, "arguments"))
            if call is not None and call.type == "call_expression" and arguments:
                found.append(Import(literal(arguments[0]) or ANY_MODULE, syntax.line(call), script.runs(call)))
    if b"import.meta.glob" in code or b"require.context" in code or b"new Worker(" in code:
        found.append(Import(ANY_MODULE, 1, eager=False))
    return found


def _end_of_header(code: bytes, last_sign: int) -> int:
    """Prose says "from '" too, so the last statement that starts a line with import or export ... from is taken."""
    while last_sign > 0:
        start = code.rfind(b"\n", 0, last_sign) + 1
        if code[start : last_sign + 6].lstrip(b" \t;").startswith((b"import", b"export", b"}", b"from", b"\xef")):
            break
        last_sign = max(code.rfind(sign, 0, start) for sign in _SIGNS[:4])
    return max(last_sign, 0)


@lru_cache(maxsize=4096)
def is_erased(source: bytes, path: str, line: int) -> bool:
    """Whether TypeScript drops the import on this line, because it uses none of its names as a value."""
    if not path.endswith((".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")):
        return False
    text = b"\n".join(source.split(b"\n")[line - 1 :])
    clause = re.match(rb"import ([\w\s{},*$]+?) from", text)
    for name in re.findall(rb"[\w$]+", clause[1]) if clause else ():
        if name + b"(" in text or b" <" + name + b" " in text or re.search(re.escape(name) + rb"\.[a-z]", text):
            return False  # a plain use as a value, which spares parsing the file
    script = Script(source, path)
    statements = [s for s in script.root.children if s.type == "import_statement" and syntax.line(s) == line]
    names = [node for statement in statements for node in syntax.descendants(statement) if node.type == "identifier"]
    return bool(names) and not any(script.references(name) for name in names)


def _types_only(statement: Node) -> bool:
    if b"type " not in (statement.text or b""):
        return False
    if any(child.type == "type" for child in statement.children):
        return True
    clause = next((child for child in statement.children if child.type.endswith("port_clause")), None)
    parts = [part for child in syntax.operands(clause) for part in syntax.operands(child) or [child]]
    return bool(parts) and all(syntax.text(part).startswith("type ") for part in parts)


def _script_tags(source: bytes) -> list[Import]:
    found = []

    class Tags(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            attributes = dict(attrs)
            target = attributes.get("src") or ""
            if tag == "script" and attributes.get("type") == "module" and target and "//" not in target:
                found.append(Import(target if target[0] in "./" else f"./{target}", self.getpos()[0], eager=False))

    Tags().feed(source.decode(errors="replace"))
    return found
