"""One audit, from a project to its findings."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from pathway.audit import config as configuration
from pathway.audit import expectations, history, offers, suppress
from pathway.audit.complaints import Complaint, names_mentioned
from pathway.audit.discover import walk_project
from pathway.audit.entries import collect_entries
from pathway.audit.judge import Judge, without_suppressed
from pathway.audit.result import Audit, entry_for
from pathway.engine.description import ImageSettings
from pathway.engine.walk import Walk
from pathway.model import looks
from pathway.model.errors import PathwayError
from pathway.model.findings import Excuse, Route, Verdict
from pathway.model.masking import MASK
from pathway.model.trail import losses
from pathway.project.files import Project
from pathway.project.worktree import WorkingTree


def audit(
    project: Project | Path | str,
    symptom: str = "",
    service: str = "",
    *,
    complaints: Sequence[Complaint] | None = None,
    log: Sequence[str] = (),
    environment: str = "",
    settle: Callable[[Walk], None] | None = None,
    bases_of: Callable[[Walk], Mapping[str, ImageSettings]] | None = None,
    weighs_history: bool = True,
) -> Audit:
    """Audit the project, or the folder. `settle` may add to the walk what the files cannot tell."""
    project = project if isinstance(project, Project) else WorkingTree(Path(project))
    config = configuration.load(project)
    project.keep_folder_name([service, *config.services])
    walk = walk_project(project, config)
    if bases_of and (bases := bases_of(walk)):  # their real settings change all that follows from them
        walk = walk_project(project, config, bases)
    result = Audit(project, config, walk, symptom, complaints=complaints)
    if log:
        result.complaints = complaints = names_mentioned(log, result.walk, complaints or ())
    expectations.add_all(result.walk, config, result.environments, result.named)
    judge = Judge(config, result.named, result.walk)
    if environment:
        result.environment = result.environments.require(environment)
        result.environments.narrow(result.environment)
    if settle:
        settle(result.walk)
    result.accounted = [judge.route(need) for need in result.walk.needs]
    result.routes = _distinct([route for route in result.accounted if route.reason in (None, Excuse.OPTIONAL)])
    if service and service not in result.services:
        raise PathwayError(
            f"There is no service named {service}. Choose from: {', '.join(result.services) or 'none found'}."
        )
    result.service = service
    result.routes = sorted(
        (r for r in result.routes if service in ("", r.service)),
        key=lambda r: r.subject not in judge.told and not any(each.is_about(r) for each in complaints or ()),
    )
    _suppress(result)
    offers.settle(project, result.routes)
    result.regroup()
    if weighs_history and result.defects:
        history.weigh(result, partial(audit, weighs_history=False))
    collect_entries(result)
    if complaints:
        result.complaints = [without_values(result, complaint) for complaint in complaints]
    return result


def without_values(result: Audit, complaint: Complaint) -> Complaint:
    """A log may repeat a value, or a piece of one, where a file's or a program's name is expected."""
    subject = complaint.subject
    is_plain = looks.is_made_of_words(subject)
    if not is_plain and any(subject in value for value in result.values.private):
        return complaint._replace(subject=MASK)
    if not subject or any(map(complaint.is_about, result.routes)):
        return complaint
    if not is_plain:  # it may be a value from a file that no reader knows
        return complaint._replace(subject=MASK)
    return complaint._replace(subject=result.scrubber()(subject))


def _distinct(routes: list[Route]) -> list[Route]:
    found: dict[object, Route] = {}
    broken = {(r.service, r.subject, r.need.pipeline) for r in routes if r.is_lost}
    for route in routes:
        if route.verdict is Verdict.OK and (route.service, route.subject, route.need.pipeline) in broken:
            continue  # it arrives at one place and is lost at another: one pathway, and a broken one
        key = (
            route.service,
            route.subject,
            route.verdict,
            route.need.browser,
            tuple(loss.identity for loss in losses(route.trail)),
        )
        first = found.setdefault(key, route)
        first.pipelines += [name for name in route.pipelines if name not in first.pipelines]
    return list(found.values())


def _suppress(result: Audit) -> None:
    for route in (route for route in result.routes if route.is_lost):
        suppressed = []
        for loss in losses(route.trail):
            if reason := suppress.reason_for(
                result.project, result.config, loss.rule, loss.location, route.subject, route.service, loss.defect
            ):
                result.suppressed.append(entry_for(route, loss.rule, loss.location, loss.defect, reason))
                suppressed.append(loss)
        without_suppressed(route, suppressed)
