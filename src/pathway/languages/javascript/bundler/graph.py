"""Follows imports from an application's entry points, to list its modules."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from pathway.formats.source import Import
from pathway.languages.javascript.bundler.resolution import Resolver
from pathway.languages.javascript.syntax import imports
from pathway.languages.javascript.syntax.script import SUFFIXES
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.project.files import Project
from pathway.rules import names


def imports_of(project: Project, path: str) -> list[Import]:
    if not path.endswith((*SUFFIXES, ".html")):
        return []
    return project.remember(path, imports.find, lambda: imports.find(project.code(path), path))


def sources_under(project: Project, folder: str, top: bool = True) -> Iterator[str]:
    for name in project.folders.get(folder, ()):
        path = paths.child(folder, name)
        if path in project.folders:
            is_other_package = paths.child(path, "package.json") in project.modes
            is_unshipped = name.startswith((".", "__")) or (top and names.is_a("unshipped_folders", name))
            if not is_other_package and not is_unshipped:
                yield from sources_under(project, path, top=False)
        elif name.endswith(SUFFIXES) and not names.is_a("test_files", name):
            yield path


def matching(project: Project, root: str, patterns: Iterable[str]) -> list[str]:
    patterns = [paths.child(root, pattern) for pattern in patterns]
    named = [pattern for pattern in patterns if pattern in project.modes]
    wild = [pattern for pattern in patterns if "*" in pattern]
    return named + [
        path for path in (sources_under(project, root) if wild else ()) if any(fnmatchcase(path, p) for p in wild)
    ]


class Unresolved(NamedTuple):
    places: list[str]
    at: Location


class Graph:
    def __init__(self, resolver: Resolver, entries: list[str]) -> None:
        self.project = resolver.project
        self.imported_at: dict[str, Location | None] = dict.fromkeys(entries)
        self.edges: dict[str, list[str]] = {}
        self.unresolved: list[Unresolved] = []
        self.unreadable: list[InputError] = []
        self.is_open = not entries  # some modules may be loaded in ways that are not followed
        pending = deque(entries)
        while pending:
            path = pending.popleft()
            self.edges[path] = []
            try:
                found = imports_of(self.project, path)
            except InputError as error:
                self.unreadable.append(error)
                continue
            for item in found:
                target, at = resolver.resolve(path, item.specifier), Location(path, item.line)
                if target is None:
                    self._missed(resolver, item, at)
                    continue
                # Types are often taken from a server's package. Parsing every importer for that would be slow.
                is_far = path.split("/")[:2] != target.split("/")[:2] and min(path.count("/"), target.count("/")) > 2
                if is_far and imports.is_erased(self.project.read(path), path, item.line):
                    continue
                self.edges[path].append(target)
                if target not in self.imported_at:
                    self.imported_at[target] = at
                    pending.append(target)

    def _missed(self, resolver: Resolver, item: Import, at: Location) -> None:
        own = item.specifier.startswith((".", "/", "@/", "~", "#", "$lib"))
        self.is_open |= own or item.specifier == imports.ANY_MODULE or item.specifier.startswith("virtual:")
        if own:
            self.unresolved.append(Unresolved(resolver.places(at.path, item.specifier)[:1], at))

    def reachable_from(self, starts: Iterable[str], stop: Iterable[str] = ()) -> set[str]:
        barriers = set(stop)
        found, pending = set(starts), list(starts)
        while pending:
            fresh = set(self.edges.get(pending.pop(), ())) - found - barriers
            found |= fresh
            pending += fresh
        return found

    def importers_of(self, path: str) -> list[str]:
        return [importer for importer, targets in self.edges.items() if path in targets]
