"""The build context: a folder, less what its ignore file keeps out."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator

from pathway.engine.products import BuildCall
from pathway.formats.dockerignore import DockerIgnore, Pattern
from pathway.model import paths
from pathway.model.edit import DeleteLine, Edit, InsertLine
from pathway.model.file import File
from pathway.model.gap import Gap
from pathway.model.location import Location
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.tree import Layer, Tree
from pathway.model.value import is_known
from pathway.project.files import Project


class Context(Layer):
    def __init__(self, tree: Tree, folder: str, ignore: DockerIgnore | None, passed: Hop | None) -> None:
        self.tree, self.folder, self.ignore = tree, folder, ignore
        self.passed = (passed,) if passed else ()

    def find(self, path: str) -> File | None:
        inside = path[1:]
        file = self.tree.find(paths.child(self.folder, inside))
        if file is None or self.ignore is None or not inside:
            return file
        pattern = self.ignore.excluding(inside)
        if pattern is None or (self.ignore.has_exceptions and self._holds_exception(path, file)):
            return file.via(*self.passed)
        return file.via(self._loss(pattern, inside))

    def would_exclude(self, path: str) -> Loss | None:
        """For a file that is yet to be made: the pattern that keeps its folder out, whatever its own name is."""
        folder = paths.parent(path[1:])
        pattern = self.ignore.excluding(folder) if self.ignore and folder and is_known(folder) else None
        if pattern is None or self.ignore is None:
            return None
        exceptions = ("/".join(each.parts) for each in self.ignore.patterns if each.negated)
        return None if any(text.startswith((folder, "*")) for text in exceptions) else self._loss(pattern, folder)

    def gaps(self, path: str) -> Iterator[Gap]:
        return self.tree.gaps(paths.child(self.folder, path[1:]))

    def _holds_exception(self, path: str, file: File) -> bool:
        if file.folder and file.origin is not None:
            return any((f := self.find(paths.child(path, name))) and not f.lost for name in self.names(path))
        patterns = (pattern for pattern in (self.ignore.patterns if self.ignore else ()) if pattern.negated)
        maybe_folder = file.folder or (bool(file.doubt) and not paths.name(path).startswith(".env"))
        return maybe_folder and any(f"/{'/'.join(p.parts)}".startswith((f"{path}/", "/*")) for p in patterns)

    def _loss(self, pattern: Pattern, path: str) -> Loss:
        matching = [other for other in (self.ignore.patterns if self.ignore else ()) if other.regex.match(path)]
        covered = next((at for at in paths.ancestors(path)[-2::-1] if pattern.regex.match(at)), path)
        edit: Edit = InsertLine(pattern.location._replace(line=0), f"!{path}")
        remedy, safe = f"add the line !{path}", True
        if matching == [pattern] and posixpath.normpath(pattern.text).lstrip("/") == path:
            edit, remedy = DeleteLine(pattern.location), "delete this line"
        elif covered != path:
            path, safe = covered, False
            edit, remedy = InsertLine(edit.at, f"!{path}"), f"let in what the build needs from {path}/"
        defect = f"the pattern {pattern.text} keeps {path} out of the build context"
        return Loss("context-excludes-file", pattern.location, defect, remedy, (edit,), safe=safe)

    def names(self, folder: str) -> Iterable[str]:
        return self.tree.names(paths.child(self.folder, folder[1:]))

    def written(self) -> Iterable[str]:
        return (f"/{rest}" for path in self.tree.written() if (rest := paths.below(self.folder, path)))


def ignore_file(call: BuildCall, folder: str) -> File | None:
    """`<Dockerfile>.dockerignore` wins over the context's own."""
    own = [f"{call.dockerfile}.dockerignore"] if folder == call.context else []
    files = (call.tree.find(path) for path in (*own, paths.child(folder, ".dockerignore")))
    return next((file for file in files if file and file.present and not file.folder), None)


def context_of(project: Project, call: BuildCall, folder: str) -> Tree:
    """Builds that see the same files share one context, and so its lookups."""
    file, ignore, passed = ignore_file(call, folder), None, None
    if file and file.origin and not file.edited and not file.written:
        ignore = project.parsed(file.origin, DockerIgnore)
        passed = Hop(Stage.CONTEXT, Location(file.origin), "not excluded")
    key = (Context, call.tree.key(folder), ignore)
    return project.remember(folder, key, lambda: Tree(Context(call.tree, folder, ignore, passed)))
