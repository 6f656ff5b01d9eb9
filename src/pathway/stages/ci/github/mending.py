"""A workflow that is refused: try each small slip backwards, keep the one that fits, and go on as if it were mended."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pathway.engine.shell.refusal import complaint
from pathway.formats import document
from pathway.formats.document import Node
from pathway.formats.expression import blanked
from pathway.model.edit import Edit, Rewrite, Substitute
from pathway.model.errors import InputError, Refused
from pathway.model.location import Location
from pathway.project.files import Project
from pathway.stages.ci.github import mends, refusals

_NEARBY = 4
_MOST_LINES, _MOST_TRIED = 2000, 5


def read(project: Project, path: str) -> tuple[Node, list[Refused], bool]:
    """The workflow as its author meant it, what GitHub refuses in it, and whether some of it had to be left out."""
    lines, found, left_out = _lines(project, path), list[Refused](), set[int]()
    try:
        root = refusals.parsed(project, path)
    except Refused as error:
        faults = _faults(lines, error)
        for fault, _ in faults:
            others = (number for other, numbers in faults if other is not fault for number in numbers)
            _offer(_without(lines, others), fault, set())
        found = [fault for fault, _ in faults]
        left_out = {number for fault, numbers in faults if not _keeps_lines(fault.edits) for number in numbers}
        text = _edited(_without(lines, left_out), (e for each in found if _keeps_lines(each.edits) for e in each.edits))
        if not document.is_valid(text):
            raise
        lines = lines._replace(texts=text.split("\n"))
        root = project.parsed(path, lambda *_: document.parse(text, path))
    later = refusals.of_workflow(root) if root else []
    # Any other may come of the lines that were left out.
    later = [each for each in later if not left_out or re.fullmatch(r"jobs has \S+ twice", each.reason)]
    for refusal in [each for each in later if not each.edits][:_MOST_TRIED] if not found else ():
        _offer(lines, refusal, {each.reason for each in later})
    if edits := [edit for each in later if _keeps_lines(each.edits) and not each.guess for edit in each.edits]:
        with suppress(InputError):
            root = document.parse(_edited(lines, edits), path)
    return root, [*found, *later], bool(left_out)


def _faults(lines: mends.Lines, first: Refused) -> list[tuple[Refused, set[int]]]:
    """A parser stops at the first. Each comes with the lines without which it gets further."""
    found: list[tuple[Refused, set[int]]] = [(first, set())]
    error: Refused | None = first
    for _ in range(_MOST_TRIED if len(lines.texts) <= _MOST_LINES else 0):
        if error is None:
            break
        if error.location.line - max(found[-1][1], default=error.location.line) > _NEARBY:
            found.append((error, set()))
        for numbers in mends.suspected(lines, error.location.line):
            following = _error_in(rest := _without(lines, numbers))
            if following is None or following.location.line > max(error.location.line, *numbers):
                lines, error = rest, following
                found[-1][1].update(numbers)
                break
        else:
            break
    return found if error is None else [(first, set())]


def _error_in(lines: mends.Lines) -> Refused | None:
    try:
        document.parse("\n".join(lines.texts), lines.path)
    except Refused as error:
        return error
    return None


def _without(lines: mends.Lines, numbers: Iterable[int]) -> mends.Lines:
    gone = set(numbers)
    return lines._replace(texts=["" if number in gone else text for number, text in enumerate(lines.texts, 1)])


def of_script(project: Project, at: Location) -> mends.Mend | None:
    """For a step's script that the shell refuses."""
    lines = _lines(project, at.path)
    return _best(lines, at, mends.of_script(lines, at.line), None)


def _lines(project: Project, path: str) -> mends.Lines:
    return mends.Lines(path, [line.removesuffix("\r") for line in project.text(path).split("\n")])


def _keeps_lines(edits: tuple[Edit, ...]) -> bool:
    """Later findings have to name the lines of the file as it is."""
    kept = (isinstance(e, Substitute) or (isinstance(e, Rewrite) and e.length >= len(e.lines)) for e in edits)
    return bool(edits) and all(kept)


def _edited(lines: mends.Lines, edits: Iterable[Edit]) -> str:
    texts = list(lines.texts)
    for edit in sorted(set(edits), key=lambda edit: -edit.at.line):
        index = edit.at.line - 1
        if isinstance(edit, Rewrite):
            texts[index : index + edit.length] = [*edit.lines, *[""] * (edit.length - len(edit.lines))]
        elif isinstance(edit, Substitute) and index < len(texts):
            texts[index] = texts[index].replace(edit.old, edit.new, 1)
    return "\n".join(texts)


def _offer(lines: mends.Lines, refusal: Refused, known: set[str]) -> None:
    if not refusal.edits and (mend := _best(lines, refusal.location, mends.of_yaml(lines, refusal), known)):
        refusal.remedy, refusal.edits = mend


def _best(lines: mends.Lines, at: Location, tried: Iterable[mends.Mend], known: set[str] | None) -> mends.Mend | None:
    """None where several that mean different things fit equally well. `known` are the faults that it has besides."""
    fitting = (
        sorted(_fitting(lines, at, tried, known), key=lambda each: each[0]) if len(lines.texts) <= _MOST_LINES else []
    )
    best = [each for each in fitting if each[0] == fitting[0][0]]
    return best[0][2] if len({meaning for _, meaning, _ in best}) == 1 else None


def _fitting(
    lines: mends.Lines, at: Location, tried: Iterable[mends.Mend], known: set[str] | None
) -> Iterator[tuple[tuple[int, ...], str, mends.Mend]]:
    """Each with its rank and what the file then means. Text that swallows a step is valid too, but has fewer parts."""
    for remedy, edits in dict.fromkeys(tried):
        text = _edited(lines, edits)
        with suppress(InputError):
            if not edits or not document.is_valid(text):
                continue
            root = document.parse(text, at.path)
            refused = refusals.of_workflow(root)
            if known is None:
                steps = (step for job in root["jobs"].mapping.values() for step in job["steps"])
                near = (step for step in steps if step.location.line <= at.line <= step.end[0] + 1)
                fits = not any(complaint(blanked((step["run"] or step["with"]["script"]).text)) for step in near)
            else:
                new = (each.location for each in refused if each.reason not in known or each.location == at)
                fits = not any(abs(place.line - at.line) <= _NEARBY for place in new)
            if fits:
                rank = (len(refused), -root.size, sum(edit.length for edit in edits), remedy in mends.LAST_RESORTS)
                yield rank, str(root.plain()), (remedy, edits)
