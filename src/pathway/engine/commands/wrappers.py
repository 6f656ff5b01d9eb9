"""Programs whose job is to start another: shells, `env`, dotenv runners, init wrappers."""

from __future__ import annotations

import re
from dataclasses import replace

from pathway import rules
from pathway.engine import envfile, files, programs
from pathway.engine.call import Call, Options, Status
from pathway.engine.expansion import assignment
from pathway.engine.shell.interpreter import Shell, run_script
from pathway.formats.dotenv import Dialect
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.environment import Environment
from pathway.model.layers import Possible
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import Value, is_known
from pathway.rules import names
from pathway.rules.programs import program

_LONG_SCRIPT = 4000


def shell(call: Call) -> Status:
    options = Options(call.argv[1:], "-o -eo -euo -exo -euxo", stop_at_operand=True)
    operands = [*options.operands, *options.after_dashes]
    flags = "".join(name for name, _ in options.flags if not name.startswith("--"))
    if not operands or "s" in flags or operands[0].text == "-":
        if call.stdin is not None and call.stdin.known and not operands:
            return run_script(replace(call, stdin=None), call.stdin.text)
        call.machine.add(Possible(call.path("bin"), f"the installer at {call.location} may put it there"))
        address = "".join(re.findall(r"://\S+", call.site.project.line(call.location)))  # it names the program
        return programs.unknown_program(call, re.sub(r"[/_.]", " ", address))
    script = operands[0].text
    if "c" in flags:
        return Shell(call.running(operands[1:]), exits_on_error="e" in flags).run(script)
    found = files.look_for(call.site.project, call.tree, call.cwd, script) if is_known(call.path(script)) else None
    if found is None or (found.file.origin is None and found.file.written is None) or found.file.folder:
        if files.require(call, script, "run") is None and is_known(call.cwd):
            call.machine.add(Possible(call.cwd, f"the script at {call.location} may make it, and is not followed"))
        return programs.unknown_program(call)
    file, operands = found.file, [Value(found.path) if found.file.lost else operands[0], *operands[1:]]
    call.site.need_file(paths.name(script), programs.with_line_ends_checked(call, file), call.location, "run")
    if (entry := program(paths.name(script))) and entry.launcher:
        return programs.model(entry.model)(call.running(operands))
    text = call.site.project.text(file.origin) if file.origin else file.written.text if file.written else ""
    call.site.walk.reached.add(file.origin or "")
    if (
        not call.site.in_image
        and len(text) > _LONG_SCRIPT
        and not any(word in text for word in rules.load("commands")["matters"])
    ):
        return programs.unknown_program(call, text)
    inner = call.running(operands)
    inner.site = call.site.unless("a command edits the script before it runs", file.edited and "\r" not in text)
    rewrites = call.machine.rewrites
    Shell(inner, Location(file.origin, 1) if file.origin else None, exits_on_error="e" in flags).run(text)
    if call.site.running and call.machine.rewrites > rewrites:
        call.site.artifact.start_scripts.append(text)
    return None


def with_variables(call: Call) -> Status:
    words = Options(call.argv[1:], "-u", stop_at_operand=True).operands
    env = call.env
    while words and ("=" in words[0].text or not is_known(words[0].text)):
        name, value = assignment(words.pop(0))
        if value is None or not is_known(name):
            env = env.doubted(f"{call.location} sets variables whose names are computed at run time")
        else:
            hop = Hop(Stage.SHELL if value.trail else Stage.ORIGIN, call.location, f"assigned to {name}")
            env = env.set({name: value.via(hop)._replace(blank=value.lost)})
    if not words:
        return programs.prints_only(call)
    return programs.run(replace(call.running(words), env=env))


def with_env_files(call: Call) -> Status:
    arguments = call.argv[2:] if call.words[1:2] == ["run"] else call.argv[1:]
    options = Options(arguments, "-e -f -c -v --file --env-file", stop_at_operand=True)
    files = options.texts("-e", "-f", "--file", "--env-file") or [".env"]
    for cascade in options.texts("-c"):
        files = [f"{file}{ending}" for file in files for ending in (f".{cascade}.local", ".local", f".{cascade}", "")]
    loaded = envfile.load(call.site.project, call.tree, map(call.path, files), Dialect.DOTENV, call.env.get)
    env = envfile.beneath(call.env, loaded)
    if options.has("-v") or (call.program == "env-cmd" and options.has("-e")):
        env = env.doubted(f"{call.location} takes values from settings that are not read")
    return programs.run(replace(call.running([*options.operands, *options.after_dashes]), env=env))


def wrapper(call: Call) -> Status:
    entry = programs.entry_of(call)
    options = Options(call.argv[1:], (entry and entry.valued) or "-u -g -n -k --signal", stop_at_operand=True)
    words = [*options.operands, *options.after_dashes][entry.wraps if entry else 0 :]
    if words and re.match(r"[A-Za-z_]\w*=", words[0].text) and call.program not in ("sudo", "time"):
        defect = f"{call.program} takes {assignment(words[0])[0]}=... for the program to run"
        call.refuse(call.program, Kind.PROGRAM, "command-refused", defect, "put `env` before the assignment")
    return with_variables(call.running(["env", *words])) if words else None


def sudo(call: Call) -> Status:
    """sudo starts its command in a fresh environment, unless it is told to keep the caller's."""
    call, options = replace(call, elevated=True), Options(call.argv[1:], "-u -g", stop_at_operand=True)
    kept = ",".join(options.texts("--preserve-env")).split(",")
    if any(name[1] != "-" and "E" in name for name, _ in options.flags) or "" in options.texts("--preserve-env"):
        return wrapper(call)
    caller = call.env

    def lookup(name: str) -> Value:
        value = caller.get(name)
        if name in kept or value.lost or names.is_a("ambient", name):
            return value
        edit = Substitute(call.location, "sudo ", f"sudo --preserve-env={name} ")
        loss = Loss("not-exported", call.location, f"sudo drops {name}", f"add --preserve-env={name}", (edit,))
        return value.dropped(loss, meant=names.is_a("browser", name))

    return wrapper(replace(call, env=Environment({name: lookup(name) for name in caller.variables}, lookup)))


def with_stored_secrets(call: Call) -> Status:
    inner = Options(call.argv[1:]).after_dashes
    if not inner:
        return programs.unknown_program(call)
    return programs.run(
        replace(call.running(inner), env=call.env.doubted(f"{call.program} supplies values from its store"))
    )
