"""`terraform plan` and `apply` in a pipeline: which root module, and with which variables."""

from __future__ import annotations

from pathway.engine import files, programs
from pathway.engine.call import Call, Options, Status
from pathway.engine.expansion import assignment
from pathway.engine.result import Applied
from pathway.formats import document
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.location import Location
from pathway.model.trail import Hop
from pathway.model.value import Value, is_known
from pathway.project.files import Project
from pathway.stages.terraform import values
from pathway.stages.terraform.module import Module, parse


def variables_in(project: Project, path: str) -> dict[str, Node]:
    if path.endswith(".json"):
        return project.parsed(path, document.parse).mapping
    evaluator = Module(project, "<none>", {}).evaluator(path)
    return {name: evaluator.value(written) for name, written in project.parsed(path, parse).attributes.items()}


def _node(value: Value, at: Location) -> Node:
    origin = next((step.location for step in value.trail if isinstance(step, Hop)), at)
    return values.unknown(origin) if value.text[:1] in ("[", "{") else values.text(value.text, origin)


def run(call: Call) -> Status:
    options = Options(call.argv[1:], "-var -var-file -chdir -out -target")
    inner = call.copy()
    inner.cwd = call.path(options.text("-chdir") or ".")
    folder = call.tree.find(inner.cwd) if is_known(inner.cwd) else None
    if options.words[:1] not in (["plan"], ["apply"]) or options.words[1:] or folder is None:
        return programs.unknown_program(call) if options.words[:1] == ["apply"] else programs.prints_only(call)
    home = folder.origin if folder.origin is not None else paths.below(paths.CHECKOUT, inner.cwd)
    defaults = {
        name.removeprefix("TF_VAR_"): _node(value, call.location)
        for name, value in call.env.variables.items()
        if name.startswith("TF_VAR_") and not value.lost
    }
    given: dict[str, Node] = {}
    for flag, value in options.flags:
        if flag == "-var":
            name, text = assignment(value)
            given[name if is_known(name) else values.UNKNOWN] = _node(text or value, call.location)
        elif flag == "-var-file":
            found = files.require(inner, value.text, f"read by {call.program}")
            origin = found.file.origin if found and not found.file.edited else None
            given |= (
                variables_in(call.site.project, origin) if origin else {values.UNKNOWN: values.unknown(call.location)}
            )
    written = any(path.startswith(inner.cwd) and ".tfvars" in path for path in call.tree.written())
    if written or call.env.is_open or call.env.get("TF_VAR_any").doubt:
        given[values.UNKNOWN] = values.unknown(call.location)
    call.site.walk.plans.append(Applied(call.site, home or "", defaults, given))
    call.site.pipeline.cycle.append(f"{call.program} apply")
    return programs.unknown_program(call) if options.words == ["apply"] else programs.prints_only(call)
