"""One Dockerfile stage, between two instructions."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cache

from pathway.engine.products import Port, Startup
from pathway.engine.system import System
from pathway.model import paths
from pathway.model.trail import Loss, Trail
from pathway.model.tree import Tree
from pathway.model.value import Value
from pathway.rules import names


@dataclass
class State:
    base: str
    tree: Tree
    workdir: str = "/"
    system: System = field(default_factory=System)
    env: dict[str, Value] = field(default_factory=dict)
    visible: dict[str, Value] = field(default_factory=dict)  # ENV and ARG together, as a RUN sees them
    left_behind: dict[str, Value] = field(default_factory=dict)
    entrypoint: Startup | None = None
    command: Startup | None = None
    health: Startup | None = None
    exposed: tuple[Port, ...] = ()
    has_files: bool = False  # a COPY or an ADD has run
    shell: str = "/bin/sh"
    stock: bool = True  # its base brings none of a project's files or variables
    leaks: dict[str, tuple[Trail, Loss]] = field(default_factory=dict)

    @property
    def has_posix_shell(self) -> bool:
        return self.shell.endswith("sh") and "pwsh" not in self.shell

    def inherited(self) -> State:
        return replace(
            self,
            env=dict(self.env),
            visible=dict(self.visible),
            left_behind=dict(self.left_behind),
            leaks=dict(self.leaks),
        )


def repository(reference: str) -> str:
    """An image's name without its tag or digest."""
    name = reference.partition("@")[0]
    head, colon, tag = name.rpartition(":")
    return (head if colon and "/" not in tag else name).removeprefix("docker.io/")


def with_tag(reference: str) -> str:
    return reference if ":" in paths.name(reference) else f"{reference}:latest"


@cache
def is_stock(reference: str) -> bool:
    name = repository(reference)
    return (name.isascii() and "/" not in name) or names.is_a("stock_images", name)
