"""`test` and `[`, decided by what is really there: a lost file or variable counts as missing."""

from __future__ import annotations

from fnmatch import fnmatchcase

from pathway.engine.call import Call, Status
from pathway.engine.shell.state import ShellState
from pathway.model import holes, paths
from pathway.model.tree import has_wildcard
from pathway.model.value import HOLE, Value, is_known


def test(shell: ShellState, argv: list[Value]) -> Status:
    shell.found_missing = ""
    operands = argv[1:] if argv[0].text == "test" else argv[1:-1]
    return _decide(shell, operands, patterns=argv[0].text == "[[") if len(operands) < 100 else None


def _decide(shell: ShellState, operands: list[Value], *, patterns: bool) -> Status:
    words = [value.text for value in operands]
    for operators, decisive in ((("-o", "||"), True), (("-a", "&&"), False)):
        if split := next((index for index, word in enumerate(words) if word in operators), 0):
            sides = [_decide(shell, side, patterns=patterns) for side in (operands[:split], operands[split + 1 :])]
            if decisive in sides:
                return decisive
            return None if None in sides else not decisive
    match words:
        case ["!", _, *_]:
            status = _decide(shell, operands[1:], patterns=patterns)
            return None if status is None else not status
        case ["-n" | "-z", _] | [_]:
            filled = _is_filled(shell, operands[-1]) if words[-1] not in ("-n", "-z") else None
            return None if filled is None else filled != (words[0] == "-z")
        case ["-f" | "-e" | "-d" | "-r" | "-s" | "-x", path]:
            if not is_known(shell.call.path(path)) or has_wildcard(path):
                return None
            file = shell.call.tree.expect(shell.call.path(path))
            if file is None or file.lost:
                shell.found_missing = "" if _may_be_made(shell.call, shell.call.path(path)) else path
                return None if shell.call.site.running else False  # a volume may bring it
            wrong_kind = words[0] in ("-f", "-d") and file.folder != (words[0] == "-d")
            return None if file.doubt else not wrong_kind
        case [_, "=" | "==" | "!=" | "-eq" | "-ne", _] if all(value.known or value.lost for value in operands):
            left, right = ("" if value.lost else value.text for value in operands[::2])
            return (fnmatchcase(left, right) if patterns else left == right) != (words[1] in ("!=", "-ne"))
        case [left, "=" | "==" | "!=" as sign, right] if all(value.present for value in operands):
            same = holes.fits(left, right) if patterns else holes.equals(left, right)
            return None if same is None else same != (sign == "!=")
    return None


def _is_filled(shell: ShellState, value: Value) -> Status:
    if value.lost:
        shell.found_empty |= {name: value for name, used in shell.last_used.items() if used == value}
        return False
    if value.doubt or (value.text and not HOLE.sub("", value.text)):
        return None
    return bool(value.text)


def _may_be_made(call: Call, path: str) -> bool:
    return bool(call.tree.guess(path) or call.site.project.ignored_by(paths.shown(path)))
