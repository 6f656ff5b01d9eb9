"""Finds the variables that code checks in a loop over a list of their names."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from pathway.formats import syntax
from pathway.formats.source import Read
from pathway.languages.reading import usage
from pathway.languages.reading.source import Source, compact, pattern


def reads(source: Source, lookup: Node, key: str) -> Iterator[Read]:
    """`lookup` reads the variable that `key` names."""
    if "loops" not in source.table or not key.isidentifier():
        return
    forms = [pattern(form.replace("<key>", key)) for form in source.table["loops"]]
    for loop in syntax.ancestors(lookup):
        if found := next(filter(None, (form.match(compact(loop.text)) for form in forms)), None):
            lists = source.values_of(found["list"], loop) if found["list"].isidentifier() else [loop]
            used = usage.failing(source, loop) if _stops(source, lookup, loop) else usage.OPTIONAL
            for node in syntax.descendants(lists[0]) if len(lists) == 1 else ():
                name = syntax.text(node).strip("\"'")
                is_item = node.type in ("string", "property_identifier") and node != syntax.field(node.parent, "value")
                if is_item and re.fullmatch(r"[A-Z][A-Z\d_]+", name) and (lists[0] != loop or name in found["list"]):
                    yield used.read(name, node)
            return


def _stops(source: Source, lookup: Node, loop: Node) -> bool:
    """Whether a missing one stops the program: at once, or after all the missing names are gathered."""
    effect, _, test = usage.effect_on(source, lookup)
    if effect not in ("is_unset", "is_empty") or source.is_conditional(test):
        return False
    test = usage.whole_test(test)
    if usage.outcome_of_test(source, test) == "stops":
        return True
    if syntax.field(test.parent, "operator"):
        return False
    appended = re.match(
        r"\{?(\w+)\.(push|append)\(", compact(syntax.text(syntax.field(test.parent, "consequence")).encode())
    )
    name = (
        appended[1] if appended else syntax.text(syntax.field(loop.parent, "name") or syntax.field(loop.parent, "left"))
    )
    for token in source.tokens(name, source.around(loop, "functions")):
        condition = syntax.field(source.around(token, "branches"), "condition")
        is_any = condition and re.fullmatch(rf"\(?(len\()?{name}(\.length|\))?(>0|!==?0)?\)?", compact(condition.text))
        if condition and is_any and usage.outcome_of_test(source, condition) == "stops":
            return not source.is_conditional(condition)
    return False
