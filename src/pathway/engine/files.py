"""A step's use of a file: it is there, it has a witness, or it is missing."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pathway.engine.call import Call
from pathway.engine.slips import misspelt
from pathway.engine.system import runner
from pathway.engine.witness import homes
from pathway.model import paths
from pathway.model.edit import InsertLine, Substitute
from pathway.model.file import FOLDER, File
from pathway.model.layers import Copied, Output, Put, Unknown
from pathway.model.location import AT_CONSUMER
from pathway.model.need import Kind
from pathway.model.resemblance import closest_file, closest_path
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


def _slipped(tree: Tree, path: str) -> str | None:
    """The path with one name corrected, if the tree is known to have that."""
    missing = next((above for above in reversed(paths.ancestors(path)) if not tree.has(above)), path)
    folder, rest = paths.parent(missing), path[len(missing) :]
    meant = closest_file(paths.name(missing), tree.names(folder))
    return paths.child(folder, meant) + rest if meant and tree.has(paths.child(folder, meant) + rest) else None


def _moved(project: Project, tree: Tree, folder: str, path: str) -> str | None:
    """The one place below the folder that has a file of this name. In a checkout, a folder will do too."""
    name = paths.name(path)
    by_ci = folder == paths.CHECKOUT and not names.is_a("build_outputs", name)
    folders = (each for each in project.folders if paths.name(each) == name) if by_ci else ()
    origins = (project.by_name.get(name) or list(folders))[:50]
    rests = (paths.below(home, origin) if home else origin for home in homes(tree, folder) for origin in origins)
    found = {place for rest in rests if rest and tree.has(place := paths.child(folder, rest))}
    return found.pop() if len(found) == 1 else None


def _from_the_root(tree: Tree, folder: str, written: str) -> str | None:
    """A path from the checkout's root that is written as absolute, or repeats the folder in which the step works."""
    inside, plain = paths.below(paths.CHECKOUT, folder), posixpath.normpath(written)
    path = paths.resolve(folder, written)
    is_unexplained = not tree.witness(path) or (
        bool(re.match(r"/root/\w", path)) and sum(gap.is_witness for gap in tree.gaps(path)) == 1
    )
    if inside is not None and paths.below(paths.CHECKOUT, path) is None and is_unexplained:
        plain = re.sub(r"^(/root|(\.\./)*\.\.)/", "/", plain)  # as if the checkout were the home, or lay deeper
    is_repeated = inside and paths.below(inside, plain) is not None
    is_rooted = inside is not None and plain[0] == "/" and is_unexplained
    meant = paths.in_checkout(plain.lstrip("/"))
    return meant if (is_repeated or is_rooted) and meant != paths.CHECKOUT and tree.has(meant) else None


def _built_instead(tree: Tree, path: str) -> str | None:
    """A build that is seen to fill a folder weighs more than the habit of builds to make this other one."""
    missing = next((above for above in reversed(paths.ancestors(path)) if not tree.has(above)), path)
    if not names.is_a("sites", paths.name(missing)) or tree.find(missing):
        return None
    if tree.is_pointed_to(path):
        return None
    built = {layer.root for layer in tree.layers if isinstance(layer, Output) and tree.has(layer.root)}
    built = {
        root for root in built if paths.name(root) == paths.name(missing) or paths.parent(root) == paths.parent(missing)
    }
    return built.pop() + path[len(missing) :] if len(built) == 1 else None


def _put_elsewhere(tree: Tree, path: str) -> str | None:
    """The one place where a step has put a file of this very name."""
    if tree.is_pointed_to(path) or names.is_a("usual_in_builds", paths.name(path)):
        return None
    places = (
        layer.target if isinstance(layer, Copied) else layer.root
        for layer in tree.layers
        if isinstance(layer, Put | Copied | Unknown)
    )
    found = {
        place
        for place in places
        if paths.name(place) == paths.name(path) and paths.below(paths.CHECKOUT, place) and tree.find(place)
    }
    return found.pop() if len(found) == 1 and path not in found else None


def look_for(project: Project, tree: Tree, folder: str, written: str) -> Found | None:
    """The file that is meant. One that lies elsewhere comes with that loss, so that the walk can go on."""
    path = paths.resolve(folder, written)
    file = tree.expect(path)
    if tree.find(path) is not None and file is not None and not (file.doubt and file.product):
        return Found(path, file)
    # A file of nearly this name that is known to be there weighs more than a step that may have made anything.
    is_by_hand = folder == paths.CHECKOUT and names.is_a("sources", paths.name(path)) and tree.has(paths.parent(path))
    other = _slipped(tree, path) or _from_the_root(tree, folder, written)
    if other is None and paths.below(paths.CHECKOUT, folder) is not None:
        other = _built_instead(tree, path) or _put_elsewhere(tree, path)
    other = other or (_moved(project, tree, folder, path) if is_by_hand or not file else None)
    if other is None or (actual := tree.find(other)) is None:
        return Found(path, file) if file else None
    is_absolute = written.startswith("/") and paths.below(paths.CHECKOUT, other) is None
    right = other if is_absolute or written.startswith(paths.CHECKOUT) else posixpath.relpath(other, folder)
    if written.startswith("./"):
        right = f"./{right}"
    written, right = (re.sub("^/root/", "~/", text) if tree.has(paths.CHECKOUT) else text for text in (written, right))
    edits = () if names.are_of_two_places(written, right) else (Substitute(AT_CONSUMER, written.rstrip("/"), right),)
    defect = f"there is no {written} here, and nothing makes it; there is {right}"
    mistyped, guess = paths.name(path) != paths.name(other), file.doubt if file else tree.guess(path)
    loss = Loss("file-missing", AT_CONSUMER, defect, f"write {right}", edits, safe=False, is_slip=mistyped, guess=guess)
    return Found(other, actual.via(loss))


def _likeliest(call: Call, written: str) -> str:
    """For a path that is missing in any case: the one of the checkout that is most like it as a whole."""
    project, wanted = call.site.project, paths.below(paths.CHECKOUT, call.path(written))
    if (
        not wanted
        or not call.in_workflow
        or project.ignored_by(wanted)
        or names.is_a("build_outputs", paths.name(wanted))
    ):
        return ""
    others = (each for each in (*project.modes, *project.folders) if paths.suffix(wanted) in ("", paths.suffix(each)))
    meant = closest_path(wanted, others) or closest_path(posixpath.normpath(written), project.modes)
    text = project.text(call.location.path)
    is_named_elsewhere = text.count(paths.name(wanted)) > text.count(written.rstrip("/")) > 0  # as on a server
    if (
        not meant
        or is_named_elsewhere
        or names.are_of_two_places(wanted, meant)
        or not call.tree.has(paths.in_checkout(meant))
    ):
        return ""
    right = posixpath.relpath(paths.in_checkout(meant), call.cwd)
    return f"./{right}" if written.startswith("./") and right[:3] != "../" else right


def _belongs_to_system(call: Call, path: str) -> bool:
    if call.site.in_image:
        return names.is_a("system_folders", path[1:].partition("/")[0])
    return paths.below(paths.CHECKOUT, path) is None


def _without_values(call: Call, loss: Loss) -> Loss:
    edits = (each for each in loss.edits if not isinstance(each, Substitute) or call.as_written(each.new) == each.new)
    return loss._replace(defect=call.as_written(loss.defect), remedy=call.as_written(loss.remedy), edits=tuple(edits))


def require(call: Call, written: str, use: str, subject: str = "") -> Found | None:
    """Record that the command cannot do without the file."""
    path, site = call.path(written), call.site
    if not is_known(path) or (has_wildcard(written) and not call.tree.has(path)):
        read_known_folder(call, written)
        return None
    found = look_for(site.project, call.tree, call.cwd, path if written.startswith("~") else written)
    if found and found.path != path and "/" not in written and written not in site.project.line(call.location):
        *hops, loss = found.file.trail  # the command looks for it by itself, so it is the folder that is wrong
        if isinstance(loss, Loss) and not loss.is_slip and (edits := runner.start_in(call, paths.parent(found.path))):
            loss = loss._replace(remedy=f"run it in {paths.shown(paths.parent(found.path))}", edits=edits)
            found = found._replace(file=found.file._replace(trail=(*hops, loss)))
    if found and found.path != path:
        *hops, last = found.file.trail
        trail = (*hops, _without_values(call, last) if isinstance(last, Loss) else last)
        found = found._replace(file=found.file._replace(trail=trail))
    if found is None:
        edits = () if site.in_image else runner.checkout_for(site, call.machine.job, call.tree, path)
        meant = "" if edits else _likeliest(call, written)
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
