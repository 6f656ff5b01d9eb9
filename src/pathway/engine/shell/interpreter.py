"""Running a script's statements. A branch that cannot be decided is taken, and what it needs is marked unsure."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase

from pathway.engine import programs
from pathway.engine.call import Call, Status
from pathway.engine.shell import builtins, redirects, refusal
from pathway.engine.shell.state import ShellState
from pathway.engine.shell.words import Words
from pathway.formats import shell as ast
from pathway.model import limits, paths
from pathway.model.errors import InputError
from pathway.model.gap import WORKFLOWS_BRANCH
from pathway.model.location import Location
from pathway.model.need import Demand
from pathway.model.trail import Loss, losses
from pathway.model.tree import has_wildcard
from pathway.model.value import Value, is_known, join, unknown

# A test of the machine or its files guards against the very things that its branch may lack.
_PROBES = re.compile(
    r"(?i)\b(command|which|type|hash|ls|grep|find|uname|rev-parse|jq)\b|runner[._]|matrix\.| -[defrsx] "
)
_KEYWORDS = ("if", "then", "elif", "else", "fi", "while", "until", "for", "do", "done", "case", "esac", "{", "}")


class Shell(ShellState):
    def run(self, text: str) -> Status:
        text = text.replace("\r\n", "\n")
        self.was_garbled = not refusal.is_readable(self.call.site, text, self.start, self.call.location)
        with suppress(builtins.Leave):
            self.run_nested(text, ast.parse(text))
        return None

    def execute(self, statement: ast.Statement) -> Status:
        match statement:
            case ast.Command():
                return self._command(statement)
            case ast.Declaration():
                self._advance(statement.line)
                return builtins.declare(self, statement)
            case ast.Redirected():
                self._advance(statement.line)
                return redirects.run(self, statement)
            case ast.Block():
                return self._block(statement)
            case ast.Chain():
                return self._chain(statement)
            case ast.Pipe():
                return self._pipe(statement)
            case ast.Negation():
                status = self.execute(statement.body)
                return None if status is None else not status
            case ast.If():
                self._if(statement)
            case ast.Loop():
                self._loop(statement)
            case ast.Case():
                self._case(statement)
            case ast.Function():
                self.functions[statement.name] = (statement.body, self.start)
            case ast.Unparsed():
                self._advance(statement.line)
                site, at = self.call.site, self.call.location
                if statement.too_deep:
                    site.not_followed(at, "shell code", f"it nests deeper than the limit of {limits.NESTING} levels")
                else:
                    site.step(at, "shell code", "it is not understood")
                self.call.running([]).may_write("the shell code", statement.text)
                self.variables.doubt(f"the shell code at {at} is not understood")
        return None

    def _advance(self, line: int) -> None:
        if self.start is not None:
            self.call.location = self.start.down(line)
        pipeline = self.call.site.pipeline
        pipeline.commands += 1
        if pipeline.commands > limits.COMMANDS_PER_PIPELINE:
            raise InputError(
                pipeline.location, f"it runs more than the limit of {limits.COMMANDS_PER_PIPELINE} commands"
            )

    @contextmanager
    def unsure(self, *, is_chosen: bool = False) -> Iterator[None]:
        site, was_unsure = self.call.site, self.variables.unsure
        gap = WORKFLOWS_BRANCH if is_chosen and self.call.in_workflow else WORKFLOWS_BRANCH.reason
        self.call.site, self.variables.unsure = site.unless(gap), True
        try:
            with suppress(builtins.Leave):
                yield
        finally:
            self.call.site, self.variables.unsure = site, was_unsure

    def _block(self, block: ast.Block) -> Status:
        if block.subshell:
            with suppress(builtins.Leave):
                return self.subshell().execute(block._replace(subshell=False))
            return None
        status: Status = True
        for statement in block.statements:
            with self.may_fail(not self.exits_on_error and statement is not block.statements[-1]):
                status = self.execute(statement)
                if status is False and isinstance(statement, ast.Command) and self.exits_on_error:
                    builtins.report_sure_failure(self, "this test is false")
        return status

    def _chain(self, chain: ast.Chain) -> Status:
        operator, last = chain.rest[-1]
        site = self.call.site
        if operator == "||" and not site.is_excused and not builtins.gives_up(last):
            # `x || true` says that x may fail, so nothing that x lacks is proven to matter.
            self.call.site = site.unless("the script goes on when this command fails")
            try:
                return self._chain(chain)
            finally:
                self.call.site = site
        status, previous = self.execute(chain.first), chain.first
        for position, (operator, statement) in enumerate(chain.rest):
            # An ordinary command is taken to succeed; only a test leaves `&&` open.
            open_test = any(map(builtins.is_test, [chain.first, *(step for _, step in chain.rest[:position])]))
            if status is None and (operator == "||" or open_test):
                with self.unsure():
                    following = self.execute(statement)
                    status = following if following is (operator == "||") else None
            elif status is not (operator == "||"):
                following = self.execute(statement)
                status = None if status is None and builtins.is_test(previous) else following
            previous = statement
        if not builtins.is_test(previous):
            self.found_empty = {}
        return status

    def _pipe(self, pipe: ast.Pipe) -> Status:
        stdin = self.call.stdin
        for statement in pipe.statements:
            child = self.subshell()
            child.call.stdin, child.call.stdout = stdin, []
            child.call.output_is_taken |= statement is not pipe.statements[-1]
            with suppress(builtins.Leave):
                child.execute(statement)
            stdin = join(child.call.stdout)
        if stdin:
            self.call.stdout.append(stdin)
        return None

    def _if(self, statement: ast.If) -> None:
        outer, self.found_empty = self.found_empty, {}
        with self.may_fail(True):
            status = self.execute(statement.condition)
        # Inside a branch for something else that is missing, a further test only chooses how to give up.
        self.found_empty = outer or ({} if self.branches else self.found_empty)
        self.branches += 1
        try:
            if status is None:
                probes = _PROBES.search(self.call.site.project.line(self.call.location))
                self._any_of([statement.otherwise, statement.then], is_chosen=not probes)
            else:
                self.execute(statement.then if status else statement.otherwise)
        finally:
            self.branches -= 1
        self.found_empty = outer

    def _any_of(self, branches: list[ast.Statement], *, is_chosen: bool = False) -> None:
        start = self.call.cwd
        ends = set()
        for branch in branches:
            self.call.cwd = start
            with self.unsure(is_chosen=is_chosen):
                self.execute(branch)
                ends.add(self.call.cwd)
        if len(ends) > 1:
            self.call.cwd = "/" + unknown("folder").text
        else:
            self.call.cwd = ends.pop() if ends else start

    def _loop(self, loop: ast.Loop) -> None:
        items = [match for item in Words(self).fields(loop.items or ()) for match in self._matches(item)]
        if loop.items and len(items) <= limits.LOOP_ITEMS and all(i.known and not has_wildcard(i.text) for i in items):
            for item in items:
                self.variables.assign(loop.name, item, self.call.location)
                self.execute(loop.body)
            return
        given = self.arguments
        with self.unsure():
            self.variables.assign(loop.name, unknown("item"), self.call.location, surely=True)
            self.execute(loop.body)
            if given[2:] and self.arguments != given:  # it shifts, so a later pass may see any argument
                self.execute(loop.body)

    def _matches(self, item: Value) -> list[Value]:
        """The names that a pattern stands for, where it matches only the project's own files."""
        pattern, tree = self.call.path(item.text), self.call.tree
        found = tree.glob(pattern) if item.known and has_wildcard(item.text) and is_known(pattern) else []
        files = {path: file for path in found if paths.name(path)[0] != "." and (file := tree.find(path))}
        if not files or not all(file.present and (file.origin or file.folder) for file in files.values()):
            return [item]
        slash = "/" if item.text.endswith("/") else ""
        kept = (path for path, file in files.items() if file.folder or not slash)
        return [
            item.saying((path if item.text[0] == "/" else posixpath.relpath(path, self.call.cwd)) + slash)
            for path in kept
        ]

    def _case(self, statement: ast.Case) -> None:
        subject = Words(self).one(statement.subject)
        if not subject.known or any("$" in pattern for patterns, _ in statement.branches for pattern in patterns):
            self._any_of([body for _, body in statement.branches])
            return
        for patterns, body in statement.branches:
            if any(fnmatchcase(subject.text, pattern) for pattern in patterns):
                self.execute(body)
                return

    def _command(self, command: ast.Command) -> Status:
        self._advance(command.line)
        words, at = Words(self), self.call.location
        argv = words.fields(command.words)
        self.last_used = words.used
        if not argv:
            for assignment in command.assignments:
                builtins.assign(self, assignment, bare=True)
            return None
        if argv[0].text in _KEYWORDS:  # the grammar joins a line of two assignments to the statement after it
            self.variables.doubt(f"the shell code at {at} is not understood")
            return None
        if builtin := builtins.BUILTINS.get(argv[0].text):
            return builtin(self, argv)
        if argv[0].text in self.functions:
            return builtins.call_function(self, argv)
        used = dict(words.used) if argv[0].text not in ("echo", "printf") else {}
        for name, value in used.items():
            # Using a name that an earlier shell set shows by itself that it was meant to last.
            outlived = any(loss.rule == "scope-ends" for loss in losses(value.trail))
            if value.lost and value.supplied and (value.meant or outlived):
                self.call.site.need_variable(name, value._replace(meant=True), at, Demand.PLAIN, "used by a command")
        own = {item.name: self.variables.stamped(item.name, words.one(item.value), at) for item in command.assignments}
        for name in own.keys() & used.keys():
            if used[name].lost and not own[name].lost:
                defect = f"{name}=... before a command reaches that program, but the shell has expanded ${name} by then"
                loss = Loss("not-exported", at, defect, f"set {name} in a command of its own, before this one")
                self.call.site.need_variable(name, own[name].dropped(loss), at, Demand.REQUIRED, "used by a command")
        call, env = self.call.running(argv), self.variables.for_child()
        call.env = env.set(own) if own else env
        return programs.run(call)


def run_script(call: Call, text: str, start: Location | None = None) -> Status:
    return Shell(call, start).run(text)
