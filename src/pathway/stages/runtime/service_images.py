"""Starting a container, of the project's own image or of a well-known server's, and what it then serves and calls."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from pathway.engine.call import Call, Machine
from pathway.engine.near_miss import meant_as, renaming
from pathway.engine.outside import Pulled
from pathway.engine.products import Container, Image
from pathway.engine.result import Handed
from pathway.engine.walk import Site
from pathway.model import paths
from pathway.model.edit import Role, Substitute
from pathway.model.environment import Environment
from pathway.model.need import Demand, Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.tree import Tree
from pathway.model.value import Value, is_known, unknown
from pathway.rules.images import BaseImage, Service, base_image
from pathway.stages.docker.base import start_from
from pathway.stages.runtime import container, fitness, proxies
from pathway.stages.runtime.wires import Wire

_SETS_A_PORT = re.compile(r"(?im)^[^#;\n]*(port(?![a-z])|listen|addr|include)")


class Started(NamedTuple):
    served: frozenset[int] | None = None  # None where the files do not show them all
    exposed: frozenset[int] = frozenset()
    read: frozenset[str] = frozenset()  # the variables that its code is seen to read
    upstreams: tuple[Wire, ...] = ()
    is_server: bool = False


class Mounts(NamedTuple):
    targets: tuple[str, ...] = ()
    may_hold_data: bool = False  # a volume that is filled elsewhere, on which a server needs no first setup
    configs: Mapping[str, proxies.Config] = {}


def start(
    site: Site, reference: str, image: Image | None, described: Container, mounts: Mounts, *, ports_doubt: str = ""
) -> Started:
    """`ports_doubt` says why nothing may rely on the ports that a server is expected to have."""
    first = len(site.walk.needs)
    if reference:
        site.walk.pulled.append(Pulled(reference, described.image_at or described.location, site))
    if image is None:
        site.walk.handed.append(Handed(site.service, described.location, described.variables))
    served = container.start(site, image, described) if image else None
    read = frozenset(need.subject for need in site.walk.needs[first:] if need.kind is Kind.VARIABLE)
    name = image.base if image else reference
    base = base_image(name) if is_known(name) and "$" not in name else None
    exposed = frozenset(int(port.number) for port in (image.exposed if image else ()) if port.number.isdecimal())
    if image is None and base is not None and "/" not in base.name:
        _check_health(site, reference, described)
    if base is None or base.service is None or not _starts_server(base.service, image, described):
        return Started(served, exposed, read)
    tree = described.mount(image.tree if image else Tree())
    variables = {**(image.variables if image else {}), **described.variables}
    for group in base.service.requires:
        own = site.unless("its volume may hold data already, and it then starts without", mounts.may_hold_data)
        _require(own, base, group, variables, described)
    if served is None and not described.host_network and not _moves_ports(site, base, image, described, mounts):
        served = frozenset(base.service.ports)
        _check_ports(site.unless(ports_doubt), base, base.service, described)
    configs = {**proxies.configs_in(site.project, tree), **mounts.configs}
    upstreams = tuple(proxies.wires(configs))
    has_hooks = bool(base.hooks) and (tree.names(base.hooks) or any(base.hooks in path for path in mounts.targets))
    is_configured_so = not has_hooks and not any(map(base.service.argument_moves_ports, _command(image, described)))
    proxies.check_syntax(site.unless("its start may change or replace the file", not is_configured_so), configs)
    return Started(served, exposed | set(base.service.ports), read, upstreams if is_configured_so else (), True)


def _check_health(site: Site, reference: str, described: Container) -> None:
    state = start_from(site.walk, Value(reference), described.location)
    inside = replace(site, in_image=True)
    machine = Machine(described.mount(state.tree), system=state.system)
    fitness.run_probes(
        Call(inside, machine, Environment(state.env, unknown), "/", described.location), described.health or ()
    )


def _command(image: Image | None, described: Container) -> tuple[str, ...]:
    command = described.command or (image.command if image else None)
    return tuple(word for text in command.words for word in text.split()) if command else ()


def _starts_server(service: Service, image: Image | None, described: Container) -> bool:
    words = _command(image, described)
    is_own = described.entrypoint or (image and image.entrypoint)
    return not is_own and (not words or words[0].startswith("-") or words[0] in service.commands)


def _require(
    site: Site, base: BaseImage, group: tuple[str, ...], variables: Mapping[str, Value], described: Container
) -> None:
    given = sorted((name for name in group if name in variables), key=lambda name: variables[name].lost)
    name = given[0] if given else group[0]
    value = variables[name] if given else described.unset(name)
    if not given and value.lost:
        defect = f"the {base.name} image refuses to start without {name}, and nothing here sets it"
        near = meant_as(
            name, (other for other in variables if other.partition("_")[0][:5] == name[:5] and "PASS" in other)
        )
        at = variables[near].trail[-1].location if near and variables[near].trail else described.location
        edits = (
            renaming(site.project, [s for s in variables[near].trail if isinstance(s, Hop)], near, name) if near else ()
        )
        remedy = f"rename {near} to {name}" if near else f"set {' or '.join(group[:3])}"
        value = value._replace(trail=(Loss("runtime-variable-missing", at, defect, remedy, edits, False),))
    site.need_variable(name, value, described.location, Demand.REQUIRED, f"required by the {base.name} image")


def _moves_ports(site: Site, base: BaseImage, image: Image | None, described: Container, mounts: Mounts) -> bool:
    service = base.service
    if service is None or described.unset("PORT").doubt:
        return True
    own = (image.tree.find(path) for path in service.config_paths) if image else ()
    # A folder of the project's own settings is not looked into.
    configs = [file for file in own if file and not file.doubt]
    return (
        any(map(service.variable_moves_ports, (*described.variables, *(image.variables if image else ()))))
        or any(map(service.argument_moves_ports, _command(image, described)))
        or any(map(service.mount_moves_ports, mounts.targets))
        or any(
            not f.origin or f.folder or f.edited or _SETS_A_PORT.search(site.project.text(f.origin)) for f in configs
        )
        or bool(image and re.search(r"(?im)^\s*RUN\b", site.project.text(image.dockerfile)))
    )


def _check_ports(site: Site, base: BaseImage, service: Service, described: Container) -> None:
    ports = [port for port in described.ports if port.number.isdecimal()]
    is_answered = any(int(port.number) in service.ports for port in ports)
    main, server = str(service.ports[0]), paths.name(base.name)
    for port in ports:
        if int(port.number) in service.ports:
            origin = Hop(Stage.ORIGIN, described.location, f"served by {server}")
            arrival = Hop(Stage.CONSUMER, port.location, f"expected by {port.what}")
            site.need(port.number, Kind.PORT, port.location, (origin, arrival))
        elif port.alone or not is_answered:
            defect = f"{port.what} expects port {port.number}, but {server} listens on {main}"
            edit = Substitute(port.location, port.number, main, port.column, Role.PORT)
            site.broken(
                port.number, Kind.PORT, Loss("port-mismatch", port.location, defect, f"use {main}", (edit,), False)
            )
