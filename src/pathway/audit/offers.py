"""A finding offers an edit only where the file is written so that the edit can be made."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache, partial

from pathway.formats import document
from pathway.formats.editing.text import Inapplicable, edited
from pathway.model import paths
from pathway.model.edit import Edit, Substitute
from pathway.model.errors import InputError
from pathway.model.findings import Route
from pathway.model.location import Location
from pathway.model.trail import Loss
from pathway.project.files import Mode, Project

_LONGEST_STEP = 15


def settle(project: Project, routes: Iterable[Route]) -> None:
    offered = cache(partial(_offered, project))
    for route in (route for route in routes if route.is_lost):
        trail = tuple(offered(step) if isinstance(step, Loss) and step.edits else step for step in route.trail)
        route.need = route.need._replace(trail=trail)


def can_make(project: Project, edits: tuple[Edit, ...]) -> bool:
    try:
        for path in {edit.at.path for edit in edits}:
            if project.modes.get(path) not in (Mode.FILE, Mode.EXECUTABLE):
                return False
            edited(project.read(path), (edit for edit in edits if edit.at.path == path))
    except (Inapplicable, InputError):
        return False
    return True


def _offered(project: Project, loss: Loss) -> Loss:
    if can_make(project, loss.edits) or _waits_for_valid_yaml(project, loss.edits[0].at.path):
        return loss
    moved = _where_spelt(project, loss)
    return loss._replace(edits=moved if can_make(project, moved) else ())


def _waits_for_valid_yaml(project: Project, path: str) -> bool:
    return path.startswith(".github/workflows/") and not document.is_valid(project.text(path))


def _where_spelt(project: Project, loss: Loss) -> tuple[Edit, ...]:
    """A workflow's path often reaches its reader through a variable or an input, and is mended where it is written."""
    match loss:
        case Loss(rule="file-missing", safe=False, edits=(Substitute(at, old, new),)) if at.path.startswith(".github/"):
            old, new = (text.removeprefix(paths.CHECKOUT) for text in (old, new))
            word = rf"^[^#]*(?:(?<![\w./-])|(?<=WORKSPACE)){re.escape(old)}(?![\w.-])"
            lines = enumerate(project.text(at.path).split("\n"), 1)
            places = [Location(at.path, number) for number, line in lines if re.search(word, line)]
            places = [each for each in places if 0 < each.line - at.line < _LONGEST_STEP][:1] or places
            if len(places) == 1 and not re.search(
                rf"{re.escape(new)}(?![\w./-])", project.line(places[0]).replace(old, "")
            ):
                return (Substitute(places[0], old, new),)
    return ()
