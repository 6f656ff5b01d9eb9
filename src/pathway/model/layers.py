"""The things that stages do to a file tree."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator

from pathway.model import holes, paths
from pathway.model.file import FOLDER, File
from pathway.model.gap import Gap
from pathway.model.trail import Hop, Loss
from pathway.model.tree import Layer, Tree


def _step_towards(folder: str, path: str) -> tuple[str, ...]:
    rest = paths.below(folder, path)
    return (rest.partition("/")[0],) if rest else ()


class Put(Layer):
    """One file, and the folders that lead to it."""

    def __init__(self, path: str, file: File) -> None:
        self.root, self.file = path, file

    @property
    def key(self) -> Hashable:
        return self if self.file.product else (Put, self.root, self.file)

    def find(self, path: str) -> File | None:
        if path == self.root:
            return self.file
        return FOLDER if paths.below(path, self.root) else None

    def names(self, folder: str) -> Iterable[str]:
        return _step_towards(folder, self.root)

    def written(self) -> Iterable[str]:
        return (self.root,) if self.file.written else ()


class Removed(Layer):
    def __init__(self, path: str) -> None:
        self.root = path

    @property
    def key(self) -> Hashable:
        return (Removed, self.root)

    def hides(self, path: str) -> bool:
        return paths.below(self.root, path) is not None


class Amended(Layer):
    def __init__(self, path: str, change: Callable[[File], File]) -> None:
        self.root, self.change = path, change

    def amend(self, path: str, file: File) -> File:
        return file if paths.below(self.root, path) is None else self.change(file)


class Possible(Layer):
    """A step may have put files here. That explains a missing one, and does not bring back one that was lost."""

    def __init__(self, folder: str, reason: str) -> None:
        self.root, self.reason = folder, reason

    @property
    def key(self) -> Hashable:
        return (type(self).__name__, *vars(self).values())

    def witness(self, path: str) -> str:
        return self.reason

    def fills(self, path: str) -> bool:
        return True


class Fitting(Possible):
    """A step makes one path here, of which only some parts are known."""

    def __init__(self, folder: str, pattern: str, reason: str) -> None:
        super().__init__(folder, reason)
        self.pattern = pattern

    def witness(self, path: str) -> str:
        return self.reason if self.fills(path) else ""

    def fills(self, path: str) -> bool:
        # The unknown part may hold slashes, so the path may also be a folder on the way.
        is_on_the_way = not paths.suffix(path) and holes.may_equal(self.pattern, f"{path}/*")
        return is_on_the_way or any(holes.may_equal(self.pattern, above) for above in paths.ancestors(path))


class Matching(Fitting):
    """A step puts files right here, of which only a pattern for their names is known."""

    def fills(self, path: str) -> bool:
        name = (paths.below(self.root, path) or "").partition("/")[0]
        return paths.fits(name, self.pattern) or name.endswith("*")


class Unknown(Possible):
    """A step puts something at this very place, and the files do not show what."""

    def find(self, path: str) -> File | None:
        return None if paths.below(self.root, path) is None else File(doubt=self.reason)

    def names(self, folder: str) -> Iterable[str]:
        return _step_towards(folder, self.root)


class Output(Layer):
    """A folder that a build filled, with names that only the build knows."""

    def __init__(self, folder: str, hop: Hop, product: object = None, *certain: str) -> None:
        self.root = folder
        self.certain = {"", *(above for name in certain for above in paths.ancestors(name))}
        self.made = File(trail=(hop,), product=product)

    def find(self, path: str) -> File | None:
        rest = paths.below(self.root, path)
        if rest is None:
            return FOLDER if paths.below(path, self.root) else None
        if rest in self.certain:
            return self.made._replace(folder=not paths.suffix(rest))
        return self.made._replace(doubt="only the build knows the names in its output")

    def names(self, folder: str) -> Iterable[str]:
        return _step_towards(folder, self.root)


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
        self.source_root = source
        self.root = target if omitted else self.target

    def find(self, path: str) -> File | None:
        rest = paths.below(self.target, path)
        if rest is None:
            return FOLDER if paths.below(path, self.target) else None
        file = self.tree.find(paths.child(self.source, rest))
        return file.via(*self.steps) if file else None

    def names(self, folder: str) -> Iterable[str]:
        rest = paths.below(self.target, folder)
        return _step_towards(folder, self.target) if rest is None else self.tree.names(paths.child(self.source, rest))

    def gaps(self, path: str) -> Iterator[Gap]:
        if (rest := paths.below(self.target, path)) is not None:
            yield from self.tree.gaps(paths.child(self.source, rest))

    def written(self) -> Iterable[str]:
        if (file := self.tree.find(self.source)) and not file.folder:
            return (self.target,) if file.written else ()
        rests = (paths.below(self.source, path) for path in self.tree.written())
        return (paths.child(self.target, rest) for rest in rests if rest is not None)

    def stray(self, path: str) -> File | None:
        rest = paths.below(self.root, path)
        if self.omitted is None or not rest:
            return None
        source = paths.child(self.source_root, rest)
        file = self.tree.find(source)
        if file is None or (file.doubt and file.trail):
            return None
        return file.via(self.omitted(source, path, file))


class Dropped(Layer):
    """Another tree's files, every one of them lost for the same reason."""

    def __init__(self, tree: Tree, loss: Loss) -> None:
        self.tree, self.loss = tree, loss

    def find(self, path: str) -> File | None:
        file = self.tree.find(path)
        return None if file is None or file.lost else file.via(self.loss)
