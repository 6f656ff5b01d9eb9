"""The values that a project is known to hold, so that they can be taken out of any text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from pathway.formats import dotenv
from pathway.model import looks, paths
from pathway.model.errors import InputError
from pathway.model.masking import SHORTEST, private_parts
from pathway.model.value import HOLE
from pathway.model.words import Text
from pathway.privacy import build_files
from pathway.privacy.source import LARGEST, reader_for
from pathway.project.files import Project
from pathway.rules import names


class Setting(NamedTuple):
    name: str  # empty where it is not known
    text: str


class KnownValues(NamedTuple):
    private: set[str]  # for what another program printed
    typed: set[str]  # for what a person typed: the plain words and hosts too
    distinctive: set[str]  # for all text: these cannot be mistaken for a word or a name of our own


def known_values(project: Project, seen: Iterable[Setting], subjects: Iterable[str]) -> KnownValues:
    """Those of the `.env` files and those `seen` on the way, less what is itself being reported on."""
    reported = "\n".join({*subjects, *project.loaded, project.name})
    known = KnownValues(set(), set(), set())
    for name, whole in {*_in_env_files(project), *seen}:
        is_secret = looks.is_secret_name(name)
        for text in private_parts(name, whole):
            is_reported = text in reported
            if is_secret or not is_reported:
                known.private.add(text)
            is_ours = is_reported or names.is_a("ordinary_values", text) or names.is_a("resource_names", name.upper())
            if len(text) >= SHORTEST and not (is_ours or looks.is_word(text)):
                known.distinctive.add(text)
        for text in (piece.strip() for line in whole.splitlines() for piece in HOLE.split(line)[::2]):
            if not (names.is_a("ordinary_values", text) or text.startswith(("/", "./")) or text in reported):
                known.typed.add(text)
    known.typed.update(known.private)
    return known


def _in_env_files(project: Project) -> Iterator[Setting]:
    folders = {"", *(paths.parent(path) for path in project.loaded if path.count("/") <= 2)}
    ignored = (paths.child(folder, name) for folder in folders for name in project.ignored_names(folder))
    listed = (path for name, found in project.by_name.items() if "env" in name for path in found)
    for path in {*project.loaded, *listed, *ignored}:
        if "env" in path and reader_for(path) is build_files.env_file and path not in project.links:
            # `load`, not `read`: what the audit has read counts among a build's inputs.
            with suppress(InputError):
                content = project.loaded.get(path) or project.load(path, LARGEST)
                yield from _entries(content.decode("utf-8-sig", "replace"))


def _entries(text: str) -> Iterator[Setting]:
    """Consumers differ on where a comment starts and on what `$` means, so each one's reading is a value."""
    for dialect in (dotenv.Dialect.DOTENV, dotenv.Dialect.COMPOSE):
        for entry in dotenv.parse(text, dialect):
            yield from (Setting(entry.name, part.text) for part in entry.value or () if isinstance(part, Text))
