"""Finding a project's pipelines and walking each, in the order in which they build on each other."""

from __future__ import annotations

import re
from collections.abc import Mapping
from importlib import import_module
from typing import cast

from pathway.audit import by_hand
from pathway.audit.config import Config
from pathway.engine.description import ImageSettings
from pathway.engine.products import Image
from pathway.engine.walk import Walk
from pathway.model import paths
from pathway.model.location import Location
from pathway.project.files import Project
from pathway.project.survey import Survey
from pathway.stages.checkout import workstation
from pathway.stages.docker.whereabouts import is_dockerfile
from pathway.stages.interface import Source
from pathway.stages.runtime import container

# Each source, with texts of which one is in the path of any file that it reads. It is loaded only for such a project.
# What builds images comes first, so that what runs them finds them.
_YAML = ".yml .yaml"
_BUILDING = {
    "ci.github": ".github/workflows/",
    "ci.gitlab": ".gitlab-ci.yml",
    "ci.cloudbuild": "cloudbuild",
    "ci.codebuild": "buildspec",
    "ci.circleci": ".circleci/",
    "ci.azure": "azure-pipeline",
    "ci.goreleaser": "goreleaser.",
    "ci.skaffold": "skaffold.",
    "platforms.fly": "fly. fly-",
    "platforms.render": "render.y",
    "platforms.railway": "railway.",
    "platforms.netlify": "netlify.toml",
    "platforms.vercel": "vercel.json",
    "platforms.procfile": "Procfile",
    "descriptors.compose": _YAML,
}
_RUNNING = {
    "descriptors.kustomizations": "ustomization",
    "descriptors.manifests": _YAML,
    "descriptors.charts": "Chart.yaml",
    "descriptors.task_definitions": ".json",
    "descriptors.terraform": ".tf .tofu",
    "descriptors.terraform_modules": ".tf .tofu",
}
# Any YAML or JSON file may be one of these, so its content decides.
_CONTENT = {
    "descriptors.manifests": ((".yml", ".yaml"), b"apiVersion"),
    "descriptors.task_definitions": ((".json",), b'"containerDefinitions"'),
}
LOOKED_FOR = (
    "GitHub Actions workflows and other CI files, Dockerfiles, Compose files, Kubernetes manifests, Helm charts, "
    "Terraform, ECS task definitions, hosting platforms' files and a pathway.yaml"
)
_UNREAD_SYSTEMS = {
    "amplify.yml": "Amplify",
    "Jenkinsfile": "Jenkins",
    "bitbucket-pipelines.yml": "Bitbucket Pipelines",
    ".travis.yml": "Travis CI",
    ".drone.yml": "Drone",
}


def _walk_each(walk: Walk, sources: dict[str, str]) -> None:
    listing = "\n".join(walk.survey.files)
    for name, signs in sources.items():
        if any(sign in listing for sign in signs.split()) and (
            name not in _CONTENT or walk.survey.holding(*_CONTENT[name])
        ):
            source = cast("Source", import_module(f"pathway.stages.{name}"))
            for path in source.find(walk.survey):
                if path in walk.survey.files:
                    source.walk(walk, path)


def walk_project(project: Project, config: Config, bases: Mapping[str, ImageSettings] | None = None) -> Walk:
    survey = Survey(project, config.root["exclude"].texts)
    walk, files = Walk(project, survey, workstation(project), bases or {}), survey.files
    _walk_each(walk, _BUILDING)
    by_hand.walk_scripts(walk, files)
    if config.services:
        from pathway.audit import declared

        declared.walk_declared(walk, config)
    by_hand.walk_dockerfiles(walk, (path for path in files if is_dockerfile(paths.name(path))))
    if config.services:
        declared.name_root_service(walk, config)
    _walk_each(walk, _RUNNING)
    _start_as_shipped(walk)
    _share_start_scripts(walk)
    _shorten_names(walk)
    for path, system_name in _UNREAD_SYSTEMS.items():
        if path in files:
            walk.begin(path, Location(path)).not_followed(
                Location(path), system_name, f"what {system_name} builds, and with which values, is not read"
            )
    return walk


def _start_as_shipped(walk: Walk) -> None:
    builds: dict[tuple[str, str], list[Image]] = {}
    for image in walk.images:
        builds.setdefault((image.dockerfile, image.call.target), []).append(image)
    for alike in builds.values():
        shipped = next((image for image in alike if image.site.artifact.shipped), None)
        containers = [each for image in alike for each in image.containers]
        if shipped and containers:
            container.check_what_descriptors_replace(walk, shipped, containers)
        elif shipped:
            container.start_without_descriptor(walk, shipped)


def _shorten_names(walk: Walk) -> None:
    """Nobody calls their one image `shop:prod` or `shop-shop`. A name that is in use stays as it is."""
    taken = {service.name for service in walk.services.values()}
    for service in dict.fromkeys(image.site.service for image in walk.images):
        if service.rank or service.name in walk.project.names_in_use:
            continue
        short = re.sub(r"(?i)[-:.](prod|production|release|final|runner|runtime)$", "", service.name)
        short = re.sub(r"(?i)^(.+)-\1$", r"\1", short)
        if short not in taken:
            service.name = short
            taken.add(short)


def _share_start_scripts(walk: Walk) -> None:
    """An image that was started in one pipeline starts the same way wherever else it is built."""
    scripts: dict[str, list[str]] = {}
    for image in walk.images:
        scripts.setdefault(image.dockerfile, []).extend(image.site.artifact.start_scripts)
    for image in walk.images:
        image.site.artifact.start_scripts = scripts[image.dockerfile]
