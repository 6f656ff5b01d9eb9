"""Git as a witness: a break that has stood through weeks of work is dead code, harmless, or the audit's mistake."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache

from pathway.audit import judge
from pathway.audit.result import Audit
from pathway.model.errors import PathwayError
from pathway.model.findings import Route, Verdict
from pathway.model.trail import losses
from pathway.project import git
from pathway.project.files import Project
from pathway.project.revision import Revision
from pathway.rules.catalogue import catalogue

_DAYS, _COMMITS, _RELEASES = 30, 10, 3
_WEEK = 7 * 86400  # tags that come faster may be tries at one release


def weigh(result: Audit, audit_of: Callable[[Project], Audit]) -> None:
    """Turn the breaks that an old commit has too into suspects."""
    project = result.project
    broken = [route for route in result.routes if route.verdict is Verdict.BROKEN and _would_be_noticed(route)]
    broken = [route for route in broken if not _is_complained_of(result, route)]

    @cache
    def broken_in(commit: str) -> set[object]:
        found: set[object] = set()
        with suppress(PathwayError), Revision(project.root, commit) as old:
            old.name = project.name
            old.stand_in_for_ignored(project)
            found.update(*(_keys(route) for route in audit_of(old).routes if route.verdict is Verdict.BROKEN))
        return found

    for commit, since in _long_ago(project) if broken else ():
        stood = [route for route in broken if _keys(route) <= broken_in(commit)]
        if stood and _has_changes(project):  # which may bring back what was repaired since
            stood = [route for route in stood if _keys(route) <= broken_in(project.commit)]
        for route in stood:
            judge.has_stood(route, since)
        result.regroup()
        if not (broken := [route for route in broken if route.verdict is Verdict.BROKEN]):
            return


def _is_complained_of(result: Audit, route: Route) -> bool:
    return route.subject in result.named or any(each.is_about(route) for each in result.complaints or ())


def _has_changes(project: Project) -> bool:
    return bool(project.untracked) or git.run(project.root, "diff-index", "--quiet", project.commit, "--", ".") is None


def _would_be_noticed(route: Route) -> bool:
    """A leak, or a value that a page lacks, stops nothing. It can stand for years."""
    return not route.need.browser and all(catalogue()[loss.rule].category != "leak" for loss in losses(route.trail))


def _long_ago(project: Project) -> Iterator[tuple[str, str]]:
    """Old enough commits, each with what has happened since."""
    if git.text(project.root, "config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"):
        return  # a partial clone would fetch the old files
    if old := git.commit_before(project.root, project.commit, days=_DAYS, commits=_COMMITS):
        yield old, f"stood for over {_DAYS} days and {_COMMITS} commits"
    tags = git.releases(project.root, project.commit, _RELEASES)
    root = project.root
    if len(tags) == _RELEASES and git.time_of(root, project.commit) - git.time_of(root, tags[-1]) >= _WEEK:
        yield tags[-1], f"been released like this since {tags[-1].removeprefix('refs/tags/')}"


def _keys(route: Route) -> set[object]:
    return {(loss.rule, loss.location.path, route.subject, route.need.pipeline) for loss in losses(route.trail)}
