"""The reads of one source file, where no build or start leads to it."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module

from pathway.formats.source import Read
from pathway.project.files import Project

_PARSERS = {
    "py": ("python", "parse"),
    "rb": ("ruby", "parse"),
    "php": ("php", "parse"),
    "java": ("jvm", "java"),
    "kt": ("jvm", "kotlin"),
    "cs": ("dotnet", "parse"),
}
_SCRIPTS = ("js", "mjs", "cjs", "jsx", "ts", "mts", "tsx")


def reads_in(project: Project, path: str) -> Sequence[Read]:
    """None for a language whose reads are judged only in a whole program."""
    ending = path.rpartition(".")[2]
    if ending in _SCRIPTS:
        from pathway.languages.javascript.modules import module_of

        return module_of(project, path).reads
    if ending not in _PARSERS:
        return ()
    language, parser = _PARSERS[ending]
    found: Sequence[Read] = getattr(import_module(f"pathway.languages.{language}.syntax"), parser)(
        project.code(path)
    ).reads
    return found
