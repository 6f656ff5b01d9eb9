"""Redirections: how scripts write and read files."""

from __future__ import annotations

from pathway.engine import files
from pathway.engine.call import Call, Status
from pathway.engine.shell.state import ShellState
from pathway.engine.shell.words import Words
from pathway.formats.shell import Redirected
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.file import File
from pathway.model.layers import Put
from pathway.model.location import Location
from pathway.model.trail import Hop, Stage
from pathway.model.value import Value, is_known, join, unknown


def run(shell: ShellState, statement: Redirected) -> Status:
    call, words, at = shell.call, Words(shell), shell.call.location
    saved, output, is_silenced = (call.stdin, call.stdout), None, False
    for operator, word in statement.redirects:
        target = words.one(word)
        if operator == "<<":
            call.stdin = target
        elif operator == "<":
            files.read(call.running(["the shell"]), target.text)
            call.stdin = content(call, target.text)
        elif operator == "2>":
            is_silenced = True
        else:
            call.stdout = []
            output = (target.text, operator == ">>") if operator in (">", ">>", ">|") else None
    written = call.stdout
    try:
        with shell.may_fail(is_silenced):
            return shell.execute(statement.body)
    finally:
        call.stdin, call.stdout = saved
        if output:
            call.location, (path, appends) = at, output
            write(call, path, join(written), append=appends)


def content(call: Call, path: str) -> Value:
    file = call.find(path)
    if file is None or file.doubt or file.folder or file.edited or (file.origin is None and file.written is None):
        return unknown("content")
    pieces = []
    if file.origin is not None:
        try:
            origin = Hop(Stage.ORIGIN, Location(file.origin), f"read from {file.origin}")
            pieces.append(Value(call.site.project.text(file.origin), (origin,)))
        except InputError:
            return unknown("content")
    value = join([*pieces, *([file.written] if file.written else [])])
    for step in file.trail:
        value = value.via(step)
    return value


def write(call: Call, target: str, text: Value, *, append: bool) -> None:
    path = call.path(target)
    if path.startswith("/dev/") or not target:
        return
    if not path.endswith((".log", ".pid")):
        call.machine.rewrites += 1
    if not is_known(path):
        if is_known(target[:1]):
            call.may_make(path, f"{call.location} writes there, to a name that is computed at run time")
        call.running([]).may_write("the redirection", target, builds=False)
        return
    files.need_folder(call, target)
    before = call.tree.find(path)
    if not text.lost or text.parts:
        text = text.via(
            Hop(Stage.SHELL if text.trail else Stage.ORIGIN, call.location, f"written to {paths.name(path)}")
        )
    if before is not None and not before.lost and (append or call.site.unsure):
        opaque = [unknown("content"), Value("\n")] if before.doubt else []
        earlier = [before.written] if before.written else []
        file = before._replace(written=join([*opaque, *earlier, text]), doubt="")
    else:
        file = File(written=text, executable=before.executable if before and before.present else False)
    call.machine.add(Put(path, file))
