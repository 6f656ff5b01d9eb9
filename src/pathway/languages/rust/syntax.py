"""What a Rust file needs to be compiled, and what its functions read, call and listen on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from pathway.formats import syntax
from pathway.formats.source import Listen, Setting
from pathway.languages.reading.declared import attributes_of
from pathway.languages.reading.source import Source, arguments_of, callee

_ADDRESSES = (
    r'"(?P<host>[\w.:\[\]]*):(?P<port>\d+)"',
    r'\("(?P<host>[\w.:]*)", ?(?P<port>\w+)\)',
    r"\(\[(?P<host>\d+(, ?\d+){3})\], ?(?P<port>\w+)\)",
    r'format!\("(?P<host>[\w.:\[\]]*):\{(?:\}", ?)?(?P<port>\w+)(?:\}")?\)',
)


class Unit(NamedTuple):
    """Each with its line. What stands under a #[cfg] is left out."""

    modules: list[tuple[str, int]]
    files: list[tuple[str, int, bool]]  # with whether the path starts at the file's folder, and not the package's
    variables: list[tuple[str, int]]


def source_of(text: str) -> Source:
    """Without the tests at its end."""
    return Source(re.split(r"\n#\[cfg\(test\)\]\s*mod \w+ \{(?:\n .*|\n)*\}\s*\Z", text)[0].encode(), "rust")


def _is_always_compiled(node: Node) -> bool:
    for part in (node, *syntax.ancestors(node)):
        is_switched = any(
            each.type == "inner_attribute_item" and b"cfg(" in (each.text or b"") for each in part.children
        )
        if is_switched or re.search(rb"#\[\s*(cfg\b|path\b|(\w+::)?test\b|cfg_attr.*path)", attributes_of(part)):
            return False
    return True


def parse_unit(text: str, path: str) -> Unit:
    unit = Unit([], [], [])
    for node in filter(
        _is_always_compiled, source_of(text).search(r"mod [\w#]+;|(?:include_str|include_bytes|env|migrate)!")
    ):
        if node.type == "mod_item":
            around = [syntax.field(each, "name") for each in (node, *syntax.ancestors(node)) if each.type == "mod_item"]
            names = [syntax.text(name).removeprefix("r#") for name in reversed(around)]
            unit.modules.append(("/".join(names), syntax.line(node)))
        elif found := re.fullmatch(r'([\w:]+)!\(\s*(?:"([^"\\]*)",?)?\s*\)', syntax.text(node)):
            if found[1] in ("include_str", "include_bytes") and found[2]:
                unit.files.append((found[2], syntax.line(node), True))
            elif found[1] == "sqlx::migrate":
                unit.files.append((found[2] or "migrations", syntax.line(node), False))
            elif found[1] == "env" and found[2]:
                unit.variables.append((found[2], syntax.line(node)))
    return unit


def listens(source: Source) -> Iterator[Listen]:
    for call in source.search(r"(?i)\b(?:bind\w*|run|serve|launch|listen)\("):
        name, function = callee(call), source.around(call, "functions")
        if not _is_always_compiled(call):
            continue
        is_sure = function is not None and function in source.reached and not source.is_conditional(call)
        if function and is_sure and _binds(name) and arguments_of(call):
            yield _listen(arguments_of(call)[0], function)
        elif _binds(name) or (re.search(r"(?i)\b(serve|launch|listen|bind_\w+)$", name) and name != "axum::serve"):
            yield Listen(Setting(), Setting(), syntax.line(call))


def _binds(name: str) -> bool:
    method = name.rpartition(".")[2].strip()
    chains = {"bind": "HttpServer::new", "run": "warp::serve", "serve": "Server::builder"}
    return name.endswith(("TcpListener::bind", "Server::bind")) or (method in chains and chains[method] in name)


def _bound_to(name: str, function: Node) -> str:
    """The one value that a `let` gives the name; else the name itself."""
    lets = (each for each in syntax.descendants(function) if each.type == "let_declaration")
    values = [each for each in lets if syntax.text(syntax.field(each, "pattern")) == name]
    is_fixed = len(values) == 1 and not syntax.text(values[0]).startswith("let mut")
    return syntax.text(syntax.field(values[0], "value")) if is_fixed else name


def _listen(argument: Node, function: Node) -> Listen:
    text = re.sub(r"^(std::net::)?SocketAddr::from\(", "", _bound_to(syntax.text(argument).removeprefix("&"), function))
    found = next(filter(None, (re.match(pattern, text) for pattern in _ADDRESSES)), None)
    if found is None:
        return Listen(Setting(), Setting(), syntax.line(argument))
    port = _bound_to(found["port"], function)
    variable = re.match(r'(?:std::)?env::var\("(\w+)"\)(?:\s*\.unwrap_or(?:_else)?\((?:\|_\| )?"(\d+)")?', port)
    setting = Setting(variable[2], (variable[1],)) if variable else Setting(port if port.isdecimal() else None)
    return Listen(setting, Setting(re.sub(r", ?", ".", found["host"])), syntax.line(argument))
