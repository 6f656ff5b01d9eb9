"""A step's `with:`: every expression in it, and for a well-known action, its names and paths."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

from pathway import rules
from pathway.engine import files
from pathway.engine.call import Call
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.edit import Rewrite, Substitute
from pathway.model.errors import Refused
from pathway.model.need import Kind
from pathway.model.resemblance import closest
from pathway.model.trail import Loss, losses
from pathway.model.tree import has_wildcard
from pathway.model.value import Value
from pathway.rules.actions import Action, latest_release
from pathway.rules.actions import action as known_action
from pathway.stages.ci.github.scope import Scope, Use

_FIELDS_OF_A_STEP = {"id", "if", "name", "uses", "run", "with", "env", "shell", "working-directory", "timeout-minutes"}


def is_among(kind: str, name: str) -> bool:
    return any(fnmatchcase(name.lower(), pattern) for pattern in rules.load("commands")["actions"][kind])


def _decides(action: str, name: str) -> bool:
    return is_among("decisive", action) and not is_among("cosmetic_inputs", name)


def evaluated(scope: Scope, given: Node, action: str) -> dict[str, Value]:
    def use(name: str) -> Use:
        if name == "tags" and "push-by-digest" in given["outputs"].text:
            return Use.TESTED
        if re.fullmatch(r"\$\{\{ *matrix\.[\w-]+ *\}\}", given[name].text):
            return Use.HANDED_ON  # the usual way to let some rows of a matrix set an optional input
        return Use.TESTED if is_among("cosmetic_inputs", name) else Use.RELIED_ON

    for name, node in given.mapping.items():
        _check_quotes(scope, name, node)
        if name in ("continue-on-error", "if", "uses") and "script" not in action and not action.startswith("."):
            defect, remedy = f"{name} is a field of the step, and does nothing under `with`", "indent it less"
            line, guess = scope.site.project.line(node.heading), "the action may take it too"
            is_last = node is list(given.mapping.values())[-1] and len(given.mapping) > 1 and given.key
            edits = (
                (Rewrite(node.heading, 1, (" " * given.key.column + line.lstrip(),)),) if is_last and given.key else ()
            )
            loss = Loss("input-unknown", node.heading, defect, remedy, edits, False, guess=guess)
            scope.wiring.broken(name, Kind.RESOURCE, loss)
    first = len(scope.site.walk.needs)
    values = {name: scope.value(node, use(name)) for name, node in given.mapping.items()}
    if not (is_among("shipping", action) or is_among("decisive", action)):
        scope.site.walk.set_aside(first, "this action may do as well with an empty input")
    return values


def check(call: Call, scope: Scope, step: Node, action: Action, values: dict[str, Value]) -> None:
    given = {name.lower() for name in values}
    insisted = "|".join(rules.load("actions/prerequisites")["fails_without"].get(action.name, ())).split("|")
    for name in sorted(action.required - given - set(insisted)):
        text = f"{action.name} declares the input {name} as required, and it is not given"
        scope.wiring.note("input-unknown", step["uses"].location, name, text, f"add {name} under with")
    for name in sorted(step.mapping.keys() & action.inputs - _FIELDS_OF_A_STEP):
        refusal = Refused(step[name].heading, f"a step has no field {name}", "put it under `with`")
        scope.site.refused(refusal)
    if len(given) > 2 and not any(map(action.takes, given)):
        _wrong_action(scope, step["uses"], given)
    for name, value in values.items():
        node = step["with"][name]
        if not action.takes(name):
            _unknown_input(scope, action, name, node, given)
        elif (
            action.takes_literally(name)
            and not value.lost
            and (action.ships or _decides(action.name, name) or name.endswith("version"))
        ):
            for line in value.lines():
                if lost := losses(scope.unexpanded(name, line, node.location).trail):
                    guess = "" if action.ships else "the action may do as well with the text"
                    scope.wiring.broken(name, Kind.RESOURCE, lost[-1]._replace(guess=guess))
        is_in_clone = action.name == "docker/build-push-action" and (
            "context" not in given or "defaultContext" in step["with"]["context"].text
        )
        if name.lower() in action.path_inputs and not value.lost and not is_in_clone:
            at_input = call.running([action.name])
            at_input.location = node.location
            for path in value.text.split():
                in_lower_case = call.path(paths.child(paths.parent(path), "dockerfile"))
                if paths.name(path) == "Dockerfile" and call.tree.has(in_lower_case):
                    continue  # BuildKit tries that spelling too
                if not has_wildcard(path) and "$" not in path and "://" not in path:
                    files.require(at_input, path, f"given to {action.name}")


def _wrong_action(scope: Scope, uses: Node, given: set[str]) -> None:
    """It takes none of its inputs, and one action that ships takes them all."""
    others = (known_action(name) for name in rules.load("actions/facts"))
    meant = [other.name for other in others if other and other.ships and given <= other.inputs]
    if meant:
        edits = (
            () if meant[1:] else (Substitute(uses.location, uses.text, f"{meant[0]}@v{latest_release(meant[0])[0]}"),)
        )
        defect, guess = "this action takes none of these inputs", "an unknown version may take them"
        loss = Loss("input-unknown", uses.location, defect, f"use {' or '.join(meant)}", edits, False, guess=guess)
        scope.site.broken(uses.text, Kind.RESOURCE, loss, fatal=True)


def _unknown_input(scope: Scope, action: Action, name: str, node: Node, given: set[str]) -> None:
    longer = [other for other in action.inputs - given if other.startswith(name.lower())]
    near = closest(name.lower(), action.inputs - given)
    guess = "" if near else "it may be a leftover"
    near = None if node.mapping else near or (longer[0] if len(longer) == 1 else None)  # no input takes a mapping
    defect, at = f"{action.name} has no input named {name}", node.heading
    if near and not (action.ships and action.major is not None):
        guess = "another version may take it, or do without it"
    if near and (action.ships or is_among("decisive", action.name)):
        loss = Loss(
            "input-unknown",
            at,
            defect,
            f"write {near}",
            (Substitute(at, name, near, node.key.column if node.key else None),),
            safe=False,
            guess=guess,
        )
        scope.wiring.broken(name, Kind.RESOURCE, loss)
    elif action.major is not None:
        scope.wiring.note("input-unknown", at, name, defect, f"did you mean {near}?" if near else "take it out")


def _check_quotes(scope: Scope, name: str, node: Node) -> None:
    rest = re.sub(r"\$\{\{.*?\}\}", "", node.text)
    is_split = re.search("args$|flags$|parameters$|options$", name) and name != "build-args"
    if name == "args" and rest != "'":  # the runner splits it by Windows' rules, where only double quotes count
        rest = rest.replace("'", "")
    if rest in ('"', "'") or (is_split and re.search("[\"']", re.sub(r"""\\.|"(\\.|[^"])*"|'[^']*'""", "", rest))):
        is_last = node.text[-1] in "\"'" and node.text.count(node.text[-1]) % 2 and not node.style
        edits = (Substitute(node.location, node.text, node.text[:-1]),) if is_last else ()
        defect = f"{name} has a quote that is never closed"
        loss = Loss("command-refused", node.location, defect, "take it out, or close it", edits, safe=False)
        scope.wiring.broken(name, Kind.RESOURCE, loss)
