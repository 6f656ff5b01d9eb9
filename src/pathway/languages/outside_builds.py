"""Lists a project's scripts and browser variables, for when no pipeline runs its tools."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pathway.formats.source import Read
from pathway.languages.javascript.syntax.module import module_of
from pathway.languages.manifest import parse_json, table
from pathway.project.files import Project

MANIFESTS_WITH_SCRIPTS = ("package.json",)


def scripts_in(project: Project, manifest: str) -> Iterator[tuple[str, str, list[str]]]:
    """Each script's name, its text, and the command that runs it."""
    for name, text in table(project.parsed(manifest, parse_json), "scripts").items():
        yield name, str(text), ["npm", "run", name]


def browser_reads_in(project: Project, path: str) -> Sequence[Read]:
    return module_of(project, path).reads
