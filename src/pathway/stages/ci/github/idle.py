"""Triggers under which a workflow does nothing, and steps that ship under none."""

from __future__ import annotations

from collections.abc import Mapping

from pathway.formats.document import Node
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.stages.ci.github.scope import Scope
from pathway.stages.ci.github.triggers import Trigger


def report_switched_off(scope: Scope) -> None:
    """One step that no trigger reaches may be a leftover. Where that goes for all that ship, the workflow is idle."""
    is_idle = sum(count for *_, count in scope.run.switched_off) >= scope.site.pipeline.shipments
    for subject, loss, _ in scope.run.switched_off:
        if is_idle:
            scope.wiring.broken(subject, Kind.RESOURCE, loss)
        elif subject.startswith("github.ref") or "github.ref" in scope.site.project.line(loss.location):
            scope.wiring.broken(subject, Kind.RESOURCE, loss._replace(guess="it may be a leftover"))
        else:
            scope.wiring.note(loss.rule, loss.location, subject, loss.defect, loss.remedy)


def check_events(scope: Scope, root: Node, runs: Mapping[str, set[Trigger]]) -> None:
    """`runs` has, for each job, the triggers under which it runs."""
    served = {trigger.event for triggers in runs.values() for trigger in triggers}
    if not served or len(runs) != len(root["jobs"].mapping):
        return
    for event, node in root["on"].mapping.items():
        if event not in (*served, "workflow_call", "pull_request"):  # which is often left from a template
            defect, remedy = f"on {event}, every job is skipped", "let a job's condition allow it, or take it out"
            loss = Loss("condition-never-true", node.heading, defect, remedy, guess="it may be a leftover")
            scope.wiring.broken(event, Kind.RESOURCE, loss)
