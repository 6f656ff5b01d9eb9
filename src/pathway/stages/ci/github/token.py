"""What a job's own token may do, and what the checkout leaves for git and gh."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from pathway import rules
from pathway.engine.call import Call, Options
from pathway.engine.system import runner
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.edit import AddEntry, DeleteLine, Edit, Substitute
from pathway.model.environment import Environment
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import SECRET, Value, hole, is_known
from pathway.project import git
from pathway.project.files import Project
from pathway.stages.ci.github import filters, triggers
from pathway.stages.ci.github.scope import Scope
from pathway.stages.ci.github.state import Clone, JobState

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
    if wanted.get("pushes"):
        is_ours &= all(clone.token is not None and is_own(clone.token) for clone in job.clones.values())
    for right in rights:
        if (is_ours or right == "id-token") and (loss := lacking(job, scope, right, name)):
            scope.wiring.broken(right, Kind.RESOURCE, loss)
    # On a tag, an action with files mostly adds them to the release that a person has made.
    only_adds = bool({"files", "artifacts"} & inputs.keys()) and bool(job.workflow["on"]["push"]["tags"])
    if is_ours and "makes" in wanted and not only_adds and inputs.get("draft", Value("false")).text == "false":
        _check_listeners(job, scope, wanted["makes"], job.step.location, makes_all="makes_all" in wanted)


def _check_listeners(job: JobState, scope: Scope, made: str, at: Location, *, makes_all: bool = False) -> None:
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
    table = rules.load("actions/token")
    _note_other_repository(job, call)
    if call.may_fail or not is_known(call.cwd):
        return
    if wanted := table["commands"].get(" ".join(call.words[:2])) or table["commands"].get(call.program):
        _check_tool(job, replace(scope, site=call.site), call, wanted)
    if call.program not in ("git", "gh", *table["push_with_git"]):
        return
    clone = next((job.clones[folder] for folder in paths.ancestors(call.cwd) if folder in job.clones), None)
    text = job.text + "".join(map(call.site.project.text, {call.location.path, job.job.location.path}))
    scope = replace(scope, site=call.site)
    for subject, loss in (_of_gh if call.program == "gh" else _of_git)(job, scope, call, clone, text):
        call.site.broken(subject, Kind.RESOURCE, loss, fatal=True)


def _note_other_repository(job: JobState, call: Call) -> None:
    """One that a script clones or starts has credentials and a history of its own."""
    match Options(call.argv, "-b --branch --depth -c --config -o --origin").words:
        case ["git", "clone", source, *named] | ["gh", "repo", "clone", source, *named]:
            folder = named[-1] if named else paths.name(source).removesuffix(".git")
        case ["git", "init", *named]:
            folder = named[-1] if named else "."
        case _:
            return
    job.clones[call.path(folder)] = Clone(job.step, Value(hole("credentials")), is_shallow=False, is_checkout=False)


def _check_tool(job: JobState, scope: Scope, call: Call, wanted: Mapping[str, Any]) -> None:
    flags = {word.partition("=")[0] for word in call.words}
    if flags & set(wanted.get("unless", ())) or not flags >= set(wanted.get("when", ())):
        return
    for right in wanted.get("write", ()):
        is_ours = right == "id-token" or is_own(call.env.get("GITHUB_TOKEN"))
        if is_ours and (loss := lacking(job, scope, right, call.program)):
            guess = "" if right == "id-token" else f"{call.program} may be set to make no release"
            scope.wiring.broken(right, Kind.RESOURCE, loss._replace(guess=guess))
    _need_variable(job, scope, call.program, wanted.get("variables", ()), call.env, call.location)
    pushes_with = [call.env.get("GITHUB_TOKEN"), *(clone.token for clone in job.clones.values() if clone.token)]
    if "makes" in wanted and all(map(is_own, pushes_with)):
        _check_listeners(job, scope, wanted["makes"], call.location, makes_all="makes_all" in wanted)


def _need_variable(
    job: JobState, scope: Scope, user: str, any_of: Sequence[str], env: Environment, at: Location
) -> None:
    if any_of and all(env.get(name).lost for name in any_of):
        name, guess = any_of[0], "it may be logged in in another way"
        edit = AddEntry(job.step.location, ("env",), name, f"${{{{ secrets.{name} }}}}")
        defect, remedy = f"{user} logs in with {name}, which this step is not given", "add it to the step's env"
        scope.wiring.broken(
            name, Kind.RESOURCE, Loss("ci-variable-missing", at, defect, remedy, (edit,), False, guess=guess)
        )


def _is_outside_git(job: JobState, clone: Clone | None, text: str) -> bool:
    return clone is None and job.scope.is_hosted and not re.search(rules.load("actions/token")["may_clone"], text)


def _of_gh(job: JobState, scope: Scope, call: Call, clone: Clone | None, text: str) -> Iterator[tuple[str, Loss]]:
    table, words, at = rules.load("actions/token"), call.words, call.location
    given = (call.env.get(name) for name in ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN"))
    token = next((value for value in given if not value.lost), None)

    def unset(name: str, source: str, defect: str) -> Loss:
        edit = AddEntry(job.step.location, ("env",), name, f"${{{{ {source} }}}}")
        return Loss("ci-variable-missing", at, defect, f"add `{name}: {edit.text}` to the step's env", (edit,), False)

    is_local = words[1:2] in (["--version"], ["auth"], ["config"], [])
    if token is None and not is_local and scope.is_hosted and "gh auth" not in text:
        yield "GH_TOKEN", unset("GH_TOKEN", "github.token", "gh refuses to run in a workflow without GH_TOKEN")
    if (
        " ".join(words[1:3]) == "auth login"
        and token is not None
        and token.present
        and not re.search(r"unset |--hostname| -h ", text)
    ):
        defect, remedy = (
            "gh auth login refuses to run while a variable holds a token",
            "take it out: gh uses the variable",
        )
        is_alone = re.fullmatch(r" *(echo [^;&]*\| *)?gh auth login[^;&\\]*", call.site.project.line(at))
        edits = (DeleteLine(at),) if is_alone else ()
        yield "gh", Loss("command-refused", at, defect, remedy, edits, False, guess="the variable may be empty")
    is_named = any(word.startswith(("-R", "--repo")) for word in words) or not call.env.get("GH_REPO").lost
    verb = " ".join(words[1:3])
    if verb.partition(" ")[0] in table["gh_needs_a_repository"] and not is_named and _is_outside_git(job, clone, text):
        defect = f"gh {verb} cannot tell which repository is meant: none is checked out here"
        yield "GH_REPO", unset("GH_REPO", "github.repository", defect)
    if token is not None and is_own(token):
        if verb in table["gh"] and (loss := lacking(job, scope, table["gh"][verb], f"gh {verb}")):
            yield table["gh"][verb], loss
        if verb == "release create" and not {"-d", "--draft"} & set(words):
            _check_listeners(job, scope, "release", at)


def _of_git(job: JobState, scope: Scope, call: Call, clone: Clone | None, text: str) -> Iterator[tuple[str, Loss]]:
    table, words, at = rules.load("actions/token"), call.words, call.location
    verb = "".join(words[1:2]) if call.program == "git" else "push"
    if verb in table["git_needs_a_repository"] and not call.output_is_taken and _is_outside_git(job, clone, text):
        defect = f"git {verb} needs a repository, and this job has not checked one out here"
        edits = () if job.clones else runner.step_before(call, "uses: actions/checkout@v4")
        yield "git", Loss("not-fetched", at, defect, "add actions/checkout before this step", edits, safe=False)
    if clone is None:
        return
    is_signed = verb == "commit" or (verb == "tag" and any(re.fullmatch(r"-f?[am]f?m?", word) for word in words))
    if is_signed and job.scope.is_hosted and not re.search(table["may_name_author"], text):
        guess = "an action may name one" if job.hosted.unfollowed_actions else ""
        edits = runner.step_before(call, f"run: {table['names_author']}")
        defect = f"git {verb} needs an author, and a runner has none"
        remedy = "set user.name and user.email first"
        yield "git", Loss("command-refused", at, defect, remedy, edits, safe=False, guess=guess)
    remote = next((word for word in words[2:] if not word.startswith("-")), "origin")
    if verb == "push" and remote == "origin" and not re.search(table["may_log_git_in"], text):
        pusher = "git push" if call.program == "git" else call.program
        guess = "" if call.program == "git" else f"{pusher} may be set not to push"
        if clone.token is None:
            guess = "an action may log git in" if job.hosted.unfollowed_actions else guess
            flag = clone.step["with"]["persist-credentials"]
            defect = f"{pusher} has no credentials, because the checkout keeps none"
            edits = (Substitute(flag.location, flag.text, "true"),)
            yield (
                "git",
                Loss("not-granted", flag.location, defect, "keep them, or log git in", edits, False, guess=guess),
            )
        elif is_own(clone.token):
            if loss := lacking(job, scope, "contents", pusher):
                yield "contents", loss._replace(guess=loss.guess or guess)
            if "git tag" in text and re.search(r"(?i)tag|\bv[\d\ue000]|version", " ".join(words[2:])):
                _check_listeners(job, scope, "tag", at)
    if verb == "push" and call.program == "git" and _is_detached(scope, clone, text):
        yield from _pushed_branch(call, clone)
    is_on_tag = all(trigger.ref.startswith("refs/tags/") for trigger in scope.triggers)
    looks_back = verb in ("diff", "log", "rev-parse") and any(re.match(r"HEAD[~^]", word) for word in words)
    needs_tags = verb == "describe" and "--always" not in words and not is_on_tag
    if clone.is_shallow and (looks_back or needs_tags) and not re.search("git (fetch|pull|commit|tag)", text):
        defect = f"git {verb} looks at the history, and the checkout fetches one commit and no tags"
        edits = (AddEntry(clone.step.location, ("with",), "fetch-depth", "0"),)
        guess = "the step may do without its output"
        yield "git", Loss("not-fetched", clone.step.location, defect, "add `fetch-depth: 0`", edits, guess=guess)


def _is_detached(scope: Scope, clone: Clone, text: str) -> bool:
    is_plain = clone.is_checkout and not clone.step["with"].mapping.keys() & {"ref", "repository"}
    is_off_branch = all(each.ref.startswith(("refs/tags/", "refs/pull/")) for each in scope.triggers)
    return is_plain and is_off_branch and not re.search(rules.load("actions/token")["may_switch_branch"], text)


def _pushed_branch(call: Call, clone: Clone) -> Iterator[tuple[str, Loss]]:
    options = Options(call.argv[2:])
    if options.words[1:] in ([], ["main"], ["master"]) and not options.has("--tags", "--all", "--mirror"):
        defect = "git push finds no branch to push: for a tag or a pull request, the checkout is on none"
        remedy = f"name the branch as `ref` at {clone.step.location}, or push HEAD:BRANCH"
        yield "git", Loss("command-refused", call.location, defect, remedy)
