"""What GitHub refuses in a workflow, before it starts any job."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pathway.formats import expression
from pathway.formats.document import Node
from pathway.formats.expression import Expression, Operation, Reference
from pathway.formats.shape import Checker
from pathway.model.edit import Substitute
from pathway.model.errors import Refused
from pathway.rules.shapes import shapes


def _names(node: Expression) -> Iterator[str]:
    if isinstance(node, Reference):
        yield node.path[0].lower()
    elif isinstance(node, Operation):
        yield from [node.name] if node.name.isalpha() and node.name not in expression.FUNCTIONS else ()
        yield from (name for operand in node.operands for name in _names(operand))


def _in_expressions(node: Node, contexts: Sequence[str]) -> Iterator[Refused]:
    is_condition = node.key is not None and node.key.text == "if" and "always" in contexts and "${{" not in node.text
    if not contexts or not (is_condition or "${{" in node.text):
        return
    at = node.text_start
    for piece in [expression.parse(node.text)] if is_condition else expression.split(node.text):
        if isinstance(piece, str):
            if "${{" in piece and "}}" not in node.text.rpartition("${{")[2]:
                yield Refused(at, "an expression is never closed", "close it with }}")
            at = at.down(piece.count("\n")) if node.style == "|" else at
        elif piece == expression.MALFORMED:
            yield Refused(at, "an expression is not valid", "mend it; its texts go in single quotes")
        else:
            for name in dict.fromkeys(name for name in _names(piece) if name not in contexts):
                if name.replace("-", "_").isidentifier():
                    yield Refused(
                        at, f"an expression cannot use {name} here", f"use one of: {', '.join(contexts[:10])}"
                    )


def of_workflow(root: Node) -> list[Refused]:
    checker = Checker(shapes("workflow"), lambda node: "${{" in node.text, on_text=_in_expressions)
    found = checker.refusals(root, "workflow-root", "the workflow")
    jobs = {name.lower() for name in root["jobs"].mapping}
    for job in root["jobs"].mapping.values():
        for other in (other for other in job["needs"] if other.text.lower() not in jobs):
            found.append(Refused(other.location, f"there is no job named {other.text}", "name a job that exists"))
        seen: set[str] = set()
        for step in job["steps"]:
            if (name := step["id"].text.lower()) and name in seen:
                found.append(Refused(step["id"].location, f"two steps have the id {name}", "give each its own"))
            seen.add(name)
            if (uses := step["uses"].text) and "@" not in uses and not uses.startswith((".", "docker://", "$")):
                found.append(Refused(step["uses"].location, f"{uses} names no version", "add @ and a version"))
            elif re.fullmatch(r"(actions|docker)/[\w-]+@\d{1,2}(\.\d+){0,2}", uses):
                edit = Substitute(step["uses"].location, "@", "@v")
                found.append(Refused(edit.at, f"there is no {uses}: its versions start with v", "add the v", (edit,)))
            elif re.fullmatch(r"(actions|docker)/[\w-]+@latest", uses):
                found.append(Refused(step["uses"].location, f"there is no {uses}", "name a version, such as v4"))
    return found


def of_call(job: Node, declared: Node) -> Iterator[Refused]:
    """A call of a reusable workflow has to match what that one declares."""
    for given, kind in (("with", "inputs"), ("secrets", "secrets")):
        if job[given].text:
            continue
        own = set(map(str.lower, declared[kind].mapping))
        passed = set(map(str.lower, job[given].mapping))
        for name, node in job[given].mapping.items():
            if name.lower() not in own:
                yield Refused(node.heading, f"the called workflow has no {kind[:-1]} {name}", "declare it there")
        for name, node in declared[kind].mapping.items():
            if node["required"].true and name.lower() not in passed and "default" not in node:
                yield Refused(
                    job["uses"].location, f"the required {kind[:-1]} {name} is not given", f"pass it under {given}"
                )
