"""Adding one entry to a YAML file, in the style that is already there."""

from __future__ import annotations

from collections.abc import Iterator

from pathway.formats import document
from pathway.formats.document import Node
from pathway.model.edit import AddEntry


def _nodes(node: Node) -> Iterator[Node]:
    yield node
    if node.tag != "*":
        for child in node.value if isinstance(node.value, list) else node.mapping.values():
            yield from _nodes(child)


def _owner(root: Node, edit: AddEntry) -> Node | None:
    """A step is known by its first line, and a job or a `build` by the line of its key."""
    here = [node for node in _nodes(root) if node.heading.line == edit.at.line]
    return next((node for node in here if node.mapping and node.key is None), None) or next(
        (n for n in here if n.key), None
    )


def _copied(original: str, edit: AddEntry) -> str | None:
    if edit.copied_from is None:
        return edit.text
    root = document.parse(original, edit.at.path) if edit.copied_from.path == edit.at.path else Node(None, edit.at)
    for node in (node for node in _nodes(root) if node.location == edit.copied_from and node.text):
        if node.text.startswith(f"{edit.name}="):
            return "'" + node.text.partition("=")[2].replace("'", "''") + "'"
        if node.key and node.key.text == edit.name and node.end[0] == node.location.line:
            return original.split("\n")[node.location.line - 1][node.column : node.end[1]]
    return None


def add_entry(text: str, edit: AddEntry, newline: str, original: str) -> str | None:
    node, value = _owner(document.parse(text, edit.at.path), edit), _copied(original, edit)
    keys = list(edit.keys)
    while node is not None and keys and node[keys[0]]:
        node = node[keys.pop(0)]
    # What stands behind an alias is shared with other places.
    if node is None or value is None or node.tag or node.style == "flow" or (keys and keys[0] in node):
        return None
    lines = text.replace("\r\n", "\n").split("\n")
    endings = ["\r" * line.endswith("\r") for line in text.split("\n")]
    is_list = isinstance(node.value, list)
    entry = (
        f"{edit.name}={value}"
        if edit.as_line
        else f"- {edit.name}={value.strip(chr(39) + chr(34))}"
        if is_list
        else f"{edit.name}: {value}"
    )
    first, last = node.location.line - 1, _last_line(node, lines)
    if node.text and node.style == "|" and edit.as_line:
        indent, added = len(lines[last]) - len(lines[last].lstrip()), [entry]
    elif node.text and node.key is not None and first == last and (edit.as_line or node.key.text == "build"):
        # `build: .` grows into a mapping, and a one-line list into a block.
        written, indent = lines[first][node.column : node.end[1]], node.key.column + 2
        lines[first] = (lines[first][: node.column] + "|" * edit.as_line).rstrip() + lines[first][node.end[1] :]
        added = [node.text if edit.as_line else f"context: {written}", *_nested(keys, entry, edit.as_line)]
    elif node.text or (is_list and (keys or ": " in entry or " #" in entry)) or edit.name in node:
        return None
    else:
        own_keys = [child.key for child in node.mapping.values() if child.key and child.key.location.line > first]
        indent, added = (
            node.column if is_list or not own_keys else own_keys[-1].column,
            _nested(keys, entry, edit.as_line),
        )
        if keys == ["outputs"] and "steps" in node:
            last = node["steps"].heading.line - 2
    lines[last + 1 : last + 1] = [" " * indent + line for line in added]
    endings[last : last + 1] = [newline[:-1]] * len(added) + [endings[last]]
    return "\n".join(line + ending for line, ending in zip(lines, endings, strict=True))


def _nested(keys: list[str], entry: str, as_line: bool) -> list[str]:
    headings = [f"{'  ' * depth}{key}:" + " |" * (as_line and depth == len(keys) - 1) for depth, key in enumerate(keys)]
    return [*headings, "  " * len(keys) + entry]


def _last_line(node: Node, lines: list[str]) -> int:
    line, column = node.end
    index = min(line - 1, len(lines) - 1)
    index -= (
        not lines[index][:column].strip() and index >= node.location.line
    )  # a block of text ends where the next line begins
    while index >= node.location.line and not lines[index].strip():
        index -= 1
    return index
