"""What a refused part of a workflow was evidently meant to be."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pathway import rules
from pathway.formats import expression
from pathway.formats.document import Node
from pathway.model.edit import AddEntry, DeleteLine, Edit, Substitute
from pathway.model.location import Location
from pathway.model.resemblance import closest, one_slip_from


def of_expression(node: Node, at: Location) -> tuple[Edit, ...]:
    """Where an expression is written as JavaScript would have it."""
    edits: list[Substitute] = []
    for old in dict.fromkeys(re.findall(r"\$\{\{(.*?)\}\}", node.text) or [node.text]):
        new = re.sub(r"([=!])==", r"\1=", old).replace("?.", ".").replace("??", "||").replace("\\!", "!")
        new = new.replace("`", "") if new.count("`") == 1 else new
        new = re.sub(
            r"\bgithub (?=event|ref)",
            "github.",
            re.sub(r"^ *GITHUB_REF##?(\*|refs/(\*|tags|heads))/ *$", "github.ref_name", new),
        )
        new = new if node.style == "'" else re.sub(r'"([^"\']*)"', r"'\1'", new)
        if expression.parse(old) == expression.MALFORMED and expression.parse(new) != expression.MALFORMED:
            edits.append(Substitute(at, old.strip(), new.strip()))
    line = node.text.split("\n")[at.line - node.text_start.line] if node.style == "|" else node.text
    return tuple(edit for edit in edits if edit.old in line)


def as_field(node: Node, name: str, at: Location) -> tuple[Edit, ...]:
    """Where one of the runner's variables stands for the field that it repeats."""
    field = name.removeprefix("github_")
    written = re.search(rf"(?i)\$\{{\{{ *{re.escape(name)} *\}}\}}", node.text)
    is_field = field != name and field in rules.load("actions/events")["fields"]["github"].split()
    return (Substitute(at, written[0], f"${{{{ github.{field} }}}}"),) if written and is_field else ()


def as_context(node: Node, name: str, contexts: Sequence[str], at: Location) -> tuple[Edit, ...]:
    """A context whose name is mistyped."""
    meant = one_slip_from(name, contexts) if name != "jobs" else ""  # which exists elsewhere
    meant = "vars" if name == "variables" and "vars" in contexts else meant
    return (Substitute(at, f"{name}.", f"{meant}."),) if meant and f"{name}." in node.text else ()


def as_text(node: Node, name: str, at: Location) -> tuple[Edit, ...]:
    """A bare word that is compared with a field which holds such words."""
    written = re.search(
        rf"\.(?:ref_name|base_ref|head_ref|result|outcome|conclusion) *[=!]= *({name})(?![\w.(/-])", node.text
    )
    is_word = written and name.isalpha() and node.style != "'"
    return (Substitute(at, written[0], f"{written[0].removesuffix(name)}'{name}'"),) if written and is_word else ()


def of_jobs(root: Node, job: Node) -> Iterator[tuple[Location, tuple[Edit, ...]]]:
    """For a job with no runner, an empty one, and one that reads another's output as a step's."""
    labels = {each["runs-on"].text for each in root["jobs"].mapping.values() if each["runs-on"]} or {"ubuntu-latest"}
    if not job and all(each["steps"] or each["uses"] for each in root["jobs"].mapping.values() if each):
        yield from (
            (at, (Substitute(job.heading, f"{job.key.text if job.key else ''}:", ""),))
            for at in (job.heading, job.location)
        )
    elif (
        job["steps"]
        and "runs-on" not in job
        and not _holds_jobs(job)
        and len(labels) == 1
        and re.fullmatch(r"[\w.-]+", min(labels))
    ):
        yield from ((at, (AddEntry(job.heading, (), "runs-on", min(labels)),)) for at in (job.heading, job.location))
    for node in (job["if"], job["environment"], *job["with"].mapping.values()):
        for name in set(re.findall(r"\bsteps\.([\w-]+)\.outputs", node.text)).intersection(job["needs"].texts):
            yield node.location, (Substitute(node.location, f"steps.{name}.", f"needs.{name}."),)
    declared = {name for owner in (root, job) for name in owner["env"].mapping}
    for node in (step["if"] for step in job["steps"]):
        for name in sorted(declared.intersection(re.findall(r"(?<![\w.'-])[A-Z][A-Z0-9_]+\b", node.text))):
            yield node.location, (Substitute(node.location, name, f"env.{name}"),)


def _holds_jobs(job: Node) -> bool:
    return any("runs-on" in each or "steps" in each for each in job.mapping.values())


def of_shapes(root: Node, job: Node) -> Iterator[tuple[Location, tuple[Edit, ...]]]:
    """For a list or nothing where a mapping belongs, and for the workflow's env in a job's condition."""
    for node in (owner[key] for owner in (root, job, *job["steps"]) for key in ("with", "env") if key in owner):
        below = (
            key
            for owner in (job, *job["steps"])
            for key, each in owner.mapping.items()
            if each.heading == node.heading.down(1)
        )
        has_lost_entries = any(key.isupper() for key in below)
        if not (node or has_lost_entries) and node.heading.line not in (step.location.line for step in job["steps"]):
            yield node.heading, (DeleteLine(node.heading),)
        if isinstance(node.value, list) and not node.style and all(len(item.mapping) == 1 for item in node):
            edits = tuple(Substitute(item.location, f"- {key}", key) for item in node for key in item.mapping)
            yield from ((at, edits) for at in (node.location, node.heading))
    for node in (owner["concurrency"] for owner in (root, job) if owner["concurrency"].mapping):
        if "group" not in node:
            yield node.heading, (AddEntry(node.heading, (), "group", "${{ github.workflow }}"),)
    for node in (node for node in root["on"]["workflow_call"].mapping.values() if not node):
        yield node.heading, (DeleteLine(node.heading),)
    condition = job["if"]
    for name in re.findall(r"\benv\.(\w+)", condition.text)[:1] if not condition.style else ():
        text = root["env"][name].text
        if whole := re.fullmatch(r"\$\{\{ *([^{}]*?) *\}\}", text):
            yield condition.location, (Substitute(condition.location, f"env.{name}", f"({whole[1]})"),)


def other_job(root: Node, job: Node, named: Node) -> tuple[str, tuple[Edit, ...]]:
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


def other_contexts(root: Node, job: Node) -> Iterator[tuple[Location, tuple[Edit, ...]]]:
    """For a name with no context, and for a secret in a step's condition, which can read it through env."""
    declared = {name for owner in (root, job, *job["steps"]) for name in owner["env"].mapping}
    for step in job["steps"]:
        names, at = dict.fromkeys(re.findall(r"\bsecrets\.(\w+)", step["if"].text)), step["if"].location
        lacking = (name for name in names if name not in step["env"])
        handed = (AddEntry(step.location, ("env",), name, f"${{{{ secrets.{name} }}}}") for name in lacking)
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


def undeclared(given: Node, name: str, unused: set[str]) -> tuple[str, tuple[Edit, ...]]:
    """For what a call passes and its workflow does not take. `unused` is what that takes and is not passed."""
    node = given[name]
    if near := closest(name.lower(), unused):
        return f"write {near}", (Substitute(node.heading, name, near, node.key.column if node.key else None),)
    if given.style or node.end[0] != node.heading.line:
        return "declare it there", ()
    lines = (node.heading,) if len(given.mapping) > 1 else (given.heading, node.heading)
    return "take it out, or declare it there", tuple(map(DeleteLine, lines))
