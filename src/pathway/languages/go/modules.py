"""Reads go.mod and go.work, to learn the project's own modules and the Go that they ask for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from pathway.engine import files, system
from pathway.engine.call import Call
from pathway.languages.manifest import Manifest, nearest_path, need_input
from pathway.model import paths
from pathway.model.location import Location
from pathway.rules.image_names import Version, version_of

_SWITCHES_TOOLCHAINS = (1, 21)


class Directive(NamedTuple):
    verb: str
    words: tuple[str, ...]
    location: Location


def parse(text: str, path: str) -> list[Directive]:
    found, block = [], ""
    for number, line in enumerate(text.split("\n"), 1):
        words = [word.strip('"`') for word in re.findall(r'"[^"]*"|[()]|[^\s()]+', line.partition("//")[0])]
        if words[-1:] in (["("], [")"]):
            block = words[0] if words[-1] == "(" else ""
        elif words[0 if block else 1 :]:
            found.append(Directive(block or words[0], tuple(words if block else words[1:]), Location(path, number)))
    return found


class Module(Manifest):
    """A go.mod or a go.work."""

    def all(self, verb: str) -> list[Directive]:
        return [directive for directive in self.project.parsed(self.origin, parse) if directive.verb == verb]

    @cached_property
    def name(self) -> str:
        return next((directive.words[0] for directive in self.all("module")), "")

    @property
    def go(self) -> Version:
        return next((version_of(re.split("[a-z]", each.words[0])[0]) for each in self.all("go")), ())

    @cached_property
    def requires(self) -> dict[str, Directive]:
        return {directive.words[0]: directive for directive in self.all("require")}

    def local_replacements(self) -> Iterator[tuple[Directive, str]]:
        for directive in self.all("replace"):
            if directive.words[-1].startswith(("./", "../")) or directive.words[-1] == "..":
                yield directive, directive.words[-1]


@dataclass
class Workspace:
    main: Module
    own: dict[str, Module] = field(default_factory=dict)  # by module path
    work: Module | None = None

    def owner_of(self, imported: str) -> Module | None:
        """The module with the longest matching path provides a package."""
        for name in filter(None, paths.ancestors(imported)):
            if name in self.own or any(name in module.requires for module in self.own.values()):
                return self.own.get(name)
        return None


def _follow(call: Call, source: Module, directive: Directive, folder: str) -> Module | None:
    path = paths.resolve(source.folder, f"{folder}/go.mod")
    in_project = paths.relative_to(paths.parent(source.origin), f"{folder}/go.mod")
    need_input(call, path, in_project, directive.location, f"named by {directive.verb}")
    return Module.found(call, path)


def load(call: Call) -> Workspace | None:
    """Read what every go command reads first. None where the modules are not the project's own files."""
    work_file = nearest_path(call, call.cwd, "go.work") if call.env.get("GOWORK").lost else None
    work = Module.found(call, work_file) if work_file and call.tree.has(work_file) else None
    path = nearest_path(call, call.cwd, "go.mod")
    if path is not None or work is None:
        files.require(call, path or "go.mod", "read by go", "go.mod")
    main = (Module.found(call, path) if path else None) or work
    if main is None:
        return None
    workspace = Workspace(main, {main.name: main}, work)
    for directive in work.all("use") if work and not work.edited else ():
        if work and (member := _follow(call, work, directive, directive.words[0])):
            workspace.own[member.name] = member
    for directive, folder in main.local_replacements() if not main.edited else ():
        is_used = directive.words[0] in main.requires and directive.words[0] not in workspace.own
        if is_used and not is_vendored(call, workspace) and (replaced := _follow(call, main, directive, folder)):
            workspace.own[directive.words[0]] = replaced
    _need_version(call, work or main)
    return workspace


def is_vendored(call: Call, workspace: Workspace) -> bool:
    return call.tree.has(paths.child((workspace.work or workspace.main).folder, "vendor/modules.txt"))


def keeps_its_version(call: Call) -> bool:
    """Whether go runs as it is installed, and does not download the version that a module asks for."""
    installed, setting = system.toolchain(call, "go"), call.env.get("GOTOOLCHAIN")
    is_old = installed is not None and len(installed.version) > 1 and installed.version < _SWITCHES_TOOLCHAINS
    return is_old or (setting.present and setting.text == "local")


def _need_version(call: Call, module: Module) -> None:
    installed = system.toolchain(call, "go")
    if installed is None or module.edited or not module.go or not keeps_its_version(call):
        return
    # An old go tries its best with a newer module, unless it cannot even read the file.
    is_unreadable = module.go >= _SWITCHES_TOOLCHAINS and (len(module.go) > 2 or module.all("toolchain"))
    if installed.version >= _SWITCHES_TOOLCHAINS or is_unreadable:
        system.need_toolchain(call, "go", module.go, module.all("go")[0].location, paths.name(module.origin))
