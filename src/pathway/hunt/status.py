"""Where each hunt stands, what has cost the most, and what was never looked at."""

from __future__ import annotations

from dataclasses import asdict
from enum import StrEnum
from typing import Any

from pathway.audit import Audit, price
from pathway.hunt.hypotheses import hypotheses
from pathway.ledger.events import Audited, Ending, Verified
from pathway.ledger.history import Cycle, History, Hunt
from pathway.model.findings import Verdict
from pathway.model.trail import Hop, Stage
from pathway.rules.catalogue import catalogue
from pathway.verify import receipt
from pathway.verify.recipe import image_of

# The stages that a pipeline can have, each with the lowest rung that passes through it.
COVERED = {
    "ci": ((Stage.CHECKOUT, Stage.CI, Stage.BUILD_CALL), price.Rung.JOB),
    "context": ((Stage.CONTEXT,), price.Rung.IMAGE),
    "dockerfile": ((Stage.DOCKERFILE,), price.Rung.IMAGE),
    "bundler": ((Stage.BUNDLER,), price.Rung.BUNDLE),
    "runtime": ((Stage.RUNTIME,), price.Rung.CONTAINER),
}


class Looked(StrEnum):
    NEVER = "never looked at"
    AUDITED = "audited"
    OBSERVED = "observed"
    DEPLOYED = "deployed"


def cycle_facts(cycle: Cycle, previous: Cycle | None) -> dict[str, Any]:
    intent = cycle.intent
    same = previous is not None and intent.inputs and intent.inputs == previous.intent.inputs
    edits = f", with edits to {', '.join(intent.uncommitted[:4])}" if intent.uncommitted else ""
    change = (
        "the same inputs again" if same else f"commit {intent.commit[:7]}{edits}" if intent.commit else intent.change
    )
    return {
        "id": cycle.id,
        "at": intent.at,
        "change": change,
        "hypothesis": intent.hypothesis,
        "forced": intent.forced,
        "result": cycle.result,
        "category": cycle.category,
        "reason": cycle.outcome.reason if cycle.outcome else "",
        "seconds": cycle.seconds,
    }


def hunt_facts(hunt: Hunt) -> dict[str, Any]:
    cycles = [cycle_facts(cycle, previous) for cycle, previous in zip(hunt.cycles, [None, *hunt.cycles], strict=False)]
    return {
        "target": hunt.target,
        "cycles_spent": len(cycles),
        "alarm": hunt.alarm,
        "closed": hunt.closed,
        "escalated": bool(hunt.escalations),
        "cycles": cycles,
    }


def _stages_over_time(history: History, symptom: str) -> dict[str, list[str]]:
    audits = [event.stages for event in history.of(Audited, symptom)]
    changes = [stages for stages, before in zip(audits, [None, *audits], strict=False) if stages != before][-12:]
    return {
        stage: [stages.get(stage, "") for stages in changes]
        for stage in Stage
        if any(stage in stages for stages in changes)
    }


def _failures(history: History, cycle_seconds: float) -> list[dict[str, Any]]:
    groups: dict[str, list[float]] = {}
    for cycle in (cycle for cycle in history.cycles if cycle.result is Ending.FAILURE):
        groups.setdefault(cycle.category, []).append((cycle.seconds or cycle_seconds) / 60)
    ranked = sorted(groups.items(), key=lambda group: (-sum(group[1]), -len(group[1])))
    return [
        {"category": category, "count": len(minutes), "minutes_lost": round(sum(minutes), 1)}
        for category, minutes in ranked
    ]


def _coverage(audit: Audit, history: History, inputs: str) -> list[dict[str, Any]]:
    """Only what was done with the files as they are now counts."""
    rows = []
    sites = audit.walk.build_sites
    for service, pipeline in dict.fromkeys(
        (s.service.name, s.pipeline) for s in sites if s.artifact.shipped and audit.service in ("", s.service.name)
    ):
        routes = [
            r
            for r in audit.routes
            if r.service == service and pipeline.name in r.pipelines and (r.verdict is Verdict.OK or r.is_lost)
        ]
        walked = {
            step.stage if isinstance(step, Hop) else catalogue()[step.rule].stage
            for route in routes
            for step in route.trail
        }
        walked |= {Stage.RUNTIME} if any(route.need.running for route in routes) else set()
        image = image_of(audit, service)
        walked |= {Stage.CI} if pipeline.in_ci else set()
        walked |= {Stage.CONTEXT, Stage.DOCKERFILE} if image else set()
        is_verified_one = image is None or image.site.pipeline is pipeline
        rungs = [
            price.Rung[e.rung.upper()]
            for e in history.of(Verified)
            if e.service == service and is_verified_one and receipt.is_fresh(audit, e)
        ]
        deployed = is_verified_one and any(
            c.result is Ending.SUCCESS and c.intent.service == service and c.intent.inputs.startswith(inputs)
            for c in history.cycles
        )
        has = {"ci": pipeline.in_ci, "bundler": any(b.site.service.name == service for b in audit.walk.bundles)}
        stages = {
            name: Looked.DEPLOYED
            if deployed
            else Looked.OBSERVED
            if rungs and max(rungs) >= rung
            else Looked.AUDITED
            if walked & set(members)
            else Looked.NEVER
            for name, (members, rung) in COVERED.items()
            if has.get(name, image is not None)
        }
        rows.append({"service": service, "pipeline": pipeline.name, "stages": stages, "verifiable": is_verified_one})
    return rows


def _next_check(audit: Audit, coverage: list[dict[str, Any]]) -> str:
    if audit.defects:
        return "pathway fix"
    gaps = [
        (COVERED[name][1], row["service"])
        for row in coverage
        if row["verifiable"]
        for name, state in row["stages"].items()
        if state in (Looked.AUDITED, Looked.NEVER)
    ]
    if not gaps:
        return (
            ""
            if all(
                state is Looked.DEPLOYED for row in coverage if row["verifiable"] for state in row["stages"].values()
            )
            else "pathway deploy"
        )
    rung, service = min(gaps)
    return (
        f"pathway verify --service {service} --rung {max(rung, price.Rung.IMAGE) if image_of(audit, service) else rung}"
    )


def status(audit: Audit, history: History, inputs: str, only: str | None) -> dict[str, Any]:
    symptoms = dict.fromkeys(
        event.symptom for event in history.events if event.symptom and only in (None, event.symptom)
    )
    coverage = _coverage(audit, history, inputs)
    return {
        "symptoms": [
            {
                "symptom": symptom,
                "hunts": [hunt_facts(hunt) for hunt in history.hunts if hunt.symptom == symptom],
                "hypotheses": [asdict(hypothesis) for hypothesis in hypotheses(history, symptom)],
                "stages": _stages_over_time(history, symptom),
            }
            for symptom in symptoms
        ],
        "failures": _failures(history, price.price(audit, history).seconds),
        "coverage": coverage,
        "next_check": _next_check(audit, coverage),
    }
