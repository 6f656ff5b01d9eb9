"""Why it works there and not here: two environments, pipelines or git refs, by what reaches each consumer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from pathway.audit import Audit, audit, supply
from pathway.audit.environments import named_in
from pathway.audit.judge import Judge
from pathway.model.errors import PathwayError
from pathway.model.findings import Verdict
from pathway.model.location import Location
from pathway.model.masking import printable, withhold
from pathway.model.need import Kind
from pathway.model.trail import Hop, Stage, losses
from pathway.model.value import HOLE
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


Side = dict[tuple[str, str], Arrival]
Holds = Callable[[str, Sequence[Location]], bool]  # whether these places of a pipeline are on a side


def _handed(result: Audit, holds: Holds) -> Side:
    """What is given or used without being seen to be read: containers' variables, stored names and images."""
    walk, more = result.walk, Side()
    for image in walk.images:
        service = image.site.service.name
        if image.tags and image.site.artifact.shipped and holds(image.site.pipeline.name, [image.call.location]):
            more[service, "the image's name"] = Arrival(
                State.ARRIVES, f"at {image.call.location}", " ".join(image.tags)
            )
        for container in (each for each in image.containers if holds(each.pipeline, [each.location])):
            for name, value in container.variables.items():
                state = State.LOST if value.lost else State.UNKNOWN if value.doubt else State.ARRIVES
                more[service, name] = Arrival(state, f"at {container.location}", value.text, True)
    for pipeline, path, root in supply.compose_files(walk):
        for service, node in root["services"].mapping.items() if holds(pipeline, [Location(path)]) else ():
            if node["image"] and not node["build"]:
                more[service, "the image that is pulled"] = Arrival(State.ARRIVES, f"at {path}", node["image"].text)
    texts = (need.text for need in walk.needs if holds(need.pipeline, [step.location for step in need.trail]))
    carried = {label.partition(".")[2] for text in texts for label in HOLE.findall(text)}
    for kept in walk.kept:
        if kept.name not in carried and holds(kept.place.pipeline.name, [kept.location]):
            more["", f"the {kept.keeper} {kept.name}"] = Arrival(State.UNKNOWN, f"used at {kept.location}", kept.scope)
    return {key: each for key, each in more.items() if result.service in ("", key[0])}


def _arrivals(result: Audit, holds: Holds) -> Side:
    judge, found = Judge(result.config, result.named, result.walk), Side()
    for need in result.walk.needs:
        if result.service not in ("", need.service.name) or not holds(need.pipeline, [s.location for s in need.trail]):
            continue
        route = judge.route(need)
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
        elif lost:
            detail = "; ".join(f"{loss.location}: {loss.defect}" for loss in lost)
            arrival = Arrival(State.LOST, f"{detail}; but {route.suspicion}" if route.suspicion else detail)
        else:
            arrival = Arrival(State.UNKNOWN, need.doubt)
        key = (need.service.name, need.subject)
        found[key] = min(found.get(key, arrival), arrival, key=lambda item: list(State).index(item.state))
    return _handed(result, holds) | found


def _variables_in(current: Audit, path: str) -> Side:
    from pathway.stages.terraform.command import variables_in

    found = variables_in(current.project, path).items()
    return {("", key): Arrival(State.ARRIVES, f"at {node.location}", repr(node.plain())) for key, node in found}


def _side(current: Audit, name: str) -> Side:
    project_files, environments = current.project.modes, current.environments
    if name.endswith((".tfvars", ".tfvars.json")):
        files = [path for path in project_files if path == name or path.endswith(f"/{name}")]
        if name not in files and len(files) != 1 and not current.project.ignored_mode(name):
            raise PathwayError(f"{name} is not one file of the project.")
        return _variables_in(current, files[0] if len(files) == 1 else name)
    if environment := environments.resolve(name):
        own = [p for p in project_files if p.endswith(".tfvars") and named_in(p) == environment]
        variables = {key: each for path in own for key, each in _variables_in(current, path).items()}
        return variables | _arrivals(current, lambda pipeline, at: environment in environments.at(pipeline, *at))
    pipelines = list(dict.fromkeys(pipeline.name for pipeline in current.walk.pipelines))
    named = [p for p in pipelines if p == name] or [p for p in pipelines if name in p]
    is_commit = bool(git.commit_of(current.project.root, name))
    if len(named) == 1 and (not is_commit or named == [name]):
        return _arrivals(current, lambda pipeline, _: pipeline == named[0])
    if not is_commit:
        raise PathwayError(
            f"{name} is neither a git ref nor one pipeline, nor an environment ({', '.join(environments.names)}). "
            "The pipelines are: "
            f"{', '.join(named or pipelines) or 'none'}."
        )
    with Revision(current.project.root, name) as project:
        result = audit(project, current.symptom, weighs_history=False)
        withhold(result.values.distinctive)
        result.service = current.service
        return _arrivals(result, lambda *_: True)


def differences(current: Audit, first: str, second: str) -> list[dict[str, Any]]:
    names = (first, second)
    commits = [git.commit_of(current.project.root, name) for name in names]
    # In `diff staging main`, staging is the branch, though an environment has its name.
    are_refs = all(commits) and not all(map(current.environments.resolve, names))
    sides = [_side(current, name) for name in (commits if are_refs else names)]
    # Two pipelines may know their one service by different names.
    services = [{service for service, _ in side} - {""} for side in sides]
    if all(len(own) == 1 for own in services):
        (only,) = services[0]
        sides[1] = {(service and only, subject): arrival for (service, subject), arrival in sides[1].items()}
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
