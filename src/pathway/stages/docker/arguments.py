"""Build arguments, and the route of one that a caller does not pass."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from pathway.engine.expansion import assignment
from pathway.formats.document import Node
from pathway.model.edit import AddEntry, Edit, Substitute
from pathway.model.environment import Environment, Lookup
from pathway.model.location import Location
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import Value, absent, is_known, unknown
from pathway.rules import names

# Given a name and whether the caller has it: the remedy in words, and the edits.
Repair = Callable[[str, bool], tuple[str, tuple[Edit, ...]]]


def collect(items: Iterable[Value], env: Environment, at: Location, repair: Repair) -> tuple[dict[str, Value], Lookup]:
    """The arguments in `NAME=text` and bare `NAME` items, and the route of every other name."""
    arguments: dict[str, Value] = {}
    is_open = False
    for item in items:
        name, value = assignment(item)
        is_open |= not is_known(name)
        given = env.get(name) if value is None else value._replace(blank=value.lost)
        arguments[name] = given.via(Hop(Stage.BUILD_CALL if given.trail else Stage.ORIGIN, at, f"passed as {name}"))

    def unpassed(name: str) -> Value:
        if is_open:
            return unknown(name, f"the build arguments at {at} are computed at run time")
        return not_passed(name, env.get(name), at, repair)

    return {name: value for name, value in arguments.items() if is_known(name)}, unpassed


def not_passed(name: str, own: Value, at: Location, repair: Repair) -> Value:
    if own.unexported_in == at.path and not own.lost:
        own = own._replace(doubt="")  # the command line can expand it, exported or not
    has_it = own.supplied and not own.doubt and bool(own.trail)
    remedy, edits = repair(name, has_it)
    if names.is_secret(name):
        remedy, edits = f"pass {name} as a build secret", ()
    defect = (
        f"{name} is set for the caller, but is not passed to the build"
        if has_it
        else f"nothing passes {name} to the build"
    )
    loss = Loss("build-arg-not-passed", at, defect, remedy, edits, safe=has_it)
    return own.dropped(loss, meant=names.is_a("browser", name)) if has_it else absent(loss)


def fields(text: str) -> dict[str, str]:
    """Of a flag such as --mount=type=secret,id=token."""
    return {key: value for key, _, value in (field.partition("=") for field in text.split(","))}


def platforms(lists: Iterable[str]) -> tuple[str, ...]:
    """Those that are spelt out, in lists with commas or line ends between them."""
    return tuple(name for text in lists for name in text.replace(",", " ").split() if is_known(name))


def set_paths(owner: Node, at: Location, keys: tuple[str, ...], wanted: dict[str, tuple[str, str]]) -> tuple[Edit, ...]:
    """Edits to the YAML mapping `owner`, under `keys` of the one at `at`. Each key has its old path and its new."""
    edits: list[Edit] = []
    for key, (old, new) in wanted.items():
        node = owner[key]
        if old != new and "$" in node.text:
            return ()  # the other alone would be half a repair
        if old != new:
            edits.append(
                Substitute(node.location, node.text, new, node.column) if node else AddEntry(at, keys, key, new)
            )
    return tuple(edits)
