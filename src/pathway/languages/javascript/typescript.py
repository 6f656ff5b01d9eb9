"""Follows `tsc`: which files it reads, and where it writes each."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from pathway.engine import files, programs
from pathway.engine.call import Call, Options, Status
from pathway.engine.shell import redirects
from pathway.languages.javascript.bundler.graph import imports_of
from pathway.languages.javascript.bundler.resolution import tsconfig_chain
from pathway.languages.javascript.packages.manifest import nearest_package
from pathway.languages.javascript.syntax.config import Config
from pathway.model import paths
from pathway.model.file import FOLDER, File
from pathway.model.layers import Possible
from pathway.model.trail import Hop, Stage
from pathway.model.tree import Layer, Tree
from pathway.model.value import is_known

_COMPILED_FROM = {".js": (".ts", ".tsx"), ".mjs": (".mts",), ".cjs": (".cts",)}
_SOURCES = (".ts", ".tsx", ".mts", ".cts")
_MOST_INPUTS = 1500


class Compiled(Layer):
    def __init__(self, tree: Tree, roots: list[str], output: str, hop: Hop) -> None:
        self.tree, self.roots, self.root, self.hop = tree, roots, output, hop

    def find(self, path: str) -> File | None:
        rest = paths.below(self.root, path)
        if not rest:
            return FOLDER.via(self.hop) if paths.below(path, self.root) is not None else None
        suffix = paths.suffix(rest)
        stems = (paths.child(root, rest.removesuffix(suffix)) for root in self.roots)
        sources = (self.tree.find(stem + end) for stem in stems for end in (*_COMPILED_FROM.get(suffix, ()), suffix))
        source = next((file for file in sources if file and file.present), None)
        return source.via(self.hop)._replace(compiled=True) if source else None

    def names(self, folder: str) -> Iterable[str]:
        rest = paths.below(self.root, folder)
        if rest is None:
            return [step.partition("/")[0]] if (step := paths.below(folder, self.root)) else []
        sources = self.tree.names(paths.child(self.roots[0], rest))
        return [re.sub(r"\.([cm]?)tsx?$", r".\1js", name) for name in sources if name != paths.name(self.root)]

    def witness(self, path: str) -> str:
        return "tsc writes maps and declarations too" if path.endswith((".map", ".d.ts", "tsbuildinfo")) else ""


def _pattern(folder: str, glob: str) -> re.Pattern[str]:
    pieces = re.split(r"(\*\*/|\*)", paths.resolve(folder, glob))
    signs = {"**/": "(?:.*/)?", "*": "[^/]*"}
    return re.compile("".join(signs.get(piece) or re.escape(piece) for piece in pieces) + "(?:/|$)")


def _common_root(call: Call, chain: list[Config], folder: str, output: str) -> str | None:
    """With no rootDir, the output mirrors the deepest folder that holds every input. None where that is not sure."""

    def listed(key: str) -> list[str]:
        return next((config.texts(key) for config in chain if config.nodes(key)), [])

    wanted = [*listed("files"), *listed("include")] or ["**/*"]
    elsewhere = any(
        paths.parent(config.path) != paths.parent(chain[0].path) and config.nodes("include") for config in chain
    )
    if elsewhere or not all(map(is_known, wanted)) or any(".." in glob or glob.count("*") > 6 for glob in wanted):
        return None
    included = [_pattern(folder, glob) for glob in wanted]
    excluded = [_pattern(folder, glob) for glob in (*listed("exclude"), output) if glob.count("*") <= 6]
    inputs = {
        path: file.origin
        for path, file in files.below(call.tree, folder, lambda name: name.startswith("."))
        if path.endswith(_SOURCES) and not path.endswith(".d.ts")
        if any(glob.match(path) for glob in included) and not any(glob.match(path) for glob in excluded)
    }
    if not inputs or len(inputs) > _MOST_INPUTS:
        return None
    root = posixpath.commonpath([paths.parent(path) for path in inputs])
    for path, origin in inputs.items() if root != folder else ():
        has_way_up = origin is not None and b"../" in call.site.project.read(origin)
        for item in imports_of(call.site.project, origin) if origin and has_way_up else ():
            if (
                item.specifier[:2] == ".."
                and paths.below(root, paths.resolve(paths.parent(path), item.specifier)) is None
            ):
                return None
    return root


def compile_project(call: Call) -> Status:
    options, is_nest = Options(call.argv[1:], "-p --project --path --outDir --rootDir"), call.program == "nest"
    if options.has("--noEmit", "-v", "--version"):
        return None
    usual = "tsconfig.build.json" if is_nest and call.tree.has(call.path("tsconfig.build.json")) else "."
    named = options.text("-p", "--project", "--path") or usual
    config_path = named if named.endswith(".json") else f"{named}/tsconfig.json"
    if options.words != (["build"] if is_nest else []) or (named == "." and call.find(config_path) is None):
        return programs.unknown_program(call)
    found = files.require(call, config_path, "read by tsc", paths.name(config_path))
    if found is None or found.file.origin is None:
        return programs.unknown_program(call)
    chain, folder = tsconfig_chain(call.site.project, found.file.origin), paths.parent(found.path)

    def setting(name: str) -> str:
        texts = (config.text(f"compilerOptions.{name}") for config in chain)
        return options.text(f"--{name}") or next((text for text in texts if text), "")

    if setting("noEmit") == "true":
        return None
    output = paths.resolve(folder, setting("outDir"))
    is_own = bool(chain) and (not chain[0].text("extends") or not chain[-1].text("extends") or bool(setting("outDir")))
    is_own = is_own and not any(
        config.nodes("references")
        or (paths.parent(config.path) != paths.parent(chain[0].path) and config.mentions("Dir"))
        for config in chain
    )
    plugged = is_nest and re.search(
        r"webpack|monorepo|swc", " ".join([*call.words, redirects.content(call, "nest-cli.json").text])
    )
    root = paths.resolve(folder, setting("rootDir")) if setting("rootDir") else folder if output == folder else None
    is_plain = is_own and is_known(output) and not plugged and not setting("outFile")
    if root is None and is_plain and not any(map(setting, ("allowJs", "composite", "paths", "rootDirs"))):
        root = _common_root(call, chain, folder, output)
        root = root if root == folder or _infers_root(call) else None
    if not is_plain:
        call.running([]).may_write("tsc")
    if (root is None or not is_plain) and output != folder and is_known(output):
        call.machine.add(Possible(output, f"tsc at {call.location} may make it"))
    roots = [root] if root and (is_plain or output == folder) else [paths.child(folder, "src"), folder]
    call.machine.add(Compiled(call.tree, roots, output, Hop(Stage.BUNDLER, call.location, "compiled by tsc")))
    return None


def _infers_root(call: Call) -> bool:
    """From version 6 the root is the configuration's own folder."""
    package = nearest_package(call.site.project, call.tree, call.cwd)
    return package is not None and max(package.major_versions("typescript"), default=6) < 6
