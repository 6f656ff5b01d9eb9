"""Starts a Go program: finds its `main`, its `init` functions, and the functions that they call."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pathway.engine.call import Call, Status
from pathway.formats import syntax
from pathway.languages import calls, interface
from pathway.languages.go.packages import Package
from pathway.languages.reading.source import Source


@dataclass(frozen=True, kw_only=True)
class GoProgram(interface.Binary):
    packages: tuple[Package, ...]  # its main package first

    def run(self, call: Call) -> Status:
        start = _Start(call, self.packages)
        return start.run(start.defined(self.packages[0], "main"), start.initialisers())


class _Start(calls.Start):
    def __init__(self, call: Call, packages: tuple[Package, ...]) -> None:
        self.packages = {package.path: package for package in packages if package.sources}
        self.files = {source.origin: (package, source.header) for package in packages for source in package.sources}
        sources = {origin: Source(call.site.project.read(origin), "go") for origin in self.files}
        kept = {origin: each for origin, each in sources.items() if each.may_matter}
        super().__init__(call, {each.origin: sources[each.origin] for each in packages[0].sources} | kept)

    def initialisers(self) -> Iterator[calls.Function]:
        """The variables at the top of a file count as one."""
        for origin, source in self.sources.items():
            if re.search(rb"\nfunc init\(|\nvar \w+ = \w+\(", source.code):
                for node in source.root.children:
                    if node.type == "var_declaration" or syntax.text(syntax.field(node, "name")) == "init":
                        yield origin, node

    def defined(self, package: Package, name: str) -> calls.Function | None:
        for origin in (each.origin for each in package.sources if each.origin in self.sources):
            source = self.sources[origin]
            at = max(source.code.find(f"\nfunc {name}{opening}".encode()) for opening in "([")
            if at >= 0 and (word := source.root.descendant_for_byte_range(at + 1, at + 5)) and word.parent:
                return origin, word.parent
        return None

    def function(self, origin: str, name: str) -> calls.Function | None:
        qualifier, _, name = name.rpartition(".")
        package, header = self.files[origin]
        if not qualifier:
            return self.defined(package, name)
        for path, (alias, _) in header.imports.items():
            if path in self.packages and qualifier == (alias or self.packages[path].sources[0].header.package):
                return self.defined(self.packages[path], name)
        return None
