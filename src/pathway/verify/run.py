"""Verifying services: choose each one's rung, climb it, and write the receipt."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from pathway.audit import Audit, price
from pathway.audit.price import Rung
from pathway.engine.products import Image
from pathway.ledger.events import Verified
from pathway.ledger.history import History
from pathway.ledger.log import Ledger
from pathway.ledger.store import Store, slug
from pathway.model.errors import PathwayError
from pathway.verify import batch, findings, inputs, local, receipt
from pathway.verify.observation import About, BuildFailed, Observation, of_start, of_step
from pathway.verify.recipe import composes_own, image_of
from pathway.verify.result import Outcome, Verification, outcome_of
from pathway.verify.session import Session, open_session

if TYPE_CHECKING:
    from docker import DockerClient

_SIDE_BY_SIDE = 4
_WORST_FIRST = (Outcome.FAILED, Outcome.NOT_PROVEN, Outcome.PROVEN)


@dataclass(frozen=True)
class Plan:
    """How to verify."""

    history: History
    store: Store
    rung: Rung | None = None
    repeat: int = 1
    seconds: float = 1200
    builder_flags: tuple[str, ...] = ()
    goes_on: bool = True  # past a failed instruction
    stop: threading.Event = field(default_factory=threading.Event)


def verify(audit: Audit, plan: Plan, service: str, progress: Callable[[str], None]) -> Verification:
    faithful, why = price.required_rung(audit, plan.history, service) or (Rung.BUNDLE, "")
    rung, why = (faithful, why) if plan.rung is None else (plan.rung, "it was asked for")
    result, started = Verification(service, rung, why, faithful), time.monotonic()
    for _ in range(plan.repeat):
        with open_session(audit, plan.store, service, plan.seconds, progress, plan.stop) as session:
            session.builder_flags = [flag.replace("{service}", slug(service)) for flag in plan.builder_flags]
            session.goes_on, observations = plan.goes_on, list[Observation]()
            try:
                observations.extend(_climb(session, result, is_asked_for=plan.rung is not None))
            except BuildFailed as failure:
                observations.append(failure.observation)
        image = image_of(audit, service)
        if image and price.can_start(image) and not any(o.about is About.START for o in observations):
            is_stopped = result.rung is Rung.CONTAINER
            observations.append(
                of_start(None, "it was not started" if is_stopped else "only the container rung starts it")
            )
        outcome = outcome_of(observations)
        if not result.runs or _WORST_FIRST.index(outcome) < _WORST_FIRST.index(result.outcome):
            result.observations = [findings.placed(audit, service, observation) for observation in observations]
            result.log, result.supplied = session.log, [*session.markers.made_up, *dict.fromkeys(session.supplied)]
            result.supplied += session.prebuilt
        result.passes, result.runs = result.passes + (outcome is Outcome.PROVEN), result.runs + 1
    result.seconds = time.monotonic() - started
    findings.compare(audit, result)
    return result


def verify_with_batch(
    audit: Audit, repaired: Audit | None, plan: Plan, service: str, progress: Callable[[str], None]
) -> Verification:
    """The files as they are come first, since the audit may be wrong. Its edits then show what lies behind."""
    has_edits = any(
        route.service == service for defect in audit.defects if defect.loss.edits for route in defect.routes
    )
    if repaired is None or not has_edits or service not in repaired.services:
        return verify(audit, plan, service, progress)
    result = verify(audit, replace(plan, goes_on=False), service, progress)
    if result.failures:
        behind = verify(repaired, replace(plan, repeat=1), service, lambda text: progress(f"with the batch, {text}"))
        moved = (batch.in_the_original(each, audit.project, repaired.project) for each in behind.observations)
        result.with_batch = [
            each for each in moved if not any(batch.is_same(each, f) and not each.passed for f in result.failures)
        ]
        result.seconds += behind.seconds
    return result


def side_by_side(
    services: list[str],
    plan: Plan,
    one: Callable[[str, Callable[[str], None]], Verification],
    progress: Callable[[str, str], None],
) -> list[Verification]:
    def reported(service: str) -> Verification:
        done = one(service, partial(progress, service))
        progress(service, done.verdict)
        return done

    with ThreadPoolExecutor(_SIDE_BY_SIDE) as pool:
        running = [pool.submit(reported, service) for service in services]
        try:
            wait(running)
        except KeyboardInterrupt:
            plan.stop.set()
            pool.shutdown(cancel_futures=True)
            raise
    return [each.result() for each in running]


def verify_and_record(
    audit: Audit,
    repaired: Audit | None,
    services: list[str],
    plan: Plan,
    ledger: Ledger,
    progress: Callable[[str, str], None],
    symptom: str,
) -> list[Verification]:
    # Hashed first, so that an edit made during the build is not taken as verified.
    whole, own = inputs.project_hash(audit), {service: inputs.own_hash(audit, [service]) for service in services}

    def one(service: str, report: Callable[[str], None]) -> Verification:
        done = verify_with_batch(audit, repaired, plan, service, report)
        if not plan.stop.is_set():
            receipt.write(ledger, Verified(**done.as_json(), symptom=symptom, inputs=whole, own_inputs=own[service]))
        return done

    return side_by_side(services, plan, one, progress)


def _climb(session: Session, result: Verification, *, is_asked_for: bool) -> Iterator[Observation]:
    image, bundle = image_of(session.audit, result.service), price.bundle_of(session.audit, result.service)
    if result.rung >= Rung.IMAGE:
        if image is None:
            raise PathwayError(f"{result.service} is not built into an image. Use --rung bundle or --rung job.")
        if client := session.docker:
            yield from _build_and_start(session, client, image, starts=result.rung is Rung.CONTAINER)
            return
        if is_asked_for:
            raise PathwayError(
                f"The {result.rung} rung needs Docker, and no Docker engine answers. Start one, or set DOCKER_HOST."
            )
        result.rung, result.why = Rung.BUNDLE, "no Docker engine answers, so only the bundle can be built"
        if bundle is None:
            result.why = "no Docker engine answers, and it has no bundle either"
            raise BuildFailed(of_step("docker build", None, "no Docker engine answers; start one, or set DOCKER_HOST"))
    if image is not None:
        stages = "the build context, the Dockerfile and the container"
        yield Observation(stages, "keep every value", None, "only the image rung passes through them", About.CHECK)
    if bundle is None:
        raise PathwayError(f"{result.service} has no bundler. Use --rung image or --rung container.")
    if result.rung is Rung.JOB and bundle.job is None:
        raise PathwayError(f"No CI job runs the bundler of {result.service} itself. Use --rung bundle or --rung image.")
    if result.rung is Rung.JOB and bundle.job and price.job_can_run(bundle):
        yield from local.run_job(session, bundle.job, bundle.job.steps[: bundle.step + 1])
        yield from local.observe_output(session, bundle, bundle.output)
        return
    if result.rung is Rung.JOB:
        result.rung, result.why = Rung.BUNDLE, "the step that builds also deploys, so only its build command is run"
    yield from local.build_bundle(session, bundle)


def _build_too(session: Session, client: DockerClient, image: Image) -> Iterator[Observation]:
    """In a copy of its own, without what CI's steps have made."""
    from pathway.verify import image as images
    from pathway.verify import onward

    apart = copy(session)
    apart.scratch = session.scratch / "second"
    apart.scratch.mkdir()
    flags, env, _ = images.prepare(apart, image)
    for observation in onward.build(apart, image, [*flags, *images.platform_flags(client, image)], env).observations:
        yield observation._replace(subject=f"{observation.subject} as in {image.call.location.path}")


def _build_and_start(session: Session, client: DockerClient, image: Image, *, starts: bool) -> Iterator[Observation]:
    from pathway.verify import container, onward
    from pathway.verify import image as images

    flags, env, earlier = images.prepare(session, image)
    yield from earlier
    tag, observations, skipped = onward.build(session, image, [*flags, *images.platform_flags(client, image)], env)
    yield from observations
    if tag and not skipped:
        yield from images.observe(session, client, image, tag)
        if other := composes_own(session.audit, image):
            yield from _build_too(session, client, other)
    for observation in container.observe(session, client, image, tag) if tag and starts else ():
        if not skipped or observation.passed is not False:
            yield observation
        elif not (onward.follows_plainly(skipped, observation) or onward.repeats(observations, observation)):
            yield observation._replace(may_follow=max(each.location for each in skipped))
