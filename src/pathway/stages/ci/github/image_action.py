"""docker/build-push-action, and the actions that do the same under other input names."""

from __future__ import annotations

import re
from itertools import pairwise
from posixpath import relpath
from typing import Any

from pathway import rules
from pathway.engine import files, references
from pathway.engine.call import Call
from pathway.engine.expansion import assignment
from pathway.engine.place import Fate
from pathway.engine.products import BuildCall, Job
from pathway.engine.shell import redirects
from pathway.formats import document, expression
from pathway.formats.document import Node
from pathway.formats.expression import blanked
from pathway.model import paths
from pathway.model.edit import AddEntry, DeleteLine, Edit, Substitute
from pathway.model.layers import Dropped
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss, losses
from pathway.model.tree import Tree
from pathway.model.value import HOLE, Value, hole, is_known, unknown
from pathway.project.files import Project
from pathway.stages.checkout import Checkout
from pathway.stages.ci.github import metadata
from pathway.stages.ci.github.scope import Scope, truth
from pathway.stages.docker import arguments, platforms, registries
from pathway.stages.docker.build import build_image
from pathway.stages.docker.state import repository

_DEFAULT_CONTEXT = "{{defaultContext}}"
_FOR_A_SHELL = r"(?m)^[^#\n]*?(\$\(|\$\{?GITHUB_(\w+)(?:::\d+|:0:\d+)?\}?(?![#%\w])|\$\{\w+[:#%/,][^}]*\})"
_ONE_REFERENCE = re.compile(r"\$\{\{ *(?:steps|needs)\.([\w.-]+) *\}\}")


def build(call: Call, step: Node, scope: Scope, spelling: dict[str, Any]) -> None:
    def given(key: str) -> Node:
        return step["with"][spelling.get(key, key)]

    def items(key: str) -> list[Value]:
        node, found = given(key), []
        for index, line in enumerate(scope.value(node).lines()):
            for text in line.text.split(",") if spelling.get("commas") or key == "tags" else [line.text]:
                at = node.text_start.down(index if node.style == "|" else 0)
                item = line.saying(
                    text.strip().removeprefix('"').removesuffix('"' * (key == "tags" and line.text.lstrip()[:1] == '"'))
                )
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

    def as_written(text: str) -> str:
        return call.as_written(text, " ".join(given(key).text for key in ("context", "file", "target")))

    is_an_input = named and tree is call.tree and step["uses"].text.startswith("docker/build-push-action@")
    found = files.look_for(call.site.project, tree, call.cwd, named) if is_an_input else None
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
        as_written=as_written,
        lack_is_reported=bool(is_an_input) and (found is None or found.file.lost),
    )
    if not spelling and step["uses"].text.startswith("docker/"):
        for tag in build_call.tags:
            edits = _completed(given("tags"), tag, build_call.tags)
            references.check(call.site, tag, step.location, pushed=build_call.pushed, edits=edits)
            _check_branch_name(scope, tag, step.location)
            if re.search(r"\S +\S+[:/]", tag) and "$" not in tag and tag[0] != "-":
                defect, node = "only commas and line ends part tags, so these are taken for one", given("tags")
                edits = () if node.style else (Substitute(node.location, node.text, _with_commas(node.text)),)
                loss = Loss("image-not-pushed", node.location, defect, "put a comma between them", edits)
                call.site.broken("tags", Kind.RESOURCE, loss, fatal=True)
        if is_sure and not build_call.tags and (name := arguments.fields(outputs).get("name", "").strip('"')):
            references.check(call.site, name, given("outputs").location, pushed=True, is_reuse=True)
            registries.need_login(call.site, call.machine.job, name, step.location)
        for cache in (arguments.fields(item.text) for item in items("cache-to")):
            if cache.get("type") == "registry" and "ignore-error" not in cache:
                references.check(call.site, cache.get("ref", ""), given("cache-to").location, is_reuse=True)
                registries.need_login(call.site, call.machine.job, cache.get("ref", ""), given("cache-to").location)
        if pushes and not outputs and not step["if"]:
            _check_overwritten(call, build_call)
        exports = re.search("type=(gha|local|registry)", scope.text(given("cache-to")))
        if build_call.platforms[1:] or exports:
            wanted = "build for several platforms" if build_call.platforms[1:] else "export a cache"
            platforms.need_builder(call.site, call.machine.job, step.location, wanted)
        is_loaded = build_call.platforms[1:] and truth(scope.value(given("load")))
        if is_loaded and not re.search("containerd|setup-docker", call.site.project.text(step.location.path)):
            defect, guess = "Docker cannot load an image for several platforms", "its containerd image store can"
            edits = (DeleteLine(given("load").location),) if pushes and not step["with"].style else ()
            loss = Loss(
                "command-refused", given("load").location, defect, "load one platform only", edits, False, guess=guess
            )
            call.site.broken("load", Kind.RESOURCE, loss, fatal=True)
        if pushes and not re.search("name=|\ue000", outputs.partition("dest=")[0]) and "@v1" not in step["uses"].text:
            _need_a_tag(call, given("tags"), items("tags"))
        if pushes is False and re.search(r"github\.(event_name|ref)", given("push").text):
            _check_never_pushed(scope, given("push"))
        _check_tags_as_written(call, step, build_call.tags)
        _note_fate(call, scope, step, build_call.tags, may_push=bool(is_sure or may_push or outputs))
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


def _note_fate(call: Call, scope: Scope, step: Node, tags: tuple[str, ...], *, may_push: bool) -> None:
    """A builder of its own keeps the image, unless it is told to push it or to load it into the engine."""
    text, known = call.site.project.text(step.location.path), call.site.pipeline.references
    has_own_builder = "docker/setup-buildx-action" in text and not re.search(
        r"driver: *\W?docker\W*\n|default-load", text
    )
    fate = Fate.IN_A_REGISTRY if may_push else Fate.IN_THE_ENGINE
    if not may_push and has_own_builder and truth(scope.value(step["with"]["load"])) is False:
        fate = Fate.IN_THE_BUILDER
    known |= {tag: max(fate, known.get(tag, fate)) for tag in tags}


def _with_commas(text: str) -> str:
    return re.sub(r"(\$\{\{.*?\}\})|,? +", lambda found: found[1] or ",", text)


def _check_never_pushed(scope: Scope, push: Node) -> None:
    is_for_all = scope.triggers == scope.run.triggers and not (scope.is_called or scope.run.is_rehearsal)
    if is_for_all and any(trigger.event in ("push", "release") for trigger in scope.triggers):
        defect, remedy = "this is false under every trigger, so the image is never pushed", "test what a trigger gives"
        loss = Loss("condition-never-true", push.location, defect, remedy, guess="the build may be only a check")
        scope.site.broken("push", Kind.RESOURCE, loss, fatal=True)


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


def _always_run(project: Project, *jobs: Job) -> bool:
    """Whether no condition, and no caller, chooses between them."""
    declared = [project.parsed(job.location.path, document.parse)["jobs"][job.name] for job in jobs]
    has_conditions = any(job["if"] or any(step["if"] for step in job["steps"]) for job in declared)
    return not has_conditions and len({job.location.path for job in jobs}) == 1


def _check_overwritten(call: Call, build: BuildCall) -> None:
    """A registry keeps one image under a tag: the one that comes last."""
    job = call.machine.job
    for image in call.site.walk.images:
        other = image.call
        if not (job and image.job and other.pushed and image.site.pipeline is call.site.pipeline):
            continue
        is_other_row = image.job.location == job.location and image.job is not job
        if is_other_row and other.location != build.location:
            continue
        if image.job.location != job.location and not _always_run(call.site.project, job, image.job):
            continue
        differs = (other.dockerfile, other.target, other.platforms) != (build.dockerfile, build.target, build.platforms)
        for tag in (tag for tag in build.tags if differs and tag in other.tags):
            alike = ("github.",) if is_other_row else ("github.", metadata.LABEL)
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
        guess = "" if written else "its builder may name it"
        loss = Loss("image-not-pushed", written.location, defect, "give it one for every trigger", guess=guess)
        loss = loss._replace(edits=metadata.one_more_rule(call.site.project, written.location), safe=False)
        call.site.broken("tag", Kind.RESOURCE, loss, fatal=True)
    elif (only := _ONE_REFERENCE.fullmatch(written.text.strip())) and tags[0].lost:
        call.site.broken(only[1], Kind.RESOURCE, losses(tags[0].trail)[-1], fatal=True)


def _git_context(call: Call, step: Node) -> Tree:
    """With no `context`, the action builds from a fresh clone and never sees the workspace."""
    defect = "with no context: the action builds from git, so it ignores what earlier steps wrote"
    loss = Loss(
        "git-context", step.location, defect, "add `context: .`", (AddEntry(step.location, ("with",), "context", "."),)
    )
    return Tree(Dropped(call.tree, loss), Checkout(call.site.project, clone=step.location))
