"""A workspace's library that an application imports before anything has built it."""

from __future__ import annotations

import json
import re

from pathway.languages.javascript.bundler.graph import Graph, imports_of
from pathway.languages.javascript.bundler.resolution import Resolver
from pathway.languages.javascript.bundler.settings import Settings
from pathway.languages.javascript.packages.manifest import workspace
from pathway.languages.javascript.syntax import imports
from pathway.model import paths
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss


def check(settings: Settings, graph: Graph) -> None:
    call, app = settings.call, settings.package
    project, tree = call.site.project, call.tree
    if any("external" in word for word in call.words):
        return  # it may leave the library out of the bundle
    for library in workspace(project, tree, app.folder)[1]:
        if library.name not in app.dependencies or "build" not in library.table("scripts"):
            continue
        declared = json.dumps([library.data.get(key) for key in ("exports", "module", "main")])
        entries = [paths.resolve(library.folder, path) for path in re.findall(r'"([^"*]+\.[cm]?[jt]sx?)"', declared)]
        if not entries or any(tree.expect(paths.parent(path)) or tree.guess(path) for path in entries):
            continue
        aliases = Resolver(project, paths.parent(app.origin), {}, {}).aliases
        if not aliases.keys().isdisjoint(paths.ancestors(library.name)) or settings.mentions((library.name,)):
            continue
        uses = (
            Location(path, item.line)
            for path in graph.edges
            for item in imports_of(project, path)
            if item.specifier == library.name and not imports.is_erased(project.read(path), path, item.line)
        )
        if at := next(uses, None):
            defect = f"{at} imports {library.name} through its build output, and no earlier step builds it"
            guess = "the bundler may be set to read its sources"
            builder = call.machine.system.origin if call.site.in_image else call.site.pipeline.location
            loss = Loss("file-missing", builder, defect, f"build {library.name} first", guess=guess)
            call.site.broken(library.name, Kind.FILE, loss, fatal=True)
