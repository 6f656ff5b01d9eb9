"""The gates that need no target and no credentials."""

from __future__ import annotations

import shlex

from pathway.audit import Audit, price
from pathway.audit.price import Rung
from pathway.deploy.decision import Wanted
from pathway.deploy.target import Check
from pathway.ledger.history import Cycle, History, Hunt
from pathway.ledger.store import Store
from pathway.model.findings import Entry
from pathway.verify import receipt


def _gate(name: str, problem: str, headline: str) -> Check:
    return Check(name, not problem, problem, headline=headline if problem else "")


def local_gates(audit: Audit, history: History, store: Store, services: list[str]) -> list[Check]:
    reverted = [f"{each.loss.location}, in {each.reverted_in}" for each in audit.defects if each.reverted_in]
    unreadable = [str(entry.location) for entry in audit.unreadable]
    broken = (
        f"{len(audit.defects)} to repair; run `pathway fix`"
        if audit.defects
        else f"{unreadable[0]} cannot be read"
        if unreadable
        else ""
    )
    stale = "; ".join(filter(None, (_receipt_problem(audit, history, store, service) for service in services)))
    fresh = "the receipt is fresh"
    receipts = filter(None, (receipt.read(store, service) for service in services))
    unproven = [each.service for each in receipts if not each.passed and not stale]
    caveat = Check("every service is proven", None, f"{', '.join(unproven)} was built, but is not proven")
    return [
        _gate("the audit is clean", broken, "the audit is not clean"),
        _gate(fresh, stale, "there is no fresh receipt")
        if services
        else Check(fresh, None, "no build was found here, so nothing was verified"),
        _gate("no proven fix was reverted", "; ".join(reverted), "a proven fix was reverted"),
        *([caveat] if unproven else []),
    ]


def repeat_gate(cycles: list[Cycle], wanted: Wanted, hypothesis: str) -> Check:
    name, same = "these inputs have not already failed", [c for c in cycles if wanted.would_repeat(c.intent)]
    if hypothesis or not same or not (same[-1].outcome and same[-1].outcome.lasting):
        return Check(name, True)
    advice = "change them, or say what else changed with --hypothesis"
    problem = f"cycle {same[-1].id} failed with them ({same[-1].category}); {advice}"
    return _gate(name, problem, "these inputs have already failed")


def _receipt_problem(audit: Audit, history: History, store: Store, service: str) -> str:
    found, required = receipt.read(store, service), price.required_rung(audit, history, service)
    if required is None:
        built = ", ".join(dict.fromkeys(site.service.name for site in audit.walk.build_sites)) or "none"
        return f"no build of {service} was found (found: {built}); give it a `dockerfile` or a `build` in pathway.yaml"
    command = f"pathway verify --service {shlex.quote(service)}"
    if found is None or not receipt.is_fresh(audit, found):
        return f"{service} has {'changed since it was verified' if found else 'none'}; run `{command}`"
    if found.has_failed:
        return f"{service} failed its verification"
    if not found.passed and not any(row["passed"] for row in found.observations):
        return f"nothing of {service} is proven; see to what `{command}` asks for"
    if Rung[found.rung.upper()] < required[0]:
        return f"{service} was verified only as a {found.rung}; run `{command} --rung {required[0]}`"
    return ""


def open_questions(audit: Audit, store: Store, checks: list[Check]) -> list[Entry]:
    """The unverified entries that neither a verification nor a check of the target has settled."""
    settled = {subject for check in checks if check.passed for subject in check.settles}
    receipts = filter(None, (receipt.read(store, service) for service in audit.services))
    observed = {(r.service, subject) for r in receipts if receipt.is_fresh(audit, r) for subject in r.settled}
    return [e for e in audit.unverified if e.subject not in settled and (e.service, e.subject) not in observed]


def alarm_gate(hunt: Hunt, others_pass: bool, questions: list[Entry], hypothesis: str) -> tuple[Check, bool]:
    """The gate, and whether it is time to escalate."""
    name = "the alarm is not raised"
    if not hunt.alarm:
        return Check(name, True), False
    exhausted = others_pass and (not questions or bool(hypothesis))
    escalate = exhausted and not any(event.at > hunt.cycles[-1].intent.at for event in hunt.escalations)
    raised, spent = "the alarm is raised", f"{len(hunt.cycles)} cycles have failed"
    if hypothesis:
        return Check(name, True, "this cycle tests a hypothesis, so it may go ahead", headline=raised), escalate
    if not others_pass:
        return _gate(name, f"{spent}; see to the gates above first", raised), False
    if questions:
        subjects = ", ".join(dict.fromkeys(entry.subject for entry in questions))
        problem = f"{spent}, so what is unverified now counts as open: {subjects}. Settle it, or pass --hypothesis"
        return _gate(name, problem, raised), False
    problem = f"{spent} and the files show nothing more; a further cycle needs --hypothesis TEXT"
    return _gate(name, problem, raised), escalate
