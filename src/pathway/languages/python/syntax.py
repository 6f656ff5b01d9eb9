"""Finds what a Python module imports and where it listens."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from pathway.formats import syntax
from pathway.formats.source import Import, Listen, Module, Setting
from pathway.languages.reading import reads
from pathway.languages.reading.source import Source, arguments_of, callee

DJANGO_SETTINGS = "DJANGO_SETTINGS_MODULE"  # names a module that Django imports
# Servers that listen on 127.0.0.1 unless told otherwise: the default port, and the position of the host argument.
_SERVERS = {"uvicorn.run": ("8000", 1), "app.run": ("5000", 0)}


def imports(code: bytes) -> list[Import]:
    statements = list(re.finditer(rb"(?m)^(?:import .*|from \S+ import (?:\([^)]*\))?.*)(?<!\\)$", code))
    if len(statements) == code.count(b"import ") and DJANGO_SETTINGS.encode() not in code:
        code = code[: statements[-1].end()] if statements else b""  # no import stands in the rest
    source, found = Source(code, "python"), []
    for statement in (token.parent for token in source.tokens("import")):
        if statement is None or statement.type not in ("import_statement", "import_from_statement"):
            continue
        names = tuple(syntax.text(syntax.field(n, "name") or n) for n in statement.children_by_field_name("name"))
        line, eager = syntax.line(statement), source.runs(statement)
        module = syntax.text(syntax.field(statement, "module_name"))
        found += [Import(module, line, eager, names)] if module else [Import(name, line, eager) for name in names]
    for call, _ in source.calls("os.environ.setdefault"):
        settings = source.string(_argument(call, 1, "value"))
        if settings and source.string(_argument(call, 0, "key")) == DJANGO_SETTINGS:
            found.append(Import(settings, syntax.line(call), names=(DJANGO_SETTINGS,)))
    return found


def parse(code: bytes) -> Module:
    source = Source(code, "python")
    return reads.module_of(source)._replace(listens=tuple(_listens(source)))


def _argument(call: Node | None, position: int, keyword: str) -> Node | None:
    for index, argument in enumerate(arguments_of(call)):
        if argument.type != "keyword_argument" and index == position:
            return argument
        if argument.type == "keyword_argument" and syntax.text(syntax.field(argument, "name")) == keyword:
            return syntax.field(argument, "value")
    return None


def _listens(source: Source) -> Iterator[Listen]:
    for server, (default_port, first) in _SERVERS.items():
        for call, arguments in source.calls(server):
            if source.runs(call) and (server != "app.run" or source.mentions("Flask(")):
                host, port = _argument(call, first, "host"), _argument(call, first + 1, "port")
                spread = any("splat" in argument.type for argument in arguments)
                yield Listen(
                    _setting(source, port) if port or spread else Setting(default_port),
                    _setting(source, host) if host or spread else Setting("127.0.0.1"),
                    syntax.line(call),
                )


def _setting(source: Source, node: Node | None, depth: int = 0) -> Setting:
    if node is None or depth > 8:
        return Setting()
    if node.type == "identifier":
        values = [use.parent for use in source.tokens(syntax.text(node)) if use == syntax.field(use.parent, "left")]
        return _setting(source, syntax.field(values[0], "right"), depth + 1) if len(values) == 1 else Setting()
    if callee(node) == "int":
        return _setting(source, _argument(node, 0, ""), depth + 1)
    if callee(node).endswith(("getenv", "environ.get")) and (name := source.string(_argument(node, 0, "key"))):
        return Setting(source.string(_argument(node, 1, "default")), (name,))
    return Setting(source.string(node))
