"""docker/build-push-action, and the actions that do the same under other input names."""

from __future__ import annotations

import re
import zlib
from collections.abc import Mapping
from itertools import pairwise
from posixpath import relpath
from typing import Any

from pathway import rules
from pathway.engine import references
from pathway.engine.call import Call
from pathway.engine.expansion import assignment
from pathway.engine.products import BuildCall
from pathway.engine.shell import redirects
from pathway.formats import expression
from pathway.formats.document import Node
from pathway.formats.expression import blanked
from pathway.model import paths
from pathway.model.edit import AddEntry, Edit, Substitute
from pathway.model.layers import Dropped
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss, losses
from pathway.model.tree import Tree
from pathway.model.value import HOLE, Value, hole, is_known, unknown
from pathway.stages.checkout import Checkout, outside
from pathway.stages.ci.github.scope import Scope, truth
from pathway.stages.ci.github.triggers import Trigger
from pathway.stages.docker import arguments, platforms
from pathway.stages.docker.build import build_image
from pathway.stages.docker.state import repository

SEVERAL_LINES = "tags, a line each"  # among a step's outputs, it marks that there is more than one
_BY_METADATA = "tag."  # and the step that works it out
_DEFAULT_CONTEXT = "{{defaultContext}}"
_FOR_A_SHELL = r"(?m)^[^#\n]*?(\$\(|\$\{\w+[:#%/,][^}]*\}|\$\{?GITHUB_(\w+)\}?)"
_ONE_REFERENCE = re.compile(r"\$\{\{ *(?:steps|needs)\.([\w.-]+) *\}\}")


def build(call: Call, step: Node, scope: Scope, spelling: dict[str, Any]) -> None:
    def given(key: str) -> Node:
        return step["with"][spelling.get(key, key)]

    def items(key: str) -> list[Value]:
        node, found = given(key), []
        for index, line in enumerate(scope.value(node).lines()):
            for text in line.text.split(",") if spelling.get("commas") or key == "tags" else [line.text]:
                at = node.text_start.down(index if node.style == "|" else 0)
                item = line.saying(text.strip().removeprefix('"'))
                found += [scope.unexpanded(assignment(item)[0], item, at)] if item.text and item.text[0] != "#" else []
        return found

    def repair(name: str, has_it: bool) -> tuple[str, tuple[Edit, ...]]:
        key, source = spelling.get("build-args", "build-args"), f"${{{{ {'env' if has_it else 'vars'}.{name} }}}}"
        remedy = f"add `{name}={source}` to {key}" + ("" if has_it else ", and set it in the repository's settings")
        return remedy, () if spelling.get("commas") else (
            AddEntry(step.location, ("with", key), name, source, as_line=True),
        )

    written = scope.text(given("context")) or spelling.get("context_default", _DEFAULT_CONTEXT)
    written = re.sub(r"^\{\{ *defaultContext *\}\}", _DEFAULT_CONTEXT, written)
    tree, named = call.tree, scope.text(given("file")).partition("\n")[0]
    context = call.path(written.removeprefix(_DEFAULT_CONTEXT).lstrip(":") or ".") if "://" not in written else written
    dockerfile = call.path(named) if named else paths.child(context, "Dockerfile")
    if written.startswith(_DEFAULT_CONTEXT) and scope.run.has_files:
        tree, dockerfile = _git_context(call, step), paths.resolve(context, named or "Dockerfile")
    elif named and spelling and not call.tree.has(dockerfile):
        dockerfile = paths.resolve(context, named)
    if (file := call.tree.find(context)) and file.origin and not file.folder and not named and not spelling:
        node, defect = given("context"), f"the context {written} is a file, and has to be a folder"
        edits: tuple[Edit, ...] = (
            Substitute(node.location, node.text, "."),
            AddEntry(step.location, ("with",), "file", node.text),
        )
        call.site.broken(
            written,
            Kind.FILE,
            Loss("file-missing", node.location, defect, "name it as `file`", edits, False),
            fatal=True,
        )
        return
    at = given("build-args").heading if given("build-args") else step.location
    passed, unpassed = arguments.collect(items("build-args"), scope.env, at, repair)
    for name in re.findall(r"(?m)^\s*([A-Z][A-Z0-9_]+):", given("build-args").text):
        loss = Loss("build-arg-not-passed", at, f"a colon stands after {name}, so it is not passed", f"write {name}=")
        scope.wiring.broken(name, Kind.VARIABLE, loss)
    folded = re.findall(r"(?<=\S) +([A-Z][A-Z0-9_]+)=", given("build-args").text)
    for name in folded if given("build-args").style != "|" and not spelling and len(passed) == 1 else ():
        defect = f"YAML folds these lines into one, so {name} becomes part of the first argument's value"
        scope.wiring.broken(name, Kind.VARIABLE, Loss("build-arg-not-passed", at, defect, "write `build-args: |`"))
    for name in re.findall(r"(?m)^[A-Z]\w+=[^,\n]*, ?([A-Z][A-Z0-9_]+)=", blanked(given("build-args").text)):
        if not spelling:
            defect = f"a comma does not part build-args, so {name} becomes part of the value before it"
            loss = Loss("build-arg-not-passed", at, defect, "give each a line of its own", guess="it may be one value")
            scope.wiring.broken(name, Kind.VARIABLE, loss)
    secrets = {name: value or unknown(name) for name, value in map(assignment, items("secrets"))}
    secrets |= {name: scope.env.get(value.text) for name, value in map(assignment, items("secret-envs")) if value}
    secrets |= {
        name: redirects.content(call, value.text) for name, value in map(assignment, items("secret-files")) if value
    }
    outputs = scope.text(given("outputs"))
    pushes = truth(scope.value(given("push")))
    is_sure = spelling.get("always_pushes") or pushes or "push=true" in outputs or "type=registry" in outputs
    may_push = pushes is None or ("push=" in outputs and not is_known(outputs))

    def pointing_at(folder: str, file: str) -> tuple[Edit, ...]:
        usual = dockerfile if named else paths.child(folder, "Dockerfile")
        wanted = {
            "context": (relpath(context, call.cwd), relpath(folder, call.cwd)),
            "file": (relpath(usual, call.cwd), relpath(file, call.cwd)),
        }
        return () if spelling else arguments.set_paths(step["with"], step.location, ("with",), wanted)

    build_call = BuildCall(
        step.location,
        tree,
        context,
        dockerfile,
        unpassed,
        passed,
        scope.text(given("target")),
        secrets,
        {name: call.path(value.text) for name, value in map(assignment, items("build-contexts")) if value},
        tuple(tag.text for tag in items("tags")),
        pushed=bool(is_sure) or (may_push and not scope.run.is_rehearsal),
        platforms=arguments.platforms([scope.text(given("platforms"))]),
        pointing_at=pointing_at,
    )
    if not spelling and step["uses"].text.startswith("docker/"):
        for tag in build_call.tags:
            edits = _completed(given("tags"), tag, build_call.tags)
            references.check(call.site, tag, step.location, pushed=build_call.pushed, edits=edits)
            _check_branch_name(scope, tag, step.location)
        if pushes and not outputs and not step["if"]:
            _check_overwritten(call, build_call)
        exports = re.search("type=(gha|local|registry)", scope.text(given("cache-to")))
        if build_call.platforms[1:] or exports:
            wanted = "build for several platforms" if build_call.platforms[1:] else "export a cache"
            platforms.need_builder(call.site, call.machine.job, step.location, wanted)
        is_loaded = build_call.platforms[1:] and truth(scope.value(given("load")))
        if is_loaded and not re.search("containerd|setup-docker", call.site.project.text(step.location.path)):
            defect, guess = "Docker cannot load an image for several platforms", "its containerd image store can"
            loss = Loss("command-refused", given("load").location, defect, "load one platform only", guess=guess)
            call.site.broken("load", Kind.RESOURCE, loss, fatal=True)
        if pushes and given("tags") and not outputs:
            _need_a_tag(call, given("tags"), items("tags"))
        _check_tags_as_written(call, step, build_call.tags)
    if call.machine.job and (spelling or "username" in step["with"]):  # it logs in by itself
        call.machine.job.logins = None
    build_image(
        call.site,
        build_call,
        call.machine.job,
        proviso="this workflow runs on the files of whoever calls it" if scope.is_foreign else "",
    )
    if outputs:
        call.may_write("the build", outputs)


def _completed(node: Node, tag: str, tags: tuple[str, ...]) -> tuple[Edit, ...]:
    """In a block of tags, a dash is no list, and a bare tag takes the one name that the others have."""
    lines = [line.strip() for line in node.text.split("\n")]
    if tag not in lines or node.style != "|":
        return ()
    at = node.text_start.down(lines.index(tag))
    if tag.startswith("- "):
        return tuple(
            Substitute(node.text_start.down(n), line, line[2:]) for n, line in enumerate(lines) if line[:2] == "- "
        )
    own = f"{hole('github.owner')}/{hole('github.name')}"
    names = {repository(other).replace(own, "${{ github.repository }}") for other in tags if "/" in other}
    is_bare = re.fullmatch(r"[\w.-]+", tag) and len(names) == 1 and all(map(is_known, names))
    return (Substitute(at, tag, f"{names.pop()}:{tag}"),) if is_bare else ()


def check_command(scope: Scope, call: Call) -> None:
    if call.program == "docker" and not call.may_fail:
        for before, word in pairwise(call.words):
            if before in ("-t", "--tag") and {"build", "imagetools"} & set(call.words):
                _check_branch_name(scope, word, call.location)


def _check_branch_name(scope: Scope, reference: str, at: Location) -> None:
    """A tag cannot hold the slash of a branch such as feature/login."""
    labels = HOLE.findall(reference.partition(":")[2])
    if not labels or scope.run.is_rehearsal or scope.is_called:
        return
    if any(trigger.event == "pull_request" for trigger in scope.triggers):
        return  # its ref always has a slash, which a rehearsal proves
    text = scope.site.project.text(at.path)
    is_whole = "part-of.GITHUB_REF" in labels and re.search(r"GITHUB_REF##?refs/(heads|\*)/", text)
    is_any_branch = any(trigger.name == "a push to a branch" for trigger in scope.triggers) and not re.search(
        r"branches:(?!\W*\*\*)", text
    )
    if is_any_branch and (is_whole or "github.ref_name" in labels) and not re.search(r"\bif:.*github\.ref", text):
        defect, remedy = "the image's tag is the branch's name, which may have a slash", "replace its slashes"
        loss = Loss("image-not-pushed", at, defect, remedy, guess="no branch may be named so")
        scope.wiring.broken("tag", Kind.RESOURCE, loss, fatal=True)


def _check_overwritten(call: Call, build: BuildCall) -> None:
    """A registry keeps one image under a tag: the one that comes last."""
    job = call.machine.job
    for image in call.site.walk.images:
        other = image.call
        is_sibling = (
            job and image.job and image.job.location == job.location and image.site.pipeline is call.site.pipeline
        )
        if not is_sibling or not other.pushed or (other.location != build.location and image.job is not job):
            continue
        differs = (other.dockerfile, other.target, other.platforms) != (build.dockerfile, build.target, build.platforms)
        for tag in (tag for tag in build.tags if differs and tag in other.tags):
            alike = ("github.", _BY_METADATA) if image.job is job else ("github.",)
            if all(label.startswith(alike) for label in HOLE.findall(tag)) and ":" in tag:
                defect, guess = (
                    "two different images are pushed under one tag, so one replaces the other",
                    "only one may run",
                )
                loss = Loss(
                    "image-not-pushed", build.location, defect, "give each a name or a tag of its own", guess=guess
                )
                call.site.broken("tag", Kind.RESOURCE, loss, fatal=True)
                return


def _check_tags_as_written(call: Call, step: Node, tags: tuple[str, ...]) -> None:
    inputs = step["with"]
    for_a_shell = re.search(_FOR_A_SHELL, expression.blanked(inputs["tags"].text))
    if for_a_shell:
        defect = f"no shell expands {for_a_shell[1]} here, so it stays in the image's name"
        loss = Loss("shell-syntax-not-expanded", inputs["tags"].location, defect, "work it out in an earlier step")
        field = (for_a_shell[2] or "").lower()
        if field in rules.load("actions/events")["fields"]["github"].split():
            meant = f"${{{{ github.{field} }}}}"
            line = inputs["tags"].text_start.down(inputs["tags"].text.count("\n", 0, for_a_shell.start()))
            is_alone = inputs["tags"].text.count("GITHUB_") == 1
            edit = Substitute(line, for_a_shell[1], meant)
            loss = loss._replace(remedy=f"write {meant}", edits=(edit,) if is_alone else ())
        call.site.broken("tag", Kind.RESOURCE, loss, fatal=True)
    job, text = call.machine.job, call.site.project.text(step.location.path)
    is_kept = bool({"push", "load", "outputs"} & inputs.mapping.keys()) or "@v1" in step["uses"].text
    if tags and job and job.logins and not is_kept and not re.search(r"docker push|push: *[t$]|pull_request", text):
        defect, guess = "the job logs in, but the action pushes only with `push: true`", "the build may be only a check"
        edits = (AddEntry(step.location, ("with",), "push", "true"),)
        loss = Loss("image-not-pushed", step.location, defect, "add `push: true`", edits, safe=False, guess=guess)
        call.site.broken("push", Kind.RESOURCE, loss, fatal=True)


def _need_a_tag(call: Call, written: Node, tags: list[Value]) -> None:
    if not tags:
        defect = "the image is pushed with no tag"
        loss = Loss("image-not-pushed", written.location, defect, "give it one for every trigger")
        call.site.broken("tag", Kind.RESOURCE, loss, fatal=True)
    elif (only := _ONE_REFERENCE.fullmatch(written.text.strip())) and tags[0].lost:
        call.site.broken(only[1], Kind.RESOURCE, losses(tags[0].trail)[-1], fatal=True)


def metadata(scope: Scope, step_id: str, at: Location, inputs: Mapping[str, Value]) -> dict[str, Value]:
    """The tags that docker/metadata-action gives. One of them stands for all."""
    images, lines, context = (inputs.get(key, Value("")).text.strip() for key in ("images", "tags", "context"))
    entries = [
        {key.strip(): text.strip() for key, _, text in (field.partition("=") for field in line.split(","))}
        for line in lines.split("\n")
        if line.strip() and not line.strip().startswith("#")
    ]

    for text in (entry["enable"] for entry in entries if "enable" in entry and inputs["tags"].present):
        if (
            is_known(text)
            and text not in ("true", "false")
            and not re.search(r"is_(not_)?default_branch|\{\{ *#", text)
        ):
            defect, remedy = "a tag's `enable` is neither true nor false", "give it a comparison in ${{ }}"
            scope.site.broken("enable", Kind.RESOURCE, Loss("image-not-pushed", at, defect, remedy), fatal=True)

    # A composite action's step has the same id at each use.
    asked = lines + inputs.get("flavor", Value("")).text
    any_tag = hole(f"{_BY_METADATA}{step_id}.{zlib.crc32(asked.encode(errors='replace'))}")

    def surely_made(trigger: Trigger) -> list[dict[str, str]]:
        kind = trigger.ref.split("/")[1]
        sure = (entry for entry in entries if entry.get("enable", "true") == "true")
        return [entry for entry in sure if _makes_a_tag(entry, kind, trigger.event)]

    def tag(trigger: Trigger) -> str:
        kind = trigger.ref.split("/")[1]  # heads, tags, pull, or a hole
        if not entries or not is_known(kind) or context == "git" or trigger.event == "pull_request_target":
            return any_tag
        made = [entry for entry in entries if _makes_a_tag(entry, kind, trigger.event)]
        if kind != "heads" and any(entry.get("prefix", "").startswith("{{branch}}-") for entry in surely_made(trigger)):
            return "-" + any_tag
        return any_tag if made else ""

    names, tags = re.split(r"[,\s]+", images), set(scope.per_trigger(tag).values())
    if not all(re.fullmatch(r"[^=#]+", name) for name in names):
        return {}
    shared = tags.pop() if len(tags) == 1 else any_tag
    # Commas part an action's tags as well as lines do, and keep them one word in a script.
    listed = Value(",".join(f"{name.lower()}:{shared}" for name in names if shared))
    is_several = len(names) > 1 or any(len(surely_made(trigger)) > 1 for trigger in scope.triggers)
    return {"tags": listed} | ({SEVERAL_LINES: listed} if is_several and "sep-tags" not in inputs else {})


def _makes_a_tag(entry: Mapping[str, str], kind: str, event: str) -> bool:
    made = entry.get("type", "raw")
    if entry.get("enable") == "false":
        return False
    if made in ("semver", "pep440", "match"):
        return kind == "tags" or bool(entry.get("value"))
    if made == "ref":
        return {"branch": "heads", "tag": "tags", "pr": "pull"}.get(entry.get("event", ""), kind) == kind
    return {"schedule": event == "schedule", "edge": kind == "heads"}.get(made, True)


def _git_context(call: Call, step: Node) -> Tree:
    """With no `context`, the action builds from a fresh clone and never sees the workspace."""
    defect = "with no context: the action builds from git, so it ignores what earlier steps wrote"
    loss = Loss(
        "git-context", step.location, defect, "add `context: .`", (AddEntry(step.location, ("with",), "context", "."),)
    )
    return Tree(Dropped(call.tree, loss), Checkout(call.site.project, clone=step.location), outside())
