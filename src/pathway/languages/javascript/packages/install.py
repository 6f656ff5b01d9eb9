"""Works out what an install puts in node_modules, and which scripts it runs."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from pathway import rules
from pathway.engine import files, system
from pathway.engine.call import Call, Options
from pathway.engine.shell import redirects
from pathway.languages.javascript import runtime
from pathway.languages.javascript.packages import locks
from pathway.languages.javascript.packages.manifest import LOCK_FILES, Package, package_of, workspace
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.file import FOLDER, File
from pathway.model.layers import Possible, Put, Unknown
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.tree import Layer
from pathway.rules import packages as known_packages
from pathway.rules.programs import table

_LOCKED_SETTINGS = re.compile(r"(?m)^(overrides|patchedDependencies|catalogs?):")  # a frozen install compares these


class Installed(Layer):
    def __init__(self, packages: list[Package], hop: Hop, omitted: Loss | None, manager: str) -> None:
        self.root = paths.child(packages[0].folder, "node_modules")
        self.packages, self.hop, self.omitted, self.manager = packages, hop, omitted, manager

    def hides(self, path: str) -> bool:
        return paths.below(self.root, path) is not None

    def find(self, path: str) -> File | None:
        name = paths.below(self.root, path)
        if not name:
            return None if name is None else FOLDER.via(self.hop)
        if not any(name in package.dependencies for package in self.packages):
            return None
        if self.omitted and self._is_only_for_development(name):
            declared = next(package for package in self.packages if name in package.dependencies)
            origin = Hop(Stage.ORIGIN, declared.locate("devDependencies", name), "listed in devDependencies")
            return FOLDER.via(
                origin, self.omitted._replace(defect=f"{name} is a devDependency, and {self.omitted.defect}")
            )
        return FOLDER.via(self.hop)

    def witness(self, path: str) -> str:
        rest = paths.below(self.root, path) or ""
        locked = locks.locked_packages(self.packages[0]) if self.manager == "npm" and not rest.startswith(".") else {}
        name = package_of(rest)
        is_possible = (
            not locked or f"node_modules/{name}" in locked or (rest == name and "/" not in name and name[:1] == "@")
        )
        return "what is inside node_modules is not read" if rest and is_possible else ""

    def names(self, folder: str) -> Iterable[str]:
        return ["node_modules"] if folder == paths.parent(self.root) else []

    def _is_only_for_development(self, name: str) -> bool:
        tables = ("dependencies", "optionalDependencies", "peerDependencies")
        production = {
            dependency for package in self.packages for table in tables for dependency in package.table(table)
        }
        if name in production:
            return False
        entry = locks.locked_packages(self.packages[0]).get(f"node_modules/{name}") if self.manager == "npm" else None
        if isinstance(entry, dict):
            return bool(entry.get("dev"))
        # With no lock to ask, another package may bring it along, unless it is a tool that none of them builds on.
        is_tool = any(entry.package == name for entry in table().values())
        is_tool = is_tool and name not in rules.load("javascript")["built_on"]
        return self.manager == "pnpm" or not production or (is_tool and not any(name in other for other in production))


def install(call: Call, package: Package, options: Options, verb: str) -> list[str]:
    """Fill node_modules, and return the lifecycle scripts that the manager goes on to run."""
    manager, named = call.program, options.words[1:]
    root, members = workspace(call.site.project, call.tree, package.folder)
    packages = [root, *members] if root and any(p.folder == package.folder for p in (root, *members)) else [package]
    locks.need_in_step(call, packages, options, verb)
    _need_local_parts(replace(call, cwd=packages[0].folder), packages[0])
    omitted = _omitting_dev(call, options)
    call.machine.add(Installed(packages, Hop(Stage.SHELL, call.location, f"installed by {manager}"), omitted, manager))
    if verb != "ci" and not call.tree.has(lock := paths.child(packages[0].folder, "package-lock.json")):
        call.machine.add(Unknown(lock, "the install writes it"))
    for member in packages[1:]:
        call.machine.add(Possible(paths.child(member.folder, "node_modules"), f"{manager} may install there"))
    call.running([]).may_write(manager, hints=lambda: " ".join((*LOCK_FILES, ".yarn .pnp.cjs")), builds=False)
    add_packages(call, paths.child(package.folder, "node_modules"), named)
    settings = redirects.content(call, ".npmrc").text.replace(" ", "")
    is_strict = (manager == "yarn" and not call.tree.has(call.path(".yarnrc.yml"))) or "engine-strict=true" in settings
    is_waived = options.has("--ignore-engines") or "ignore-engines" in redirects.content(call, ".yarnrc").text
    if is_strict and not is_waived:
        runtime.need_engines(call, package)
    if manager == "pnpm" and (pinned := re.match(r"pnpm@(\d+)", str(packages[0].data.get("packageManager")))):
        runtime.need_node_for(call, "pnpm", int(pinned[1]), packages[0].locate("", "packageManager"))
    ignored = options.has("--ignore-scripts", "--mode", "--package-lock-only", "--lockfile-only")
    if named or ignored or verb == "prune" or "ignore-scripts=true" in settings or _setting(call, "ignore_scripts"):
        return []
    return ["preinstall", "install", "postinstall", *(["prepare"] if manager == "npm" or not omitted else [])]


def add_packages(call: Call, modules: str, specifiers: list[str]) -> None:
    for specifier in specifiers:
        call.machine.add(Put(paths.child(modules, specifier[:1] + specifier[1:].partition("@")[0]), FOLDER))


def install_globally(call: Call, specifiers: list[str]) -> None:
    add_packages(call, "/usr/local/lib/node_modules", specifiers)
    call.running([]).may_write(call.program, builds=False)
    for specifier in specifiers:
        if (supplied := known_packages.programs_of("npm", specifier)) is None:
            system.may_supply(call)
        system.supply(call, supplied or ())
        if pinned := re.match(r"(p?npm)@\^?(\d+)", specifier):
            runtime.need_node_for(call, pinned[1], int(pinned[2]), call.location)


def _need_local_parts(call: Call, root: Package) -> None:
    """Files beside the manifest that the install itself reads."""
    settings = root.data.get("pnpm")
    patches = settings.get("patchedDependencies") if isinstance(settings, dict) and call.program == "pnpm" else None
    named = [str(path) for path in patches.values()] if isinstance(patches, dict) else []
    if call.program == "pnpm":
        named += re.findall(
            r"""(?m)^ +[^#\n]*: *["']?(\S+\.patch)""", redirects.content(call, "pnpm-workspace.yaml").text
        )
        own = call.find("pnpm-workspace.yaml")
        decides = own and own.lost and own.origin and _LOCKED_SETTINGS.search(call.site.project.text(own.origin))
        if decides and call.tree.has(call.path("pnpm-lock.yaml")) and "--frozen-lockfile" in call.words:
            named.append("pnpm-workspace.yaml")
    if call.program == "yarn":
        named += re.findall(r"""(?m)^yarnPath: *["']?([^\s"']+)""", redirects.content(call, ".yarnrc.yml").text)
    named += [spec[5:] for spec in root.table("dependencies").values() if re.fullmatch(r"file:.*\.t(ar\.)?gz", spec)]
    for path in named if call.tree.has(call.path("package.json")) else ():
        files.require(call, path, f"read by {call.program} install")


def _setting(call: Call, name: str) -> str:
    values = (call.env.get(spelling) for spelling in (f"npm_config_{name}", f"NPM_CONFIG_{name.upper()}"))
    return next((value.text for value in values if value.present and value.known), "")


def _omitting_dev(call: Call, options: Options) -> Loss | None:
    manager, flags = call.program, ("--production", "--prod", "-P")
    refused = any(text == "false" for text in options.texts(*flags)) or _setting(call, "production") == "false"
    if refused or "dev" in options.texts("--include", "--also") or options.has("--dev", "-D", "--save-dev"):
        return None
    node_env = call.env.get("NODE_ENV")
    spelt = next(
        (word for word in call.words if word in ("--omit=dev", "--only=production", "--only=prod", *flags[:2])), ""
    )
    is_asked = "dev" in options.texts("--omit") or options.has(*flags[:2]) or options.text("--only").startswith("prod")
    if spelt or is_asked:
        edits = (Substitute(call.location, f" {spelt}", ""),) if spelt and "prune" not in call.words else ()
        remedy = "install devDependencies too, or move the package to dependencies"
        return Loss("dev-dependency-omitted", call.location, "this install leaves those out", remedy, edits, False)
    # pnpm 10, Yarn 2 and Bun no longer look at NODE_ENV.
    heeds_node_env = manager == "npm" or (manager == "yarn" and not call.tree.has(call.path(".yarnrc.yml")))
    if heeds_node_env and node_env.present and node_env.text == "production" and not _setting(call, "include"):
        flag, written = "--include=dev" if manager == "npm" else "--production=false", " ".join(call.words[:2])
        defect = "NODE_ENV=production makes this install leave those out"
        edit = Substitute(call.location, written, f"{written} {flag}")
        return Loss("dev-dependency-omitted", call.location, defect, f"add {flag}", (edit,), False)
    return None
