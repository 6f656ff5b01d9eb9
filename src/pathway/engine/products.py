"""What builds make, and the recipes from which `verify` makes the same for real."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pathway.engine.description import System
from pathway.engine.place import Place
from pathway.formats.source import Read
from pathway.model.edit import Edit
from pathway.model.environment import Environment, Lookup
from pathway.model.location import Location
from pathway.model.need import Artifact
from pathway.model.trail import Hop, Loss
from pathway.model.tree import Tree
from pathway.model.value import Value
from pathway.rules.bundlers import Profile


class BuildCall(NamedTuple):
    """One `docker build`, however it was spelt."""

    location: Location
    tree: Tree
    context: str
    dockerfile: str
    unpassed: Lookup  # the route of a name that is not among the arguments
    arguments: Mapping[str, Value] = {}
    target: str = ""
    secrets: Mapping[str, Value] = {}
    named_contexts: Mapping[str, str] = {}
    tags: tuple[str, ...] = ()
    name: str = ""
    pushed: bool = False
    names_image: bool = False  # `name` is a good name for the image, as no other service is built from it
    by_hand: bool = False  # nothing in the project calls this Dockerfile
    lack_is_reported: bool = False  # the caller has already found its Dockerfile missing
    platforms: tuple[str, ...] = ()  # as --platform names them
    pointing_at: Callable[[str, str], tuple[Edit, ...]] = lambda *_: ()  # gives the call another context and Dockerfile
    as_written: Callable[[str], str] = str  # a text of the call, with names in the place of variables' values


class Startup(NamedTuple):
    """An ENTRYPOINT, a CMD, or a descriptor's replacement for one."""

    words: tuple[str, ...]
    location: Location
    in_shell: bool = False
    written: tuple[str, ...] = ()  # the words before the platform substitutes its variables


class Port(NamedTuple):
    number: str
    location: Location
    what: str
    alone: bool = False  # it must answer itself; otherwise one of the container's ports is enough
    path: str = ""  # what a probe asks for there, over HTTP
    column: int | None = None
    is_a_note: bool = False  # it only tells the reader, as EXPOSE does


class Confinement(NamedTuple):
    """How a platform fences a container in."""

    read_only: bool = False
    memory: str = ""  # its limit, as the descriptor writes it
    volumes: tuple[str, ...] = ()  # where something is mounted that starts out empty
    files: Mapping[str, str] = {}  # those that are mounted with a content that the project has
    lacking: tuple[str, ...] = ()  # where something is mounted whose content the project does not have
    shared: Mapping[str, str] = {}  # by place, the volumes that an init container may fill
    group: str = ""
    groups: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()  # capabilities
    added: tuple[str, ...] = ()
    keeps_privileges_down: bool = False


class Composed(NamedTuple):
    """A service of a Compose project, as Compose was called."""

    service: str
    files: tuple[str, ...]
    env_files: tuple[str, ...]
    folder: str
    tree: Tree
    env: Mapping[str, Value]  # what Compose fills in for each `${NAME}` that it met
    images: Mapping[str, Image]  # by service, those that the project builds


class Container(NamedTuple):
    """What a runtime descriptor adds to an image."""

    location: Location
    platform: str
    variables: Mapping[str, Value]
    unset: Lookup
    entrypoint: Startup | None = None
    command: Startup | None = None
    workdir: str = ""
    ports: tuple[Port, ...] = ()
    mount: Callable[[Tree], Tree] = lambda tree: tree
    host_network: bool = False
    health: tuple[Startup, ...] | None = ()  # the commands that probe it; None where the image's own check is used
    user: str = ""  # who runs it in place of the image's user
    non_root_at: Location | None = None  # where it is forbidden to run as root
    confinement: Confinement = Confinement()
    composed: Composed | None = None
    is_assumed: bool = False  # nothing in the project describes it
    name: str = ""
    pipeline: str = ""
    patience: float = 0  # the seconds that its probes allow for the start
    is_job: bool = False  # it runs to its end
    is_aside: bool = False  # it runs on a schedule, or only before another container
    first: Sequence[InitContainer] = ()
    image_at: Location | None = None


class InitContainer(NamedTuple):
    reference: str
    image: Image | None  # where the project builds it
    container: Container


@dataclass(eq=False)
class Image:
    call: BuildCall
    site: Place
    dockerfile: str
    tree: Tree
    variables: dict[str, Value] = field(default_factory=dict)
    workdir: str = "/"
    base: str = ""
    stock_base: bool = True
    entrypoint: Startup | None = None
    command: Startup | None = None
    exposed: tuple[Port, ...] = ()
    tags: list[str] = field(default_factory=list)
    containers: list[Container] = field(default_factory=list)
    job: Job | None = None
    step: int = 0  # how many of the job's steps come before it
    system: System = field(default_factory=System)
    health: Startup | None = None

    @property
    def platforms(self) -> tuple[str, ...]:
        return self.call.platforms


@dataclass(eq=False)
class Bundle:
    profile: Profile
    site: Place
    location: Location
    folder: str  # the application's folder in the project
    output: str
    env: Environment
    inlined: dict[str, Value] = field(default_factory=dict)
    file_values: dict[str, Value] = field(default_factory=dict)
    public_files: list[tuple[str, Location]] = field(default_factory=list)  # those that its pages name, and where
    server_reads: list[tuple[Read, str]] = field(default_factory=list)
    invocation: Invocation | None = None
    job: Job | None = None
    step: int = 0  # which of the job's steps makes it


class Installation(NamedTuple):
    """What a workstation has to do before it can call a bundler."""

    tree: Tree
    cwd: str  # where the bundler is then called
    command: str
    folder: str  # where the command runs
    program_folders: list[str]


class Invocation(NamedTuple):
    """How a bundler was called, and where."""

    words: tuple[Value, ...]
    cwd: str
    installation: Callable[[Tree], Installation]  # given the files of a workstation


class Script(NamedTuple):
    """What one step of a CI job runs."""

    location: Location
    script: Value
    cwd: str
    env: Environment
    is_remote: bool  # it pushes, deploys, or otherwise reaches outside the machine
    builds_image: bool


@dataclass(eq=False)
class Job:
    name: str
    location: Location
    steps: list[Script] = field(default_factory=list)
    made: set[Artifact] = field(default_factory=set)
    unfollowed_actions: list[str] = field(default_factory=list)
    handovers: set[Hop | Loss] = field(default_factory=set)  # the hops by which one step gave a variable to later ones
    architecture: str = ""  # of its runner, where the files show it
    logins: set[str] | None = None  # the registries that it has logged in to; None if it may have any
    has_own_token: bool = False  # its login to ghcr.io is with the token that GitHub gives it
    own_token_lacks: Loss | None = None  # why that token may not push
    lacks: set[str] = field(default_factory=set)  # what its runner is known not to be set up for
    step: Location | None = None  # the one that is running, where steps are apart
    step_is_script: bool = False
    has_other_images: bool = False  # it has named one that it was not seen to build
    has_wrong_name: bool = False  # that is reported once, since one repair mends every later use
    logs_in_as_root: set[bool] = field(default_factory=set)  # for each of its logins to a registry
    ports: dict[str, Location] = field(default_factory=dict)  # by server: a command that names its port
    archives: list[str] = field(default_factory=list)  # the paths that its steps pack, with their holes
    shares_shell: bool = True  # its steps are lines of one script


class Listener(NamedTuple):
    port: Value
    host: Value
    location: Location
    opening: Loss | None = None  # the edit that would make it listen on every address
