"""The facts of one hunt, for a pull request or an escalation."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from pathway.audit import Audit, record
from pathway.hunt.hypotheses import hypotheses
from pathway.hunt.origin import Origin, Origins
from pathway.hunt.status import hunt_facts
from pathway.ledger.events import Fixed, Verified
from pathway.ledger.history import History
from pathway.model.findings import Verdict
from pathway.model.masking import printable
from pathway.model.trail import losses
from pathway.rules.catalogue import catalogue

GUARD = "pathway audit --base origin/main"
_SILENT = {
    "checkout": "It works on the machine where it was written, and no check ran on a fresh clone.",
    "context": "Docker does not say which files it leaves out, and a build outside Docker has them all.",
    "variable scope": "An unset variable expands to an empty text, so every step still succeeds.",
    "build wiring": "Each file is right by itself, and nothing compares one with the next.",
    "bundler": "The bundler succeeds without the value, which is missed only when the code runs in a browser.",
    "missing file": "The file is there on a workstation, and is missed only where it is first used.",
    "dependency": "A workstation has every dependency installed.",
    "network": "The process starts cleanly, and only a request from outside the container shows the fault.",
    "runtime configuration": "The image builds cleanly, and the descriptor is not read until the container starts.",
    "leak": "A leak breaks nothing, so no test fails.",
}


def _defect(
    rule: str,
    location: str,
    text: str,
    subjects: list[str],
    *,
    evidence: str,
    confidence: str,
    origin: Origin,
    remedy: str,
    state: str,
) -> dict[str, Any]:
    known = catalogue()[rule if rule in catalogue() else "undecided"]
    return {
        "location": location,
        "subjects": subjects,
        "defect": printable(text),
        "rule": rule,
        "category": known.category,
        "mechanism": known.why,
        "evidence": evidence,
        "confidence": confidence,
        "introduced_in": origin.commit,
        "introduction_known": origin.known,
        "why_uncaught": _SILENT.get(known.category, ""),
        "remedy": printable(remedy),
        "state": state,
    }


def report(audit: Audit, history: History, symptom: str) -> dict[str, Any]:
    origins = Origins(audit)
    observed = {
        o["subject"] for event in history.of(Verified, symptom) for o in event.observations if o["passed"] is False
    }

    def confidence(subjects: list[str]) -> str:
        return "observed" if observed & set(subjects) else "proven from files"

    defects = [
        _defect(
            e.rule,
            f"{e.path}:{e.line}",
            e.defect,
            e.subjects,
            evidence=e.evidence,
            confidence=confidence(e.subjects),
            origin=origins.of(e.rule, e.subjects, e.commit),
            remedy=e.remedy,
            state="repaired",
        )
        for e in history.of(Fixed, symptom)
    ]
    current = [(d.loss, d.subjects, confidence(d.subjects)) for d in audit.defects]
    current += [
        (loss, [r.subject], "suspected")
        for r in audit.routes
        if r.verdict in (Verdict.UNVERIFIED, Verdict.SUSPECT)
        for loss in losses(r.trail)
    ]
    defects += [
        _defect(
            loss.rule,
            str(loss.location),
            loss.defect,
            subjects,
            evidence=audit.evidence(loss.location),
            confidence=sure,
            origin=origins.of(loss.rule, subjects, "HEAD"),
            remedy=loss.remedy,
            state="open",
        )
        for loss, subjects, sure in current
    ]
    written = record.record(audit, history)
    return {
        "symptom": symptom,
        "defects": defects,
        "hunts": [hunt_facts(hunt) for hunt in history.hunts if hunt.symptom == symptom],
        "hypotheses": [asdict(hypothesis) for hypothesis in hypotheses(history, symptom)],
        "guard": GUARD,
        "record": written,
    }
