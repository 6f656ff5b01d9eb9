"""The functions that container definitions are usually put together with. Any other gives an unknown value."""

from __future__ import annotations

import re
from collections.abc import Callable

from pathway.formats import document
from pathway.formats.document import Node
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.model.value import is_known
from pathway.stages.terraform import values
from pathway.stages.terraform.budget import check_size
from pathway.stages.terraform.values import UNKNOWN, is_settled, unknown


def decoded(node: Node) -> Node:
    """What a JSON or YAML text holds, on the lines where that text stands."""
    if isinstance(node.value, list | dict) or node.text == UNKNOWN:
        return node
    try:
        return document.parse("\n" * max(node.location.line - 1, 0) + node.text.replace("\t", " "), node.location.path)
    except InputError:
        return unknown(node.location)


def _merge(at: Location, *maps: Node) -> Node:
    return Node(
        {key: node for item in maps for key, node in ({UNKNOWN: item} if item.text else item.mapping).items()}, at
    )


def _flatten(at: Location, *lists: Node) -> Node:
    return Node(
        [
            leaf
            for node in lists
            for item in node
            for leaf in (_flatten(at, item) if isinstance(item.value, list) else [item])
        ],
        at,
    )


def _as_set(at: Location, items: Node) -> Node:
    node = Node(list(items), at)
    node.tag = "set"
    return node


def _lookup(at: Location, table: Node, key: Node, *default: Node) -> Node:
    if key.text in table or (is_settled(table) and is_known(key.text) and default):
        return table.mapping.get(key.text) or default[0] if default else table[key.text]
    return unknown(at)


def _first_given(at: Location, *choices: Node) -> Node:
    return next((choice for choice in choices if choice and choice.value != ""), unknown(at))


def _format(at: Location, template: Node, *arguments: Node) -> Node:
    pending = iter(arguments)
    return values.text(re.sub(r"%[sdv]", lambda _: next(pending, unknown(at)).text, template.text), at)


def _join(at: Location, glue: Node, items: Node) -> Node:
    check_size(at, characters=len(glue.text) * (len(items.texts) - 1))
    return values.text(glue.text.join(items.texts), at)


def _length(at: Location, node: Node) -> Node:
    return Node(str(len(node.value or ())), at) if is_settled(node) else unknown(at)


def _same(_: Location, node: Node) -> Node:
    return node


FUNCTIONS: dict[str, Callable[..., Node]] = {
    **dict.fromkeys(("jsonencode", "tolist", "tomap", "sensitive", "nonsensitive", "distinct", "compact"), _same),
    **dict.fromkeys(("jsondecode", "yamldecode"), lambda _, node: decoded(node)),
    **dict.fromkeys(("coalesce", "try"), _first_given),
    "concat": lambda at, *lists: Node([item for node in lists for item in node], at),
    "flatten": _flatten,
    "format": _format,
    "join": _join,
    "keys": lambda at, table: Node([key for key, _ in values.pairs(table)] if not table.text else [table], at),
    "length": _length,
    "lookup": _lookup,
    "lower": lambda at, node: values.text(node.text.lower(), node.location),
    "merge": _merge,
    "tonumber": lambda _, node: Node(node.text, node.location),
    "toset": _as_set,
    "tostring": lambda _, node: values.text(node.text, node.location),
    "upper": lambda _, node: values.text(node.text.upper(), node.location) if is_known(node.text) else node,
    "values": lambda at, table: Node(list(table.mapping.values()) if not table.text else [table], at),
}
