"""A variable that is set under a name almost like the one that is read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache

from pathway import rules
from pathway.formats.spans import Spans
from pathway.model.edit import Role, Substitute
from pathway.model.resemblance import closest
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import Value
from pathway.project.files import Project
from pathway.rules import names


@cache
def _written_out(name: str) -> str:
    abbreviations = rules.load("wires")["abbreviations"]
    return "_".join(abbreviations.get(word, word) for word in name.upper().replace("-", "_").split("_"))


def meant_as(name: str, others: Iterable[str]) -> str | None:
    """Another spelling of the setting: abbreviated, with a prefix more or less, or mistyped."""
    others = sorted(set(others) - {name})
    for other in others:
        short, long = sorted(map(_written_out, (name, other)), key=len)
        if short == long or ("_" in short and long.endswith(f"_{short}")):
            return other
    return closest(name, others)


def renaming(project: Project, hops: list[Hop], old: str, new: str) -> tuple[Substitute, ...]:
    """From the consumer's end back to the first hop that gives the name a value. What lies before keeps its name."""
    edits = []
    for hop in reversed(hops):
        at = hop.location
        if at.path not in project.modes and hop.stage is Stage.ORIGIN:
            return ()  # it starts in a file that git ignores, and half a rename would lose it
        definition = spans_of(project, at.path).defining(old, at.line) if at.path in project.modes else None
        if definition is not None:
            edits.append(Substitute(at, old, new, role=Role.NAME))
            # A build argument's default gives way to what is passed under its name.
            if definition.has_value and not hop.is_door:
                break
    return tuple(dict.fromkeys(edits))


def spans_of(project: Project, path: str) -> Spans:
    return project.remember(path, Spans, lambda: Spans(project.read(path).decode("utf-8-sig", "replace"), path))


def with_near_miss(project: Project, name: str, missing: Value, unread: Mapping[str, Value]) -> Value:
    """The route of an unread variable of a like name, where there is one and nobody supplies `name` itself."""
    if missing.supplied:
        return missing
    other = meant_as(name, unread)
    hops = [step for step in unread[other].trail if isinstance(step, Hop)] if other else []
    if other is None or not hops:
        return missing
    edits = () if names.is_a("read_by_runtimes", other.upper()) else renaming(project, hops, other, name)
    defect = f"{other} is set here, but the code reads {name}"
    return unread[other].dropped(
        Loss("near-miss", hops[0].location, defect, f"rename {other} to {name}", edits, safe=False), meant=False
    )
