"""A path that a step may have made, but that looks mistyped and that nothing else in the project spells."""

from __future__ import annotations

import re

from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.location import Location
from pathway.model.resemblance import closest_file
from pathway.model.trail import Loss
from pathway.project import git
from pathway.project.files import Project
from pathway.rules import programs
from pathway.rules.names import listed

_WORD = re.compile(r"[\w.-]+")


def _names_in(project: Project) -> set[str]:
    stems = (name.partition(".")[0] for name in project.by_name)
    return {*project.by_name, *stems, *map(paths.name, project.folders), *listed("usual_in_builds")}


def misspelt(project: Project, written: str, at: Location) -> Loss | None:
    name, known = paths.name(written.rstrip("/")), project.remember("", _names_in, lambda: _names_in(project))
    if name in known or name in programs.table() or len(name) < 4 or at.path not in project.modes:
        return None
    words = _WORD.findall(project.text(at.path))
    # A letter more at the end may make a word of its own, as in `httpd`.
    others = (other for other in (*words, *known, *programs.table()) if not name.startswith(other))
    right = closest_file(name, others) if words.count(name) == 1 else None
    if right is None or right.lower() == name.lower() or git.files_naming(project.root, name) != [at.path]:
        return None
    defect = f"nothing else in the project names {name}, so no step makes it; there is {right}"
    edits = (Substitute(at, written, written.replace(name, right)),)
    guess = "a step that is not followed may make it"
    return Loss("file-missing", at, defect, f"write {right}", edits, safe=False, is_slip=True, guess=guess)
