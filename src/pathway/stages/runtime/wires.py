"""Wires between services: an address has to name a peer that the caller reaches, on a port that the peer serves."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from pathway import rules
from pathway.engine.walk import Site
from pathway.formats.source import is_loopback
from pathway.model.edit import Role, Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.resemblance import closest
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import Value
from pathway.stages.runtime import addresses
from pathway.stages.runtime.addresses import Address

T = TypeVar("T")


class Peer(NamedTuple):
    """A Compose service or a Kubernetes Service, as one caller sees it."""

    name: str
    location: Location
    hosts: frozenset[str]
    ports: frozenset[int]  # those that it serves or declares
    has_no_other_port: bool = False
    published: Mapping[int, int] = {}  # each port of the host machine, with the one that it leads to
    is_reachable: bool = True
    is_awaited: bool = False  # the caller says that it depends on it
    former_names: frozenset[str] = frozenset()


class Wire(NamedTuple):
    address: Address
    location: Location
    holder: str  # the variable or the directive
    is_used: bool = False  # the process is seen to read it
    stops_start: bool = False  # the process does not start unless the name resolves


def in_variables(
    variables: Mapping[str, Value], read: set[str], line_at: Callable[[Location], str], *, shared_too: bool
) -> Iterator[Wire]:
    """A file that many containers share holds addresses for the others too."""
    for name, value in variables.items():
        is_composed = "://" in value.text and not value.known  # a part of it may be lacking, but not its host
        if not value.trail or not (is_composed or (value.present and (value.meant or shared_too or name in read))):
            continue
        port = variables.get(addresses.port_variable(name), Value("")).text
        for address in addresses.in_setting(name, value.text, port):
            # A value that is put together from others has their trails first.
            places = [step.location for step in value.trail]
            yield Wire(
                address, next((at for at in places if address.host in line_at(at)), places[0]), name, name in read
            )


def stem(host: str) -> str:
    return re.sub(r"^my[-_]?(?!sql)|[-_](service|svc)$", "", host)


class Directory(Generic[T]):
    """A project's services by name and by port, so that no caller has to go through them all."""

    def __init__(self, services: Iterable[tuple[T, Collection[str], Iterable[int]]]) -> None:
        self._services: list[T] = []
        self._listed: dict[str | int, list[int]] = {}
        for service, names, ports in services:
            keys: list[str | int] = [*names, *map(stem, names), *ports]
            for key in keys:
                self._listed.setdefault(key, []).append(len(self._services))
            self._services.append(service)
        self.names = [key for key in self._listed if isinstance(key, str)]

    def under(self, *keys: str | int) -> list[T]:
        found = {index for key in keys for index in self._listed.get(key, ())}
        return [self._services[index] for index in sorted(found)]


@dataclass
class Network(Generic[T]):
    """What one caller can see."""

    site: Site
    directory: Directory[T]
    see: Callable[[T], Peer]
    named: set[str]  # the hosts that addresses name; a peer among them is not what a stray address meant
    elsewhere: Callable[[str], str]  # why a name that no peer has may resolve all the same
    own_ports: frozenset[int] | None  # what loopback has; None where it is shared with other containers
    awaited: Collection[str] = ()  # the peers that it depends on, some of which it may know by an alias

    def _peers(self, *keys: str | int) -> Iterator[Peer]:
        """Those that may have one of these names or ports."""
        return map(self.see, self.directory.under(*keys, *self.awaited))

    def check(self, wire: Wire) -> None:
        host = wire.address.host
        if is_loopback(host):
            self._check_loopback(wire)
        elif found := [peer for peer in self._peers(host, host.partition(".")[0]) if host in peer.hosts]:
            self._check_peers(wire, found)
        elif "." not in host:
            self._check_stranger(wire)

    def _broken(self, wire: Wire, defect: str, remedy: str, right: str = "", doubt: str = "") -> None:
        host, at = wire.address.host, wire.location
        edits = (Substitute(at, host, right, role=Role.VALUE),) if right else ()
        loss = Loss("host-unreachable", at, defect, remedy, edits, False)
        self.site.unless(doubt).broken(host, Kind.RESOURCE, loss)

    def _check_peers(self, wire: Wire, found: list[Peer]) -> None:
        host, port, at, peer = wire.address.host, wire.address.port, wire.location, found[0]
        if not any(each.is_reachable for each in found):
            doubt = "" if wire.is_used or peer.is_awaited else "nothing shows that it connects there"
            defect = f"{wire.holder} names {host}, which shares no network with this service"
            self._broken(wire, defect, "put both on one network", doubt=doubt or self.elsewhere(""))
        elif port is None or any(port in each.ports for each in found):
            trail = (Hop(Stage.ORIGIN, peer.location, "is defined"), Hop(Stage.CONSUMER, at, f"named by {wire.holder}"))
            self.site.need(host, Kind.RESOURCE, at, trail)
        elif port in peer.published or all(each.has_no_other_port and each.ports for each in found):
            served = str(peer.published.get(port) or " or ".join(map(str, sorted(peer.ports))))
            defect = f"{wire.holder} calls {host} on port {port}, but it serves {served} ({peer.location})"
            site = self.site.unless(
                "the address leaves its port to the client",
                str(port) not in self.site.project.line(at) and not wire.is_used and bool(wire.address.scheme),
            )
            site.broken(str(port), Kind.PORT, Loss("port-mismatch", at, defect, f"use port {served}"))

    def _usual_port(self, wire: Wire) -> int | None:
        """The port that it names, or the one of the server that its variable is named after."""
        words = (rules.load("wires")["schemes"].get(word) for word in wire.holder.lower().split("_"))
        return wire.address.port or next(filter(None, words), None)

    def _is_for_a_server(self, wire: Wire) -> bool:
        """A database or a queue, which no browser calls and whose port says what it is."""
        port = self._usual_port(wire)
        return not wire.address.is_web and port not in (80, 443) and port in rules.load("wires")["schemes"].values()

    def _check_loopback(self, wire: Wire) -> None:
        port = self._usual_port(wire)
        if self.own_ports is None or port in self.own_ports or not (wire.stops_start or self._is_for_a_server(wire)):
            return
        if port and (
            peer := next((each for each in self._peers(port) if port in each.ports and each.is_reachable), None)
        ):
            defect = (
                f"{wire.holder} names {wire.address.host}, which is the container itself; {peer.name} has that port"
            )
            self._broken(wire, defect, f"write {peer.name} in place of {wire.address.host}", peer.name)

    def _meant(self, wire: Wire) -> str | None:
        """The peer that an unknown name evidently stands for."""
        host, port = wire.address.host, self._usual_port(wire)
        alike = list(self._peers(host, stem(host), closest(host, self.directory.names) or host))
        if near := closest(host, (name for peer in alike for name in peer.hosts)):
            return near
        for peer in alike:
            if host in peer.former_names or ((port is None or port in peer.ports) and stem(host) == stem(peer.name)):
                return peer.name
        is_for_a_server = self._is_for_a_server(wire)
        for peer in self._peers(port) if port and is_for_a_server else self._peers():
            is_unnamed = peer.is_reachable and not peer.hosts & self.named
            if is_unnamed and port in peer.ports and (is_for_a_server or (peer.is_awaited and port not in (80, 443))):
                return peer.name
        return None

    def _check_stranger(self, wire: Wire) -> None:
        host, meant = wire.address.host, self._meant(wire)
        if meant or wire.stops_start:
            defect = f"{wire.holder} names the host {host}, and no service has that name"
            remedy = f"write {meant}" if meant else "add the service, or correct the name"
            self._broken(wire, defect, remedy, meant or "", self.elsewhere(host))
        elif wire.address.port:
            reason = f"the host that {wire.holder} names is no service here; it may be elsewhere, or never be called"
            self.site.need(wire.holder, Kind.RESOURCE, wire.location, (), reason)
