"""The parts of a YAML or JSON document that may be shown: keys, punctuation, references, and its scripts' structure."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pathway.model import looks
from pathway.privacy.code import Span, expressions, matches, shell, within
from pathway.rules import names

# An item such as `NAME=a: b` is a mapping to YAML, and its key is no name.
_KEY = re.compile(r"""["']?[\w.:@/$<-]+["']?""")
_COLON = re.compile(r"\s*:")
# Padding ends an encoded value, so a name is one only if something else follows its sign.
_ASSIGNED = r"""(?m)^[ "']*[A-Z_][A-Z0-9_]*=(?=[^=\s"'])"""
_REFERENCE = r"\$\{[A-Z_][A-Z0-9_]*(?:\}|:?[-?+])"


@dataclass
class _Collection:
    is_mapping: bool
    children: int = 0
    key: str = ""


def document(text: str) -> Iterator[Span]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        # Events, because a composed document has dropped its repeated keys.
        events = list(YAML(typ="safe", pure=True).parse(text.replace("\t", " ")))
    except (YAMLError, AssertionError, ValueError, OverflowError):
        return
    stack, read_to = [_Collection(is_mapping=False)], 0
    for event in events:
        kind, start, end = type(event).__name__, event.start_mark.index, event.end_mark.index
        if kind in ("MappingStartEvent", "SequenceStartEvent"):
            stack[-1].children += 1
            stack.append(_Collection(kind == "MappingStartEvent"))
        elif kind in ("MappingEndEvent", "SequenceEndEvent"):
            stack.pop()
        elif kind in ("ScalarEvent", "AliasEvent"):
            yield from within(text, read_to, start, _punctuation)
            read_to, owner = end, stack[-1]
            owner.children += 1
            if owner.is_mapping and owner.children % 2:
                owner.key = getattr(event, "value", "")
                yield from [(start, end)] if _KEY.fullmatch(text, start, end) and _COLON.match(text, end) else []
            elif kind == "ScalarEvent":
                yield from _scalar(text, event, stack)
    yield from within(text, read_to, len(text), _punctuation)


def _punctuation(text: str) -> Iterator[Span]:
    return (found.span() for found in re.finditer(r"#.*|([-:,\[\]{}])", text) if found[1])


def _scalar(text: str, event: Any, stack: list[_Collection]) -> Iterator[Span]:
    start, end = event.start_mark.index, event.end_mark.index
    if event.anchor or text.startswith("!", start):
        return
    if event.style in ("|", ">"):
        yield start, start + 1
        start = text.find("\n", start, end) + 1 or end
    elif event.style:
        yield from ((start, start + 1), (end - 1, end))
        start, end = start + 1, end - 1
    keys, written = [owner.key for owner in stack if owner.is_mapping], text[start:end]
    is_data = any(names.is_a("value_keys", key) for key in keys)
    is_script = any(names.is_a("script_keys", key) for key in keys[-1:]) or keys[:-1] == ["scripts"]
    if is_script and not is_data and (event.style == "|" or written.split() == event.value.split()):
        folded = written if event.style == "|" else written.replace("\n", " ")
        yield from ((start + first, start + last) for first, last in shell(folded))
    elif (keys[-1:] == ["uses"] and not is_data) or _is_locator(keys, written):
        yield start, end
    else:
        yield from within(text, start, end, expressions)
        yield from within(text, start, end, lambda value: matches(_REFERENCE, value))
        if not stack[-1].is_mapping or keys[-1:] == ["build-args"]:
            yield from within(text, start, end, lambda value: matches(_ASSIGNED, value))


def _is_locator(keys: list[str], text: str) -> bool:
    """Whether it is a version, a path, a port or a host that is no variable's value."""
    if not keys or not names.is_a("locator_keys", keys[-1]) or any(map(looks.is_secret_name, keys)):
        return False
    return looks.is_locator(text) and not any(names.is_a("value_keys", key) and key != "with" for key in keys)
