"""Builds that a person starts on a workstation: a script, a make target, or a bare Dockerfile."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from pathway.engine import programs
from pathway.engine.commands import make
from pathway.engine.products import BuildCall, Image
from pathway.engine.trials import breaks, kindest, tried
from pathway.engine.walk import Site, Walk
from pathway.formats import dockerfile, makefile
from pathway.languages.outside_builds import MANIFESTS_WITH_SCRIPTS, scripts_in
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.gap import UNUSED_VARIANT
from pathway.model.location import Location
from pathway.model.paths import in_checkout
from pathway.model.trail import Hop, Stage
from pathway.model.tree import has_wildcard
from pathway.model.value import Value, hole
from pathway.project.files import Mode, Project
from pathway.rules import names
from pathway.stages.checkout import workstation
from pathway.stages.docker.build import build_image
from pathway.stages.docker.whereabouts import holds, likeliest_context
from pathway.stages.runtime import container
from pathway.stages.workstation import call_on_workstation

_BUILDS = (
    "docker build",
    "docker buildx build",
    "docker buildx bake",
    "podman build",
    "gcloud builds submit",
    "gcloud run deploy",
)


def _builds_image(text: str) -> bool:
    return any(command in text for command in _BUILDS)


def _entry_points(project: Project, candidates: Iterable[str]) -> Iterable[tuple[str, Location, list[str], list[str]]]:
    """Each script that builds an image: its key in `reached`, its place, its command and its possible folders."""
    for path in candidates:
        name, folder = paths.name(path), paths.parent(path)
        is_script = name.endswith(".sh") or (project.modes[path] is Mode.EXECUTABLE and "." not in name)
        holds_scripts = is_script or name in (*make.NAMES, *MANIFESTS_WITH_SCRIPTS)
        try:
            if not holds_scripts or not _builds_image(project.text(path)):
                continue
            if is_script:
                yield (
                    path,
                    Location(path),
                    ["sh", in_checkout(path), hole("argument")],
                    list(dict.fromkeys(["", folder])),
                )
            elif name in MANIFESTS_WITH_SCRIPTS:
                for script, text, command in scripts_in(project, path):
                    if _builds_image(text):
                        yield f"{path}#{script}", Location(path), command, [folder]
            else:
                target = None
                for line in project.parsed(path, makefile.parse):
                    target = line if isinstance(line, makefile.Target) else target
                    if (
                        target
                        and isinstance(line, makefile.Recipe)
                        and _builds_image(line.text)
                        and not set(target.names) & set("$%")
                    ):
                        goal = target.names.split()[0]
                        yield f"{path}#{goal}", target.location, ["make", goal], [folder]
        except InputError:
            continue  # whatever pipeline needs the file will name it


def walk_scripts(walk: Walk, candidates: Iterable[str]) -> None:
    for key, at, words, folders in _entry_points(walk.project, candidates):
        if key in walk.reached or any(
            image.call.location.path == at.path and image.site.pipeline.in_ci for image in walk.images
        ):
            continue
        walk.reached.add(key)

        def attempt(on: Walk, folder: str, key: str = key, at: Location = at, words: list[str] = words) -> None:
            site = on.begin(key.replace("#", " "), at)
            site.pipeline.is_a_script = True
            # What the script itself lacks may have been prepared by hand; only the images that it builds are judged.
            with site.surviving_bad_input():
                programs.run(
                    call_on_workstation(site.unless("it may have been prepared by hand"), folder).running(words)
                )

        walk.merge(kindest(walk, folders, attempt))


def by_hand_call(site: Site, path: str, context: str | None = None) -> BuildCall:
    def open_door(name: str) -> Value:
        return Value(hole(name), (Hop(Stage.ORIGIN, Location(path), "given by whoever builds it"),))

    folder = in_checkout(context if context is not None else likeliest_context(site.project, path))
    return BuildCall(Location(path), workstation(site.project), folder, in_checkout(path), open_door, by_hand=True)


def _may_be_unused(walk: Walk, path: str) -> bool:
    """A variant for development, or one that lies beside the images that CI does ship."""
    name = paths.name(path).lower()
    is_variant = name not in ("dockerfile", "containerfile") and not names.is_a("production", name)
    ci_ships = any(image.site.pipeline.in_ci and image.site.artifact.shipped for image in walk.images)
    return names.is_a("development", name) or (is_variant and ci_ships)


def walk_dockerfiles(walk: Walk, candidates: Iterable[str]) -> None:
    for path in candidates:
        images = [image for image in walk.images if image.dockerfile == path]
        if any(image.site.artifact.shipped for image in images):
            continue
        aside = walk.aside(path, Location(path)).unless(UNUSED_VARIANT, _may_be_unused(walk, path))
        with aside.surviving_bad_input():
            contexts = [None] if images else _contexts(walk.project, path)
            attempt = partial(_build_by_hand, path=path, built=images[:1], tries_start=len(contexts) > 1)
            walk.merge(kindest(walk, contexts, attempt))


def _build_by_hand(walk: Walk, context: str | None, path: str, built: list[Image], tries_start: bool) -> None:
    site = walk.begin(f"{path} (built by hand)", Location(path))
    site.pipeline.is_a_bare_dockerfile = not built
    call = by_hand_call(site, path, context)
    for other in built:  # a pipeline that builds it knows better how
        call = call._replace(tree=other.call.tree, context=other.call.context, named_contexts=other.call.named_contexts)
    if image := build_image(site, call, proviso=UNUSED_VARIANT if _may_be_unused(walk, path) else None):
        image.site.artifact.ship()
        if tries_start:
            walk.breaks_to_come += breaks(tried(walk, image, container.start_without_descriptor))


def _contexts(project: Project, path: str) -> list[str | None]:
    """Its context is whichever folder makes it work. A pattern that copies nothing is no error, and no way to work."""
    likeliest, sources = likeliest_context(project, path), project.parsed(path, dockerfile.parse).sources
    patterns = [each for each in sources if has_wildcard(each) and holds(project, likeliest, each)]
    others = (up for up in paths.ancestors(paths.parent(path)) if all(holds(project, up, each) for each in patterns))
    return list(dict.fromkeys([likeliest, *others]))
