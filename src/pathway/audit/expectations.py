"""Needs that no single stage can see: declared names, the example file, and what sibling environments have."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from pathway.audit import supply
from pathway.audit.config import Config
from pathway.audit.environments import NOT_DEPLOYED, Environments, family_of, named_in
from pathway.engine.walk import Site, Walk
from pathway.model import paths
from pathway.model.edit import InsertLine
from pathway.model.location import Location
from pathway.model.need import Artifact, Demand, Intent, Kind, Need
from pathway.model.trail import Hop, Loss, Stage, losses
from pathway.model.value import HOLE, is_known
from pathway.project import git
from pathway.rules import names
from pathway.stages.checkout import example_behind

_SPELT_LIKE_A_VARIABLE = re.compile(r"[A-Z][A-Z0-9]*_[A-Z0-9_]+")


def add_all(walk: Walk, config: Config, environments: Environments, told: set[str]) -> None:
    _trace_named(walk, config, told)
    _hold_to_examples(walk, config, told)
    _compare_siblings(walk, environments)
    _compare_images(walk)


def _site(walk: Walk, pipeline: str, at: Location) -> Site:
    site = walk.aside(pipeline, at)
    return replace(site, pipeline=next((each for each in walk.pipelines if each.name == pipeline), site.pipeline))


def _trace_named(walk: Walk, config: Config, told: set[str]) -> None:
    """A variable that pathway.yaml, a symptom or a log names is followed to each container, though no read is seen."""
    read = {(need.service.name, need.subject) for need in walk.needs if need.kind is Kind.VARIABLE}
    anywhere = {*config.root["required"].texts, *filter(_SPELT_LIKE_A_VARIABLE.fullmatch, told)}
    anywhere -= {need.subject for need in walk.needs}
    started = [(image, each) for image in walk.images for each in image.containers]
    for image, container in started:
        service = image.site.service
        own = {name for name in config.service(service.name)["required"].texts if (service.name, name) not in read}
        for name in sorted(name for name in own | anywhere if name.isidentifier() and not names.is_a("browser", name)):
            takers = {other.site.service for other, each in started if name in each.variables}
            if name not in own and takers and service not in takers:
                continue
            value = supply.value_in(image, container, name)
            is_sure = name in own or (name not in told and len({other.site.service for other, _ in started}) == 1)
            if not is_sure:
                guess = "no read of it is seen, so this service may do without it"
                trail = (step._replace(guess=guess) if isinstance(step, Loss) else step for step in value.trail)
                value = value._replace(trail=tuple(trail))
            if not value.lost:
                value = value.via(Hop(Stage.RUNTIME, container.location, f"given by {container.platform}"))
            site = _site(walk, container.pipeline, container.location)
            site = replace(site, service=service, artifact=Artifact(shipped=True), running=True)
            site.need_variable(name, value, container.location, Demand.REQUIRED, "named as needed")


def _not_in_example(walk: Walk, example: str, name: str, at: Location) -> Loss | None:
    project = walk.project
    if supply.is_provided(name) or supply.examples_list(project, paths.parent(example), name):
        return None
    example = supply.examples_in(project, paths.parent(example))[0]
    naming = git.files_naming(project.root, name)
    told_in = [
        path for path in naming if path.endswith((".md", ".mdx", ".sh")) or path.startswith(".github/workflows/")
    ]
    return Loss(
        "not-in-example",
        Location(example),
        f"{name} is required at {at}, but {example} does not list it",
        f"add {name}= to {example}",
        (InsertLine(Location(example), f"{name}="),),
        guess=f"{told_in[0]} names it, so deployers may get it from there" if told_in else "",
    )


def _hold_to_examples(walk: Walk, config: Config, told: set[str]) -> None:
    """The example is the contract for a .env that each deployer makes."""
    reported = set()
    for index, need in enumerate(walk.needs):
        example = example_behind(need.doubt) if need.kind is Kind.VARIABLE and not losses(need.trail) else ""
        declared = config.names("required", need.service.name) if example else []
        is_named = need.subject in told or any(fnmatchcase(need.subject, pattern) for pattern in declared)
        if example and (need.demand is Demand.REQUIRED or is_named):
            asked = [label for label in HOLE.findall(need.text) if label.isidentifier() and label.isupper()]
            if lost := [loss for name in asked if (loss := _not_in_example(walk, example, name, need.location))]:
                walk.needs[index] = need.with_doubt("")._replace(trail=(*lost, *need.trail))
                reported.update(asked)
    for blank in supply.blanks(walk):
        folder = paths.parent(blank.pipeline.partition(" + ")[0])
        examples = supply.examples_in(walk.project, folder) if blank.operator == "?" else []
        if examples and blank.name not in reported and paths.child(folder, ".env") not in walk.project.modes:
            reported.add(blank.name)
            if loss := _not_in_example(walk, examples[0], blank.name, blank.location):
                loss = loss._replace(guess=loss.guess or "it may be meant to come from the deployer's shell")
                _site(walk, blank.pipeline, blank.location).broken(blank.name, Kind.VARIABLE, loss)


def _compare_siblings(walk: Walk, environments: Environments) -> None:
    """Some code fails without it, and every other environment that is deployed gives it."""
    uses: dict[tuple[str, str], list[tuple[int, Need]]] = {}
    for index, need in enumerate(walk.needs):
        if need.kind is Kind.VARIABLE and need.running and need.demand is Demand.PLAIN and not need.doubt:
            uses.setdefault((need.service.name, need.subject), []).append((index, need))
    for (_, name), found in uses.items():
        lacking = [(index, need) for index, need in found if losses(need.trail)]
        if len(lacking) in (0, len(found)) or names.is_a("dispensable", name):
            continue
        having = {each for _, need in found if not losses(need.trail) for each in environments.of_need(need)}
        without = {each for _, need in lacking for each in environments.of_need(need)}.difference(NOT_DEPLOYED)
        having = having.difference(NOT_DEPLOYED)
        if len(without) != 1 or not having or having & without:
            continue
        guess = f"only {' and '.join(sorted(having))} having it shows that it is needed"
        for index, need in lacking:
            if without.intersection(environments.of_need(need)):
                trail = (step._replace(guess=guess) if isinstance(step, Loss) else step for step in need.trail)
                walk.needs[index] = need._replace(trail=tuple(trail), intent=Intent.MEANT)


def _pulled(walk: Walk) -> Iterator[tuple[str, str, Location]]:
    for pipeline, _, root in supply.compose_files(walk):
        for service in root["services"].mapping.values():
            if service["image"] and not service["build"]:
                yield pipeline, service["image"].text, service["image"].location


def _compare_images(walk: Walk) -> None:
    """CI pushes an image under one environment's name, and Compose pulls it under a name that nothing pushes."""
    shipped = [image for image in walk.images if image.site.pipeline.in_ci and image.site.artifact.shipped]
    pushed = {paths.name(tag).partition(":")[0] for image in shipped for tag in image.tags}
    if not all(map(is_known, pushed)) or not all(image.tags for image in shipped):
        return
    for pipeline, reference, at in _pulled(walk):
        name = paths.name(reference).partition(":")[0]
        alike = sorted(other for other in pushed if family_of(other) == family_of(name))
        if alike and name not in alike and "$" not in name and "/" in reference and named_in(f"{name} {alike[0]}"):
            defect = f"this pulls {name}, but CI pushes only {' and '.join(alike)}"
            loss = Loss(
                "other-environments-image", at, defect, "use one name for both", guess="it may be pushed by hand"
            )
            _site(walk, pipeline, at).broken(name, Kind.RESOURCE, loss)
