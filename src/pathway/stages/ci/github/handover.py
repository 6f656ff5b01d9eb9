"""Artifacts that one job uploads, and that the job which wants them does not get."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from pathway.engine.walk import Site
from pathway.formats.document import Node
from pathway.formats.expression import blanked
from pathway.model import paths
from pathway.model.edit import AddEntry, Edit, InsertLine, Substitute
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.stages.ci.github.spelling import one_slip_from


def needing(job: Node, *others: str) -> tuple[Edit, ...]:
    needs, listed = job["needs"], ", ".join(others)
    if not needs.texts:
        return (AddEntry(job.heading, (), "needs", f"[{listed}]" if others[1:] else listed),)
    first = next(iter(needs))
    if needs.text:
        edit = Substitute(first.location, first.text, f"[{first.text}, {listed}]", first.column)
        return () if needs.style else (edit,)
    if needs.style == "flow":
        return (Substitute(needs.location, "[", f"[{listed}, "),)
    return tuple(InsertLine(first.location, f"- {other}") for other in others)


def _steps(jobs: Mapping[str, Node], action: str) -> list[tuple[str, Node]]:
    return [(name, step) for name, job in jobs.items() for step in job["steps"] if step["uses"].text.startswith(action)]


def check(site: Site, jobs: Mapping[str, Node], awaited: Mapping[str, set[str]]) -> None:
    """`awaited` has, for each job, all that end before it starts."""
    uploads = _steps(jobs, "actions/upload-artifact@")
    downloads = [each for each in _steps(jobs, "actions/download-artifact@") if not each[1]["with"]["run-id"]]
    for taker, download in downloads:
        wanted = download["with"]["name"] or download["with"]["pattern"]
        if not wanted.text or set(wanted.text) & set("{!("):
            continue
        named = [(giver, step["with"]["name"]) for giver, step in uploads if giver != taker]
        matched = [(giver, name) for giver, name in named if fnmatchcase(blanked(name.text), wanted.text)]
        is_served = download["with"]["name"] and any(giver in awaited[taker] for giver, _ in matched)
        for giver, name in matched if not is_served else ():
            if giver not in awaited[taker] and taker not in awaited[giver]:
                defect = f"the job {taker} downloads {wanted.text}, and does not wait for {giver}, which uploads it"
                edits, guess = needing(jobs[taker], giver), "that job may be done in time"
                loss = Loss(
                    "artifact-missing", wanted.location, defect, f"add {giver} to needs", edits, False, guess=guess
                )
                site.broken(name.text, Kind.RESOURCE, loss)
        for _, name in (each for each in named if each[0] in awaited[taker] and each not in matched):
            for loss in _misspelt(name, wanted.text):
                site.broken(name.text, Kind.RESOURCE, loss)
    for _, step in uploads if downloads else ():
        _check_hidden(site, step)


def _misspelt(name: Node, pattern: str) -> Iterator[Loss]:
    start = pattern.removesuffix("*")
    written = "-".join(name.text.split("-")[: start.count("-")]) + "-"
    if re.fullmatch(r"[a-zA-Z-]{6,}-\*", pattern) and one_slip_from(written, [start]):
        defect, edits = (
            f"a later job downloads {pattern}, which misses this name",
            (Substitute(name.location, written, start),),
        )
        yield Loss("artifact-missing", name.location, defect, f"write {start}", edits, False, guess="it may be meant")


def _check_hidden(site: Site, step: Node) -> None:
    """One hidden path alone is followed to its reader."""
    listed = [line.strip() for line in step["with"]["path"].text.strip().split("\n")]
    hidden = next((path for path in listed if re.match(r"\.\w", paths.name(path.rstrip("/*"))) and path[0] != "!"), "")
    if listed[1:] and hidden and not step["with"]["include-hidden-files"] and site.project.day.year > 2024:
        defect, remedy = f"upload-artifact skips hidden files, and {hidden} is one", "add `include-hidden-files: true`"
        edits, guess = (AddEntry(step.location, ("with",), "include-hidden-files", "true"),), "no job may read it"
        site.broken(
            hidden, Kind.FILE, Loss("artifact-missing", step.location, defect, remedy, edits, False, guess=guess)
        )
