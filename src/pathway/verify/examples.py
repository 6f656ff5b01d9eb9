"""Making the files that each user makes, from the examples that a project offers."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping

from pathway import rules
from pathway.engine.expansion import expand
from pathway.formats import dotenv
from pathway.model import paths
from pathway.model.value import Value
from pathway.project.files import Project
from pathway.rules import names, stand_ins
from pathway.verify.markers import Markers


def example_of(project: Project, path: str, folders: Iterable[str]) -> str | None:
    """Such as config.example.yml for config.yml. The first of the folders that has one counts."""
    marks = set(rules.load("stand_ins")["example_words"])

    def words(name: str) -> list[str]:
        return sorted(set(re.findall(r"[a-z0-9]+", name.lower().replace("yaml", "yml"))))

    wanted = words(paths.name(path))
    for folder in folders:
        files = [name for name in sorted(project.folders.get(folder, ())) if paths.child(folder, name) in project.modes]
        alike = [
            name for name in files if marks & {*words(name)} and [w for w in words(name) if w not in marks] == wanted
        ]
        if "env" in wanted:
            alike += sorted((name for name in files if names.is_a("env_examples", name)), key=len)
        if alike:
            return paths.child(folder, alike[0])
    return None


def settings_in(project: Project, example: str | None) -> dict[str, str]:
    """Its values. One that the reader is meant to replace is empty."""
    settings: dict[str, str] = {}
    text = project.load(example, 2**18).decode("utf-8-sig", "replace") if example else ""
    for entry in dotenv.parse(text, dotenv.Dialect.COMPOSE):
        value = expand(entry.value or (), lambda name: Value(settings.get(name, ""))).text
        is_placeholder = stand_ins.is_a("placeholder", value) and "://" not in value
        settings[entry.name] = "" if is_placeholder or value.startswith("#") else value
    return settings


def filled_in(project: Project, example: str | None, markers: Markers) -> dict[str, str]:
    """Its values, with a stand-in for each blank that a start usually needs."""
    listed = {name: text for name, text in settings_in(project, example).items() if not name.startswith("COMPOSE_")}
    return {
        name: markers.stand_in(name, text) if text or stand_ins.is_a("always", name) else ""
        for name, text in listed.items()
    }


def env_file(settings: Mapping[str, str]) -> str:
    return "".join(f"{name}={json.dumps(text, ensure_ascii=False)}\n" for name, text in settings.items())
