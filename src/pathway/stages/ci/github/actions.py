"""The published actions that matter to a pathway. Any other may write files and set variables."""

from __future__ import annotations

import re
from collections.abc import Callable

from pathway import rules
from pathway.engine import command_line, operands, programs, retired, tabled
from pathway.engine.call import Call
from pathway.engine.expansion import assignment
from pathway.formats import document
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.edit import AddEntry
from pathway.model.errors import Refused
from pathway.model.layers import Possible, Unknown
from pathway.model.trail import Loss
from pathway.model.tree import has_wildcard
from pathway.model.value import HOLE, Value, is_known, unknown
from pathway.rules.actions import Action, may
from pathway.rules.actions import action as known_action
from pathway.stages.checkout import Checkout, uses_large_files
from pathway.stages.ci.github import (
    clone,
    helm_action,
    image_action,
    metadata,
    pitfalls,
    prerequisites,
    sources,
    spelling,
    ssh_actions,
    token,
    toolchains,
    transfers,
    workspace,
)
from pathway.stages.ci.github import inputs as action_inputs
from pathway.stages.ci.github.scope import Scope, truth
from pathway.stages.ci.github.state import Clone, JobState
from pathway.stages.docker import bake
from pathway.stages.runtime import container, deploy_commands, ecs


def use(job: JobState, step: Node, scope: Scope) -> dict[str, Value] | None:
    """Run the action. Its outputs are None where it may give any."""
    name, table = step["uses"].text.partition("@")[0].lower(), rules.load("commands")["actions"]
    call, facts = (
        job.call(scope, step.location),
        known_action(f"{name}@v{job.major}" if job.major else step["uses"].text),
    )
    inputs = action_inputs.evaluated(scope, step["with"], step["uses"].text)
    call.step = scope.site.step(step.location, name)
    if facts is not None:
        action_inputs.check(call, scope, step, facts, inputs)
    toolchains.set_up(job, call, inputs)
    if name == "actions/setup-go":
        toolchains.check_go(job, call)
    token.check_action(job, scope, name, inputs)
    clone.check_action(job, scope, name, inputs)
    prerequisites.of_action(job, call, scope, name, inputs)
    workspace.check_action(job, call, scope, name, inputs)
    if not (scope.is_foreign or scope.run.is_rehearsal):
        sources.check(job, call, name, facts.path_inputs if facts else frozenset())
    pitfalls.check(job, call, name)
    spelling.check_version(scope.wiring, step["uses"])
    if facts is None:
        spelling.check_action(scope.wiring, name, step["uses"])
    is_elsewhere = may("bring_files", name) or any("repo" in key and "token" not in key for key in inputs)
    if not (is_elsewhere or name in table["builders"] or name in table["ssh"]):
        judged = facts.path_inputs if facts else ()
        operands.check(
            call, [(k, v.text.strip(), step["with"][k].location) for k, v in inputs.items() if k not in judged]
        )
    if may("set_up_ssh", name) or "ssh-key" in inputs:
        job.machine.add(Possible("/root/.ssh", f"the action {name} may write there"))
    retired.check(scope.wiring, "action", step["uses"].text.lower(), step["uses"].location)

    if name in table["programs"] and "install-only" not in inputs:
        _run_program(job, step, scope, *table["programs"][name])
    job.artifacts.has_build_record |= transfers.uploads_a_record(job, step, scope)
    if name in table["helm"]:
        helm_action.run(call, inputs, table["helm"][name])
    if name in table["ssh"]:
        ssh_actions.run(call, step, scope, inputs, table["ssh"][name])
    if name in table["builders"]:
        image_action.build(call, step, scope, table["builders"][name])
    elif action := _ACTIONS.get(name):
        action(job, step, scope)
    elif action_inputs.is_among("publishing", name):
        programs.publish(call, f"publish with {paths.name(name)}")
    elif not action_inputs.is_among("harmless", name):
        if facts.ships if facts else action_inputs.is_among("shipping", name):
            scope.site.pipeline.shipments += 1
        given = (*inputs.values(), *map(scope.env.get, step["env"].mapping))
        _unfollowed(job, call, name, facts, " ".join(value.text for value in given))
    for pattern in facts.exports if facts else ():
        job.may_export(pattern, f"the action {name}")
    if facts is None or facts.open_outputs or (facts.major is None and name != "docker/metadata-action"):
        return None
    outputs = {output: unknown(f"steps.{step['id'].text}.{output}") for output in facts.outputs}
    if name == "docker/metadata-action":
        outputs |= metadata.outputs(scope, step, inputs, job.job)
    return outputs


def _run_program(job: JobState, step: Node, scope: Scope, program: str, key: str, folder_key: str, verb: str) -> None:
    """The program is not followed, but its command line is held against the job."""
    given = step["with"][key]
    call = job.call(scope, step.location, scope.text(step["with"][folder_key]) or ".")
    line = re.sub(r"^(?=-(?!-version|-help))", f"{verb} ", scope.text(given).partition("\n")[0])
    command = call.running([program, *(word.strip("\"'") for word in re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", line))])
    has_login = any("token" in name.lower() for name in step["with"].mapping)
    command.env = call.env.doubted("the action sets it from its inputs") if has_login else call.env
    command_line.check(call.site, command.words, given.location)
    job.hosted.watch(command)
    if (entry := programs.entry_of(command)) and entry.publishes and not step["with"]["preCommands"]:
        command.location = given.location
        tabled.apply(command, entry)


def _unfollowed(job: JobState, call: Call, name: str, facts: Action | None, inputs: str) -> None:
    reason = f"the action {name} may provide it"
    if facts is None or facts.writes_workspace:
        call.may_write(f"the action {name}", inputs + (" .env" if may("write_an_env_file", name) else ""))
    if facts is None and call.step is not None:
        call.step.gap = "what this action does is not modelled"
        job.scope.may_export = f"the action {name}"
    if may("bring_files", name):
        job.machine.add(Possible(paths.CHECKOUT, reason))
    job.artifacts.has_unknown |= may("move_artifacts", name)
    job.artifacts.may_have_more |= facts is None
    if may("set_variables", name) or "exportVariable" in inputs or "GITHUB_ENV" in inputs:
        job.doubt_variables(reason)
    if call.machine.job is not None:
        call.machine.job.unfollowed_actions.append(name)


def _checkout(job: JobState, step: Node, scope: Scope) -> None:
    inputs, project = step["with"], scope.site.project
    folder = paths.resolve(paths.CHECKOUT, scope.text(inputs["path"]) or ".")
    other_source = inputs["repository"] and "github." not in inputs["repository"].text
    own = ("", "main", "master", *(trigger.field(("ref_name",)) for trigger in scope.run.triggers))
    other_branch = is_known(ref := scope.text(inputs["ref"])) and ref.removeprefix("refs/heads/") not in own
    pushes_with = (
        scope.value(inputs["ssh-key"] or inputs["token"]) if inputs["ssh-key"] or inputs["token"] else token.OWN
    )
    is_shallow = inputs["fetch-depth"].text in ("", "1") and not (inputs["fetch-tags"] or inputs["ref"])
    keeps_none = inputs["persist-credentials"].text.lower() == "false"
    job.clones[folder if is_known(folder) else "/"] = Clone(step, None if keeps_none else pushes_with, is_shallow)
    if other_source or other_branch or scope.is_foreign or not scope.run.has_files or not is_known(folder):
        job.machine.add(Unknown(folder if is_known(folder) else "/", "it comes from another repository or branch"))
        return

    def unless(key: str, what: str) -> Loss | None:
        edit = AddEntry(step.location, ("with",), key, "true")
        loss = Loss("not-fetched", step.location, f"this checkout does not fetch {what}", f"add `{key}: true`", (edit,))
        return (
            loss
            if truth(scope.value(inputs[key])) is False
            and not any(word in project.text(step.location.path) for word in (f"git {key.rstrip('s')}", f"git {key}"))
            else None
        )

    large_files = (
        unless("lfs", "Git LFS files, so it leaves pointers in their place") if uses_large_files(project) else None
    )
    if inputs["clean"].text != "false" and folder == paths.CHECKOUT:
        job.machine.tree = job.machine.tree.without([job.leftovers])
    job.machine.add(
        Checkout(project, folder, step.location, submodules=unless("submodules", "submodules"), large_files=large_files)
    )


def _cache(job: JobState, step: Node, scope: Scope) -> None:
    written = step["with"]["path"]
    # A path that a step has asked a tool for is that tool's own store, outside the workspace.
    is_a_store = re.search(r"(?i)\$\{\{ *(steps|env)\.[^}]*((?<!re)store|cache)", written.text)
    for line in scope.text(written).split("\n"):
        if not line.strip().startswith(("~", "!")) and not (is_a_store and HOLE.match(line.strip())):
            path = paths.resolve(paths.CHECKOUT, line.strip())
            job.machine.add(
                Unknown(path, "a cache may hold it")
                if is_known(path) and not has_wildcard(path)
                else Possible(path.partition("*")[0].rpartition("/")[0] or "/", "a cache may hold it")
            )


def _bake(job: JobState, step: Node, scope: Scope) -> None:
    inputs = step["with"]
    files, targets = (scope.text(inputs[key]).replace(",", "\n").split() for key in ("files", "targets"))
    call = job.call(scope, step.location, scope.text(inputs["workdir"]) or ".")
    if call.find("docker-bake.hcl") is not None or files:
        bake.bake(
            call,
            files,
            targets,
            scope.value(inputs["set"]).lines(),
            pushed=truth(scope.value(inputs["push"])) is not False,
        )


def _render_task(job: JobState, step: Node, scope: Scope) -> None:
    inputs, call = step["with"], job.call(scope, step.location)
    file = call.find(scope.text(inputs["task-definition"]))
    if file is None or file.origin is None or file.folder:
        return
    scope.site.walk.reached.add(file.origin)
    lines = [line for key in ("environment-variables", "secrets") for line in scope.value(inputs[key]).lines()]
    extra = {name.strip(): value for name, value in map(assignment, lines) if value is not None}
    specs, wanted = (
        ecs.containers_of(scope.site.project.parsed(file.origin, document.parse)),
        scope.text(inputs["container-name"]),
    )
    listed = [spec["name"].text for spec in specs]
    if (
        wanted not in listed
        and is_known(wanted)
        and not file.edited
        and re.fullmatch(r"[a-z0-9 _-]+", " ".join(listed))
    ):
        reason = f"{file.origin} has no container of this name (it has: {', '.join(listed)})"
        scope.site.refused(Refused(inputs["container-name"].location, reason, f"name {listed[0]}"))
    for spec in specs:
        if spec["name"].text == wanted or not is_known(wanted):
            is_open = file.edited or bool(inputs["env-files"]) or not all(map(is_known, extra))
            ecs.start(scope.site, spec, scope.text(inputs["image"]), extra, is_open)


def _cloud_run(job: JobState, step: Node, scope: Scope) -> None:
    inputs, call = step["with"], job.call(scope, step.location)
    if source := scope.text(inputs["source"]):
        deploy_commands.gcloud(
            call.running(["gcloud", "run", "deploy", "--source", source, *scope.text(inputs["flags"]).split()])
        )
    elif image := container.image_for(scope.site.walk, scope.text(inputs["image"]), scope.site):
        pairs = [line for key in ("env_vars", "secrets") for line in scope.value(inputs[key]).lines()]
        flags = scope.text(inputs["flags"]).replace("=", " ").split()
        deploy_commands.run_on_cloud_run(
            call, image, pairs, flags[flags.index("--port") + 1] if "--port" in flags[:-1] else ""
        )


_ACTIONS: dict[str, Callable[[JobState, Node, Scope], None]] = {
    "actions/checkout": _checkout,
    "actions/cache": _cache,
    "actions/cache/restore": _cache,
    "actions/upload-artifact": transfers.upload,
    "actions/download-artifact": transfers.download,
    "docker/bake-action": _bake,
    "aws-actions/amazon-ecs-render-task-definition": _render_task,
    "google-github-actions/deploy-cloudrun": _cloud_run,
}
