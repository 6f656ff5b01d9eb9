"""Following an image's stages once, however many pipelines build it from the same files and values."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from pathway.engine.products import BuildCall
from pathway.engine.result import Result
from pathway.engine.twin import twin
from pathway.engine.walk import Site
from pathway.formats.dockerfile import Dockerfile
from pathway.model import paths
from pathway.model.need import Artifact
from pathway.model.trail import Loss
from pathway.model.value import Value
from pathway.stages.docker.builder import Builder
from pathway.stages.docker.state import State, repository
from pathway.stages.docker.variables import Scopes


class _Followed(NamedTuple):
    state: State
    scopes: Scopes
    result: Result
    artifact: Artifact
    asked: dict[str, Value]  # the names that it looked for among those that the caller does not pass


def _key(site: Site, call: BuildCall, parsed: Dockerfile) -> Hashable:
    """All that the stages can see of the call, apart from the names that it does not pass."""
    spelt = " ".join([site.project.text(parsed.path), *(value.text for value in call.arguments.values())])
    bases = tuple(
        (image, image.site.pipeline is site.pipeline)
        for image in site.walk.images
        if image.dockerfile != parsed.path and any(repository(tag) in spelt for tag in image.tags)
    )
    given = tuple(tuple(table.items()) for table in (call.arguments, call.secrets, call.named_contexts))
    trees = (call.tree.key(paths.CHECKOUT), call.tree.key(call.context))
    circumstances = (
        site.pipeline.in_ci,
        site.gap,
        frozenset(site.artifact.local_ports),
        call.by_hand,
        bool(site.walk.bases),
    )
    return (call.dockerfile, call.context, call.platforms, given, bases, trees, circumstances)


def follow(site: Site, call: BuildCall, parsed: Dockerfile, last: int, architecture: str) -> tuple[State, Scopes]:
    """The state after the stage `last`. `architecture` is the building machine's, where that is known."""
    earlier: list[_Followed] = site.project.remember(parsed.path, (last, architecture, _key(site, call, parsed)), list)
    for each in earlier:
        is_placed_alike = each.scopes.call.location == call.location or not _points_at_call(each)
        if is_placed_alike and all(call.unpassed(name) == value for name, value in each.asked.items()):
            site.walk.extend(each.result.moved_to(site))
            site.artifact.installs_project = each.artifact.installs_project
            site.artifact.packages = each.artifact.packages
            site.artifact.parts += each.artifact.parts
            return each.state, each.scopes

    asked: dict[str, Value] = {}
    trial = site.walk.trial()
    watched = call._replace(unpassed=lambda name: asked.setdefault(name, call.unpassed(name)))
    builder = Builder(twin(site, walk=trial), watched, parsed, architecture)
    try:
        state = builder.stage(last)
    finally:
        site.walk.merge(trial)
    earlier.append(_Followed(state, builder.scopes, trial, twin(site.artifact, parts=[*site.artifact.parts]), asked))
    return state, builder.scopes


def _points_at_call(followed: _Followed) -> bool:
    at = followed.scopes.call.location
    steps = [step for need in followed.result.needs for step in need.trail]
    edits = (edit for step in steps if isinstance(step, Loss) for edit in step.edits)
    return any(step.location == at for step in steps) or any(edit.at.path == at.path for edit in edits)
