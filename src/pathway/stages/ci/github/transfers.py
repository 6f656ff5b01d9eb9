"""actions/upload-artifact and actions/download-artifact."""

from __future__ import annotations

import re

from pathway import rules
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.edit import AddEntry, Edit, Substitute
from pathway.model.file import FOLDER
from pathway.model.layers import Copied, Dropped, Matching, Possible, Put, Unknown
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.tree import Tree, has_wildcard
from pathway.model.value import HOLE, is_known
from pathway.stages.ci.github.scope import Scope
from pathway.stages.ci.github.state import JobState


def uploads_a_record(job: JobState, step: Node, scope: Scope) -> bool:
    since = rules.load("commands")["actions"]["upload_a_build_record"].get(step["uses"].text.partition("@")[0])
    if not since or job.major < since:
        return False
    return not any(name.startswith("DOCKER_BUILD_") for name in scope.env.variables)


def upload(job: JobState, step: Node, scope: Scope) -> None:
    inputs = step["with"]
    listed = [
        paths.resolve(paths.CHECKOUT, line.strip())
        for line in scope.text(inputs["path"]).split("\n")
        if line.strip()[:1] not in ("", "!")
    ]
    if sign := re.search(r'[":<>|*?\\/]', HOLE.sub("", scope.text(inputs["name"]))):
        defect = f"an artifact's name cannot hold a {sign[0]}"
        loss = Loss("artifact-missing", inputs["name"].location, defect, "replace it in an earlier step")
        scope.wiring.broken("name", Kind.RESOURCE, loss)
    if ".." in inputs["path"].text.strip().split("/") and job.major >= 4:
        defect = "upload-artifact refuses a path with .., and starts each at the workspace"
        loss = Loss("artifact-missing", inputs["path"].location, defect, "write it from there", guess="it may resolve")
        scope.wiring.broken("path", Kind.RESOURCE, loss)
    fault = None
    if len(listed) == 1 and paths.name(listed[0]).startswith(".") and not inputs["include-hidden-files"]:
        defect = f"upload-artifact skips hidden files, and {paths.name(listed[0])} is one"
        edit = AddEntry(step.location, ("with",), "include-hidden-files", "true")
        fault = Loss(
            "artifact-missing",
            step.location,
            defect,
            "add `include-hidden-files: true`, if it holds no secret",
            (edit,),
            False,
        )
    tree, is_plain = job.machine.tree, len(listed) == 1 and is_known(listed[0]) and not has_wildcard(listed[0])
    if is_plain and tree.expect(listed[0]) is None and not (tree.guess(listed[0]) or scope.site.unsure):
        defect = f"there is no {paths.shown(listed[0])} to upload, so a later job finds no artifact"
        fault = Loss("artifact-missing", inputs["path"].location, defect, "name what the job makes")
    job.artifacts.uploaded[scope.text(inputs["name"]) or "artifact"] = (job.machine.tree, listed, fault)
    job.artifacts.made |= job.machine.job.made if job.machine.job else set()


def download(job: JobState, step: Node, scope: Scope) -> None:
    inputs, artifacts = step["with"], job.artifacts
    name, target = scope.text(inputs["name"]), paths.resolve(paths.CHECKOUT, scope.text(inputs["path"]) or ".")
    if job.machine.job is not None:
        job.machine.job.made |= artifacts.made
    takes_all = not inputs.mapping.keys() & {"name", "pattern", "artifact-ids", "run-id"}
    if takes_all and artifacts.has_build_record and 4 <= job.major < 8:
        defect = "this downloads every artifact, and fails on the record that the image's build uploads"
        edits: tuple[Edit, ...] = (AddEntry(step.location, ("with",), "pattern", '"!*.dockerbuild"'),)
        loss = Loss("artifact-missing", step.location, defect, 'add `pattern: "!*.dockerbuild"`', edits, False)
        scope.wiring.broken("pattern", Kind.RESOURCE, loss._replace(guess="that build may end later"))
    tree, listed, fault = artifacts.uploaded.get(name, (Tree(), [], None))
    source = tree.find(listed[0]) if len(listed) == 1 and is_known(listed[0]) and not has_wildcard(listed[0]) else None
    if source is not None and source.present:
        hop = Hop(Stage.CI, step.location, f"downloaded as the artifact {name}")
        placed = target if source.folder else paths.child(target, paths.name(listed[0]))
        job.machine.add(Copied(Tree(Dropped(tree, fault)) if fault else tree, listed[0], placed, hop))
        return
    if fault and tree.expect(listed[0]) is None:
        scope.wiring.broken(name, Kind.RESOURCE, fault)
    place = target if is_known(target) else paths.CHECKOUT
    if len(listed) == 1 and re.fullmatch(r"[^*?[]+/[^/]*\*[^/]*\.\w+", listed[0]) and is_known(target):
        job.machine.add(Put(place, FOLDER))  # the files that fit the pattern land there, without their folder
        job.machine.add(Matching(place, "*" + paths.suffix(listed[0]), "the artifact may hold it"))
        return
    job.machine.add((Possible if place == paths.CHECKOUT else Unknown)(place, "an artifact may hold it"))
    job.call(scope, step.location).may_write("the download", " ".join(listed), builds=False)
    is_closed = artifacts.uploaded or not (scope.is_called or artifacts.may_have_more or inputs["github-token"])
    all_known = name and is_closed and not artifacts.has_unknown and all(map(is_known, (name, *artifacts.uploaded)))
    if (
        all_known
        and name not in artifacts.uploaded
        and not inputs["run-id"]
        and not scope.is_foreign
        and name != "github-pages"
    ):
        defect = (
            f"no earlier job uploads an artifact named {name} (there is: {', '.join(artifacts.uploaded) or 'none'})"
        )
        only = next(iter(artifacts.uploaded)) if len(artifacts.uploaded) == 1 else ""
        edits = (Substitute(inputs["name"].location, name, only, inputs["name"].column),) if only else ()
        guess = "an action may upload it" if artifacts.may_have_more else ""
        if len(re.findall(rf"name: *\W?{re.escape(name)}(?![\w-])", scope.site.project.text(step.location.path))) < 2:
            scope.site.broken(
                name,
                Kind.RESOURCE,
                Loss(
                    "artifact-missing",
                    inputs["name"].location,
                    defect,
                    "use the name that is uploaded",
                    edits,
                    False,
                    guess=guess,
                ),
                fatal=True,
            )
