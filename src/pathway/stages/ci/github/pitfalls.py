"""Steps that count on something which their job does not show, as rules/actions/pitfalls.toml lists them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pathway import rules
from pathway.engine.call import Call
from pathway.engine.references import substitutions
from pathway.engine.system import runner
from pathway.model import limits, paths
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.project.files import Project
from pathway.stages.ci.github.state import JobState


def check(job: JobState, call: Call, step: str) -> None:
    """`step` is a command with its words, or an action's name."""
    if call.may_fail or not job.scope.is_hosted or job.scope.is_foreign or job.scope.run.is_rehearsal:
        return
    for entry in rules.load("actions/pitfalls")["pitfall"]:
        found = re.search(entry["step"], step)
        if found and "file" in entry:
            found = re.search(entry["holding"], _texts(call.site.project, [entry["file"]]))
        is_there = found and entry.get("lacks", "").format(*found.groups()) in call.site.project.modes
        if found and "unless_made" in entry:
            is_there = any(
                call.tree.find(paths.child(up, name))
                for up in paths.ancestors(call.cwd)
                for name in entry["unless_made"]
            )
        if found and not is_there and _applies(job, call.site.project, entry):
            defect, remedy = (entry[key].format(*found.groups()) for key in ("defect", "remedy"))
            edits = runner.step_before(call, entry["before"]) if "before" in entry else ()
            edits += substitutions(call.site, job.step.location, entry["old"], entry["write"]) if "old" in entry else ()
            loss = Loss(
                entry["rule"],
                call.location if call.in_workflow else job.step.location,
                defect,
                remedy,
                edits,
                safe=False,
                guess=entry["guess"],
            )
            call.site.broken(entry["subject"], Kind.RESOURCE, loss, fatal=True)


def _texts(project: Project, file_names: Iterable[str]) -> str:
    found = (path for name in file_names for path in project.by_name.get(name, ())[:20] if path not in project.links)
    return "\n".join(project.load(path, limits.FILE_BYTES).decode(errors="replace") for path in found)


def _applies(job: JobState, project: Project, entry: Mapping[str, Any]) -> bool:
    own = json.dumps([job.job.plain(), job.workflow["env"].plain(), job.defaults.plain()]) + job.text
    if project.day < entry.get("since", project.day):
        return False
    if "unless" in entry and re.search(entry["unless"], own + _texts(project, entry.get("unless_in", ()))):
        return False
    workflow = re.sub(r"(?m)^ *#.*", "", project.text(job.job.location.path))
    return bool(re.search(entry.get("job", ""), own) and re.search(entry.get("workflow", ""), workflow))
