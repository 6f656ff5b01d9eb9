"""`deploy`."""

from __future__ import annotations

from argparse import Namespace

from pathway.audit import config, price, record
from pathway.cli import Exit
from pathway.cli.workspace import Workspace
from pathway.deploy import gates, settings
from pathway.deploy.run import Deployment, Request
from pathway.hunt import hypotheses
from pathway.hunt.report import report
from pathway.ledger.events import Ending
from pathway.output import terminal
from pathway.output.deploy_text import deploy_lines
from pathway.output.report_markdown import report_markdown


def deploy(options: Namespace) -> Exit:
    workspace = Workspace(options, pulls=True)
    audit = workspace.audit()
    given = {key: value for key in settings.schema() if (value := getattr(options, key))}
    force, hypothesis = (workspace.without_values(audit, text or "") for text in (options.force, options.hypothesis))
    request = Request(
        workspace.symptom,
        given,
        options.once,
        options.image or "",
        force,
        hypothesis,
        options.abandon or "",
        config.seconds(options.interval),
    )
    if warning := hypotheses.warning(workspace.history(), workspace.symptom, hypothesis):
        terminal.say(warning)

    if audit.suspects:
        places = terminal.some(str(each.loss.location) for each in audit.suspects)
        terminal.say(f"No gate stops a suspect, and `pathway audit` has {len(audit.suspects)}: {places}.")

    def write_up() -> str:
        return report_markdown(report(audit, workspace.history(), workspace.symptom), attach_record=True)

    with terminal.progress() as progress:
        result = Deployment(request, audit, workspace.ledger, workspace.audit_everything, progress, write_up).run()
    audit.unverified = gates.open_questions(audit, workspace.store, result.gates)
    summary = {
        "target": result.target,
        "proposals": [dict(each.described) for each in result.proposals],
        "gates": [{"name": g.name, "passed": g.passed, "detail": g.detail} for g in result.gates],
        "change": result.inspection.change if result.inspection else "",
        "refused": result.refused,
        "alarm": result.hunt.alarm,
        "already_live": result.already_live,
        "resumed": result.resumed,
        "outcome": result.outcome.as_json() if result.outcome else None,
        "escalation_report": result.escalation,
        "rollback": result.intent.rollback if result.intent else "",
    }
    written = (
        workspace.write_record(audit, deploy=summary)
        if audit.walk.pipelines or result.target
        else record.record(audit, workspace.history()) | {"deploy": summary}
    )
    if options.format == "json":
        terminal.show_json(written)
    else:
        terminal.show(deploy_lines(result, price.price(audit, workspace.history()), once=options.once))
    if result.refused:
        return Exit.REFUSED
    return Exit.FAILED if result.outcome and result.outcome.result is not Ending.SUCCESS else Exit.OK
