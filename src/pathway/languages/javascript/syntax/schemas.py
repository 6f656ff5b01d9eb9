"""Finds the variables that a validation schema or SvelteKit's `$env/static` declares."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from pathway.formats import syntax
from pathway.formats.source import Read, is_variable_name
from pathway.languages.javascript.syntax.script import Script, members
from pathway.languages.reading import declared, usage
from pathway.languages.reading.source import compact, parameters_of
from pathway.model.need import Demand

_OPTIONS = {"emptyStringAsUndefined": "takes-empty", "skipValidation": "skippable"}
_SOURCES = {"process.env": "process", "import.meta.env": "meta"}


def find(script: Script) -> Iterator[Read]:
    for call, arguments in script.calls("createEnv"):
        options = members(arguments[0] if arguments else None)
        source = _SOURCES.get(syntax.text(options.get("runtimeEnv")), "process")
        traits = {trait for option, trait in _OPTIONS.items() if option in options}
        for side in ("server", "client", "shared"):
            yield from _fields(script, options.get(side), call, source, {side, *traits})
    for method in ("parse", "safeParse"):
        for call, arguments in script.calls(method):
            source = _SOURCES.get(syntax.text(arguments[0]), "") if arguments else ""
            schema, transforms = _object_schema(script, call) if source or b".env." in script.code else (None, [])
            for shape in syntax.operands(syntax.field(schema, "arguments"))[:1]:
                for read in _fields(script, shape, call, source, set()):
                    if own := source or _gathered_from(script, read.name):
                        yield _as_transformed(script, read._replace(source=own), transforms)
    for library in script.table["schemas"]["calls"]:
        for call, arguments in (
            script.calls(library["name"]) if re.search(library["with"].encode(), script.code) else ()
        ):
            given = next(iter(arguments[library["position"] :]), None)
            yield from (read for read in _fields(script, given, call, "process", {"server"}) if read.name.isupper())
    for module in ("$env/static/public", "$env/static/private"):
        for token in script.tokens(module):
            statement = next((node for node in syntax.ancestors(token) if node.type == "import_statement"), token)
            for node in syntax.descendants(statement):
                if node.type == "import_specifier":
                    name = syntax.text(syntax.field(node, "name"))
                    yield Read(name, syntax.line(node), Demand.REQUIRED, module, eager=True)


def _gathered_from(script: Script, name: str) -> str:
    """Bundlers replace only whole expressions, so people gather `NAME: process.env.NAME` and parse that."""
    for spelling, source in _SOURCES.items():
        if any(node.parent is not None and node.parent.type == "pair" for node in script.tokens(f"{spelling}.{name}")):
            return source
    return ""


def _object_schema(script: Script, call: Node) -> tuple[Node | None, list[Node]]:
    """The `z.object(...)` behind a chain of refinements, and the functions that are given what it parsed."""
    node: Node | None = call
    transforms: list[Node] = []
    for _ in range(8):
        node = script.resolved(syntax.field(syntax.field(node, "function"), "object"))
        method = syntax.text(syntax.field(syntax.field(node, "function"), "property"))
        if method not in ("transform", "refine", "superRefine", "readonly", "passthrough", "strip"):
            return node if method.lower().endswith("object") else None, transforms
        transforms += syntax.operands(syntax.field(node, "arguments"))[:1] if method == "transform" else []
    return None, []


def _as_transformed(script: Script, read: Read, transforms: list[Node]) -> Read:
    """A field that the schema lets pass may still be one that the code stops without."""
    for function in transforms if read.demand is Demand.OPTIONAL and not read.default else ():
        parameter = syntax.text(next(iter(parameters_of(function)), None))
        for node in script.tokens(f"{parameter}.{read.name}", function):
            if (used := usage.of_expression(script, node)).refuses_empty and used.demand is Demand.REQUIRED:
                return read._replace(demand=Demand.REQUIRED, line=syntax.line(node), eager=False)
    return read


def _fields(script: Script, shape: Node | None, call: Node, source: str, traits: set[str]) -> Iterator[Read]:
    eager = script.runs(call)
    for name, validator in members(script.resolved(shape)).items():
        if is_variable_name(name):
            used = declared.of_field(script.table["schemas"], compact(validator.text), usage.Usage(Demand.REQUIRED))
            yield used._replace(eager=eager).read(name, validator, source, frozenset({"schema", *traits}))
