"""A file tree as a stack of layers, each one thing that a stage did. Nothing is copied until it is asked for."""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import chain

from pathway.model import paths
from pathway.model.file import File
from pathway.model.trail import Loss

_SHORT = 64


class Layer:
    root = "/"  # it is asked only about this path, what lies below it, and the folders that lead to it
    only_names: frozenset[str] | None = None  # if given, it is a witness for any path but finds only files so named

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

    def gap(self, path: str) -> str:
        """The step that is not followed, and could have written here though nothing points to that."""
        return ""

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
        self.written: list[tuple[int, str]] = []

    def push(self, layer: Layer) -> None:
        position = len(self.layers)
        self.layers.append(layer)
        if layer.only_names is not None:
            self.by_names.setdefault(layer.only_names, []).append(position)
            return
        self.rooted_at.setdefault(layer.root, []).append(position)
        for folder in paths.ancestors(layer.root)[1:]:
            self.leading_through.setdefault(folder, []).append(position)
        self.written += [(position, path) for path in layer.written()]


@lru_cache(maxsize=2**13)
def _lineage_of(path: str) -> tuple[list[str], str]:
    return paths.ancestors(path), paths.name(path)


def _downwards(lists: list[list[int]], height: int) -> Iterable[int]:
    """The positions below `height`. Long lists are merged lazily, as a search mostly ends near their top."""
    if sum(map(len, lists)) <= _SHORT:
        merged = sorted(chain.from_iterable(lists))
        return reversed(merged[: bisect_left(merged, height)])
    runs = (map(each.__getitem__, range(bisect_left(each, height) - 1, -1, -1)) for each in lists)
    return heapq.merge(*runs, reverse=True)


def _rank(file: File) -> int:
    return (2 if file.tracked else 3) if file.lost else 1 if file.doubt else 0


class Tree:
    """Immutable."""

    __slots__ = ("_found", "_stack", "height")

    def __init__(self, *layers: Layer) -> None:
        """The newest layer comes first."""
        self._stack, self.height = _Stack(), len(layers)
        self._found: dict[str, File | None] = {}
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
        return Tree(*(layer for layer in self.layers if layer not in unwanted)) if unwanted else self

    def _concerned(self, path: str, *, as_witnesses: bool = False) -> Iterator[Layer]:
        """The layers that can know of the path, newest first, down to one that hides the rest."""
        stack = self._stack
        above, name = _lineage_of(path)
        lists = [*filter(None, map(stack.rooted_at.get, above))]
        if path in stack.leading_through:
            lists.append(stack.leading_through[path])
        for names, positions in stack.by_names.items():
            if as_witnesses or name in names:
                lists.append(positions)
        for position in _downwards(lists, self.height):
            yield (layer := stack.layers[position])
            if layer.hides(path):
                return

    def find(self, path: str) -> File | None:
        """The file if it is here; else one that a step names; else the lost file that should have been here."""
        if path not in self._found:
            self._found[path] = self._search(path)
        return self._found[path]

    def _search(self, path: str) -> File | None:
        candidates: list[tuple[int, File]] = []
        visible: list[Layer] = []
        for depth, layer in enumerate(self._concerned(path)):
            visible.append(layer)
            if file := layer.find(path):
                candidates.append((depth, file))
                if file.present:
                    break
        for depth, layer in enumerate(() if candidates else visible):
            if layer.fills(path):
                break
            candidates += [(depth, file)] if (file := layer.stray(path)) else []
        if not candidates:
            return None
        depth, file = min(candidates, key=lambda candidate: _rank(candidate[1]))
        for layer in reversed(visible[:depth]):
            file = layer.amend(path, file)
        last = file.trail[-1] if file.origin is None and file.trail else None
        if isinstance(last, Loss) and last.rule == "file-not-copied" and (gap := self.gap(path)):
            # What one step made elsewhere, another may make here.
            return file._replace(trail=(*file.trail[:-1], last._replace(guess=gap)))
        return file

    def witness(self, path: str) -> str:
        return next(filter(None, (layer.witness(path) for layer in self._concerned(path, as_witnesses=True))), "")

    def gap(self, path: str) -> str:
        return next(filter(None, (layer.gap(path) for layer in self._concerned(path, as_witnesses=True))), "")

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
        found = {name for layer in self._concerned(folder) for name in layer.names(folder)}
        return sorted(name for name in found if self.find(paths.child(folder, name)))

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
