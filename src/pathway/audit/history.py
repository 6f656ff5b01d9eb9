"""Git as a witness: a break that has stood through weeks of work is dead code, harmless, or the audit's mistake."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

from pathway.audit.result import Audit
from pathway.model.errors import PathwayError
from pathway.model.findings import Route, Verdict
from pathway.model.trail import losses
from pathway.project import git
from pathway.project.files import Project
from pathway.project.revision import Revision
from pathway.rules.catalogue import catalogue

_DAYS, _COMMITS, _RELEASES = 30, 10, 3


def weigh(result: Audit, audit_of: Callable[[Project], Audit]) -> None:
    """Turn the breaks that an old commit has too into suspects."""
    project = result.project
    broken = [route for route in result.routes if route.verdict is Verdict.BROKEN and _would_be_noticed(route)]
    broken = [route for route in broken if route.subject not in result.named]
    for commit, since in _long_ago(project) if broken else ():
        lost_then: set[object] = set()
        with suppress(PathwayError), Revision(project.root, commit) as old:
            old.name = project.name
            lost_then.update(*(_keys(route) for route in audit_of(old).routes if route.is_lost))
        for route in (route for route in broken if _keys(route) <= lost_then):
            route.verdict = Verdict.SUSPECT
            route.suspicion = f"it has {since}, so it is dead code, harmless, or the audit's mistake"
        result.regroup()
        if not (broken := [route for route in broken if route.verdict is Verdict.BROKEN]):
            return


def _would_be_noticed(route: Route) -> bool:
    """A leak, or a value that a page lacks, stops nothing. It can stand for years."""
    return not route.need.browser and all(catalogue()[loss.rule].category != "leak" for loss in losses(route.trail))


def _long_ago(project: Project) -> Iterator[tuple[str, str]]:
    """Old enough commits, each with what has happened since."""
    if old := git.commit_before(project.root, project.commit, days=_DAYS, commits=_COMMITS):
        yield old, f"stood for over {_DAYS} days and {_COMMITS} commits"
    tags = git.releases(project.root, project.commit, _RELEASES)
    if len(tags) == _RELEASES:
        yield tags[-1], f"been released like this since {tags[-1].removeprefix('refs/tags/')}"


def _keys(route: Route) -> set[object]:
    return {(loss.rule, loss.location.path, route.subject, route.need.pipeline) for loss in losses(route.trail)}
