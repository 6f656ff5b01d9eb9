"""What Terraform's root modules and Helm's charts ask of whoever applies them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from pathway.audit.texts import Texts
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.location import Location

_REQUIRED = re.compile(
    r"""\brequired\s+(?:"[^"]*"|\([^)]*\))\s+\(?\$?\.Values\.([\w.]+)|\.Values\.([\w.]+)\s*\|\s*required"""
)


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
