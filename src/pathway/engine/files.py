"""A step's use of a file: it is there, it has a witness, or it is missing."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pathway.engine import meant_path
from pathway.engine.call import Call
from pathway.engine.slips import misspelt
from pathway.engine.system import runner
from pathway.model import paths
from pathway.model.edit import InsertLine, Substitute
from pathway.model.file import FOLDER, File
from pathway.model.layers import Put, Unknown
from pathway.model.location import AT_CONSUMER
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.tree import Tree, has_wildcard
from pathway.model.value import is_known
from pathway.project.files import Project
from pathway.rules import names


class Found(NamedTuple):
    path: str  # where the file is, which after a slip is not where it was looked for
    file: File


def below(tree: Tree, folder: str, skip: Callable[[str], bool] = lambda _: False) -> Iterator[Found]:
    """The files at any depth, without git's own and those of installed packages."""
    for name in tree.names(folder):
        path = paths.child(folder, name)
        file = tree.find(path)
        if file is None or not file.present or name in (".git", *names.listed("package_folders")) or skip(name):
            continue
        if file.folder:
            yield from below(tree, path, skip)
        else:
            yield Found(path, file)


def look_for(project: Project, tree: Tree, folder: str, written: str) -> Found | None:
    """The file that is meant. One that lies elsewhere comes with that loss, so that the walk can go on."""
    path = paths.resolve(folder, written)
    file = tree.expect(path)
    if tree.find(path) is not None and file is not None and not (file.doubt and file.product):
        return Found(path, file)
    other = meant_path.elsewhere(project, tree, folder, written, may_be_made=file is not None)
    if other is None or (actual := tree.find(other)) is None:
        return Found(path, file) if file else None
    is_absolute = written.startswith("/") and paths.below(paths.CHECKOUT, other) is None
    right = other if is_absolute or written.startswith(paths.CHECKOUT) else posixpath.relpath(other, folder)
    if written.startswith("./") or (actual.executable and "/" in written and "/" not in right):  # or PATH is searched
        right = f"./{right}"
    written, right = (re.sub("^/root/", "~/", text) if tree.has(paths.CHECKOUT) else text for text in (written, right))
    is_plain = meant_path.may_stand_for(project, paths.shown(other), paths.shown(path))
    edits = (Substitute(AT_CONSUMER, written.rstrip("/"), right),) if is_plain else ()
    defect = f"there is no {written} here, and nothing makes it; there is {right}"
    mistyped, guess = paths.name(path) != paths.name(other), file.doubt if file else tree.guess(path)
    loss = Loss("file-missing", AT_CONSUMER, defect, f"write {right}", edits, safe=False, is_slip=mistyped, guess=guess)
    return Found(other, actual.via(loss))


def _belongs_to_system(call: Call, path: str) -> bool:
    if call.site.in_image:
        return names.is_a("system_folders", path[1:].partition("/")[0])
    return paths.below(paths.CHECKOUT, path) is None


def _for_its_reader(call: Call, written: str, actual: str, loss: Loss) -> Loss:
    """Without values. Where the command looks for the file by itself, it is the folder that is wrong."""
    is_implied = "/" not in written and written not in call.site.project.line(call.location)
    if is_implied and not loss.is_slip and (moving := runner.start_in(call, paths.parent(actual))):
        loss = loss._replace(remedy=f"run it in {paths.shown(paths.parent(actual))}", edits=moving)
    edits = (each for each in loss.edits if not isinstance(each, Substitute) or call.as_written(each.new) == each.new)
    return loss._replace(defect=call.as_written(loss.defect), remedy=call.as_written(loss.remedy), edits=tuple(edits))


def require(call: Call, written: str, use: str, subject: str = "") -> Found | None:
    """Record that the command cannot do without the file."""
    path, site = call.path(written), call.site
    if not is_known(path) or (has_wildcard(written) and not call.tree.has(path)):
        read_known_folder(call, written)
        return None
    found = look_for(site.project, call.tree, call.cwd, path if written.startswith("~") else written)
    if found and found.path != path:
        *hops, last = found.file.trail
        last = _for_its_reader(call, written, found.path, last) if isinstance(last, Loss) else last
        found = found._replace(file=found.file._replace(trail=(*hops, last)))
    if found is None:
        edits = () if site.in_image else runner.checkout_for(site, call.machine.job, call.tree, path)
        meant = "" if edits else meant_path.likeliest(call, written)
        edits = (Substitute(call.location, written.rstrip("/"), meant),) if meant else edits
        site.missing_file(call.as_written(written), call.location, call.tree.guess(path), edits, call.as_written(meant))
        call.machine.add(Unknown(path, f"it is reported as missing at {call.location}"))
    elif found.file.doubt and site.in_image and (slip := misspelt(site.project, written, call.location)):
        site.broken(written, Kind.FILE, slip, fatal=not site.running)
    elif site.running or not found.file.doubt or found.file.lost or not _belongs_to_system(call, path):
        site.need_file(call.as_written(subject or written), found.file, call.location, use)
    return found


def read(call: Call, written: str) -> Found | None:
    """Record a read that a script may well survive, of a file that may well be the machine's own."""
    path = call.path(written)
    read_known_folder(call, written)
    if written in ("", "-") or "://" in written or has_wildcard(path) or "{" in path or not is_known(path):
        return None
    file = call.tree.expect(path)
    if file and file.written and not file.written.meant and call.status_is_dropped:
        return Found(path, file)  # an optional secret: its loss travels with the value, to whatever requires that
    is_the_projects = file is not None and (file.origin is not None or file.lost)
    if file and call.in_workflow and call.machine.job and call.tree.find(path) is None:
        is_the_projects = (
            meant := look_for(call.site.project, call.tree, call.cwd, path if written[0] == "~" else written)
        ) is not None and meant.file.lost
    is_the_systems = _belongs_to_system(call, path) and not call.in_workflow
    if not is_the_projects and (file is not None or call.site.running or is_the_systems):
        return Found(path, file) if file else None
    inner, job = call.copy(), call.machine.job
    inner.site = call.site_if_it_stops
    if job and file is None and not names.is_a("hand_written", paths.name(path)):
        maker = next((name for name in job.unfollowed_actions if paths.name(path).partition(".")[0] in name), "")
        inner.site = inner.site.unless(f"the action {maker} may make it", maker)
    return require(inner, written, f"read by {call.program}", paths.name(path))


def read_known_folder(call: Call, written: str) -> None:
    """Of a path with a wildcard or a hole, the folder before that has to be there."""
    is_in_checkout = call.in_workflow and call.machine.job and paths.below(paths.CHECKOUT, call.cwd) is not None
    if is_in_checkout and (folder := re.match(r"([\w./-]+)/[^/:]*[*\ue000][^:]*$", written)):
        read(call, folder[1])


def need_folder(call: Call, written: str) -> None:
    """Record that a workflow's step writes a file, which makes no folder for it."""
    folder = paths.parent(call.path(written))
    if not (call.in_workflow and call.machine.job and is_known(folder)) or has_wildcard(folder) or "{" in folder:
        return
    if (file := call.tree.expect(folder)) is None or (file.lost and not file.tracked):
        is_inside = paths.below(paths.CHECKOUT, folder) is not None
        shown = posixpath.relpath(folder, call.cwd) if is_inside else re.sub("^/root/", "~/", folder)
        line = call.site.project.line(call.location)
        is_spelt = shown in line  # a variable's value is never shown
        defect = (
            f"there is no folder {shown} to write into" if is_spelt else "this writes into a folder that is not there"
        )
        is_own_line = (
            is_spelt
            and not re.match(r"[ -]*run:", line)
            and folder.count("/") > 1
            and re.fullmatch(r"[\w./~-]+", shown)
        )
        edits = (InsertLine(call.location, f"mkdir -p {shown}"),) if is_own_line else ()
        guess = call.tree.guess(folder) or "a step may make it unseen"
        loss = Loss("file-missing", call.location, defect, "make it first, with `mkdir -p`", edits, False, guess=guess)
        call.site_if_it_stops.broken(shown if is_spelt else "folder", Kind.FILE, loss, fatal=True)
        call.machine.add(Put(folder, FOLDER))
