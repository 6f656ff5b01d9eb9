"""Rendered resources, each node placed at the line of the template or of the values that made it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import partial

from pathway.formats import document
from pathway.formats.document import Node
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.stages.runtime.helm import values
from pathway.stages.runtime.helm.chart import Chart

_SOURCE = re.compile(r"(?m)^---\n# Source: [^/\n]+/(.*)\n")
_LONGEST_ALIGNED = 2000


def resources(chart: Chart, manifests: str, given: Node) -> Iterator[Node]:
    """Tests are left out, since no deploy runs them."""
    parts = _SOURCE.split(manifests)
    for name, text in zip(parts[1::2], parts[2::2], strict=True):
        # Releases mostly render a template alike, from the same lines of the values.
        read = (values.at_key(given, key) for key in values.references(chart.text(name)) if key)
        sources = tuple(leaf.location for node in read for leaf in values.leaves(node))
        yield from chart.project.remember(
            chart.folder, (name, text, sources), partial(_placed, chart, name, text, given)
        )


def _placed(chart: Chart, name: str, text: str, given: Node) -> list[Node]:
    try:
        found = document.parse_all(text, "")
    except InputError:
        return []  # helm has parsed it, so it is only past one of our limits
    placer, placed = _Placer(chart, name, text, given), list[Node]()
    for resource in found:
        if resource.mapping and "test" not in resource["metadata"]["annotations"]["helm.sh/hook"].text:
            placer.place(resource)
            placed += resource["items"] or [resource]
    return placed


def _aligned(template: list[str], rendered: list[str]) -> list[int]:
    """For each rendered line, the index of the template's line. Lines with actions are known by their keys."""
    written = [line.partition("{{")[0].partition(":")[0] + ":" if "{{" in line else line for line in template]
    first = {line: index for index, line in reversed(list(enumerate(written)))}
    made = [line if line in first else line.partition(":")[0] + ":" for line in rendered]
    blocks = SequenceMatcher(None, written[:_LONGEST_ALIGNED], made[:_LONGEST_ALIGNED], False).get_matching_blocks()
    matched = {b + step: a + step for a, b, size in blocks for step in range(size)}
    found, last = [], 0
    for index, line in enumerate(made):
        last = matched.get(index, last)
        inserting = (
            at for at in range(last, min(last + 4, len(template))) if re.search("toYaml|include", template[at])
        )
        found.append(last if index in matched else first.get(line) or next(inserting, last))
    return found


class _Placer:
    def __init__(self, chart: Chart, name: str, text: str, given: Node) -> None:
        self.path = chart.origins.get(name, "")
        self.fallback = chart.location
        self.template = [line.rstrip() for line in chart.text(name).split("\n")]
        self.lines = _aligned(self.template, [line.rstrip() for line in text.split("\n")])
        self.given = given if not name.startswith("charts/") else given[name.split("/")[1]]
        self._placed: set[int] = set()

    def place(self, node: Node) -> None:
        if id(node) in self._placed:
            return
        self._placed.add(id(node))
        index = self.lines[min(node.location.line, len(self.lines)) - 1]
        source = self._value_behind(node, index) if node.text else None
        own = Location(self.path, index + 1) if self.path else self.fallback
        node.location, node.column = (source.location, source.column) if source else (own, 0)
        for child in node.value if isinstance(node.value, list) else node.mapping.values():
            self.place(child)
        if node.key is not None:
            self.place(node.key)

    def _value_behind(self, node: Node, index: int) -> Node | None:
        """The one value with this text among those that the line reads, or the `with` or `range` just above it."""
        line = self.template[index]
        if "{{" not in line or node.text in line:
            return None
        above = (text for text in self.template[max(index - 3, 0) : index] if re.search(r"\b(with|range) ", text))
        keys = values.references(line) or values.references(" ".join(above))
        read = (leaf for key in keys if key for leaf in values.leaves(values.at_key(self.given, key)))
        found = [leaf for leaf in read if leaf.text == node.text]
        alike = [leaf for leaf in found if leaf.key and node.key and leaf.key.text == node.key.text] or found
        return alike[0] if len(alike) == 1 else None
