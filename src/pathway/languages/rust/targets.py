"""Finds a Rust package's library and programs, and checks the files that compiling them reads."""

from __future__ import annotations

import re
from typing import NamedTuple

from pathway.engine.call import Call
from pathway.languages.manifest import need_input, table, tables
from pathway.languages.rust import syntax
from pathway.languages.rust.manifests import Crate
from pathway.model import paths
from pathway.model.file import File
from pathway.model.location import Location
from pathway.model.need import Demand
from pathway.model.trail import Loss

_SET_BY_CARGO = re.compile(r"CARGO|OUT_DIR$")
_STUB = 100  # characters


class Target(NamedTuple):
    name: str
    root: str  # its first file, in the tree
    is_declared: bool = False
    needs_features: bool = False


def _is_meant(call: Call, manifest: Crate, path: str) -> bool:
    """Whether the file is here, or would be had it been copied."""
    return call.tree.find(path) is not None or manifest.in_project(path) in call.site.project.modes


def library_of(call: Call, manifest: Crate) -> Target | None:
    declared = table(manifest.data, "lib")
    root = paths.resolve(manifest.folder, str(declared.get("path", "src/lib.rs")))
    name = str(declared.get("name", manifest.name)).replace("-", "_")
    return Target(name, root, bool(declared)) if declared or _is_meant(call, manifest, root) else None


def programs_of(call: Call, manifest: Crate) -> list[Target]:
    folder, project = paths.child(manifest.folder, "src/bin"), call.site.project
    names = sorted({*call.tree.names(folder), *project.folders.get(manifest.in_project(folder), ())})
    roots = {name.removesuffix(".rs"): name if name.endswith(".rs") else f"{name}/main.rs" for name in names}
    places = {name: paths.child(folder, root) for name, root in roots.items()}
    places.setdefault(manifest.name, paths.child(manifest.folder, "src/main.rs"))
    found = {name: Target(name, root) for name, root in places.items() if _is_meant(call, manifest, root)}
    declared = {}
    for entry in tables(manifest.data.get("bin")):
        name = str(entry.get("name", manifest.name))
        root = paths.resolve(manifest.folder, str(entry.get("path") or places.get(name) or "src/main.rs"))
        declared[name] = Target(name, root, True, "required-features" in entry)
    taken = {target.root for target in declared.values()}
    discovers = table(manifest.data, "package").get("autobins", True)
    others = [each for each in found.values() if each.name not in declared and each.root not in taken]
    return [*declared.values(), *(others if discovers else ())]


def hidden_by_stub(call: Call, manifest: Crate, target: Target) -> File | None:
    """The project's own source, where an empty stand-in that only caches the dependencies is compiled in its place."""
    stub, origin = call.tree.find(target.root), manifest.in_project(target.root)
    is_empty = stub is not None and stub.written is not None and stub.written.known and len(stub.written.text) < _STUB
    if not is_empty or origin not in call.site.project.modes:
        return None
    beneath = (layer.find(target.root) for layer in call.tree.layers)
    defect = f"cargo compiles a stand-in for {origin}, so the program does nothing"
    loss = Loss("file-not-copied", call.location, defect, "copy the sources, and build again")
    return next((file for file in beneath if file and file.lost and file.origin), File(origin, trail=(loss,)))


def need_some_target(call: Call, manifest: Crate) -> None:
    """Cargo refuses a package in which it finds nothing to build, even when it builds another."""
    known = [*filter(None, [library_of(call, manifest)]), *programs_of(call, manifest)]
    if known and not any(target.is_declared or call.tree.has(target.root) for target in known):
        root = known[0].root
        need_input(call, root, manifest.in_project(root), Location(manifest.origin), "compiled")


def compile_crate(call: Call, manifest: Crate, target: Target, *, sets_variables: bool) -> list[str]:
    """Record what the crate's modules need, and return the project's files that they are."""
    pending, seen, origins = [(target.root, Location(manifest.origin), True)], set(), []
    while pending:
        path, named_at, owns_folder = pending.pop()
        if path in seen:
            continue
        seen.add(path)
        file = call.tree.find(path)
        if path == target.root or file is None or not file.present:
            file = need_input(call, path, manifest.in_project(path), named_at, "compiled")
        if file is None or file.origin is None or file.folder or file.edited:
            continue
        origins.append(file.origin)
        unit = call.site.project.parsed(file.origin, syntax.parse_unit)
        folder = paths.parent(path) if owns_folder else path.removesuffix(".rs")
        for module, line in unit.modules:
            plain, nested = (paths.child(folder, module + ending) for ending in (".rs", "/mod.rs"))
            is_nested = _is_meant(call, manifest, nested)
            pending.append((nested if is_nested else plain, Location(file.origin, line), is_nested))
        for written, line, is_beside in unit.files:
            included = paths.resolve(paths.parent(path) if is_beside else manifest.folder, written)
            at = Location(file.origin, line)
            need_input(call, included, manifest.in_project(included), at, f"included by {at}")
        for name, line in () if sets_variables else unit.variables:
            if not _SET_BY_CARGO.match(name):
                at = Location(file.origin, line)
                call.site.need_variable(name, call.env.get(name), at, Demand.REQUIRED, "compiled in", fatal=True)
    return origins
