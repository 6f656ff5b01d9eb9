"""The two sides of a change, and what can be said against it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pathway.audit.result import Audit
from pathway.audit.texts import Texts
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss, losses


class Doubt(NamedTuple):
    subject: str
    kind: Kind
    loss: Loss
    service: str = ""
    pipeline: str = ""


@dataclass
class Change:
    before: Audit
    after: Audit
    renames: dict[str, str]
    touched: set[str]  # the files that are new or edited

    @cached_property
    def old(self) -> Texts:
        return Texts(self.before.project, self.after.config.root["exclude"].texts)

    @cached_property
    def new(self) -> Texts:
        return Texts(self.after.project, self.after.config.root["exclude"].texts)

    @cached_property
    def removed(self) -> set[str]:
        return self.before.project.modes.keys() - self.after.project.modes.keys()

    @cached_property
    def _former(self) -> dict[str, str]:
        return {new: old for old, new in self.renames.items()}

    def former(self, path: str) -> str:
        return self._former.get(path, path)

    def is_added(self, path: str) -> bool:
        return self.former(path) not in self.before.project.modes

    @cached_property
    def added_lines(self) -> list[tuple[Location, str]]:
        """Those of the wiring."""
        found = []
        for path in self.changed(self.new.wiring):
            before = {line.strip() for _, line in self.old.lines(self.former(path))}
            found += [(at, line) for at, line in self.new.lines(path) if line.strip() not in before]
        return found

    @cached_property
    def _losses(self) -> set[tuple[str, str, str]]:
        return {
            (route.subject, loss.rule, loss.location.path)
            for route in self.before.accounted
            for loss in losses(route.trail)
        }

    def was_lost(self, subject: str, loss: Loss) -> bool:
        """Whether the base loses it in the same way, whatever the verdict there."""
        return (self.former(subject), loss.rule, self.former(loss.location.path)) in self._losses

    def changed(self, files: list[str]) -> list[str]:
        return [path for path in files if path in self.touched or path in self.removed]
