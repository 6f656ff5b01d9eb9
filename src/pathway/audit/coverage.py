"""What an audit proved, and what it did not follow. Every need and every step is counted once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import Any, NamedTuple

from pathway.audit.result import Audit
from pathway.engine.place import Step
from pathway.model.findings import Excuse, Route, Verdict
from pathway.model.need import Kind


class Proof(StrEnum):
    PROVEN = "proven"
    BROKEN = "broken"
    PARTLY = "partly"  # something in it is unverified, or is not followed
    NONE = "none"  # the service has no such part, or nothing in the project shows it


def _counted_as(route: Route) -> Verdict:
    return Verdict.UNVERIFIED if route.verdict is Verdict.SUSPECT else route.verdict


class Part(NamedTuple):
    """A service's build, its start, its variables or its ports."""

    routes: list[Route]
    steps: list[Step]

    def subjects(self, verdict: Verdict) -> list[str]:
        return list(dict.fromkeys(route.subject for route in self.routes if _counted_as(route) is verdict))

    @property
    def gaps(self) -> list[Step]:
        return list({(step.location, step.name): step for step in self.steps if step.gap}.values())

    @property
    def proof(self) -> Proof:
        if self.subjects(Verdict.BROKEN):
            return Proof.BROKEN
        is_accepted = any(route.reason is Excuse.SUPPRESSED for route in self.routes)
        if self.gaps or is_accepted or self.subjects(Verdict.UNVERIFIED):
            return Proof.PARTLY
        return Proof.PROVEN if self.steps or self.subjects(Verdict.OK) else Proof.NONE


class Covered(NamedTuple):
    service: str
    build: Part
    start: Part
    variables: Part
    ports: Part

    @property
    def parts(self) -> dict[str, Part]:
        return {"build": self.build, "start": self.start, "variables": self.variables, "ports": self.ports}


def shipped_services(audit: Audit) -> list[Covered]:
    shipped = {site.service.name for site in audit.walk.build_sites if site.artifact.shipped}
    routes: dict[str, list[Route]] = {name: [] for name in audit.services if name in shipped}
    steps: dict[str, list[Step]] = {name: [] for name in routes}
    for route in audit.routes:
        routes.get(route.service, []).append(route)
    built = {site.artifact for site in audit.walk.build_sites}
    for step in audit.walk.steps:
        if step.place.artifact.shipped and (step.place.artifact in built or step.place.running):
            steps.get(step.place.service.name, []).append(step)
    return [_covered(name, routes[name], steps[name]) for name in routes]


def _covered(service: str, routes: list[Route], steps: list[Step]) -> Covered:
    def phase(running: bool) -> Part:
        others = (route for route in routes if route.need.kind not in (Kind.VARIABLE, Kind.PORT))
        own_steps = [step for step in steps if step.place.running is running]
        return Part([route for route in others if route.need.running is running], own_steps)

    def carried(kind: Kind) -> Part:
        """What is not followed may read more variables, or open other ports, than those that were seen."""
        own = [route for route in routes if route.need.kind is kind]
        phases = {route.need.running for route in own if route.verdict is not Verdict.UNNEEDED}
        if phases:
            phases.add(True)
        return Part(own, [step for step in steps if step.gap and step.place.running in phases])

    return Covered(service, phase(False), phase(True), carried(Kind.VARIABLE), carried(Kind.PORT))


def _gaps(steps: Iterable[Step]) -> list[dict[str, str]]:
    return [{"location": str(step.location), "step": step.name, "reason": step.gap} for step in steps]


def coverage(audit: Audit) -> dict[str, Any]:
    """The record's `coverage`."""
    routes = [route for route in audit.accounted if audit.service in ("", route.service)]
    verdicts = Counter(map(_counted_as, routes))
    excuses = Counter(str(route.reason) for route in routes if route.verdict is Verdict.UNNEEDED)
    steps = {
        (step.location, step.name): step
        for step in sorted(audit.walk.steps, key=lambda step: bool(step.gap))
        if step.place.artifact.shipped and audit.service in ("", step.place.service.name)
    }
    gaps = sorted((step for step in steps.values() if step.gap), key=lambda step: step.location)
    return {
        "needs": {
            "total": len(routes),
            **{str(verdict): verdicts[verdict] for verdict in (Verdict.OK, Verdict.BROKEN, Verdict.UNVERIFIED)},
            "not_needed": dict(excuses),
        },
        "steps": {"total": len(steps), "followed": len(steps) - len(gaps), "not_followed": _gaps(gaps)},
        "services": [
            {"service": covered.service} | {name: _part(part) for name, part in covered.parts.items()}
            for covered in shipped_services(audit)
        ],
    }


def _part(part: Part) -> dict[str, Any]:
    verdicts = (Verdict.OK, Verdict.BROKEN, Verdict.UNVERIFIED)
    listed = {str(verdict): part.subjects(verdict) for verdict in verdicts}
    return {"proof": part.proof, **listed, "not_followed": _gaps(part.gaps)}
