"""Source lines, rebuilt from what their format's parser calls structure. A format with no reader shows nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial
from itertools import accumulate

from pathway import rules
from pathway.formats.document import with_line_feeds
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.masking import MASK
from pathway.privacy import build_files
from pathway.privacy.code import Reader, component, grammar, shell
from pathway.privacy.documents import document
from pathway.project.files import Project

LARGEST = 2**18  # characters; a longer file is not worth a second parse for one line

_GRAMMARS = rules.load("languages/grammars")
# By file name, in lower case. The first match counts.
READERS: dict[str, Reader] = {
    **{key: grammar(*spec) for key, spec in _GRAMMARS["whole"].items()},
    **{key: partial(component, grammar(*spec)) for key, spec in _GRAMMARS["in_script_tags"].items()},
    "*.sh *.bash": shell,
    "*.yml *.yaml *.json": document,
    "*.dockerignore .gitignore .gcloudignore": build_files.patterns,
    ".env .env[.-]* *.env": build_files.env_file,
    "dockerfile* *.dockerfile containerfile*": build_files.dockerfile,
    "makefile gnumakefile *.mk": build_files.makefile,
}
_SHEBANG = re.compile(r"#!.*\b(?:ba|da|a)?sh\b")
_HIDDEN = "\0"
_WORD = re.compile(r"[\w./@*!-]+")


def reader_for(path: str, text: str = "") -> Reader | None:
    name = paths.name(path).lower()
    named = (reader for key, reader in READERS.items() if any(paths.fits(name, pattern) for pattern in key.split()))
    return next(named, shell if _SHEBANG.match(text) else None)


class Source:
    def __init__(self, content: bytes, path: str) -> None:
        text = with_line_feeds(content.decode("utf-8-sig", "replace"), path).replace("\r\n", "\n")
        reader = reader_for(path, text) if len(text) <= LARGEST and _HIDDEN not in text else None
        try:
            spans = list(reader(text)) if reader else []
        except InputError:
            spans = []
        self._lines = text.split("\n") if spans else []
        self._starts = list(accumulate((len(line) + 1 for line in self._lines), initial=0))
        self._is_shown = bytearray(len(text) + 2 if spans else 0)
        for start, end in spans:
            self._is_shown[start:end] = b"\1" * (end - start)

    def line(self, number: int, subjects: Iterable[str] = ()) -> str:
        """The line with each literal masked, except for words that are `subjects`. Empty if it cannot be shown."""
        if not 0 < number <= len(self._lines):
            return ""
        text, start = self._lines[number - 1], self._starts[number - 1]
        is_shown, named = self._is_shown[start : start + len(text)], set(subjects)
        for word in _WORD.finditer(text):
            if word[0] in named or word[0].removeprefix("./") in named:
                first = word.start() - text.endswith(":", 0, word.start())  # so that "***:8000" reads as a port
                is_shown[first : word.end()] = b"\1" * (word.end() - first)
        kept = "".join(char if shown or char in " \t" else _HIDDEN for char, shown in zip(text, is_shown, strict=True))
        return re.sub(r"\x00(?:[ \t]*+\x00)*+", MASK, kept)


def source_of(project: Project, path: str) -> Source:
    try:
        return project.remember(path, Source, lambda: Source(project.read(path), path))
    except InputError:
        return Source(b"", path)


def words_of(*texts: str) -> set[str]:
    """The words of a finding. It is shown, so they need no hiding in the lines beside it."""
    return {word for text in texts for word in _WORD.findall(text)}
