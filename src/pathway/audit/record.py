"""The record: an audit, and what the ledger adds to it, as one JSON object."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from pathway.audit import price
from pathway.audit.complaints import Complaint
from pathway.audit.coverage import coverage
from pathway.audit.result import Audit
from pathway.ledger.events import Audited, Fixed, Verified
from pathway.ledger.history import DEFAULT_SYMPTOM, History
from pathway.ledger.log import Ledger
from pathway.ledger.store import now
from pathway.model.findings import Defect, Entry, Route, Verdict
from pathway.model.masking import printable
from pathway.model.trail import Hop
from pathway.project import git
from pathway.rules.catalogue import catalogue
from pathway.rules.failures import Known

SCHEMA_VERSION = 1


def mark_reverted(audit: Audit, history: History) -> None:
    """A defect that a proven fix once removed is back."""
    proven = {(event.rule, event.path, subject) for event in history.of(Fixed) for subject in event.subjects}
    for defect in audit.defects:
        path = defect.loss.location.path
        if any((defect.loss.rule, path, subject) in proven for subject in defect.subjects):
            fixed_at = next(e.commit for e in reversed(history.of(Fixed)) if e.path == path)
            changed = git.text(
                audit.project.root, "diff", "--name-only", "--no-ext-diff", "--no-textconv", "HEAD", "--", path
            )
            commit = (
                git.text(audit.project.root, "log", "-1", "--format=%h", f"{fixed_at}..HEAD", "--", path)
                if fixed_at
                else ""
            )
            defect.reverted_in = f"commit {commit}" if commit and not changed else "an uncommitted change"


def rows(route: Route, defects: dict[object, Defect]) -> Iterator[dict[str, Any]]:
    for step in route.trail:
        shared = {"subject": printable(route.subject), "service": route.service, "pipeline": ", ".join(route.pipelines)}
        if isinstance(step, Hop):
            check = f"{shared['subject']}: {printable(step.note)}?"
            yield {
                "stage": step.stage,
                "location": str(step.location),
                "static_check": check,
                "verdict": "ok",
                "defect": "",
                **shared,
                "rule": "",
            }
            continue
        rule, defect = catalogue()[step.rule], defects.get(step.identity)
        yield {
            "stage": rule.stage,
            "location": str(step.location),
            "static_check": rule.check,
            "verdict": "broken",
            "defect": printable(defect.summary if defect else step.defect),
            **shared,
            "rule": step.rule,
            "remedy": printable(step.remedy),
            "fix": "none" if not step.edits else "safe" if step.safe else "unsafe",
        }


def _entry(entry: Entry, text: str, remedy: str) -> dict[str, str]:
    shared = {
        "rule": entry.rule,
        "location": str(entry.location),
        "subject": printable(entry.subject),
        "service": entry.service,
    }
    return {**shared, "pipeline": entry.pipeline, text: printable(entry.text), remedy: printable(entry.remedy)}


def _suspect(audit: Audit, suspect: Defect) -> Iterator[dict[str, Any]]:
    """For each subject and place, an unverified entry that also has the fields of a broken row."""
    seen = set()
    for route in suspect.routes:
        trail = list(rows(route, {}))
        places = map(str, (suspect.loss.location, *suspect.also_at))
        own = {(suspect.loss.rule, place) for place in places}
        for row in (row for row in trail if (row["rule"], row["location"]) in own):
            if (row["location"], row["subject"]) not in seen:
                seen.add((row["location"], row["subject"]))
                steps = [{key: step[key] for key in ("stage", "location", "static_check")} for step in trail]
                yield {key: text for key, text in row.items() if key != "verdict"} | {
                    "suspect": True,
                    "reason": printable(f"{row['defect']}; but {route.suspicion}"),
                    "settle": "run `pathway verify`",
                    "trail": steps,
                    **({"in_base": suspect in audit.old_suspects} if audit.base else {}),
                }


def _places(defects: list[Defect]) -> set[str]:
    return {f"{at}{defect.loss.rule}" for defect in defects for at in (defect.loss.location, *defect.also_at)}


def _line(defect: Defect, text: str) -> str:
    return printable(f"{defect.loss.location}: {text}")


def _log(audit: Audit, complaints: Sequence[Complaint]) -> list[dict[str, Any]]:
    return [
        {
            "kind": complaint.kind,
            "subject": printable(complaint.subject),
            "line": complaint.line,
            "explained_by": [str(defect.loss.location) for defect in audit.causes_of(complaint)],
            **({"named_at": list(map(str, places))} if (places := audit.places_naming(complaint)) else {}),
        }
        for complaint in complaints
    ]


def _known(error: Known) -> dict[str, Any]:
    line = error.position + 1
    return {"name": error.name, "whose": error.whose, "line": line, "cause": printable(error.cause), "edit": error.edit}


def record(audit: Audit, history: History) -> dict[str, Any]:
    symptom = audit.symptom or DEFAULT_SYMPTOM
    cost, hunt = price.price(audit, history), history.latest_hunt(symptom)
    rungs = [chosen[0] for name in audit.services if (chosen := price.cheapest_rung(audit, history, name))]
    defects: dict[object, Defect] = {defect.loss.identity: defect for defect in (*audit.old_defects, *audit.defects)}
    old = _places(audit.old_defects) - _places(audit.defects)
    shown = [
        row for route in audit.routes if route.verdict in (Verdict.OK, Verdict.BROKEN) for row in rows(route, defects)
    ]
    distinct = list({tuple(row.values()): row for row in shown}.values())
    applied = [f"{event.path}: {event.remedy}" for event in history.of(Fixed, symptom)]
    verifications = history.of(Verified, symptom)
    failed = [event for event in verifications if event.has_failed]
    return {
        "schema_version": SCHEMA_VERSION,
        "symptom": symptom,
        "audited_at": now()[:19] + "Z",
        "verification_cost": {
            "cycle": cost.cycle,
            "duration": cost.duration,
            "cheapest_faithful_artifact": f"local {max(rungs)}" if rungs else "none",
            "remote_env_uniquely_provides": price.remote_only(audit),
            "bug_depends_on_remote_env": price.depends_on_remote(audit),
        },
        "pathway": [row | {"in_base": row["location"] + row["rule"] in old} if audit.base else row for row in distinct],
        "defects_found": [_line(defect, defect.summary) for defect in audit.defects],
        "fix_batch": [_line(defect, defect.loss.remedy) for defect in audit.defects] or applied,
        "cheap_verification": verifications[-1].summary if verifications else "",
        "observations": {
            "before": failed[-1].observations if failed else [],
            "after": verifications[-1].observations if verifications and not verifications[-1].has_failed else [],
        },
        "expensive_cycles_spent": len(hunt.cycles),
        "escalated": bool(hunt.escalations),
        "unverified": [
            *(row for each in (*audit.suspects, *audit.old_suspects) for row in _suspect(audit, each)),
            *(_entry(entry, "reason", "settle") for entry in audit.unverified),
        ],
        "disproved": [_entry(entry, "finding", "reason") for entry in audit.disproved],
        "notes": [_entry(entry, "note", "advice") for entry in audit.notes],
        "suppressed": [_entry(entry, "finding", "reason") for entry in audit.suppressed],
        "pipelines": list(dict.fromkeys(pipeline.name for pipeline in audit.walk.pipelines)),
        "services": audit.services,
        "environments": {
            name: [pipeline for pipeline, own in audit.environments.of_pipeline.items() if name in own]
            for name in audit.environments.names
        },
        **({"change": {"lacks": audit.lacking, "to_set": audit.to_set}} if audit.base else {}),
        "coverage": coverage(audit),
        **({} if audit.complaints is None else {"log": _log(audit, audit.complaints)}),
        **({"known_error": _known(audit.known_error)} if audit.known_error else {}),
        "seconds_in": {name: round(seconds, 2) for name, seconds in audit.project.seconds_in.items()},
    }


def write(audit: Audit, ledger: Ledger, parts: dict[str, Any], *, carried: bool) -> dict[str, Any]:
    """Store the record with a command's own parts, and the audit's summary in the ledger."""
    ledger.append(_summary_event(audit, carried=carried))
    written = record(audit, History(ledger.events())) | parts
    ledger.store.write_record(written)
    return written


def _summary_event(audit: Audit, *, carried: bool) -> Audited:
    """What the ledger keeps of an audit, so that `status` can show each stage over time."""
    stages: dict[str, str] = {}
    for route in (route for route in audit.routes if route.verdict in (Verdict.OK, Verdict.BROKEN)):
        for step in route.trail:
            stage = step.stage if isinstance(step, Hop) else catalogue()[step.rule].stage
            stages[stage] = stages.get(stage, "ok") if isinstance(step, Hop) else "broken"
    return Audited(symptom=audit.symptom or DEFAULT_SYMPTOM, defects=len(audit.defects), stages=stages, carried=carried)
