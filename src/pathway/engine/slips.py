"""Names that are mistyped. A step that may have made anything has still not made a name that nothing spells."""

from __future__ import annotations

import re
from difflib import SequenceMatcher

from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.location import Location
from pathway.model.trail import Loss
from pathway.project import git
from pathway.project.files import Project
from pathway.rules import programs
from pathway.rules.names import listed

_WORD = re.compile(r"[\w.-]+")


def is_slip(written: str, actual: str) -> bool:
    """Whether one name looks like a mistyping of the other, and not like a file of its own."""
    if paths.suffix(written) != paths.suffix(actual) or abs(len(written) - len(actual)) > 2:
        return False
    if written != actual and written.replace("_", "-") == actual.replace("_", "-"):
        return True
    changes = [row for row in SequenceMatcher(None, written, actual).get_opcodes() if row[0] != "equal"]
    changed = "".join(written[a:b] + actual[c:d] for _, a, b, c, d in changes)
    return len(changes) == 1 and len(changed) <= 2 and changed.isalpha() and len(actual) > 2


def _stems(project: Project) -> set[str]:
    def names() -> set[str]:
        return {
            *project.by_name,
            *(name.partition(".")[0] for name in project.by_name),
            *map(paths.name, project.folders),
        }

    return project.remember("", _stems, names)


def _shortened(name: str) -> set[str]:
    """Without one or two of its letters. A last letter may make a word of its own, as in `httpd`."""
    return {
        name[:start] + name[start + length :]
        for length in (1, 2)
        for start in range(len(name.removesuffix(paths.suffix(name))) - length + bool(paths.suffix(name)))
        if name[start : start + length].isalpha()
    }


def misspelt(project: Project, written: str, at: Location) -> Loss | None:
    """For a path that only a witness stands for. It takes a name that is near a known one, and is used nowhere else."""
    name = paths.name(written.rstrip("/"))
    usual = set(listed("usual_in_builds"))
    if (
        name in usual
        or name in _stems(project)
        or not _WORD.fullmatch(name)
        or at.path not in project.modes
        or len(name) < 4
    ):
        return None
    words = _WORD.findall(project.text(at.path))
    if words.count(name) != 1:
        return None
    shorter = {each for each in _shortened(name) if len(each) > 2}
    near = shorter & {*words, *usual, *programs.table()} or {
        each for each in shorter & _stems(project) if len(each) > 4
    }
    near = near or {other for other in usual if len(other) > 6 and len(other) - len(name) == 1 and is_slip(name, other)}
    if not near or name.lower() in map(str.lower, near) or set(git.files_naming(project.root, name)) != {at.path}:
        return None
    right = max(near, key=len)
    defect = f"nothing else in the project names {name}, so no step makes it; there is {right}"
    return Loss(
        "file-missing",
        at,
        defect,
        f"write {right}",
        (Substitute(at, written, written.replace(name, right)),),
        False,
        is_slip=True,
        guess="a step that is not followed may make it",
    )
