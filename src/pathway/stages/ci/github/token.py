"""What a job's own token may do, and which logins a step needs beside it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta

from pathway import rules
from pathway.engine.call import Call
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.edit import AddEntry, Edit, Substitute
from pathway.model.environment import Environment
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import SECRET, Value, hole, is_known
from pathway.project import git
from pathway.project.files import Project
from pathway.stages.ci.github import filters, triggers
from pathway.stages.ci.github.scope import Scope
from pathway.stages.ci.github.state import JobState

OWN = Value(hole("github.token"))
_TRIED_WITHIN = timedelta(days=1)
_LEVELS = ("none", "read", "write")


def is_own(value: Value) -> bool:
    return value.text.strip() in (OWN.text, hole(SECRET + "GITHUB_TOKEN"))


def _level(block: Node, right: str) -> int:
    written = block.text.removesuffix("-all") or block[right].text
    return _LEVELS.index(written) if written in _LEVELS else 0


def _granting(block: Node, right: str, level: str) -> tuple[Edit, ...]:
    if right in block:
        return (Substitute(block[right].location, block[right].text, level, block[right].column),)
    if block.plain() == {}:
        return (Substitute(block.location, "{}", f"{{{right}: {level}}}"),)
    return (AddEntry(block.heading, (), right, level),) if block.mapping else ()


def lacking(job: JobState, scope: Scope, right: str, purpose: str) -> Loss | None:
    """With no block, the repository's settings decide, but they never give id-token."""
    granted, remedy = scope.permissions, f"add `{right}: write` under permissions"
    if granted is None or _level(granted, right) == _LEVELS.index("write"):
        return None
    defect = f"{purpose} needs `{right}: write`, which this job's token is not given"
    if granted:
        return Loss("not-granted", granted.heading, defect, remedy, _granting(granted, right, "write"), safe=False)
    # A new block takes away the right to read, which the checkout needs.
    rights = {"contents": "read", right: "write"}
    edits = tuple(AddEntry(job.job.heading, ("permissions",), *pair) for pair in rights.items())
    loss = Loss("not-granted", job.step.location, defect, remedy, edits, safe=False)
    if right == "id-token":
        return loss
    asks = any("write" in str(other["permissions"].plain()) for other in job.workflow["jobs"].mapping.values())
    guess = "the repository's settings may give it, though other jobs here ask for their rights"
    if not asks and _is_untried(scope.site.project, purpose.removeprefix("a push to "), job.step.location):
        return loss._replace(guess="the settings may give it, though a new repository's token may only read")
    return loss._replace(guess=guess) if asks else None


def _is_untried(project: Project, user: str, at: Location) -> bool:
    """Whether the workflows have only just got this user of the token, in a repository whose default is to read."""

    def newest_before(day: date) -> str:
        return git.text(project.root, "rev-list", "-1", f"--before={day}T00:00", project.commit)

    def ask_git() -> bool:
        earlier = newest_before(project.day - _TRIED_WITHIN)
        if not earlier or git.text(project.root, "grep", "-liF", "-e", user, earlier, "--", ".github"):
            return False
        is_whole = git.text(project.root, "rev-parse", "--is-shallow-repository") == "false"
        return is_whole and not newest_before(rules.load("retired")["changed"]["tokens_only_read"])

    return user in project.text(at.path).lower() and project.remember(user, _is_untried, ask_git)


def suspect_idle_login(scope: Scope, granted: Node, loss: Loss) -> None:
    """No push is seen, but a login with no right to packages at all can serve nothing else either."""
    if not _level(granted, "packages"):
        scope.site.broken("packages", Kind.RESOURCE, loss._replace(guess="the job may not need its login"))


def check_call(scope: Scope, granted: Node | None, job: Node, called: Node) -> None:
    """GitHub starts no run in which a called workflow asks for more than its caller has."""
    for asked in (owner["permissions"] for owner in (called, *called["jobs"].mapping.values())):
        for right in asked.mapping or ["contents"]:
            if (
                granted is None
                or not (granted or right == "id-token")
                or _level(asked, right) <= _level(granted, right)
            ):
                continue
            level = _LEVELS[_level(asked, right)]
            defect = f"{paths.name(called.location.path)} asks for `{right}: {level}`, which its caller does not give"
            # Where the caller has chosen a level, it is the request that stands out.
            at = asked[right].location if right in granted else granted.heading if granted else job.heading
            remedy = f"give `{right}: {level}` in {paths.name(job.location.path)}, or ask for less"
            loss = Loss("not-granted", at, defect, remedy, _granting(granted, right, level), safe=False)
            scope.site.broken(right, Kind.RESOURCE, loss, fatal=True)


def check_action(job: JobState, scope: Scope, name: str, inputs: Mapping[str, Value]) -> None:
    table = rules.load("actions/token")
    wanted = table["actions"].get(name, {})
    if inputs.keys() & set(wanted.get("unless", ())) or not inputs.keys() >= set(wanted.get("when", ())):
        return
    if name.startswith("aws") and (scope.env.variables.get("AWS_ACCESS_KEY_ID") or not scope.is_hosted):
        return
    _need_variable(job, scope, name, wanted.get("variables", ()), scope.env, job.step.location)
    rights = list(wanted.get("write", ()))
    if name == "actions/github-script":
        rights += [right for method, right in table["methods"].items() if method in job.step["with"]["script"].text]
    keys = [value for key, value in inputs.items() if re.search("(?i)token|key", key)]
    is_ours = all(map(is_own, [*keys, scope.env.variables.get("GITHUB_TOKEN", OWN)]))
    if is_ours and "repository" in wanted:
        _check_other_repository(job, scope, name, inputs.get(wanted["repository"], Value("")).text)
    if wanted.get("pushes"):
        is_ours &= all(clone.token is not None and is_own(clone.token) for clone in job.clones.values())
    for right in rights:
        if (is_ours or right == "id-token") and (loss := lacking(job, scope, right, name)):
            scope.wiring.broken(right, Kind.RESOURCE, loss)
    # On a tag, an action with files mostly adds them to the release that a person has made.
    only_adds = bool({"files", "artifacts"} & inputs.keys()) and bool(job.workflow["on"]["push"]["tags"])
    if is_ours and "makes" in wanted and not only_adds and inputs.get("draft", Value("false")).text == "false":
        check_listeners(job, scope, wanted["makes"], job.step.location, makes_all="makes_all" in wanted)


def _check_other_repository(job: JobState, scope: Scope, user: str, named: str) -> None:
    own = scope.site.project.on_github
    if own and "/" in named and is_known(paths.name(named)) and paths.name(named).lower() != paths.name(own).lower():
        defect = f"{user} writes to {paths.name(named)}, and the job's own token holds only for this repository"
        remedy, guess = "use an app's or a personal token", "this repository may once have had that name"
        scope.wiring.broken("token", Kind.RESOURCE, Loss("not-granted", job.step.location, defect, remedy, guess=guess))


def check_listeners(job: JobState, scope: Scope, made: str, at: Location, *, makes_all: bool = False) -> None:
    """What is done with the job's own token starts no workflow."""

    def waits(on: Node) -> bool:
        for_a_tag = bool(on["push"]["tags"]) and (made == "tag" or makes_all)
        return for_a_tag or (made == "release" and "release" in triggers.events(on))

    text = scope.site.project.text(scope.site.pipeline.location.path)
    if (
        scope.site.unsure
        or any(trigger.event in ("release", "") for trigger in scope.triggers)
        or waits(job.workflow["on"])
    ):
        return
    for root in (root for root in filters.workflows(scope.site.project) if waits(root["on"])):
        name = paths.name(root.location.path)
        starts = triggers.of_workflow(root["on"])
        has_other_way = any(each.event != "workflow_dispatch" and "tags" not in each.ref for each in starts)
        has_other_way |= made == "release" and bool(root["on"]["push"]["tags"])
        misses_every_one = makes_all and re.search(r"(?i)push|publish|deploy|release", str(root["jobs"].plain()))
        if name not in text and (misses_every_one or not has_other_way):
            defect = f"this {made} is made with the job's own token, so it does not start {name}"
            remedy = "use an app's or a personal token, or call that workflow from here"
            loss = Loss("never-started", at, defect, remedy, guess=f"a person may also make the {made}")
            scope.site.broken(name, Kind.RESOURCE, loss)
            return


def check_command(job: JobState, scope: Scope, call: Call) -> None:
    table = rules.load("actions/token")["commands"]
    wanted = next((table[name] for count in (3, 2, 1) if (name := " ".join(call.words[:count])) in table), None)
    if not wanted or call.may_fail or not is_known(call.cwd):
        return
    scope = replace(scope, site=call.site)
    flags = {word.partition("=")[0] for word in call.words}
    if flags & set(wanted.get("unless", ())) or not flags >= set(wanted.get("when", ())):
        return
    for right in wanted.get("write", ()):
        is_ours = right == "id-token" or any(is_own(call.env.get(name)) for name in ("GITHUB_TOKEN", "GH_TOKEN"))
        if is_ours and (loss := lacking(job, scope, right, call.program)):
            guess = "" if right == "id-token" else f"{call.program} may be set to write nothing there"
            scope.wiring.broken(right, Kind.RESOURCE, loss._replace(guess=guess))
    own = job.text + str(scope.permissions and scope.permissions.plain())
    # A workflow that has no secret at all is a draft: its logins are yet to come.
    has_secrets = re.search(r"secrets\.|id-token", call.site.project.text(job.job.location.path))
    if "logs_in" not in wanted or (scope.is_hosted and has_secrets and not re.search(wanted["logs_in"], own)):
        _need_variable(job, scope, call.program, wanted.get("variables", ()), call.env, call.location)
    pushes_with = [call.env.get("GITHUB_TOKEN"), *(clone.token for clone in job.clones.values() if clone.token)]
    if "makes" in wanted and all(map(is_own, pushes_with)):
        check_listeners(job, scope, wanted["makes"], call.location, makes_all="makes_all" in wanted)


def _need_variable(
    job: JobState, scope: Scope, user: str, any_of: Sequence[str], env: Environment, at: Location
) -> None:
    # A runner has no cloud's variables either, though the walk lets any name with their prefix pass.
    if any_of and all(env.get(name).lost or not (name in env.variables or env.is_open) for name in any_of):
        name, guess = any_of[0], "it may be logged in in another way"
        edit = AddEntry(job.step.location, ("env",), name, f"${{{{ secrets.{name} }}}}")
        defect, remedy = f"{user} logs in with {name}, which this step is not given", "add it to the step's env"
        scope.wiring.broken(
            name, Kind.RESOURCE, Loss("ci-variable-missing", at, defect, remedy, (edit,), False, guess=guess)
        )
