"""Checks that a lock file has what package.json asks for, where the install may not change it."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

from pathway.engine import files
from pathway.engine.call import Call, Options
from pathway.languages.javascript.packages.manifest import Package
from pathway.languages.manifest import parse_json, table
from pathway.model import limits, paths
from pathway.model.need import Kind
from pathway.model.trail import Loss

_LOCKS = {"npm": "package-lock.json", "pnpm": "pnpm-lock.yaml", "yarn": "yarn.lock"}


def locked_packages(package: Package) -> dict[str, dict[str, object]]:
    """npm's lock file by folder, from its version 2 on."""
    lock = package.lock_file("package-lock.json")
    if lock is None:
        return {}
    package.project.read(lock, limits.LOCK_FILE_BYTES)  # it may be larger than other files
    return table(package.project.parsed(lock, parse_json), "packages")


def need_in_step(call: Call, packages: list[Package], options: Options, verb: str) -> None:
    name, root = _LOCKS.get(call.program), packages[0]
    is_frozen = verb in ("ci", "clean-install") or (
        call.program != "npm" and options.has("--frozen-lockfile", "--immutable")
    )
    if name is None or not is_frozen or root.lock_file("npm-shrinkwrap.json"):
        return
    at_root = replace(call, cwd=root.folder)
    own = paths.child(paths.parent(root.origin), name)
    if verb == "ci" and own not in root.project.modes and call.tree.expect(at_root.path(name)) is None:
        call.site.missing_file(name, call.location, call.tree.guess(at_root.path(name)), call.edit(" ci", " install"))
        return
    # Yarn 1 goes on without a lock file.
    found = files.require(at_root, name, f"required by {call.program} {verb}") if call.program != "yarn" else None
    lock = found.file if found else at_root.find(name)
    if lock is None or lock.lost or lock.edited or lock.origin != own:
        return
    for package in (package for package in packages if not package.file.edited and not package.file.written):
        compare = partial(_not_locked, call.program, lock.origin or "", root, package)
        for dependency in root.project.remember(package.origin, (lock.origin, call.program), compare)[:5]:
            kind = "dependencies" if dependency in package.table("dependencies") else "devDependencies"
            at = package.locate(kind, dependency)
            defect = f"{lock.origin} lacks this version of {dependency}, and a frozen install refuses that"
            remedy = f"run `{call.program} install`, and commit {name}"
            call.site.broken(dependency, Kind.RESOURCE, Loss("lock-file-behind", at, defect, remedy), fatal=True)


def _not_locked(manager: str, lock: str, root: Package, package: Package) -> list[str]:
    wanted = {name: spec for name, spec in package.dependencies.items() if re.match(r"[\^~]?\d", spec)}
    overrides = str([root.data.get(key) for key in ("overrides", "resolutions", "pnpm")])
    text = "" if manager == "npm" else root.project.text(lock, limits.LOCK_FILE_BYTES)
    locked = locked_packages(root) if manager == "npm" else {}
    member, lacking = paths.below(root.folder, package.folder) or "", []
    for name, spec in wanted.items():
        if f"'{name}" in overrides or f"/{name}'" in overrides:
            continue
        if manager == "npm":
            entry = locked.get(paths.child(member, f"node_modules/{name}")) or locked.get(f"node_modules/{name}")
            major = re.fullmatch(r"[\^~]?(\d+)\.[\d.]+", spec)
            version = str(entry.get("version", "")) if isinstance(entry, dict) else ""
            is_behind = bool(locked) and (
                entry is None or bool(major and version and not version.startswith(f"{major[1]}."))
            )
        elif manager == "yarn":
            # A member of the workspace may stand in for a version, and is in no lock file of Yarn 1.
            is_alone = package is root and not root.data.get("workspaces")
            is_behind = is_alone and f"{name}@{spec}" not in text and f"{name}@npm:{spec}" not in text
        else:
            is_behind = f" {name}:" not in text and f"'{name}':" not in text and f'"{name}":' not in text
        if is_behind:
            lacking.append(name)
    return lacking
