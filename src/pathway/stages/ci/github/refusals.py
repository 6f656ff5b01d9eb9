"""What GitHub refuses in a workflow, before it starts any job."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pathway import rules
from pathway.formats import document, expression
from pathway.formats.document import Node
from pathway.formats.expression import Expression, Operation, Reference
from pathway.formats.shape import Checker
from pathway.model.edit import AddEntry, Edit, Substitute
from pathway.model.errors import Refused
from pathway.model.resemblance import closest
from pathway.project.files import Project
from pathway.rules.actions import latest_release
from pathway.rules.shapes import shapes
from pathway.stages.ci.github import corrections


def _names(node: Expression) -> Iterator[str]:
    if isinstance(node, Reference):
        yield node.path[0].lower()
    elif isinstance(node, Operation):
        yield from [node.name] if node.name.isalpha() and node.name not in expression.FUNCTIONS else ()
        yield from (name for operand in node.operands for name in _names(operand))


def parsed(project: Project, path: str) -> Node:
    """YAML takes a `!` at the start of a condition for a tag."""
    try:
        return project.parsed(path, document.parse)
    except Refused as error:
        found = re.fullmatch(r"[ -]*if: +(![^#]*?) *", project.line(error.location))
        if not found:
            raise
        edit = Substitute(error.location, found[1], f"${{{{ {found[1]} }}}}")
        raise Refused(edit.at, "YAML takes no ! at the start of a value", "put it in ${{ }}", (edit,)) from error


def _in_expressions(node: Node, contexts: Sequence[str]) -> Iterator[Refused]:
    is_condition = node.key is not None and node.key.text == "if" and "always" in contexts and "${{" not in node.text
    if not contexts or not (is_condition or "${{" in node.text):
        return
    at, edits = node.text_start, tuple[Edit, ...]()
    for piece in [expression.parse(node.text)] if is_condition else expression.split(node.text):
        if isinstance(piece, str):
            if "${{" in piece and ("'" not in piece or "}}" not in node.text.rpartition("${{")[2]):
                half = re.search(r"\$\{\{[^{}]*\}(?!\})", piece)
                edits = (
                    (Substitute(at.down(piece.count("\n", 0, half.start())), half[0], half[0] + "}"),) if half else ()
                )
                yield Refused(at, "an expression is never closed", "close it with }}", edits)
            at = at.down(piece.count("\n")) if node.style == "|" else at
        elif piece == expression.MALFORMED:
            yield Refused(
                at,
                "an expression is not valid",
                "mend it; its texts go in single quotes",
                corrections.of_expression(node, at),
            )
        else:
            for name in dict.fromkeys(name for name in _names(piece) if name not in contexts):
                if name.replace("-", "_").isidentifier():
                    edits = corrections.as_field(node, name, at) if "github" in contexts else ()
                    edits = (
                        edits or corrections.as_context(node, name, contexts, at) or corrections.as_text(node, name, at)
                    )
                    yield Refused(
                        at, f"an expression cannot use {name} here", f"use one of: {', '.join(contexts[:10])}", edits
                    )


def _texts_for_mappings(*owners: Node) -> Iterator[Refused]:
    """An expression may give a mapping, but not with text around it."""
    for node in (owner[key] for owner in owners for key in ("with", "env")):
        if "${{" in node.text and not node.text.strip().startswith("${{"):
            yield Refused(node.location, "this is one text, where a mapping belongs", "write each as NAME: value")


def _of_filters(on: Node) -> Iterator[Refused]:
    for name, event in on.mapping.items():
        for kind in ("branches", "tags", "paths"):
            if event[kind] and (ignored := event[f"{kind}-ignore"]):
                reason = f"{name} may have {kind} or {kind}-ignore, and not both"
                yield Refused(ignored.heading, reason, f"list what to leave out under {kind}, each after a !")


def _of_events(on: Node) -> Iterator[Refused]:
    known = shapes("workflow")["on-mapping-strict"]["keys"]
    for node in on if not on.mapping else ():
        if node.text not in known and (near := closest(node.text, known)):
            edit = Substitute(node.location, node.text, near, node.column)
            yield Refused(node.location, f"there is no event {node.text}", f"write {near}", (edit,))
    for event in ("push", "pull_request"):
        if isinstance(on[event].value, list):
            yield Refused(on[event].heading, f"{event} takes filters, and no list", "list these under `branches`")
    for event, kinds in rules.load("actions/events")["types"].items():
        for node in (node for node in on[event]["types"] if node.text not in kinds.split()):
            near = closest(node.text, kinds.split())
            edits = (Substitute(node.location, node.text, near, node.column),) if near else ()
            yield Refused(node.location, f"{event} has no type {node.text}", f"use one of: {kinds}", edits)
    for cron in (each["cron"] for each in on["schedule"] if each["cron"].text):
        if len(cron.text.split()) != 5:
            yield Refused(cron.location, "a schedule has five fields", "give minute, hour, day, month and weekday")


def of_workflow(root: Node) -> list[Refused]:
    checker = Checker(
        shapes("workflow"),
        lambda node: "${{" in node.text,
        on_text=_in_expressions,
        takes_null=False,
        null_is_text=True,
        doubts_new_keys=True,
    )
    found = [*checker.refusals(root, "workflow-root", "the workflow"), *_of_filters(root["on"])]
    found += _texts_for_mappings(root)
    misplaced = (
        each
        for each in checker.refusals(root["on"], "on-mapping-strict", "on")
        if re.search("no field|item of (branches|tags|paths)", each.reason) and not each.guess
    )
    for refusal in (*misplaced, *_of_events(root["on"])):
        refusal.guess = "GitHub may pass over it"
        found += [refusal] if all(refusal.location != other.location for other in found) else []
    if root["jobs"] and not root["on"].value and not any(each.reason.endswith(" on") for each in found):
        found.append(
            Refused(
                root["on"].heading if "on" in root else root.location, "it names no trigger", "list some under `on`"
            )
        )
    jobs = {name.lower() for name in root["jobs"].mapping}
    for job_id, job in root["jobs"].mapping.items():
        if not re.fullmatch(r"[A-Za-z_][\w-]*", job_id, re.ASCII):
            meant = re.sub(r"^(?=\d)", "_", re.sub(r"[^\w-]", "-", job_id, flags=re.ASCII))
            reason = "a job's id has only letters, digits, - and _, and no digit first"
            found.append(Refused(job.heading, reason, f"write {meant}", (Substitute(job.heading, job_id, meant),)))
        found += _texts_for_mappings(job, *job["steps"])
        correctors = (corrections.of_shapes, corrections.of_jobs, corrections.other_contexts) if found else ()
        for at, edits in (each for corrector in correctors for each in corrector(root, job)):
            for refusal in (each for each in found if each.location == at and not each.edits):
                refusal.edits = edits
                if len(edits) == 1 and isinstance(edits[0], Substitute) and "cannot use" in refusal.reason:
                    refusal.remedy = f"write {edits[0].new}" if "." in edits[0].new else refusal.remedy
        for other in (other for other in job["needs"] if other.text.lower() not in jobs):
            found.append(
                Refused(other.location, f"there is no job named {other.text}", *corrections.other_job(root, job, other))
            )
        seen: set[str] = set()
        for step in job["steps"]:
            if (name := step["id"].text.lower()) and name in seen:
                rename = Substitute(step["id"].location, step["id"].text, f"{name}-{step.location.line}")
                edits = () if f"steps.{name}." in str(job.plain()).lower() else (rename,)
                found.append(Refused(rename.at, f"two steps have the id {name}", "give each its own", edits))
            seen.add(name)
            if " " in name.strip() and "${{" not in name:
                edits = () if step["name"] else (Substitute(step["id"].heading, "id:", "name:"),)
                found.append(Refused(step["id"].location, "a step's id cannot hold a space", "write `name`", edits))
            if (uses := step["uses"].text) and "@" not in uses and not uses.startswith((".", "docker://", "$")):
                major = latest_release(uses)[0]
                edits = (Substitute(step["uses"].location, uses, f"{uses}@v{major}"),) if major else ()
                found.append(Refused(step["uses"].location, f"{uses} names no version", "add @ and a version", edits))
            elif re.fullmatch(r"(actions|docker)/[\w-]+@\d{1,2}(\.\d+){0,2}", uses):
                edit = Substitute(step["uses"].location, "@", "@v")
                found.append(Refused(edit.at, f"there is no {uses}: its versions start with v", "add the v", (edit,)))
            elif re.search(r"@(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,12}$", uses):
                found.append(Refused(step["uses"].location, "a commit has to be given in full", "write all 40 digits"))
            elif "@@" in uses:
                edit = Substitute(step["uses"].location, "@@", "@")
                found.append(Refused(edit.at, f"{uses} has two @", "write one", (edit,)))
            elif re.fullmatch(r"(actions|docker)/[\w-]+@latest|[\w.-]+/[\w./-]+@v[\d.]+@.*", uses):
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
                reason, unused = f"the called workflow has no {kind[:-1]} {name}", own - passed
                yield Refused(node.heading, reason, *corrections.undeclared(job[given], name, unused))
        for name, node in declared[kind].mapping.items():
            if node["required"].true and name.lower() not in passed and "default" not in node:
                passing = AddEntry(job.heading, (given,), name, f"${{{{ secrets.{name} }}}}")
                reason, edits = f"the required {kind[:-1]} {name} is not given", (passing,) if kind == "secrets" else ()
                yield Refused(job["uses"].location, reason, f"pass it under {given}", edits)
