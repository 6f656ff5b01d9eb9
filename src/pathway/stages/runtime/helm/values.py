"""A release's values, and which of them the templates mention."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from functools import reduce

from pathway.engine.releases import Release, Values
from pathway.formats import document
from pathway.formats.document import Node
from pathway.model.location import Location
from pathway.model.value import is_known
from pathway.project.files import Project
from pathway.stages.runtime.helm.chart import Chart

Key = tuple[str, ...]
_REFERENCE = re.compile(r'\.Values\b((?:\.\w+)*)|"Values"')


def from_file(project: Project, path: str) -> Values:
    return Values("--values", project.text(path), project.parsed(path, document.parse))


def from_node(node: Node) -> Values:
    return Values("--values", json.dumps(node.plain(), ensure_ascii=False), node)


def from_flag(flag: str, text: str, at: Location) -> Values:
    """One `a.b[0].c=text`. Its node ends at the first list."""
    key, _, given = text.partition("=")
    node = Node(None if "[" in key else given, at)
    for part in reversed(re.split(r"(?<!\\)\.", key.partition("[")[0])):
        node = Node({part.replace("\\", ""): node}, at)
    return Values(flag, text, node)


def merged(chart: Chart, given: Iterable[Values]) -> Node:
    return reduce(document.overlay, (values.node for values in given), chart.defaults)


def at_key(node: Node, key: Key) -> Node:
    return reduce(Node.__getitem__, key, node)


def references(text: str) -> list[Key]:
    """The empty key stands for all the values at once."""
    return [tuple(found.split(".")[1:]) for found in _REFERENCE.findall(text)]


def leaves(node: Node) -> Iterator[Node]:
    if isinstance(node.value, str):
        yield node
    for child in node.value if isinstance(node.value, list) else node.mapping.values():
        yield from leaves(child)


def mentioned(chart: Chart, release: Release) -> set[Key]:
    """Values and other files count too, since `tpl` makes a template of any text."""
    own = (chart.text(name) for name in chart.files if not name.endswith(".md"))
    texts = [*chart.templates.values(), *(text for text in own if "{{" in text), *(v.text for v in release.values)]
    found = {key for text in texts for key in references(text)} | {(key,) for key in chart.dependency_keys}
    return found | {()} if chart.borrows_templates else found


def unread(node: Node, read: set[Key], above: Key = ()) -> Iterator[tuple[Key, Node]]:
    """The shortest keys below which no template reads anything."""
    if above in read:
        return
    for name, child in node.mapping.items():
        key = (*above, name)
        if any(other[: len(key)] == key for other in read):
            yield from unread(child, read, key)
        elif is_known(name):
            yield key, child
