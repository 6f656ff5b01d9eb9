"""The path that was meant, where a step names one that is not there."""

from __future__ import annotations

import posixpath
import re

from pathway.engine.call import Call
from pathway.engine.witness import homes
from pathway.model import paths
from pathway.model.layers import Copied, Output, Put, Unknown
from pathway.model.resemblance import closest_file, closest_path, one_slip_from
from pathway.model.tree import Tree
from pathway.project.files import Project
from pathway.rules import names


def elsewhere(project: Project, tree: Tree, folder: str, written: str, *, may_be_made: bool) -> str | None:
    """A file of nearly this name that is known to be there weighs more than a step that may have made anything."""
    path = paths.resolve(folder, written)
    other = _slipped(tree, path)
    if other is None and paths.below(paths.CHECKOUT, folder) is not None:
        other = _from_the_root(tree, folder, written) or _built_instead(tree, path) or _put_elsewhere(tree, path)
    is_by_hand = folder == paths.CHECKOUT and names.is_a("sources", paths.name(path)) and tree.has(paths.parent(path))
    return other or (_moved(project, tree, folder, path) if is_by_hand or not may_be_made else None)


def _first_missing(tree: Tree, path: str) -> str:
    return next((above for above in reversed(paths.ancestors(path)) if not tree.has(above)), path)


def _slipped(tree: Tree, path: str) -> str | None:
    """The path with one name corrected, if the tree is known to have that."""
    missing = _first_missing(tree, path)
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
    if paths.below(paths.CHECKOUT, path) is None and is_unexplained:
        plain = re.sub(r"^(/root|(\.\./)*\.\.)/", "/", plain)  # as if the checkout were the home, or lay deeper
    is_repeated = inside and paths.below(inside, plain) is not None
    is_rooted = plain[0] == "/" and is_unexplained
    meant = paths.in_checkout(plain.lstrip("/"))
    return meant if (is_repeated or is_rooted) and meant != paths.CHECKOUT and tree.has(meant) else None


def _built_instead(tree: Tree, path: str) -> str | None:
    """A build that is seen to fill a folder weighs more than the habit of builds to make this other one."""
    missing = _first_missing(tree, path)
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


def likeliest(call: Call, written: str) -> str:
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
    deeper = [each for each in project.by_name.get(paths.name(wanted), ()) if each.endswith(f"/{wanted}")]
    meant = deeper[0] if len(deeper) == 1 and "/" in wanted else closest_path(wanted, others)
    meant = meant or closest_path(posixpath.normpath(written), project.modes)
    text = project.text(call.location.path)
    is_named_elsewhere = text.count(paths.name(wanted)) > text.count(written.rstrip("/")) > 0  # as on a server
    if (
        not meant
        or is_named_elsewhere
        or not may_stand_for(project, meant, wanted)
        or not call.tree.has(paths.in_checkout(meant))
    ):
        return ""
    right = posixpath.relpath(paths.in_checkout(meant), call.cwd)
    return f"./{right}" if written.startswith("./") and right[:3] != "../" else right


def may_stand_for(project: Project, path: str, wanted: str) -> bool:
    """Not another environment's file. Nor, as every service has one, a Dockerfile of a sample or of a sibling."""
    if names.are_of_two_places(path, wanted):
        return False
    folder, old = paths.parent(path), paths.parent(wanted)
    if not paths.name(path).lower().startswith("dockerfile"):
        return True
    if any(names.is_a("sample_folders", name) for name in set(folder.split("/")) - set(old.split("/"))):
        return False
    name, old_name = paths.name(folder).lower(), paths.name(old).lower()
    if name == old_name or folder in paths.ancestors(old) or old in paths.ancestors(folder):
        return True
    is_slip = one_slip_from(old_name, [name]) and re.findall(r"\d+", name) == re.findall(r"\d+", old_name)
    is_gone = old not in project.folders
    return names.is_a("generic_folders", name) or (is_gone and bool(is_slip or names.is_a("generic_folders", old_name)))
