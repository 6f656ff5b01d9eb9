"""A project's files: which there are, which of them git has, and their content."""

from __future__ import annotations

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date
from enum import StrEnum
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pathway.formats.document import Node, with_line_feeds
from pathway.formats.gitignore import GitIgnore
from pathway.model import limits, paths
from pathway.model.errors import InputError, Refused
from pathway.model.location import Location
from pathway.project import git, naming

T = TypeVar("T")


class Mode(StrEnum):
    FILE = "100644"
    EXECUTABLE = "100755"
    SYMLINK = "120000"
    SUBMODULE = "160000"
    FOLDER = "040000"


@lru_cache(maxsize=256)
def _decoded(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace")


@lru_cache(maxsize=16)
def _lines(text: str) -> list[str]:
    return text.split("\n")


class Project(ABC):
    """Paths are relative to the root, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root, self.commit = root, "HEAD"
        self.modes: dict[str, Mode] = {}  # every file that git has or would add
        self.names_in_use: set[str] = set()  # of services, in flags, settings and the ledger
        self.untracked: set[str] = set()
        self.emptied: set[str] = set()  # the folders from which a file that git has is gone
        self.loaded: dict[str, bytes] = {}
        self.seconds_in: dict[str, float] = {}  # the time that the audit has spent in each other program
        self._parsed: dict[tuple[str, object], Any] = {}
        self._documents: dict[str, list[Node]] = {}

    @abstractmethod
    def load(self, path: str, limit: int) -> bytes:
        """At most `limit` + 1 bytes of the file; for a symlink, its target."""

    def ignored_mode(self, path: str) -> Mode | None:
        """The kind of a path that is on disk although git ignores it."""
        return None

    def ignored_names(self, folder: str) -> list[str]:
        return []

    def will_be_executable(self, path: str) -> bool:
        """Whether the bit has been set since the file was last added, so that the next commit has it."""
        return False

    def keeps_crlf(self, path: str) -> bool:
        """Whether a fresh checkout has the CRLF line ends that this copy has."""
        return True

    @cached_property
    def name(self) -> str:
        def head(path: str) -> str:
            is_file = self.modes.get(path) in (Mode.FILE, Mode.EXECUTABLE)
            with suppress(InputError):
                return self.load(path, 2**14).decode("utf-8-sig", "replace") if is_file else ""
            return ""

        return naming.name_of(self.root, head)

    def keep_folder_name(self, used: Iterable[str]) -> None:
        """Flags, settings and ledgers that call a service after the folder go on working."""
        self.names_in_use.update(used)
        if any(re.fullmatch(rf"{re.escape(self.root.name)}([-:].+)?", name) for name in self.names_in_use):
            self.name = self.root.name

    @cached_property
    def day(self) -> date:
        """When it was last committed; today, outside git."""
        written = git.text(self.root, "show", "--no-patch", "--no-show-signature", "--format=%cs", self.commit)
        return date.fromisoformat(written) if len(written) == 10 else date.today()

    @cached_property
    def on_github(self) -> str:
        """Its owner and name, as a git remote spells them; empty where none is on GitHub."""
        return git.repository_on(self.root, "github.com")

    @cached_property
    def remote_branches(self) -> list[str]:
        return git.remote_branches(self.root)

    @cached_property
    def folders(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {"": []}
        for path in self.modes:
            while path:
                path, _, name = path.rpartition("/")
                seen = path in found
                found.setdefault(path, []).append(name)
                if seen:
                    break
        return found

    @cached_property
    def links(self) -> dict[str, Mode]:
        return {path: mode for path, mode in self.modes.items() if mode in (Mode.SYMLINK, Mode.SUBMODULE)}

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in sorted(self.modes):
            found.setdefault(paths.name(path), []).append(path)
        return found

    @cached_property
    def by_lower_case(self) -> dict[str, str]:
        return {path.lower(): path for path in (*self.modes, *self.folders)}

    def link_above(self, path: str, kind: Mode) -> str:
        """The symlink or submodule that the path is, or lies in."""
        links = self.links
        return next((at for at in paths.ancestors(path) if links.get(at) is kind), "") if links else ""

    def follow(self, path: str) -> str | None:
        """The path behind any symlinks in it; None when they loop or leave the project."""
        for _ in range(limits.INCLUDE_DEPTH):
            link = self.link_above(path, Mode.SYMLINK)
            if not link:
                return path
            target = self.load(link, 4096).decode(errors="replace")
            path = posixpath.normpath(posixpath.join(paths.parent(link), target + path[len(link) :]))
            if path.startswith(("/", "../")) or path == "..":
                return None
            path = "" if path == "." else path
        return None

    def read(self, path: str, limit: int = limits.FILE_BYTES) -> bytes:
        if path in self.loaded:
            return self.loaded[path]
        real = self.follow(path)
        if real is None:
            raise InputError(Location(path), "it is a symlink that loops or leaves the project")
        if real not in self.loaded:
            content = self.load(real, limit)
            if len(content) > limit:
                raise InputError(Location(path), f"it is larger than the limit of {limit // 2**20} MiB")
            self.loaded[real] = content
        return self.loaded[real]

    def code(self, path: str) -> bytes:
        """A source file, for a parser that takes bytes."""
        if b"\0" in (content := self.read(path))[:100]:
            raise InputError(Location(path, 1), "it is not UTF-8 text; save it as UTF-8")
        return content

    def text(self, path: str, limit: int = limits.FILE_BYTES) -> str:
        text = with_line_feeds(_decoded(self.read(path, limit)), path)
        if "\0" in text:
            raise InputError(Location(path, 1), "it is not UTF-8 text; save it as UTF-8")
        if "\n" not in text and "\r" in text.rstrip():
            raise InputError(Location(path, 1), "its lines end in a bare CR, which reads as one line; save it with LF")
        return text

    def not_utf8(self, path: str) -> list[Refused]:
        """The refusal, if any, by a tool that takes no other bytes, even in a comment."""
        try:
            self.read(path).decode()
        except UnicodeDecodeError as error:
            at = Location(path, error.object.count(b"\n", 0, error.start) + 1)
            return [Refused(at, "this line is not UTF-8 text", "save the file as UTF-8")]
        return []

    def line(self, location: Location) -> str:
        try:
            lines = _lines(self.text(location.path)) if location.line else []
        except InputError:
            return ""
        return lines[location.line - 1].rstrip() if 0 < location.line <= len(lines) else ""

    def remember(self, path: str, purpose: object, compute: Callable[[], T]) -> T:
        key = (path, purpose)
        if key not in self._parsed:
            self._parsed[key] = compute()
        result: T = self._parsed[key]
        return result

    def parsed(self, path: str, parser: Callable[[str, str], T]) -> T:
        def parse() -> T:
            result = parser(self.text(path), path)
            if nodes := [each for each in (result if isinstance(result, list) else [result]) if isinstance(each, Node)]:
                self._documents[path] = nodes
            return result

        return self.remember(path, parser, parse)

    def documents(self, path: str = "") -> Iterator[Node]:
        """Each document that a reader has made so far, of this file or of any."""
        for found in [self._documents.get(path, [])] if path else self._documents.values():
            yield from found

    def ignored_by(self, path: str) -> Location | None:
        """The line of a .gitignore that would keep this path out of git."""
        for folder in paths.ancestors(paths.parent(path)):
            rules, inside = paths.child(folder, ".gitignore"), path[len(folder) :].lstrip("/")
            if self.modes.get(rules) in (Mode.FILE, Mode.EXECUTABLE):
                with suppress(InputError):
                    if (line := self.parsed(rules, GitIgnore).deciding(inside)) is not None:
                        return Location(rules, line) if line else None
        return None
