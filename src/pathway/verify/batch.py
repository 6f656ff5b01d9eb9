"""Comparing a verification of the files as they are with one of a copy that has the audit's edits."""

from __future__ import annotations

from difflib import SequenceMatcher

from pathway.model.location import Location
from pathway.project.files import Project
from pathway.verify.observation import Observation


def in_the_original(observation: Observation, original: Project, edited: Project) -> Observation:
    """With the line numbers that the user's own files have."""

    def mapped(at: Location | None) -> Location | None:
        if at is None or not at.line or at.path not in original.modes:
            return at
        new, old = (project.load(at.path, 2**24).split(b"\n") for project in (edited, original))
        for _, start, end, old_start, old_end in SequenceMatcher(None, new, old, autojunk=False).get_opcodes():
            if start < at.line <= end:
                return Location(at.path, max(min(old_start + at.line - start, old_end), 1))
        return at

    return observation._replace(location=mapped(observation.location), may_follow=mapped(observation.may_follow))


def is_same(first: Observation, second: Observation) -> bool:
    return (first.subject, first.check, first.location) == (second.subject, second.check, second.location)


def worse(before: list[Observation], after: list[Observation]) -> list[Observation]:
    """What fails after the edits, and held before them. A failure that an earlier one hid is no worse."""
    held = {(each.subject, each.check) for each in before if each.passed}
    failed = [each for each in before if each.passed is False]

    def came_earlier(failure: Observation) -> bool:
        places = [each.location for each in failed if each.subject == failure.subject and each.location]
        at = failure.location
        return bool(at and places) and all(at and at.path == place.path and at.line < place.line for place in places)

    failing = (each for each in after if each.passed is False)
    return [each for each in failing if (each.subject, each.check) in held or came_earlier(each)]
