"""Comparing with a base: only what a change introduces counts."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

from pathway.audit.result import Audit
from pathway.audit.run import audit
from pathway.model import paths
from pathway.model.errors import InputError, PathwayError
from pathway.model.findings import Defect
from pathway.model.value import is_known
from pathway.project import git
from pathway.project.files import Project
from pathway.project.revision import Revision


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
    raise PathwayError(
        f"{ref} and HEAD share no commit." if commit else f"git does not know {ref}. Fetch it, or try origin/{ref}."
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


def identities(defect: Defect, renames: dict[str, str]) -> list[tuple[str, str, str]]:
    """What makes two findings the same one. Lines move, so they are no part of it."""
    files = dict.fromkeys(renames.get(at.path, at.path) for at in (defect.loss.location, *defect.also_at))
    return [(defect.loss.rule, path, renames.get(subject, subject)) for path in files for subject in defect.subjects]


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
        project.name = current.project.name
        try:
            before = audit(project, current.symptom, weighs_history=False)
        except InputError:
            return  # the base has a pathway.yaml that cannot be read, so nothing is known to be old
        renames = _renames(project, current.project)
        _set_old_aside(current, before, renames)
        touched = {*_diff(root, base, "--name-only", "--no-renames"), *current.project.untracked}
        witness.add_suspects(Change(before, current, renames, touched & current.project.modes.keys()))
    known = {(kept.keeper, kept.name, kept.scope) for kept in before.walk.kept}
    for kept in current.walk.kept:
        if (kept.keeper, kept.name, kept.scope) not in known and is_known(kept.name) and not kept.is_optional:
            known.add((kept.keeper, kept.name, kept.scope))
            current.to_set.append(f"the {kept.keeper} {kept.name} in {', '.join(current.environments.of_kept(kept))}")


def _set_old_aside(current: Audit, before: Audit, renames: dict[str, str]) -> None:
    known = Counter(key for defect in (*before.defects, *before.suspects) for key in identities(defect, renames))
    for found, old_ones in ((current.defects, current.old_defects), (current.suspects, current.old_suspects)):
        for defect in list(found):
            keys = identities(defect, {})
            if all(known[key] > 0 for key in keys):
                found.remove(defect)
                old_ones.append(defect)
            known.subtract(keys)
    old = {(entry.rule, renames.get(entry.subject, entry.subject)) for entry in (*before.notes, *before.unverified)}
    current.old_entries = {
        entry for entry in (*current.notes, *current.unverified) if (entry.rule, entry.subject) in old
    }
