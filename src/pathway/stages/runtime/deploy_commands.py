"""The commands with which a pipeline deploys: kubectl and gcloud."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from pathway.engine import files, programs
from pathway.engine.call import Call, Options, Status
from pathway.engine.expansion import assignment
from pathway.engine.products import BuildCall, Container, Image, Port
from pathway.engine.shell import redirects
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.file import File
from pathway.model.layers import Amended
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.resemblance import closest
from pathway.model.trail import Loss
from pathway.model.tree import Tree
from pathway.model.value import Value, is_known
from pathway.stages.docker import arguments, registries
from pathway.stages.docker.build import build_image
from pathway.stages.runtime import container

GCLOUD_FLAGS = (
    "--image --source --port --region --project --platform --tag -t --config --substitutions "
    "--set-env-vars --update-env-vars "
    "--set-secrets --update-secrets --env-vars-file --service-account --memory --cpu --timeout --command --args "
    "--min-instances --max-instances --concurrency --ignore-file --machine-type"
)
_CREDENTIALS = re.compile(r"(?i)kube_?config|-credentials|azure/login|google-github-actions/auth")


def kubectl(call: Call) -> Status:
    options = Options(call.argv[1:], "-f --filename -k --kustomize -n --namespace --context -o")
    words, walk = options.words, call.site.walk
    if (
        words[:1] == ["patch"]
        or words[:2] == ["set", "env"]
        or words[:2] in (["create", "secret"], ["create", "configmap"])
    ):
        walk.changes_cluster = f"{call.location} changes the cluster by command"
    if words[:1] in (["apply"], ["create"], ["replace"], ["set"]):
        call.site.pipeline.cycle.append("Kubernetes rollout")
        need_cluster(call)
        registries.check_deployed(call.site_if_it_stops, " ".join(words), call.location)
    for name in options.texts("-f", "--filename", "-k", "--kustomize"):
        is_path = name != "-" and "://" not in name and "*" not in name and "," not in name and ".com/" not in name
        file = found.file if is_path and (found := files.require(call, name, "applied")) else None
        if file is not None and file.origin is not None:
            inside = (
                (path for path in call.site.project.modes if paths.below(file.origin, path) is not None)
                if file.folder
                else [file.origin]
            )
            walk.applied |= dict.fromkeys(inside, replace(call.site, gap=None))
    if words[:1] in (["rollout"], ["set"]):
        _need_workload(
            call,
            "/".join(words[2:4]) if "/" not in "".join(words[2:3]) else words[2],
            options.text("-n", "--namespace"),
        )
    return programs.prints_only(call)


def _need_workload(call: Call, reference: str, namespace: str) -> None:
    """A Deployment that the project's manifests do not have, in a pipeline that applies them."""
    project, named = call.site.project, re.fullmatch(r"deploy(?:ments?)?(?:\.apps)?/([a-z][\w-]+)", reference)
    own = [path for path, site in call.site.walk.applied.items() if site.pipeline is call.site.pipeline]
    texts = [project.text(path) for path in own if named and path.endswith((".yml", ".yaml"))]
    listed = [
        name for text in texts for name in re.findall(r"kind: Deployment\s+metadata:\n(?:  .*\n)*?  name: *(\S+)", text)
    ]
    if not named or named[1] in listed or named[1] not in project.line(call.location):
        return
    has_others = re.search(r"helm |kustomiz|https://.*\.ya?ml| -k ", project.text(call.location.path))
    is_elsewhere = namespace and not any(namespace in text for text in texts)
    if listed and all(re.fullmatch(r"[a-z][\w-]+", name) for name in listed) and not (has_others or is_elsewhere):
        defect, guess = (
            f"the manifests that this pipeline applies have no Deployment {named[1]}",
            "the cluster may have it",
        )
        edits = call.edit(f"/{named[1]}", f"/{near}") if (near := closest(named[1], listed)) else ()
        loss = Loss(
            "name-unknown", call.location, defect, f"name one of: {', '.join(listed)}", edits, False, guess=guess
        )
        call.site_if_it_stops.broken(named[1], Kind.RESOURCE, loss, fatal=True)


def need_cluster(call: Call) -> None:
    job = call.machine.job
    if job and "cluster" in job.lacks and not call.may_fail and not any("dry-run" in word for word in call.words):
        job.lacks.remove("cluster")  # one step mends every later use
        defect = f"{call.program} has no cluster to talk to: no step of this job writes a kubeconfig"
        loss = Loss("not-granted", call.location, defect, "fetch the cluster's credentials in a step before this one")
        # A workflow that never speaks of a cluster's or a cloud's credentials is a draft: they are yet to come.
        if _CREDENTIALS.search(call.site.project.text(call.location.path)):
            call.site.broken("kubeconfig", Kind.RESOURCE, loss, fatal=True)
        else:
            call.site.note(loss.rule, loss.location, "kubeconfig", defect, loss.remedy)


def gcloud(call: Call) -> Status:
    options = Options(call.argv[1:], GCLOUD_FLAGS)
    words = [word for word in options.words if word not in ("beta", "alpha")]
    if words[:2] == ["run", "deploy"]:
        registries.check_deployed(call.site_if_it_stops, options.text("--image"), call.location)
        source = options.text("--source")
        image = (
            build_remotely(call, call.path(source), "")
            if source
            else container.image_for(call.site.walk, options.text("--image"), call.site)
        )
        settings = ("--set-env-vars", "--update-env-vars", "--set-secrets", "--update-secrets")
        pairs = [value.saying(text) for value in options.values(*settings) for text in value.text.split(",")]
        replaces = (
            options.has("--set-env-vars") and options.has("--set-secrets") and all(is_known(p.text[:1]) for p in pairs)
        )
        if image is not None and not options.has("--command", "--args"):
            run_on_cloud_run(call, image, pairs, options.text("--port"), replaces_all=replaces)
    return programs.prints_only(call)


def run_on_cloud_run(
    call: Call, image: Image, pairs: Iterable[Value], port: str, *, replaces_all: bool = False
) -> None:
    given = {name: value for name, value in map(assignment, pairs) if value is not None}
    given["PORT"] = container.given("PORT", port or "8080", call.location)
    variables, unset = container.variables_from(
        call.location, [], given, "add {name} to --set-env-vars or --set-secrets"
    )
    # A deploy keeps whatever the service had before, unless a flag replaces it. That goes for the port too.
    kept = container.open_to("the Cloud Run service may have it from an earlier deploy")
    ports = (Port(port or "8080", call.location, "Cloud Run", alone=True),)
    call.site.walk.change(image.site.artifact.ship)
    call.site.pipeline.cycle.append("Cloud Run deploy")
    container.start(
        replace(call.site, gap=None),
        image,
        Container(call.location, "Cloud Run", variables, unset if replaces_all else kept, ports=ports),
    )


def uploaded(call: Call, source: str) -> Tree:
    """What gcloud sends: the folder, less .gcloudignore. Without that file, .gitignore takes its place."""
    from pathspec import GitIgnoreSpec

    name = next((n for n in (".gcloudignore", ".gitignore") if call.tree.has(paths.child(source, n))), None)
    own = call.tree.find(paths.child(source, name)) if name else None
    if own is None or own.origin is None:
        return call.tree
    rows: list[tuple[str, Location]] = []
    for number, line in enumerate(redirects.content(call, paths.child(source, name or "")).text.splitlines(), 1):
        included = (
            redirects.content(call, paths.child(source, line[10:].strip())).text.splitlines()
            if line.startswith("#!include:")
            else [line]
        )
        rows += [(text, Location(own.origin, number)) for text in included if text.strip() and text[0] != "#"]
    try:
        spec = GitIgnoreSpec.from_lines(text for text, _ in rows)
    except ValueError as error:
        raise InputError(Location(own.origin), "it holds a pattern that is not valid") from error

    class Upload(Amended):
        def amend(self, path: str, file: File) -> File:
            inside = paths.below(source, path)
            result = spec.check_file(f"{inside}/" if file.folder else inside) if inside else None
            if result is None or not result.include or result.index is None:
                return file
            remedy = f"add the line !{inside} to .gcloudignore"
            return file.via(
                Loss(
                    "context-excludes-file",
                    rows[result.index][1],
                    f"{name} keeps {inside} out of what gcloud uploads",
                    remedy,
                )
            )

    return call.tree.add(Upload(source, lambda file: file))


def build_remotely(call: Call, source: str, tag: str) -> Image | None:
    dockerfile = paths.child(source, "Dockerfile")
    if not call.tree.has(dockerfile):
        call.site.not_followed(call.location, "image build", "it is built by buildpacks, which are not followed")
        return None
    remedy = "this command takes no build arguments: build with a cloudbuild.yaml that passes {}"
    _, unpassed = arguments.collect([], call.env, call.location, lambda name, _: (remedy.format(name), ()))
    build = BuildCall(call.location, uploaded(call, source), source, dockerfile, unpassed, tags=(tag,), pushed=True)
    return build_image(call.site, build, call.machine.job)
