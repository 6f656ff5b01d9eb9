"""Starts a built program: holds it against its machine, and records what it reads and where it listens.

A build leaves a `File` whose `product` is that language's subclass of `Binary`.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from pathway.engine import envfile, system
from pathway.engine.call import Call, Product, Status
from pathway.engine.near_miss import with_near_miss
from pathway.engine.products import Listener
from pathway.formats.dotenv import Dialect
from pathway.formats.source import REFUSES_EMPTY, Module, Read, Setting
from pathway.languages import assets
from pathway.model import paths
from pathway.model.edit import Edit, Substitute
from pathway.model.environment import Environment
from pathway.model.location import Location
from pathway.model.need import Demand, Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import Value, unknown
from pathway.rules.image_names import Version
from pathway.rules.images import Libc

# A program needs only the versions of the symbols that it uses. All use __libc_start_main, last changed here.
_GLIBC_START_CHANGED = (2, 34)
NEAREST_ENV = "<nearest>"  # among a module's env files: the first .env in its folder or above it


class Runtime(NamedTuple):
    """The oldest version of a toolchain that can run a program."""

    name: str
    at_least: Version
    asked_at: Location
    why: str  # as `system.need_toolchain` takes it


class Linkage(NamedTuple):
    """The C library that a program loads as it starts."""

    libc: Libc
    builder: system.System
    remedy: str  # how this language builds without it
    needs_builders_version: bool = True
    edits: tuple[Edit, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Binary(Product):
    """Whatever is left out is not known, or does not matter to this program."""

    built_at: Location
    architecture: str = ""
    retargeting: Loss | None = None  # the edit that would build it for the image's platform
    operating_system: str = ""
    linkage: Linkage | None = None
    runtime: Runtime | None = None

    @abstractmethod
    def run(self, call: Call) -> Status: ...

    def start(self, call: Call) -> Status:
        self.check_placement(call, call.program)
        if self.linkage is not None:
            self._check_libc(call, self.linkage)
        if self.runtime is not None:
            system.need_toolchain(call, *self.runtime)
        return self.run(call)

    def check_placement(self, call: Call, name: str) -> None:
        wanted = call.machine.system.cannot_run(self.architecture)
        if call.site.in_image and self.operating_system not in ("", "linux"):
            built, wanted = self.operating_system, "linux"
        elif wanted and call.site.running:
            built = self.architecture
        else:
            return
        defect = f"{name} is built for {built}, but the image that holds it is for {wanted}"
        remedy = "build it for the image's platform: `ARG TARGETARCH` names that in a Dockerfile's stage"
        loss = self.retargeting or Loss("wrong-architecture", self.built_at, "", remedy)
        self._report(call, name, loss._replace(defect=defect + loss.defect))

    def _check_libc(self, call: Call, linkage: Linkage) -> None:
        here, builder, name = call.machine.system, linkage.builder, call.program
        if here.libc is None or system.may_have_libc(call, linkage.libc):
            return
        oldest = builder.image.oldest_libc_version if builder.image and linkage.needs_builders_version else None
        if here.libc is not linkage.libc:
            has = "no C library" if here.libc is Libc.NONE else here.libc.value
            defect = f"{name} is linked against {linkage.libc.value}, but {here.reference} has {has}"
            remedy = f"{linkage.remedy}, or run it on the system that it is built on"
            loss = Loss("libc-mismatch", self.built_at, defect, remedy, linkage.edits)
        elif oldest and here.libc_version and here.libc_version < _GLIBC_START_CHANGED <= oldest:
            defect = (
                f"{name} is linked against glibc {system.dotted(oldest)} or newer in {builder.reference}, "
                f"but {here.reference} has glibc {system.dotted(here.libc_version)}"
            )
            loss = Loss("libc-mismatch", here.origin, defect, "build and run on the same release of the system")
        else:
            return
        self._report(call, name, loss)

    def _report(self, call: Call, name: str, loss: Loss) -> None:
        trail = (Hop(Stage.BUNDLER, self.built_at, "built"), loss, Hop(Stage.CONSUMER, call.location, "started"))
        call.site.need(name, Kind.PROGRAM, call.location, trail, fatal=not call.site.running)


class Loaded(NamedTuple):
    origin: str
    module: Module
    eager: bool  # it is loaded at every start
    path: str = ""  # where it lies on the machine, unless it is compiled into something else


def judge(call: Call, loaded: list[Loaded], env_files: Iterable[str] = ()) -> None:
    env = _own_environment(call, loaded, [*env_files, *(path for item in loaded for path in item.module.env_files)])
    assigned = {name for item in loaded for name in item.module.assigned}
    reads = [
        (read._replace(eager=read.eager and item.eager), item.origin) for item in loaded for read in item.module.reads
    ]
    need_reads(call, env, [pair for pair in reads if pair[0].source == "process" and pair[0].name not in assigned])
    if call.site.running:
        assets.need(call, {item.origin: item.path for item in loaded})
    for item in loaded:
        for listen in item.module.listens:
            at = Location(item.origin, listen.line)
            host = setting_of(listen.host, env) if item.eager else unknown("host")
            edits = (Substitute(at, host.text, "0.0.0.0"),) if listen.host == Setting(host.text) else ()
            opening = Loss("listens-on-loopback", at, "", "listen on 0.0.0.0", edits, False)
            call.machine.listeners.append(Listener(setting_of(listen.port, env), host, at, opening))


def need_reads(call: Call, env: Environment, reads: list[tuple[Read, str]]) -> None:
    by_name: dict[str, list[tuple[Read, str]]] = {}
    for read, origin in reads:
        by_name.setdefault(read.name, []).append((read, origin))
    unread = {name: value for name, value in env.variables.items() if name not in by_name and value.present}
    spelt = {name.upper(): name for name in env.variables}
    for name, found in by_name.items():
        read, origin = max(
            found, key=lambda pair: (pair[0].demand is Demand.REQUIRED and pair[0].eager, pair[0].demand)
        )
        value = env.get(spelt.get(name, name) if "any-case" in read.traits else name)
        switch = env.get("SKIP_ENV_VALIDATION")
        skipped = "skippable" in read.traits and (switch.present or (value.lost and not switch.lost))
        skipped = skipped or ("or-flag" in read.traits and len(call.argv) > 1)
        # What fails only inside some function may belong to a feature that this deployment never uses.
        required = read.demand is Demand.REQUIRED and read.eager and not skipped
        demand = Demand.REQUIRED if required else Demand.PLAIN if read.demand is Demand.REQUIRED else Demand.OPTIONAL
        if read.eager and not skipped:
            value = unless_empty(read, value)
        if required and value.lost:
            value = with_near_miss(call.site.project, name, value, unread)
        call.site.need_variable(
            name, value, Location(origin, read.line), demand, "read", fatal=required and not call.site.running
        )


def unless_empty(read: Read, value: Value) -> Value:
    """To code that refuses an empty text, a value that is set to one is lost where it was set."""
    origin = next((step.location for step in value.trail if isinstance(step, Hop)), None)
    is_harmless = read.demand is not Demand.REQUIRED and ("schema" not in read.traits or "takes-empty" in read.traits)
    if REFUSES_EMPTY not in read.traits or is_harmless or not value.present or value.text or origin is None:
        return value
    if not origin.path.endswith((".yml", ".yaml", ".json")) and read.demand is not Demand.REQUIRED:
        return value
    defect = f"{read.name} is set to an empty text, which replaces any default, and the code refuses it"
    loss = Loss("empty-value", origin, defect, "give it a value here, or leave it out so that the default holds")
    return value.dropped(loss)


def _own_environment(call: Call, loaded: list[Loaded], env_files: list[str]) -> Environment:
    starts = [paths.parent(item.path) for item in loaded if item.path and NEAREST_ENV in item.module.env_files]
    above = (paths.child(folder, ".env") for start in starts for folder in paths.ancestors(start))
    named = (".env" if path == NEAREST_ENV else path for path in env_files if path)
    candidates = dict.fromkeys([*filter(call.tree.has, above), *map(call.path, named)])
    env = envfile.beneath(
        call.env, envfile.load(call.site.project, call.tree, candidates, Dialect.DOTENV, call.env.get)
    )
    if "" in env_files or any("" in item.module.assigned for item in loaded):
        return env.doubted("the program fills its own environment in a way that is not followed")
    return env


def setting_of(setting: Setting, env: Environment) -> Value:
    for name in setting.variables:
        if not (value := env.get(name)).lost:
            return value
    return unknown("setting") if setting.literal is None else Value(setting.literal)
