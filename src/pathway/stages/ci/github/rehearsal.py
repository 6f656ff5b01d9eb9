"""Under which triggers a job or a step runs, and what is wrong where one that ships runs under none."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pathway.formats import evaluation, expression, shell
from pathway.formats.document import Node
from pathway.formats.evaluation import Choice, Data, is_true
from pathway.formats.expression import Expression, Literal, Operation, Reference
from pathway.model.edit import Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss, losses
from pathway.model.value import Value, unknown
from pathway.model.words import Text
from pathway.rules.programs import ships
from pathway.stages.ci.github.scope import Known, Scope, Use
from pathway.stages.ci.github.triggers import ANY, Trigger

SKIPPED = "it may be skipped"
_TESTS_TRIGGER = re.compile(r"(?i)\bif\b.*github[._](ref|event_name)")


@contextmanager
def guarded(scope: Scope, condition: Node, *, is_named_to_ship: bool = False) -> Iterator[tuple[Scope, bool | None]]:
    """The scope with only the triggers that get past the condition, and whether it holds under them all.

    What a mistake keeps out is run all the same, to see if it ships.
    """
    at, pipeline = condition.location, scope.site.pipeline
    pieces = [piece for piece in expression.split(condition.text.strip()) if piece != ""]
    if len(pieces) != 1:
        if pieces:
            defect = "text outside ${{ }} makes this condition a text, which is always true"
            loss = Loss("condition-always-true", at, defect, "put all of it in one ${{ }}", guess="that may do no harm")
            scope.wiring.broken("if", Kind.RESOURCE, loss)
        yield scope, None if pieces else True
        return
    parsed = expression.parse(pieces[0]) if isinstance(pieces[0], str) else pieces[0]
    if text := _bare_alternative(parsed):
        defect = f"'{text}' is compared with nothing, so that side of || is always true"
        loss = Loss("condition-always-true", at, defect, "repeat the comparison for it", guess="that may do no harm")
        scope.wiring.broken("if", Kind.RESOURCE, loss)
    known = scope.resolved(parsed, at, Use.TESTED)
    for path in _tested_alone(parsed):
        if _may_say_false(known[path]):
            name = ".".join(path)
            defect, remedy = f"{name} is a text, and the text false counts as true", "compare it with 'true'"
            edits = (
                (Substitute(at, name, f"{name} == 'true'"),)
                if "!" not in condition.text and "'" not in condition.style
                else ()
            )
            loss = Loss("condition-always-true", at, defect, remedy, edits, False, guess="that may do no harm")
            scope.wiring.broken(path[-1], Kind.RESOURCE, loss)
    verdicts = scope.per_trigger(lambda trigger: is_true(scope.outcome(parsed, known, trigger, at)))
    passing = tuple(trigger for trigger, verdict in verdicts.items() if verdict is not False)
    if passing:
        _check_named_events(scope, parsed, {trigger.event for trigger in passing}, at)
        if mistyped := scope.mistyped(parsed, at):
            scope.wiring.broken(mistyped[0], Kind.RESOURCE, mistyped[1]._replace(guess="the rest of it may do"))
        # What is not known may keep just this trigger out, in a way that the walk does not follow.
        may_follow_trigger = any(path[0] != "github" or "ref" in path[-1] for path in known)
        is_open = scope.run.is_rehearsal and None in verdicts.values() and may_follow_trigger
        why = SKIPPED if any(path[0] in ("needs", "steps") for path in known) else "a trigger may skip it"
        inner = replace(scope, triggers=passing, site=scope.site.unless(why, is_open))
        yield inner, True if all(verdicts.values()) else None
        return
    mistake, before = None if scope.run.is_rehearsal else _mistake(scope, parsed, known, at), pipeline.shipments
    yield scope, None if mistake else False
    if mistake:
        subject, loss, is_in_triggers = mistake
        if pipeline.shipments > before and is_in_triggers:
            scope.run.switched_off.append((subject, loss, pipeline.shipments - before))
        elif pipeline.shipments > before:
            scope.wiring.broken(subject, Kind.RESOURCE, loss)
        elif loss.rule != "condition-never-true" or (is_named_to_ship and not is_in_triggers):
            scope.wiring.broken(subject, Kind.RESOURCE, loss._replace(guess="what it guards may be a leftover"))


def _check_named_events(scope: Scope, node: Expression, passing: set[str], at: Location) -> None:
    """A condition that asks for an event, and that the rest of it makes false for that event."""
    kept_out = {trigger.event for trigger in scope.triggers} - passing
    for part in expression.parts(node) if kept_out and not (scope.run.is_rehearsal or scope.is_called) else ():
        match part:
            case Operation("&&", (Operation("==", (Reference(("github", "event_name")), Literal(str(event)))), other)):
                reads = (each.path for each in expression.parts(other) if isinstance(each, Reference))
                if event in kept_out and any(path[:2] == ("github", "event") for path in reads):
                    loss = _never(at, f"{event} has no such field", "test a field that it has")
                    scope.wiring.broken(event, Kind.RESOURCE, loss._replace(guess="the rest of it may do"))


def _tested_alone(node: Expression) -> Iterator[tuple[str, ...]]:
    if isinstance(node, Reference):
        yield node.path
    elif isinstance(node, Operation) and node.name in ("&&", "||", "!"):
        for operand in node.operands:
            yield from _tested_alone(operand)


def _may_say_false(data: Data) -> bool:
    if isinstance(data, Choice):
        return "false" in data.options
    return isinstance(data, Value) and data.present and data.text == "false"


def _bare_alternative(node: Expression) -> str:
    """The `b` of `x == 'a' || 'b'`."""
    for part in expression.parts(node):
        match part:
            case Operation("||", (Operation("==" | "!="), Literal(str(text)))):
                return text
    return ""


def _mistake(scope: Scope, node: Expression, known: Known, at: Location) -> tuple[str, Loss, bool] | None:
    """Why a false condition is false in every run, and whether another trigger would mend that.

    A constant, a row of the matrix or a caller may switch a step off on purpose.
    """

    def is_false(facts: Known, triggers: tuple[Trigger, ...]) -> bool:
        return all(is_true(scope.outcome(node, facts, trigger, at)) is False for trigger in triggers)

    def is_fixed(path: tuple[str, ...], data: Data) -> bool:
        if isinstance(data, Value) and data.lost:
            return path[0] in ("steps", "needs")
        return isinstance(data, Choice) or path == ("github", "repository")

    if is_true(evaluation.evaluate(node, lambda _: unknown("any"), "any")) is False:
        return None
    if mistyped := scope.mistyped(node, at):
        return *mistyped, False
    fixed = {path: data if is_fixed(path, data) else unknown("any") for path, data in known.items()}
    for path, data in fixed.items():
        if is_false(fixed, (ANY,)) and not is_false({**fixed, path: unknown("any")}, (ANY,)):
            return ".".join(path[1:]) if isinstance(data, Value) else path[-1], _wrong(node, path, data, at), False
    fields = [".".join(path) for path in known if path[0] == "github"]
    if is_false(fixed, (ANY,)) and fields:
        reason = "github.ref starts with refs/, and github.ref_name does not"
        return fields[0], _never(at, reason, "compare each with a text of its own form"), False
    if scope.is_called or not is_false(fixed, scope.triggers):
        return None
    when = dict.fromkeys(trigger.name for trigger in scope.triggers if not trigger.defaults)
    reason = f"it is false on {', and on '.join(when)}"
    loss = _never(at, reason, "add the trigger under `on`, or change the condition")
    # A test of the event's name switches a step off on purpose. One of a payload that never comes was copied.
    if (
        any(isinstance(data, Value) and data.lost for path, data in known.items() if path[:2] == ("github", "event"))
        and "github.event_name" not in fields
    ):
        return fields[0], loss._replace(guess="it may be a leftover"), False
    return next(iter(fields), "if"), loss, True


def _never(at: Location, reason: str, remedy: str) -> Loss:
    return Loss("condition-never-true", at, f"this is never true: {reason}", remedy, safe=False)


def _wrong(node: Expression, path: tuple[str, ...], data: Data, at: Location) -> Loss:
    if isinstance(data, Value) and losses(data.trail):
        return losses(data.trail)[0]
    options = [str(option).lower() for option in data.options] if isinstance(data, Choice) else []
    if any(option[:1] in ("'", '"') for option in options):
        return _never(at, f"{path[-1]} is written with quotes, which stay in it", "write it without them")
    loss, yes = (
        _never(at, f"nothing gives {path[-1]} that value", "compare with a value that it can have"),
        {"yes", "1"},
    )
    written = {part.value for part in expression.parts(node) if isinstance(part, Literal)} & {*yes, "true"}
    meant = {*yes, "true"} & set(options)
    if len(written) == len(meant) == 1 and Reference(path) in expression.parts(node):
        return loss._replace(edits=(Substitute(at, f"'{written.pop()}'", f"'{meant.pop()}'"),))
    return loss


def statements(node: object) -> Iterator[object]:
    yield node
    for child in node if isinstance(node, tuple) else ():
        yield from statements(child)


def check_shell_tests(scope: Scope, script: Node, text: str, reached: set[Location]) -> None:
    """A script's test of the trigger that kept every one of them from a command that ships."""
    if scope.is_called or not _TESTS_TRIGGER.search(script.text):
        return
    for branch in (each for each in statements(shell.parse(text)) if isinstance(each, shell.If)):
        lines = [each.line for each in statements(branch.condition) if isinstance(each, shell.Command)]
        commands = [each for each in statements(branch.then) if isinstance(each, shell.Command) and each.words]
        at = script.text_start.down(min(lines, default=0))
        written = scope.site.project.line(at)
        if not _TESTS_TRIGGER.search(written) or any(script.text_start.down(c.line) in reached for c in commands):
            continue
        spelt = ([word[0].text for word in each.words if word and isinstance(word[0], Text)] for each in commands)
        if any(words and ships(words[0], words[1:]) for words in spelt):
            loss = _never(at, "no trigger of this workflow passes this test", "compare with what a trigger gives")
            if short := re.search(r"(?i)ref_name.*(refs/(?:heads|tags)/)", written):
                loss = loss._replace(edits=(Substitute(at, short[1], ""),))
            else:
                loss = loss._replace(guess="it may be switched off on purpose")
            scope.site.pipeline.shipments += 1
            scope.wiring.broken("github.ref", Kind.RESOURCE, loss)
