"""RUN: a shell in the stage's tree, with its mounts."""

from __future__ import annotations

import re
from collections.abc import Callable

from pathway.engine import files, programs, system
from pathway.engine.call import Call, Machine
from pathway.engine.products import BuildCall
from pathway.engine.shell.interpreter import Shell
from pathway.engine.system import users
from pathway.engine.system.programs import BIN_FOLDERS
from pathway.engine.walk import Site
from pathway.formats.dockerfile import Instruction
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.environment import Environment
from pathway.model.file import File
from pathway.model.layers import Amended, Copied, Possible, Put, Unknown
from pathway.model.location import Location
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.tree import Layer, Tree
from pathway.model.value import is_known, unknown
from pathway.stages.docker.copy import NotCopiedYet
from pathway.stages.docker.state import State


class LeftInCache(Amended):
    """A program that was built into a cache mount is in no layer of the image."""

    def __init__(self, path: str, cache: str, at: Location) -> None:
        defect = f"{path} is built into the cache that is mounted at {cache}, which is gone when this RUN ends"
        loss = Loss("file-missing", at, defect, "copy it out of the cache in the same RUN")
        super().__init__(path, lambda file: file.via(loss))


def run(
    site: Site,
    build: BuildCall,
    state: State,
    instruction: Instruction,
    env: Environment,
    mounts: list[dict[str, str]],
    source_of: Callable[[str | None], Tree | None],
) -> None:
    at, layers = instruction.location, []
    for mount in mounts:
        if mount.get("type") == "secret":
            layer, env = _secret(site, build, instruction, mount, env, state.workdir)
            layers.append(layer)
        elif mount.get("type") in ("cache", "tmpfs") and _target(mount):
            layers.append(Possible(paths.resolve(state.workdir, _target(mount)), f"the cache at {at} may hold it"))
        elif mount.get("type", "bind") == "bind":
            layers.append(_bind(site, instruction, mount, source_of(mount.get("from")), state.workdir))
    is_bare = state.stock and not state.has_files and all(isinstance(layer, Possible) for layer in layers)
    if is_bare and state.workdir != "/" and (context := source_of(None)):
        layers.append(NotCopiedYet(context, state.tree, state.workdir, at))
    caches = [layer.root for layer in layers if type(layer) is Possible]
    left = [each for each in state.tree.layers if isinstance(each, LeftInCache)] if caches else []
    state.tree = state.tree.without([each for each in left if any(paths.below(cache, each.root) for cache in caches)])
    machine, height = Machine(state.tree, system=state.system), state.tree.height
    for layer in layers:
        machine.add(layer)
    call = Call(site, machine, env, state.workdir, at)
    users.need_account(call)
    if (words := instruction.exec_form) is not None:
        programs.run(call.running(words))
    elif state.has_posix_shell:
        if paths.parent(state.shell) in ("", *BIN_FOLDERS):
            system.need_program(call, paths.name(state.shell), "the shell of this RUN")
        is_relinked = site.project.parsed(at.path, _relinks_the_shell)
        is_dash = state.shell == "/bin/sh" and state.system.package_manager == "apt" and state.stock and not is_relinked
        shell = _run_shell(call, instruction, is_dash=is_dash)
        for name, (value, where) in shell.variables.left_behind().items():
            alone = instruction.text.startswith(f"export {name}=") and not set(instruction.text) & set("&;|(`")
            edits = (Substitute(at, "RUN export", "ENV"),) if alone else ()
            defect = f"{name} is set in this RUN's shell, which ends with the RUN"
            state.left_behind[name] = value.dropped(Loss("scope-ends", where, defect, "set it with ENV", edits))
    else:
        site.step(at, "RUN", "its shell is not a POSIX shell")
        call.may_write("the RUN", instruction.text)
    state.tree, state.system = machine.tree.without(layers), machine.system
    built = [layer.root for layer in state.tree.added_since(height) if isinstance(layer, Put) and layer.file.product]
    for cache in caches:
        for path in (path for path in built if paths.below(cache, path)):
            state.tree = state.tree.add(LeftInCache(path, cache, at))


def _relinks_the_shell(text: str, path: str) -> bool:
    return bool(re.search(r"(ln|reconfigure) .*(/bin/sh|dash)\b", text))


def _run_shell(call: Call, instruction: Instruction, *, is_dash: bool) -> Shell:
    heredocs = instruction.heredocs
    if len(heredocs) == 1 and instruction.text.startswith("<<") and " " not in instruction.text:
        shell, body = Shell(call, instruction.location._replace(line=heredocs[0].line)), heredocs[0].body
        if body.startswith("#!") and not body.partition("\n")[0].rstrip(" -eux").endswith("sh"):
            call.site.step(call.location, "RUN", "it is not a shell script")
            call.may_write("the script", body)
        else:
            shell.run(body)
        return shell
    shell = Shell(call)
    shell.is_dash = is_dash
    shell.run(instruction.text + "".join(f"\n{heredoc.body}{heredoc.name}" for heredoc in heredocs))
    return shell


def _target(mount: dict[str, str]) -> str:
    return mount.get("target") or mount.get("dst") or mount.get("destination") or ""


def _secret(
    site: Site, build: BuildCall, instruction: Instruction, mount: dict[str, str], env: Environment, workdir: str
) -> tuple[Layer, Environment]:
    name = mount.get("id") or paths.name(_target(mount))
    value = build.secrets.get(name, unknown(name) if build.by_hand else None)
    hop = Hop(Stage.DOCKERFILE, instruction.location, f"mounted as the secret {name}")
    if value is None:
        defect = f"the build is not given the secret {name}"
        loss = Loss("secret-not-passed", build.location, defect, f"pass the secret {name}")
        value = unknown(name).dropped(loss, meant=False)
        file = File(written=unknown(name)._replace(meant=False), trail=(loss,))
        if mount.get("required", "false") != "false":
            site.need_file(name, file, instruction.location, "required by RUN")
    else:
        file = File(written=value, trail=(hop,))
    env = env.set({mount["env"]: value.via(hop)}) if "env" in mount else env
    return Put(paths.resolve(workdir, _target(mount) or f"/run/secrets/{name}"), file), env


def _bind(site: Site, instruction: Instruction, mount: dict[str, str], tree: Tree | None, workdir: str) -> Layer:
    source = paths.resolve("/", mount.get("source") or mount.get("src") or ".")
    target = paths.resolve(workdir, _target(mount))
    found = files.look_for(site.project, tree, "/", source[1:]) if tree and is_known(source) else None
    if tree and is_known(source) and found is None:
        site.missing_file(source[1:], instruction.location, tree.guess(source))
    if found and source != "/":
        site.need_file(source[1:], found.file, instruction.location, "mounted")
    if tree is None or found is None or tree.find(found.path) is None:
        return Unknown(target, f"{instruction.location} mounts it")
    return Copied(tree, found.path, target, Hop(Stage.DOCKERFILE, instruction.location, "mounted by RUN"))
