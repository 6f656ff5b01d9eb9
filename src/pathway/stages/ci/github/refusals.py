"""What GitHub refuses in a workflow, before it starts any job."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pathway import rules
from pathway.formats import document, expression
from pathway.formats.document import Node
from pathway.formats.expression import Expression, Operation, Reference
from pathway.formats.shape import Checker
from pathway.model.edit import AddEntry, DeleteLine, Edit, Substitute
from pathway.model.errors import Refused
from pathway.model.location import Location
from pathway.model.resemblance import closest
from pathway.project.files import Project
from pathway.rules.actions import latest_major
from pathway.rules.shapes import shapes


def _names(node: Expression) -> Iterator[str]:
    if isinstance(node, Reference):
        yield node.path[0].lower()
    elif isinstance(node, Operation):
        yield from [node.name] if node.name.isalpha() and node.name not in expression.FUNCTIONS else ()
        yield from (name for operand in node.operands for name in _names(operand))


def _mended(node: Node, at: Location) -> tuple[Edit, ...]:
    """Where an expression is written as JavaScript would have it."""
    edits: list[Substitute] = []
    for old in dict.fromkeys(re.findall(r"\$\{\{(.*?)\}\}", node.text) or [node.text]):
        new = re.sub(r"([=!])==", r"\1=", old).replace("?.", ".").replace("??", "||").replace("\\!", "!")
        new = new if node.style == "'" else re.sub(r'"([^"\']*)"', r"'\1'", new)
        if expression.parse(old) == expression.MALFORMED and expression.parse(new) != expression.MALFORMED:
            edits.append(Substitute(at, old.strip(), new.strip()))
    line = node.text.split("\n")[at.line - node.text_start.line] if node.style == "|" else node.text
    return tuple(edit for edit in edits if edit.old in line)


def _as_field(node: Node, name: str, at: Location) -> tuple[Edit, ...]:
    """Where one of the runner's variables stands for the field that it repeats."""
    field = name.removeprefix("github_")
    written = re.search(rf"(?i)\$\{{\{{ *{re.escape(name)} *\}}\}}", node.text)
    is_field = field != name and field in rules.load("actions/events")["fields"]["github"].split()
    return (Substitute(at, written[0], f"${{{{ github.{field} }}}}"),) if written and is_field else ()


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
            yield Refused(at, "an expression is not valid", "mend it; its texts go in single quotes", _mended(node, at))
        else:
            for name in dict.fromkeys(name for name in _names(piece) if name not in contexts):
                if name.replace("-", "_").isidentifier():
                    edits = _as_field(node, name, at) if "github" in contexts else ()
                    yield Refused(
                        at, f"an expression cannot use {name} here", f"use one of: {', '.join(contexts[:10])}", edits
                    )


def _repairs(root: Node, job: Node) -> Iterator[tuple[Location, tuple[Edit, ...]]]:
    """For a list or nothing where a mapping belongs, and for the workflow's env in a job's condition."""
    for node in (owner[key] for owner in (root, job, *job["steps"]) for key in ("with", "env") if key in owner):
        if not node and node.heading.line not in (step.location.line for step in job["steps"]):
            yield node.heading, (DeleteLine(node.heading),)
        if isinstance(node.value, list) and not node.style and all(len(item.mapping) == 1 for item in node):
            edits = tuple(Substitute(item.location, f"- {key}", key) for item in node for key in item.mapping)
            yield from ((at, edits) for at in (node.location, node.heading))
    for node in (owner["concurrency"] for owner in (root, job) if owner["concurrency"].mapping):
        if "group" not in node:
            yield node.heading, (AddEntry(node.heading, (), "group", "${{ github.workflow }}"),)
    condition = job["if"]
    for name in re.findall(r"\benv\.(\w+)", condition.text)[:1] if not condition.style else ():
        text = root["env"][name].text
        if whole := re.fullmatch(r"\$\{\{ *([^{}]*?) *\}\}", text):
            yield condition.location, (Substitute(condition.location, f"env.{name}", f"({whole[1]})"),)


def _other_job(root: Node, job: Node, named: Node) -> tuple[str, tuple[Edit, ...]]:
    """A job that was renamed is one that comes before, and that no other needs. With none, it is gone."""
    jobs, needs = root["jobs"].mapping, job["needs"]
    needed = {name for each in jobs.values() for name in each["needs"].texts}
    free = [name for name, each in jobs.items() if name not in needed and each.location < job.location]
    earlier = (name for name, each in jobs.items() if each.location < job.location and name not in needs.texts)
    if meant := closest(named.text, earlier) or "".join(free if len(free) == 1 else ()):
        return f"did you mean {meant}?", (Substitute(named.location, named.text, meant, named.column),)
    if free or f"needs.{named.text}." in str(job.plain()):
        return "name a job that exists", ()
    kept = [name for name in needs.texts if name in jobs]
    if not kept:
        return "take it out", tuple(map(DeleteLine, dict.fromkeys((needs.heading, *(each.location for each in needs)))))
    is_first = needs.texts[0] == named.text
    in_a_line = Substitute(named.location, f"{named.text}, " if is_first else f", {named.text}", "")
    return "take it out", (in_a_line if needs.style else DeleteLine(named.location),)


def _other_contexts(root: Node, job: Node) -> Iterator[tuple[Location, tuple[Edit, ...]]]:
    """For a name with no context, and for a secret in a step's condition, which can read it through env."""
    declared = {name for owner in (root, job, *job["steps"]) for name in owner["env"].mapping}
    for step in job["steps"]:
        names, at = dict.fromkeys(re.findall(r"\bsecrets\.(\w+)", step["if"].text)), step["if"].location
        handed = (AddEntry(step.location, ("env",), name, f"${{{{ secrets.{name} }}}}") for name in names)
        yield at, (*(Substitute(at, f"secrets.{name}", f"env.{name}") for name in names), *handed)
        for node in (step["run"], *step["with"].mapping.values(), *step["env"].mapping.values()):
            for found in re.finditer(r"\$\{\{ *([A-Z][A-Z0-9_]{3,}) *\}\}", node.text):
                at = node.text_start.down(node.text.count("\n", 0, found.start()) if node.style == "|" else 0)
                meant = f"${{{{ {'env' if found[1] in declared else 'secrets'}.{found[1]} }}}}"
                yield at, (Substitute(at, found[0], meant),)
    for node in job["with"].mapping.values():
        read = re.fullmatch(r"\$\{\{ *env\.(\w+) *\}\}", node.text)
        if read and not node.style and re.fullmatch(r"[\w./-]+", text := root["env"][read[1]].text):
            yield node.location, (Substitute(node.location, node.text, f'"{text}"'),)


def _texts_for_mappings(job: Node) -> Iterator[Refused]:
    """An expression may give a mapping, but not with text around it."""
    for node in (owner[key] for owner in (job, *job["steps"]) for key in ("with", "env")):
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
    misplaced = (
        each
        for each in checker.refusals(root["on"], "on-mapping-strict", "on")
        if re.search("no field|item of (branches|tags|paths)", each.reason) and not each.guess
    )
    for refusal in (*misplaced, *_of_events(root["on"])):
        refusal.guess = "GitHub may pass over it"
        found += [refusal] if all(refusal.location != other.location for other in found) else []
    if root["jobs"] and not root["on"] and not any(each.reason.endswith(" on") for each in found):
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
        found += _texts_for_mappings(job)
        for at, edits in (*_repairs(root, job), *_other_contexts(root, job)) if found else ():
            for refusal in (each for each in found if each.location == at and not each.edits):
                refusal.edits = edits
        for other in (other for other in job["needs"] if other.text.lower() not in jobs):
            found.append(Refused(other.location, f"there is no job named {other.text}", *_other_job(root, job, other)))
        seen: set[str] = set()
        for step in job["steps"]:
            if (name := step["id"].text.lower()) and name in seen:
                rename = Substitute(step["id"].location, step["id"].text, f"{name}-{step.location.line}")
                edits = () if f"steps.{name}." in str(job.plain()).lower() else (rename,)
                found.append(Refused(rename.at, f"two steps have the id {name}", "give each its own", edits))
            seen.add(name)
            if (uses := step["uses"].text) and "@" not in uses and not uses.startswith((".", "docker://", "$")):
                major = latest_major(uses)
                edits = (Substitute(step["uses"].location, uses, f"{uses}@v{major}"),) if major else ()
                found.append(Refused(step["uses"].location, f"{uses} names no version", "add @ and a version", edits))
            elif re.fullmatch(r"(actions|docker)/[\w-]+@\d{1,2}(\.\d+){0,2}", uses):
                edit = Substitute(step["uses"].location, "@", "@v")
                found.append(Refused(edit.at, f"there is no {uses}: its versions start with v", "add the v", (edit,)))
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
                yield Refused(node.heading, f"the called workflow has no {kind[:-1]} {name}", "declare it there")
        for name, node in declared[kind].mapping.items():
            if node["required"].true and name.lower() not in passed and "default" not in node:
                yield Refused(
                    job["uses"].location, f"the required {kind[:-1]} {name} is not given", f"pass it under {given}"
                )
