"""What the base proved, and the change leaves open."""

from __future__ import annotations

from collections.abc import Iterator

from pathway.audit.change.sides import Change, Doubt
from pathway.engine.outside import Keeper
from pathway.model.findings import Excuse, Route, Verdict
from pathway.model.location import Location
from pathway.model.need import Demand, Kind
from pathway.model.trail import Hop, Loss, Stage, losses
from pathway.model.value import is_known
from pathway.rules import names


def _is_untouched(change: Change, at: Location) -> bool:
    """Whether the base has this very line, so that what changed lies under it."""
    line = change.after.project.line(at).strip()
    return bool(line) and line in (row.strip() for row in change.old.raw(change.former(at.path)).split("\n"))


def _identity(route: Route, pipeline: str) -> tuple[object, ...]:
    return pipeline, route.service, route.subject, route.need.kind, route.need.running


def _why(change: Change, route: Route) -> tuple[Location, str] | None:
    need, lost = route.need, losses(route.trail)
    if need.kind is Kind.VARIABLE and route.reason is Excuse.OPTIONAL and lost:
        is_wanted = (
            need.demand is not Demand.OPTIONAL or names.is_a("address", need.subject) or names.is_secret(need.subject)
        )
        is_wanted = is_wanted and not names.is_a("dispensable", need.subject) and _is_untouched(change, need.location)
        return (lost[-1].location, f"{need.location} still reads it") if is_wanted else None
    if route.verdict is not Verdict.UNVERIFIED or need.kind is Kind.PORT:
        return None
    if lost:
        return lost[0].location, lost[0].defect
    # A value that is now taken from a Secret, say, was moved there on purpose.
    is_rerouted = any(isinstance(step, Hop) and step.stage is not Stage.CONSUMER for step in need.trail)
    if need.kind is Kind.VARIABLE and (is_rerouted or _is_named_anew(change, need.subject)):
        return None
    return (need.location, need.doubt) if _is_untouched(change, need.location) else None


def _is_named_anew(change: Change, name: str) -> bool:
    files = change.changed(change.new.wiring)
    return any(name in change.new.settings(p) and name not in change.old.settings(change.former(p)) for p in files)


def no_longer_proven(change: Change) -> Iterator[Doubt]:
    was: dict[object, bool] = {}
    for route in change.before.accounted:
        key = _identity(route, change.renames.get(route.need.pipeline, route.need.pipeline))
        was[key] = was.get(key, True) and route.verdict is Verdict.OK and route.reason is None
    for route in change.after.accounted:
        if was.get(_identity(route, route.need.pipeline)) and (why := _why(change, route)):
            defect = f"{route.subject} reached {route.service} before this change, and is not seen to now: {why[1]}"
            loss = Loss("no-longer-proven", why[0], defect, "supply it again, or take out what uses it")
            yield Doubt(route.subject, route.need.kind, loss, route.service, route.need.pipeline)


def newly_lost(change: Change) -> Iterator[Doubt]:
    """A loss on a path that may never be taken tells little, unless the base had that path and no such loss."""
    known = {pipeline.name for pipeline in change.before.walk.pipelines}
    for route in change.after.accounted:
        need, lost = route.need, losses(route.trail)
        if route.verdict is not Verdict.UNVERIFIED or not lost or not need.proviso:
            continue
        is_old = need.pipeline in known and not change.is_added(lost[0].location.path)
        if is_old and not any(loss.guess or change.was_lost(route.subject, loss) for loss in lost):
            yield Doubt(route.subject, need.kind, lost[0], route.service, need.pipeline)


def no_longer_followed(change: Change) -> Iterator[Doubt]:
    """A step that is written as it was, and can no longer be followed, has lost something that it runs."""
    before, after = change.before, change.after
    was: dict[object, bool] = {}
    for step in before.walk.steps:
        key = (step.location.path, step.name, before.project.line(step.location).strip())
        was[key] = was.get(key, True) and not step.gap
    for step in (step for step in after.walk.steps if step.gap and step.place.artifact.shipped and change.removed):
        if was.get((change.former(step.location.path), step.name, after.project.line(step.location).strip())):
            defect = f"{step.name} was followed before this change, and is not now: {step.gap}"
            loss = Loss("no-longer-proven", step.location, defect, "check that what it runs is still there")
            yield Doubt(step.name, Kind.PROGRAM, loss, step.place.service.name, step.place.pipeline.name)


def out_of_their_environment(change: Change) -> Iterator[Doubt]:
    """A job that is split off without its `environment` does not get that environment's secrets."""
    scopes: dict[tuple[Keeper, str], set[str]] = {}
    for kept in change.before.walk.kept:
        if kept.keeper in (Keeper.GITHUB_SECRET, Keeper.GITHUB_VARIABLE):
            scopes.setdefault((kept.keeper, kept.name), set()).add(kept.scope)
    for kept in change.after.walk.kept:
        before = scopes.get((kept.keeper, kept.name), {""})
        if not kept.scope and "" not in before and not kept.is_optional:
            where = " or ".join(sorted(filter(is_known, before))) or "an environment"
            defect = f"{kept.name} was only ever read in {where}, and this job names no environment"
            loss = Loss("no-longer-proven", kept.location, defect, "give the job its `environment`")
            yield Doubt(kept.name, Kind.VARIABLE, loss, pipeline=kept.place.pipeline.name)
