"""Who runs a step, and where they may write. Only a folder that root is seen to make is known to be closed."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from pathway.engine.call import Call
from pathway.engine.description import Account, System
from pathway.engine.system.programs import added_files
from pathway.model import paths
from pathway.model.edit import Edit, InsertLine
from pathway.model.file import File
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.tree import Tree, has_wildcard
from pathway.model.value import is_known


def with_folder(system: System, tree: Tree, folder: str, at: Location) -> System:
    """After the current user has made this folder."""
    image = system.image
    if image is None or system.user is None or not system.user.is_root or not is_known(folder) or tree.find(folder):
        return system
    homes = (place for places in image.owned.values() for place in places)
    if folder in (*image.writable, *image.paths, *homes, image.workdir):
        return system
    return replace(system, root_folders={**system.root_folders, folder: at})


def opened(system: System, places: Iterable[str]) -> System:
    """After a command that may have given these places, and all below them, to someone else."""
    tops = [next(up for up in paths.ancestors(place) if is_known(up) and not has_wildcard(up)) for place in places]
    kept = {
        folder: at
        for folder, at in system.root_folders.items()
        if all(paths.below(top, folder) is None for top in tops)
    }
    return replace(system, root_folders=kept)


def _ordinary_user(call: Call) -> Account | None:
    system = call.machine.system
    user = system.user
    if user is None or user.is_root or system.accounts.get(user.name) == 0:
        return None
    return None if call.elevated or call.may_fail or call.site.unsure or call.site.running else user


def need_writable(call: Call, path: str) -> None:
    """Record that the command makes this path."""
    system, user = call.machine.system, _ordinary_user(call)
    if user is None or not is_known(path) or call.tree.expect(path):
        return
    folder = next(above for above in paths.ancestors(path)[1:] if above == "/" or call.tree.expect(above))
    if folder not in system.root_folders:
        return
    defect = f"{call.program} runs as {user.name} and writes in {folder}, which only root may write in"
    line = f"RUN chown -R {user.name} {folder}" if folder != "/" else f"RUN install -d -o {user.name} {path}"
    edits = (InsertLine(user.location, line),) if user.location != system.origin else ()
    is_made_before = system.root_folders[folder].line < user.location.line
    loss = Loss("not-permitted", call.location, defect, f"add `{line}` above USER", edits, safe=is_made_before)
    call.site.broken(folder, Kind.FILE, loss, fatal=True)
    call.machine.system = opened(system, [folder])


def need_ownership(call: Call, path: str, file: File) -> None:
    """COPY gives its files to root unless it is told otherwise, whoever the stage's user is."""
    user, last = _ordinary_user(call), next(reversed(file.trail), None)
    if user is None or not isinstance(last, Hop) or last.stage is not Stage.DOCKERFILE or file.origin is None:
        return
    project, at = call.site.project, last.location
    end = call.location.line if call.location.path == at.path else None
    since = project.text(at.path).split("\n")[at.line - 1 : end]
    if project.line(at).upper().startswith("COPY ") and not re.search("chown|--from", "\n".join(since)):
        defect = f"{call.program} runs as {user.name}, and {paths.name(path)} belongs to root ({at})"
        remedy = f"copy it with --chown={user.name}, or with --chmod"
        call.refuse(paths.name(path), Kind.FILE, "not-permitted", defect, remedy)


def need_root(call: Call) -> None:
    if user := _ordinary_user(call):
        defect = f"{call.program} needs root, and this step runs as {user.name}"
        remedy = f"put `USER root` above this step, and `USER {user.name}` below it"
        loss = Loss("not-permitted", call.location, defect, remedy, _as_root(call, user), safe=False)
        call.site.broken(call.program, Kind.PROGRAM, loss, fatal=True)


def _as_root(call: Call, user: Account) -> tuple[Edit, ...]:
    project, end = call.site.project, call.location
    while project.line(end).endswith("\\"):
        end = end.down(1)
    if not project.line(call.location).upper().startswith("RUN ") or "<<" in project.line(call.location):
        return ()
    # USER may name a group too.
    back = project.line(user.location) if user.location != call.machine.system.origin else f"USER {user.name}"
    return InsertLine(call.location, "USER root"), InsertLine(end.down(1), back.strip())


def uid_of(system: System, name: str) -> int | None:
    return system.accounts.get(name, system.image.users.get(name) if system.image else None)


def need_account(call: Call) -> None:
    """A user who is given by name has to be in /etc/passwd before anything can start as them."""
    system = call.machine.system
    user = system.user
    if user is None or user.is_root or system.image is None or system.image.has_user(user.name) is not False:
        return
    if user.name in system.accounts or system.may_have_anything or added_files(call).expect("/etc/passwd"):
        return
    defect = f"{system.reference} has no user named {user.name}, and no step adds one"
    loss = Loss("user-missing", user.location, defect, "add the user above this line, or give a numeric id")
    call.site.broken(user.name, Kind.RESOURCE, loss, fatal=not call.site.running)
    call.machine.system = replace(system, accounts={**system.accounts, user.name: None})
