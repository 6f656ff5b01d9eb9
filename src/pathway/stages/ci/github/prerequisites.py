"""What a step counts on from its runner and from the steps before it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from pathway import rules
from pathway.engine import files
from pathway.engine.call import Call, Machine
from pathway.engine.system import runner
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.edit import AddEntry, DeleteLine, Edit, Substitute
from pathway.model.need import Kind
from pathway.model.resemblance import closest
from pathway.model.trail import Loss
from pathway.model.value import Value, hole, is_known
from pathway.rules.actions import may
from pathway.stages.ci.github import token
from pathway.stages.ci.github.scope import Scope
from pathway.stages.ci.github.state import JobState
from pathway.stages.docker import registries

_INSTALLS = r"install|setup|enable|prepare|add |i -g|curl|wget|alias"


def before_step(machine: Machine, step: Node, *, is_known_action: bool, has_secret: bool) -> None:
    """Forget what the runner lacks as soon as a step may have changed that."""
    is_unknown, job = bool(step["uses"]) and not is_known_action, machine.job
    brought = _may_bring(step["uses"].text, step["run"].text, json.dumps(step.plain()))
    may_bring_any = is_unknown and may("bring_programs", step["uses"].text)
    machine.system = replace(machine.system, lacks=frozenset() if may_bring_any else machine.system.lacks - brought)
    if job is not None:
        acts = json.dumps([step[key].plain() for key in ("uses", "run", "with", "env")])
        provided, may_log_in = _may_set_up(re.sub(r"steps\.[\w-]+", "", acts))
        job.lacks -= provided
        if is_unknown:
            signs = rules.load("actions/prerequisites")["action_may_set_up"].items()
            job.lacks -= {name for name, pattern in signs if re.search(pattern, step["uses"].text)}
            may_log_in |= bool(re.search(rules.load("actions/prerequisites")["action_may_log_in"], acts))
        if may_log_in and (has_secret or is_unknown):
            job.logins = None


@lru_cache(maxsize=256)  # a matrix repeats its steps
def _may_bring(uses: str, script: str, whole_step: str) -> frozenset[str]:
    bringers = rules.load("actions/prerequisites")["runner_lacks"]
    if uses:
        return frozenset(name for name, signs in bringers.items() if re.search(signs, uses))
    brings_anything = re.search(rules.load("commands")["brings_programs"], whole_step)

    def installs(name: str) -> bool:
        lines = script.replace("\\\n", " ").split("\n") if re.search(bringers[name], script) else ()
        naming = (line for line in lines if re.search(bringers[name], line))
        return any(re.search(_INSTALLS, re.sub(rf"^\W*(sudo )?{name} .*", "", line)) for line in naming)

    return frozenset(name for name in bringers if (brings_anything and name != "docker-compose") or installs(name))


@lru_cache(maxsize=256)
def _may_set_up(acts: str) -> tuple[frozenset[str], bool]:
    """What the step may set the runner up for, and whether it may log in to a registry."""
    provides = rules.load("actions/prerequisites")["runner_is_not_set_up_for"]
    logs_in = re.search(r"(?i)config\.json|DOCKER_(AUTH_)?CONFIG|(?<!docker )login\b(?!-action)|\.sh\b|\bmake ", acts)
    return frozenset(name for name, signs in provides.items() if re.search(signs, acts)), bool(logs_in)


def of_action(job: JobState, call: Call, scope: Scope, name: str, inputs: Mapping[str, Value]) -> None:
    step = job.step
    texts = {key: value.text.strip() for key, value in inputs.items()}
    facts = rules.load("actions/prerequisites")
    has_other_source = re.search(r"@v1\b", step["uses"].text) and name.startswith(("actions/", "docker/"))
    has_variables = step["env"] or any(key.startswith("INPUT_") for key in scope.env.variables)
    if not (has_other_source or has_variables or re.search("ecr|\ue000", texts.get("registry", ""))):
        for any_of in (each.split("|") for each in facts["fails_without"].get(name, ())):
            if set(map(str.lower, inputs)).isdisjoint(any_of):
                _report_missing_input(scope, step, name, any_of[0])
    if name == "docker/login-action":
        is_ours = texts.get("registry") == "ghcr.io" and token.is_own(inputs.get("password", Value("")))
        lacking = token.lacking(job, scope, "packages", "a push to ghcr.io") if is_ours else None
        if lacking and scope.permissions and not re.search(r"docker push|--push|build-push-action", job.text):
            token.suspect_idle_login(scope, scope.permissions, lacking)
        _check_own_token(scope, step, inputs)
        job.hosted.logs_in_as_root.add(False)
        address = hole("registry") if "registry-auth" in texts else texts.get("registry", "")
        registries.log_in(call.machine.job, address, lacking, with_own_token=is_ours)
    elif name in facts["releases_a_tag"] and not (name in facts["drafts_need_no_tag"] and "draft" in texts):
        _need_tag(call, scope, step, facts["releases_a_tag"][name])
    elif name in facts["caches_by_lock"]:
        _need_cached_lock(call, step, paths.name(name), texts)
    elif name in facts["versions_read_as_numbers"]:
        _need_quoted_version(job, scope, *facts["versions_read_as_numbers"][name])


def _report_missing_input(scope: Scope, step: Node, action: str, key: str) -> None:
    near = closest(key, step["with"].mapping)
    edits = (Substitute(step["with"][near].heading, f"{near}:", f"{key}:"),) if near else ()
    defect, guess = f"{action} fails without the input {key}", "this version may find it elsewhere"
    loss = Loss("command-refused", step["uses"].location, defect, f"add {key} under with", edits, False, guess=guess)
    scope.site.broken(key, Kind.RESOURCE, loss, fatal=True)


def _check_own_token(scope: Scope, step: Node, inputs: Mapping[str, Value]) -> None:
    registry = inputs.get("registry", Value("docker.io")).text.strip()
    if (meant := rules.load("wires")["websites"].get(registry)) and registry in step["with"]["registry"].text:
        at, defect = step["with"]["registry"].location, f"{registry} is a website, and no registry"
        loss = Loss("not-granted", at, defect, f"write {meant}", (Substitute(at, registry, meant),), safe=False)
        scope.site.broken("registry", Kind.RESOURCE, loss, fatal=True)
    elif token.is_own(inputs.get("password", Value(""))) and registry in ("docker.io", "quay.io"):
        edits = () if "registry" in inputs else (AddEntry(step.location, ("with",), "registry", "ghcr.io"),)
        defect, remedy = f"this logs in to {registry} with GitHub's token", "name ghcr.io, or use that registry's token"
        loss = Loss("not-granted", step["with"]["password"].location, defect, remedy, edits, safe=False)
        scope.site.broken("registry", Kind.RESOURCE, loss, fatal=True)


def _need_tag(call: Call, scope: Scope, step: Node, key: str) -> None:
    """With no tag of its own, an action releases the ref that started the run."""
    if not re.fullmatch(r"(\$\{\{ *github\.ref *\}\})?", step["with"][key].text):
        return
    lacking = scope.per_trigger(lambda trigger: trigger.ref.startswith(("refs/heads/", "refs/pull/")))
    is_by_hand = all(trigger.event == "workflow_dispatch" for trigger in scope.run.triggers)
    if all(lacking.values()) or (is_by_hand and not step["if"]):
        defect, guess = "the run has no tag, and the release is given none", "it may be started on a tag"
        remedy = f"give it `{key}`, or run it only for tags"
        loss = Loss("release-without-tag", step.location, defect, remedy, guess=guess if is_by_hand else "")
        call.site.broken(key, Kind.RESOURCE, loss, fatal=True)


def _need_quoted_version(job: JobState, scope: Scope, tool: str, key: str, misread: str) -> None:
    given, matrix = job.step["with"][key], job.job["strategy"]["matrix"]
    versions = [given]
    if axis := re.fullmatch(r"\$\{\{ *matrix\.([\w-]+) *\}\}", given.text):
        versions = [*matrix[axis[1]], *(row[axis[1]] for row in matrix["include"])]
    for version in (each for each in versions if each.text == misread and not each.style):
        defect = f"YAML reads {misread} as the number {misread.rstrip('0')}"
        edit = Substitute(version.location, misread, f'"{misread}"')
        loss = Loss("toolchain-too-old", version.location, defect, "put it in quotes", (edit,))
        scope.wiring.broken(tool, Kind.PROGRAM, loss, fatal=True)


def _need_cached_lock(call: Call, step: Node, action: str, texts: Mapping[str, str]) -> None:
    locks = rules.load("actions/prerequisites")["cached_locks"].get(texts.get("cache"))
    if not locks:
        return
    inner = call.running([texts["cache"]])
    inner.location, inner.purpose = step["with"]["cache"].location, f"{action}'s cache"
    runner.check(inner)
    named = texts.get("cache-dependency-path", "").split()
    if any(not is_known(path) or "*" in path or call.tree.expect(call.path(path)) for path in named or locks):
        return
    if named:
        files.require(inner, named[0], f"read by {action}'s cache")
        return
    defect = f"{action}'s cache needs {locks[0]} at the root of the workspace, and fails without it"
    elsewhere = call.site.project.by_name.get(locks[0], []) if call.tree.names(paths.CHECKOUT) else []
    remedy = f"add `cache-dependency-path: {elsewhere[0]}`" if elsewhere else "commit it, or take `cache` out"
    if not call.tree.names(paths.CHECKOUT):
        remedy = "check the project out first"
    edits: tuple[Edit, ...] = (
        (AddEntry(step.location, ("with",), "cache-dependency-path", elsewhere[0]),) if elsewhere else ()
    )
    if not call.tree.names(paths.CHECKOUT):
        edits = runner.step_before(call, runner.CHECKOUT_STEP)
    elif not elsewhere and len(step["with"].mapping) > 1 and not step["with"].style:
        edits = (DeleteLine(inner.location),)
    call.site.broken(
        locks[0], Kind.FILE, Loss("file-missing", inner.location, defect, remedy, edits, False), fatal=True
    )
