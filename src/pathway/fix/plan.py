"""Choosing the batch. Every edit is tried on a copy in memory and audited there before it counts."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace

from pathway.audit import Audit, audit
from pathway.audit.baseline import identities
from pathway.fix.readers import Readers
from pathway.fix.text import Inapplicable, edited
from pathway.formats import dotenv
from pathway.model import paths
from pathway.model.edit import Edit, MakeExecutable, Substitute
from pathway.model.findings import Defect, Excuse, Verdict
from pathway.model.need import Kind
from pathway.model.trail import Loss, losses
from pathway.project.files import Mode, Project
from pathway.rules import names
from pathway.stages.ci.github import mending

_ROUNDS = 6
_LETTING_IN = ("context-excludes-file", "file-not-copied")


class Draft(Project):
    """A project as it would be after some edits."""

    def __init__(self, base: Project, contents: dict[str, bytes], executable: set[str]) -> None:
        super().__init__(base.root)
        self.base, self.contents, self.executable = base, contents, executable
        self.modes = base.modes | dict.fromkeys(executable, Mode.EXECUTABLE)
        self.untracked, self.name, self.names_in_use = base.untracked, base.name, base.names_in_use
        self.commit = base.commit

    def load(self, path: str, limit: int) -> bytes:
        return (
            self.contents[path] if path in self.contents else self.base.loaded.get(path) or self.base.load(path, limit)
        )

    def ignored_mode(self, path: str) -> Mode | None:
        return self.base.ignored_mode(path)

    def ignored_names(self, folder: str) -> list[str]:
        return self.base.ignored_names(folder)

    def will_be_executable(self, path: str) -> bool:
        return self.base.will_be_executable(path)

    def keeps_crlf(self, path: str) -> bool:
        return self.base.keeps_crlf(path)

    def changed_by(self, edits: list[Edit]) -> Draft:
        contents = dict(self.contents)
        for path in dict.fromkeys(edit.at.path for edit in edits):
            own = [edit for edit in edits if edit.at.path == path]
            if self.modes.get(path) not in (Mode.FILE, Mode.EXECUTABLE):
                raise Inapplicable(own[0])
            contents[path] = edited(self.read(path), own)
        return Draft(
            self.base, contents, self.executable | {edit.at.path for edit in edits if isinstance(edit, MakeExecutable)}
        )


@dataclass(frozen=True)
class Repair:
    defect: Defect
    found_by: Audit  # of the files as earlier rounds left them, which its line numbers refer to


@dataclass
class Batch:
    draft: Draft
    after: Audit
    repaired: list[Repair] = field(default_factory=list)

    @property
    def changes(self) -> dict[str, tuple[bytes, bytes]]:
        """Each file's content as audited, and as it will be."""
        return {path: (self.draft.base.read(path), content) for path, content in sorted(self.draft.contents.items())}


def plan(before: Audit, *, unsafe: bool, suspects: bool = False) -> Batch:
    """A repair can bring the next defect to light, so planning goes on until nothing more can be done."""
    batch = Batch(Draft(before.project, {}, set()), before)
    for _ in range(_ROUNDS):
        current = batch.after
        found = [*current.defects, *(current.suspects if suspects else ())]
        found = [_with_script_mended(current, defect) for defect in found] if unsafe else found
        chosen = [
            _in_every_column(current, defect)
            for defect in found
            if defect.loss.edits and (unsafe or defect.loss.safe) and not _lets_in_secret(current, defect)
        ]
        chosen = [defect for defect in chosen if _applies_alone(batch.draft, defect)]
        if not _adopt(batch, chosen) and len(chosen) > 1:
            _adopt(batch, [defect for defect in chosen if _trial(batch, [defect])])
        if batch.after is current or not (batch.after.defects or batch.after.suspects):
            break
    return batch


def _applies_alone(draft: Draft, defect: Defect) -> bool:
    """Each repair is told of by itself. One that needs another first, to make the file valid, waits a round."""
    try:
        draft.changed_by(list(defect.loss.edits))
    except Inapplicable:
        return False
    return True


def _with_script_mended(current: Audit, defect: Defect) -> Defect:
    """That asks bash about each try, so the audit leaves it to `fix`."""
    loss = defect.loss
    is_a_script = loss.defect.startswith("the shell refuses") and loss.location.path.startswith(".github/workflows/")
    mend = mending.of_script(current.project, loss.location) if is_a_script else None
    return replace(defect, loss=loss._replace(remedy=mend[0], edits=mend[1], safe=False)) if mend else defect


def _in_every_column(current: Audit, defect: Defect) -> Defect:
    """A fault that stands twice on a line, or on several lines, is reported once. Each has an edit of its own."""
    own = defect.loss
    placed = {edit._replace(column=None) for edit in own.edits if isinstance(edit, Substitute)}
    alike = (loss for need in current.walk.needs for loss in losses(need.trail) if loss.identity == own.identity)
    twins = (e for loss in alike for e in loss.edits if isinstance(e, Substitute) and e._replace(column=None) in placed)
    lost = (loss for need in current.walk.needs for loss in losses(need.trail))
    elsewhere = (e for loss in lost if loss.rule == own.rule and loss.location in defect.also_at for e in loss.edits)
    # What only follows from the first place does not spell the text that would be replaced.
    spelt = (e for e in elsewhere if not isinstance(e, Substitute) or e.old in current.project.line(e.at))
    return replace(defect, loss=own._replace(edits=tuple(dict.fromkeys((*own.edits, *twins, *spelt)))))


def _lets_in_secret(current: Audit, defect: Defect) -> bool:
    files = (
        [route.subject for route in defect.routes if route.need.kind is Kind.FILE]
        if defect.loss.rule in _LETTING_IN
        else []
    )
    project = current.project
    for name in map(paths.name, files):
        if names.is_a("private_files", name):
            return True
        if name.startswith(".env"):
            entries = (
                e
                for path in project.by_name.get(name, ())
                for e in dotenv.parse(project.text(path), dotenv.Dialect.DOTENV)
            )
            if name not in project.by_name or any(names.is_secret(entry.name) and entry.value for entry in entries):
                return True
    return False


def _keys(result: Audit) -> set[tuple[str, str, str]]:
    return {key for defect in (*result.defects, *result.suspects) for key in identities(defect, {})}


def _refused(result: Audit) -> set[str]:
    """The workflows that GitHub or its shell refuses."""
    lost = (each.loss for each in (*result.defects, *result.suspects) if each.loss.rule == "file-refused")
    return {loss.location.path for loss in lost if loss.location.path.startswith(".github/")}


def _kind(loss: Loss) -> tuple[str, str, bool]:
    """A file that cannot be read hides its other faults."""
    return loss.rule, loss.location.path, "not valid YAML" in loss.defect


def _places(result: Audit) -> Counter[tuple[str, str, bool]]:
    """One finding may stand for several places, of which a repair mends only some."""
    lost = {loss.identity: loss for need in result.walk.needs for loss in losses(need.trail)}
    return Counter(map(_kind, lost.values()))


def _moved_on(defect: Defect, after: Audit) -> bool:
    """Mending a fault often brings its next place to light, or another fault of the same thing."""
    made = [edit for edit in defect.loss.edits if isinstance(edit, Substitute)]
    own = set(identities(defect, {}))
    alike = [each.loss for each in (*after.defects, *after.suspects) if own.intersection(identities(each, {}))]

    def is_elsewhere(edit: Edit) -> bool:
        """Neither the same edit again, nor one of what was just written."""
        return isinstance(edit, Substitute) and not any(e.at == edit.at and edit.old in e.old + e.new for e in made)

    is_next = (loss.defect != defect.loss.defect or (made and any(map(is_elsewhere, loss.edits))) for loss in alike)
    return all(loss.edits for loss in alike) and all(is_next)


def _trial(batch: Batch, defects: list[Defect]) -> tuple[Draft, Audit, list[Defect]] | None:
    """The result of these repairs, unless it is in any way worse."""
    current = batch.after
    subjects = {subject for defect in defects for subject in defect.subjects}
    # A harmless cast on a pathway that is being repaired goes too, so that nobody suspects it afterwards.
    tidying = [edit for note in current.notes if note.subject in subjects for edit in note.edits]
    while defects:
        readers = Readers(current, defects)
        if harmful := [defect for defect in defects if readers.lose_by(defect)]:
            defects = [defect for defect in defects if defect not in harmful]
            continue
        try:
            draft = batch.draft.changed_by([*(edit for defect in defects for edit in defect.loss.edits), *tidying])
        except Inapplicable as refusal:
            defects = [defect for defect in defects if refusal.edit not in defect.loss.edits]
            tidying = [] if refusal.edit in tidying else tidying
            continue
        after = audit(draft, current.symptom, current.service, environment=current.environment)
        disproved = {route.key for route in current.routes if route.reason is Excuse.DISPROVED}
        after.observe(disproved, {route.key for route in current.routes if route.verdict is Verdict.BROKEN})
        remaining, new = _keys(after), _keys(after) - _keys(current)
        was_ok = {route.subject for route in current.routes if route.verdict == "ok"} - {
            key[2] for key in _keys(current)
        }
        worse = (
            _refused(after) - _refused(current)
            or len(after.unreadable) > len(current.unreadable)
            or any(rule.startswith("secret-in") or subject in was_ok for rule, _, subject in new)
        )
        stayed = [defect for defect in defects if remaining.issuperset(identities(defect, {}))]
        lessened = _places(current) - _places(after) if stayed else Counter()
        useless = [defect for defect in stayed if _kind(defect.loss) not in lessened and not _moved_on(defect, after)]
        if worse or not useless:
            return None if worse else (draft, after, defects)
        defects, tidying = [defect for defect in defects if defect not in useless], []
    return None


def _adopt(batch: Batch, defects: list[Defect]) -> bool:
    if result := _trial(batch, defects):
        batch.repaired += [Repair(defect, batch.after) for defect in result[2]]
        batch.draft, batch.after, _ = result
    return result is not None
