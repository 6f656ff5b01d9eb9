"""Checks that some install of an image can bring a package that the program uses."""

from __future__ import annotations

from collections.abc import Iterable

from pathway import rules
from pathway.engine.call import Call
from pathway.languages.python.requirements import Requirement
from pathway.model.edit import InsertLine
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage

# The marks beside a name in `Artifact.packages`.
_ASKED, _WITH_EXTRAS, _LOCKED, _LISTED_IN = "pip:", "pip+:", "pip=:", "pip@:"
ANYTHING = Requirement("", Location(""))


def note(call: Call, wanted: Iterable[Requirement], locked: Iterable[str] = ()) -> None:
    """With a lock file, its names are all that there is."""
    packages, locked = call.site.artifact.packages, list(locked)
    packages.update(_LOCKED + name for name in locked)
    for item in wanted:
        if not locked:
            packages.add(((_WITH_EXTRAS if item.has_extras else _ASKED) + item.name) if item.name else "")
        if item.location.path.endswith((".txt", ".toml")):
            packages.add(_LISTED_IN + item.location.path)


def _marked(call: Call, mark: str) -> set[str]:
    return {entry.removeprefix(mark) for entry in call.site.artifact.packages if entry.startswith(mark)}


def need(call: Call, leaf: str, at: Location, use: str) -> None:
    """`leaf` is the name that a package is imported or run by."""
    table, system = rules.load("python"), call.machine.system
    givers = table["leaves"].get(leaf, "").split()
    if not givers:
        return
    asked, with_extras, listed_in = (_marked(call, mark) for mark in (_ASKED, _WITH_EXTRAS, _LISTED_IN))
    may_have_it = "" in call.site.artifact.packages or system.image is None or system.may_have_anything
    if not listed_in or may_have_it:
        return
    names = asked | with_extras | _marked(call, _LOCKED)
    kin = {leaf.lower().replace("_", "-"), *givers}
    if any(word in name for word in kin for name in names):
        return
    unknown = with_extras | (asked - table["brings"].keys())
    is_rare = leaf in table["facts"]["rare"] and not any(
        word in name for word in table["facts"]["frameworks"] for name in unknown
    )
    is_brought = any(leaf in table["brings"].get(name, "").split() for name in asked)
    if is_brought or (unknown and not is_rare) or (with_extras and leaf != "gunicorn"):
        return
    file = min(listed_in, key=len)
    edits = (InsertLine(Location(file), givers[0]),) if file.endswith(".txt") and len(givers) == 1 else ()
    defect = f"{leaf} is {use} at {at}, but nothing that this image installs brings {givers[0]}"
    loss = Loss("package-not-installed", Location(file), defect, f"add {' or '.join(givers[:2])}", edits, safe=False)
    call.site.need(leaf, Kind.RESOURCE, at, (loss, Hop(Stage.CONSUMER, at, use)), fatal=not call.site.running)
