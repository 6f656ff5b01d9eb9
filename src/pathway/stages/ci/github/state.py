"""What a job's steps share, and what the jobs of one run share."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

from pathway.engine.call import Call, Machine
from pathway.engine.system.runner import HostedJob
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.environment import Environment
from pathway.model.location import Location
from pathway.model.need import Artifact
from pathway.model.trail import Loss
from pathway.model.tree import Layer, Tree
from pathway.model.value import Value, unknown
from pathway.stages.ci.github.scope import Scope


@dataclass
class Artifacts:
    """What the jobs of one run have uploaded: by name, the tree and the paths in it."""

    uploaded: dict[str, tuple[Tree, list[str], Loss | None]] = field(default_factory=dict)
    made: set[Artifact] = field(default_factory=set)
    has_unknown: bool = False
    may_have_more: bool = False  # an action that is not known has run
    has_build_record: bool = False  # which is no zip archive


class Clone(NamedTuple):
    """What a checkout leaves behind."""

    step: Node
    token: Value | None  # the one with which git pushes; None where it keeps none
    is_shallow: bool
    is_checkout: bool = True  # False for one that a script made


class JobState:
    hosted: HostedJob
    workflow: Node
    job: Node
    step: Node  # the one that is running
    is_windows: bool
    text: str  # of all its steps
    clones: dict[str, Clone]  # by folder
    machine: Machine
    artifacts: Artifacts
    scope: Scope
    in_step: Scope
    defaults: Node  # for its scripts
    outputs: dict[str, dict[str, Value] | None]  # by step; None for one that may give any
    leftovers: Layer  # what earlier runs may have left in the workspace, until a checkout cleans it
    worked_in: set[str]  # the folders in which its scripts have started so far

    def call(self, scope: Scope, at: Location, cwd: str = ".") -> Call:
        return Call(scope.site, self.machine, scope.env, paths.resolve(paths.CHECKOUT, cwd), at)

    @property
    def major(self) -> int:
        """Of the running action's version, or of the comment beside its commit. 0 where neither tells."""
        found = re.search(r"[@#] *v?(\d{1,3})\b(?![a-f])", self.scope.site.project.line(self.step["uses"].location))
        return int(found[1]) if found else 0

    def doubt_variables(self, reason: str) -> None:
        self.scope.env = self.scope.env.doubted(reason)

    def may_export(self, pattern: str, step: str) -> None:
        """A step sets variables whose names match. One that could set any is a witness for expressions alone."""
        before = self.scope.env
        if pattern == "*":
            self.scope.may_export = step
            return

        def lookup(name: str) -> Value:
            return unknown(name) if fnmatchcase(name, pattern) else before.outer(name)

        self.scope.env = Environment(before.variables, lookup, is_open=before.is_open)
