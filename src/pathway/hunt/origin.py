"""The commit that brought a defect in. The line to edit may be far older: a change elsewhere can break it."""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

from pathway.audit import Audit, audit
from pathway.model.errors import InputError
from pathway.model.findings import Verdict
from pathway.model.trail import losses
from pathway.project import git
from pathway.project.revision import Revision


class Origin(NamedTuple):
    commit: str = ""  # empty for a defect that no commit has yet
    known: bool = True  # False when the history ends, or cannot be audited, before the defect does


class Origins:
    """Audits older commits, each at most once."""

    def __init__(self, current: Audit) -> None:
        self.current = current
        self._losses: dict[str, set[tuple[str, str]]] = {}

    def of(self, rule: str, subjects: list[str], head: str) -> Origin:
        root, wanted = self.current.project.root, {(rule, subject) for subject in subjects}
        head = git.commit_of(root, head) if head else ""
        commits = git.text(root, "rev-list", "--first-parent", head).split() if head else []

        def is_free(index: int) -> bool:
            return wanted.isdisjoint(self._losses_at(commits[index]))

        try:
            # Most defects are recent, so go back in growing steps, and then halve the last one.
            low, high = 0, 0
            while high < len(commits) and not is_free(high):
                low, high = high + 1, high * 2 + 1
            age = bisect_left(range(len(commits)), True, low, min(high, len(commits)), key=is_free)
        except InputError:
            return Origin(known=False)
        if not age:
            return Origin()
        return Origin(known=False) if git.is_cut_off(root, commits[age - 1]) else Origin(commits[age - 1][:7])

    def _losses_at(self, commit: str) -> set[tuple[str, str]]:
        if commit not in self._losses:
            with Revision(self.current.project.root, commit) as project:
                project.stand_in_for_ignored(self.current.project)
                routes = audit(project, self.current.symptom, weighs_history=False).routes
            self._losses[commit] = {
                (loss.rule, route.subject)
                for route in routes
                if route.verdict is not Verdict.UNNEEDED and self.current.service in ("", route.service)
                for loss in losses(route.trail)
            }
        return self._losses[commit]
