"""Follows `ruby` through the files that a script loads, and reads the calls at their top."""

from __future__ import annotations

import re
from collections import deque
from typing import NamedTuple

from pathway.engine import files, programs
from pathway.engine.call import Call, Options, Status
from pathway.formats import syntax
from pathway.formats.source import Module
from pathway.languages import builds, interface
from pathway.languages.manifest import Manifest
from pathway.languages.reading import reads
from pathway.languages.reading.source import Source
from pathway.model import paths
from pathway.model.location import Location

_BINSTUBS = ("rails", "rake", "bundle", "puma", "thrust")


def ruby(call: Call) -> Status:
    options = Options(call.argv[1:], "-I -r -C -e -E", stop_at_operand=True)
    if not options.words or options.has("-e", "-S", "-C"):
        return programs.unknown_program(call)
    found = files.require(call, options.words[0], "run by ruby")
    if found and paths.name(found.path) in _BINSTUBS:
        inner = call.running([paths.name(found.path), *options.operands[1:]])
        entry = programs.entry_of(inner)
        return programs.model(entry.model)(inner) if entry else None
    if found:
        interface.judge(call, load(call, [found.path]))
    return programs.unknown_program(call)


def load(call: Call, entries: list[str]) -> list[interface.Loaded]:
    """The files, and those that they may load by a relative path."""
    pending, loaded = deque((path, True) for path in entries), {}
    while pending:
        path, eager = pending.popleft()
        if path in loaded or (source := Manifest.optional(call, path)) is None:
            continue
        eager = eager and not source.edited
        loaded[path] = interface.Loaded(source.origin, builds.module(call, source.origin, "ruby"), eager)
        for item in builds.parsed(call, source.origin, directives) if "require" in source.text else ():
            if item.method != "require_relative" and not (item.method == "require" and item.first[:2] == "./"):
                continue
            folder = source.folder if item.method == "require_relative" else call.cwd
            target, is_sure = paths.resolve(folder, item.first.removesuffix(".rb") + ".rb"), eager and item.is_certain
            if is_sure and (file := call.find(target)) and file.lost and file.origin:
                call.site.need_file(file.origin, file, Location(source.origin, item.line), "required")
            (pending.appendleft if is_sure else pending.append)((target, is_sure))
    return list(loaded.values())


class Directive(NamedTuple):
    """A call with no receiver, such as `gem "puma"` or `port 3000`."""

    method: str
    arguments: str
    line: int
    is_certain: bool  # it is in no condition or block

    @property
    def first(self) -> str:
        """Its first argument, if that is a plain string."""
        found = re.match(r"""["']([^"'#]*)["']\s*(,|$)""", self.arguments)
        return found[1] if found else ""


def parse_template(text: bytes) -> Module:
    """The code of an ERB template, each piece on its own line as before."""
    pieces = re.split(rb"(?s)<%(?![%#])[=-]?((?:(?!<%).)*?)-?%>", text)
    code = b"".join(piece + b";" if index % 2 else b"\n" * piece.count(b"\n") for index, piece in enumerate(pieces))
    return reads.module_of(Source(code, "ruby"))


def directives(code: bytes) -> list[Directive]:
    return [
        Directive(
            syntax.text(syntax.field(node, "method")),
            ", ".join(map(syntax.text, syntax.operands(syntax.field(node, "arguments")))),
            syntax.line(node),
            node.parent is not None and node.parent.type == "program",
        )
        for node in syntax.descendants(syntax.parse("ruby", code))
        if node.type == "call" and syntax.field(node, "receiver") is None
    ]
