"""What one remote cycle costs, and which local artifact can stand in for it."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from pathway.audit.config import seconds
from pathway.audit.result import Audit
from pathway.engine.place import Making
from pathway.engine.products import Bundle, Image
from pathway.ledger.events import Fixed
from pathway.ledger.history import History
from pathway.model.findings import Verdict
from pathway.model.need import Kind
from pathway.model.trail import losses
from pathway.model.value import DERIVED, HOLE, SECRET

_ESTIMATE = 240.0


class Rung(IntEnum):
    BUNDLE = 0
    JOB = 1
    IMAGE = 2
    CONTAINER = 3

    def __str__(self) -> str:
        return self.name.lower()


class Price(NamedTuple):
    cycle: str
    seconds: float
    basis: str

    def times(self, cycles: int = 1) -> str:
        total = self.seconds * cycles
        return f"~{total / 60:.0f} min" if total >= 90 else f"~{max(total, 1):.0f} s"

    @property
    def duration(self) -> str:
        return f"{self.times()} ({self.basis})"


def price(audit: Audit, history: History) -> Price:
    declared = audit.config.root["cycle"]
    pipelines = sorted(audit.walk.pipelines, key=lambda pipeline: (not pipeline.in_ci, -len(set(pipeline.cycle))))
    steps = next((pipeline.cycle for pipeline in pipelines if pipeline.cycle), [Making.BUILD])
    made, rolled_out = ([step for step in steps if (step in set(Making)) is is_made] for is_made in (True, False))
    parts = [*(made or [Making.BUILD]), *(rolled_out or ["rollout"])]
    cycle = declared["description"].text or " + ".join(dict.fromkeys(parts))
    measured = sorted(cycle.seconds for cycle in history.cycles[-20:] if cycle.seconds)
    if measured:
        median = (measured[len(measured) // 2] + measured[~(len(measured) // 2)]) / 2
        return Price(cycle, median, f"measured: median of {len(measured)} cycle{'s' * (len(measured) > 1)}")
    if declared["duration"]:
        return Price(cycle, seconds(declared["duration"].text), "declared")
    return Price(cycle, _ESTIMATE, "estimated")


def cheapest_rung(audit: Audit, history: History, service: str) -> tuple[Rung, str] | None:
    """The lowest rung that passes through every stage in question, and why."""
    images = [image for image in audit.walk.images if image.site.service.name == service]
    if images:
        routes = [route for route in audit.routes if route.service == service and route.need.running]
        repaired = any(event.running and service in event.services for event in history.of(Fixed))
        if audit.config.service(service)["probes"]:
            return Rung.CONTAINER, "it has probes, which need a running container"
        if repaired or any(r.is_lost or r.subject in audit.named for r in routes):
            return Rung.CONTAINER, "what is in question happens when the container starts"
        return (
            Rung.IMAGE,
            "its pathways pass through the build context and the Dockerfile, which a local bundle would skip",
        )
    bundle = bundle_of(audit, service)
    if bundle is None:
        return None
    if bundle.job and len(bundle.job.steps) > 1:
        if job_can_run(bundle):
            return Rung.JOB, "its values pass between the steps of a CI job"
        return Rung.BUNDLE, "the step that builds also deploys, so only its build command is run"
    return Rung.BUNDLE, "only the build command stands between its values and the bundle"


def required_rung(audit: Audit, history: History, service: str) -> tuple[Rung, str] | None:
    """The rung that `verify` climbs and `deploy` asks for. None when nothing builds the service."""
    cheapest = cheapest_rung(audit, history, service)
    if cheapest is None or cheapest[0] is not Rung.IMAGE:
        return cheapest
    if any(can_start(image) for image in audit.walk.images if image.site.service.name == service):
        return Rung.CONTAINER, "it has a start command, and a built image says nothing about its start"
    alarmed = {cycle.intent.service for hunt in history.hunts if hunt.alarm for cycle in hunt.cycles}
    return (
        (Rung.CONTAINER, "the alarm is raised, which calls for the highest rung")
        if alarmed & {"", service}
        else cheapest
    )


def can_start(image: Image) -> bool:
    """A base image that serves nothing has a prompt as its command, which proves nothing."""
    described = any(container.command or container.entrypoint for container in image.containers)
    base = image.system.image
    return bool(image.entrypoint or image.command or described or (base and base.ports))


def bundle_of(audit: Audit, service: str) -> Bundle | None:
    """Of the bundles of one service, the one that goes to production."""
    bundles = [bundle for bundle in audit.walk.bundles if bundle.site.service.name == service]
    return max(bundles, key=lambda bundle: (bundle.site.artifact.shipped, bundle.site.pipeline.in_ci), default=None)


def job_can_run(bundle: Bundle) -> bool:
    """Whether the step that makes the bundle stays on this machine."""
    return any(not step.is_remote for step in bundle.job.steps[bundle.step :][:1]) if bundle.job else False


def remote_only(audit: Audit) -> list[str]:
    """What no local artifact has."""
    labels = (label.removeprefix(DERIVED) for route in audit.routes for label in HOLE.findall(route.need.text))
    stored = (label.replace(SECRET, "secrets.", 1) for label in labels if label.startswith((SECRET, "vars.")))
    found = [f"the value of {label}" for label in stored]
    found += [
        route.subject
        for route in audit.routes
        if route.verdict is Verdict.UNVERIFIED and route.need.kind is Kind.RESOURCE
    ]
    platforms = {container.platform for image in audit.walk.images for container in image.containers}
    found += [
        f"the network and permissions on {name}" for name in ("Kubernetes", "ECS", "Cloud Run") if name in platforms
    ]
    return list(dict.fromkeys(found))


def depends_on_remote(audit: Audit) -> bool:
    """Whether the symptom names something that only the remote environment can settle."""
    named = [route for route in audit.routes if route.subject in audit.named]
    return any(route.verdict is Verdict.UNVERIFIED for route in named) and not any(
        losses(route.trail) for route in named
    )
