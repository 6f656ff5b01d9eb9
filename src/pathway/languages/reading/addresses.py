"""Finds where a file's servers listen, as far as the file shows it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from tree_sitter import Node

from pathway.formats import syntax
from pathway.formats.source import Listen, Setting
from pathway.languages.reading.source import Source, arguments_of, compact, pattern

_DEEPEST = 8


def listens(source: Source) -> Iterator[Listen]:
    """What may open a port in a way that is not read gives a Listen of which nothing is known."""
    if "may_listen" not in source.table:
        return
    if "main_returns_errors" in source.table and not source.is_parsed:  # so `main` does not reach this file
        if found := re.search(source.table["may_listen"].encode(), source.code):
            yield Listen(Setting(), Setting(), source.code.count(b"\n", 0, found.start()) + 1)
        return
    for call in source.search(source.table["may_listen"]):
        text = compact(call.text)
        servers = (each for each in source.table["servers"] if source.mentions(each.get("with", "")))
        server = next((each for each in servers if pattern(each["text"]).match(text)), None)
        if server is not None and server.get("adds_nothing"):
            continue
        if server is not None and (server.get("anywhere") or source.runs(call, past_exits=True)):
            yield Listen(*_address(source, server, call), syntax.line(call))
        elif "main_returns_errors" in source.table:
            yield Listen(Setting(), Setting(), syntax.line(call))


def _address(source: Source, server: dict[str, Any], call: Node) -> tuple[Setting, Setting]:
    """The port and the host."""
    if "address" in server:
        values = _values(source, _argument(source, call, *server["address"]) or "", call)
        matches = (pattern(form).match(values[0]) for form in source.table["addresses"] if len(values) == 1)
        found = next(filter(None, matches), None)
        if found is None:
            return Setting(), Setting()
        return setting(source, found["port"], call), Setting(found["host"].replace(",", "."))
    parts = []
    for part in ("port", "host"):
        if written := _argument(source, call, *server[part]):
            parts.append(setting(source, written, call))
        else:
            parts.append(Setting(server.get(f"default_{part}") if written is None else None))
    return parts[0], parts[1]


def _argument(source: Source, call: Node, position: int, keyword: str) -> str | None:
    """Its text. None where it is left out, and empty where a spread may hold it."""
    given = arguments_of(call) or syntax.operands(syntax.field(call, "body"))
    first = source.values_of(compact(given[0].text), call) if given else []
    options = next((node for node in (*given[:1], *first) if node.type == "object"), None)
    texts = [compact(node.text) for node in (syntax.operands(options) if options else given)]
    for index, text in enumerate(texts):
        named = re.match(r"(\w+)[=:](?![=:>])", text)
        if named and named[1] == keyword:
            return text[named.end() :]
        if text == keyword if options else index == position and not named and not source.says("is_no_address", text):
            return text
    return "" if any(text.startswith(("...", "*")) for text in texts) else None


def _values(source: Source, text: str, near: Node, depth: int = 0) -> list[str]:
    nodes = source.values_of(text.removeprefix("&"), near) if depth < _DEEPEST else []
    return [value for node in nodes for value in _values(source, compact(node.text), near, depth + 1)] or [text]


def setting(source: Source, text: str, near: Node, depth: int = 0) -> Setting:
    """A port or a host, from an expression such as `Number(process.env.PORT || 3000)`."""
    if found := re.fullmatch(r'"([^"{$]*)"|(\d+)', text):
        return Setting(found[1] or found[2] or "")
    if depth > _DEEPEST:
        return Setting()
    if found := pattern(source.table["variable"]).fullmatch(text):
        return Setting(
            setting(source, found.groupdict().get("default") or "", near, depth + 1).literal, (found["name"],)
        )
    if found := pattern(source.table["converts"]).fullmatch(text):
        return setting(source, next(filter(None, found.groups())), near, depth + 1)
    choices = re.split(r"\|\||\?\?", text, maxsplit=1)
    if len(choices) == 1:
        choices = [compact(node.text) for node in source.values_of(text, near)]
        if len(choices) != 1 and not (len(choices) == 2 and source.mentions(f'if {text} == ""')):
            return Setting()
    first, *others = (setting(source, choice, near, depth + 1) for choice in choices)
    return Setting(others[0].literal, first.variables + others[0].variables) if others and first.variables else first


def written_setting(code: bytes, language: str, expression: str) -> Setting:
    source = Source(code, language)
    return setting(source, compact(expression.encode()), source.root)
