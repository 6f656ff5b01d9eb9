"""The environments of a project, and which of them each pipeline, job and file belongs to."""

from __future__ import annotations

import re
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property

from pathway import rules
from pathway.audit.config import Config
from pathway.audit.shipping import pipelines_aside
from pathway.engine.outside import Keeper, Kept
from pathway.engine.place import Pipeline
from pathway.engine.releases import Purpose
from pathway.engine.walk import Walk
from pathway.formats import document
from pathway.model import paths
from pathway.model.errors import InputError, PathwayError
from pathway.model.location import Location
from pathway.model.need import Need
from pathway.model.value import is_known
from pathway.rules import names as naming

PRODUCTION, LOCAL, CHECKS = "production", "local", "ci"
NOT_DEPLOYED = (LOCAL, CHECKS)
_ORDER = (PRODUCTION, "staging", "preview")
_SCOPED_BY_ENVIRONMENT = (Keeper.GITHUB_SECRET, Keeper.GITHUB_VARIABLE, Keeper.GITLAB_VARIABLE)
_WORD = re.compile(r"[a-z0-9]+")


@cache
def _by_word() -> dict[str, str]:
    return {word: name for name, words in rules.load("environments")["words"].items() for word in words}


def named_in(text: str) -> str:
    """The environment that a path or a name speaks of, if any."""
    said = {_by_word().get(word) for word in _WORD.findall(text.lower())}
    placed = re.search(rules.load("environments")["named_by_place"], text)
    other = placed[1] if placed and placed[1] not in ("base", "common", "shared", "default") else ""
    return next((name for name in rules.load("environments")["words"] if name in said), other)


def kind_of(path: str) -> tuple[str, ...]:
    """What a file has in common with the same file of other environments, whatever those are called."""
    for key in ("named_by_place", "varied_by_place"):
        if (found := re.search(rules.load("environments")[key], path)) and not naming.is_a("examples", found[1]):
            return family_of(path[: found.start(1)] + path[found.end(1) :])
    return family_of(path)


def is_variant(path: str) -> bool:
    return bool(named_in(path)) or kind_of(path) != family_of(path)


def family_of(text: str) -> tuple[str, ...]:
    """What is the same in `values-prod.yaml` and `values.staging.yaml`."""
    return tuple(word for word in _WORD.findall(text.lower().replace(".yml", ".yaml")) if word not in _by_word())


def in_order(names: set[str]) -> list[str]:
    return sorted(names, key=lambda name: (name in NOT_DEPLOYED, (*_ORDER, name).index(name), name))


def _called(name: str) -> str:
    """A CI system's name for an environment, as it is known here."""
    return _by_word().get(name.lower(), name) if is_known(name) and "$" not in name else ""


def is_compose(pipeline: Pipeline) -> bool:
    return not pipeline.in_ci and (pipeline.is_guessed or "compose" in pipeline.name.lower())


class Environments:
    def __init__(self, walk: Walk, config: Config) -> None:
        self.walk = walk
        self._declared = {name: node.texts for name, node in config.root["environments"].mapping.items()}
        self._jobs: dict[str, list[tuple[int, str]]] = {}

    @cached_property
    def of_pipeline(self) -> dict[str, list[str]]:
        return {pipeline.name: in_order(self._derived(pipeline)) for pipeline in self.walk.pipelines}

    @cached_property
    def names(self) -> list[str]:
        return in_order({name for found in self.of_pipeline.values() for name in found})

    def resolve(self, typed: str) -> str:
        """Empty where the project has no such environment."""
        return next((name for name in (typed, _called(typed)) if name in self.names), "")

    def require(self, typed: str) -> str:
        if name := self.resolve(typed):
            return name
        raise PathwayError(f"There is no environment named {typed}. Choose from: {', '.join(self.names) or 'none'}.")

    def at(self, pipeline: str, *places: Location) -> list[str]:
        """A pipeline's environments, or the one of the job in which one of the places lies."""
        own = self.of_pipeline.get(pipeline) or [self.of_file(pipeline)]
        for place in places if len(own) > 1 else ():
            above = [name for line, name in self._jobs_in(place.path) if line <= place.line]
            if above and above[-1] in own:
                return above[-1:]
        return own

    def of_need(self, need: Need) -> list[str]:
        return self.at(need.pipeline, *(step.location for step in need.trail))

    def of_kept(self, kept: Kept) -> list[str]:
        own = self.at(kept.place.pipeline.name, kept.location)
        return [_called(kept.scope)] if kept.keeper in _SCOPED_BY_ENVIRONMENT and _called(kept.scope) in own else own

    def of_file(self, path: str) -> str:
        """For a file that may be no pipeline, such as a file of values."""
        own = (self.of_pipeline[each.name][0] for each in self.walk.pipelines if each.location.path == path)
        return self._listed(path) or next(own, "") or named_in(path) or PRODUCTION

    def _listed(self, *texts: str) -> str:
        listed = ((name, pattern) for name, patterns in self._declared.items() for pattern in patterns)
        return next((name for name, pattern in listed if any(fnmatchcase(text, pattern) for text in texts)), "")

    def _jobs_in(self, path: str) -> list[tuple[int, str]]:
        """Each job's first line, and the environment that it names."""
        if path not in self._jobs:
            self._jobs[path] = []
            is_ci = path.endswith((".yml", ".yaml")) and (path.startswith(".github/workflows/") or "gitlab" in path)
            with suppress(InputError):
                if is_ci and path in self.walk.project.modes:
                    root = self.walk.project.parsed(path, document.parse)
                    for job in (root["jobs"] or root).mapping.values():
                        named = job["environment"]["name"] or job["environment"] or job["with"]["environment"]
                        self._jobs[path].append((job.heading.line, _called(named.text)))
        return self._jobs[path]

    @cached_property
    def _aside(self) -> dict[str, str]:
        return pipelines_aside(self.walk)

    def _derived(self, pipeline: Pipeline) -> set[str]:
        if listed := self._listed(pipeline.name, pipeline.location.path):
            return {listed}
        if pipeline.in_ci:
            return self._of_ci(pipeline)
        named = named_in(pipeline.name)
        is_by_hand = is_compose(pipeline) or pipeline.is_a_script or "built by hand" in pipeline.name
        if is_by_hand and named in ("development", "test", CHECKS):
            return {LOCAL}
        if not named and is_compose(pipeline):
            others = (each for each in self.walk.pipelines if is_compose(each))
            return {LOCAL if any(named_in(each.name) == PRODUCTION for each in others) else PRODUCTION}
        return {named or PRODUCTION}

    def _of_ci(self, pipeline: Pipeline) -> set[str]:
        walk, path = self.walk, pipeline.location.path
        scopes = (k.scope for k in walk.kept if k.place.pipeline is pipeline and k.keeper in _SCOPED_BY_ENVIRONMENT)
        if named := {*map(_called, scopes), *(name for _, name in self._jobs_in(path))} - {""}:
            return named
        if pipeline.name in self._aside:
            return {CHECKS}
        deploys = (each for each in walk.releases if each.place.pipeline is pipeline and each.purpose is Purpose.DEPLOY)
        used = [given.node.location.path for release in deploys for given in release.values]
        used += [file for file, place in walk.applied.items() if place.pipeline is pipeline]
        used += [plan.folder for plan in walk.plans if plan.place.pipeline is pipeline]
        own = {named_in(paths.name(path))} - {"", CHECKS, "test"}
        return own or set(map(named_in, used)) - {"", CHECKS} or {PRODUCTION}

    def narrow(self, name: str) -> None:
        """Leave in the walk only what belongs to one environment, and the builds of what runs there."""
        walk = self.walk
        pipelines = {pipeline for pipeline, own in self.of_pipeline.items() if name in own}
        walk.images[:] = [
            image
            for image in walk.images
            if name in self.at(image.site.pipeline.name, image.call.location)
            or any(container.pipeline in pipelines for container in image.containers)
        ]
        built = {image.site.artifact for image in walk.images}
        walk.needs[:] = [need for need in walk.needs if name in self.of_need(need) or need.artifact in built]
        walk.kept[:] = [kept for kept in walk.kept if name in self.of_kept(kept)]
        walk.pinned[:] = [p for p in walk.pinned if p.place.pipeline.name in pipelines or p.place.artifact in built]
        walk.pulled[:] = [p for p in walk.pulled if p.place.pipeline.name in pipelines or p.place.artifact in built]
        walk.bundles[:] = [b for b in walk.bundles if b.site.pipeline.name in pipelines or b.site.artifact in built]
        walk.steps[:] = [s for s in walk.steps if s.place.pipeline.name in pipelines or s.place.artifact in built]
        walk.remarks[:] = [r for r in walk.remarks if name in self.at(r.site.pipeline.name, r.location)]
        walk.destinations[:] = [each for each in walk.destinations if each.place.pipeline.name in pipelines]
        walk.pipelines[:] = [each for each in walk.pipelines if each.name in pipelines]
