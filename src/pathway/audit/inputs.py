"""What Terraform's root modules and Helm's charts ask of whoever applies them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from pathway.audit.texts import Texts
from pathway.formats import document
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.location import Location

_REQUIRED = re.compile(
    r"""\brequired\s+(?:"[^"]*"|\([^)]*\))\s+\(?\$?\.Values\.([\w.]+)|\.Values\.([\w.]+)\s*\|\s*required"""
)


def keys_of(node: Node, above: str = "") -> Iterator[tuple[str, Node]]:
    """Each leaf of a file of values, by its dotted key."""
    for key, child in node.mapping.items():
        yield from keys_of(child, f"{above}{key}.") if child.mapping else [(f"{above}{key}", child)]


def documents(texts: Texts, path: str) -> list[Node]:
    with suppress(InputError):
        if path in texts.project.modes and path.endswith((".yml", ".yaml", ".json")):
            return texts.project.parsed(path, document.parse_all)
    return []


def given_in(texts: Texts, path: str) -> set[str]:
    """What a .tfvars file or a file of values sets."""
    if path.endswith(".tfvars"):
        return set(re.findall(r"(?m)^([\w-]+)\s*=", texts.text(path)))
    return {key for root in documents(texts, path) for key, node in keys_of(root) if node.value}


def terraform_inputs(texts: Texts) -> Iterator[tuple[str, Location]]:
    """The variables with no default."""
    files = [path for path in texts.wiring if path.endswith(".tf")]
    sources = ((path, found) for path in files for found in re.findall(r'source\s*=\s*"(\.[^"]*)"', texts.text(path)))
    called = {paths.relative_to(paths.parent(path), source) for path, source in sources}
    for path in files:
        if paths.parent(path) not in called and "variable" in texts.text(path):
            from pathway.formats import hcl

            with suppress(InputError):
                declared = texts.project.parsed(path, hcl.parse)["variable"].mapping
                yield from ((name, node.location) for name, node in declared.items() if "default" not in node)


def helm_inputs(texts: Texts) -> Iterator[tuple[str, Location, bool]]:
    """The values that a template calls `required`, each with whether it does so under no condition."""
    for path in (path for path in texts.wiring if "templates/" in path):
        depth = 0
        for at, line in texts.lines(path):
            depth += len(re.findall(r"\{\{-?\s*(?:if|with|range|define)\b", line))
            yield from ((first or second, at, not depth) for first, second in _REQUIRED.findall(line))
            depth -= len(re.findall(r"\{\{-?\s*end\b", line))
