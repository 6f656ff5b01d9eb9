"""Everything that `--online` adds to an audit."""

from __future__ import annotations

from pathway.engine.walk import Walk
from pathway.remote import actions, names, packages
from pathway.remote.images import Registries


class Online:
    def __init__(self) -> None:
        self._registries = Registries()
        self.bases_of = self._registries.bases_of

    def settle(self, walk: Walk) -> None:
        self._registries.settle(walk)
        packages.settle(walk)
        actions.settle(walk)
        names.settle(walk)
