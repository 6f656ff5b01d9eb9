"""The commands that change the shell itself."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from pathway.engine import files, programs
from pathway.engine.call import Status
from pathway.engine.expansion import assignment
from pathway.engine.references import substitutions
from pathway.engine.shell import conditions, redirects
from pathway.engine.shell.state import ShellState
from pathway.engine.shell.words import Words
from pathway.formats import shell as ast
from pathway.model import paths
from pathway.model.location import Location
from pathway.model.need import Demand, Kind
from pathway.model.trail import Loss, losses
from pathway.model.value import HOLE, Value, is_known, join, unknown
from pathway.model.words import Text

_TESTS = ("[", "[[", "test")
_SHORT_OPTIONS = {"errexit": "e", "allexport": "a", "nounset": "u"}


class Leave(Exception):
    """The script ends here."""


class Return(Leave):
    """The function or the sourced file ends here."""


def is_test(statement: ast.Statement) -> bool:
    if isinstance(statement, ast.Redirected | ast.Negation):
        return is_test(statement.body)
    if isinstance(statement, ast.Pipe | ast.Block):
        return any(map(is_test, statement.statements[-1:]))
    if not isinstance(statement, ast.Command) or not statement.words or not statement.words[0]:
        return False
    first = statement.words[0][0]
    return isinstance(first, Text) and first.text in (*_TESTS, "grep", "command", "which", "type")


def gives_up(statement: ast.Statement) -> bool:
    if isinstance(statement, ast.Block):
        return any(map(gives_up, statement.statements))
    if isinstance(statement, ast.Chain):
        return gives_up(statement.rest[-1][1])
    return isinstance(statement, ast.Command) and statement.words == ((Text("exit"),), (Text("1"),))


def assign(shell: ShellState, item: ast.Assignment, *, export: bool = False, bare: bool = False) -> None:
    words, variables = Words(shell, keeps_status=bare), shell.variables
    if item.items is not None:
        before = variables.arrays.get(item.name, []) if item.appends else []
        variables.arrays[item.name] = [*before, *words.fields(item.items)][:1000]
        return
    earlier = [variables.get(item.name)] if item.appends and not variables.get(item.name).lost else []
    variables.assign(item.name, join([*earlier, words.one(item.value)]), shell.call.location, export=export)


def declare(shell: ShellState, statement: ast.Declaration) -> Status:
    fields, at = Words(shell).fields(statement.words), shell.call.location
    export = statement.keyword == "export" or any(field.text == "-x" for field in fields)
    for item in statement.assignments:
        assign(shell, item, export=export)
    for name, value in map(assignment, fields):
        if not is_known(name):
            shell.variables.doubt(f"{at} sets variables whose names are computed at run time")
        elif statement.keyword == "unset":
            shell.variables.unset(name)
        elif value is not None:
            shell.variables.assign(name, value, at, export=export)
        elif export:
            shell.variables.export(name)
    return True


def call_function(shell: ShellState, argv: list[Value]) -> Status:
    saved = shell.arguments, shell.start
    body, shell.start = shell.functions[argv[0].text]
    shell.arguments = [*shell.arguments[:1], *argv[1:]] if shell.arguments else argv
    try:
        with suppress(Return):
            shell.run_nested(argv[0].text, body)
    finally:
        shell.arguments, shell.start = saved
    return None


def _cd(shell: ShellState, argv: list[Value]) -> Status:
    call = shell.call
    target = next(
        (word.text for word in argv[1:] if word.text == "-" or word.text[:1] != "-"),
        "-" if argv[0].text == "popd" else "~",
    )
    if target.startswith("~/") and re.search(
        rf"(\bcd +|\w=)[\"']{re.escape(target)}", call.site.project.text(call.location.path)
    ):
        defect, guess = "the shell leaves a ~ in quotes as it is, so there is no such folder", "it may be quoted twice"
        edits = substitutions(call.site, call.location, rf'"({re.escape(target)})"', f"$HOME{target[1:]}")
        loss = Loss("file-missing", call.location, defect, "write $HOME in its place", edits, False, guess=guess)
        call.site_if_it_stops.broken("~", Kind.FILE, loss, fatal=True)
    folder = call.path(shell.previous_cwd if target == "-" else target)
    if (
        call.in_workflow
        and (file := call.tree.find(folder))
        and file.present
        and not file.folder
        and (file.origin or file.written)
    ):
        defect = f"{call.as_written(target)} is a file, so cd cannot enter it"
        call.refuse("cd", Kind.FILE, "command-refused", defect, "name a folder")
    if target != "-" and not call.tree.has(folder) and (found := files.read(call.running(argv), target)):
        folder = found.path
    shell.previous_cwd, call.cwd = call.cwd, folder
    return True


def _source(shell: ShellState, argv: list[Value]) -> Status:
    call, variables, target = shell.call, shell.variables, argv[1].text if argv[1:] else ""
    file = call.find(target)
    if argv[0].text == "source" and shell.is_dash:
        defect = f"/bin/sh in {call.machine.system.reference} is dash, which has no `source`"
        edits = call.edit("source ", ". ")
        call.refuse("source", Kind.PROGRAM, "program-missing", defect, "write a dot in its place", edits)
    if file is None and "env" not in paths.name(target):
        files.read(call.running(["source"]), target)
    if file is not None and file.origin is not None:
        call.site.need_file(paths.name(target), programs.with_line_ends_checked(call, file), call.location, "sourced")
    if file is None or file.doubt or file.edited:
        if paths.name(target) not in ("activate", "nvm.sh", "os-release", ".bashrc", "profile"):
            variables.doubt(f"{call.location} sources a file that is not in the project")
        return None
    text = redirects.content(call, target)
    saved = shell.start, variables.sourcing
    shell.start = Location(file.origin, 1) if file.origin else None
    variables.sourcing = call.location if "env" in paths.name(target) else None
    try:
        with suppress(Return):
            _evaluate_text(shell, text._replace(trail=tuple(s for s in text.trail if s not in losses(file.trail))))
    finally:
        shell.start, variables.sourcing = saved
    return None


def _evaluate_text(shell: ShellState, text: Value) -> None:
    if any(HOLE.match(line.strip()) for line in text.text.split("\n")):
        shell.variables.doubt(f"{shell.call.location} runs shell code that is made at run time")
    shell.run_nested(text.text, ast.parse(text.text.replace("\r\n", "\n")))


def _eval(shell: ShellState, argv: list[Value]) -> Status:
    start, shell.start = shell.start, None
    try:
        _evaluate_text(shell, Value(" ".join(word.text for word in argv[1:])))
    finally:
        shell.start = start
    return None


def _set(shell: ShellState, argv: list[Value]) -> Status:
    for index, word in enumerate(argv[1:], 1):
        if word.text == "--" or (word.text[:1] not in ("-", "+") and argv[index - 1].text[-1:] != "o"):
            given = argv[index + 1 :] if word.text == "--" else argv[index:]
            shell.arguments = [*(shell.arguments[:1] or argv[:1]), *given]
            break
        flags = word.text
        if flags[:1] not in ("-", "+"):  # the name after -o or +o
            flags = argv[index - 1].text[0] + _SHORT_OPTIONS.get(flags, "")
        if "e" in flags:
            shell.exits_on_error = flags[0] == "-"
        if "u" in flags:
            shell.refuses_unset = flags[0] == "-"
        if "a" in flags:
            shell.variables.export_all = flags[0] == "-"
    return True


def _shift(shell: ShellState, argv: list[Value]) -> Status:
    rest = [unknown("argument")] if shell.variables.unsure else shell.arguments[2:]
    shell.arguments = [*shell.arguments[:1], *rest]
    return True


def _exec(shell: ShellState, argv: list[Value]) -> Status:
    if argv[1:]:
        programs.run(replace(shell.call, argv=argv[1:], env=shell.variables.for_child()))
        raise Leave
    return True


def report_sure_failure(shell: ShellState, why: str) -> None:
    """Only where a file decides. What a trigger or an input decides is mostly a guard that works as it should."""
    call, lacked = shell.call, shell.found_missing
    if lacked and call.in_workflow and not (call.site.unsure or call.may_fail):
        defect, guess = (
            f"{why}, since there is no {paths.shown(lacked)}, so the step fails",
            "a step may make it unseen",
        )
        near = files.look_for(call.site.project, call.tree, call.cwd, lacked)
        edits = call.edit(lacked, posixpath.relpath(near.path, call.cwd)) if near and not near.file.doubt else ()
        loss = Loss(
            "file-missing", call.location, defect, "add the file, or correct the path", edits, False, guess=guess
        )
        call.site.broken(lacked, Kind.FILE, loss, fatal=True)


def _exit(shell: ShellState, argv: list[Value]) -> Status:
    if [word.text for word in argv[1:]] not in ([], ["0"]):
        report_sure_failure(shell, "the script gives up")
    if [word.text for word in argv[1:]] in ([], ["0"]) or not shell.found_empty:
        raise Return if argv[0].text == "return" else Leave
    # The script refuses to go on without these. Carry on as if they were there, to find what comes after.
    # A name in lower case is the script's own, which it sets on some branch.
    for name, value in (pair for pair in shell.found_empty.items() if not pair[0].islower() or pair[1].supplied):
        shell.call.site.need_variable(name, value, shell.call.location, Demand.REQUIRED, "required by the script")
    return None


def _read(shell: ShellState, argv: list[Value]) -> Status:
    for word in argv[1:]:
        if word.text.isidentifier():
            shell.variables.assign(word.text, unknown("input"), shell.call.location, surely=True)
    return None


def _getopts(shell: ShellState, argv: list[Value]) -> Status:
    """Which flag gets which word is not worked out, so each word may name something that the script makes."""
    shell.call.running(shell.arguments).may_write("the script", builds=False)
    return _read(shell, [*argv, Value("OPTARG")])


BUILTINS: dict[str, Callable[[ShellState, list[Value]], Status]] = {
    **dict.fromkeys(("cd", "pushd", "popd"), _cd),
    **dict.fromkeys((".", "source"), _source),
    **dict.fromkeys(("exit", "return"), _exit),
    **dict.fromkeys(("read", "mapfile", "readarray"), _read),
    "getopts": _getopts,
    **dict.fromkeys(_TESTS, conditions.test),
    **dict.fromkeys(("break", "continue"), lambda shell, argv: True),
    "eval": _eval,
    "exec": _exec,
    "set": _set,
    "shift": _shift,
}
