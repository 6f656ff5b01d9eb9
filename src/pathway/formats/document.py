"""YAML and JSON as nodes that keep their positions. Asking for what is not there gives an empty node."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pathway.model import limits
from pathway.model.errors import InputError, Refused
from pathway.model.location import Location


class Node:
    __slots__ = ("column", "end", "key", "location", "repeats", "size", "style", "tag", "value")

    def __init__(self, value: str | list[Node] | dict[str, Node] | None, location: Location) -> None:
        self.value = value
        self.location = location
        self.key: Node | None = None
        self.column = 0
        self.end = (location.line, 0)
        self.style = ""  # a quote, "|" or ">" for text; "flow" for a collection in brackets
        self.tag = ""
        self.size = 1
        self.repeats = False  # its key stands twice in one mapping

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> Node:
        found = self.mapping.get(key)
        return Node(None, self.location) if found is None else found

    def __contains__(self, key: str) -> bool:
        return key in self.mapping

    def __iter__(self) -> Iterator[Node]:
        """The items of a list. Anything else counts as a list of one, as most CI formats allow."""
        return iter(self.value if isinstance(self.value, list) else [self] if self else [])

    @property
    def mapping(self) -> dict[str, Node]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def texts(self) -> list[str]:
        return [item.text for item in self]

    @property
    def true(self) -> bool:
        return self.text.lower() == "true"

    @property
    def heading(self) -> Location:
        """Where its key stands."""
        return self.location if self.key is None else self.key.location

    @property
    def text_start(self) -> Location:
        return self.location.down(1) if self.style in ("|", ">") else self.location

    def holding(self, value: str | list[Node] | dict[str, Node] | None) -> Node:
        copy = Node(value, self.location)
        copy.key, copy.column, copy.end, copy.style = self.key, self.column, self.end, self.style
        return copy

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        if self.value and not self.style:
            if self.value.lower() in ("true", "false"):
                return self.true
            return int(self.value) if self.value.isdecimal() and len(self.value) < 19 else self.value
        return self.value


def overlay(base: Node, top: Node, appended: tuple[str, ...] = ()) -> Node:
    """Merge mappings key by key. Other things are replaced, but lists under an `appended` key are joined."""
    if top.tag in ("!override", "!reset") or not (base.mapping and isinstance(top.value, dict)):
        return base if not top and not top.tag else top
    merged = dict(base.mapping)
    for key, node in top.mapping.items():
        joined = key in appended and not node.tag and key in base
        merged[key] = node.holding([*base[key], *node]) if joined else overlay(base[key], node, appended)
    return base.holding(merged)


def parse(text: str, path: str) -> Node:
    return next(iter(parse_all(text, path)), Node(None, Location(path, 1)))


def is_valid(text: str) -> bool:
    """By the fast parser alone, for trying many texts."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return bool(list(YAML(typ="safe").parse(text)))
    except YAMLError:
        return False


def parse_all(text: str, path: str) -> list[Node]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        try:
            return _compose(YAML(typ="safe").parse(text), path)
        except YAMLError:
            # The fast C parser is YAML 1.1, and refuses things that every platform takes, such as [a:b].
            return _compose(YAML(typ="safe", pure=True).parse(text), path)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = str(getattr(error, "problem", None) or "a character that is not allowed").split("'")[0].strip(" ,")
        problem = "a tab, or a sign that cannot start a value" if problem == "found character" else problem
        location = Location(path, (mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))) + 1)
        raise Refused(location, f"this is not valid YAML or JSON ({problem})") from error
    except (AssertionError, ValueError, OverflowError) as error:
        raise InputError(Location(path, 1), "this is not valid YAML or JSON") from error


def _compose(events: Any, path: str) -> list[Node]:
    anchors: dict[str, tuple[Node, int]] = {}
    stack: list[tuple[Node, list[Node], str | None]] = [(Node(None, Location(path)), [], None)]
    depths: dict[int, int] = {}
    location = Location(path)
    for event in events:
        kind = type(event).__name__
        start = event.start_mark
        location = location if start.line + 1 == location.line else Location(path, start.line + 1)
        anchor = getattr(event, "anchor", None)
        if kind == "ScalarEvent":
            stack[-1][1].append(node := _scalar(event, location))
            depths.pop(id(node), None)
            if anchor:
                anchors[anchor] = (node, 0)
            continue
        if kind == "AliasEvent":
            if anchor not in anchors:
                raise Refused(location, "this alias names no anchor above it")
            target, depth = anchors[anchor]
            node, anchor = target.holding(target.value), None
            node.size, node.tag, depths[id(node)] = target.size, target.tag or "*", depth
        elif kind in ("MappingEndEvent", "SequenceEndEvent"):
            node, children, anchor = stack.pop()
            node.value = _mapping(children) if kind == "MappingEndEvent" else children
            node.size += sum(child.size for child in children)
            depths[id(node)] = 1 + max((depths.get(id(child), 0) for child in children), default=0)
            flow = node.style == "flow" or not children
            node.end = (event.end_mark.line + 1, event.end_mark.column) if flow else children[-1].end
        elif kind in ("MappingStartEvent", "SequenceStartEvent"):
            node = Node(None, location)
            node.column, node.tag, node.style = start.column, str(event.tag or ""), "flow" if event.flow_style else ""
            stack.append((node, [], anchor))
            if len(stack) <= limits.NESTING:
                continue
        else:
            continue
        if len(stack) + depths.get(id(node), 0) > limits.NESTING:
            raise InputError(location, f"it nests deeper than the limit of {limits.NESTING} levels")
        if node.size > limits.YAML_NODES:
            raise InputError(node.location, f"it expands to more than the limit of {limits.YAML_NODES} nodes")
        if anchor:
            anchors[anchor] = (node, depths.get(id(node), 0))
        stack[-1][1].append(node)
    return stack[0][1]


def _scalar(event: Any, location: Location) -> Node:
    text, style, end = event.value, event.style, event.end_mark
    node = Node(None if not style and text in ("", "~", "null") else text, location)
    node.column, node.style, node.end = event.start_mark.column, style or "", (end.line + 1, end.column)
    if event.tag:
        node.tag = str(event.tag)
    return node


def _mapping(children: list[Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    inherited: dict[str, Node] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if key.text == "<<":
            for source in value:
                inherited = source.mapping | inherited
        else:
            value.key, value.repeats = key, key.text in own and bool(key.text)
            own[key.text] = value
    return inherited | own


def with_line_feeds(text: str, path: str) -> str:
    """YAML and JSON take a bare CR for a line's end. Every offset stays as it is."""
    return text.replace("\r", "\n") if "\n" not in text and path.endswith((".yml", ".yaml", ".json")) else text
