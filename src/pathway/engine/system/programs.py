"""Programs as needs. One is missing only where the image's listing shows that, and no step may have brought it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from pathway import rules
from pathway.engine.call import Call
from pathway.model import paths
from pathway.model.edit import Edit, InsertLine
from pathway.model.gap import Affects, Gap
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.tree import Tree
from pathway.model.value import is_known
from pathway.rules import names, packages
from pathway.rules.images import Libc

BIN_FOLDERS = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
_LOADER_FOLDERS = ("/lib", "/lib64", "/usr/lib64", "/usr/glibc-compat")


def supply(call: Call, programs: Iterable[str]) -> None:
    system = call.machine.system
    call.machine.system = replace(system, supplied={**dict.fromkeys(programs, call.location), **system.supplied})


def may_supply(call: Call, what: str = "", *, anything: bool = False, but: frozenset[str] = frozenset()) -> None:
    """Become a witness for programs of unknown names. Only with `anything` can those be the system's own, like curl."""
    reason = f"{what or call.program} at {call.location} may install it"
    gap = Gap(reason, Affects.PROGRAMS if anything else Affects.TOOLS, spares=but)
    call.machine.system = call.machine.system.with_gap(gap)


def has_program(call: Call, name: str) -> bool | None:
    system = call.machine.system
    listed = system.image.has_program(name) if system.image else None
    if listed or name in system.supplied:
        return True
    return None if listed is None or _witness(call, name) else False


def need_program(call: Call, name: str, why: str) -> bool:
    """Record that the step cannot do without the program, and say whether it may be there.

    `why` ends the sentence "<name> is ...", as in "run by the health check".
    """
    system, site = call.machine.system, call.site
    if system.image is None:
        return True
    use, listed = Hop(Stage.CONSUMER, call.location, why), system.image.has_program(name)
    if listed or name in system.supplied:
        at, how = (system.origin, f"in {system.reference}") if listed else (system.supplied[name], "installed")
        if (site.running or not listed) and name != "sh":
            site.need(name, Kind.PROGRAM, call.location, (Hop(Stage.DOCKERFILE, at, how), use))
        return True
    if listed is None or site.unsure or call.may_fail:
        return True
    if witness := _witness(call, name):
        if site.running and system.gap_for(name) and names.is_a("system_programs", name):
            site.need(name, Kind.PROGRAM, call.location, (use,), witness)
        return True
    site.need(name, Kind.PROGRAM, call.location, (_lack(call, name, why), use), fatal=not site.running)
    supply(call, [name])  # one edit mends every later use
    return False


def may_have_libc(call: Call, libc: Libc) -> bool:
    """Whether a step may have brought this C library's loader into an image that did not come with it."""
    added = added_files(call)
    return libc.value in call.machine.system.supplied or any(
        added.expect(f"{folder}/ld.so") or added.find(folder) or added.names(folder) for folder in _LOADER_FOLDERS
    )


def added_files(call: Call) -> Tree:
    """An image's files without those of its base, whose listing says more than its place in the tree can."""
    return Tree(*call.tree.layers[:-1])


def _witness(call: Call, name: str) -> str:
    system, is_the_systems = call.machine.system, names.is_a("system_programs", name)
    if gap := system.gap_for(name):
        return gap.reason
    came_with = (system.image.env["PATH"] or "" if system.image else "").split(":")
    listed = [part for part in call.env.get("PATH").text.split(":") if part]
    own = [part for part in listed if part not in (*came_with, *BIN_FOLDERS)]
    if not all(map(is_known, own)) or (own and not is_the_systems):
        return "a folder that was added to PATH may hold it"
    added = added_files(call)
    for folder in (*BIN_FOLDERS, *(own if is_the_systems else listed)):
        if file := added.expect(paths.child(call.path(folder), name)):
            return file.doubt or f"it is in {folder}"
    return ""


def _lack(call: Call, name: str, why: str) -> Loss:
    system, manager = call.machine.system, call.machine.system.package_manager
    defect = f"{name} is {why}, but {system.reference} does not have it and no step installs it"
    if manager is None or system.image is None:
        remedy = "write the command as a JSON list, which needs no shell" if name == "sh" else "do without it"
        return Loss("program-missing", call.location, defect, f"{remedy}, or use an image that has {name}")
    managers = rules.load("packages/managers")
    own = next((each for each in managers[manager]["programs"] if system.image.has_program(each)), manager)
    package = packages.package_for(manager, name)
    if any(name in entry["programs"] for entry in managers.values()):
        defect = f"{system.reference} has no {name}: its packages come from {own}"
        return Loss("program-missing", call.location, defect, f"install with {own}, or use an image that has {name}")
    if package is None or names.is_a("toolchain_programs", name):
        return Loss("program-missing", call.location, defect, f"install {name}, or use an image that has it")
    line = "RUN " + managers[manager]["install"].format(program=own, package=package)
    edits: tuple[Edit, ...] = (InsertLine(system.installs_at, line),) if system.installs_at else ()
    where = f"above {system.installs_at}" if system.installs_at else "to the image, as root"
    return Loss("program-missing", call.location, defect, f"add `{line}` {where}", edits)
