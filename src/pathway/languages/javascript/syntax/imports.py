"""Lists the modules that a script imports."""

from __future__ import annotations

import re
from functools import lru_cache

from pathway.formats import syntax
from pathway.formats.source import Import
from pathway.languages.javascript.syntax.script import Script, code_of, literal
from pathway.languages.reading.source import arguments_of, callee

# Comments and strings are matched too, so that what stands in them is passed over.
_STATEMENT = re.compile(
    rb"""(?:import|export)(?<![\w.$].{6})\s*"""
    rb"""(?:(?P<names>(?:type\s+)?(?:[\w$]+\s*,?\s*)?(?:\*\s*(?:as\s+[\w$]+)?|\{[^{}]*\})?)\s*from\s*)?"""
    rb"""["'](?P<specifier>[^"'\n]+)["']|//.*|/\*[\s\S]*?\*/|`[^`]*`|"[^"\n]*"|'[^'\n]*'"""
)
_ONLY_TYPES = re.compile(rb"type\s+[\w{*][\s\S]*|\{(?:\s*+type\s[^,}]++,?)++\s*\}")
# Stands for imports whose targets are computed, so that any source file may be among them.
ANY_MODULE = "*"


def find(source: bytes, path: str) -> list[Import]:
    code, line, counted = code_of(source, path), 1, 0
    found = _script_tags(source) if path.endswith(".html") else []
    last = max(code.rfind(sign) for sign in (b"from '", b'from "', b"import '", b'import "'))
    for match in _STATEMENT.finditer(code, 0, code.find(b"\n", last) + 1 or len(code)) if last >= 0 else ():
        if match["specifier"] and not _ONLY_TYPES.fullmatch((match["names"] or b"").strip()):
            line, counted = line + code.count(b"\n", counted, match.start()), match.start()
            found.append(Import(match["specifier"].decode(errors="replace"), line))
    script = Script(source, path)
    for call in (call for function in (r"require\(", r"import\(") for call in script.search(function)):
        if callee(call) in ("require", "import") and (arguments := arguments_of(call)):
            found.append(Import(literal(arguments[0]) or ANY_MODULE, syntax.line(call), script.runs(call)))
    if b"import.meta.glob" in code or b"require.context" in code or b"new Worker(" in code:
        found.append(Import(ANY_MODULE, 1, eager=False))
    return found


@lru_cache(maxsize=4096)
def is_erased(source: bytes, path: str, line: int) -> bool:
    """Whether TypeScript drops the import on this line, because it uses none of its names as a value."""
    if not path.endswith((".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")):
        return False
    text = b"\n".join(source.split(b"\n")[line - 1 :])
    clause = re.match(rb"import ([\w\s{},*$]+?) from", text)
    body = text.partition(b"\n")[2]
    for name in re.findall(rb"[\w$]+", clause[1]) if clause else ():
        if name + b"(" in text or name + b"." in body or any(b" <" + name + end in text for end in (b" ", b">", b"\n")):
            return False  # a plain use as a value, which spares parsing the file
    script = Script(source, path)
    statements = [s for s in script.root.children if s.type == "import_statement" and syntax.line(s) == line]
    names = [node for statement in statements for node in syntax.descendants(statement) if node.type == "identifier"]
    return bool(names) and not any(script.references(name) for name in names)


def _script_tags(source: bytes) -> list[Import]:
    from html.parser import HTMLParser

    found = []

    class Tags(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            attributes = dict(attrs)
            target = attributes.get("src") or ""
            if tag == "script" and attributes.get("type") == "module" and target and "//" not in target:
                found.append(Import(target if target[0] in "./" else f"./{target}", self.getpos()[0], eager=False))

    Tags().feed(source.decode(errors="replace"))
    return found
