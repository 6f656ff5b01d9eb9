"""Follows Nx and Lerna to the scripts and commands that a target runs."""

from __future__ import annotations

from dataclasses import replace

from pathway.engine import programs
from pathway.engine.call import Call, Options, Status
from pathway.engine.shell.interpreter import run_script
from pathway.formats import document
from pathway.formats.document import Node, overlay
from pathway.languages.javascript.packages.managers import run_package_script
from pathway.languages.javascript.packages.manifest import select, workspace
from pathway.model import paths
from pathway.model.layers import Unknown
from pathway.model.value import is_known

_VALUED = "-t --target --targets -p --projects -c --configuration --scope --parallel --base --head --exclude"


def _asked(options: Options) -> tuple[list[str], list[str]]:
    """The targets, and the projects to run them in; all of them where none is named."""
    verb, *rest = options.words or [""]
    projects = [name for text in options.texts("-p", "--projects", "--scope") for name in text.split(",")]
    if verb in ("run-many", "affected"):
        targets = (*options.texts("-t", "--target", "--targets"), *rest)
        return [name for text in targets for name in text.split(",")], projects
    if verb == "run" and rest:
        project, colon, target = rest[0].partition(":")
        return ([target.partition(":")[0]], [project]) if colon and not projects else (rest[:1], projects)
    return ([verb], rest[:1]) if rest else ([], [])


def run_targets(call: Call) -> Status:
    options, project = Options(call.argv[1:], _VALUED), call.site.project
    targets, wanted = _asked(options) if all(map(is_known, [call.cwd, *call.words])) else ([], [])
    if call.program == "lerna":
        targets = options.words[1:2] if options.words[:1] == ["run"] else []
        wanted = options.texts("--scope")
    _, members = workspace(project, call.tree, call.cwd) if targets else (None, [])
    for target in targets:
        for member in select(wanted, members, call.cwd):
            run_package_script(call, member, target)
        for origin in project.by_name.get("project.json", ()) if call.program == "nx" else ():
            if call.tree.has(call.path(origin)):
                own = project.parsed(origin, document.parse)
                if not wanted or (own["name"].text or paths.name(paths.parent(origin))) in wanted:
                    _run_target(call, _with_defaults(call, target, own["targets"][target]), paths.parent(origin))
    # Its plugins infer further targets, and each target may depend on others.
    return programs.unknown_program(call)


def _with_defaults(call: Call, name: str, target: Node) -> Node:
    file = call.find("nx.json")
    if not target or file is None or file.origin is None:
        return target
    defaults = call.site.project.parsed(file.origin, document.parse)["targetDefaults"]
    return overlay(defaults[target["executor"].text or "nx:run-commands"] or defaults[name], target)


def _run_target(call: Call, target: Node, folder: str) -> None:
    options = target["options"]

    def text(node: Node) -> str:
        return node.text.replace("{projectRoot}", folder).replace("{workspaceRoot}", ".")

    inner = replace(call.running([]), cwd=call.path(text(options["cwd"]) or "."), through_package_script=True)
    for command in (*target["command"], *options["command"], *options["commands"]):
        if "{" not in (line := text(command["command"] or command)):
            run_script(replace(inner, location=command.location), line)
    if options["outputPath"]:
        call.machine.add(Unknown(call.path(text(options["outputPath"])), f"{target['executor'].text} writes there"))
