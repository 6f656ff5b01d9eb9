"""Comparing with a base: only what a change introduces counts."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

from pathway.audit.run import Audit, audit
from pathway.model.errors import InputError, PathwayError
from pathway.model.findings import Defect
from pathway.project import git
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


def _renames(root: Path, base: str) -> dict[str, str]:
    rows = (
        git.rows(
            root,
            "diff",
            "-z",
            "--name-status",
            "--diff-filter=R",
            "-M",
            "--relative",
            "--no-ext-diff",
            "--no-textconv",
            base,
        )
        or []
    )
    return dict(zip(rows[1::3], rows[2::3], strict=True))


def identities(defect: Defect, renames: dict[str, str]) -> list[tuple[str, str, str]]:
    """What makes two findings the same one. Lines move, so they are no part of it."""
    files = dict.fromkeys(renames.get(at.path, at.path) for at in (defect.loss.location, *defect.also_at))
    return [(defect.loss.rule, path, renames.get(subject, subject)) for path in files for subject in defect.subjects]


def fingerprint(defect: Defect) -> str:
    from hashlib import sha256

    wording = re.sub(r"\d+", "", defect.loss.defect)
    return sha256(repr((identities(defect, {})[0], wording)).encode(errors="replace")).hexdigest()[:32]


def compare_with(current: Audit, ref: str) -> None:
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
    renames = _renames(root, base)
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
