"""A command line, read as its program would read it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pathway.model.resemblance import closest, one_slip_from
from pathway.model.value import HOLE, is_known
from pathway.rules import grammars
from pathway.rules.grammars import Command

_FLAG = r"--?[A-Za-z\ue000]"
_OTHER_VERSION = "another version may take it"
UNSEEN = "a variable that is not followed may hold it"


class Fault(NamedTuple):
    word: str  # the one that is to blame, or "" where one is lacking
    defect: str
    remedy: str
    guess: str
    write: str = ""  # what takes the word's place


@dataclass
class Reading:
    command: Command
    flags: list[tuple[str, str]] = field(default_factory=list)
    operands: list[str] = field(default_factory=list)
    rest: Sequence[str] = ()  # what is handed to another program
    faults: list[Fault] = field(default_factory=list)
    is_whole: bool = True  # every word's part is known

    def given(self, *names: str) -> list[str]:
        return [value for name, value in self.flags if name in names]


def read(program: Command, words: Sequence[str]) -> Reading:
    reading, pending = Reading(program), list(reversed(words))
    while pending:
        word, command = pending.pop(), reading.command
        if word == "--" or (command.starts_another and reading.operands):
            reading.rest, reading.is_whole = [word, *reversed(pending)], reading.is_whole and word != "--"
            break
        if re.match(_FLAG, word):
            _read_flag(reading, word, pending)
        elif not command.children or reading.operands:
            reading.operands.append(word)
        elif inner := grammars.child(command, word):
            reading.command = inner
        else:
            reading.faults += _unknown_command(command, word) if reading.is_whole else ()
            reading.is_whole = False
            break
    if reading.is_whole and not reading.given("--help", "-h", "--version"):
        reading.faults += _miscounted(reading)
    return reading


def _read_flag(reading: Reading, word: str, pending: list[str]) -> None:
    command, (name, equals, value) = reading.command, word.partition("=")
    known = _known_as(command, name)
    if known is None and name[1] != "-" and f"-{name}" not in command.flags and name[:2] in command.flags:
        # Short flags may stand together, and the last may have its value attached.
        if command.flags[name[:2]]:
            reading.flags.append((name[:2], word[2:]))
        else:
            reading.flags.append((name[:2], ""))
            pending.append(f"-{word[2:]}")
        return
    if known is None:
        reading.faults += _unknown_flag(command, name) if is_known(name) and " " not in name else ()
        reading.is_whole = False
        if pending and not equals and not pending[-1].startswith("-") and not command.children:
            pending.pop()
        return
    kind = command.flags.get(known, "")
    if kind and command.path and known in grammars.of(command.program, "only_before_the_command").split():
        reading.faults.append(
            Fault(
                name, f"{command.program.replace('-', ' ')} takes {name} only before its command", "move it there", ""
            )
        )
    if kind == "=" and not equals:
        if not pending or (pending[-1].startswith("--") and _known_as(command, pending[-1].partition("=")[0])):
            reading.faults.append(Fault(name, f"{command.name} is given no value for {name}", "give it one", UNSEEN))
            reading.is_whole = False
        else:
            value = pending.pop()
    while kind == "*" and pending and not re.match(_FLAG, pending[-1]):
        value = pending.pop()
    reading.flags.append((known, value))


def _known_as(command: Command, name: str) -> str | None:
    if grammars.has(command.program, "take_camel_case"):
        name = re.sub("(?<=[a-z])(?=[A-Z])", "-", name).lower() if name[1] == "-" else name
    if grammars.has(command.program, "take_one_hyphen") and f"-{name}" in command.flags:
        return f"-{name}"
    if {name, name.replace("--no-", "--"), name.replace("--", "--no-")} & command.flags.keys():
        return name
    longer = (flag for flag in command.flags if flag.startswith(name) and name[1] == "-")
    return next(longer, None) if grammars.has(command.program, "take_abbreviations") else None


def _unknown_flag(command: Command, name: str) -> Iterator[Fault]:
    defect, is_settled = f"{command.name} has no flag {name}", grammars.has(command.program, "settled")
    if len(name) > 2 and f"-{name}" in command.flags:
        yield Fault(name, f"{defect}: a long one takes two hyphens", f"write -{name}", "", f"-{name}")
    elif near := closest(name, command.flags) or _completed(name, command) if name[1] == "-" else None:
        is_its_start = near.startswith(name) and len(near) > len(name) + 1  # which an older version often took
        yield Fault(name, defect, f"write {near}", "" if is_settled and not is_its_start else _OTHER_VERSION, near)
    elif command.is_whole and not (len(name) == 2 and grammars.has(command.program, "list_no_short_flags")):
        yield Fault(name, defect, f"see `{command.name} --help`", _OTHER_VERSION)


def _completed(name: str, command: Command) -> str:
    longer = [flag for flag in command.flags if flag.startswith(f"{name}-") and command.is_whole]
    return longer[0] if len(longer) == 1 else ""


def _unknown_command(parent: Command, word: str) -> Iterator[Fault]:
    if word in parent.children or not parent.is_whole or not re.fullmatch(r"[A-Za-z][\w-]*", word):
        return
    near = closest(word, parent.children) or next((name for name in parent.children if word[:5] == name[:5]), "")
    is_a_slip = one_slip_from(word, parent.children) and not (word.startswith(near) or word.endswith(near))
    if is_a_slip or not grammars.has(parent.name, "take_other_commands"):
        remedy = f"write {near}" if near else f"see `{parent.name} --help`"
        yield Fault(word, f"{parent.name} has no command {word}", remedy, "a plugin or another version may", near)


def _miscounted(reading: Reading) -> Iterator[Fault]:
    """A word that only the real pipeline knows may stand for none, for several, or for a flag that takes the next."""
    command, operands = reading.command, [word for word in reading.operands if word not in ("true", "false")]
    known = [word for word in operands if HOLE.sub("", word)]
    is_counted = not grammars.has(command.program, "uncounted")
    if is_counted and command.most is not None and len(known) > command.most + len(operands) - len(known):
        limit = f"at most {command.most}" if command.most else "none"
        defect = f"{command.name} is given too many operands: it takes {limit}"
        yield Fault("", defect, "look for a stray space, a lost line break or a flag's missing name", _OTHER_VERSION)
    elif len(known) == len(operands):
        if is_counted and len(operands) < command.least:
            defect = f"{command.name} is given too few operands: it needs {command.least}"
            yield Fault("", defect, f"see `{command.name} --help`", UNSEEN)
        if not reading.given("--cli-input-json", "--cli-input-yaml", "--generate-cli-skeleton"):
            for flag in (flag for flag in command.required if not reading.given(flag)):
                yield Fault("", f"{command.name} needs {flag}", "add it", UNSEEN)
    fitting = grammars.of(command.program, "operands") or "(?s).*"
    if word := next((word for word in known if is_known(word) and not re.fullmatch(fitting, word)), ""):
        yield Fault(word, f"{command.name} cannot take {word}", "look for a slip or a stray space", _OTHER_VERSION)
    handed = [word.partition("=")[0] for word in reading.rest if word.startswith("-")]
    if is_counted and handed[1:] and handed[0] == reading.rest[0] and all(flag in command.flags for flag in handed):
        defect = f"{command.name} hands all after its first operand to the program that it starts, so {handed[0]} too"
        yield Fault(handed[0], defect, "put its own flags first", "that program may take the same flags")
