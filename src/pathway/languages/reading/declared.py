"""Finds the variables that a class or a struct declares for a settings library to fill."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from tree_sitter import Node

from pathway.formats import syntax
from pathway.formats.source import Read, is_variable_name
from pathway.languages.reading import usage
from pathway.languages.reading.source import Source, compact
from pathway.languages.reading.usage import Usage
from pathway.model.need import Demand

Library = dict[str, Any]


def _search(library: Library, key: str, text: str) -> re.Match[str] | None:
    return re.search(library[key], text, re.VERBOSE) if key in library else None


def of_field(library: Library, text: str, loading: Usage) -> Usage:
    """`loading` is what becomes of the program when the library reports a missing value."""
    if default := _search(library, "default", text):
        loading = usage.of_default(default[1])
    elif not _search(library, "required", text) or _search(library, "optional", text):
        loading = usage.OPTIONAL
    return loading._replace(refuses_empty=bool(_search(library, "refuses_empty", text)))


def _holders(source: Source) -> Iterator[tuple[Library, Node, str]]:
    for library in source.table.get("libraries", ()):
        if re.search(library["with"].encode(), source.code):
            for holder in dict.fromkeys(source.around(word, "holders") for word in source.search(library["find"])):
                if holder is not None:
                    yield library, holder, _written(holder)


def attributes_of(node: Node) -> bytes:
    text, earlier = b"", node.prev_named_sibling
    while earlier is not None and earlier.type in ("attribute_item", "line_comment"):
        if earlier.type == "attribute_item":
            text = (earlier.text or b"") + text
        earlier = earlier.prev_named_sibling
    return text


def _written(node: Node) -> str:
    lines = (attributes_of(node) + (node.text or b"")).split(b"\n")
    return "".join(compact(line) for line in lines if not line.lstrip().startswith((b"# ", b"//")))


def env_files(source: Source) -> Iterator[str]:
    for library, _, text in _holders(source):
        if found := _search(library, "env_file", text):
            yield found[1] or ""


def _loading(source: Source, library: Library, holder: Node, inner: tuple[Node, ...] = ()) -> tuple[Usage, str]:
    """What follows when the library cannot fill this holder, and the code that asks it to."""
    name = syntax.text(syntax.field(holder, "name"))
    for word in source.search(library["loader"].replace("<type>", name)) if "loader" in library else ():
        call = next((node for node in (word, *syntax.ancestors(word)) if node.type.startswith("call")), word)
        around = syntax.text(source.around(call, "functions") or call)
        if re.search(library.get("given", "").replace("<type>", name), around):
            if _search(library, "raises", compact(call.text)):
                return Usage(Demand.REQUIRED, library.get("at_import") or source.runs(call)), "".join(around.split())
            used = usage.of_expression(source, call)
            return Usage(used.demand, used.eager), "".join(around.split())
    for token in source.tokens(name) if library.get("nests") else ():
        outer = source.around(token, "holders")
        if outer and outer not in inner and outer != holder and token == syntax.field(token.parent, "type"):
            return _loading(source, library, outer, (*inner, holder))
    return Usage(Demand.REQUIRED), ""


def reads(source: Source) -> Iterator[Read]:
    for library, holder, text in _holders(source):
        loading, loader = _loading(source, library, holder)
        if _search(library, "renamed", text + loader) or (library.get("only_if_loaded") and not loader):
            continue
        if _search(library, "other_sources", text + loader):
            loading = usage.OPTIONAL
        prefix = _search(library, "prefix", text + loader)
        for field in _fields(source, holder):
            written = _written(field)
            alias, own = _search(library, "alias", written), _search(library, "field", written)
            if own is None:
                continue
            name = own[1] or syntax.text(syntax.field(field, "name"))
            if alias:
                name = alias[1] or ""
            elif prefix:
                name = library.get("joined", "{}{}").format(prefix[1], name)
            if is_variable_name(name):
                used = of_field(library, written, loading)
                name = name.upper() if library.get("upper_case") else name
                yield used.read(name, field, traits=frozenset(library.get("traits", ())))


def _fields(source: Source, node: Node) -> Iterator[Node]:
    for child in node.named_children:
        is_nested = syntax.text(syntax.field(child, "type")).startswith("struct")
        if child.type in source.table["fields"] and not is_nested:
            yield child
        elif child.type not in (*source.table["functions"], *source.table["holders"]):
            yield from _fields(source, child)
