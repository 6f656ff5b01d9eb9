"""Programs that serve a port, as `rules/servers.toml` describes them, and nginx."""

from __future__ import annotations

from typing import Any

from pathway import rules
from pathway.formats import nginx as nginx_format
from pathway.model.edit import Substitute
from pathway.model.location import Location
from pathway.model.trail import Loss
from pathway.model.value import Value, unknown
from pathway.rules.bundlers import profiles
from pathway.stages.process.python import Importer
from pathway.stages.products import Listener
from pathway.stages.shell import programs
from pathway.stages.shell.call import Call, Options, Status, command

_NGINX_FOLDERS = (
    "/etc/nginx",
    "/etc/nginx/conf.d",
    "/etc/nginx/templates",
    "/etc/nginx/sites-enabled",
    "/etc/nginx/http.d",
)
_PROGRAMS = {name.split()[0] for name in rules.load("servers")} - {profile.package for profile in profiles()}


def entry_for(call: Call) -> dict[str, Any] | None:
    table = rules.load("servers")
    names = [call.program, *(f"{call.program} {word}" for word in call.words[1:4])]
    return next((table[name] for name in names if name in table), None)


@command(*_PROGRAMS)
def serve(call: Call) -> Status:
    entry = entry_for(call)
    if entry is None:
        return programs.unknown_program(call)
    options = Options(call.argv[1:], [flag for key, flags in entry.items() if key.endswith("_flags") for flag in flags])
    host, port = _address(call, entry, options)
    if any(
        options.has(sign) or call.env.get(sign).present or call.tree.has(call.path(sign))
        for sign in entry.get("unknown_with", ())
    ):
        named = options.has(*entry.get("bind_flags", ()), *entry.get("host_flags", ()))
        host, port = (
            (host, port)
            if named and options.has(*entry.get("bind_flags", ()), *entry.get("port_flags", ()))
            else (unknown("host"), unknown("port"))
        )
    call.machine.listeners.append(Listener(port, host, call.location, _opening(call, entry, options, host, port)))
    importer = Importer(call, [call.path(folder) for folder in (*options.texts(*entry.get("path_flags", ())), ".")])
    for word in options.words if entry.get("application") else ():
        if word[:1].isalpha() and (":" in word or word.endswith((".wsgi", ".asgi"))):
            importer.start(word.partition(":")[0])
    scripts = [word for word in options.words if word.endswith(".py")]
    defaults = [] if options.has("--app") or call.env.get("FLASK_APP").present else entry.get("scripts", ())
    for script in scripts or [name for name in defaults if call.tree.has(call.path(name))][:1]:
        importer.may_be_elsewhere = True
        importer.start(script.removeprefix("./").removesuffix(".py").replace("/", "."))
    importer.run()
    return None


def _address(call: Call, entry: dict[str, Any], options: Options) -> tuple[Value, Value]:
    def setting(kind: str) -> Value:
        flagged = options.values(*entry.get(f"{kind}_flags", ()))
        variable = call.env.get(entry.get(f"{kind}_variable", ""))
        return (
            flagged[-1]
            if flagged
            else variable
            if f"{kind}_variable" in entry and variable.present
            else Value(entry[kind])
        )

    host, port = setting("host"), setting("port")
    if "open_port_variable" in entry and not (given := call.env.get(entry["open_port_variable"])).lost:
        host, port = Value("0.0.0.0"), given
    operands = [word for word in options.operands if word.text != "runserver"] if entry.get("bind_operand") else []
    for bind in [*options.values(*entry.get("bind_flags", ())), *operands][-1:]:
        address, colon, number = bind.text.rpartition("//")[2].rpartition(":")
        if colon:
            host, port = bind.saying(address), bind.saying(number)
        elif number.isdecimal():
            port = bind
        else:
            host, port = bind, unknown("port")
    return host, port


def _opening(call: Call, entry: dict[str, Any], options: Options, host: Value, port: Value) -> Loss:
    flag = next(iter(entry.get("host_flags") or entry.get("bind_flags") or ()), "")
    address = "0.0.0.0" if entry.get("host_flags") else f"0.0.0.0:{port.text}"
    remedy = f"add {flag} 0.0.0.0" if flag else "listen on 0.0.0.0"
    line, last = call.site.project.line(call.location), call.words[-1]
    if host.text and any(host.text in word for word in call.words):
        edits = [Substitute(call.location, host.text, "0.0.0.0")]
    elif flag and port.known and f'"{last}"]' in line:
        edits = [Substitute(call.location, f'"{last}"]', f'"{last}", "{flag}", "{address}"]')]
    else:
        edits = (
            [Substitute(call.location, f" {last}", f" {last} {flag} {address}")]
            if flag and port.known and line.endswith(f" {last}")
            else []
        )
    return Loss("listens-on-loopback", call.location, "", remedy, tuple(edits), False)


@command("nginx")
def nginx(call: Call) -> Status:
    configs = [(path, call.tree.find(path)) for folder in _NGINX_FOLDERS for path in call.tree.glob(f"{folder}/*")]
    own = [(path, file) for path, file in configs if file and file.present and not file.folder]
    if "-c" in call.words or any(file.origin is None or file.edited for _, file in own):
        return programs.unknown_program(call)
    for _, file in own:
        text = call.site.project.text(file.origin or "")
        call.site.artifact.start_scripts.append(text)
        for address, line in nginx_format.listens(text):
            host, _, port = address.rpartition(":")
            at = Location(file.origin or "", line)
            call.machine.listeners.append(
                Listener(Value(port) if port.isdecimal() else unknown("port"), Value(host), at)
            )
    replaced = any(path.endswith(("/nginx/nginx.conf", "/default.conf", "/default.conf.template")) for path, _ in own)
    if not replaced or not call.machine.listeners:
        call.machine.listeners.append(Listener(Value("80"), Value(""), call.location))
    return None
