"""A dry run of one image build. It checks the call, and makes an image of what the stages leave."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import partial

from pathway.engine import references
from pathway.engine.place import Making
from pathway.engine.products import BuildCall, Image, Job
from pathway.engine.system import runner
from pathway.engine.walk import Site
from pathway.formats import dockerfile
from pathway.formats.dockerfile import Dockerfile
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.gap import Gap
from pathway.model.need import Artifact, Kind
from pathway.model.trail import Loss
from pathway.model.value import is_known
from pathway.rules import names
from pathway.stages.docker import leaks, platforms, registries, whereabouts
from pathway.stages.docker.cache import follow
from pathway.stages.docker.state import repository


def build_image(
    site: Site,
    call: BuildCall,
    job: Job | None = None,
    artifact: Artifact | None = None,
    *,
    proviso: Gap | str | None = None,
) -> Image | None:
    site = site.unless(proviso)
    if not is_known(call.context + call.dockerfile + call.target) or "://" in call.context or "*" in call.dockerfile:
        site.not_followed(call.location, "image build", "its context, Dockerfile or target is chosen at run time")
        return None
    for tag in call.tags:
        references.check(site, tag, call.location)
        if call.pushed:
            registries.need_login(site, job, tag, call.location)
    file, name = call.tree.find(call.dockerfile), paths.shown(call.dockerfile)
    if paths.name(name) == "Dockerfile" and file is not None and file.origin and file.origin.endswith("dockerfile"):
        file = call.tree.find(call.dockerfile[: -len("Dockerfile")] + "dockerfile")  # Docker tries this spelling too
    # Steps seldom write a Dockerfile that git does not ignore, so a witness makes its lack no less than a suspect.
    witness = call.tree.witness(call.dockerfile) if file is None else ""
    is_made = witness and (not call.tree.has(paths.parent(call.dockerfile)) or site.project.ignored_by(name))
    if file is None and (site.pipeline.in_ci or _is_gone(site, call)) and not is_made:
        _report_missing(site, call, job, witness or call.tree.guess(call.dockerfile))
    elif file is None or file.origin is None or file.folder:
        site.not_followed(call.location, call.as_written(name), "this Dockerfile is not in the project")
    elif file.lost and not call.lack_is_reported:
        site.need_file(name, file, call.location, "built")
    if file is None or file.origin is None or file.folder:
        return None
    with site.surviving_bad_input():
        parsed = site.project.parsed(file.origin, dockerfile.parse)
        site = _site_for(site, call, parsed, artifact or Artifact()).unless(proviso)
        site = site.unless("a command edits the Dockerfile before the build", file.edited)
        site.refused(*parsed.refusals)
        return _finish(site, call, parsed, job)
    return None


def _is_gone(site: Site, call: BuildCall) -> bool:
    """Whether the Dockerfile is surely missing: its context is here without it, or has moved elsewhere with it."""
    if call.name and call.tree.has(call.context) and call.tree.names(call.context):
        return True
    inside = paths.below(paths.CHECKOUT, call.context)
    if not inside or call.tree.find(call.context) is not None or site.project.ignored_by(f"{inside}/"):
        return False
    others = site.project.by_name.get(paths.name(call.dockerfile), ())
    return any(paths.name(paths.parent(other)) == paths.name(inside) for other in others)


def _report_missing(site: Site, call: BuildCall, job: Job | None, guess: str) -> None:
    edits = runner.checkout_for(site, job, call.tree, call.dockerfile)
    meant, context = "", call.context
    with suppress(InputError):
        meant = "" if edits else whereabouts.meant_dockerfile(site, call)
        if meant and call.tree.has(paths.in_checkout(meant)):
            context = paths.in_checkout(whereabouts.meant_context(site.project, call, meant))
            edits = call.pointing_at(context, call.dockerfile if call.lack_is_reported else paths.in_checkout(meant))
    if not call.lack_is_reported:
        name = call.as_written(paths.shown(call.dockerfile))
        site.missing_file(name, call.location, guess, edits, call.as_written(meant))
    elif context != call.context:
        old, new = (call.as_written(paths.shown(each)) for each in (call.context, context))
        defect, guess = (
            f"the context is {old}, and what {call.as_written(meant)} copies is in {new}",
            "another Dockerfile may be meant",
        )
        loss = Loss("source-outside-context", call.location, defect, f"build from {new}", edits, False, guess=guess)
        site.broken(old, Kind.FILE, loss, fatal=True)


def _site_for(site: Site, call: BuildCall, parsed: Dockerfile, artifact: Artifact) -> Site:
    folders = paths.ancestors(paths.parent(parsed.path))
    folder = next((folder for folder in folders if not names.is_a("generic_folders", paths.name(folder).lower())), "")
    variant = re.sub(r"(?i)[._-]?(docker|container)file", "", paths.name(parsed.path)).strip("._-")
    if names.is_a("variant_folders", paths.name(folder)):
        folder, variant = "", "-".join(filter(None, [paths.name(folder), variant]))
    target = "" if call.target == parsed.stages[-1].name else call.target
    target = target if any(stage.name == target.lower() for stage in parsed.stages) else call.as_written(target)
    default = "-".join(filter(None, [paths.name(folder) or site.project.name, variant]))
    service = site.walk.service((parsed.path, target), f"{default}:{target}" if target else default)
    if call.names_image and call.location.path.count("/") <= parsed.path.count("/"):
        site.walk.change(partial(service.suggest, call.name, 2))
    written = site.project.loaded.get(call.location.path, b"")
    for tag in call.tags:
        name, is_lasting = paths.name(repository(tag)), call.pushed or not site.pipeline.in_ci or "/" in tag
        if is_lasting and name and is_known(name) and name.encode() in written and not _may_be_secret(call, name):
            site.walk.change(partial(service.suggest, name, 1))
    return Site(site.pipeline, service, artifact, in_image=True, walk=site.walk)


def _may_be_secret(call: BuildCall, name: str) -> bool:
    """A service is named after its image, even where a variable gives that name."""
    return any(map(names.is_secret, re.findall(r"\$\{?(\w+)", call.as_written(name))))


def _finish(site: Site, call: BuildCall, parsed: Dockerfile, job: Job | None) -> Image | None:
    stages = [stage.name for stage in parsed.stages]
    if call.target and call.target.lower() not in stages:
        named, target = ", ".join(filter(None, stages)) or "no named stage", call.as_written(call.target)
        defect = f"{parsed.path} has no stage named {target} (it has: {named})"
        loss = Loss("stage-missing", call.location, defect, "name a stage that exists")
        site.broken(target, Kind.RESOURCE, loss, fatal=True)
        return None
    last = stages.index(call.target.lower()) if call.target else len(stages) - 1
    state, scopes = follow(site, call, parsed, last, job.architecture if job else "")
    leaks.report(site, state)
    for name, at in scopes.emptied.items():
        text = f"an empty {name} replaces the ARG's default"
        site.note("empty-value", at, name, text, "leave it out, if that is not meant")
    for name, value in call.arguments.items():
        is_taken = name in scopes.declared["ARG"] or name in scopes.globals or name.startswith("BUILDKIT")
        if value.trail and not is_taken:
            text = f"no ARG in {parsed.path} takes {name}"
            unpassed = {*scopes.declared["ARG"], *scopes.globals} - call.arguments.keys()
            defaulted = re.findall(r"(?im)^\s*ARG +(\w+)=\S", site.project.text(parsed.path))
            # A longer name with a default, such as NODE_VERSION beside VERSION, is another thing.
            alike = [x for x in sorted(unpassed) if _is_part(x, name) or (_is_part(name, x) and x not in defaulted)]
            if len(alike) == 1 and site.pipeline.in_ci:
                defect, guess = f"{text}, and nothing passes its {alike[0]}", "the two may be different things"
                loss = Loss("build-arg-not-passed", call.location, defect, f"call it {alike[0]}", guess=guess)
                site.broken(name, Kind.RESOURCE, loss)
            else:
                site.note("build-arg-unused", call.location, name, text, "declare it, or stop passing it")
    image = Image(
        call,
        site,
        parsed.path,
        state.tree,
        state.env,
        state.workdir,
        state.base,
        state.stock,
        state.entrypoint,
        state.command,
        state.exposed,
        list(call.tags),
        job=job,
        step=len(job.steps) if job else 0,
        system=state.system,
        health=state.health,
    )
    platforms.check_programs(site, image)
    platforms.check_final_stage(site, image)
    site.walk.images.append(image)
    site.pipeline.cycle.append(Making.IMAGE)
    if job is not None and not any(bundle.site.artifact is site.artifact for bundle in site.walk.bundles):
        site.artifact.parts += job.made
    if call.pushed:
        push(image)
    return image


def _is_part(short: str, long: str) -> bool:
    return f"_{short}_" in f"_{long}_"


def push(image: Image) -> None:
    image.site.artifact.ship()
    image.site.pipeline.shipments += 1
    image.site.pipeline.cycle.append(Making.PUSH)
