"""Programs that a step runs, and that neither the runner nor an earlier step puts on PATH."""

from __future__ import annotations

import json
import re

from pathway import rules
from pathway.engine import programs
from pathway.engine.call import Call
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.rules import names
from pathway.rules.actions import may
from pathway.stages.ci.github.state import JobState


def _family(name: str) -> str:
    """As gcc of gcc-13, and mkfs of mkfs.ext4."""
    return re.sub(r"-\d+$|\..*", "", name)


def check(job: JobState, call: Call) -> None:
    name, table = call.words[0], rules.load("actions/runner")
    is_direct = call.in_workflow and not (call.through_tool or call.through_package_script or call.may_fail)
    if not (is_direct and job.scope.is_hosted and job.step["run"] and re.fullmatch(r"[A-Za-z][\w.-]+", name)):
        return
    if call.location.path != job.job.location.path:  # the steps before it in a composite action are not at hand
        return
    entry = programs.entry_of(call)
    is_a_packages = bool(entry and entry.package)  # only a package manager brings it, into a folder of the project's
    if (
        (entry and not is_a_packages)
        or _family(name) in table["programs"].split()
        or names.is_a("shell_builtins", name)
    ):
        return
    is_computed = call.argv[0].trail or call.as_written(name) != name
    if name in rules.load("actions/prerequisites")["runner_lacks"] or call.output_is_taken or is_computed:
        return
    steps = [step for step in job.job["steps"] if step.location <= job.step.location]
    text = json.dumps([[step[key].plain() for key in ("uses", "run", "with")] for step in steps])
    uses = " ".join(step["uses"].text for step in steps if not step["uses"].text.startswith(("actions/", "docker/")))
    others = re.sub(table["bring_only_their_own"], "", uses)
    if re.search(table["installs_others"], text) or may("bring_programs", others) or name in uses:
        return
    defect = f"this step runs {name}, which the runner does not have and no step puts on PATH"
    remedy = "install it, or run it through the package manager that has it"
    loss = Loss("program-missing", call.location, defect, remedy, guess="the runner may have it after all")
    call.site.broken(name, Kind.PROGRAM, loss, fatal=True)
