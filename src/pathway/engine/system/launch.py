"""What any command in an image needs of the system, and does to it, whatever its own model says."""

from __future__ import annotations

import re

from pathway import rules
from pathway.engine.call import Call
from pathway.engine.system import runner, users
from pathway.engine.system.programs import BIN_FOLDERS, has_program, may_supply, need_program, supply
from pathway.model import paths
from pathway.model.need import Kind
from pathway.rules import names
from pathway.rules.programs import Program

_NAME = re.compile(r"\w[\w.+-]*", re.ASCII)
_INSTALLS = re.compile(r"install|setup|\b(apt|apk|dnf|yum)\b")


def check(call: Call, entry: Program | None) -> None:
    if call.machine.system.image is None:
        runner.check(call)
        call.through_tool |= entry is not None and entry.model.startswith("languages.")
        return
    name = call.program
    if call.site.running and entry is None and _NAME.fullmatch(call.words[0]):
        _need_path(call)
    if _is_needed(call, entry):
        need_program(call, name, f"run by {call.purpose}" if call.purpose else "run here")
    call.through_tool |= entry is not None and entry.model.startswith("languages.")
    if not call.site.running:
        _check_permissions(call, entry)
    if names.is_a("tool_installers", name):
        may_supply(call)
    if name in ("xargs", "find") and _INSTALLS.search(" ".join(call.words)):
        may_supply(call, anything=True)


def _need_path(call: Call) -> None:
    """A bare name is looked for on PATH, and not where the image has put its own program."""
    name, search = call.words[0], call.env.get("PATH")
    places = (paths.child(folder, name) for folder in (call.cwd, "/") if folder not in search.text.split(":"))
    built = next((path for path in places if (file := call.tree.find(path)) and file.present and file.product), "")
    on_path = (f"{folder}/{name}" for folder in search.text.split(":"))
    if built and search.known and not has_program(call, name) and not any(map(call.tree.find, on_path)):
        defect, edits = f"{name} is not on PATH; the image has it at {built}", call.edit(f'"{name}"', f'"{built}"')
        call.refuse(name, Kind.PROGRAM, "program-missing", defect, f"write {built}", edits)
        supply(call, [name])


def note_unfollowed(call: Call, entry: Program | None) -> None:
    """An unknown command may bring programs only if it runs scripts, or speaks of installing."""
    speaks = entry is None and _INSTALLS.search(" ".join(call.words[:3]))
    if speaks or names.is_a("runs_anything", call.program) or not call.argv[0].known:
        may_supply(call, "" if call.argv[0].known and not call.argv[0].trail else "a command", anything=True)


def is_judged_by_listing(call: Call) -> bool:
    """Whether a program that is named by its path is one of which the base image's listing can tell."""
    image = call.machine.system.image
    return (
        paths.parent(call.words[0]) in BIN_FOLDERS and image is not None and image.has_program(call.program) is not None
    )


def _is_needed(call: Call, entry: Program | None) -> bool:
    name, written = call.program, call.words[0]
    if not _NAME.fullmatch(name) or names.is_a("shell_builtins", name) or call.argv[0].lost:
        return False
    if "/" in written and paths.parent(written) not in BIN_FOLDERS:
        return False
    if call.output_is_taken and not (entry and entry.fetches):
        return False
    return not call.through_tool or names.is_a("system_programs", name)


def _check_permissions(call: Call, entry: Program | None) -> None:
    table, name = rules.load("permissions"), call.program
    operands = [word for word in call.words[1:] if not word.startswith("-")]
    flags = {word.partition("=")[0] for word in call.words[1:] if word.startswith("-")}
    command = " ".join([name, *operands[:1]])
    if name in table["root_only"] or command in table["root_only"]:
        users.need_root(call)
    elif command in table["makes"] and flags.isdisjoint(table["elsewhere"]):
        users.need_writable(call, call.path(table["makes"][command]))
    elif name in ("mkdir", "touch") and flags <= {"-p", "-v"}:
        for path in (call.path(word) for word in operands if "{" not in word):
            users.need_writable(call, path)
            if name == "mkdir" and not call.elevated:
                call.machine.system = users.with_folder(call.machine.system, call.tree, path, call.location)
    elif entry is None or names.is_a("changes_owners", name):
        places = [word.rpartition("=")[2] for word in call.words[1:]]
        call.machine.system = users.opened(call.machine.system, (call.path(p) for p in places if p[:1] not in "-"))
