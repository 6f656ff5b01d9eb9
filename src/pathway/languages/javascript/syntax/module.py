"""Everything that one script reads, loads into its environment, and listens on."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from pathway.formats import syntax
from pathway.formats.source import Listen, Module, Setting
from pathway.languages.javascript.syntax import reads, schemas
from pathway.languages.javascript.syntax.script import Script, literal, members
from pathway.languages.reading import usage
from pathway.languages.reading.reads import GETTER, module_of
from pathway.languages.reading.source import callee


def parse(source: bytes, path: str) -> Module:
    script = Script(source, path)
    if not any(map(script.mentions, script.table["signs"])):
        return Module()
    module = module_of(script)
    found = sorted([*module.reads, *reads.find(script), *schemas.find(script)], key=lambda read: read.line)
    errors = (node for node in syntax.descendants(script.root) if node.is_error) if script.root.has_error else ()
    suspect = (node for node in errors if not found or b".env" in (node.text or b""))
    return module._replace(
        reads=tuple(read for read in found if GETTER not in read.traits),
        getters=tuple(read for read in found if GETTER in read.traits),
        listens=tuple(_listens(script)),
        garbled_at=next(map(syntax.line, suspect), 0) if script.mentions(".env") else 0,
    )


def imported_usage(source: bytes, path: str, exported_as: str) -> usage.Usage | None:
    """How this script uses a name that it imports, or one key of it, if it does."""
    name, _, key = exported_as.partition(".")
    if name.encode() not in source or key.encode() not in source:
        return None
    script = Script(source, path)
    for token in script.tokens(name):
        if token.parent is not None and token.parent.type == "import_specifier":
            binding = syntax.field(token.parent, "alias") or token
            return usage.of_key(script, binding, key) if key else usage.of_binding(script, binding)
    return None


def spells(source: bytes, path: str, expressions: list[str]) -> bool:
    script = Script(source, path)
    return any(any(script.tokens(expression)) for expression in expressions)


def _listens(script: Script) -> Iterator[Listen]:
    for call, arguments in script.calls("listen"):
        if not arguments or "." not in callee(call):
            continue
        first = script.resolved(arguments[0])
        second = script.resolved(arguments[1]) if len(arguments) > 1 else None
        options = members(first)
        host = options.get("host") if options else second
        # Node listens on every address unless told otherwise; Fastify, on localhost.
        default = "localhost" if options and b"fastify" in script.code.lower() else ""
        unnamed = host is None or "function" in host.type
        address = Setting(None if "..." in options else default) if unnamed else _setting(script, host)
        yield Listen(_setting(script, options.get("port") or first), address, syntax.line(call))


def _setting(script: Script, node: Node | None, depth: int = 0) -> Setting:
    node = script.resolved(node)
    if node is None or depth > 8:
        return Setting()
    if (text := literal(node)) is not None:
        return Setting(text)
    if syntax.text(syntax.field(node, "object")) == "process.env" and node.type == "member_expression":
        return Setting(None, (syntax.text(syntax.field(node, "property")),))
    if callee(node) in ("Number", "parseInt", "Number.parseInt"):
        return _setting(script, next(iter(syntax.operands(syntax.field(node, "arguments"))), None), depth + 1)
    if syntax.text(syntax.field(node, "operator")) in ("||", "??"):
        first, second = (_setting(script, syntax.field(node, side), depth + 1) for side in ("left", "right"))
        return Setting(second.literal, first.variables + second.variables) if first.variables else first
    return Setting()
