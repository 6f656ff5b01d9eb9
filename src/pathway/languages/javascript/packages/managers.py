"""Follows npm, pnpm, yarn, bun, and the programs that run several package scripts."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from pathway import rules
from pathway.engine import files, programs, system
from pathway.engine.call import Call, Options, Status, known_part
from pathway.engine.shell.interpreter import run_script
from pathway.languages import builds
from pathway.languages.javascript.node import node
from pathway.languages.javascript.packages.install import install, install_globally
from pathway.languages.javascript.packages.manifest import Package, nearest_package, select, workspace
from pathway.languages.javascript.syntax.script import SUFFIXES
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.layers import Possible, Unknown
from pathway.model.need import Kind
from pathway.model.resemblance import one_slip_from
from pathway.model.trail import Loss
from pathway.model.value import Value, is_known

_INSTALLS = ("install", "i", "ci", "add", "prune", "clean-install")


def run_package_script(
    call: Call, package: Package, name: str, arguments: Sequence[Value] = (), hooks: bool = True
) -> None:
    scripts = package.table("scripts")
    for script in (f"pre{name}", name, f"post{name}") if hooks else (name,):
        if script in scripts:
            at = package.locate("scripts", script)
            call.site.walk.reached.add(f"{package.origin}#{script}")
            inner = replace(
                call.running([script, *arguments]), cwd=package.folder, location=at, through_package_script=True
            )
            run_script(inner, scripts[script] + (' "$@"' if script == name and arguments else ""))


def manager(call: Call) -> Status:
    is_npm = call.program == "npm"
    options, passed_on = _options(call)
    call = replace(call, cwd=call.path(options.text("--prefix", "--cwd", "--dir", "-C") or "."))
    verb, *rest = options.words or [
        "install" if call.program == "yarn" and not options.has("-v", "--version") else "info"
    ]
    if verb in ("ci", "clean-install"):  # it takes no names, so any other word is a flag's value
        options.operands, rest = options.operands[:1], []
    if verb == "global" or options.has("-g", "--global", "--location"):
        install_globally(call, rest[1:] if verb == "global" else rest)
        return None
    if verb == "config" and rest[:1] == ["set"] and rest[-1].startswith("/"):  # a store, a cache or a prefix
        call.machine.add(Possible(known_part(rest[-1]), f"{call.program} is set at {call.location} to write there"))
    if verb in rules.load("javascript")["without_effect"]:
        return programs.prints_only(call)
    if verb in ("init", "create"):
        call.machine.add(Unknown(call.path("package.json"), f"{call.program} {verb} at {call.location} makes it"))
        return programs.unknown_program(call)
    if verb == "publish":
        call.machine.reached_outside = True
        return None
    if verb in ("exec", "dlx", "x"):
        return fetch_and_run(call.running(["npx", *options.operands[1:], *passed_on]))
    started = builds.without("run", options.operands)
    if call.program == "bun" and started and started[0].text.endswith(SUFFIXES) and verb not in _INSTALLS:
        return _run_tool(call, [*started, *passed_on])
    package = nearest_package(call.site.project, call.tree, call.cwd) if is_known(call.cwd) else None
    is_unread = package is None and call.tree.has(call.path("package.json"))  # a step wrote it
    if (package is None or package.file.lost) and verb in _INSTALLS and (rest or is_unread) and is_known(call.cwd):
        call.machine.add(Unknown(call.path("node_modules"), f"{call.program} at {call.location} installs there"))
    # pnpm takes a workspace whose root has no manifest.
    is_workspace = call.program == "pnpm" and call.tree.has(call.path("pnpm-workspace.yaml"))
    if package is None:
        installs_all = verb in ("install", "i") and not rest and call.program != "yarn" and not is_workspace
        if (installs_all or verb in ("ci", "run", "build", "start")) and not (call.program == "bun" and rest):
            files.require(call, "package.json", f"read by {call.program}")
        return _run_tool(call, [*started, *passed_on]) if call.program == "bun" else programs.unknown_program(call)
    if package.file.lost and not (verb in _INSTALLS and (rest or is_workspace)):
        call.site.need_file("package.json", package.file, call.location, f"read by {call.program}")
    if call.program == "bun" and verb in ("test", "build"):  # its own commands, whatever the scripts are called
        return programs.unknown_program(call)
    if verb in _INSTALLS:
        for script in install(call, package, options, verb) if not (package.file.lost and rest) else ():
            run_package_script(call, package, script, hooks=False)
        return None
    filters = options.texts("--filter", "-F", "--workspace", *(["-w"] if is_npm else []))
    everywhere = options.has("-r", "--recursive", "--workspaces", "-ws", "--parallel")
    words = [*options.operands, *passed_on]
    if (
        call.program == "pnpm"
        and verb == "deploy"
        and (places := Options(options.operands[1:], builds.flags_with_values("npm")).words)
    ):
        call.machine.add(Unknown(call.path(places[-1]), f"pnpm deploy at {call.location} puts a package there"))
        return None
    if verb == "workspace" and rest:
        filters, words = rest[:1], words[2:]
    explicit = bool(words) and words[0].text in ("run", "run-script")
    if explicit:
        words = words[1:]
    if is_npm and not explicit and (verb in ("build", "dev", "serve", "deploy", "prod") or ":" in verb):
        edit = Substitute(call.location, f"npm {verb}", f"npm run {verb}")
        loss = Loss("script-missing", call.location, f"npm has no command {verb}", f"write npm run {verb}", (edit,))
        call.site.broken(verb, Kind.RESOURCE, loss, fatal=not call.site.running)
        explicit = True
    if not words or (is_npm and not explicit and verb not in ("start", "test")):
        return programs.unknown_program(call)
    targets = [package]
    if filters or everywhere:
        root, members = workspace(call.site.project, call.tree, call.cwd)
        targets = select(filters, [*members, *([root] if root and filters else [])], call.cwd)
        if not targets:
            return programs.unknown_program(call)
    lenient = len(targets) > 1 or options.has("--if-present")
    for target in targets:
        _run_in(replace(call, cwd=target.folder), target, words, explicit, lenient=lenient)
    return None


def _options(call: Call) -> tuple[Options, list[Value]]:
    """The manager's own flags and words, and what it passes on. Only npm reads flags after the script's name."""
    valued = builds.flags_with_values("npm") + (" -w" if call.program == "npm" else "")
    options = Options(call.argv[1:], valued, stop_at_operand=call.program != "npm")
    if call.program == "npm":
        return options, options.after_dashes
    if options.words[:1] and options.words[0] in (*_INSTALLS, "global"):
        return Options(call.argv[1:], valued), []
    if options.words[:1] == ["run"]:
        after = Options(options.operands[1:], valued, stop_at_operand=True)
        options.flags, options.operands = options.flags + after.flags, [options.operands[0], *after.operands]
    return options, options.after_dashes


def _run_in(call: Call, package: Package, words: list[Value], explicit: bool, *, lenient: bool) -> None:
    name = words[0].text
    if name in package.table("scripts"):
        is_yarn_berry = call.program == "yarn" and package.data.get("packageManager", "yarn@1")[:6] != "yarn@1"
        run_package_script(call, package, name, [word for word in words[1:] if word.text != "--"], not is_yarn_berry)
    elif name == "start" and call.program == "npm" and call.tree.has(call.path("server.js")):
        programs.run(call.running(["node", "server.js"]))
    elif lenient:
        return
    elif _is_only_a_script(call, name, explicit) and is_known(name) and not package.file.edited:
        available = ", ".join(package.table("scripts")) or "none"
        defect = f"{package.origin} has no script named {name} (it has: {available})"
        loss = Loss("script-missing", call.location, defect, "name a script that exists, or add this one")
        # In a name of several parts, one letter may be all that tells two environments apart.
        if (
            name.isalpha()
            and len(name) > 4
            and (meant := one_slip_from(name, filter(str.isalpha, package.table("scripts"))))
        ):
            loss = loss._replace(remedy=f"did you mean {meant}?", edits=call.edit(f" {name}", f" {meant}"), safe=False)
        call.site.broken(name, Kind.RESOURCE, loss, fatal=not call.site.running)
        call.machine.add(Possible(call.cwd, f"the missing script {name} may be meant to make it"))
    else:
        _run_tool(call, builds.without("exec", words))


def _is_only_a_script(call: Call, name: str, explicit: bool) -> bool:
    """Whether the manager would look for the name nowhere else. Yarn also runs a package's program, even with `run`."""
    if call.program == "yarn":
        return name in ("build", "start")
    if name == "test" and call.program == "npm":
        return True
    return call.program in ("npm", "pnpm") and (explicit or name in ("build", "start") or ":" in name)


def _run_tool(call: Call, words: list[Value]) -> Status:
    if call.program == "bun" and words and paths.suffix(words[0].text):
        return node(call.running([Value("bun"), *words]))
    if words[:1] and words[0].text in ("build", "test", "deploy", "workspaces"):
        return programs.unknown_program(call)
    return programs.run(replace(call.running(words), through_package_script=True))


def fetch_and_run(call: Call) -> Status:
    options = Options(call.argv[1:], "-p --package", stop_at_operand=True)
    program, *arguments = [*options.operands, *options.after_dashes] or [Value("true")]
    unversioned = program.text[:1] + program.text[1:].partition("@")[0]
    if unversioned.startswith("@") or ":" in unversioned:  # a package's name, which is no path
        unversioned = paths.name(unversioned)
    return programs.run(replace(call.running([unversioned, *arguments]), through_package_script=False))


def run_several(call: Call) -> Status:
    package = nearest_package(call.site.project, call.tree, call.cwd)
    if package is None:
        return programs.unknown_program(call)
    for task in Options(call.argv[1:], "-n --names -c --prefix-colors --max-parallel").words:
        if call.program == "concurrently" and not task.startswith(("npm:", "pnpm:", "yarn:", "bun:")):
            run_script(call.running([]), task)
            continue
        pattern = (task.partition(":")[2] if call.program == "concurrently" else task).partition(" ")[0]
        for name in package.table("scripts"):
            if fnmatchcase(name, pattern):
                run_script(call.running([]), f"npm run {shlex.quote(name)}")
    return None


def corepack(call: Call) -> Status:
    """It puts the other package managers on the PATH, and runs one when that is named."""
    if call.words[1:2] in (["pnpm"], ["yarn"], ["npm"]):
        return manager(call.running(call.argv[1:]))
    system.supply(call, ("pnpm", "pnpx", "yarn", "yarnpkg"))
    return programs.prints_only(call)
