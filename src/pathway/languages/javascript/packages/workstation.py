"""Tells `verify` how to install a package's dependencies without an image."""

from __future__ import annotations

from pathway import rules
from pathway.engine.call import Call
from pathway.engine.products import Bundle, Installation
from pathway.languages.javascript.packages.manifest import nearest_package, workspace
from pathway.model import paths
from pathway.model.file import File
from pathway.model.tree import Tree


def _is_own(file: File | None) -> bool:
    return file is not None and file.present and bool(file.origin)


def installation(call: Call, bundle: Bundle, tree: Tree, workstation: Tree) -> Installation:
    project, cwd, commands = call.site.project, call.cwd, rules.load("javascript")["clean_installs"]
    if bundle.site.in_image:
        manifest = nearest_package(project, tree, cwd)
        tree, cwd = workstation, paths.in_checkout(paths.parent(manifest.origin) if manifest else bundle.folder)
    root = workspace(project, tree, cwd)[0] or nearest_package(project, tree, cwd)
    top = root.folder if root else cwd
    lock = next((name for name in commands if name and _is_own(tree.find(paths.child(top, name)))), "")
    tools = [paths.child(folder, "node_modules/.bin") for folder in paths.ancestors(cwd)[:-1]]
    return Installation(tree, cwd, commands[lock], top, tools)
