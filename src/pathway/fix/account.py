"""What each repair did, in words and as an event for the ledger."""

from __future__ import annotations

from pathway.audit import Audit
from pathway.fix.changes import Change
from pathway.fix.plan import Batch, Repair
from pathway.fix.text import edited
from pathway.ledger.events import Fixed
from pathway.model.edit import MakeExecutable, UnixLineEnds
from pathway.model.masking import printable
from pathway.project import git

_WHOLE_FILE: dict[type, str] = {MakeExecutable: "made it executable", UnixLineEnds: "saved it with LF line ends"}


def events(batch: Batch, symptom: str) -> list[Fixed]:
    commit = git.commit_of(batch.draft.root, "HEAD")
    return [_event(repair, symptom, commit, batch.after) for repair in batch.repaired]


def _event(repair: Repair, symptom: str, commit: str, after: Audit) -> Fixed:
    """A subject that is still lost in the same way is left out, or it would later be taken for a reverted repair."""
    defect, loss = repair.defect, repair.defect.loss
    alike = (
        each for each in after.defects if (each.loss.rule, each.loss.location.path) == (loss.rule, loss.location.path)
    )
    left = {subject for each in alike for subject in each.subjects}
    return Fixed(
        symptom=symptom,
        rule=loss.rule,
        path=loss.location.path,
        line=loss.location.line,
        subjects=[subject for subject in defect.subjects if subject not in left],
        services=sorted({route.service for route in defect.routes}),
        defect=printable(loss.defect),
        remedy=printable(_made(repair)),
        evidence=repair.found_by.evidence(loss.location),
        running=any(route.need.running for route in defect.routes),
        commit=commit,
    )


def _made(repair: Repair) -> str:
    """From the edits, since a remedy is advice and may offer a choice."""
    loss = repair.defect.loss
    done = [_WHOLE_FILE[type(edit)] for edit in loss.edits if type(edit) in _WHOLE_FILE]
    edits = [edit for edit in loss.edits if type(edit) not in _WHOLE_FILE]
    for path in dict.fromkeys(edit.at.path for edit in edits):
        before = repair.found_by.project.read(path)
        after = edited(before, [edit for edit in edits if edit.at.path == path])
        # A last line that only gains its line end has not changed.
        change = Change(path, _ended(before), _ended(after), [repair.defect])
        done.append(change.in_words() + ("" if path == loss.location.path else f" in {path}"))
    return "; ".join(done)


def _ended(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n").removesuffix(b"\n") + b"\n"
