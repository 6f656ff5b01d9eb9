"""A file tree as a stack of layers, each one thing that a stage did. Nothing is copied until it is asked for."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

from pathway.model import paths
from pathway.model.file import FOLDER, File
from pathway.model.trail import Hop, Loss


class Layer:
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

    def written(self) -> Iterable[str]:
        """The paths here whose content the pipeline wrote."""
        return ()


def _rank(file: File) -> int:
    if file.lost and not file.speculative:
        return 2 if file.tracked else 4
    return 3 if file.speculative else 1 if file.doubt else 0


class Tree:
    __slots__ = ("_found", "_written", "layers")

    def __init__(self, *layers: Layer) -> None:
        self.layers = layers  # the newest first
        self._found: dict[str, File | None] = {}
        self._written: list[str] | None = None

    def add(self, layer: Layer) -> Tree:
        return Tree(layer, *self.layers)

    def find(self, path: str) -> File | None:
        """The file if it is here; else what might be here; else the lost file that should have been."""
        if path not in self._found:
            self._found[path] = self._search(path)
        return self._found[path]

    def _search(self, path: str) -> File | None:
        candidates: list[tuple[int, File]] = []
        visible: list[Layer] = []
        for depth, layer in enumerate(self.layers):
            if file := layer.find(path):
                if file.present:
                    # Scripts name many files that they only read. Files of variables are the ones that they rewrite.
                    holds_variables = "/.env" in path or "/GITHUB_" in path
                    named = holds_variables and any(isinstance(up, Unknown) and up.names_it(path) for up in visible)
                    return self._amended(path, depth, file._replace(edited=True) if named and not file.folder else file)
                candidates.append((depth, file))
            visible.append(layer)
            if layer.hides(path):
                break
        if all(file.speculative for _, file in candidates):
            candidates += [(depth, file) for depth, layer in enumerate(visible) if (file := layer.stray(path))]
        if not candidates:
            return None
        return self._amended(path, *min(candidates, key=lambda candidate: _rank(candidate[1])))

    def _amended(self, path: str, depth: int, file: File) -> File:
        for layer in reversed(self.layers[:depth]):
            file = layer.amend(path, file)
        return file

    def written(self) -> list[str]:
        if self._written is None:
            self._written = list(dict.fromkeys(path for layer in self.layers for path in layer.written()))
        return self._written

    def has(self, path: str) -> bool:
        file = self.find(path)
        return file is not None and file.present

    def names(self, folder: str) -> list[str]:
        """What the folder holds, with the files that were lost on the way into it."""
        found: set[str] = set()
        for layer in self.layers:
            found.update(layer.names(folder))
            if layer.hides(folder):
                break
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
        return [path for path in found if (file := self.find(path)) and not file.speculative]

    def walk(self, folder: str, skip: Callable[[str], bool] = lambda _: False) -> Iterator[tuple[str, File]]:
        for name in self.names(folder):
            path = paths.child(folder, name)
            file = self.find(path)
            if file is None or not file.present or name in ("node_modules", ".git") or skip(name):
                continue
            if file.folder:
                yield from self.walk(path, skip)
            else:
                yield path, file


def has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


def _step_towards(folder: str, path: str) -> tuple[str, ...]:
    rest = paths.below(folder, path)
    return (rest.partition("/")[0],) if rest else ()


class Put(Layer):
    """One file, and the folders that lead to it."""

    def __init__(self, path: str, file: File) -> None:
        self.path, self.file = path, file

    def find(self, path: str) -> File | None:
        if path == self.path:
            return self.file
        return FOLDER if paths.below(path, self.path) else None

    def names(self, folder: str) -> Iterable[str]:
        return _step_towards(folder, self.path)

    def written(self) -> Iterable[str]:
        return (self.path,) if self.file.written else ()


class Removed(Layer):
    def __init__(self, path: str) -> None:
        self.path = path

    def hides(self, path: str) -> bool:
        return paths.below(self.path, path) is not None


class Amended(Layer):
    def __init__(self, path: str, change: Callable[[File], File]) -> None:
        self.path, self.change = path, change

    def amend(self, path: str, file: File) -> File:
        return file if paths.below(self.path, path) is None else self.change(file)


@lru_cache(maxsize=512)
def _file_names(text: str) -> frozenset[str]:
    """Each word, and what follows `env.` in it, as in `process.env.GITHUB_ENV`."""
    words = re.findall(r"[\w.@-]+", text)
    return frozenset((*words, *(word.partition("env.")[2] for word in words)))


class Unknown(Layer):
    """Something may have written here. It is trusted to remake a lost file only if it `mentions` its name."""

    def __init__(self, folder: str, reason: str, mentions: str | None = "") -> None:
        self.folder, self.mentions = folder, mentions
        self.named, self.guessed = File(doubt=reason), File(doubt=reason, speculative=True)

    def find(self, path: str) -> File | None:
        if paths.below(self.folder, path) is None:
            return None
        return self.named if self.mentions is None or self.names_it(path) else self.guessed

    def names_it(self, path: str) -> bool:
        return self.mentions is not None and paths.name(path) in _file_names(self.mentions)


class Whatever(Unknown):
    """What a run of commands that are not followed may have written, anywhere. One layer stands for them all."""

    def __init__(self, reason: str, mentions: str, before: Whatever | None = None) -> None:
        super().__init__("/", reason)
        earlier, own = before.file_names if before else frozenset(), _file_names(mentions)
        self.file_names: frozenset[str] = earlier if own <= earlier else earlier | own

    def names_it(self, path: str) -> bool:
        return paths.name(path) in self.file_names


class Output(Layer):
    """A folder that a build filled, with names that only the build knows."""

    def __init__(self, folder: str, hop: Hop, product: object = None, *certain: str) -> None:
        self.folder = folder
        self.certain = {"", *(above for name in certain for above in paths.ancestors(name))}
        self.made = File(trail=(hop,), product=product)

    def find(self, path: str) -> File | None:
        rest = paths.below(self.folder, path)
        if rest is None:
            return FOLDER if paths.below(path, self.folder) else None
        if rest in self.certain:
            return self.made._replace(folder=not paths.suffix(rest))
        return self.made._replace(doubt="only the build knows the names in its output")

    def names(self, folder: str) -> Iterable[str]:
        return _step_towards(folder, self.folder)


class Copied(Layer):
    """`source` of another tree, placed at `target`."""

    def __init__(
        self,
        tree: Tree,
        source: str,
        target: str,
        hop: Hop | None,
        omitted: Callable[[str, str, File], Loss] | None = None,
    ) -> None:
        self.tree, self.source, self.target, self.omitted = tree, source, target, omitted
        self.steps = (hop,) if hop else ()
        # `COPY web/src ./src` shows that web/ corresponds to the working folder, so its siblings belong there.
        while paths.name(source) == paths.name(target) != "":
            source, target = paths.parent(source), paths.parent(target)
        self.source_root, self.target_root = source, target

    def find(self, path: str) -> File | None:
        rest = paths.below(self.target, path)
        if rest is None:
            return FOLDER if paths.below(path, self.target) else None
        file = self.tree.find(paths.child(self.source, rest))
        return file.via(*self.steps) if file else None

    def names(self, folder: str) -> Iterable[str]:
        rest = paths.below(self.target, folder)
        return _step_towards(folder, self.target) if rest is None else self.tree.names(paths.child(self.source, rest))

    def written(self) -> Iterable[str]:
        rests = (paths.below(self.source, path) for path in self.tree.written())
        return (paths.child(self.target, rest) for rest in rests if rest is not None)

    def stray(self, path: str) -> File | None:
        rest = paths.below(self.target_root, path)
        if self.omitted is None or not rest:
            return None
        source = paths.child(self.source_root, rest)
        file = self.tree.find(source)
        if file is None or file.speculative or (file.doubt and file.trail):
            return None
        return file.via(self.omitted(source, path, file))


class Dropped(Layer):
    """Another tree's files, every one of them lost for the same reason."""

    def __init__(self, tree: Tree, loss: Loss) -> None:
        self.tree, self.loss = tree, loss

    def find(self, path: str) -> File | None:
        file = self.tree.find(path)
        return None if file is None or file.lost or file.speculative else file.via(self.loss)
