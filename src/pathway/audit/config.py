"""`pathway.yaml`, checked against its schema."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from pathway import rules
from pathway.formats import document
from pathway.formats.document import Node
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.model.resemblance import closest
from pathway.project.files import Project
from pathway.rules.catalogue import catalogue

NAME = "pathway.yaml"
_UNITS = {"s": 1, "m": 60, "h": 3600}


def seconds(duration: str) -> float:
    """`90`, `90s`, `4m` or `1.5h`."""
    return float(duration.rstrip("smh")) * _UNITS.get(duration[-1], 1)


class Config:
    def __init__(self, root: Node | None = None) -> None:
        self.root = root or Node(None, Location(NAME))
        self.services = self.root["services"].mapping

    def service(self, name: str) -> Node:
        return self.root["services"][name]

    def names(self, kind: str, service: str) -> list[str]:
        """The `required`, `optional` or `external` names that hold for a service."""
        return [*self.root[kind].texts, *self.service(service)[kind].texts]


def load(project: Project) -> Config:
    if NAME not in project.modes and not project.ignored_mode(NAME):
        return Config()
    root = project.parsed(NAME, document.parse)
    problems = sorted(_problems(root)) if root else []
    if problems:
        raise InputError(problems[0][0], problems[0][1] + "".join(f"\n{at}: {text}" for at, text in problems[1:10]))
    return Config(root)


def _suggestion(word: str, known: Any) -> str:
    close = closest(word, known)
    return f"Did you mean {close}?" if close else f"Use one of: {', '.join(known)}."


def _problems(root: Node) -> Iterator[tuple[Location, str]]:
    from jsonschema import Draft202012Validator

    schema = json.loads((rules.folder() / "pathway.schema.json").read_text(encoding="utf-8"))
    for error in Draft202012Validator(schema).iter_errors(root.plain()):
        node = root
        for step in error.absolute_path:
            node = list(node)[step] if isinstance(step, int) else node[step]
        place = ".".join(map(str, error.absolute_path)) or "the file"
        own: Any = error.schema
        if error.validator == "additionalProperties":
            for key in node.mapping.keys() - own["properties"].keys():
                yield node[key].heading, f"{key} is not a key of {place}. {_suggestion(key, own['properties'])}"
        elif error.validator == "enum":
            yield node.location, f"{place} is not known. {_suggestion(node.text, list(map(str, own['enum'])))}"
        elif error.validator == "required":
            yield node.location, f"in {place}, {error.message}"
        else:
            # jsonschema's own message quotes what was written, which may be a value.
            yield node.heading, f"{place} should be {own.get('title') or own.get('type')}"
    for entry in root["ignore"]:
        if entry["rule"].text and entry["rule"].text not in catalogue():
            yield (
                entry["rule"].location,
                f"there is no rule {entry['rule'].text}. {_suggestion(entry['rule'].text, catalogue())}",
            )
