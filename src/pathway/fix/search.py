"""Mending a workflow that GitHub or the shell refuses: try each small slip backwards, and keep the one that fits."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from pathway.engine.shell.refusal import complaint
from pathway.fix import slips
from pathway.fix.text import edited
from pathway.formats import document
from pathway.formats.expression import blanked
from pathway.model.edit import Rewrite
from pathway.model.errors import InputError
from pathway.model.trail import Loss
from pathway.project.files import Project
from pathway.stages.ci.github import refusals

_NEARBY = 4


def with_edits(project: Project, loss: Loss) -> Loss:
    at = loss.location
    if loss.edits or loss.rule != "file-refused" or not re.fullmatch(r"\.github/workflows/[^/]+", at.path):
        return loss
    lines = slips.Lines(at.path, [line.removesuffix("\r") for line in project.text(at.path).split("\n")])
    tried = slips.of_script(lines, at.line) if "the shell refuses" in loss.defect else slips.of_yaml(lines, loss)
    fitting = sorted(_fitting(project.read(at.path), loss, tried), key=lambda each: each[0])
    best = [each for each in fitting if each[0] == fitting[0][0]]
    if len({meaning for _, meaning, _ in best}) != 1:
        return loss
    return loss._replace(remedy=best[0][2][0], edits=best[0][2][1], safe=False)


def _fitting(
    content: bytes, loss: Loss, tried: Iterator[slips.Mend]
) -> Iterator[tuple[tuple[int, ...], str, slips.Mend]]:
    """Each with its rank and what the file then means. Text that swallows a step is valid too, but has fewer parts."""
    at, known = loss.location, set[str]()
    with suppress(InputError):
        root = document.parse(content.decode("utf-8-sig", "replace"), at.path)
        known = {each.reason for each in refusals.of_workflow(root) if each.location != at}
    for mend in dict.fromkeys(tried):
        edits: tuple[Rewrite, ...] = mend[1]
        with suppress(InputError):
            root = document.parse(edited(content, edits).decode("utf-8-sig", "replace"), at.path)
            steps = (step for job in root["jobs"].mapping.values() for step in job["steps"])
            near = (step["run"].text for step in steps if step.location.line <= at.line <= step.end[0] + 1)
            refused = refusals.of_workflow(root)
            new = (each.location.line for each in refused if each.reason not in known or each.location == at)
            is_refused = "the shell refuses" in loss.defect and any(complaint(blanked(text)) for text in near)
            if not is_refused and not any(abs(line - at.line) <= _NEARBY for line in new):
                yield (
                    (len(refused), -root.size, sum(edit.length for edit in edits), mend[0] in slips.LAST_RESORTS),
                    str(root.plain()),
                    mend,
                )
