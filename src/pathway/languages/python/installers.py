"""Follows pip, uv, Poetry, PDM and Pipenv."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from pathway import rules
from pathway.engine import envfile, files, programs, retired, system
from pathway.engine.call import Call, Options, Product, Status
from pathway.engine.commands import distribution
from pathway.engine.shell.interpreter import run_script
from pathway.formats.dotenv import Dialect
from pathway.languages import builds
from pathway.languages.python import installed, requirements
from pathway.languages.python.interpreter import Importer
from pathway.languages.python.requirements import PyProject, Requirement
from pathway.model import paths
from pathway.model.file import File
from pathway.model.gap import Affects
from pathway.model.layers import Possible, Put, Unknown
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import is_known
from pathway.rules import packages

_OWN_PYTHON = re.compile(r"(?i)venv|virtualenv|break.system|EXTERNALLY|conda|pyenv|uv python")
_LOCKS = {"uv": "uv.lock", "poetry": "poetry.lock", "pdm": "pdm.lock"}


@dataclass(frozen=True)
class ConsoleScript(Product):
    module: str

    def start(self, call: Call) -> Status:
        importer = Importer(call, [call.path("src"), call.cwd])
        importer.may_be_elsewhere = True
        loaded = importer.run() if importer.find(self.module, importer.folders) and importer.start(self.module) else []
        call.leave_gap(Affects.PORTS)
        return programs.prints_only(call) if loaded else programs.unknown_program(call)


def installer(call: Call) -> Status:
    options = Options(call.argv[1:], builds.flags_with_values("pip"))
    is_pip = (call.program.startswith("pip") and call.program != "pipenv") or options.words[:1] == ["pip"]
    verb, *operands = builds.without("pip", options.words) or [""]
    if verb == "run" and not is_pip:
        return _run(call)
    if verb in ("config", "cache", "list", "freeze", "show", "check", "uninstall", ""):
        return programs.prints_only(call)
    system.may_supply(call)
    call.machine.add(Unknown(call.path(".venv"), f"{call.program} makes it"))
    is_elsewhere = options.has("--directory", "--project", "-C", "--script")
    is_elsewhere |= not {"UV_PROJECT", "UV_WORKING_DIR"}.isdisjoint(call.env.variables)
    if verb == "venv":
        return make_environment(call.running(["venv", *operands]))
    if is_pip and verb in ("install", "wheel", "sync"):
        goes_elsewhere = options.has("-t", "--target", "--prefix", "--root") or "/" in call.words[0]
        if verb == "install" and call.program != "uv" and not goes_elsewhere:
            _need_open_python(call)
        _by_pip(call, options, operands if verb != "sync" else [], operands if verb == "sync" else [])
    elif call.program in _LOCKS and verb in ("install", "sync") and not is_elsewhere:
        _by_lock_file(call, options)
    else:
        installed.note(call, [installed.ANYTHING])
        call.site.artifact.installs_project |= call.site.in_image and verb in ("install", "sync", "build")
        return programs.unknown_program(call)
    call.may_write(call.program, builds=verb == "wheel")
    for folder in ("build", "wheels") if verb == "wheel" or call.site.artifact.installs_project else ():
        call.machine.add(Possible(call.path(folder), f"{call.program} at {call.location} may make it"))
    return None


def make_environment(call: Call) -> Status:
    for folder in Options(call.argv[1:], "--prompt --python -p").words[:1] or [".venv"]:
        call.machine.add(Unknown(call.path(folder), f"the virtual environment of {call.location} may hold it"))
    return None


def _run(call: Call) -> Status:
    valued = "--with --group --extra --package --python -p --env-file --directory --project --no-group --only-group"
    inner = Options(call.argv[call.words.index("run") + 1 :], valued, stop_at_operand=True)
    rest = [*inner.operands, *inner.after_dashes]
    call = replace(call, cwd=call.path(inner.text("--directory") or "."))
    system.may_supply(call)
    if call.program == "uv" and not inner.has("--no-sync"):
        installed.note(call, [installed.ANYTHING])
        manifest = PyProject.nearest(call, call.path(inner.text("--project") or "."), "pyproject.toml")
        call.site.artifact.installs_project |= call.site.in_image and _is_installed_by_uv(manifest)
    if not rest or Options(call.argv[1 : call.words.index("run")]).has("--directory", "--project", "-C"):
        return programs.unknown_program(call)
    named = [".env"] if call.program == "pipenv" else inner.texts("--env-file")
    loaded = envfile.load(call.site.project, call.tree, map(call.path, named), Dialect.DOTENV, call.env.get)
    call.env = envfile.beneath(call.env, loaded) if named else call.env
    if script := _own_script(call, rest[0].text):
        return run_script(call.running(rest), f'{script} "$@"')
    system.supply(call, ["python"])
    if inner.has("-m", "--module"):
        return programs.run(call.running(["python", "-m", *rest]))
    return programs.run(call.running(["python", *rest] if rest[0].text.endswith(".py") else rest))


def _own_script(call: Call, name: str) -> str:
    """The command that a Pipfile or PDM's table of scripts gives this name."""
    file = PyProject.optional(call, "Pipfile" if call.program == "pipenv" else "pyproject.toml")
    if file is None or call.program not in ("pipenv", "pdm"):
        return ""
    script = (file.table("scripts") or file.table("tool", "pdm", "scripts")).get(name)
    if isinstance(script, dict) and len(script) == 1:
        script = script.get("cmd") or script.get("shell")
    return script if isinstance(script, str) and "{" not in script else ""


def _is_installed_by_uv(manifest: PyProject | None) -> bool:
    """uv installs the project's own code only where that is a package, or has some."""
    if manifest is None or manifest.edited:
        return True
    return bool(
        manifest.table("build-system") or {"package", "workspace", "sources"} & set(manifest.table("tool", "uv"))
    )


def _by_pip(call: Call, options: Options, operands: list[str], lists: list[str]) -> None:
    wanted = [
        item for name in (*options.texts("-r", "--requirement"), *lists) for item in requirements.in_file(call, name)
    ]
    has_own_wheels = any("://" not in place for place in options.texts("--find-links", "-f"))
    call.site.artifact.installs_project |= call.site.in_image and has_own_wheels and bool(operands)
    for operand in operands:
        written = operand.partition("[")[0]
        folder, is_archive = call.path(written), written.endswith((".whl", ".gz"))
        if not operand.startswith((".", "/")) or is_archive or "*" in folder or not is_known(folder):
            wanted.append(requirements.requirement(operand, call.location))
            may_be_own = (is_archive or "*" in folder) and "://" not in operand
            call.site.artifact.installs_project |= call.site.in_image and may_be_own
            continue
        manifest = PyProject.found(call, paths.child(folder, "pyproject.toml"))
        if not any(call.tree.has(paths.child(folder, name)) for name in ("setup.py", "setup.cfg")):
            PyProject.required(call, paths.child(written, "pyproject.toml"))
        is_static = manifest and "dependencies" in manifest.table("project") and "[" not in operand
        wanted += manifest.requirements() if manifest and is_static else [installed.ANYTHING]
        call.site.artifact.installs_project |= call.site.in_image
        if manifest:
            _need_python(call, manifest)
            _install_project(call, manifest)
    _install(
        call, wanted, compiles=not options.has("--only-binary", "--find-links", "-f", "--no-index", "--extra-index-url")
    )
    installed.note(call, wanted)


def _by_lock_file(call: Call, options: Options) -> None:
    folder = next(
        (at for at in paths.ancestors(call.cwd) if call.tree.has(paths.child(at, "pyproject.toml"))), call.cwd
    )
    at_root = replace(call, cwd=folder)
    files.require(at_root, "pyproject.toml", f"read by {call.program}")
    manifest, lock = PyProject.found(call, paths.child(folder, "pyproject.toml")), _LOCKS[call.program]
    is_member = any(call.tree.expect(paths.child(above, lock)) for above in paths.ancestors(folder)[1:-1])
    if options.has("--frozen", "--locked") and not is_member:
        files.require(at_root, lock, f"required by {call.program}")
    locked = requirements.locked_names(call, paths.child(folder, lock))
    if manifest is None:
        installed.note(call, [installed.ANYTHING])
        return
    wanted = list(manifest.requirements())
    is_strict = options.has("--locked") or call.program == "poetry"
    for item in wanted if locked and is_strict else ():
        if item.name and item.name not in (locked or ()) and not item.is_conditional:
            defect = f"{lock} lacks {item.name}, and {call.program} refuses a lock file that is behind"
            loss = Loss("lock-file-behind", item.location, defect, f"run `{call.program} lock`, and commit {lock}")
            call.site.broken(item.name, Kind.RESOURCE, loss, fatal=True)
    downloads = call.env.get("UV_PYTHON_DOWNLOADS").text not in ("0", "never", "false") and not options.has(
        "--no-python-downloads"
    )
    if call.program != "uv" or not downloads:
        _need_python(call, manifest)
    _install(call, wanted, compiles=True, on_own_python=call.program == "uv" and downloads)
    installed.note(call, wanted if locked else [*wanted, installed.ANYTHING], locked or ())
    if not options.has("--no-root", "--no-install-project", "--no-install-workspace", "--no-self"):
        call.site.artifact.installs_project |= call.site.in_image and (
            call.program != "uv" or _is_installed_by_uv(manifest)
        )
        is_packaged = manifest.table("tool", "poetry").get("package-mode", bool(manifest.table("build-system")))
        if is_packaged and call.program == "uv" and manifest.table("tool", "uv").get("package", True):
            _install_project(call, manifest)


def _need_python(call: Call, manifest: PyProject) -> None:
    wanted = manifest.table("project").get("requires-python") or manifest.table("tool", "poetry", "dependencies").get(
        "python"
    )
    if oldest := re.search(r"(?:>=|~=|==|\^|^)\s*3\.(\d+)", str(wanted).partition("|")[0]):
        at = manifest.locate("requires-python" if "requires-python" in manifest.table("project") else "python")
        system.need_toolchain(call, "python", (3, int(oldest[1])), at, "pyproject.toml")


def _install_project(call: Call, manifest: PyProject) -> None:
    readme = manifest.table("project").get("readme")
    # setuptools only warns of a missing one.
    if isinstance(readme, str) and re.match(
        r"hatch|flit|uv_build", str(manifest.table("build-system").get("build-backend"))
    ):
        files.require(replace(call, cwd=manifest.folder), readme, "read by the build backend")
    for name, target in manifest.table("project", "scripts").items() if call.site.in_image else ():
        hop = Hop(Stage.DOCKERFILE, call.location, f"installed by {call.program}")
        script = File(executable=True, trail=(hop,), product=ConsoleScript(str(target).partition(":")[0]))
        call.machine.add(Put(f"/usr/local/bin/{name}", script))


def _install(call: Call, wanted: list[Requirement], *, compiles: bool, on_own_python: bool = False) -> None:
    table = rules.load("python")
    for item in (item for item in wanted if item.name and not item.is_conditional):
        system.supply(call, packages.programs_of("pip", item.name) or ())
        if not on_own_python and (oldest := table["oldest_python"].get(item.name, {}).get(item.oldest_major)):
            version = tuple(map(int, oldest.split(".")))
            system.need_toolchain(call, "python", version, item.location, f"{item.name} {item.oldest_major}")
        for program in table["compiled"].get(item.name, ()) if compiles else ():
            system.need_program(call, program, f"run to build {item.name}")


def _need_open_python(call: Call) -> None:
    """pip may not add to a Python that the system's own packages brought."""
    machine = call.machine.system
    if "python" in machine.toolchains or not {"pip", "pip3"} & machine.supplied.keys():
        return
    for entry in distribution.releases_behind(call):
        if entry.get("manages_python") and not _OWN_PYTHON.search(distribution.recipe(call)):
            defect = f"from {entry['title']} on, pip refuses to install into the system's own Python"
            remedy = "install into a virtual environment, or pass --break-system-packages"
            retired.report(call.site, entry["since"], "pip", Loss("not-permitted", call.location, defect, remedy))
