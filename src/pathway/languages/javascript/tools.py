"""Follows Prisma, Angular's command line and PM2."""

from __future__ import annotations

import re
from dataclasses import replace

from pathway.engine import files, programs
from pathway.engine.call import Call, Options, Status
from pathway.formats import syntax
from pathway.formats.source import Module, Read
from pathway.languages import interface
from pathway.languages.javascript import runtime
from pathway.languages.javascript.node import load_configuration, node
from pathway.languages.javascript.packages.manifest import nearest_package
from pathway.languages.javascript.syntax.config import Config
from pathway.languages.javascript.syntax.script import literal, members
from pathway.languages.manifest import Manifest
from pathway.model import paths
from pathway.model.gap import Affects
from pathway.model.layers import Output, Possible, Unknown
from pathway.model.location import Location
from pathway.model.need import Demand
from pathway.model.trail import Hop, Stage
from pathway.model.value import is_known

_SCHEMAS = ("prisma/schema.prisma", "schema.prisma", "prisma/schema")
_CONNECTS = (["migrate", "deploy"], ["db", "push"], ["migrate", "dev"])


def checks_its_node(call: Call) -> Status:
    """A tool that refuses an old Node, and is otherwise not followed."""
    if package := nearest_package(call.site.project, call.tree, call.cwd) if is_known(call.cwd) else None:
        runtime.need_node(call, package, call.program)
    return programs.unknown_program(call)


def prisma(call: Call) -> Status:
    options = Options(call.argv[1:], "--schema --config")
    package = nearest_package(call.site.project, call.tree, call.cwd) if is_known(call.cwd) else None
    if package is None or not (options.words[:1] == ["generate"] or options.words[:2] in _CONNECTS):
        return programs.unknown_program(call)
    runtime.need_node(call, package, "prisma")
    names = options.texts("--config") or [f"prisma.config.{ending}" for ending in ("ts", "js", "mjs", "mts")]
    if config := next((name for name in names if call.tree.has(call.path(name))), None):
        interface.judge(call, load_configuration(call, call.path(config)))
    named = options.text("--schema") or package.table("prisma").get("schema", "")
    there = {name: file for name in _SCHEMAS if not config and (file := call.find(name))}
    usual = min(there, key=lambda name: there[name].lost, default="")
    schema = Manifest.required(call, named or usual, named or usual) if named or usual else None
    if schema is None:
        return programs.unknown_program(call)
    text = schema.text
    for output in re.findall(r'(?m)^\s*output\s*=\s*"([^"]+)"', text):
        place = paths.resolve(schema.folder, output)
        call.machine.add(Unknown(place, f"prisma at {call.location} generates it"))
    call.machine.add(Possible(call.path("node_modules"), f"prisma at {call.location} writes its client there"))
    url = re.search(r'(?m)^[ \t]*url\s*=\s*env\("(\w+)"\)', text)
    if url and options.words[:2] in _CONNECTS and not config:
        read = Read(url[1], schema.at(url.start()).line, Demand.REQUIRED, eager=True)
        module = Module((read,), env_files=(".env", "prisma/.env"))
        interface.judge(call, [interface.Loaded(schema.origin, module, True)])
    return programs.prints_only(call)


def angular(call: Call) -> Status:
    options = Options(call.argv[1:], "--configuration -c --output-path --base-href --project")
    found = Manifest.expected(call, "angular.json") if options.words[:1] == ["build"] else None
    if package := nearest_package(call.site.project, call.tree, call.cwd) if found else None:
        runtime.need_node(call, package, "@angular/cli")
    text = found.text if found else ""
    outputs = options.texts("--output-path") or re.findall(r'"outputPath"\s*:\s*"([^"]+)"', text)
    for output in outputs:
        call.machine.add(Output(call.path(output), Hop(Stage.BUNDLER, call.location, "written by Angular")))
    # Its sources are not read, and with no outputPath the folder is named after the project.
    return programs.unknown_program(call, "" if outputs else text)


def pm2(call: Call) -> Status:
    options = Options(call.argv[1:], "--name -n -i --env --instances --only")
    target = next((word for word in options.words if word != "start"), "")
    if target in ("npm", "pnpm", "yarn"):
        return programs.run(call.running([target, *options.after_dashes]))
    if re.search(r"(?<!\.config)\.[cm]?js$", target) and "ecosystem" not in target:
        return node(call.running(["node", target]))
    found = files.require(call, target, "read by PM2") if paths.suffix(target) else None
    file = Manifest.found(call, found.path) if found and target.endswith(("js", ".json")) else None
    config = Config(file.text.encode(), file.origin) if file and not file.edited and call.site.running else None
    if config is None or not config.nodes("apps.script") or options.has("--only"):
        return programs.unknown_program(call)
    for script in config.nodes("apps.script"):
        app = members(script.parent.parent if script.parent else None)
        at, entry = Location(config.path, syntax.line(script)), literal(script) or ""
        folder = literal(app["cwd"]) if "cwd" in app else "."
        if folder and entry.endswith(".js") and app.keys().isdisjoint(("...", "interpreter", "node_args")):
            env = call.env.doubted("PM2's configuration may set it") if any("env" in key for key in app) else call.env
            node(replace(call.running(["node", entry]), cwd=call.path(folder), location=at, env=env))
        else:
            call.site.step(at, "PM2", "how it starts this application is not modelled")
            call.leave_gap(Affects.PORTS)
    return None
