"""A folder that holds what the pipeline would see, and nothing else."""

from __future__ import annotations

import shutil
from pathlib import Path

from pathway.engine.files import below
from pathway.model import paths
from pathway.model.file import File
from pathway.model.tree import Tree
from pathway.model.value import HOLE, secrets_in
from pathway.project import git
from pathway.project.files import Mode, Project
from pathway.project.worktree import WorkingTree
from pathway.verify.markers import Markers


def place(scratch: Path, path: str) -> Path:
    return scratch / path.lstrip("/")


def materialise(project: Project, tree: Tree, top: str, scratch: Path, markers: Markers) -> None:
    """Write the tree's files at and below `top`. What an earlier real step put there is kept."""
    single = tree.find(top)
    for path, file in [(top, single)] if single and single.present and not single.folder else below(tree, top):
        target, own = place(scratch, path), paths.below(paths.CHECKOUT, path)
        if own in project.modes and file.written is not None and _is_unknown(file.written.text):
            file = File(origin=own, executable=file.executable)  # a step rewrites it; its own content is nearest
        if target.exists() or (file.origin is None and file.written is None) or file.compiled:
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if file.origin is not None and isinstance(project, WorkingTree):
            shutil.copyfile(project.root / file.origin, target)
        elif file.origin is not None:
            target.write_bytes(project.load(file.origin, 2**31))
        if file.written is not None:
            with target.open("a", encoding="utf-8", newline="") as stream:
                stream.write("\n".join(_filled(line.text, paths.name(path), markers) for line in file.written.lines()))
        executable = file.executable or (
            file.origin is not None and path.endswith(".sh") and project.will_be_executable(file.origin)
        )
        target.chmod(0o755 if executable else 0o644)
    for path, mode in project.modes.items():
        is_wanted = mode is Mode.SUBMODULE and paths.below(top, paths.in_checkout(path)) is not None
        if is_wanted and (project.root / path).is_dir() and not place(scratch, paths.in_checkout(path)).exists():
            without_git = shutil.ignore_patterns(".git")
            shutil.copytree(
                project.root / path, place(scratch, paths.in_checkout(path)), symlinks=True, ignore=without_git
            )
    place(scratch, top if not single or single.folder else paths.parent(top)).mkdir(parents=True, exist_ok=True)


def copy_history(project: Project, to: Path) -> None:
    """A clone has no credentials and no hooks. This one has no times either, so that the builder's cache holds."""
    if (project.root / ".git").exists() and not (to / ".git").exists():
        clone = to.with_name("history")
        flags = ("--quiet", "--no-checkout", "--dissociate", "--template=", "--config=core.logAllRefUpdates=false")
        if git.run(project.root, "clone", *flags, ".", str(clone)) is not None:
            git.run(clone, "read-tree", "HEAD")
            git.run(clone, "config", "remote.origin.url", ".")
            (clone / ".git").rename(to / ".git")


def _is_unknown(text: str) -> bool:
    """Whether it is some command's output, as against a secret or lines of settings."""
    return any(HOLE.fullmatch(line) and not secrets_in(line, verbatim=True) for line in text.splitlines())


def _filled(line: str, file_name: str, markers: Markers) -> str:
    name, equals, text = line.partition("=")
    if equals and not HOLE.search(name):
        return f"{name}={markers.fill(name.strip(), text)}"
    filled = markers.fill("", line)
    return f"# {filled}" if file_name.startswith(".env") and "=" not in filled and filled else filled
