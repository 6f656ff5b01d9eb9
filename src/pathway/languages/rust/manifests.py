"""Reads Cargo.toml, and the workspace around it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from pathway.engine import files
from pathway.engine.call import Call
from pathway.languages.manifest import Manifest, Table, nearest_path, need_input, parse_toml, table, texts
from pathway.model import paths
from pathway.model.location import Location
from pathway.model.tree import has_wildcard

NAME = "Cargo.toml"


class Dependency(NamedTuple):
    key: str
    name: str
    spec: Table
    folder: str  # in the tree, for one that is given by its path
    kind: str
    for_some_targets: bool


class Crate(Manifest):
    @cached_property
    def data(self) -> Table:
        return self.project.parsed(self.origin, parse_toml)

    @property
    def name(self) -> str:
        return str(table(self.data, "package").get("name", ""))


@dataclass
class Workspace:
    root: Crate
    current: Crate
    members: list[Crate] = field(default_factory=list)
    by_folder: dict[str, Crate | None] = field(default_factory=dict)  # with those that members depend on

    def setting(self, manifest: Crate, key: str) -> tuple[str, Location]:
        """A key of [package], which may be inherited."""
        value = table(manifest.data, "package").get(key, "")
        if isinstance(value, dict):
            manifest, value = self.root, table(self.root.data, "workspace", "package").get(key, "")
        return str(value), manifest.at(f"\n{key}").down(1)

    def dependencies(self, manifest: Crate) -> Iterator[Dependency]:
        shared = table(self.root.data, "workspace", "dependencies")
        for scope in (manifest.data, *table(manifest.data, "target").values()):
            for kind in ("dependencies", "build-dependencies", "dev-dependencies"):
                for key, written in table(scope, kind).items():
                    spec, home = _spec(written), manifest
                    if spec.get("workspace"):
                        inherited = _spec(shared.get(key))
                        features = [*texts(inherited.get("features")), *texts(spec.get("features"))]
                        spec, home = {**spec, **inherited, "features": features}, self.root
                    folder = paths.resolve(home.folder, str(spec["path"])) if "path" in spec else ""
                    yield Dependency(key, str(spec.get("package", key)), spec, folder, kind, scope is not manifest.data)

    def patches(self) -> list[str]:
        specs = (_spec(spec) for source in table(self.root.data, "patch").values() for spec in table(source).values())
        return [paths.resolve(self.root.folder, str(spec["path"])) for spec in specs if "path" in spec]

    def used_by(self, manifest: Crate, features: Iterable[str]) -> list[Dependency]:
        """The dependencies that are surely built with these features."""
        declared, on = table(manifest.data, "features"), list(dict.fromkeys(features))
        for feature in on:
            on += [each for each in texts(declared.get(feature)) if each not in on]
        keys = {feature.removeprefix("dep:").partition("/")[0] for feature in on}
        return [
            each
            for each in self.dependencies(manifest)
            if each.kind != "dev-dependencies" and not each.for_some_targets
            if not each.spec.get("optional") or each.key in keys
        ]


def _spec(written: object) -> Table:
    return {"version": written} if isinstance(written, str) else table(written)


def need_package(call: Call, named_by: Crate, folder: str) -> Crate | None:
    path = paths.child(folder, NAME)
    if not named_by.edited:
        need_input(call, path, named_by.in_project(path), named_by.at(paths.name(folder) + '"'), "read by cargo")
    return Crate.found(call, path)


def load(call: Call, written: str) -> Workspace | None:
    """None where the manifest is not one of the project's own files."""
    found = files.require(call, written or nearest_path(call, call.cwd, NAME) or NAME, "read by cargo", NAME)
    current = Crate.found(call, found.path) if found else None
    if current is None:
        return None
    root = _root_of(call, current)
    workspace = Workspace(root, current, by_folder={root.folder: root, current.folder: current})
    excluded = [paths.resolve(root.folder, each) for each in texts(table(root.data, "workspace").get("exclude"))]
    folders = list(dict.fromkeys([root.folder, current.folder, *_listed(call, root, excluded)]))
    inside = set(folders)
    folders += [folder for folder in workspace.patches() if folder not in inside]
    named_by = dict.fromkeys(folders, root)
    for folder in folders:
        manifest = workspace.by_folder.get(folder) or need_package(call, named_by[folder], folder)
        workspace.by_folder[folder] = manifest
        if manifest is None or not manifest.name:
            continue
        workspace.members += [manifest] if folder in inside else []
        for each in workspace.dependencies(manifest):
            is_read = folder in inside or (each.kind != "dev-dependencies" and not each.spec.get("optional"))
            is_read = is_read and (folder in inside or not each.spec.get("workspace"))
            if each.folder and each.folder not in named_by and is_read:
                folders.append(each.folder)
                named_by[each.folder] = manifest
                is_below = paths.below(root.folder, each.folder) and "workspace" in root.data
                inside |= {each.folder} if is_below and not _is_among(each.folder, excluded) else set()
    return workspace


def _is_among(folder: str, tops: list[str]) -> bool:
    return any(paths.below(top, folder) is not None for top in tops)


def _root_of(call: Call, current: Crate) -> Crate:
    """A root that was left behind is missed only by a package that inherits from it."""
    inherits = re.search(r"\bworkspace *= *true", current.text) and not current.edited
    for folder in paths.ancestors(current.folder):
        path = paths.child(folder, NAME)
        manifest = current if folder == current.folder else Crate.found(call, path)
        if manifest is None or "workspace" not in manifest.data:
            continue
        excluded = [paths.resolve(folder, each) for each in texts(table(manifest.data, "workspace").get("exclude"))]
        if manifest is current or (not _is_among(current.folder, excluded) and (call.tree.has(path) or inherits)):
            files.require(call, path, "read by cargo", manifest.origin)
            return manifest
    return current


def _listed(call: Call, root: Crate, excluded: list[str]) -> Iterator[str]:
    for pattern in texts(table(root.data, "workspace").get("members")):
        path = paths.resolve(root.folder, pattern)
        if has_wildcard(pattern):
            matches = (paths.parent(each) for each in call.tree.glob(f"{path}/{NAME}") if call.tree.has(each))
            yield from (folder for folder in matches if not _is_among(folder, excluded))
        elif not root.edited or call.tree.has(path):
            yield path
