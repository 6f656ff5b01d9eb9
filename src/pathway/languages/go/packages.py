"""Follows a Go build's imports through the project's packages, and checks that their files are there."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

from pathway.engine.call import Call
from pathway.languages.go import header
from pathway.languages.go.modules import Module, Workspace
from pathway.languages.go.settings import Settings
from pathway.languages.manifest import need_input
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.file import File
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.tree import has_wildcard


class Source(NamedTuple):
    path: str
    origin: str
    header: header.Header


@dataclass
class Package:
    path: str  # as it is imported
    module: Module
    sources: list[Source] = field(default_factory=list)  # those that are surely compiled

    @property
    def is_main(self) -> bool:
        return any(source.header.package == "main" for source in self.sources)


def _is_source(name: str) -> bool:
    return name.endswith(".go") and not name.endswith("_test.go") and not name.startswith(("_", "."))


class Loader:
    def __init__(self, call: Call, workspace: Workspace, settings: Settings) -> None:
        self.call, self.workspace, self.settings = call, workspace, settings
        self.project = call.site.project
        self.loaded: dict[str, Package] = {}  # by folder

    def sources_in(self, module: Module, folder: str) -> list[Source]:
        """With those that the project has there, and that did not arrive."""
        home, found = module.in_project(folder), []
        for name in sorted(filter(_is_source, {*self.call.tree.names(folder), *self.project.folders.get(home, ())})):
            file = self.call.tree.find(path := paths.child(folder, name))
            origin = file.origin if file else paths.child(home, name)
            if origin and origin in self.project.modes:
                found.append(Source(path, origin, self.project.parsed(origin, header.parse)))
        return found

    def package(self, module: Module, folder: str, named_at: Location, only: list[str] | None = None) -> Package:
        """`only` lists the files of a command line that names files and not a folder."""
        if only is None and folder in self.loaded:
            return self.loaded[folder]
        package = Package(paths.child(module.name, paths.below(module.folder, folder) or ""), module)
        self.loaded[folder], every = package, self.sources_in(module, folder)
        built = [each for each in every if self.settings.includes(paths.name(each.path), each.header)]
        package.sources = built if only is None else [each for each in every if each.path in only]
        if not every and not any(map(_is_source, self.call.tree.names(folder))) and not self.call.tree.witness(folder):
            need_input(self.call, folder, module.in_project(folder), named_at, "imported")
        self._need_sources(package, named_at)
        if only is not None:
            self._need_siblings(package, [each for each in built if each.path not in only])
        for source in package.sources:
            for pattern, line in source.header.embeds:
                self._need_embedded(module, paths.child(folder, pattern), Location(source.origin, line))
        return package

    def closure(self, root: Package) -> list[Package]:
        found, seen = [root], {root.path}
        for package in found:
            for source in package.sources:
                for imported, (_, line) in source.header.imports.items():
                    if imported in seen:
                        continue
                    seen.add(imported)
                    if module := self.workspace.owner_of(imported):
                        prefix = next(name for name, own in self.workspace.own.items() if own is module)
                        folder = paths.child(module.folder, paths.below(prefix, imported) or "")
                        found.append(self.package(module, folder, Location(source.origin, line)))
        return found

    def _need_sources(self, package: Package, named_at: Location) -> None:
        """A package needs a file. Beyond that, a file is known to matter when the others use what it declares."""
        arrived = [each for each in package.sources if self.call.tree.has(each.path)]
        absent = [each for each in package.sources if not self.call.tree.has(each.path)]
        needed = [*arrived[:1], *self._used_by(arrived, absent)] if arrived else absent[:1]
        needed += [each for each in absent[1:] if not arrived and self._is_lost_alone(each)]
        for source in needed:
            need_input(self.call, source.path, source.origin, named_at, "compiled")

    def _is_lost_alone(self, source: Source) -> bool:
        """Where the whole folder is missing, one edit brings all of its files."""
        return self.call.tree.has(paths.parent(source.path)) and self.call.tree.find(source.path) is not None

    def _used_by(self, users: list[Source], others: list[Source]) -> list[Source]:
        if not others:
            return []
        text = "\n".join(self.project.text(source.origin) for source in users)
        code = re.sub(r'"(?:\\.|[^"\\\n])*"|`[^`]*`|//.*|/\*[\s\S]*?\*/', "", text)
        # What the files declare themselves, at any level, is not taken from elsewhere.
        own = {*re.findall(r"(?:func|type|var|const|\)) +(\w+)", code), *re.findall(r"(\w+)(?:, \w+)? :=", code)}
        called = set(re.findall(r"(?<![\w.])(\w+)[({]", code)) - own
        return [source for source in others if called & header.declared(self.project.text(source.origin))]

    def _need_siblings(self, package: Package, others: list[Source]) -> None:
        call, last = self.call, self.call.words[-1]
        for source in self._used_by(package.sources, others)[:1]:
            folder = f"./{paths.parent(last)}".replace("././", "./").rstrip("/")
            defect = f"go compiles only the files that it is given, and they use what {source.origin} declares"
            edits = (Substitute(call.location, f" {last}", f" {folder}"),) if len(package.sources) == 1 else ()
            loss = Loss("file-missing", call.location, defect, f"build the folder: {folder}", edits, safe=False)
            call.site.broken(source.origin, Kind.FILE, loss, fatal=True)

    def _need_embedded(self, module: Module, pattern: str, at: Location) -> None:
        tree, path = self.call.tree, pattern
        while has_wildcard(path):
            path = paths.parent(path)
        if path != pattern and tree.has(path):
            matches = tree.glob(pattern)
            if any(not (tree.find(match) or File()).lost for match in matches) or tree.witness(pattern):
                return
            names = self.project.folders.get(module.in_project(path), ())
            kept = (paths.child(path, name) for name in names if fnmatchcase(paths.child(path, name), pattern))
            path = next(iter(matches), None) or next(kept, pattern)
        need_input(self.call, path, module.in_project(path), at, f"embedded by {at}")
