"""Comparing with a base: only what a change introduces counts."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from pathway.audit.result import Audit
from pathway.audit.run import audit
from pathway.model import paths
from pathway.model.errors import InputError, PathwayError
from pathway.model.findings import Defect
from pathway.model.trail import losses
from pathway.model.value import is_known
from pathway.project import git
from pathway.project.files import Project
from pathway.project.revision import Revision

if TYPE_CHECKING:
    from pathway.audit.change.sides import Change


def merge_base(root: Path, ref: str) -> str:
    commit = git.commit_of(root, ref)
    base = git.text(root, "merge-base", commit, "HEAD") if commit else ""
    if base:
        return base
    if git.text(root, "rev-parse", "--is-shallow-repository") == "true":
        raise PathwayError(
            f"This is a shallow clone, so the commit that it shares with {ref} is not here. "
            "Run `git fetch --unshallow`, or set `fetch-depth: 0` (GitHub) or `GIT_DEPTH: 0` (GitLab)."
        )
    or_remote = "" if ref.startswith("origin/") else f", or try origin/{ref}"
    raise PathwayError(
        f"{ref} and HEAD share no commit." if commit else f"git does not know {ref}. Fetch it{or_remote}."
    )


def _diff(root: Path, base: str, *flags: str) -> list[str]:
    return git.rows(root, "diff", "-z", *flags, "--relative", "--no-ext-diff", "--no-textconv", base) or []


def _renames(before: Project, after: Project) -> dict[str, str]:
    """git does not see a move to a file that has not been added yet."""
    rows = _diff(after.root, before.commit, "--name-status", "--diff-filter=R", "-M")
    found = dict(zip(rows[1::3], rows[2::3], strict=True))
    for path in sorted(before.modes.keys() - after.modes.keys() - found.keys()):
        alike = [other for other in after.by_name.get(paths.name(path), ()) if other in after.untracked]
        if len(alike) == 1:
            found[path] = alike[0]
    return found


def _renamed(subject: str, renames: dict[str, str]) -> str:
    path = subject.removeprefix("./")
    return subject.removesuffix(path) + renames.get(path, path)


def identities(defect: Defect, renames: dict[str, str]) -> list[tuple[str, str, str]]:
    """What makes two findings the same one. Lines move, so they are no part of it."""
    files = dict.fromkeys(renames.get(at.path, at.path) for at in (defect.loss.location, *defect.also_at))
    return [(defect.loss.rule, path, _renamed(subject, renames)) for path in files for subject in defect.subjects]


def fingerprint(defect: Defect) -> str:
    from hashlib import sha256

    wording = re.sub(r"\d+", "", defect.loss.defect)
    return sha256(repr((identities(defect, {})[0], wording)).encode(errors="replace")).hexdigest()[:32]


def compare_with(current: Audit, ref: str) -> None:
    from pathway.audit.change import witness
    from pathway.audit.change.sides import Change

    root = current.project.root
    base = merge_base(root, ref)
    current.base = ref
    with Revision(root, base) as project:
        project.stand_in_for_ignored(current.project)
        project.name, project.day = current.project.name, current.project.day  # time alone breaks things too
        try:
            before = audit(project, current.symptom, weighs_history=False)
        except InputError:
            return  # the base has a pathway.yaml that cannot be read, so nothing is known to be old
        touched = {*_diff(root, base, "--name-only", "--no-renames"), *current.project.untracked}
        change = Change(before, current, _renames(project, current.project), touched & current.project.modes.keys())
        _set_old_aside(change)
        witness.add_suspects(change)
    known = {(kept.keeper, kept.name, kept.scope) for kept in before.walk.kept}
    for kept in current.walk.kept:
        if (kept.keeper, kept.name, kept.scope) not in known and is_known(kept.name) and not kept.is_optional:
            known.add((kept.keeper, kept.name, kept.scope))
            current.to_set.append(f"the {kept.keeper} {kept.name} in {', '.join(current.environments.of_kept(kept))}")


def _wordings(defect: Defect, project: Project) -> set[tuple[str, str, str]]:
    """What stays the same when its line is copied or moved to another file."""
    lines = (project.line(at).strip() for at in (defect.loss.location, *defect.also_at))
    return {(defect.loss.rule, line, subject) for line in lines for subject in defect.subjects}


def _awaits_its_branch(change: Change, defect: Defect) -> bool:
    """A new environment's branch is made after its workflow is merged."""
    loss = defect.loss
    is_for_a_branch = loss.rule == "never-started" and loss.defect.startswith("there is no branch")
    return is_for_a_branch and not loss.edits and change.is_added(loss.location.path)


def _set_old_aside(change: Change) -> None:
    from pathway.audit.change import readings

    before, after, renames = change.before, change.after, change.renames
    earlier = [*before.defects, *before.suspects]
    earlier += [
        Defect(loss, [route]) for route in readings.lost_when_read_alike(change) for loss in losses(route.trail)
    ]
    known = Counter(key for defect in earlier for key in identities(defect, renames))
    written = {wording for defect in earlier for wording in _wordings(defect, before.project) if wording[1]}
    for found, old_ones in ((after.defects, after.old_defects), (after.suspects, after.old_suspects)):
        for defect in list(found):
            keys = identities(defect, {})
            fresh = [key for key in keys if known[key] <= 0]
            is_copy = all(change.is_added(path) for _, path, _ in fresh)
            if (
                not fresh
                or (is_copy and _wordings(defect, after.project) <= written)
                or _awaits_its_branch(change, defect)
            ):
                found.remove(defect)
                old_ones.append(defect)
            known.subtract(keys)
    old = {(entry.rule, renames.get(entry.subject, entry.subject)) for entry in (*before.notes, *before.unverified)}
    after.old_entries = {entry for entry in (*after.notes, *after.unverified) if (entry.rule, entry.subject) in old}
