"""Following an image's stages once, however many pipelines build it from the same files and values.

Whatever the stages can see of their caller is either in the key, or is noted when they ask for it and asked again
before their result is used for another caller.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from pathway.engine.products import BuildCall, Image
from pathway.engine.result import Result
from pathway.engine.twin import twin
from pathway.engine.walk import Site
from pathway.formats.dockerfile import Dockerfile
from pathway.model import paths
from pathway.model.need import Artifact
from pathway.model.trail import losses
from pathway.model.value import Value
from pathway.stages.docker.base import built_here
from pathway.stages.docker.builder import Builder
from pathway.stages.docker.state import State
from pathway.stages.docker.variables import Scopes

# These edit the call, or rest on what other pipelines have built so far. A result that has one is not kept.
_ABOUT_THE_CALLER = ("source-outside-context", "stage-missing")


class _Followed(NamedTuple):
    state: State
    scopes: Scopes
    result: Result
    artifact: Artifact
    shipments: int  # how many of its commands publish or deploy
    unpassed: dict[str, Value]  # the names that it looked for among those that the caller does not pass
    images: dict[str, Image | None]  # the names that it looked for among the pipeline's own images

    def holds_for(self, site: Site, call: BuildCall, dockerfile: str) -> bool:
        if any(built_here(site, name, dockerfile) is not image for name, image in self.images.items()):
            return False
        return all(call.unpassed(name) == value for name, value in self.unpassed.items())


def _key(site: Site, call: BuildCall, parsed: Dockerfile) -> Hashable:
    folders = dict.fromkeys(
        (paths.CHECKOUT, call.context, paths.parent(call.dockerfile), *call.named_contexts.values())
    )
    trees = tuple(call.tree.key(folder) for folder in folders)
    given = tuple(tuple(table.items()) for table in (call.arguments, call.secrets, call.named_contexts))
    # A secret that is not passed is lost at the call, and the image may carry that loss on.
    caller = call.location if "type=secret" in site.project.text(parsed.path) else None
    setting = (site.pipeline.in_ci, site.gap, frozenset(site.artifact.local_ports), bool(site.walk.bases))
    return (call.dockerfile, call.context, call.platforms, call.by_hand, given, trees, caller, setting)


def follow(site: Site, call: BuildCall, parsed: Dockerfile, last: int, architecture: str) -> tuple[State, Scopes]:
    """The state after the stage `last`. `architecture` is the building machine's, where that is known."""
    earlier: list[_Followed] = site.project.remember(parsed.path, (last, architecture, _key(site, call, parsed)), list)
    followed = next((each for each in earlier if each.holds_for(site, call, parsed.path)), None)
    if followed is None:
        followed = _follow_anew(site, call, parsed, last, architecture)
        if not any(loss.rule in _ABOUT_THE_CALLER for need in followed.result.needs for loss in losses(need.trail)):
            earlier.append(followed)
    else:
        site.walk.extend(followed.result.moved_to(site))
        site.pipeline.shipments += followed.shipments
        site.artifact.installs_project = followed.artifact.installs_project
        site.artifact.packages = set(followed.artifact.packages)
    site.artifact.parts += [image.site.artifact for image in followed.images.values() if image]
    return followed.state, followed.scopes


def _follow_anew(site: Site, call: BuildCall, parsed: Dockerfile, last: int, architecture: str) -> _Followed:
    unpassed: dict[str, Value] = {}
    trial, shipments = site.walk.trial(), site.pipeline.shipments
    watched = call._replace(unpassed=lambda name: unpassed.setdefault(name, call.unpassed(name)))
    builder = Builder(twin(site, walk=trial), watched, parsed, architecture)
    try:
        state = builder.stage(last)
    finally:
        site.walk.merge(trial)
    # A container that starts from this image may install more packages.
    made = twin(site.artifact, packages=set(site.artifact.packages))
    return _Followed(state, builder.scopes, trial, made, site.pipeline.shipments - shipments, unpassed, builder.images)
