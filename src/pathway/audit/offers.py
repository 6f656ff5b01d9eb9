"""A finding offers an edit only where that has its one place in a file of the project."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache, partial

from pathway.engine.near_miss import spans_of
from pathway.formats.places import place_of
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


def _offered(project: Project, loss: Loss) -> Loss:
    if _have_places(project, loss.edits):
        return loss
    moved = _where_spelt(project, loss)
    return loss._replace(edits=moved if _have_places(project, moved) else ())


def _have_places(project: Project, edits: tuple[Edit, ...]) -> bool:
    try:
        return all(
            project.modes.get(edit.at.path) in (Mode.FILE, Mode.EXECUTABLE)
            and (not isinstance(edit, Substitute) or place_of(edit, spans_of(project, edit.at.path)))
            for edit in edits
        )
    except InputError:
        return False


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
