"""Checks that an application's modules reach the build, and collects what they read."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from pathway import rules
from pathway.formats.source import Read
from pathway.languages.javascript.bundler import unbuilt
from pathway.languages.javascript.bundler.graph import Graph, imports_of, matching, sources_under
from pathway.languages.javascript.bundler.resolution import Resolver, spellings
from pathway.languages.javascript.bundler.settings import Settings
from pathway.languages.javascript.packages.manifest import workspace
from pathway.languages.javascript.syntax import imports
from pathway.languages.javascript.syntax.module import with_helpers
from pathway.languages.javascript.syntax.script import SUFFIXES
from pathway.model import paths
from pathway.model.file import File
from pathway.model.location import Location
from pathway.model.paths import in_checkout, relative_to
from pathway.model.trail import Loss, losses
from pathway.rules import names

_ASKED_FOR = re.compile(rb"""=(?:(?<=src=)|(?<=href=))["']/([\w./-]+\.\w+)["']""")


class FoundRead(NamedTuple):
    read: Read
    path: str
    in_browser: bool
    proven: bool  # an import chain from an entry leads to its module

    @property
    def location(self) -> Location:
        return Location(self.path, self.read.line)


class Sources:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.site = settings, settings.call.site
        self.project = project = self.site.project
        self.root = self.origin_of(settings.root)
        given = [*settings.texts("entry"), *(settings.options.words if "entry" in settings.profile.flags else ())]
        entries = [relative_to(self.root, entry) for entry in given]
        entries = [path for entry in entries for path in spellings(entry) if path in project.modes]
        key = (Graph, settings.profile.name, tuple(entries), settings.config)
        self.graph = project.remember(self.root, key, lambda: self._graph(entries))

    def origin_of(self, folder: str) -> str:
        package = self.settings.package
        return relative_to(paths.parent(package.origin), posixpath.relpath(folder, package.folder))

    def _graph(self, entries: list[str]) -> Graph:
        settings, project = self.settings, self.project
        keys = settings.profile.settings.get("alias", ())
        aliases = {name: to for key in keys if settings.config for name, to in settings.config.table(key).items()}
        _, members = workspace(project, self.site.walk.workstation, in_checkout(self.root))
        resolver = Resolver(project, self.root, aliases, {m.name: paths.parent(m.origin) for m in members})
        return Graph(resolver, entries or matching(project, self.root, settings.profile.entries))

    def _in_build(self, origin: str) -> File | None:
        inside = paths.below(self.root, origin) if self.root else origin
        root = self.settings.root
        path = paths.child(root, inside) if inside else paths.resolve(root, posixpath.relpath(origin, self.root or "."))
        return self.settings.call.tree.find(path)

    def need_files(self) -> None:
        reported: set[tuple[Loss, ...]] = set()

        def need(subject: str, file: File | None, at: Location | None) -> None:
            if file is None or not file.lost or tuple(losses(file.trail)) in reported:
                return
            if at is None or not imports.is_erased(self.project.read(at.path), at.path, at.line):
                reported.add(tuple(losses(file.trail)))
                self.site.need_file(subject, file, at or self.settings.call.location, "bundled")

        unbuilt.check(self.settings, self.graph)
        for error in self.graph.unreadable:
            with self.site.surviving_bad_input():
                raise error
        # Pages that a framework finds by their names are simply left out, unless all of them are.
        is_routed = any("**" in pattern for pattern in self.settings.profile.entries)
        pages = [path for path, at in self.graph.imported_at.items() if is_routed and not at]
        arrived = [path for path in pages if (file := self._in_build(path)) and not file.lost]
        has_pages = is_routed and any(paths.parent(path) != self.root for path in arrived)
        bundled = self.graph.reachable_from(arrived) if has_pages else self.graph.imported_at
        for path, at in self.graph.imported_at.items() if self.site.in_image or self.project.untracked else ():
            is_own = at is None or paths.below(self.root or path, path) is not None
            if path in bundled and (is_own or (at and self._is_relative(at))):
                need(path, self._in_build(path), at)
        for places, at in self.graph.unresolved:
            for path in (path for place in places for path in spellings(place) if at.path in bundled):
                if path.lower() in self.project.by_lower_case or self.project.ignored_mode(path):
                    file = self._in_build(path)
                    need(path, file if file and not file.folder else None, at)

    def public_files(self) -> list[tuple[str, Location]]:
        """A file that is served as it is, and that a page asks for; none if the Dockerfile sees to their folder."""
        folder, call = self.settings.profile.public, self.settings.call
        recipe = self.project.loaded.get(call.machine.system.origin.path, b"")
        if not folder or not self.site.in_image or folder.encode() in recipe or self.settings.mentions(("publicDir",)):
            return []
        if paths.child(self.root, page := f"{folder}/index.html") in self.project.modes:
            return [(page, call.location)]
        return self.project.remember(folder, (self.graph, _ASKED_FOR), lambda: self._asked_for(folder))

    def _asked_for(self, folder: str) -> list[tuple[str, Location]]:
        for path in self.graph.edges:
            text = self.project.loaded.get(path, b"")
            for found in _ASKED_FOR.finditer(text):
                if paths.child(self.root, name := f"{folder}/{found[1].decode()}") in self.project.modes:
                    return [(name, Location(path, text.count(b"\n", 0, found.start()) + 1))]
        return []

    def _is_relative(self, at: Location) -> bool:
        """A workspace package may be used through its build output, so only a relative import proves a need."""
        inside = paths.below(self.root, at.path) is not None
        return inside and any(
            item.line == at.line and item.specifier[0] == "." for item in imports_of(self.project, at.path)
        )

    def reads(self) -> list[FoundRead]:
        return self.project.remember(self.root, self.graph, lambda: list(self._reads()))

    def _reads(self) -> Iterator[FoundRead]:
        graph, profile = self.graph, self.settings.profile
        loose = graph.is_open or self.settings.mentions(rules.load("javascript")["importing_plugins"])
        folder = paths.child(self.root, "src") if paths.child(self.root, "src") in self.project.folders else self.root
        others = [path for path in sources_under(self.project, folder) if path not in graph.edges] if loose else []
        browser = self._browser_modules() if profile.client_directive else None
        for path in [*graph.edges, *others]:
            if not path.endswith((*SUFFIXES, ".html")):
                continue
            with self.site.surviving_bad_input():
                is_for_server = names.is_a("server_files", paths.name(path)) if browser is None else path not in browser
                parsed = with_helpers(self.project, path, graph.edges.get(path, ()))
                if parsed.garbled_at:
                    at = Location(path, parsed.garbled_at)
                    self.site.not_followed(at, path, "a syntax error may hide what it reads")
                for read in parsed.reads:
                    yield FoundRead(read, path, not is_for_server, path in graph.edges)

    def has_directive(self, path: str, directive: str) -> bool:
        head = self.project.loaded.get(path, b"")[:400]
        return f'"{directive}"'.encode() in head or f"'{directive}'".encode() in head

    def _browser_modules(self) -> set[str]:
        profile, modules = self.settings.profile, self.graph.edges
        starts = [path for path in modules if self.has_directive(path, profile.client_directive)]
        starts += matching(self.project, self.root, profile.browser_entries)
        return self.graph.reachable_from(starts, (path for path in modules if self.has_directive(path, "use server")))
