"""Holding a document against the shape that its tool demands. The shapes are tables in `rules/shapes/`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pathway.formats.document import Node
from pathway.model.edit import Substitute
from pathway.model.errors import Incomplete, Refused
from pathway.model.resemblance import closest

Shape = Mapping[str, Any]
_NUMBER = re.compile(r"[-+]?(\d[\d_]*(\.\d*)?([eE][-+]?\d+)?|\.\d+|0x[\da-fA-F]+)")
_FIELDS_FOR: dict[type, tuple[str, ...]] = {dict: ("keys", "others"), list: ("items",)}
_WORDS = {"string": "text", "number": "a number", "boolean": "true or false"}


def kind_of(node: Node, *, old_yaml: bool = False) -> str:
    """What a YAML reader makes of a plain value. Version 1.1 has more ways to say true and false."""
    if node.style or node.tag.startswith("tag:"):
        return "string"
    spellings = ("true", "false", *(("yes", "no", "on", "off", "y", "n") if old_yaml else ()))
    is_boolean = any(node.text in (word, word.upper(), word.title()) for word in spellings)
    return "boolean" if is_boolean else "number" if _NUMBER.fullmatch(node.text) else "string"


@dataclass
class Checker:
    shapes: Mapping[str, Shape]
    is_computed: Callable[[Node], bool] = lambda _: False  # it is filled in later, and may become anything
    is_extension: Callable[[str], bool] = lambda _: False
    on_text: Callable[[Node, Sequence[str]], Iterator[Refused]] = lambda *_: iter(())
    old_yaml: bool = False
    takes_null: bool = True
    null_is_text: bool = False  # it will do wherever a plain value does
    takes_repeats: bool = False
    doubts_new_keys: bool = False

    @cached_property
    def _every_key(self) -> frozenset[str]:
        return frozenset(key for shape in self.shapes.values() for key in shape.get("keys", ()))

    def refusals(self, node: Node, name: str, label: str, contexts: Sequence[str] = ()) -> list[Refused]:
        shape = self.shapes[name]
        contexts = (*contexts, *shape.get("contexts", ()))
        found = list(self.on_text(node, contexts)) if node.text and "any_of" not in shape else []
        if (self.is_computed(node) and "any_of" not in shape) or not shape.keys() - {"contexts", "nullable"}:
            return found
        if node.tag in ("!reset", "!override") or (not node and (self.takes_null or shape.get("nullable"))):
            return []
        if not node and self.null_is_text and self._takes_text(name):
            return []
        if "any_of" in shape:
            return self._closest(node, shape["any_of"], label, contexts)
        if isinstance(node.value, dict) and shape.keys() & {"keys", "others"}:
            return self._mapping(node, shape, label, contexts)
        if isinstance(node.value, list) and "items" in shape:
            return [
                error for item in node for error in self.refusals(item, shape["items"], f"an item of {label}", contexts)
            ]
        if isinstance(node.value, str) and kind_of(node, old_yaml=self.old_yaml) in shape.get("scalar", ()):
            return found
        return [self._wrong_kind(node, shape, label)]

    def _takes_text(self, name: str) -> bool:
        return "scalar" in self.shapes[name] or any(map(self._takes_text, self.shapes[name].get("any_of", ())))

    def _closest(self, node: Node, choices: Sequence[str], label: str, contexts: Sequence[str]) -> list[Refused]:
        """The complaints of the choice that the author most likely meant."""

        def distance(choice: str) -> int:
            shape = self.shapes[choice]
            fitting = {"any_of", *_FIELDS_FOR.get(type(node.value), ("scalar",))}
            strangers = 0 if "others" in shape else len(node.mapping.keys() - shape.get("keys", node.mapping).keys())
            return strangers if shape.keys() & fitting else 1000

        outcomes = []
        for choice in sorted(choices, key=distance):
            outcomes.append(self.refusals(node, choice, label, contexts))
            if not outcomes[-1] and distance(choice) == min(map(distance, choices)):
                return []
        return outcomes[0]

    def _mapping(self, node: Node, shape: Shape, label: str, contexts: Sequence[str]) -> list[Refused]:
        keys, found = shape.get("keys", {}), []
        lacking = [key for key in shape.get("required", ()) if key not in node]
        for key, value in node.mapping.items():
            if value.repeats and not self.takes_repeats:
                found.append(Refused(value.heading, f"{label} has {key} twice", "merge the two"))
            if self.is_extension(key) or (value.key is not None and self.is_computed(value.key)):
                lacking = [] if not self.is_extension(key) else lacking
                is_free = "others" in shape and not keys and not self.is_extension(key) and value.text
                found += self.refusals(value, shape["others"], key, contexts) if is_free else ()
            elif key in keys or "others" in shape:
                found += self.refusals(value, keys.get(key) or shape["others"], key, contexts)
            elif near := closest(key, keys.keys() - node.mapping.keys()):
                edit = Substitute(value.heading, key, near, value.key.column if value.key else None)
                found.append(Refused(value.heading, f"{label} has no field {key}", f"write {near}", (edit,)))
                lacking = [name for name in lacking if name != near]
            elif key in self._every_key or not re.fullmatch(r"[A-Za-z$<][\w.<-]*", key):
                # A key that the table has nowhere may be newer than the table. This one is only out of place.
                found.append(Refused(value.heading, f"{label} has no field {key}", "move it, or mend its indentation"))
            elif self.doubts_new_keys:
                begun = [other for other in keys if other.replace("-", "").startswith(re.sub("[-_]", "", key.lower()))]
                edits = tuple(Substitute(value.heading, key, other) for other in begun if len(begun) == 1)
                found.append(Refused(value.heading, f"{label} has no field {key}", "name one that it has", edits))
                found[-1].guess = "it may be newer than the audit"
        return found + [Incomplete(node.heading, f"{label} lacks {key}", f"add {key}") for key in lacking]

    def _wrong_kind(self, node: Node, shape: Shape, label: str) -> Refused:
        wanted = ["a mapping"] if shape.keys() & {"keys", "others"} else []
        if "items" in shape:
            wanted.append("a list")
        wanted += [_WORDS[kind] for kind in shape.get("scalar", ())[:2]]
        reason = f"{label} has to be {' or '.join(wanted) or 'empty'}"
        if node.text and "string" in shape.get("scalar", ()):
            edit = Substitute(node.location, node.text, f'"{node.text}"', column=node.column)
            return Refused(
                node.location,
                f"{reason}, and reads as {_WORDS[kind_of(node, old_yaml=self.old_yaml)]}",
                "put it in quotes",
                (edit,),
            )
        if not node and node.key:
            return Refused(node.heading, f"{reason}, and is empty", "fill it in, or take it out")
        return Refused(node.location if node.text else node.heading, reason)
