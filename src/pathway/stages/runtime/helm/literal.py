"""What a chart shows with no template engine: its literal text, and the values that it cannot do without."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from pathway.formats import document
from pathway.formats.document import Node
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.model.value import hole
from pathway.stages.runtime.helm import values
from pathway.stages.runtime.helm.chart import Chart
from pathway.stages.runtime.kustomize import opened

_ACTION = re.compile(r"\{\{-?((?:[^{}]|\{(?!\{)|\}(?!\}))*+)\}\}")
_PLAIN_VALUE = re.compile(r"\s*\$?\.Values\.([\w.]+)\s*(?:\|\s*quote\s*)?-?")
_CHAIN = re.compile(r"(?<![\w)])\$?\.Values((?:\.\w+){2,})")


def _own_templates(chart: Chart) -> Iterator[tuple[str, str]]:
    for name, text in chart.templates.items():
        if name.startswith("templates/") and name.endswith((".yaml", ".yml")) and "/_" not in name:
            yield chart.origins[name], text


def _filled(text: str, given: Node) -> str:
    def replace(action: re.Match[str]) -> str:
        plain = _PLAIN_VALUE.fullmatch(action[1])
        found = values.at_key(given, tuple(plain[1].split("."))).text if plain else ""
        return (found if re.fullmatch(r"[\w./-]+", found) else hole("template")) + "\n" * action[0].count("\n")

    lines = _ACTION.sub(replace, text).split("\n")
    return "\n".join("" if not line.replace(hole("template"), "").strip() else line for line in lines)


def is_plain(chart: Chart) -> bool:
    """Whether actions only fill in values and repeat variables, so that all other text is rendered as it stands."""
    texts = [text for _, text in _own_templates(chart)]
    actions = [action for text in texts for action in _ACTION.findall(text)]
    loops = sum(len(re.findall(r"env:\s*\{\{-? *range ", text)) for text in texts)
    shapes = r"\b(if|with|include|template|define|block|toYaml|toJson|tpl|n?indent|set)\b"
    return not any(re.search(shapes, action) for action in actions) and loops == sum("range " in a for a in actions)


def resources(chart: Chart, given: Node) -> Iterator[Node]:
    is_whole = is_plain(chart)
    for path, text in _own_templates(chart):
        with suppress(InputError):  # the chart is reported as not rendered
            filled = _filled(text, given)
            found = chart.project.remember(path, filled, partial(document.parse_all, filled, path))
            yield from found if is_whole else map(opened, found)


def _certain_actions(text: str, given: Node) -> Iterator[tuple[int, str]]:
    """The actions that run whatever else is the case, with their offsets."""
    taken: list[bool] = []
    for action in _ACTION.finditer(text):
        verb, _, rest = action[1].strip(" -\r\n").partition(" ")
        if verb in ("end", "else"):
            taken[-1:] = [False] if verb == "else" else []
            continue
        if all(taken) and not re.search(r"/\*|\b(and|or) ", action[1]):
            yield action.start(), re.sub(r'"[^"]*"|`[^`]*`', "", action[1])
        if verb in ("if", "with", "range", "define", "block"):
            plain = _PLAIN_VALUE.fullmatch(rest) if verb == "if" else None
            taken.append(plain is not None and values.at_key(given, tuple(plain[1].split("."))).plain() is True)


def nil_pointers(chart: Chart, given: Node) -> Iterator[tuple[Location, values.Key]]:
    """Each `.Values.a.b` that is certain to be evaluated, though there is no `a`."""
    if any(re.search(r"\b(set|merge\w*|mustMerge\w*) ", text) for text in chart.templates.values()):
        return  # its templates add to the values
    for path, text in _own_templates(chart):
        for offset, action in _certain_actions(text, given):
            for key in (tuple(chain.split(".")[1:]) for chain in _CHAIN.findall(action)):
                if not values.at_key(given, key[:-1]):
                    yield Location(path, text.count("\n", 0, offset) + 1), key
