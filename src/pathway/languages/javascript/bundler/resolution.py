"""Finds the project's file that an import means, by aliases, tsconfig paths and workspaces."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Mapping

from pathway.languages.javascript.syntax.config import Config
from pathway.languages.javascript.syntax.script import SUFFIXES
from pathway.model import limits, paths
from pathway.model.paths import relative_to
from pathway.model.value import is_known
from pathway.project.files import Project

_SOURCE_OF = {".js": (".ts", ".tsx"), ".jsx": (".tsx",), ".mjs": (".mts",), ".cjs": (".cts",)}


def spellings(path: str, suffixes: tuple[str, ...] = (*SUFFIXES, ".json")) -> Iterator[str]:
    """The files that an import of `path` may mean, in the order that resolvers try them."""
    yield path
    stem, suffix = posixpath.splitext(path)
    yield from (stem + other for other in _SOURCE_OF.get(suffix, ()) if other in suffixes)
    yield from (path + other for other in suffixes)
    yield from (f"{path}/index{other}" for other in suffixes)


def tsconfig_chain(project: Project, path: str) -> list[Config]:
    """The configuration, then those that it extends."""
    chain: list[Config] = []
    while path in project.modes and len(chain) < limits.INCLUDE_DEPTH:
        chain.append(project.remember(path, Config, lambda: Config(project.text(path).encode(), path)))  # noqa: B023
        path = relative_to(paths.parent(path), (chain[-1].text("extends") or "missing").removesuffix(".json") + ".json")
    return chain


class Resolver:
    def __init__(self, project: Project, root: str, aliases: Mapping[str, str], packages: Mapping[str, str]) -> None:
        self.project, self.root, self.packages = project, root, packages
        self.aliases = {
            name: relative_to(root, target.lstrip("/")) for name, target in aliases.items() if is_known(target)
        }
        self.bases: list[str] = []
        self._resolved: dict[tuple[str, str], str | None] = {}
        for name in ("tsconfig.json", "tsconfig.app.json", "jsconfig.json"):
            for config in tsconfig_chain(project, paths.child(root, name)):
                base_url = config.text("compilerOptions.baseUrl")
                base = relative_to(paths.parent(config.path), base_url or ".")
                self.bases += [base] if base_url else []
                for alias, target in config.table("compilerOptions.paths").items():
                    self.aliases.setdefault(alias.removesuffix("/*"), relative_to(base, target.removesuffix("*")))
        for alias, folder in (("@", "src"), ("~", "src"), ("$lib", "src/lib")):
            self.aliases.setdefault(alias, paths.child(root, folder))

    def places(self, importer: str, specifier: str) -> list[str]:
        """Where the specifier points, before any suffix is tried. Empty for a package from outside."""
        specifier = specifier.partition("?")[0]
        if specifier.startswith("."):
            return [relative_to(paths.parent(importer), specifier)]
        if specifier.startswith("/"):
            return [relative_to(self.root, specifier[1:])]
        places = []
        for prefix in paths.ancestors(specifier)[:-1]:
            rest = specifier[len(prefix) :].lstrip("/")
            for table in (self.aliases, self.packages):
                if (target := table.get(prefix, table.get(f"{prefix}/"))) is not None:
                    places += [relative_to(target, rest), relative_to(target, f"src/{rest}")]
        return places + [relative_to(base, specifier) for base in self.bases]

    def resolve(self, importer: str, specifier: str) -> str | None:
        key, modes = (importer.rpartition("/")[0] if specifier[0] == "." else "", specifier), self.project.modes
        if key not in self._resolved:
            candidates = (path for place in self.places(importer, specifier) for path in spellings(place))
            self._resolved[key] = next((path for path in candidates if path in modes), None)
        return self._resolved[key]
