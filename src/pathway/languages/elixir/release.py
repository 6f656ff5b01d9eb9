"""Evaluates an Elixir application's configuration, and finds where Phoenix listens."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tree_sitter import Node

from pathway.engine import programs
from pathway.engine.call import Call, Status
from pathway.engine.products import Listener
from pathway.formats import syntax
from pathway.formats.source import Setting
from pathway.languages import interface
from pathway.languages.reading import addresses, reads
from pathway.languages.reading.source import Source
from pathway.model.edit import Substitute
from pathway.model.gap import Affects
from pathway.model.location import Location
from pathway.model.trail import Loss
from pathway.model.value import Value, unknown


@dataclass(frozen=True, kw_only=True)
class Release(interface.Binary):
    environment: str
    compiled: tuple[str, ...]  # the configuration that the build evaluated
    at_start: tuple[str, ...]
    start_script: str  # the text of rel/env.sh.eex, which may set variables

    def run(self, call: Call) -> Status:
        command = next(iter(call.words[1:]), "")
        if command not in ("start", "start_iex", "daemon", "eval"):
            return programs.prints_only(call)
        inner = call.copy()
        if re.search(r"(?m)^\s*(source|\.) ", self.start_script):
            inner.env = inner.env.doubted("rel/env.sh.eex sources a file that may set it")
        exported = re.findall(r"(?m)^[^#\n]*export (\w+)", self.start_script)
        inner.env = inner.env.set({name: unknown(name) for name in exported})
        evaluate(inner, self.at_start, self.environment)
        if command != "eval":
            listen(inner, (*self.compiled, *self.at_start), self.environment)
        return None


def evaluate(call: Call, origins: Iterable[str], environment: str) -> None:
    read = call.site.project.read
    interface.judge(
        call,
        [
            interface.Loaded(path, reads.module_of(Source(read(path), "elixir", mode=environment)), True)
            for path in origins
        ],
    )


def listen(call: Call, origins: Iterable[str], environment: str) -> None:
    """Later files override earlier ones, key by key."""
    project, stated = call.site.project, {}
    for origin in origins:
        for item in keywords(project.read(origin), environment):
            if item.path[0] in ("http", "https"):
                stated[item.path] = (item, origin)
    if ("http", "port") not in stated:
        call.leave_gap(Affects.PORTS)
        return
    item, origin = stated["http", "port"]

    # The build has fixed what the other files read, so only a plain number holds there.
    setting = addresses.written_setting(project.read(origin), "elixir", item.text)
    is_decided = item.is_certain and (origin.endswith(("runtime.exs", "releases.exs")) or not setting.variables)
    port = interface.setting_of(setting if is_decided else Setting(), call.env)
    host, at, opening = Value("0.0.0.0"), Location(origin, item.line), None
    if ("http", "ip") in stated:
        address, origin = stated["http", "ip"]
        numbers = re.findall(r"\w+", address.text) if address.is_certain else []
        host = Value(".".join(numbers)) if numbers and "".join(numbers).isdecimal() else unknown("host")
        at = Location(origin, address.line)
        edits = (Substitute(at, address.text, "{0, 0, 0, 0}"),)
        opening = Loss("listens-on-loopback", at, "", "listen on {0, 0, 0, 0}", edits, False)
    call.machine.listeners.append(Listener(port, host, at, opening))
    call.leave_gap(Affects.PORTS, any(path[0] == "https" for path in stated))


class Keyword(NamedTuple):
    path: tuple[str, ...]  # the keywords that it lies in, and its own
    text: str
    line: int
    is_certain: bool


def _key(pair: Node) -> str:
    return syntax.text(syntax.field(pair, "key")).strip().rstrip(":")


def keywords(code: bytes, environment: str = "") -> list[Keyword]:
    source = Source(code, "elixir", mode=environment)
    return [
        Keyword(
            tuple(_key(pair) for pair in reversed([node, *syntax.ancestors(node)]) if pair.type == "pair"),
            syntax.text(syntax.field(node, "value")),
            syntax.line(node),
            source.runs(node),
        )
        for node in syntax.descendants(source.root)
        if node.type == "pair"
    ]
