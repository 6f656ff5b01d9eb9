"""What Compose refuses: a file's shape, and what the merged project refers to."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from pathway.formats.document import Node
from pathway.formats.shape import Checker
from pathway.model.edit import Substitute
from pathway.model.errors import Refused
from pathway.model.resemblance import closest
from pathway.rules.shapes import shapes

_BAD_INTERPOLATION = re.compile(r"\$\{(?![A-Za-z_]\w*(\}|:?[-+?].*\}))", re.DOTALL)


def _in_text(node: Node, _: Sequence[str]) -> Iterator[Refused]:
    if "${" in node.text and _BAD_INTERPOLATION.search(node.text.replace("$$", "")):
        yield Refused(node.location, "this ${...} is not one that Compose fills in", "write $$ for a plain $")


def of_file(root: Node) -> list[Refused]:
    checker = Checker(
        shapes("compose"),
        is_computed=lambda node: "$" in node.text,
        is_extension=lambda key: key.startswith("x-"),
        on_text=_in_text,
        takes_null=False,
    )
    # Compose drops `version`, and fills an empty service from the other files.
    services = root["services"].holding({name: node for name, node in root["services"].mapping.items() if node})
    own = {key: node for key, node in root.mapping.items() if key != "version"}
    return checker.refusals(
        root.holding(own | ({"services": services} if root["services"].mapping else {})), "root", "the file"
    )


def _references(service: Node) -> Iterator[tuple[str, str, Node]]:
    """Each thing that a service names: its kind, its name and where."""
    for kind, key in (("services", "depends_on"), ("networks", "networks")):
        for name, node in service[key].mapping.items():
            if node["required"].text != "false":
                yield kind, name, node.key or node
        yield from ((kind, item.text, item) for item in service[key] if item.text)
    for kind in ("secrets", "configs"):
        yield from ((kind, item.text or item["source"].text, item) for item in service[kind])
    for item in service["volumes"]:
        source, colon, _ = item.text.partition(":")
        source = source if colon else item["source"].text if item["type"].text == "volume" else ""
        if len(source) > 1 and re.fullmatch(r"\w[\w./-]*", source):
            yield "volumes", source, item
    if service["network_mode"].text.startswith("service:"):
        yield "services", service["network_mode"].text.removeprefix("service:"), service["network_mode"]


def of_project(services: Mapping[str, Node], declared: Mapping[str, set[str]]) -> Iterator[Refused]:
    known = {**declared, "services": set(services), "networks": {"default", *declared["networks"]}}
    waits_for: dict[str, list[str]] = {}
    for name, service in services.items():
        if not any(service[key] for key in ("image", "build", "provider")):
            yield Refused(service.heading, f"the service {name} has neither an image nor a build", "give it one")
        if re.search(r"[/:@ ]", own := service["container_name"].text) and "$" not in own:
            yield Refused(service["container_name"].location, "a container's name holds only letters, digits and _.-")
        test = service["healthcheck"]["test"]
        if isinstance(test.value, list) and test.texts[:1] not in ([], ["CMD"], ["CMD-SHELL"], ["NONE"]):
            yield Refused(test.location, "a health check's list starts with CMD, CMD-SHELL or NONE", "put CMD first")
        if service["profiles"]:
            continue  # it is checked only when its profile is on
        for kind, other, node in _references(service):
            if kind == "services":
                waits_for.setdefault(name, []).append(other)
            if other not in known[kind] and "$" not in other:
                near = closest(other, known[kind])
                edits = (Substitute(node.location, other, near, node.column),) if near else ()
                remedy = f"write {near}" if near else f"declare it under the top-level {kind}"
                yield Refused(node.location, f"{name} names {other}, which is not among the {kind}", remedy, edits)
    try:
        TopologicalSorter(waits_for).prepare()
    except CycleError as error:
        first = services[error.args[1][0]]
        yield Refused(first["depends_on"].heading, f"services wait for each other: {', '.join(error.args[1])}")
