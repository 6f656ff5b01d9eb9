"""Why it works there and not here: two git refs or two pipelines, by what reaches each consumer."""

from __future__ import annotations

from enum import StrEnum
from typing import Any, NamedTuple

from pathway.audit import Audit, audit
from pathway.audit.judge import Judge
from pathway.model.errors import PathwayError
from pathway.model.findings import Verdict
from pathway.model.masking import printable, withhold
from pathway.model.need import Kind
from pathway.model.trail import Hop, Stage, losses
from pathway.project import git
from pathway.project.revision import Revision


class State(StrEnum):
    """The worst comes first."""

    LOST = "lost"
    UNKNOWN = "unknown"
    ARRIVES = "arrives"
    UNUSED = "unused"


class Arrival(NamedTuple):
    state: State
    detail: str = ""
    value: str = ""  # compared, never shown
    at_start: bool = False


def _arrivals(result: Audit, pipeline: str | None) -> dict[tuple[str, str], Arrival]:
    judge, found = Judge(result.config, result.named, result.walk), dict[tuple[str, str], Arrival]()
    for need in result.walk.needs:
        route = (
            judge.route(need)
            if pipeline in (None, need.pipeline) and result.service in ("", need.service.name)
            else None
        )
        if route is None:
            continue
        lost = losses(need.trail)
        origin = next(
            (step.location.path for step in need.trail if isinstance(step, Hop) and step.stage is Stage.ORIGIN), ""
        )
        if route.verdict is Verdict.OK:
            arrival = Arrival(
                State.ARRIVES,
                f"from {origin}" if origin and need.kind is Kind.VARIABLE else "",
                need.text,
                need.running,
            )
        else:
            arrival = (
                Arrival(State.LOST, "; ".join(f"{loss.location}: {loss.defect}" for loss in lost))
                if lost
                else Arrival(State.UNKNOWN, need.doubt)
            )
        key = (need.service.name, need.subject)
        found[key] = min(found.get(key, arrival), arrival, key=lambda item: list(State).index(item.state))
    return found


def _side(current: Audit, name: str) -> dict[tuple[str, str], Arrival]:
    pipelines = list(dict.fromkeys(pipeline.name for pipeline in current.walk.pipelines))
    named = [p for p in pipelines if p == name] or [p for p in pipelines if name in p]
    is_commit = bool(git.commit_of(current.project.root, name))
    if len(named) == 1 and (not is_commit or named == [name]):
        return _arrivals(current, named[0])
    if not is_commit:
        raise PathwayError(
            f"{name} is neither a git ref nor one pipeline. The pipelines are: "
            f"{', '.join(named or pipelines) or 'none'}."
        )
    with Revision(current.project.root, name) as project:
        result = audit(project, current.symptom, weighs_history=False)
        withhold(result.values.distinctive)
        result.service = current.service
        return _arrivals(result, None)


def differences(current: Audit, first: str, second: str) -> list[dict[str, Any]]:
    sides = [_side(current, first), _side(current, second)]
    # Two pipelines may know their one service by different names.
    if all(len({service for service, _ in side}) == 1 for side in sides):
        only = next(iter(sides[0]))[0]
        sides[1] = {(only, subject): arrival for (_, subject), arrival in sides[1].items()}
    # An image that no descriptor runs is started once, whichever pipelines build it.
    if not all(any(arrival.at_start for arrival in side.values()) for side in sides):
        shared = sides[0].keys() & sides[1].keys()
        sides = [{key: each for key, each in side.items() if key in shared or not each.at_start} for side in sides]
    left, right = sides
    rows = []
    for key in sorted(left.keys() | right.keys()):
        a, b = left.get(key, Arrival(State.UNUSED)), right.get(key, Arrival(State.UNUSED))
        if a.state != b.state or a.value != b.value:
            shown = [{"state": side.state, "detail": printable(side.detail)} for side in (a, b)]
            rows.append(
                {
                    "service": key[0],
                    "subject": printable(key[1]),
                    "first": shown[0],
                    "second": shown[1],
                    "value_differs": a.state == b.state,
                }
            )
    return sorted(rows, key=lambda row: State.LOST not in (row["first"]["state"], row["second"]["state"]))
