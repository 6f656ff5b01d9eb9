"""Reads a package.json, the workspace around it, and the versions that its lock file pins."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from pathway.formats import document
from pathway.languages.manifest import parse_json, table
from pathway.model import limits, paths
from pathway.model.file import File
from pathway.model.location import Location
from pathway.model.tree import Tree
from pathway.project.files import Project

LOCK_FILES = ("package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock")


class Package(NamedTuple):
    project: Project
    folder: str  # in the tree
    origin: str  # the package.json in the project
    file: File
    data: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.data.get("name", ""))

    def table(self, key: str) -> dict[str, str]:
        return {name: str(text) for name, text in table(self.data, key).items()}

    @property
    def dependencies(self) -> dict[str, str]:
        return self.table("devDependencies") | self.table("dependencies")

    def locate(self, table: str, key: str) -> Location:
        text = self.project.text(self.origin)
        at = text.find(f'"{key}"', max(text.find(f'"{table}"'), 0))
        return Location(self.origin, text.count("\n", 0, max(at, 0)) + 1)

    def lock_file(self, *kinds: str) -> str | None:
        folders = paths.ancestors(paths.parent(self.origin))
        candidates = (paths.child(folder, name) for folder in folders for name in kinds or LOCK_FILES)
        return next((path for path in candidates if path in self.project.modes), None)

    def major_versions(self, dependency: str) -> set[int]:
        """The major versions that may be installed: by the lock file, or else by the range. Empty when unknown."""
        wanted = re.fullmatch(r"[\^~=v]?(\d+)(?:\.[\w.*-]+)?", self.dependencies.get(dependency, ""))
        lock = self.lock_file()
        locked = _locked_majors(self.project, lock, dependency) if lock else set()
        return {int(wanted[1])} if wanted and (not locked or int(wanted[1]) in locked) else locked


def _locked_majors(project: Project, lock: str, dependency: str) -> set[int]:
    def search() -> set[int]:
        # The name comes first and looks behind itself, since a search for a plain text is many times faster.
        name = re.escape(dependency)
        npm, yarn = rf'(?<=node_modules/{name})": \{{', rf'(?:(?<=\n{name})|(?<=\n"{name}))@[^\n]*:'
        pnpm_or_bun = rf"""(?<=["' /]{name})[@/](\d+)\.\d+\.\d+["':(]"""
        pinned = rf'{name}(?:(?:{npm}|{yarn})\s+"?version"?:? "?(\d+)|{pnpm_or_bun})'
        return {int(a or b) for a, b in re.findall(pinned, project.text(lock, limits.LOCK_FILE_BYTES))}

    return set(project.remember(lock, (_locked_majors, dependency), search))


def package_in(project: Project, tree: Tree, folder: str) -> Package | None:
    """The folder's own package, even when it was lost on the way."""
    file = tree.find(paths.child(folder, "package.json"))
    if file is None or file.origin is None or file.folder:
        return None
    return Package(project, folder, file.origin, file, project.parsed(file.origin, parse_json))


def nearest_package(project: Project, tree: Tree, folder: str) -> Package | None:
    found = []
    for above in paths.ancestors(folder):
        if package := package_in(project, tree, above):
            found.append(package)
        elif not found and (file := tree.find(paths.child(above, "package.json"))) and file.doubt:
            break  # such as a second repository, whose own manifest is not seen
    return min(found, key=lambda package: package.file.lost, default=None)


def workspace(project: Project, tree: Tree, folder: str) -> tuple[Package | None, list[Package]]:
    """The root of the workspace that holds the folder, and its members."""
    for above in paths.ancestors(folder):
        root = package_in(project, tree, above)
        if root is None or root.file.lost:
            continue
        listed = root.data.get("workspaces", [])
        patterns = listed.get("packages", []) if isinstance(listed, dict) else listed
        file = tree.find(paths.child(above, "pnpm-workspace.yaml"))
        if file is not None and file.origin is not None and file.present:
            patterns = project.parsed(file.origin, document.parse)["packages"].texts
        if patterns and isinstance(patterns, list):
            spellings = [str(p).replace("**", stars) for p in patterns for stars in ("*", "*/*") if str(p)[:1] != "!"]
            folders = dict.fromkeys(path for pattern in spellings for path in tree.glob(paths.resolve(above, pattern)))
            members = (package_in(project, tree, path) for path in folders)
            return root, [member for member in members if member and member.file.present]
    return None, []


def with_dependencies(chosen: list[Package], members: list[Package]) -> list[Package]:
    """The packages and the members that they depend on, dependencies first."""
    by_name = {member.name: member for member in members}
    ordered: dict[str, Package] = {}
    entered: set[str] = set()

    def visit(package: Package) -> None:
        if package.folder not in entered:
            entered.add(package.folder)
            for name in sorted(package.dependencies.keys() & by_name.keys()):
                visit(by_name[name])
            ordered[package.folder] = package

    for package in chosen:
        visit(package)
    return list(ordered.values())


def select(filters: list[str], members: list[Package], cwd: str) -> list[Package]:
    """The members that `--filter` or `--workspace` values name."""

    def matching(text: str) -> list[Package]:
        wanted = text.removeprefix("!").replace("...", "").strip("{}^")
        named = [m for m in members if fnmatchcase(m.name, wanted) or fnmatchcase(m.folder, paths.resolve(cwd, wanted))]
        named = named or [m for m in members if m.name.endswith(f"/{wanted}")]
        return with_dependencies(named, members) if text.endswith("...") else named

    wanted = [text for text in filters if not text.startswith("!")]
    excluded = {member.folder for text in filters if text.startswith("!") for member in matching(text)}
    chosen = {member.folder: member for text in wanted for member in matching(text)}
    return [member for member in (chosen.values() if wanted else members) if member.folder not in excluded]


def package_of(specifier: str) -> str:
    parts = specifier.split("/")
    return "/".join(parts[:2]) if specifier.startswith("@") else parts[0]
