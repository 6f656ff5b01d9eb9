"""Evaluating HCL's expressions and templates."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from inspect import signature

from tree_sitter import Node as Syntax

from pathway.formats import syntax
from pathway.formats.document import Node
from pathway.model.location import Location
from pathway.model.value import is_known
from pathway.stages.terraform import values
from pathway.stages.terraform.budget import Budget
from pathway.stages.terraform.functions import FUNCTIONS
from pathway.stages.terraform.values import UNKNOWN, boolean, is_settled, truth, unknown

_WRAPPERS = ("expression", "collection_value", "literal_value", "template_expr", "operation", "for_expr")
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_ORDER = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
_STEPS_A_TURN = 50
_ESCAPE = re.compile(r"\\(.)")


@dataclass(frozen=True)
class Evaluator:
    path: str
    resolve: Callable[[Sequence[str], Location], tuple[Node, int]]  # a reference, and how many of its names it took
    read: Callable[[str], tuple[str, str] | None]  # a file's path in the project, and its text
    budget: Budget
    bound: Mapping[str, Node] = field(default_factory=dict)
    first_line: int = 1

    def having(self, **names: Node) -> Evaluator:
        return replace(self, bound={**self.bound, **names})

    def at(self, node: Syntax) -> Location:
        return Location(self.path, max(node.start_point[0] + self.first_line, 1))

    def _below(self, node: Syntax) -> Location:
        return Location(self.path, node.start_point[0] + self.first_line + 1)

    def value(self, node: Syntax) -> Node:
        at = self.at(node)
        return self.budget.admit(self._value(node, at), at)

    def _value(self, node: Syntax, at: Location) -> Node:
        children = syntax.operands(node)
        match node.type:
            case kind if kind in _WRAPPERS or kind == "variable_expr":
                return self._chain(children if kind != "variable_expr" else [node], at)
            case "numeric_lit" | "bool_lit" | "null_lit":
                return Node(None if node.type == "null_lit" else syntax.text(node), at)
            case "string_lit" | "quoted_template":
                return self._template(node, node.start_byte + 1, node.end_byte - 1, at, escapes=True)
            case "heredoc_template":
                start = node.start_byte + (node.text or b"").find(b"\n") + 1
                return self._template(node, start, children[-1].start_byte, self._below(node), escapes=False)
            case "tuple":
                return Node([self.value(child) for child in children if child.type == "expression"], at)
            case "object":
                return Node(dict(self._member(child) for child in children if child.type == "object_elem"), at)
            case "for_tuple_expr" | "for_object_expr":
                return self._for(node, children)
            case "conditional":
                return self._choice(*children)
            case "function_call":
                return self._call(syntax.text(children[0]), children[1:], at)
            case "binary_operation":
                return self._binary(node, at)
            case "unary_operation" if syntax.text(node).startswith("!"):
                holds = truth(self._chain(children, at))
                return boolean(None if holds is None else not holds, at)
        return unknown(at)

    def _chain(self, parts: list[Syntax], at: Location) -> Node:
        """A term, and the attributes and indexes after it."""
        first, *steps = parts
        if first.type != "variable_expr":
            found = self.value(first)
        elif (name := syntax.text(first)) in self.bound:
            found = self.bound[name]
        else:
            count = next((index for index, step in enumerate(steps) if step.type != "get_attr"), len(steps))
            found, taken = self.resolve([name, *(syntax.text(step).strip(". ") for step in steps[:count])], at)
            steps = steps[taken - 1 :]
        for step in steps:
            self.budget.spend(len(found.value or ()), at)
            inner = [node for node in syntax.descendants(step) if node.type == "expression"]
            key = self.value(inner[0]).text if inner else syntax.text(step).strip(". ")
            if step.type == "splat" or not is_known(key) or found.text or (not is_settled(found) and key not in found):
                return unknown(at)
            items = list(found) if isinstance(found.value, list) and key.isdecimal() else []
            found = items[int(key)] if items and int(key) < len(items) else found[key]
        return found

    def _member(self, element: Syntax) -> tuple[str, Node]:
        key, written = syntax.operands(element)[0], syntax.operands(element)[-1]
        name = syntax.text(key) if re.fullmatch(r"[\w-]+", syntax.text(key)) else self.value(key).text
        value = self.value(written)
        member = value.holding(value.value)
        member.key, member.tag = Node(name, self.at(key)), value.tag
        return name, member

    def _turns(self, intro: Syntax) -> Iterator[Evaluator]:
        """One for each turn of a `for`. An unknown collection has one turn, in which all is unknown."""
        parts = [part for part in syntax.operands(intro) if part.type in ("identifier", "expression")]
        names, collection = [syntax.text(part) for part in parts[:-1]], self.value(parts[-1])
        turns = [(collection, collection)] if collection.text else values.pairs(collection)
        self.budget.spend(len(turns) * _STEPS_A_TURN, self.at(intro))
        for pair in turns:
            yield self.having(**dict(zip(names, pair[-len(names) :], strict=False)))

    def _for(self, node: Syntax, children: list[Syntax]) -> Node:
        written = [child for child in children if child.type == "expression"]
        tests = [syntax.operands(child)[-1] for child in children if child.type == "for_cond"]
        turns = self._turns(next(child for child in children if child.type == "for_intro"))
        rows = [
            [turn.value(part) for part in written]
            for turn in turns
            if not any(truth(turn.value(t)) is False for t in tests)
        ]
        if node.type == "for_tuple_expr":
            return Node([row[0] for row in rows], self.at(node))
        return Node({row[0].text: row[-1] for row in rows}, self.at(node))

    def _choice(self, condition: Syntax, then: Syntax, otherwise: Syntax) -> Node:
        holds = truth(self.value(condition))
        if holds is not None:
            return self.value(then if holds else otherwise)
        first, second = self.value(then), self.value(otherwise)
        if isinstance(first.value, list) and isinstance(second.value, list):
            return first.holding([*first, *second])  # what either gives may be there
        return first if first.plain() == second.plain() else unknown(first.location)

    def _binary(self, node: Syntax, at: Location) -> Node:
        split = next(
            index for index, child in enumerate(node.children) if not child.is_named and child.type not in "()"
        )
        sides = (
            [c for c in part if c.is_named and c.type != "comment"]
            for part in (node.children[:split], node.children[split:])
        )
        (left, right), sign = (
            (self.budget.admit(self._chain(side, at), at) for side in sides),
            node.children[split].type,
        )
        if sign in ("&&", "||"):
            both, decisive = (truth(left), truth(right)), sign == "||"
            return boolean(decisive if decisive in both else None if None in both else not decisive, at)
        if sign in ("==", "!=") and is_known(values.as_text(left) + values.as_text(right)):
            return boolean((left.plain() == right.plain()) == (sign == "=="), at)
        if all(side.text.isdecimal() and len(side.text) < 12 for side in (left, right)):
            numbers = int(left.text), int(right.text)
            if sign in _ARITHMETIC:
                return Node(str(_ARITHMETIC[sign](*numbers)), at)
            return boolean(_ORDER[sign](*numbers) if sign in _ORDER else None, at)
        return unknown(at)

    def _call(self, name: str, lists: list[Syntax], at: Location) -> Node:
        written = [part for node in lists for part in syntax.operands(node)]
        arguments = [self.value(part) for part in written if part.type == "expression"]
        if written and written[-1].type == "ellipsis":
            arguments[-1:] = list(arguments[-1])
        if name in ("file", "templatefile") and arguments and (found := self.read(arguments[0].text)):
            return (
                self.rendered(*found, arguments[1]) if arguments[1:] else values.text(found[1], Location(found[0], 1))
            )
        try:
            signature(FUNCTIONS[name]).bind(at, *arguments)
        except (KeyError, TypeError):
            return unknown(at)
        return FUNCTIONS[name](at, *arguments)

    def rendered(self, path: str, text: str, names: Node) -> Node:
        root = syntax.parse("hcl", f"x = <<END_OF_FILE\n{text}\nEND_OF_FILE\n".encode())
        template = next((node for node in syntax.descendants(root) if node.type == "heredoc_template"), None)
        if template is None or root.has_error:
            return unknown(Location(path, 1))
        return Evaluator(path, lambda _, at: (unknown(at), 1), self.read, self.budget, names.mapping, 0).value(template)

    def _template(self, node: Syntax, start: int, end: int, at: Location, *, escapes: bool) -> Node:
        source, pieces = node.text or b"", []
        parts = [
            part for part in syntax.operands(node) if part.type in ("template_interpolation", "template_directive")
        ]
        for part in [*parts, None]:
            literal = source[start - node.start_byte : (part.start_byte if part else end) - node.start_byte].decode(
                errors="replace"
            )
            pieces.append(_ESCAPE.sub(lambda m: "\n" if m[1] == "n" else m[1], literal) if escapes else literal)
            if part is not None:
                inner = [self.value(child) for child in syntax.operands(part) if child.type == "expression"]
                if inner and (start, part.end_byte) == (part.start_byte, end) and len(pieces) == 1:
                    return inner[0]  # "${x}" is x, with its kind and its place
                pieces.append(
                    (values.as_text(inner[0]) if inner else UNKNOWN)
                    + ("" if escapes else "\n" * syntax.text(part).count("\n"))
                )
                start = part.end_byte
        return values.text("".join(pieces), at)
