"""Follows the `cargo` and `rustup` commands."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pathway.engine import files, programs, system
from pathway.engine.call import Call, Options, Status
from pathway.languages import builds
from pathway.languages.rust import manifests, requirements, targets
from pathway.languages.rust.build import Build
from pathway.languages.rust.manifests import Workspace
from pathway.model import paths
from pathway.model.file import FOLDER, File
from pathway.model.layers import Copied, Possible, Put
from pathway.model.trail import Hop, Stage
from pathway.model.tree import Tree
from pathway.model.value import Value, is_known
from pathway.rules.packages import programs_of


def cargo(call: Call) -> Status:
    options = Options(
        [word for word in call.argv[1:] if not word.text.startswith("+")], builds.flags_with_values("cargo")
    )
    verb, *operands = options.words or [""]
    if verb == "auditable" and operands:
        verb, *operands = operands
    if not all(map(is_known, (call.cwd, options.text("--manifest-path", "--path")))):
        return _unfollowed(call)
    if verb == "install" and not options.has("--path"):
        return _install_published(call, options, operands)
    if verb in ("build", "b", "zigbuild", "install") and not operands:
        return _build(call, options, verb)
    if verb == "chef" and operands[:1] in (["prepare"], ["cook"]):
        return (_prepare if operands[0] == "prepare" else _cook)(call, options)
    if verb in ("new", "init"):
        return _new(call, Options(call.argv[1:], "--name --edition --vcs --registry"))
    if verb in ("update", "generate-lockfile", "add", "remove", "set-version"):
        builds.edit_all(call, manifests.NAME, "Cargo.lock")
        call.machine.add(Possible(call.path("Cargo.lock"), f"cargo at {call.location} may write it"))
        return None
    if verb == "fetch":
        _load(call, options)
        return None
    return programs.prints_only(call) if verb in ("", "fmt", "clean", "version") else _unfollowed(call)


def rustup(call: Call) -> Status:
    if {"default", "update", "override", "toolchain", "install"} & set(call.words[1:2]):
        system.provide_toolchain(call, "rust")
    return programs.prints_only(call)


def _unfollowed(call: Call) -> Status:
    if is_known(call.cwd):
        call.machine.add(Possible(call.path("target"), f"cargo at {call.location} may build it, and is not followed"))
    return programs.unknown_program(call)


def _load(call: Call, options: Options) -> Workspace | None:
    folder = options.text("--path")
    workspace = manifests.load(call, paths.child(folder, manifests.NAME) if folder else options.text("--manifest-path"))
    for member in workspace.members if workspace else ():
        targets.need_some_target(call, member)
    if workspace and options.has("--locked", "--frozen") and not folder:
        requirements.need_lock(call, workspace)
    return workspace


def _bin_folder(call: Call, options: Options) -> str:
    settings = (call.env.get(name) for name in ("CARGO_INSTALL_ROOT", "CARGO_HOME"))
    home = options.text("--root") or next((each.text for each in settings if each.present and each.known), "~/.cargo")
    return call.path(f"{home}/bin")


def _build(call: Call, options: Options, verb: str) -> Status:
    workspace = _load(call, options)
    if workspace is None:
        return _unfollowed(call)
    build = Build(call, options, workspace, is_install=verb == "install", links_itself=verb != "zigbuild")
    made = build.run()
    if made is None:
        return _unfollowed(call)
    for name, file in made.items() if verb == "install" else ():
        call.machine.add(Put(paths.child(_bin_folder(call, options), name), file))
        system.supply(call, [name])
    return None


def _install_published(call: Call, options: Options, crates: list[str]) -> Status:
    folder = _bin_folder(call, options)
    made = File(executable=True, trail=(Hop(Stage.BUNDLER, call.location, "installed by cargo"),))
    for crate in crates or [""]:
        supplied = programs_of("cargo", crate)
        system.supply(call, supplied or ())
        for name in supplied or ():
            call.machine.add(Put(paths.child(folder, name), made))
        if supplied is None:
            system.may_supply(call)
            call.machine.add(Possible(folder if is_known(folder) else "/", f"cargo at {call.location} may install it"))
    return None


def _new(call: Call, options: Options) -> Status:
    folder = call.path([*options.words, "."][1])
    if not is_known(folder):
        return _unfollowed(call)
    for name in (manifests.NAME, "src/lib.rs" if options.has("--lib") else "src/main.rs"):
        _put_stub(call, paths.child(folder, name))
    return None


def _put_stub(call: Call, path: str) -> None:
    if not call.tree.has(path):
        call.machine.add(Put(path, File(written=Value(""))))


@dataclass(frozen=True)
class Recipe:
    """What cargo-chef keeps of a workspace: its members' manifests, and where their crates start."""

    tree: Tree
    workspace: Workspace
    roots: tuple[str, ...]


def _prepare(call: Call, options: Options) -> Status:
    workspace, recipe = _load(call, options), None
    if workspace is not None:
        members = workspace.members
        crates = (each for one in members for each in (targets.library_of(call, one), *targets.programs_of(call, one)))
        recipe = Recipe(call.tree, workspace, tuple(crate.root for crate in crates if crate))
    made = File(trail=(Hop(Stage.BUNDLER, call.location, "written by cargo chef"),), product=recipe)
    call.machine.add(Put(call.path(options.text("--recipe-path") or "recipe.json"), made))
    return None


def _cook(call: Call, options: Options) -> Status:
    found = files.require(call, options.text("--recipe-path") or "recipe.json", "read by cargo chef")
    recipe = found.file.product if found else None
    if not isinstance(recipe, Recipe):
        call.machine.add(Possible(call.cwd, f"cargo chef at {call.location} may write it"))
        return _unfollowed(call)
    workspace = recipe.workspace
    top = workspace.root.folder

    def moved(path: str) -> str:
        return paths.child(call.cwd, paths.below(top, path) or "")

    kept = [paths.child(each.folder, manifests.NAME) for each in (workspace.root, *workspace.members)]
    kept += [
        paths.child(top, name) for name in ("Cargo.lock", ".cargo/config.toml", "rust-toolchain.toml", "rust-toolchain")
    ]
    for path in filter(recipe.tree.has, dict.fromkeys(kept)):
        call.machine.add(Copied(recipe.tree, path, moved(path), None))
    for root in recipe.roots:
        _put_stub(call, moved(root))
    for folder in workspace.patches():
        if paths.below(top, folder) and workspace.by_folder.get(folder) not in workspace.members:
            manifests.need_package(call, replace(workspace.root, path=call.path(manifests.NAME)), moved(folder))
    requirements.need_toolchain(call, workspace, [])
    call.machine.add(Put(call.path(options.text("--target-dir") or "target"), FOLDER))
    return None
