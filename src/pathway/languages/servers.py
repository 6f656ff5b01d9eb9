"""Works out the host and port of the servers that `rules/servers.toml` lists."""

from __future__ import annotations

from typing import Any

from pathway import rules
from pathway.engine import programs
from pathway.engine.call import Call, Options, Status
from pathway.engine.products import Listener
from pathway.model.edit import Substitute
from pathway.model.trail import Loss
from pathway.model.value import Value, unknown

OWN_HOST_NAME = "<container>"  # as a listener's host: the container's own address, and not loopback


def entry_for(call: Call) -> dict[str, Any] | None:
    table = rules.load("servers")
    names = [call.program, *(f"{call.program} {word}" for word in call.words[1:4])]
    return next((table[name] for name in names if name in table), None)


def options_of(call: Call, entry: dict[str, Any]) -> Options:
    return Options(call.argv[1:], [flag for key, flags in entry.items() if key.endswith("_flags") for flag in flags])


def serve(call: Call) -> Status:
    entry = entry_for(call)
    if entry is None:
        return programs.unknown_program(call)
    options = options_of(call, entry)
    host, port = _address(call, entry, options)
    if any(
        options.has(sign) or call.env.get(sign).present or call.tree.has(call.path(sign))
        for sign in entry.get("unknown_with", ())
    ):
        named = options.has(*entry.get("bind_flags", ()), *entry.get("host_flags", ()))
        if not named or not options.has(*entry.get("bind_flags", ()), *entry.get("port_flags", ())):
            host, port = unknown("host"), unknown("port")
    call.machine.listeners.append(Listener(port, host, call.location, opening(call, entry, options, host, port)))
    return None


def _address(call: Call, entry: dict[str, Any], options: Options) -> tuple[Value, Value]:
    def setting(kind: str) -> Value:
        flagged = options.values(*entry.get(f"{kind}_flags", ()))
        variable = call.env.get(entry.get(f"{kind}_variable", ""))
        if flagged:
            return flagged[-1]
        return variable if f"{kind}_variable" in entry and variable.present else Value(entry[kind])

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


def opening(call: Call, entry: dict[str, Any], options: Options, host: Value, port: Value) -> Loss:
    flag = next(iter(entry.get("host_flags") or entry.get("bind_flags") or ()), "")
    address = "0.0.0.0" if entry.get("host_flags") else f"0.0.0.0:{port.text}"
    remedy = f"add {flag} 0.0.0.0" if flag else "listen on 0.0.0.0"
    line, last = call.site.project.line(call.location), call.words[-1]
    if host.text and any(host.text in word for word in call.words):
        edits = [Substitute(call.location, host.text, "0.0.0.0")]
    elif flag and port.known and f'"{last}"]' in line:
        edits = [Substitute(call.location, f'"{last}"]', f'"{last}", "{flag}", "{address}"]')]
    elif flag and port.known and line.endswith(f" {last}"):
        edits = [Substitute(call.location, f" {last}", f" {last} {flag} {address}")]
    else:
        edits = []
    return Loss("listens-on-loopback", call.location, "", remedy, tuple(edits), False)
