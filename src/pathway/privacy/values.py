"""The values that a project is known to hold, and from which texts each is taken out."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from pathway.formats.document import Node
from pathway.model import looks
from pathway.model.masking import SHORTEST, private_parts
from pathway.model.value import HOLE
from pathway.privacy import settings
from pathway.privacy.settings import Setting
from pathway.project.files import Project
from pathway.rules import names


class KnownValues(NamedTuple):
    private: set[str]  # for what another program printed
    typed: set[str]  # for what a person typed: the plain words and hosts too
    distinctive: set[str]  # for all text: these cannot be mistaken for a word or a name of our own


def known_values(
    project: Project, seen: Iterable[Setting], given: list[Node], labels: Iterable[str], subjects: Iterable[str]
) -> KnownValues:
    """Those of the files, those `seen` on the way, and those of the `given` documents.

    A report needs its `labels`, such as the names of services. It shows its `subjects` unless one looks like a key.
    """
    ours, reported = "\n".join({*labels, *project.loaded, project.name}), "\n".join(set(subjects))
    variables = {*settings.in_env_files(project), *seen}
    others = filter(_is_telling, set(settings.in_other_files(project, given)))
    known = KnownValues(set(), set(), set())
    for name, whole in {*variables, *others}:
        for text in private_parts(name, whole):
            is_reported = text in ours or (looks.is_made_of_words(text) and text in reported)
            if looks.is_secret_name(name) or not is_reported:
                known.private.add(text)
            is_ours = is_reported or names.is_a("ordinary_values", text) or names.is_a("resource_names", name.upper())
            if len(text) >= SHORTEST and not (is_ours or looks.is_word(text)):
                known.distinctive.add(text)
    for _, whole in variables:
        for text in (piece.strip() for line in whole.splitlines() for piece in HOLE.split(line)[::2]):
            is_ours = names.is_a("ordinary_values", text) or text in ours or text in reported
            if not (is_ours or text.startswith(("/", "./"))):
                known.typed.add(text)
    known.typed.update(known.private)
    return known


def _is_telling(setting: Setting) -> bool:
    """Descriptors are full of names, modes and commands, which say nothing that is private."""
    if looks.is_secret_name(setting.name):
        return not (setting.text.isupper() and "_" in setting.text and looks.is_secret_name(setting.text))
    return not all(map(looks.is_made_of_words, HOLE.sub(" ", setting.text).split()))
