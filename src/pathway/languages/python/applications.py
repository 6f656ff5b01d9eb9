"""Follows the servers and workers that import a Python application by its name."""

from __future__ import annotations

import re
from dataclasses import replace

from pathway import rules
from pathway.engine import files, programs
from pathway.engine.call import Call, Options, Status
from pathway.languages import servers
from pathway.languages.manifest import Manifest
from pathway.languages.python import installed
from pathway.languages.python.interpreter import Importer
from pathway.model.gap import Affects
from pathway.model.value import Value

_MODULE = re.compile(r"([A-Za-z_][\w.]*)(:[A-Za-z_].*)?")


def _start(importer: Importer, dotted: str) -> None:
    if not importer.start(dotted):
        importer.report_missing(dotted)


def serve(call: Call) -> Status:
    entry = servers.entry_for(call)
    if entry is None:
        return programs.unknown_program(call)
    servers.serve(call)
    if call.site.running:
        installed.need(call, call.program, call.location, "run")
    options = servers.options_of(call, entry)
    importer = Importer(call, [call.path(folder) for folder in (*options.texts(*entry.get("path_flags", ())), ".")])
    configs = (Manifest.optional(call, word) for word in (*call.words, "gunicorn.conf.py") if word.endswith(".py"))
    is_configured = any(re.search("chdir|pythonpath|sys.path", config.text) for config in configs if config)
    for word in options.words if entry.get("application") else ():
        named = _MODULE.fullmatch(word)
        if named and (named[2] or word.endswith((".wsgi", ".asgi"))):
            if not importer.start(named[1]) and not is_configured:
                importer.report_missing(named[1])
        elif named and word == call.words[-1] and importer.find(word, importer.folders):
            importer.start(word)
    scripts = [word for word in options.words if word.endswith(".py")]
    defaults = [] if options.has("--app") or call.env.get("FLASK_APP").present else entry.get("scripts", ())
    for script in scripts or [name for name in defaults if call.tree.has(call.path(name))][:1]:
        importer.may_be_elsewhere = True
        importer.start(script.removeprefix("./").removesuffix(".py").replace("/", "."))
    if "uvicorn.workers" in " ".join(call.words):
        installed.need(call, "uvicorn", call.location, "named as the worker")
    importer.run()
    return None


def worker(call: Call) -> Status:
    entry = rules.load("python")["workers"].get(call.program, {})
    flags, folders = entry.get("flags", "").split(), entry.get("folder", "").split()
    options = Options(call.argv[1:], [*flags, *folders])
    operands = [word for word in options.words if ":" in word and _MODULE.fullmatch(word)] or call.words[1:2]
    if entry.get("operand"):
        written = operands[0] if operands else ""
    else:
        written = options.text(*flags) or call.env.get(entry.get("variable", "")).text
    named = _MODULE.fullmatch(written)
    if named is None or not call.site.running:
        return programs.unknown_program(call)
    installed.need(call, call.program, call.location, "run")
    importer = Importer(call, [call.path(folder) for folder in (*options.texts(*folders), ".")])
    dotted, (owner, _, last) = named[1], named[1].rpartition(".")
    holder = importer.find(owner, importer.folders) if entry.get("attribute") and not named[2] and owner else None
    if (
        holder
        and last in call.site.project.text(holder[1].origin or "")
        and not importer.find(dotted, importer.folders)
    ):
        dotted = owner
    inner = f"{dotted}.{entry.get('also')}"
    _start(importer, inner if importer.find(inner, importer.folders) else dotted)
    importer.run()
    call.leave_gap(Affects.PORTS)  # it may open a port
    return None


def uwsgi(call: Call) -> Status:
    options = Options(call.argv[1:], "--ini --module -w --wsgi --chdir --pythonpath --env")
    ini = options.text("--ini") or next((word for word in options.words if word.endswith(".ini")), "")
    found = files.require(call, ini.partition(":")[0], "run by uwsgi") if ini else None
    config = Manifest.found(call, found.path) if found else None
    settings = re.findall(r"(?m)^([\w-]+)\s*=\s*(\S+)", config.text) if config and not config.edited else []
    options.flags[:0] = [(f"--{key}", Value(text)) for key, text in settings]
    named = _MODULE.fullmatch(options.text("--module", "-w", "--wsgi"))
    folders = options.texts("--chdir", "--pythonpath", "--python-path", "--pp")
    if named is None or not call.site.running or re.search("[%$@]", "".join(folders)):
        return programs.unknown_program(call)
    given = (text.partition("=") for text in options.texts("--env"))
    call = replace(call, env=call.env.set({name: Value(text) for name, _, text in given}))
    importer = Importer(call, [call.path(folder) for folder in (*folders, ".")])
    _start(importer, named[1])
    importer.run()
    call.leave_gap(Affects.PORTS)  # its sockets are not read
    return None
