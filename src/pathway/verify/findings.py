"""Holding what a verification showed against the audit, and making findings of its failures."""

from __future__ import annotations

from pathway.audit import Audit
from pathway.audit.complaints import complaints
from pathway.audit.judge import seen_to_fail
from pathway.audit.price import Rung
from pathway.model.findings import Defect, Route, Verdict
from pathway.model.location import Location
from pathway.model.need import Demand, Kind, Moment, Need
from pathway.model.trail import Loss, losses
from pathway.rules import failures
from pathway.verify.observation import About, Observation
from pathway.verify.recipe import descriptors_of, image_of
from pathway.verify.result import Verification

_RULES = {About.STEP: "build-fails", About.START: "start-fails"}


def _foresees(route: Route, failure: Observation) -> bool:
    loss = losses(route.trail)[0]
    is_same_step = failure.location in (loss.location, route.need.location) and route.need.kind is not Kind.VARIABLE
    is_named = any(each.is_about(route) for each in complaints(failure.detail.split("\n")))
    return route.subject == failure.subject or is_same_step or is_named


def placed(audit: Audit, service: str, observation: Observation) -> Observation:
    """A failure, with the place to edit and the edit: the audit's own where it foresaw this."""
    if observation.passed is not False:
        return observation
    routes = [route for route in audit.routes if route.service == service]
    if foreseen := next((route for route in routes if route.is_lost and _foresees(route, observation)), None):
        loss = losses(foreseen.trail)[0]
        return observation._replace(location=loss.location, edit=loss.remedy)
    used_at = next((route.need.location for route in routes if route.subject == observation.subject), None)
    known = failures.recognise(observation.detail.split("\n"), [failures.Whose.PROJECT])
    edit = f"{known.cause}: {known.edit}" if known else ""
    return observation._replace(location=observation.location or used_at, is_news=True, edit=edit)


def _observed(audit: Audit, result: Verification, route: Route) -> bool | None:
    """Whether the real build has what the route needs. None where it did not pass that way."""
    image, need = image_of(audit, result.service), route.need
    if route.is_lost and any(_foresees(route, each) for each in result.observations if each.passed is False):
        return False
    own = [each.passed for each in result.observations if each.subject == route.subject and each.passed is not None]
    if image is None or result.rung < min(result.faithful_rung, Rung.IMAGE):
        return all(own) if own and image is None else None
    described = descriptors_of(audit, image)[0]
    is_in_this_recipe = (
        described.pipeline if described and need.running else image.site.pipeline.name
    ) in route.pipelines
    if not is_in_this_recipe:
        return None
    if own:
        return all(own)
    if need.fatal:
        in_image = any(need.artifact is each.site.artifact for each in audit.walk.images)
        steps = [each.passed for each in result.observations if each.about is About.STEP]
        return (in_image and bool(steps) and all(steps) and route.subject not in result.supplied) or None
    stops_the_start = need.kind in (Kind.FILE, Kind.PROGRAM) or (
        need.kind is Kind.VARIABLE and need.demand is Demand.REQUIRED
    )
    is_started = result.passed and result.rung is Rung.CONTAINER and route.subject not in result.supplied
    # A page's assets are asked for only by a browser, and a script may go on without a command.
    is_eager = not need.browser and not need.proviso
    return (need.running and stops_the_start and is_started and is_eager) or None


def compare(audit: Audit, result: Verification) -> None:
    routes = [route for route in audit.routes if route.service == result.service]
    for route in routes:
        observed = _observed(audit, result, route)
        if observed is None:
            continue
        if route.verdict is Verdict.UNVERIFIED:
            result.settled.append(route.subject)
        elif route.is_lost and observed:
            result.disproved.append(route.key)
            result.disagreements.append(f"The real build disproves the audit's finding about {route.subject}.")
        elif route.verdict is Verdict.SUSPECT:
            result.confirmed.append(route.key)
        elif (
            route.verdict is Verdict.OK
            and not observed
            and not any(r.subject == route.subject and r.is_lost for r in routes)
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
        route = seen_to_fail(need)
        audit.routes.append(route)
        audit.defects.append(Defect(loss, [route]))
