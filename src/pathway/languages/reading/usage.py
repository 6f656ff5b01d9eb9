"""Decides whether code can do without a value, by following the value to each place where it is used."""

from __future__ import annotations

from typing import NamedTuple

from tree_sitter import Node

from pathway.formats import syntax
from pathway.formats.source import REFUSES_EMPTY, Read, is_loopback_url
from pathway.languages.reading.source import Source, arguments_of, callee, compact, parameters_of, pattern
from pathway.model.need import Demand

_DEEPEST = 8
_MOST_USES = 40


class Usage(NamedTuple):
    demand: Demand
    eager: bool = False
    tested: bool = False
    default: str = ""
    exported_as: str = ""
    handed_to: tuple[str, int] | None = None
    refuses_empty: bool = False
    checked: bool = False  # the code stops on purpose, and does not merely trip
    returns_error: bool = False  # whoever calls the function decides

    def read(self, name: str, node: Node, source: str = "process", traits: frozenset[str] = frozenset()) -> Read:
        if self.refuses_empty:
            traits |= {REFUSES_EMPTY}
        return Read(name, syntax.line(node), self.demand, source, traits, *self[1:6])


OPTIONAL, TESTED = Usage(Demand.OPTIONAL), Usage(Demand.OPTIONAL, tested=True)


def effect_on(source: Source, node: Node) -> tuple[str, Node, Node]:
    """What is done with the value, past whatever only hands it on; then the value, and the expression that does it."""
    while True:
        whole, text = source.context(node)
        effects = (effect for effect, written in source.table["uses"].items() if pattern(written).match(text))
        effect = next(effects, "")
        if effect != "passes" or whole == node:
            return effect, node, whole
        node = whole


def of_expression(source: Source, node: Node, depth: int = 0) -> Usage:
    if depth > _DEEPEST:
        return Usage(Demand.PLAIN)
    effect, node, whole = effect_on(source, node)
    match effect:
        case "binds" if name := _bound_name(whole):
            return of_binding(source, name, depth + 1)
        case "keeps" if used := _of_member(source, whole, depth + 1):
            return used
        case "is_unset" | "is_empty":
            test = whole_test(whole)
            outcome = outcome_of_test(source, test)
            return failing(source, test, outcome)._replace(refuses_empty=effect == "is_empty") if outcome else TESTED
        case "tests":
            return TESTED
        case "stops" | "returns_error":
            return failing(source, node, effect)
        case "trips" if not _is_harmless(source, node):
            return failing(source, node)._replace(checked=False)
        case "defaults" if not source.is_conditional(whole):
            return of_default(source.string(syntax.field(whole, "right")))
        case "copes" | "trips":
            return OPTIONAL
    if source.is_conditional(node):
        return OPTIONAL
    if node in arguments_of(whole) and callee(whole).isidentifier():
        handed_to = (callee(whole), arguments_of(whole).index(node))
        if used := of_parameter(source, *handed_to, depth + 1):
            return at_call(source, used, whole)
        return Usage(Demand.PLAIN, eager=source.runs(node), handed_to=handed_to)
    return Usage(Demand.PLAIN)


def failing(source: Source, node: Node, outcome: str = "stops") -> Usage:
    if source.is_conditional(node):
        return OPTIONAL
    function = source.around(node, "functions")
    if outcome == "returns_error" and not (function and source.reached.get(function)):
        return Usage(Demand.PLAIN, source.runs(node), checked=True, returns_error=True)
    return Usage(Demand.REQUIRED, source.runs(node), checked=True)


def of_default(text: str | None) -> Usage:
    return Usage(Demand.LOOPBACK if is_loopback_url(text or "") else Demand.OPTIONAL, default=text or "")


def of_binding(source: Source, name: Node, depth: int = 0) -> Usage:
    references = _while_unchanged(source, name)[:_MOST_USES] if depth < 4 else []
    used = _strongest([of_expression(source, node, depth) for node in references]) or Usage(Demand.PLAIN)
    if source.is_conditional(name):
        used = Usage(Demand.OPTIONAL, tested=used.tested)
    return used._replace(exported_as=syntax.text(name)) if _is_exported(source, name) else used


def of_key(source: Source, name: Node, key: str, depth: int = 0) -> Usage | None:
    """The use of one key of an object. None where it is not used by that key."""
    members = (effect_on(source, node)[2] for node in _while_unchanged(source, name)[:200])
    own = [node for node in members if syntax.text(node).endswith(f".{key}")][:_MOST_USES]
    if any(is_assigned(source, node) for node in own):
        return OPTIONAL
    return _strongest([of_expression(source, node, depth + 1) for node in own])


def of_parameter(source: Source, name: str, position: int, depth: int = 0) -> Usage | None:
    """How a function of this file uses one of its arguments. None where the file has no such function."""
    function = source.function_named(name) if depth < 4 else None
    parameter = next(iter(parameters_of(function)[position:]), None)
    if function is None or parameter is None:
        return None if function is None else Usage(Demand.PLAIN)
    if syntax.field(parameter.parent, "value") is not None and parameter.parent != function:
        return OPTIONAL
    references = list(source.tokens(syntax.text(parameter), syntax.field(function, "body")))[:_MOST_USES]
    uses = [of_expression(source, node, depth + 1) for node in references if node.type == "identifier"]
    if any(use.tested for use in uses):
        return TESTED
    stops = (use for use in uses if use.checked and use.demand is Demand.REQUIRED)
    return next(stops, Usage(Demand.PLAIN) if any(use.demand for use in uses) else OPTIONAL)


def at_call(source: Source, inside: Usage, call: Node) -> Usage:
    """A function's use of a value, as of the place where the function is called."""
    return OPTIONAL if source.is_conditional(call) else inside._replace(eager=source.runs(call), exported_as="")


def is_assigned(source: Source, node: Node) -> bool:
    return source.says("assigns", source.context(node)[1])


def _strongest(uses: list[Usage]) -> Usage | None:
    """A use that looks whether the value is there, and carries on, outweighs all but a refusal."""
    refusals = [use for use in uses if use.checked and (use.eager or use.refuses_empty)]
    if any(use.tested for use in uses) and not refusals:
        return TESTED
    return max(uses, key=lambda use: (use.demand, use.returns_error, use.eager, use.refuses_empty), default=None)


def _bound_name(binding: Node) -> Node | None:
    """Of `value, ok := ...`, the last name is the one that shows a failure."""
    target = syntax.field(binding, "name") or syntax.field(binding, "left")
    if target is None or target.type != "expression_list":
        return target
    names = [name for name in syntax.operands(target) if name.text != b"_"]
    return names[-1] if names and len(syntax.operands(syntax.field(binding, "right"))) == 1 else None


def _while_unchanged(source: Source, name: Node) -> list[Node]:
    """The uses of a name that see the value that it is given here."""
    found, function = [], source.around(name, "functions")
    for node in source.references(name):
        if node.start_byte < name.start_byte and (function or not source.around(node, "functions")):
            continue
        if is_assigned(source, node):
            break
        found.append(node)
    return found


def _of_member(source: Source, pair: Node, depth: int) -> Usage | None:
    """For `settings = { key: value }`: how `settings.key` is used."""
    effect, _, binding = effect_on(source, pair.parent or pair)
    name, key = _bound_name(binding), syntax.text(pair.named_children[0]).strip("\"'")
    if effect != "binds" or name is None or name.type != "identifier" or depth > 4 or source.is_conditional(name):
        return None
    used = of_key(source, name, key, depth) or Usage(Demand.PLAIN)
    return used._replace(exported_as=f"{syntax.text(name)}.{key}" if _is_exported(source, name) else "")


def _is_exported(source: Source, name: Node) -> bool:
    return source.around(name, "exports") is not None and source.around(name, "functions") is None


def _is_harmless(source: Source, node: Node) -> bool:
    """Whether the spoilt text only ends in a message, or has a fallback."""
    for part in (node, *syntax.ancestors(node)) if "harmless" in source.table else ():
        if part.type in source.table["functions"]:
            break
        if source.says("harmless", source.context(part)[1]):
            return True
    return False


def whole_test(test: Node) -> Node:
    """The condition of which this test alone is enough."""
    while (above := test.parent) is not None:
        if above.type != "parenthesized_expression" and syntax.text(syntax.field(above, "operator")) not in (
            "||",
            "or",
        ):
            break
        test = above
    return test


def outcome_of_test(source: Source, test: Node) -> str:
    """What the `if` around a test does on no further condition: "stops", "returns_error", or neither."""
    pending = [syntax.field(test.parent, "consequence")] if test == syntax.field(test.parent, "condition") else []
    while pending and (step := pending.pop(0)) and step.type not in source.table["branches"]:
        if step.type.endswith(("block", "statement_list")):
            pending[:0] = syntax.operands(step)
        elif outcome := next((key for key in ("stops", "returns_error") if source.says(key, compact(step.text))), ""):
            return outcome
    return ""
