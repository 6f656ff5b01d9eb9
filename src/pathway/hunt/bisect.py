"""The commit that broke a pathway, found by halving the history. Nothing is checked out."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pathway.audit import Audit, audit
from pathway.model.errors import PathwayError
from pathway.model.masking import printable, withhold
from pathway.project import git
from pathway.project.revision import Revision

# What is wrong at a commit: each problem's identity, and its description.
Problems = Callable[[Audit], dict[tuple[str, str], str]]


def audit_problems(result: Audit) -> dict[tuple[str, str], str]:
    named = [d for d in result.defects if set(d.subjects) & result.named] if result.symptom else result.defects
    return {(d.loss.rule, subject): f"{d.loss.location}: {d.summary}" for d in named for subject in d.subjects}


def bisect(
    root: Path, good: str, bad: str, symptom: str, service: str, problems: Problems, report: Callable[[str], None]
) -> dict[str, Any]:
    ends = [git.commit_of(root, ref) for ref in (good, bad)]
    if not all(ends):
        raise PathwayError(f"git does not know {bad if ends[0] else good}. Check its name, or fetch it first.")
    commits = git.text(root, "rev-list", "--reverse", "--first-parent", f"{ends[0]}..{ends[1]}").split()
    if not commits:
        raise PathwayError(f"There is no commit after {good} that leads to {bad}. Give the good one first.")
    seen: dict[str, dict[tuple[str, str], str]] = {}

    def at(commit: str) -> dict[tuple[str, str], str]:
        if commit not in seen:
            report(f"trying {commit[:7]}")
            with Revision(root, commit) as project:
                result = audit(project, symptom, weighs_history=False)
                withhold(result.values.distinctive)
                result.service = service
                result.defects = [
                    d for d in result.defects if any(service in ("", route.service) for route in d.routes)
                ]
                seen[commit] = problems(result)
        return seen[commit]

    def search(old: set[tuple[str, str]]) -> int:
        low, high = 0, len(commits) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if at(commits[middle]).keys() - old else (middle + 1, high)
        return low

    # GOOD and BAD are taken at their word, and are tried only when the search ends beside one of them.
    old: set[tuple[str, str]] = set()
    index = search(old)
    if index == 0 and (old := set(at(ends[0]))):
        index = search(old)
    found = [text for key, text in at(commits[index]).items() if key not in old]
    if not found:
        return {"commit": None, "audits": len(seen), "commits": len(commits), "problems": []}
    if index == 0 and git.is_cut_off(root, commits[0]):
        raise PathwayError(
            f"This shallow clone's history ends at {commits[0][:7]}, which is already broken, so the commit to blame "
            "may be missing. Run `git fetch --unshallow`, and bisect again."
        )
    title = git.text(root, "log", "-1", "--format=%s", commits[index])
    return {
        "commit": commits[index],
        "title": printable(title),
        "audits": len(seen),
        "commits": len(commits),
        "problems": list(map(printable, dict.fromkeys(found))),
    }
