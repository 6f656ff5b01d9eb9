"""The address that a Go server is given, as far as one function shows it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from pathway import rules
from pathway.formats import syntax
from pathway.formats.source import Listen, Setting, is_variable_name
from pathway.languages.reading.source import Source, arguments_of

_LISTENERS = {"http.ListenAndServe": 0, "http.ListenAndServeTLS": 0, "net.Listen": 1, "tls.Listen": 1}
MAY_LISTEN = r"\.(?:(?:Run|RunTLS|Start\w*|Listen\w*|Spin|Execute\w*)\(|Server\{(?<=http\.Server\{))"
_DEEPEST = 4


def string_of(node: Node | None) -> str | None:
    return syntax.text(node)[1:-1] if node is not None and node.type.endswith("string_literal") else None


def listens(source: Source) -> Iterator[Listen]:
    """What may open a port in a way that is not read here gives a Listen of which nothing is known."""
    for node in source.search(MAY_LISTEN):
        name, line = syntax.text(node.child(0)) if node.children else "", syntax.line(node)
        function = next((up for up in syntax.ancestors(node) if up.parent == source.root), node)
        if name.endswith(".ListenAndServe") and name not in _LISTENERS and b"http.Server{" in (function.text or b""):
            continue
        around = (up for up in syntax.ancestors(node) if up.type == "func_literal" and up.parent)
        is_sure = all(up.parent and source.context(up.parent)[0].type == "go_statement" for up in around)
        address = _address_given(node, name, source)
        if address and is_sure and function in source.reached and not source.is_conditional(node):
            host, port = _address(address, function, source.root, 0)
            yield Listen(port, host, line)
        else:
            yield Listen(Setting(), Setting(), line)


def _address_given(node: Node, name: str, source: Source) -> Node | None:
    if name == "http.Server":
        pairs = (syntax.operands(pair) for pair in syntax.operands(syntax.field(node, "body")))
        return next((pair[-1].children[0] for pair in pairs if pair and syntax.text(pair[0]) == "Addr"), None)
    arguments = arguments_of(node)
    if name in _LISTENERS:
        return next(iter(arguments[_LISTENERS[name] :]), None)
    methods = [method for package, method in rules.load("go")["listens"].items() if source.mentions(f'"{package}')]
    return arguments[0] if len(arguments) == 1 and name.rpartition(".")[2] in methods else None


def _address(node: Node, function: Node, root: Node, depth: int) -> tuple[Setting, Setting]:
    arguments, text = arguments_of(node), string_of(node)
    if text is not None and ":" in text:
        host, _, port = text.rpartition(":")
        return Setting(host), Setting(port)
    if node.type == "binary_expression" and (head := string_of(node.children[0]) or "").endswith(":"):
        return Setting(head[:-1]), _setting(node.children[-1], function, root, depth)
    is_formatted = syntax.text(node).startswith("fmt.Sprintf(") and len(arguments) == 2
    if is_formatted and (form := re.fullmatch(r"([^%]*):%[sdv]", string_of(arguments[0]) or "")):
        return Setting(form[1]), _setting(arguments[1], function, root, depth)
    values = _assigned(node, function, root) if depth < _DEEPEST else []
    return _address(values[0], function, root, depth + 1) if len(values) == 1 else (Setting(), Setting())


def _setting(node: Node, function: Node, root: Node, depth: int) -> Setting:
    texts = [string_of(argument) for argument in arguments_of(node)]
    if node.type == "int_literal" or string_of(node):
        return Setting(string_of(node) or syntax.text(node))
    if texts and texts[0] and is_variable_name(texts[0]) and "env" in syntax.text(node.children[0]).lower():
        return Setting(texts[1] if len(texts) == 2 else None, (texts[0],))
    values = _assigned(node, function, root) if depth < _DEEPEST else []
    settings = [_setting(value, function, root, depth + 1) for value in values]
    if len(settings) == 2 and settings[0].variables and f'if {syntax.text(node)} == ""' in syntax.text(function):
        return Setting(settings[1].literal, (*settings[0].variables, *settings[1].variables))
    return settings[0] if len(settings) == 1 else Setting()


def _assigned(name: Node, function: Node, root: Node) -> list[Node]:
    """Every value that the name is given in this function, or as a constant of the file."""
    word, body = syntax.text(name), syntax.text(function)
    if name.type != "identifier" or f"&{word}" in body:
        return []
    scopes = [function, *(node for node in root.children if node.type == "const_declaration")]
    parameters = syntax.text(syntax.field(function, "parameters"))
    if re.search(rf"\b{word}\b", parameters):
        return []
    for scope in scopes:
        values = []
        for node in syntax.descendants(scope):
            left = syntax.field(node, "name" if node.type.endswith("_spec") else "left")
            right = syntax.field(node, "value" if node.type.endswith("_spec") else "right")
            if node.type != "binary_expression" and right is not None and word in syntax.text(left).split(", "):
                values.append(right.children[0] if syntax.text(left) == word and right.children else right)
        if values:
            is_declared = scope is not function or re.search(rf"\b{word} :=|(var|const) {word}\b", body)
            return values if is_declared else []
    return []
