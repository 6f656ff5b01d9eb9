"""What a running shell holds, and what its builtins and words may ask of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Self

from pathway.engine.call import Call, Status
from pathway.engine.shell.variables import Variables
from pathway.formats import shell as ast
from pathway.model import limits
from pathway.model.layers import Possible
from pathway.model.location import Location
from pathway.model.value import Value


class ShellState(ABC):
    def __init__(
        self, call: Call, start: Location | None = None, inlined: Sequence[Value] = (), *, exits_on_error: bool = False
    ) -> None:
        """`start` is where the script's first line stands; without it, every line is at the call."""
        self.call = call.copy()
        self.start, self.exits_on_error = start, exits_on_error
        self.variables = Variables(call.env)
        self.arguments = list(call.argv)
        self.refuses_unset = False
        self.found_missing = ""  # the file that the latest test asked for in vain
        self.functions: dict[str, tuple[ast.Statement, Location | None]] = {}
        self.inlined = inlined
        self.branches = 0  # how many `if`s the current command stands in
        self.was_garbled = False  # some of the last script may have been misread
        self.is_dash = False
        self.previous_cwd = call.cwd
        self.last_used: dict[str, Value] = {}  # the variables in the words of the current command
        self.found_empty: dict[str, Value] = {}  # the lost variables that the last test looked at

    @abstractmethod
    def execute(self, statement: ast.Statement) -> Status: ...

    def run_nested(self, identity: str, body: ast.Statement) -> Status:
        machine, key = self.call.machine, (identity, self.call.cwd, tuple(value.text for value in self.arguments))
        if key in machine.active or len(machine.active) >= limits.SCRIPT_DEPTH:
            reason = f"scripts call themselves, or nest deeper than the limit of {limits.SCRIPT_DEPTH}"
            self.call.site.not_followed(self.call.location, self.call.location.path, reason)
            self.call.machine.add(Possible("/", reason))
            return None
        machine.active.append(key)
        try:
            return self.execute(body)
        finally:
            machine.active.pop()

    @contextmanager
    def may_fail(self, applies: bool) -> Iterator[None]:
        before = self.call.may_fail
        self.call.may_fail = before or applies
        try:
            yield
        finally:
            self.call.may_fail = before

    def subshell(self) -> Self:
        child = copy(self)
        child.call, child.variables = self.call.copy(), self.variables.copy()
        return child
