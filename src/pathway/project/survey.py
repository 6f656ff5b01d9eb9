"""The files in which pipelines are looked for, by name and by content."""

from __future__ import annotations

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache, lru_cache

from pathway.model import paths
from pathway.model.errors import InputError
from pathway.project.files import Project
from pathway.rules import names

_HEAD = 2**18


class Survey:
    """The project's own files: not samples, not test data, and not what is excluded. The shallowest come first."""

    def __init__(self, project: Project, excluded: Iterable[str] = ()) -> None:
        self.project, patterns = project, [pattern.rstrip("/") for pattern in excluded]
        found, pending = [], [""]
        while pending:
            folder = pending.pop()
            for name in project.folders[folder]:
                path = paths.child(folder, name)
                if patterns and any(fnmatchcase(path, pattern) for pattern in patterns):
                    continue
                if path not in project.folders:
                    found.append(path)
                elif not names.is_a("sample_folders", name):
                    pending.append(path)
        self.files = dict.fromkeys(sorted(found, key=lambda path: (path.count("/"), path)))
        self.head = lru_cache(maxsize=256)(self._head)
        self.holding = cache(self._holding)

    def _head(self, path: str) -> bytes:
        try:
            head = b"" if path in self.project.links else self.project.load(path, _HEAD)
        except InputError:
            return b""
        # Without its zeros, UTF-16 shows the same signs as UTF-8. The file is found, and its reader names the cause.
        head = head.replace(b"\0", b"").removeprefix(BOM_UTF8).removeprefix(BOM_UTF16_LE).removeprefix(BOM_UTF16_BE)
        return head if b"\n" in head else head.replace(b"\r", b"\n")  # YAML takes a bare CR for a line's end

    def named(self, *file_names: str) -> list[str]:
        return [path for name in file_names for path in self.project.by_name.get(name, ()) if path in self.files]

    def _holding(self, suffixes: tuple[str, ...], *signs: bytes) -> list[str]:
        """The files of these kinds that have any of the signs."""
        candidates = (path for path in self.files if path.endswith(suffixes))
        return [path for path in candidates if (head := self.head(path)) and any(sign in head for sign in signs)]
