"""What is asked of whoever deploys: the names that Compose fills in, and the example file that should list them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pathway import rules
from pathway.audit.environments import is_compose
from pathway.engine.products import Container, Image
from pathway.engine.walk import Walk
from pathway.formats import document
from pathway.formats.document import Node
from pathway.formats.interpolation import compose_word
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.model.value import Value
from pathway.model.words import Variable
from pathway.project.files import Project
from pathway.rules import names


class Blank(NamedTuple):
    """A `${NAME}` in a Compose file."""

    name: str
    operator: str  # empty where it has neither a default nor an error
    location: Location
    pipeline: str
    service: str
    keys: tuple[str, ...]  # the way to it from its service


def compose_files(walk: Walk) -> Iterator[tuple[str, str, Node]]:
    """Each pipeline's name, with each of its files and that file's content."""
    for name in dict.fromkeys(pipeline.name for pipeline in walk.pipelines if is_compose(pipeline)):
        for path in name.split(" + "):
            with suppress(InputError):
                if path in walk.project.modes and path.endswith((".yml", ".yaml")):
                    yield name, path, walk.project.parsed(path, document.parse)


def _variables(node: Node, keys: tuple[str, ...]) -> Iterator[tuple[Variable, Location, tuple[str, ...]]]:
    for key, child in node.mapping.items():
        yield from _variables(child, (*keys, key))
    for item in node.value if isinstance(node.value, list) else ():
        yield from _variables(item, (*keys, item.text.partition("=")[0]))
    if "$" in node.text:
        yield from ((part, node.location, keys) for part in compose_word(node.text) if isinstance(part, Variable))


def is_provided(name: str) -> bool:
    """By the machine or the platform, so that nobody has to set it."""
    return names.is_a("ambient", name) or bool(re.match(rules.load("settings")["made_by_platforms"], name))


def blanks(walk: Walk) -> Iterator[Blank]:
    for pipeline, _, root in compose_files(walk):
        for service, node in root["services"].mapping.items():
            for variable, at, keys in _variables(node, ()):
                if not is_provided(variable.name):
                    yield Blank(variable.name, variable.operator.removeprefix(":"), at, pipeline, service, keys)


def examples_in(project: Project, folder: str) -> list[str]:
    found = (name for name in project.folders.get(folder, ()) if names.is_a("env_examples", name))
    return [paths.child(folder, name) for name in sorted(found, key=len)]


def examples_list(project: Project, folder: str, name: str) -> bool:
    """A name that is commented out is listed too."""
    try:
        return any(re.search(rf"(?i)\b{re.escape(name)}\b", project.text(p)) for p in examples_in(project, folder))
    except InputError:
        return True


def value_in(image: Image, container: Container, name: str) -> Value:
    """What a process in the container would get."""
    given, own = container.variables.get(name), image.variables.get(name)
    if own is not None and not own.lost and (given is None or given.lost):
        return own
    return container.unset(name) if given is None else given
