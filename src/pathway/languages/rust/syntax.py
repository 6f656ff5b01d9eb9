"""Lists the modules, files and variables that a Rust file needs to compile."""

from __future__ import annotations

import re
from typing import NamedTuple

from tree_sitter import Node

from pathway.formats import syntax
from pathway.languages.reading.declared import attributes_of
from pathway.languages.reading.source import Source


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
