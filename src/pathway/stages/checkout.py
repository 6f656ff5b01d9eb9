"""The first stage: the files that a CI runner or a workstation starts with."""

from __future__ import annotations

import shlex
from collections.abc import Hashable, Iterable

from pathway.model import paths
from pathway.model.edit import Role, Substitute
from pathway.model.errors import InputError
from pathway.model.file import FOLDER, File
from pathway.model.layers import Possible
from pathway.model.location import AT_CONSUMER, Location
from pathway.model.trail import Loss
from pathway.model.tree import Layer, Tree
from pathway.project.files import Mode, Project
from pathway.rules import names

_LFS_POINTER = b"version https://git-lfs"


class NotMadeYet(str):
    """The doubt about a .env that each user makes. It keeps its example wherever the doubt is handed on."""

    __slots__ = ("example",)
    example: str


class Checkout(Layer):
    def __init__(
        self,
        project: Project,
        at: str = paths.CHECKOUT,
        clone: Location | None = None,
        *,
        submodules: Loss | None = None,
        large_files: Loss | None = None,
    ) -> None:
        """`clone` is the step that fetches the project in CI. The losses say what that step leaves out."""
        self.project, self.root, self.clone = project, at, clone
        # The loss names its step, which would set every workflow's checkout apart, and so every build from it.
        self.submodules = submodules if Mode.SUBMODULE in project.links.values() else None
        self.large_files = large_files
        # Before the pipeline itself is committed, the other new files are taken to come with it.
        self.skips_untracked = clone is not None and clone.path not in project.untracked
        self._found: dict[str, File | None] = project.remember("", self.key, dict)

    @property
    def key(self) -> Hashable:
        return (Checkout, self.root, bool(self.clone), self.skips_untracked, self.submodules, self.large_files)

    def hides(self, path: str) -> bool:
        return paths.below(self.root, path) is not None

    def find(self, path: str) -> File | None:
        inside = paths.below(self.root, path)
        if inside is None:
            return FOLDER if paths.below(path, self.root) else None
        if inside not in self._found:
            self._found[inside] = self._entry(inside)
        return self._found[inside]

    def names(self, folder: str) -> Iterable[str]:
        inside = paths.below(self.root, folder)
        real = None if inside is None else self.project.follow(inside)
        if real is None or (real != inside and paths.below(real or "/", inside or "") is not None):
            return ()
        return [*self.project.folders.get(real, ()), *self.project.ignored_names(real)]

    def witness(self, path: str) -> str:
        inside = paths.below(self.root, path)
        if inside and (submodule := self.project.link_above(inside, Mode.SUBMODULE)):
            return f"{submodule} is a submodule, whose files are not read"
        if inside and inside.startswith(".git/"):
            return "git's own folder is not read"
        if inside and not self.clone and not self._is_lost_for_good(inside) and self.project.ignored_by(inside):
            return "git ignores it, so it has to be made on this machine first"
        return ""

    def stray(self, path: str) -> File | None:
        inside = paths.below(self.root, path)
        if inside and self.submodules and self.project.link_above(inside, Mode.SUBMODULE):
            return None if paths.name(path).startswith(".") else File(trail=(self.submodules,))
        actual = self.project.by_lower_case.get(inside.lower()) if inside else None
        file = self._entry(actual) if actual and actual != inside else None
        if file is None:
            return None
        defect = f"{inside} is spelt {actual} in the project, and Linux tells the two apart"
        pairs = zip((inside or "").split("/"), (actual or "").split("/"), strict=True)
        stems = [(wrong.partition(".")[0] or wrong, right.partition(".")[0] or right) for wrong, right in pairs]
        name, spelt = paths.name(inside or ""), paths.name(actual or "")
        if name.partition(".")[2] != spelt.partition(".")[2]:
            stems[-1] = (name, spelt)
        edits = tuple(Substitute(AT_CONSUMER, wrong, right, role=Role.PATH) for wrong, right in stems if wrong != right)
        return file.via(Loss("letter-case", AT_CONSUMER, defect, f"write {actual}", edits))

    def _is_lost_for_good(self, path: str) -> bool:
        """A script that git ignores is made by no build, unless the project has a template for it."""
        name = paths.name(path)
        return name.endswith(".sh") and not any(other.startswith(name) for other in self.project.by_name)

    def _entry(self, path: str) -> File | None:
        project = self.project
        real = project.follow(path)
        if real is None:
            return File(doubt=f"{path} is a symlink that leads out of the project")
        submodule = project.link_above(real, Mode.SUBMODULE)
        if submodule:
            return FOLDER if real == submodule else None
        if real in project.folders:
            return File(origin=real, folder=True)
        if mode := project.modes.get(real):
            file = File(origin=real, executable=mode is Mode.EXECUTABLE)
            if self.skips_untracked and real in project.untracked:
                defect = f"git does not have {real}, so CI will not have it either"
                return file.via(
                    Loss("file-not-in-git", Location(real), defect, f"git add {shlex.quote(real)}")
                )._replace(tracked=False)
            return file.via(self.large_files) if self.large_files and self._is_large_file(real) else file
        if mode := project.ignored_mode(real):
            file = File(origin=real, folder=mode is Mode.FOLDER, executable=mode is Mode.EXECUTABLE, tracked=False)
            if self.clone and file.folder and not project.ignored_by(real) and real in project.emptied:
                return File(doubt=f"git has files in {real} that are not on this machine")
            return file.via(self._ignored(real)) if self.clone else file
        if real == ".git":
            return File(doubt="git's own folder is not read")
        return None if self.clone else self._made_by_the_user(real)

    def _ignored(self, path: str) -> Loss:
        rule = self.project.ignored_by(path) or self.clone or AT_CONSUMER
        defect = f"git ignores {path}, so it exists on this machine but not in CI"
        return Loss("file-not-in-git", rule, defect, f"commit {path} if it holds no secret, or make it in the job")

    def _made_by_the_user(self, path: str) -> File | None:
        if paths.name(path) in (".env", ".env.local") and (example := example_beside(self.project, path)):
            doubt = NotMadeYet(f"{path} is not here yet; each user makes it from {example}")
            doubt.example = example
            return File(doubt=doubt, tracked=False)
        return None

    def _is_large_file(self, path: str) -> bool:
        from pathspec import GitIgnoreSpec

        def patterns() -> GitIgnoreSpec:
            lines = self.project.text(".gitattributes").splitlines()
            return GitIgnoreSpec.from_lines(line.split()[0] for line in lines if "filter=lfs" in line)

        return self.project.remember(".gitattributes", _LFS_POINTER, patterns).match_file(path)


def example_beside(project: Project, path: str) -> str | None:
    folder = paths.parent(path)
    examples = (name for name in project.folders.get(folder, ()) if names.is_a("env_examples", name))
    return next((paths.child(folder, name) for name in examples), None)


def example_behind(doubt: str) -> str:
    """The example that stands for a missing .env, where that is what is in doubt."""
    return doubt.example if isinstance(doubt, NotMadeYet) else ""


def uses_large_files(project: Project) -> bool:
    try:
        return ".gitattributes" in project.modes and "filter=lfs" in project.text(".gitattributes")
    except InputError:
        return False


def outside() -> Layer:
    return Possible("/", "it lies outside the project")


def workstation(project: Project) -> Tree:
    return project.remember("", workstation, lambda: Tree(Checkout(project), outside()))
