"""Follows the `go` command."""

from __future__ import annotations

import re
from dataclasses import replace

from pathway.engine import files, programs, system
from pathway.engine.call import Call, Options, Status
from pathway.languages import builds
from pathway.languages.go import dependencies, modules
from pathway.languages.go.packages import Loader, Package
from pathway.languages.go.program import GoProgram
from pathway.languages.go.settings import Settings, given, settings_of
from pathway.languages.interface import Linkage
from pathway.languages.manifest import nearest_path
from pathway.model import paths
from pathway.model.edit import Edit, InsertLine, Substitute
from pathway.model.file import File
from pathway.model.layers import Amended, Possible, Put, Unknown
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.tree import has_wildcard
from pathway.model.value import is_known, unknown


def go(call: Call) -> Status:
    options = Options(call.argv[1:], builds.flags_with_values("go"))
    verb, *operands = options.words or [""]
    call = replace(call, cwd=call.path(options.text("-C") or "."))
    if verb == "run":  # what follows the package belongs to the program
        operands = [word for word in operands if word.endswith(".go")] or operands[:1]
    if not all(map(is_known, (call.cwd, *operands))) or options.has("-modfile", "-overlay") or _predates_modules(call):
        return _unfollowed(call)
    if verb == "install" and operands and all("@" in word for word in operands):
        return _install_published(call, operands)
    if verb in ("build", "install", "run") and not any("@" in word for word in operands):
        return _build(call, verb, options, operands or ["."])
    if verb == "get" or (verb == "mod" and operands[:1] in (["download"], ["verify"], ["tidy"], ["vendor"], ["edit"])):
        return _maintain(call, operands[0] if verb == "mod" else verb, is_general=len(operands) == 1)
    if verb == "env" and options.has("-w"):
        call.machine.add(Put("/root/.config/go/env", File()))
        return None
    return programs.prints_only(call) if verb in ("env", "version", "list", "clean") else _unfollowed(call)


def _predates_modules(call: Call) -> bool:
    installed, mode = system.toolchain(call, "go"), call.env.get("GO111MODULE").text
    is_optional = mode == "auto" or (installed is not None and (1,) < installed.version < (1, 16))
    return mode == "off" or (is_optional and nearest_path(call, call.cwd, "go.mod") is None)


def _unfollowed(call: Call) -> Status:
    call.machine.add(Possible(_bin_folder(call), f"go at {call.location} may install it"))
    if call.words[1:2] in (["mod"], ["work"]):
        call.machine.add(Unknown(call.path(f"go.{call.words[1]}"), f"go at {call.location} may write it"))
    return programs.unknown_program(call)


def _bin_folder(call: Call) -> str:
    gobin, gopath = given(call, "GOBIN"), given(call, "GOPATH")
    if gobin and gobin.known:
        return call.path(gobin.text)
    return call.path(f"{gopath.text.partition(':')[0] if gopath and gopath.known else '~/go'}/bin")


def _name_of(package: str) -> str:
    return paths.name(re.sub(r"/v([2-9]|[1-9]\d+)$", "", package))


def _install_published(call: Call, operands: list[str]) -> Status:
    if any("..." in word for word in operands) or given(call, "GOARCH"):
        return _unfollowed(call)
    for name in (_name_of(word.partition("@")[0]) for word in operands):
        made = File(executable=True, trail=(Hop(Stage.BUNDLER, call.location, "installed by go"),))
        call.machine.add(Put(paths.child(_bin_folder(call), name), made))
        system.supply(call, [name])
    return None


def _maintain(call: Call, verb: str, *, is_general: bool) -> Status:
    """Fetching modules, and the commands that rewrite a module's files as they do."""
    needs_module = is_general and verb not in ("get", "edit")
    workspace = modules.load(_as_configured(call)) if needs_module else None
    manifest = nearest_path(call, call.cwd, "go.mod") or call.path("go.mod")
    folder, reason = paths.parent(manifest), f"go at {call.location} may write it"
    if verb in ("tidy", "get", "edit") and "-diff" not in call.words:
        builds.edit(call, manifest)
    if verb == "download" and workspace is not None:
        sums = paths.child(folder, "go.sum")
        is_there = call.tree.has(sums)
        call.machine.add(Amended(sums, lambda file: file._replace(edited=True)) if is_there else Unknown(sums, reason))
    if verb == "vendor":
        call.machine.add(Unknown(paths.child(folder, "vendor"), reason))
    if verb == "get":
        call.machine.add(Possible(_bin_folder(call), reason))
        system.may_supply(call)
    return None


def _as_configured(call: Call) -> Call:
    """After `go env -w`, a setting that the environment lacks may be set all the same."""
    is_configured = call.tree.has("/root/.config/go/env")
    return replace(call, env=call.env.doubted("go env -w may set it")) if is_configured else call


def _build(call: Call, verb: str, options: Options, operands: list[str]) -> Status:
    call = _as_configured(call)
    settings, names_files = settings_of(call, options), operands[0].endswith((".go", "*"))
    is_standalone = names_files and nearest_path(call, call.cwd, "go.mod") is None
    workspace = None if is_standalone else modules.load(call)
    loader = Loader(call, workspace, settings) if workspace else None
    roots = _roots(loader, operands, names_files=names_files) if loader else None
    output = options.text("-o", "--o")
    if loader is None or roots is None or (verb == "run" and not call.site.running):
        if verb == "build" and output and is_known(output) and not output.endswith("/"):
            call.machine.add(Unknown(call.path(output), f"go at {call.location} builds it from what is not followed"))
        return _unfollowed(call)
    closures = {name: loader.closure(root) for name, root in roots.items()}
    every = (package for closure in closures.values() for package in closure)
    dependencies.check(call, loader.workspace, settings, dependencies.imports_of(every))
    for name, closure in closures.items():
        program = _program(call, settings, closure)
        if verb == "run":
            return program.run(call)
        # A package whose files are all unknown, or for another platform, may be a program too.
        if closure[0].is_main or not closure[0].sources or (output and len(roots) == 1):
            product = (
                program if closure[0].is_main and not options.text("-buildmode").startswith(("c-", "plug")) else None
            )
            _write(call, verb, output, name, product, is_alone=len(roots) == 1)
    return None


def _roots(loader: Loader, operands: list[str], *, names_files: bool) -> dict[str, Package] | None:
    """The packages of a command line, by the names of their programs. None where one is not the project's own."""
    call, workspace = loader.call, loader.workspace

    def module_of(folder: str) -> modules.Module | None:
        around = [each for each in workspace.own.values() if each.name and paths.below(each.folder, folder) is not None]
        return max(around, key=lambda each: len(each.folder), default=None)

    if names_files:
        globs = (call.tree.glob(call.path(word)) for word in operands if has_wildcard(word))
        named = (files.require(call, word, "compiled") for word in operands if not has_wildcard(word))
        listed = [*(found.path for found in named if found), *(path for matches in globs for path in matches)]
        listed = [path for path in listed if not path.endswith("_test.go")]
        module = module_of(paths.parent(listed[0])) if listed and listed[0].endswith(".go") else None
        if module is None:
            return None
        package = loader.package(module, paths.parent(listed[0]), call.location, listed)
        return {paths.name(listed[0]).removesuffix(".go"): package}
    roots = {}
    for word in operands:
        top = word.removesuffix("/...")
        owner = None if top.startswith((".", "/")) else workspace.owner_of(top)
        folder = paths.child(owner.folder, paths.below(owner.name, top) or "") if owner else call.path(top)
        if (owner is None and not top.startswith((".", "/"))) or "..." in top or (module := module_of(folder)) is None:
            return None
        if owner is None and not call.tree.has(folder) and (found := files.require(call, top, "built")):
            folder = found.path
        for each in _folders_below(call, folder) if word != top else [folder]:
            package = loader.package(module, each, call.location)
            roots[_name_of(package.path) if package.is_main or word == top else package.path] = package
    return roots


def _folders_below(call: Call, top: str) -> list[str]:
    def is_skipped(name: str) -> bool:
        return name in ("vendor", "testdata") or name.startswith((".", "_"))

    found = [path for path, _ in files.below(call.tree, top, is_skipped) if path.endswith((".go", "/go.mod"))]
    nested = {paths.parent(path) for path in found if path.endswith("/go.mod")} - {top}
    folders = dict.fromkeys(paths.parent(path) for path in found if not path.endswith(("_test.go", "/go.mod")))
    return [folder for folder in folders if nested.isdisjoint(paths.ancestors(folder))]


def _write(call: Call, verb: str, output: str, name: str, product: GoProgram | None, *, is_alone: bool) -> None:
    goos = given(call, "GOOS")
    if not is_known(output) or (not output and goos and goos.text == "windows"):
        call.may_write("go build", f"{name}.exe")
        return
    if verb == "install":
        path = paths.child(_bin_folder(call), name)
        system.supply(call, [name])
        if goos or given(call, "GOARCH"):  # another platform's programs go into a folder of its own
            call.machine.add(Possible(_bin_folder(call), f"go at {call.location} may install it"))
    elif output:
        existing = call.find(output)
        is_folder = output.endswith("/") or (existing is not None and existing.folder and existing.present)
        path = paths.child(call.path(output), name if is_folder else "")
    elif is_alone:
        path = call.path(name)
    else:
        return  # several packages are only checked
    made = File(executable=True, trail=(Hop(Stage.BUNDLER, call.location, "built by go"),), product=product)
    call.machine.add(Put(path, made))


def _program(call: Call, settings: Settings, closure: list[Package]) -> GoProgram:
    here, is_sure, linkage = call.machine.system, not call.site.unsure, None
    is_dynamic = settings.cgo and not settings.may_be_static and not given(call, "CC") and is_sure
    if is_dynamic and here.libc and dependencies.links_libc(dependencies.imports_of(closure), settings):
        installed = system.toolchain(call, "go")
        is_compiled_here = installed is None or installed.version >= (1, 20)
        edits = _without_cgo(call, closure)
        linkage = Linkage(here.libc, here, "build it with CGO_ENABLED=0", is_compiled_here, edits)
    return GoProgram(
        built_at=call.location,
        architecture=settings.architecture if is_sure else "",
        operating_system=settings.operating_system if is_sure else "",
        retargeting=_retargeting(call),
        linkage=linkage,
        packages=tuple(closure),
    )


def _without_cgo(call: Call, closure: list[Package]) -> tuple[Edit, ...]:
    """Only where cgo is on by default, and nothing but the standard library is seen to use it."""
    is_wanted = given(call, "CGO_ENABLED") or dependencies.uses_c(dependencies.imports_of(closure))
    if is_wanted or not re.search(r"(^|RUN|run:|&&|=\S*)\s*go build", call.site.project.line(call.location)):
        return ()
    return (Substitute(call.location, "go build", "CGO_ENABLED=0 go build"),)


def _retargeting(call: Call) -> Loss | None:
    goarch, line = given(call, "GOARCH"), call.site.project.line
    declared = given(call, "TARGETARCH")
    trail = declared.trail if declared and goarch and declared.text == goarch.text else ()
    origin = next((step.location for step in trail if isinstance(step, Hop)), None)
    if origin and (default := re.search(r"ARG .*\b(TARGETARCH=\S+)", line(origin))):
        edit = Substitute(origin, default[1], "TARGETARCH")
        because = ": the default of ARG TARGETARCH replaces what Docker would set"
        return Loss("wrong-architecture", origin, because, "remove the default", (edit,))
    if not call.site.in_image or not line(call.location).startswith("RUN"):
        return None
    written = f"GOARCH={goarch.text}" if goarch else "go build"
    edits: list[Edit] = [] if given(call, "TARGETARCH") else [InsertLine(call.location, "ARG TARGETARCH")]
    if "GOARCH=$" not in line(call.location):
        edits.append(
            Substitute(call.location, written, "GOARCH=$TARGETARCH" if goarch else "GOARCH=$TARGETARCH go build")
        )
    is_here = written in line(call.location) or "GOARCH=$" in line(call.location)
    remedy = "declare `ARG TARGETARCH` in this stage, and build with GOARCH=$TARGETARCH"
    return Loss("wrong-architecture", call.location, "", remedy, tuple(edits) if is_here else ())


def for_the_target(call: Call) -> Status:
    """xx-go sets GOOS and GOARCH to the image's. With --wrap, it does so for every later `go`."""
    if "--wrap" in call.words:
        system.supply(call, ["xx-go"])
        return None
    inner = call.running(["go", *call.argv[1:]])
    inner.env = call.env.set({"GOARCH": unknown("TARGETARCH")})
    return go(inner)
