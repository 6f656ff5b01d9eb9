"""The names, networks and ports by which Compose services reach each other."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from pathway.engine.products import Container
from pathway.engine.walk import Site
from pathway.formats.document import Node
from pathway.model.value import is_known
from pathway.stages.runtime import wires
from pathway.stages.runtime.compose_file import ComposeProject, awaited_by, names_in
from pathway.stages.runtime.service_images import Started

_OWN_RESOLUTION = ("network_mode", "external_links", "dns", "dns_search")


class Running(NamedTuple):
    site: Site
    described: Container
    started: Started


def _networks(service: Node) -> set[str]:
    return set(names_in(service["networks"]) or ["default"])


def _peer(project: ComposeProject, name: str, running: Mapping[str, Running]) -> wires.Peer:
    service = project.services[name]
    aliases = [alias for network in service["networks"].mapping.values() for alias in network["aliases"]]
    hosts = {name, *map(project.text, (service["container_name"], service["hostname"], *aliases))}
    pairs = [
        [project.text(port["published"]), project.text(port["target"])]
        if port.mapping
        else ["", *project.text(port).partition("/")[0].split(":")][-2:]
        for port in (*service["ports"], *service["expose"])
    ]
    started = running[name].started if name in running else Started()
    # Another service may listen inside this one's network.
    is_shared = name in project.joined
    served = None if is_shared or not all(inner.isdecimal() for _, inner in pairs) else started.served
    return wires.Peer(
        name,
        service.heading,
        frozenset(host.lower() for host in hosts if host),
        frozenset(int(inner) for _, inner in pairs if inner.isdecimal()) | (served or started.exposed),
        served is not None,
        {int(outer): int(inner) for outer, inner in pairs if outer.isdecimal() and inner.isdecimal() and not is_shared},
    )


def _seen_by(project: ComposeProject, caller: Node, peer: wires.Peer) -> wires.Peer:
    service = project.services[peer.name]
    links = (link.partition(":") for link in caller["links"].texts)
    return peer._replace(
        hosts=peer.hosts | {alias.lower() for name, _, alias in links if name == peer.name and alias},
        is_reachable=bool(_networks(service) & _networks(caller) or service["network_mode"] or caller["network_mode"]),
        is_awaited=peer.name in awaited_by(caller),
    )


def _elsewhere(project: ComposeProject, caller: Node, peers: Mapping[str, wires.Peer], host: str) -> str:
    if not project.is_whole or not all(is_known(name) for peer in peers.values() for name in peer.hosts):
        return "not every service's name is known"
    if any(key in caller for key in _OWN_RESOLUTION) or _networks(caller) & project.shared["networks"]:
        return "it is on a network that reaches beyond these files"
    survey = project.call.site.walk.survey
    defines = re.compile(
        rf"(?m)^ +(?:{re.escape(host)}: *(?:#.*|&\S+)?|container_name: {re.escape(host)})\r?$".encode()
    )
    others = (path for path in survey.holding((".yml", ".yaml"), b"services:") if path not in project.origins)
    return next((f"{path} has such a service" for path in others if host and defines.search(survey.head(path))), "")


def check(project: ComposeProject, running: Mapping[str, Running]) -> None:
    peers = {name: _peer(project, name, running) for name in (project.services if running else ())}
    directory = wires.Directory((peer, peer.hosts | {peer.name}, peer.ports) for peer in peers.values())
    for name, (site, described, started) in running.items():
        caller = project.services[name]
        variables = {
            key: value.saying(project.defaults.get(value.trail[-1].location, value.text)) if value.trail else value
            for key, value in described.variables.items()
        }
        found = [
            *wires.in_variables(variables, set(started.read), site.project.line, shared_too=False),
            *started.upstreams,
        ]
        fixed = {re.split("[:=]", text)[0] for text in names_in(caller["extra_hosts"])}
        if not found:
            continue
        network = wires.Network(
            site.shipping(running=True),
            directory,
            partial(_seen_by, project, caller),
            {wire.address.host for wire in found} | {name},
            partial(_elsewhere, project, caller, peers),
            None if caller["network_mode"] or name in project.joined else peers[name].ports,
            [link.partition(":")[0] for link in awaited_by(caller)],
        )
        for wire in found:
            # A replica is known as project-service-1.
            if wire.address.host not in fixed and not re.search(r"[-_]\d+$", wire.address.host):
                network.check(wire)
