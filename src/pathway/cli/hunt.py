"""`status`, `note`, `diff`, `bisect` and `report`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from pathway.audit import Audit, config
from pathway.cli import Exit
from pathway.cli.workspace import Workspace
from pathway.hunt import bisect as bisection
from pathway.hunt import compare, hypotheses, notes
from pathway.hunt import report as reporting
from pathway.hunt import status as standing
from pathway.ledger.events import Audited, Ending
from pathway.ledger.history import DEFAULT_SYMPTOM
from pathway.output import hunt_text, terminal
from pathway.output.report_markdown import report_markdown
from pathway.verify import inputs, run, selection


def _show(options: Namespace, facts: Any, lines: Iterable[terminal.Line]) -> None:
    if options.format == "json":
        terminal.show_json(facts)
    else:
        terminal.show(lines)


def status(options: Namespace) -> Exit:
    workspace = Workspace(options, pulls=True)
    audit = workspace.audit()
    facts = standing.status(
        audit, workspace.history(), inputs.project_hash(audit), options.symptom and workspace.symptom
    )
    _show(options, facts, hunt_text.status_lines(facts))
    return Exit.OK


def note(options: Namespace) -> Exit:
    workspace = Workspace(options, pulls=True)
    audit, symptom, ledger = workspace.audit(), workspace.symptom, workspace.ledger
    text, evidence = (workspace.without_values(audit, text) for text in (options.text, options.evidence))
    if options.cycle:
        notes.count_cycle(ledger, symptom, Ending(options.cycle), text, config.seconds(options.took))
        facts = standing.hunt_facts(workspace.history().latest_hunt(symptom))
        _show(
            options,
            facts,
            [
                [
                    f"Counted. {terminal.count(facts['cycles_spent'], 'cycle')} spent on “{symptom}”."
                    + " The alarm is raised." * facts["alarm"]
                ]
            ],
        )
        return Exit.OK
    if not options.fate and (warning := hypotheses.warning(workspace.history(), symptom, text)):
        terminal.say(warning)
    noted = notes.note(
        ledger, symptom, text, evidence=evidence, basis=options.basis or "inferred", fate=options.fate or ""
    )
    _show(options, asdict(noted), [[f"Noted {noted.id} ({noted.fate}) under “{symptom}”: {noted.text}"]])
    return Exit.OK


def diff(options: Namespace) -> Exit:
    rows = compare.differences(Workspace(options, carries_symptom=False).audit(), options.first, options.second)
    _show(options, {"differences": rows}, hunt_text.diff_lines(rows, options.first, options.second))
    return Exit.OK


def bisect(options: Namespace) -> Exit:
    workspace = Workspace(options, carries_symptom=False)
    with terminal.progress() as progress:

        def observed(audit: Audit) -> dict[tuple[str, str], str]:
            done = (
                run.verify(audit, run.Plan(workspace.history(), workspace.store, goes_on=False), service, progress)
                for service in selection.shipped_services(audit)
            )
            failing = (o for verification in done for o in verification.observations if o.passed is False)
            return {(o.check, o.subject): f"{o.subject} {o.check}: no" for o in failing}

        symptom = "" if workspace.symptom == DEFAULT_SYMPTOM else workspace.symptom
        problems = observed if options.verify else bisection.audit_problems
        facts = bisection.bisect(
            workspace.store.root, options.good, options.bad, symptom, workspace.service, problems, progress
        )
    _show(options, facts, hunt_text.bisect_lines(facts))
    return Exit.OK if facts["commit"] else Exit.FAILED


def report(options: Namespace) -> Exit:
    workspace = Workspace(options, pulls=True)
    # A success closes its symptom, and that hunt is the one that people then want written up.
    worked_on = [
        event.symptom for event in workspace.history().events if event.symptom and not isinstance(event, Audited)
    ]
    if workspace.symptom == DEFAULT_SYMPTOM and worked_on:
        workspace.symptom = worked_on[-1]
    facts = reporting.report(workspace.audit(), workspace.history(), workspace.symptom)
    if options.format == "json":
        terminal.show_json(facts)
    else:
        terminal.show_document(report_markdown(facts).splitlines())
    return Exit.OK
