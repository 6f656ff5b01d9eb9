"""The reads of one source file, where no build or start leads to it."""

from __future__ import annotations

from collections.abc import Sequence

from pathway.formats.source import Read
from pathway.languages.javascript.syntax import module as javascript
from pathway.languages.reading import reads
from pathway.languages.reading.source import Source
from pathway.project.files import Project

_SCRIPTS = ("js", "mjs", "cjs", "jsx", "ts", "mts", "tsx")
_LANGUAGES = {
    "py": "python",
    "rb": "ruby",
    "php": "php",
    "java": "java",
    "kt": "kotlin",
    "cs": "c_sharp",
    "go": "go",
    "rs": "rust",
}


def reads_in(project: Project, path: str) -> Sequence[Read]:
    ending = path.rpartition(".")[2]
    if ending in _SCRIPTS:
        return javascript.module_of(project, path).reads
    return reads.module_of(Source(project.code(path), _LANGUAGES[ending])).reads if ending in _LANGUAGES else ()
