"""Helm charts: as the project installs them, or else with their defaults and with each values file beside them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pathway.engine.releases import Purpose, Release
from pathway.engine.walk import Walk
from pathway.model import paths
from pathway.model.gap import Affects, Gap
from pathway.model.location import Location
from pathway.model.trail import Loss, losses
from pathway.project.survey import Survey
from pathway.stages.descriptors import manifests

_VALUES_FILE = re.compile(r"values[-._].+\.ya?ml|.+[-._]values\.ya?ml")


def find(survey: Survey) -> list[str]:
    return survey.named("Chart.yaml")


def walk(walk: Walk, path: str) -> None:
    from pathway.stages.descriptors import installers
    from pathway.stages.runtime.helm.release import follow

    folder, neighbours = paths.parent(path), manifests.everything(walk.survey)
    releases = [*(release for release in walk.releases if release.chart == folder), *installers.releases(walk, folder)]
    for release in releases:
        follow(walk, release, neighbours)
    deploys = [release for release in releases if release.purpose is Purpose.DEPLOY]
    is_part = paths.name(above := paths.parent(folder)) == "charts" and (
        paths.child(paths.parent(above), "Chart.yaml") in walk.project.modes
    )
    if is_part or not all(release.doubt for release in deploys):
        return
    first = len(walk.needs)
    for release in _guesses(walk, path):
        follow(walk, release, neighbours)
    for index, need in enumerate(walk.needs[first:] if deploys else (), first):
        if any(_rests_on_values(walk, loss) for loss in losses(need.trail)):
            walk.needs[index] = need.with_gap(Gap(deploys[0].doubt, Affects.COURSE))


def _rests_on_values(walk: Walk, loss: Loss) -> bool:
    is_literal = "templates/" in loss.location.path and "{{" not in walk.project.line(loss.location)
    return loss.rule != "chart-not-rendered" and not is_literal


def _guesses(walk: Walk, path: str) -> Iterator[Release]:
    from pathway.stages.runtime.helm.values import from_file

    folder, project = paths.parent(path), walk.project
    site = walk.begin(f"{folder or '.'} (Helm)", Location(path))
    own = [paths.child(folder, name) for name in project.folders[folder] if _VALUES_FILE.fullmatch(name)]
    defaults = Release(site, Location(path), folder, Purpose.GUESS)
    yield defaults._replace(doubt="it may only ever be installed with one of its values files" if own else "")
    for file in own:
        given, site = [], walk.begin(f"{file} (Helm)", Location(path))
        with site.unless("it may be filled in before helm reads it").surviving_bad_input():
            given = [from_file(project, file)]
        yield defaults._replace(place=site, values=tuple(given))
