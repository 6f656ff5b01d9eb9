"""Expanding a command's words into fields."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import cast

from pathway.engine.expansion import parameter
from pathway.engine.shell.state import ShellState
from pathway.formats.shell import Statement
from pathway.model.need import Demand, Kind
from pathway.model.trail import Loss, losses
from pathway.model.value import Value, is_known, join, unknown
from pathway.model.words import Substitution, Text, Variable, Word

_INLINE = "\ue002"
_SPACE = Value(" ")


def inline(index: int) -> str:
    """Stands in a script for a value that was pasted in before any shell saw it, such as `${{ }}`."""
    return f"{_INLINE}{index}{_INLINE}"


def pasted(text: str, values: list[Value]) -> list[Value]:
    pieces = enumerate(text.split(_INLINE))
    return [
        values[int(piece)] if index % 2 and piece.isdecimal() and int(piece) < len(values) else Value(piece)
        for index, piece in pieces
        if piece or len(text) == 0
    ]


def spaced(values: Iterable[Value]) -> list[Value]:
    """With a space between each two."""
    return [item for value in values for item in (_SPACE, value)][1:]


class Words:
    def __init__(self, shell: ShellState, *, keeps_status: bool = False) -> None:
        self.shell = shell
        self.keeps_status = keeps_status  # only a bare assignment fails when its substitution does
        self.used: dict[str, Value] = {}  # the variables that were expanded with no default

    def one(self, word: Word) -> Value:
        return join(value for part in word for value in spaced(self._part(part)))

    def fields(self, words: Iterable[Word]) -> list[Value]:
        return [field for word in words for field in self._split(word)]

    def _split(self, word: Word) -> list[Value]:
        if len(word) == 1 and isinstance(word[0], Text) and _INLINE not in word[0].text:
            return [Value(word[0].text)]
        fields: list[list[Value]] = [[]]
        solid: set[int] = set()  # the fields that stay even when empty
        is_list = any(isinstance(part, Variable) and part.name.endswith(("@", "@]")) for part in word)
        for part in word:
            for position, value in enumerate(self._part(part)):
                if position:
                    fields.append([])
                if part.quoted or (isinstance(part, Text) and _INLINE not in part.text):
                    fields[-1].append(value)
                    if not (is_list and isinstance(part, Text)):
                        solid.add(len(fields) - 1)
                    continue
                pieces = f"<{value.text}>".split()
                pieces[0] = pieces[0][1:]
                pieces[-1] = pieces[-1][:-1]
                fields[-1].append(value.saying(pieces[0]))
                fields += [[value.saying(piece)] for piece in pieces[1:]]
        joined = [join(field) for field in fields]
        return [field for index, field in enumerate(joined) if field.text or index in solid]

    def _part(self, part: Text | Variable | Substitution) -> list[Value]:
        if isinstance(part, Text):
            return [join(pasted(part.text, list(self.shell.inlined))) if _INLINE in part.text else Value(part.text)]
        if isinstance(part, Substitution):
            return [self._output(part)]
        name, _, index = part.name.partition("[")
        if name in ("@", "*"):
            return self.shell.arguments[1:] if not part.operator else [unknown("arguments")]
        if name in self.shell.variables.arrays:
            return self.shell.variables.arrays[name] if index in ("@]", "*]") else [unknown("item")]
        value = self._lookup(name) if not index or name == "BASH_SOURCE" else unknown("item")
        if not part.operator:
            self.used[name] = value
            self._check_set(name, value)
        lists = [item for item in part.operand if isinstance(item, Variable) and item.name.endswith("@]")]
        if lists and part.operator in ("-", ":-"):
            return self._part(lists[0]) if value.lost or value.doubt else [value]
        return [parameter(part, value, self.one, self._insist)]

    def _lookup(self, name: str) -> Value:
        arguments = self.shell.arguments
        if name == "BASH_SOURCE":
            name = "0"
        if name.isdecimal():
            if int(name) < len(arguments):
                return arguments[int(name)]
            open_ended = len(arguments) > 1 and not is_known(arguments[-1].text)
            return unknown("argument") if open_ended else Value("")
        if name == "#" and all(value.known for value in arguments):
            return Value(str(max(len(arguments) - 1, 0)))
        if name == "PWD":
            return Value(self.shell.call.cwd)
        return self.shell.variables.get(name) if name.isidentifier() else unknown("special")

    def _check_set(self, name: str, value: Value) -> None:
        """Under `set -u`, a script that a workflow runs stops at what it was not given."""
        if not self.shell.refuses_unset:
            return
        call, lost = self.shell.call, losses(value.trail)
        is_lacking = name.isdecimal() and int(name) >= len(self.shell.arguments) and not value.text
        is_unset = name.isupper() and not value.supplied and not value.blank and bool(lost)
        if not (is_lacking or is_unset) or not call.machine.job or call.site.in_image:
            return
        if re.search(rf"\{{{re.escape(name)}:?[-=]|printf -v|os-release", call.site.project.text(call.location.path)):
            return  # it may be set in a way that is not followed
        at, edits = (lost[0].location, lost[0].edits) if lost else (call.machine.job.step or call.location, ())
        defect = f"{call.location} reads ${name} under `set -u`, and this step does not give it"
        remedy, guess = "give it, or a default", "a step may set it unseen"
        loss = Loss("ci-variable-missing", at, defect, remedy, edits, False, guess=guess)
        call.site.broken(name, Kind.RESOURCE, loss, fatal=True)

    def _insist(self, name: str, value: Value) -> None:
        call = self.shell.call
        if name.isidentifier():
            call.site.need_variable(name, value, call.location, Demand.REQUIRED, "required by the script")

    def _output(self, part: Substitution) -> Value:
        if part.script is None:
            return unknown("output")
        child = self.shell.subshell()
        child.call.stdout, child.call.output_is_taken = [], True
        child.call.status_is_dropped |= not self.keeps_status
        child.execute(cast("Statement", part.script))
        output = join(child.call.stdout)
        return output.saying(output.text.rstrip("\n"))
