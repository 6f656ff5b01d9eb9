"""Everything that `--online` adds to an audit."""

from __future__ import annotations

from pathway.audit import config
from pathway.audit.discover import walk_project
from pathway.engine.walk import Walk
from pathway.remote import actions, names
from pathway.remote.images import Registries


def settled(walk: Walk) -> Walk:
    """The real settings of base images change what follows from them, so the project is walked again with those."""
    registries = Registries()
    if bases := registries.bases_of(walk):
        walk = walk_project(walk.project, config.load(walk.project), bases)
    registries.settle(walk)
    actions.settle(walk)
    names.settle(walk)
    return walk
