"""Checks a Go build's outside imports against go.mod, go.sum, the toolchain and the C compiler."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from pathway import rules
from pathway.engine import system
from pathway.engine.call import Call
from pathway.languages.go import modules
from pathway.languages.go.packages import Package
from pathway.languages.go.settings import Settings, given
from pathway.languages.manifest import need_input
from pathway.model import paths
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.rules.image_names import version_of

Imports = Mapping[str, Location]


def imports_of(packages: Iterable[Package]) -> Imports:
    return {
        imported: Location(source.origin, line)
        for package in packages
        for source in package.sources
        for imported, (_, line) in source.header.imports.items()
    }


def among(imports: Iterable[str], prefixes: Iterable[str]) -> str | None:
    return next((name for prefix in prefixes for name in imports if paths.below(prefix, name) is not None), None)


def uses_c(imports: Imports) -> bool:
    table = rules.load("go")["cgo"]
    return "C" in imports or bool(among(imports, [*table["does_not_compile_without"], *table["stubbed_without"]]))


def links_libc(imports: Imports, settings: Settings) -> bool:
    table = rules.load("go")
    standard = (
        among(imports, prefixes) for tag, prefixes in table["links_libc"].items() if settings.is_set(tag) is False
    )
    return uses_c(imports) or any(standard) or ("net" in imports and settings.is_set("netgo") is False)


def check(call: Call, workspace: modules.Workspace, settings: Settings, imports: Imports) -> None:
    _check_library(call, workspace.main, imports)
    _check_cgo(call, workspace.main, settings, imports)
    main = workspace.main
    is_settled = not (main.edited or workspace.work or settings.updates_modules or modules.is_vendored(call, workspace))
    # Before 1.17 a go.mod does not list every module that provides a package.
    if is_settled and main.go >= (1, 17) and len(workspace.own) == 1:
        outside = {
            name: at for name, at in imports.items() if "." in name.split("/")[0] and not workspace.owner_of(name)
        }
        _check_requirements(call, main, outside)


def _check_library(call: Call, main: modules.Module, imports: Imports) -> None:
    added = [(version_of(since), name) for name, since in rules.load("go")["added"].items() if name in imports]
    installed = system.toolchain(call, "go")
    if added and installed and installed.version < (1, 21) and len(main.go) < 3 and modules.keeps_its_version(call):
        version, name = max(added)
        system.need_toolchain(call, "go", version, imports[name], f"the import of {name}")


def _check_cgo(call: Call, main: modules.Module, settings: Settings, imports: Imports) -> None:
    table = rules.load("go")["cgo"]
    if settings.cgo and links_libc(imports, settings) and not given(call, "CC"):
        installed = system.toolchain(call, "go")
        if installed is None or installed.version >= (1, 20):  # older ones come with the library compiled
            system.need_program(call, "gcc", "needed by cgo")
    has_other = any(driver in name for name in main.requires for driver in table["other_drivers"])
    needy = among(imports, [*table["does_not_compile_without"], *([] if has_other else table["stubbed_without"])])
    if settings.cgo is False and needy and not main.all("replace"):
        why = "CGO_ENABLED=0 turns it off" if given(call, "CGO_ENABLED") else "without gcc it is off"
        defect = f"{imports[needy]} imports {needy}, which works only with cgo, and {why}"
        loss = Loss("cgo-disabled", call.location, defect, "build with CGO_ENABLED=1 and a C compiler")
        call.site.broken(needy, Kind.PROGRAM, loss)


def _check_requirements(call: Call, main: modules.Module, outside: Imports) -> None:
    required, used = main.requires, {}
    for name, at in outside.items():
        if providers := [module for module in required if paths.below(module, name) is not None]:
            used[max(providers, key=len)] = at
        else:
            defect = f"{at} imports {name}, and no module that {main.origin} requires provides it"
            loss = Loss("lock-file-behind", Location(main.origin), defect, "run `go mod tidy`, and commit the result")
            call.site.broken(name, Kind.RESOURCE, loss, fatal=True)
    replaced = {directive.words[0] for directive in main.all("replace")}
    if not (summed := [required[module] for module in used if module not in replaced]):
        return
    path = paths.child(main.folder, "go.sum")
    sums = need_input(call, path, main.in_project(path), summed[0].location, "read by go")
    if sums is None or sums.origin is None or sums.edited:
        return
    listed = {tuple(line.split()[:2]) for line in call.site.project.text(sums.origin).split("\n")}
    for directive in (each for each in summed if each.words[:2] not in listed):
        defect = f"{sums.origin} has no entry for {' '.join(directive.words[:2])}, which {directive.location} requires"
        loss = Loss("lock-file-behind", Location(sums.origin), defect, "run `go mod tidy`, and commit the result")
        call.site.broken(directive.words[0], Kind.RESOURCE, loss, fatal=True)
