"""The version of a toolchain that a machine has, held against the oldest that will do."""

from __future__ import annotations

import re
from dataclasses import replace

from pathway.engine.call import Call
from pathway.engine.description import Toolchain
from pathway.model.edit import Edit, Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.rules.image_names import Version


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def toolchain(call: Call, name: str) -> Toolchain | None:
    """None where no version is pinned."""
    found = call.machine.system.toolchains.get(name)
    return found if found and found.version else None


def provide_toolchain(call: Call, name: str, version: Version = (), at: Location | None = None) -> None:
    """From here on the machine has this version. With none, whatever was pinned before no longer holds."""
    system = call.machine.system
    provided = Toolchain(version, at or call.location, call.step.name if call.step else "this step")
    call.machine.system = replace(system, toolchains={**system.toolchains, name: provided})


def need_toolchain(call: Call, name: str, at_least: Version, asked_at: Location, why: str) -> bool:
    """Report a toolchain that is surely too old where its version is written, and say whether it may do.

    `why` names what asks, as in "the manifest's edition": the message goes on with "needs <name> <version>".
    """
    found = toolchain(call, name)
    if found is None or not at_least:
        return True
    wanted = f"{name} {dotted(at_least)}"
    asked, use = Hop(Stage.ORIGIN, asked_at, f"{why} needs {wanted}"), Hop(Stage.CONSUMER, call.location, "used")
    has = f"{found.source} has {name} {dotted(found.version)}"
    if found.version >= at_least[: len(found.version)]:
        call.site.need(name, Kind.PROGRAM, call.location, (asked, Hop(Stage.DOCKERFILE, found.location, has), use))
        return True
    defect = f"{has}, but {why} ({asked_at}) needs {wanted}"
    edits = _raised(call, found, at_least)
    loss = Loss("toolchain-too-old", found.location, defect, f"use {wanted} or newer here", edits, safe=False)
    call.site.need(name, Kind.PROGRAM, call.location, (asked, loss, use), fatal=not call.site.running)
    return False


def _raised(call: Call, found: Toolchain, at_least: Version) -> tuple[Edit, ...]:
    """Not safe: whether the maker publishes the new version in the same variant is not known."""
    old = dotted(found.version)
    written = re.search(rf"(?<![\d.]){re.escape(old)}(?!\.?\d)", call.site.project.line(found.location))
    new = dotted(at_least[: len(found.version)])
    return (Substitute(found.location, old, new, written.start()),) if written else ()
