"""Holding what a verification showed against the audit, and making findings of its failures."""

from __future__ import annotations

from pathway.audit import Audit
from pathway.audit.complaints import complaints
from pathway.audit.price import Rung
from pathway.model.findings import Defect, Route, Verdict
from pathway.model.location import Location
from pathway.model.need import Demand, Kind, Moment, Need
from pathway.model.trail import Loss, losses
from pathway.rules import failures
from pathway.verify.observation import About, Observation
from pathway.verify.result import Verification

_RULES = {About.STEP: "build-fails", About.START: "start-fails"}


def placed(audit: Audit, service: str, observation: Observation) -> Observation:
    """A failure, with the place to edit and the edit: the audit's own where it foresaw this."""
    if observation.passed is not False:
        return observation
    lines, at = observation.detail.split("\n"), observation.location
    named, routes = complaints(lines), [route for route in audit.routes if route.service == service]
    for route in (route for route in routes if route.is_lost):
        loss = losses(route.trail)[0]
        is_same_step = at in (loss.location, route.need.location) and route.need.kind is not Kind.VARIABLE
        if route.subject == observation.subject or is_same_step or any(each.is_about(route) for each in named):
            return observation._replace(location=loss.location, edit=loss.remedy)
    used_at = next((route.need.location for route in routes if route.subject == observation.subject), None)
    known = failures.recognise(lines, [failures.Whose.PROJECT])
    return observation._replace(
        location=at or used_at, is_news=True, edit=f"{known.cause}: {known.edit}" if known else ""
    )


def compare(audit: Audit, result: Verification) -> None:
    seen = {
        o.subject: o.passed
        for o in sorted(result.observations, key=lambda o: (o.passed is not None, o.passed is False))
    }
    steps, starts = ([o.passed for o in result.observations if o.about is about] for about in (About.STEP, About.START))
    built = bool(steps) and all(steps) and result.rung >= min(result.faithful_rung, Rung.IMAGE)
    started = built and bool(starts) and all(starts) and result.passed
    routes = [route for route in audit.routes if route.service == result.service]
    for route in routes:
        need, observed = route.need, seen.get(route.subject)
        if observed is None and need.kind in (Kind.FILE, Kind.PROGRAM):
            observed = (built if need.fatal else started) or None
        if observed is None:
            continue
        if route.verdict is Verdict.UNVERIFIED:
            result.settled.append(route.subject)
        elif route.verdict is Verdict.BROKEN and observed:
            result.disagreements.append(f"The audit calls {route.subject} broken, but the real build has it.")
        elif (
            route.verdict is Verdict.OK
            and not observed
            and not any(r.subject == route.subject and r.verdict is Verdict.BROKEN for r in routes)
        ):
            result.disagreements.append(f"The audit calls {route.subject} ok, but the real build does not have it.")
    if result.failures and not result.disagreements and not any(route.is_lost for route in routes):
        result.disagreements.append("The audit found no break, but the real build fails.")


def add_failures(audit: Audit, result: Verification) -> None:
    """Each failure that the audit did not foresee becomes one of its defects."""
    site = next(site for site in audit.walk.build_sites if site.service.name == result.service)
    for failure in (each for each in result.failures if each.is_news):
        at = failure.location or Location(site.pipeline.location.path)
        first, *quoted = failure.detail.split("\n")
        defect = f"{failure.subject} {failure.check}? No, {first}" + (f": {' | '.join(quoted)}" if quoted else "")
        if failure.may_follow:
            defect += f" (this may only follow from {failure.may_follow})"
        loss = Loss(_RULES.get(failure.about, "check-fails"), at, defect, failure.edit or "mend what the output names")
        moment = Moment.BUILD_STOPS if failure.about is About.STEP else Moment.AT_START
        pipeline = site.pipeline.name
        need = Need(
            failure.subject, Kind.RESOURCE, at, (loss,), Demand.REQUIRED, pipeline, site.service, site.artifact, moment
        )
        route = Route(need, Verdict.BROKEN, [pipeline])
        audit.routes.append(route)
        audit.defects.append(Defect(loss, [route]))
