"""Netlify's configuration."""

from __future__ import annotations

from functools import partial

from pathway.engine.trials import kindest
from pathway.engine.walk import Walk
from pathway.formats import toml
from pathway.formats.document import Node, overlay
from pathway.model import paths
from pathway.model.location import Location
from pathway.model.paths import in_checkout
from pathway.project.survey import Survey
from pathway.stages.platforms import hosting


def find(survey: Survey) -> list[str]:
    return survey.named("netlify.toml")


def walk(walk: Walk, path: str) -> None:
    with walk.aside(path, Location(path)).surviving_bad_input():
        root = walk.project.parsed(path, toml.parse)
        build = overlay(root["build"], root["context"]["production"])
        base = build["base"].text.strip("/")
        # In a monorepo the file may lie in a package's folder while the build runs at the root.
        folders = [base] if base else list(dict.fromkeys([paths.parent(path), ""]))
        walk.merge(kindest(walk, folders, partial(_run, build)))


def _run(build: Node, walk: Walk, folder: str) -> None:
    publish = build["publish"].holding(build["publish"].text.lstrip("/") or None)
    variables = hosting.declared(build["environment"])
    service = hosting.Hosted(
        "Netlify", build.location, in_checkout(folder), variables=variables, build=build["command"], output=publish
    )
    hosting.run(walk, service)
