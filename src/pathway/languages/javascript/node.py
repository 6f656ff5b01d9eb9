"""Follows `node`: loads a script's modules, and checks that they and their packages are there."""

from __future__ import annotations

import posixpath
import re
from collections import deque

from pathway.engine import files, programs
from pathway.engine.call import Call, Options, Status
from pathway.engine.products import Bundle
from pathway.engine.slips import misspelt
from pathway.formats.source import Import
from pathway.languages import builds, interface
from pathway.languages.javascript.bundler.graph import imports_of
from pathway.languages.javascript.bundler.resolution import Resolver, spellings
from pathway.languages.javascript.packages.manifest import Package, nearest_package, package_of, workspace
from pathway.languages.javascript.serving import need_browser_files, need_server_reads, serve_bundle
from pathway.languages.javascript.syntax import imports
from pathway.languages.javascript.syntax.module import with_helpers
from pathway.languages.javascript.syntax.script import SUFFIXES
from pathway.model import paths
from pathway.model.file import File
from pathway.model.gap import Affects
from pathway.model.location import Location
from pathway.model.trail import Loss, losses
from pathway.model.value import Value
from pathway.rules import names

_PLAIN = (".js", ".json", ".cjs", ".mjs")


def node(call: Call) -> Status:
    valued = "-r --require --import --loader --env-file --env-file-if-exists --project -P --tsconfig --exec --watch -w"
    options = Options(call.argv[1:], valued, stop_at_operand=True)
    entry = next((word for word in options.words if word != "watch"), "")
    if not entry or options.has("-e", "-p", "--eval", "--print", "--test", "--exec", "--run", "-v", "--version"):
        return programs.unknown_program(call)
    given = call.env.get("NODE_OPTIONS")
    inherited = Options([Value(word) for word in given.text.split()] if given.present else [], valued)
    preloads = [
        text for flags in (inherited, options) for text in flags.texts("-r", "--require", "--import", "--loader")
    ]
    has_loader = any(not text.startswith((".", "/")) for text in preloads)
    suffixes = _PLAIN if call.program.startswith("node") and not has_loader else (*SUFFIXES, ".json")
    found = None if _is_opaque(call, entry) else _resolve(call, call.path(entry), suffixes)
    if found is None:
        named = files.require(call, entry, "started") if "node_modules" not in entry else None
        if named is None or named.file.folder or named.file.origin is None:
            return programs.unknown_program(call)
        path, file = named
    else:
        path, file = found
        if file.doubt and call.site.in_image and (slip := misspelt(call.site.project, entry, call.location)):
            file = file.via(slip)
        call.site.need_file(entry, file._replace(doubt="") if file.product else file, call.location, "started")
    if isinstance(file.product, Bundle) and file.product.profile.listen:
        need_browser_files(call, file.product, paths.parent(path))
        return serve_bundle(call, file.product, is_standalone=True)
    if isinstance(file.product, Bundle) and call.site.running:
        need_server_reads(call, file.product)
    if file.origin is None:
        return programs.unknown_program(call)
    loaded = [*_preloaded(call, preloads), *_load(call, path, file, suffixes)]
    env_files = options.texts("--env-file", "--env-file-if-exists")
    if call.program == "bun" or "dotenv/config" in preloads:
        env_files.append(".env")
    interface.judge(call, loaded, env_files)
    if call.site.running:
        call.leave_gap(Affects.PORTS, not any(item.module.listens for item in loaded))
        script = call.site.project.text(file.origin)
        if any(sign in script for sign in ("writeFile", ".replace", "window.")):
            call.site.artifact.start_scripts.append(script)
    builds.ran_script(call.running(options.operands), paths.name(entry), loaded, "javascript")
    return None


def _preloaded(call: Call, specifiers: list[str]) -> list[interface.Loaded]:
    loaded = []
    for specifier in specifiers:
        if not specifier.startswith((".", "/")) or "node_modules" in specifier:
            continue
        resolved = _resolve(call, call.path(specifier), (*SUFFIXES, ".json"))
        if resolved is not None:
            call.site.need_file(specifier, resolved[1], call.location, "preloaded")
        if found := resolved or files.require(call, specifier, "preloaded"):
            loaded += _load(call, *found, (*SUFFIXES, ".json"))
    return loaded


def _is_opaque(call: Call, entry: str) -> bool:
    file = call.find(entry)
    return file is not None and file.folder and file.present and call.tree.has(call.path(f"{entry}/package.json"))


def _resolve(call: Call, place: str, suffixes: tuple[str, ...]) -> tuple[str, File] | None:
    found, names_in_project = [], call.site.project.by_name
    # A search for what is not there is slow, so the likely spellings come first.
    for path in sorted(spellings(place, suffixes), key=lambda path: paths.name(path) not in names_in_project):
        if (file := call.tree.find(path)) and not file.folder:
            if file.present:
                return path, file
            found.append((path, file))
    order = list(spellings(place, suffixes))
    return min(found, key=lambda pair: (pair[1].lost, bool(pair[1].doubt), order.index(pair[0])), default=None)


def _load(call: Call, entry: str, first: File, suffixes: tuple[str, ...]) -> list[interface.Loaded]:
    """Follow the imports through the tree. What is loaded at every start comes before what may be loaded later."""
    project = call.site.project
    loaded: list[interface.Loaded] = []
    seen: set[str] = set()
    resolved: dict[tuple[str, str, bool], tuple[str, File | None]] = {}
    reported = {tuple(losses(first.trail))}
    pending = deque([(entry, first, True)])
    while pending:
        path, file, eager = pending.popleft()
        is_code = file.origin is not None and file.origin.endswith(SUFFIXES)
        if path in seen or not file.origin or not is_code or not (eager or call.site.running):
            continue
        seen.add(path)
        with call.site.surviving_bad_input():
            imported = []
            for item in imports_of(project, file.origin):
                at = Location(file.origin, item.line)
                key = (paths.parent(path), item.specifier, item.eager)
                if key not in resolved:
                    resolved[key] = _through_alias(call, path, file, item) or _imported(call, path, item, suffixes)
                target, found = resolved[key]
                is_absent = found.lost if found else _is_missing(call, path, item)
                if is_absent and imports.is_erased(project.read(at.path), at.path, at.line):
                    continue
                if found is None:
                    if is_absent:
                        site = call.site.unless("this import may never run", not (eager and item.eager))
                        site.missing_file(item.specifier, at)
                    continue
                imported += [found.origin] if found.origin else []
                if found.lost and tuple(losses(found.trail)) not in reported:
                    reported |= {tuple(losses(found.trail))} if eager and item.eager else set()
                    _need_lost_import(call, found, item, at, is_loaded_at_start=eager)
                (pending.appendleft if eager and item.eager else pending.append)((target, found, eager and item.eager))
            loaded.append(interface.Loaded(file.origin, with_helpers(project, file.origin, imported), eager, path))
    return loaded


def _need_lost_import(call: Call, file: File, item: Import, at: Location, *, is_loaded_at_start: bool) -> None:
    """A module that is loaded late cannot do without the project's files that it imports at its top."""
    site = call.site
    if not is_loaded_at_start and item.eager and file.origin:
        guess = f"{at.path} may never be loaded"
        file = file._replace(trail=tuple(s._replace(guess=guess) if isinstance(s, Loss) else s for s in file.trail))
    elif not (is_loaded_at_start and item.eager):
        site = site.unless("this import may never run")
    site.need_file(file.origin or item.specifier, file, at, "imported")


def _through_alias(call: Call, importer: str, file: File, item: Import) -> tuple[str, File] | None:
    """A module that tsconfig's paths lead to. What rewrites them is not followed, so its absence proves nothing."""
    project, origin = call.site.project, file.origin or ""
    if item.specifier.startswith(".") or not origin.endswith((".ts", ".tsx", ".mts")):
        return None
    root = next((up for up in paths.ancestors(origin)[1:] if paths.child(up, "tsconfig.json") in project.modes), "")
    target = project.remember(root, Resolver, lambda: Resolver(project, root, {}, {})).resolve(origin, item.specifier)
    if target is None:
        return None
    place = paths.resolve(paths.parent(importer), posixpath.relpath(target, paths.parent(origin) or "."))
    found = _resolve(call, place.removesuffix(paths.suffix(place)), (paths.suffix(importer),))
    return found if found and found[1].present else None


def _is_missing(call: Call, importer: str, item: Import) -> bool:
    """Whether a relative import leads to nothing at all, under any spelling that a loader might try."""
    if not item.specifier.startswith("."):
        return False
    place = paths.resolve(paths.parent(importer), item.specifier)
    spelt = (*spellings(place), f"{place}.node", f"{place}.d.ts", f"{place}/package.json")
    return not any(call.tree.expect(path) for path in spelt if path != place or paths.suffix(path))


def load_configuration(call: Call, path: str) -> list[interface.Loaded]:
    """The modules of a tool's configuration file, which the tool runs with TypeScript's resolution."""
    file = call.tree.find(path)
    return _load(call, path, file, (*SUFFIXES, ".json")) if file else []


def _imported(call: Call, importer: str, item: Import, suffixes: tuple[str, ...]) -> tuple[str, File | None]:
    if item.specifier.startswith("."):
        return _resolve(call, paths.resolve(paths.parent(importer), item.specifier), suffixes) or ("", None)
    name = package_of(item.specifier)
    owner = nearest_package(call.site.project, call.tree, paths.parent(importer)) if call.site.in_image else None
    is_package = re.fullmatch(r"(@[\w.-]+/)?[a-z][\w.-]*", name) and not names.is_a("node_modules_built_in", name)
    if owner is None or not is_package:
        return "", None
    if owner.dependencies.get(name, "").startswith("workspace:"):
        return _in_workspace(call, owner, name, item.specifier[len(name) + 1 :], suffixes)
    # Only a package that is not found there is looked for further down, which is slow.
    file = programs.find_package(call, name, owner.folder)
    is_plain_node = call.program.startswith("node") and importer.endswith(_PLAIN) and suffixes == _PLAIN
    if file is None and item.eager and is_plain_node:
        return "", _not_installed(call, owner, name, paths.parent(importer))
    return "", file if name in owner.table("devDependencies") else None


def _in_workspace(
    call: Call, owner: Package, name: str, rest: str, suffixes: tuple[str, ...]
) -> tuple[str, File | None]:
    for member in workspace(call.site.project, call.tree, owner.folder)[1]:
        entry = paths.resolve(member.folder, rest or str(member.data.get("main", "index")))
        if member.name == name and (found := _resolve(call, entry, suffixes)) and found[1].present:
            return found
    return "", None


def _not_installed(call: Call, owner: Package, name: str, start: str) -> File | None:
    places = (paths.resolve(folder, f"node_modules/{name}") for folder in paths.ancestors(start) if folder)
    is_own = owner.name == name or (
        call.tree.expect(paths.child(owner.folder, ".pnp.cjs")) and owner.lock_file("yarn.lock")
    )
    if is_own or call.env.get("NODE_PATH").present or any(map(call.tree.expect, places)):
        return None
    if name in owner.dependencies:
        at, defect = call.location, "the packages that it imports are in no node_modules of this image"
        return File(
            trail=(Loss("package-not-installed", at, defect, "install the dependencies, or copy node_modules in"),)
        )
    defect = f"{name} is imported, but neither {owner.origin} nor its lock file lists it"
    return File(trail=(Loss("package-not-installed", owner.locate("", "dependencies"), defect, f"npm install {name}"),))
