"""A file tree as a stack of layers, each one thing that a stage did. Nothing is copied until it is asked for."""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import chain

from pathway.model import paths
from pathway.model.file import File
from pathway.model.gap import Affects, Gap
from pathway.model.trail import Loss

_SHORT = 64


class Layer:
    root = "/"  # it is asked only about this path, what lies below it, and the folders that lead to it
    only_names: frozenset[str] | None = None  # if given, it finds only files of these names, but may explain any path

    @property
    def key(self) -> Hashable:
        """Equal for two layers that give the same answers."""
        return self

    def find(self, path: str) -> File | None:
        return None

    def names(self, folder: str) -> Iterable[str]:
        return ()

    def hides(self, path: str) -> bool:
        """Whether the layers below have nothing more to say about this path."""
        return False

    def amend(self, path: str, file: File) -> File:
        """What this layer makes of a file from a layer below."""
        return file

    def stray(self, path: str) -> File | None:
        """A lost file that this layer would have put here, had it been written a little differently."""
        return None

    def witness(self, path: str) -> str:
        """Why a file that no layer has may be here all the same."""
        return ""

    def gaps(self, path: str) -> Iterator[Gap]:
        """All that it leaves open about a file that no layer has."""
        if reason := self.witness(path):
            yield Gap(reason, Affects.FILES)

    def fills(self, path: str) -> bool:
        """Whether it brings files of unknown names here, so that no earlier step is to blame for a missing one."""
        return False

    def written(self) -> Iterable[str]:
        """The paths here whose content the pipeline wrote."""
        return ()


class _Stack:
    """The layers of a tree and of all those that it grew from, indexed by their roots."""

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.rooted_at: dict[str, list[int]] = {}
        self.leading_through: dict[str, list[int]] = {}
        self.by_names: dict[frozenset[str], list[int]] = {}
        self.names: set[str] = set()
        self.written: list[tuple[int, str]] = []

    def push(self, layer: Layer) -> None:
        position = len(self.layers)
        self.layers.append(layer)
        if layer.only_names is not None:
            self.by_names.setdefault(layer.only_names, []).append(position)
            self.names |= layer.only_names
            return
        self.rooted_at.setdefault(layer.root, []).append(position)
        for folder in _ancestors(layer.root)[1:]:
            self.leading_through.setdefault(folder, []).append(position)
        self.written += [(position, path) for path in layer.written()]

    def positions(self, path: str, *, as_witnesses: bool = False) -> list[list[int]]:
        """Those of the layers that can know of the path."""
        lists = [*filter(None, map(self.rooted_at.get, _ancestors(path)))]
        if path in self.leading_through:
            lists.append(self.leading_through[path])
        name = paths.name(path)
        if as_witnesses or name in self.names:
            lists += [positions for names, positions in self.by_names.items() if as_witnesses or name in names]
        return lists


_ancestors = lru_cache(maxsize=2**13)(paths.ancestors)


def _downwards(lists: list[list[int]], height: int) -> Iterable[int]:
    """The positions below `height`. Long lists are merged lazily, as a search mostly ends near their top."""
    if sum(map(len, lists)) <= _SHORT:
        merged = sorted(chain.from_iterable(lists))
        return reversed(merged[: bisect_left(merged, height)])
    runs = (map(each.__getitem__, range(bisect_left(each, height) - 1, -1, -1)) for each in lists)
    return heapq.merge(*runs, reverse=True)


def _rank(file: File) -> int:
    """The lowest is the best answer."""
    if file.lost:
        return 2 if file.tracked else 3
    return 1 if file.doubt else 0


def _amended(path: str, file: File, above: list[Layer]) -> File:
    for layer in reversed(above):
        file = layer.amend(path, file)
    return file


class Tree:
    """Immutable."""

    __slots__ = ("_found", "_listed", "_over", "_stack", "height")

    def __init__(self, *layers: Layer) -> None:
        """The newest layer comes first."""
        self._stack, self.height = _Stack(), len(layers)
        self._found: dict[str, File | None] = {}
        self._listed: dict[str, list[str]] = {}
        self._over: dict[str, list[Layer]] = {}
        for layer in reversed(layers):
            self._stack.push(layer)

    @property
    def layers(self) -> list[Layer]:
        return self.added_since(0)

    @property
    def lineage(self) -> object:
        """The same for all the trees that grew from one another, layer by layer."""
        return self._stack

    def added_since(self, height: int) -> list[Layer]:
        return self._stack.layers[height : self.height][::-1]

    def add(self, layer: Layer) -> Tree:
        if self.height < len(self._stack.layers):
            return Tree(layer, *self.layers)
        grown = Tree()
        self._stack.push(layer)
        grown._stack, grown.height = self._stack, self.height + 1
        return grown

    def without(self, unwanted: list[Layer]) -> Tree:
        kept = [layer for layer in self.layers if layer not in unwanted] if unwanted else None
        return self if kept is None or len(kept) == self.height else Tree(*kept)

    def key(self, folder: str) -> Hashable:
        """Equal for two trees that give the same answers about what lies in this folder."""
        above = _ancestors(folder)
        return tuple(layer.key for layer in self.layers if layer.root in above or paths.below(folder, layer.root))

    def _concerned(self, path: str, *, as_witnesses: bool = False) -> Iterator[Layer]:
        """The layers that can know of the path, newest first, down to one that hides the rest."""
        for position in _downwards(self._stack.positions(path, as_witnesses=as_witnesses), self.height):
            yield (layer := self._stack.layers[position])
            if layer.hides(path):
                return

    def _concerned_with_file(self, path: str) -> Iterable[Layer]:
        """The files of a folder that no layer singles out all have the same layers, which are found once."""
        stack = self._stack
        folder, _, name = path.rpartition("/")
        if self.height > _SHORT or path in stack.rooted_at or path in stack.leading_through or name in stack.names:
            return self._concerned(path)
        if folder not in self._over:
            self._over[folder] = list(self._concerned(path))
        return self._over[folder]

    def find(self, path: str) -> File | None:
        """The file if it is here; else one that a step names; else the lost file that should have been here."""
        if path not in self._found:
            self._found[path] = self._search(path)
        return self._found[path]

    def _search(self, path: str) -> File | None:
        candidates: list[tuple[int, File]] = []
        visible: list[Layer] = []
        for layer in self._concerned_with_file(path):
            if file := layer.find(path):
                if file.present:
                    return _amended(path, file, visible)
                candidates.append((len(visible), file))
            visible.append(layer)
        if is_stray := not candidates:
            for depth, layer in enumerate(visible):
                if layer.fills(path):
                    break
                if file := layer.stray(path):
                    candidates.append((depth, file))
        if not candidates:
            return None
        depth, file = min(candidates, key=lambda candidate: _rank(candidate[1]))
        file = _amended(path, file, visible[:depth])
        last = file.trail[-1] if is_stray and file.origin is None else None
        if isinstance(last, Loss) and (guess := self.guess(path)):
            # What one step made elsewhere, another may make here.
            return file._replace(trail=(*file.trail[:-1], last._replace(guess=guess)))
        return file

    def gaps(self, path: str) -> Iterator[Gap]:
        """What may have made a file that no layer has."""
        for layer in self._concerned(path, as_witnesses=True):
            yield from layer.gaps(path)

    def witness(self, path: str) -> str:
        """Why the file is plausibly here."""
        return next((gap.reason for gap in self.gaps(path) if gap.is_witness), "")

    def is_pointed_to(self, path: str) -> bool:
        """Whether it has a witness that is more than the habit of builds."""
        return any(gap.is_witness and not gap.is_habit for gap in self.gaps(path))

    def guess(self, path: str) -> str:
        """Why its absence is not proven, though nothing points to it."""
        return next((gap.reason for gap in self.gaps(path) if not gap.is_witness), "")

    def expect(self, path: str) -> File | None:
        """Like `find`, for a step that relies on the file: one that has a witness is given the benefit of the doubt."""
        file = self.find(path)
        if (file is None or (file.lost and not file.tracked)) and (reason := self.witness(path)):
            return File(doubt=reason)
        return file

    def written(self, since: int = 0) -> list[str]:
        rows = self._stack.written
        start, end = (bisect_left(rows, (height, "")) for height in (since, self.height))
        return list(dict.fromkeys(path for _, path in rows[start:end]))

    def has(self, path: str) -> bool:
        file = self.find(path)
        return file is not None and file.present

    def names(self, folder: str) -> list[str]:
        """What the folder holds, with the files that were lost on the way into it."""
        if folder not in self._listed:
            found = {name for layer in self._concerned(folder) for name in layer.names(folder)}
            self._listed[folder] = sorted(name for name in found if self.find(paths.child(folder, name)))
        return self._listed[folder]

    def glob(self, pattern: str) -> list[str]:
        """The paths that match an absolute pattern, one wildcard to a level."""
        found = ["/"]
        for part in pattern.strip("/").split("/"):
            if has_wildcard(part):
                part = part.replace("[^", "[!")
                found = [paths.child(at, name) for at in found for name in self.names(at) if fnmatchcase(name, part)]
            else:
                found = [paths.child(at, part) for at in found]
        return [path for path in found if self.find(path)]


def has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text
