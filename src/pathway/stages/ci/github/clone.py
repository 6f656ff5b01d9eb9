"""What the checkout leaves for git and gh: a repository, credentials, a branch, and some of the history."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from pathway import rules
from pathway.engine.call import Call, Options
from pathway.engine.system import runner
from pathway.model import holes, paths
from pathway.model.edit import AddEntry, DeleteLine, Edit, Substitute
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import Value, hole, is_known
from pathway.stages.ci.github.scope import Scope
from pathway.stages.ci.github.state import Clone, JobState
from pathway.stages.ci.github.token import check_listeners, is_own, lacking

Found = Iterator[tuple[str, Loss]]


def check_command(job: JobState, scope: Scope, call: Call) -> None:
    _note_other_repository(job, call)
    if call.may_fail or not is_known(call.cwd):
        return
    if call.program not in ("git", "gh", *rules.load("actions/token")["push_with_git"]):
        return
    clone = next((job.clones[folder] for folder in paths.ancestors(call.cwd) if folder in job.clones), None)
    script = "" if call.in_workflow else call.site.project.text(call.location.path)
    text = job.text + json.dumps([job.job.plain(), job.workflow["env"].plain()]) + script
    scope = replace(scope, site=call.site)
    for subject, loss in (_of_gh if call.program == "gh" else _of_git)(job, scope, call, clone, text):
        call.site.broken(subject, Kind.RESOURCE, loss, fatal=True)


def check_action(job: JobState, scope: Scope, name: str, inputs: Mapping[str, Value]) -> None:
    key, clone = rules.load("actions/token")["needs_a_branch"].get(name), job.clones.get(paths.CHECKOUT)
    if key and key not in inputs and clone and _is_detached(scope, clone, job.text) and not scope.is_called:
        defect = f"{name} finds no branch: for a tag or a pull request, the checkout is on none"
        loss = Loss("command-refused", job.step.location, defect, f"name one as `{key}`", guess="a step may switch")
        scope.site.broken(key, Kind.RESOURCE, loss, fatal=True)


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


def _is_outside_git(job: JobState, clone: Clone | None, text: str) -> bool:
    return clone is None and job.scope.is_hosted and not re.search(rules.load("actions/token")["may_clone"], text)


def _of_gh(job: JobState, scope: Scope, call: Call, clone: Clone | None, text: str) -> Found:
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
            check_listeners(job, scope, "release", at)


def _of_git(job: JobState, scope: Scope, call: Call, clone: Clone | None, text: str) -> Found:
    table, words, at = rules.load("actions/token"), call.words, call.location
    verb = "".join(words[1:2]) if call.program == "git" else "push"
    if verb in table["git_needs_a_repository"] and not call.output_is_taken and _is_outside_git(job, clone, text):
        defect = f"git {verb} needs a repository, and this job has not checked one out here"
        edits = () if job.clones else runner.step_before(call, runner.CHECKOUT_STEP)
        yield "git", Loss("not-fetched", at, defect, "add actions/checkout before this step", edits, safe=False)
    if clone is None:
        return
    is_signed = verb in table["git_makes_a_commit"] or (
        verb == "tag" and any(re.fullmatch(r"-f?[am]f?m?", word) for word in words)
    )
    if is_signed and job.scope.is_hosted and "--ff-only" not in words and not re.search(table["may_name_author"], text):
        guess = "an action may name one" if job.hosted.unfollowed_actions else ""
        guess = guess if verb in ("commit", "tag") else "it may only have to move forward"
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
        elif is_own(clone.token) and _is_another(scope, clone):
            defect = f"{pusher} goes to another repository, and the job's own token holds only for this one"
            loss = Loss("not-granted", clone.step.location, defect, "give the checkout an app's or a personal `token`")
            yield "token", loss._replace(guess="this repository may once have had that name")
        elif is_own(clone.token):
            if right := lacking(job, scope, "contents", pusher):
                yield "contents", right._replace(guess=right.guess or guess)
            if "git tag" in text and re.search(r"(?i)tag|\bv[\d\ue000]|version", " ".join(words[2:])):
                check_listeners(job, scope, "tag", at)
    if verb in ("push", "pull") and call.program == "git" and _is_detached(scope, clone, text):
        guess = "it may be started only by hand" if any(t.event == "workflow_dispatch" for t in scope.triggers) else ""
        yield from ((subject, loss._replace(guess=guess)) for subject, loss in _pushed_branch(call, clone))
    if call.program == "git":
        yield from _of_refs(scope, call, clone, text)
        yield from _of_history(scope, call, clone, text)


def _of_refs(scope: Scope, call: Call, clone: Clone, text: str) -> Found:
    """A shallow checkout has only the ref that started the run."""
    verb, at = "".join(call.words[1:2]), call.location
    if "--unshallow" in call.words and clone.is_checkout and clone.step["with"]["fetch-depth"].text == "0":
        defect = "git refuses --unshallow, since the checkout has the whole history"
        edits: tuple[Edit, ...] = call.edit(" --unshallow", "")
        yield "git", Loss("command-refused", at, defect, "take it out", edits, False, guess="a step may cut it")
    may_have_more = re.search(r"git (fetch|remote update|branch|(checkout|switch) -[bBcC])|\./\.github/", text)
    if not clone.is_shallow or may_have_more or scope.is_called:
        return
    named = next((word for word in call.words[2:] if not word.startswith("-")), "")
    branch = re.match(r"origin/([\w/-]+)|(main|master|develop|dev|gh-pages)$", named)
    if branch and verb in ("checkout", "switch", "merge", "rebase", "diff", "log") and "--orphan" not in call.words:
        ref = f"refs/heads/{branch[1] or branch[2]}"
        if any(holes.equals(trigger.ref, ref) is False for trigger in scope.triggers):
            defect = f"git {verb} needs {named}, and the checkout fetches only the ref that started the run"
            edits = (AddEntry(clone.step.location, ("with",), "fetch-depth", "0"),)
            yield "git", Loss("not-fetched", at, defect, "add `fetch-depth: 0`", edits, guess="a step may fetch it")


def _of_history(scope: Scope, call: Call, clone: Clone, text: str) -> Found:
    verb, words = "".join(call.words[1:2]), call.words
    is_on_tag = all(trigger.ref.startswith("refs/tags/") for trigger in scope.triggers)
    looks_back = verb in ("diff", "log", "rev-parse") and any(re.match(r"HEAD[~^]", word) for word in words)
    needs_tags = verb == "describe" and "--always" not in words and not is_on_tag
    is_aside = call.output_is_taken and "akefile" in call.location.path  # a version, which most targets never use
    if (
        clone.is_shallow
        and (looks_back or needs_tags)
        and not is_aside
        and not re.search("git (fetch|pull|commit|tag)", text)
    ):
        defect = f"git {verb} looks at the history, and the checkout fetches one commit and no tags"
        edits = (AddEntry(clone.step.location, ("with",), "fetch-depth", "0"),)
        guess = "the step may do without its output"
        yield "git", Loss("not-fetched", clone.step.location, defect, "add `fetch-depth: 0`", edits, guess=guess)


def _is_another(scope: Scope, clone: Clone) -> bool:
    named, own = paths.name(clone.step["with"]["repository"].text).lower(), scope.site.project.on_github.lower()
    return bool(named and own and "$" not in named and named.removesuffix(".wiki") != paths.name(own))


def _is_detached(scope: Scope, clone: Clone, text: str) -> bool:
    is_plain = clone.is_checkout and not clone.step["with"].mapping.keys() & {"ref", "repository"}
    by_itself = [each for each in scope.triggers if each.event != "workflow_dispatch"]
    is_off_branch = bool(by_itself) and all(each.ref.startswith(("refs/tags/", "refs/pull/")) for each in by_itself)
    return is_plain and is_off_branch and not re.search(rules.load("actions/token")["may_switch_branch"], text)


def _pushed_branch(call: Call, clone: Clone) -> Found:
    options = Options(call.argv[2:])
    verb = call.words[1]
    lacked = ([], ["main"], ["master"]) if verb == "push" else ([],)
    if options.words[1:] in lacked and not options.has("--tags", "--all", "--mirror"):
        defect = f"git {verb} finds no branch to {verb}: for a tag or a pull request, the checkout is on none"
        remedy = f"name the branch as `ref` at {clone.step.location}, or push HEAD:BRANCH"
        yield "git", Loss("command-refused", call.location, defect, remedy)
