"""Follows Prisma, Angular's command line and PM2."""

from __future__ import annotations

import re

from pathway.engine import files, programs
from pathway.engine.call import Call, Options, Status
from pathway.formats.source import Module, Read
from pathway.languages import interface
from pathway.languages.javascript import runtime
from pathway.languages.javascript.node import load_configuration, node
from pathway.languages.javascript.packages.manifest import nearest_package
from pathway.languages.manifest import Manifest
from pathway.model import paths
from pathway.model.layers import Output, Possible, Unknown
from pathway.model.need import Demand
from pathway.model.trail import Hop, Stage
from pathway.model.value import is_known

_SCHEMAS = ("prisma/schema.prisma", "schema.prisma", "prisma/schema")
_CONNECTS = (["migrate", "deploy"], ["db", "push"], ["migrate", "dev"])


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
    words = [word for word in Options(call.argv[1:], "--name -n -i --env --instances").operands if word.text != "start"]
    if words and re.search(r"(?<!\.config)\.[cm]?js$", words[0].text) and "ecosystem" not in words[0].text:
        return node(call.running(["node", words[0]]))
    if words and paths.suffix(words[0].text):
        files.require(call, words[0].text, "read by PM2")
    return programs.unknown_program(call)
