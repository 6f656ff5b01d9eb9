"""Compose services that a change leaves at odds with each other, where no start shows it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pathway.audit import supply
from pathway.audit.change.sides import Change, Doubt
from pathway.engine.walk import Walk
from pathway.formats.document import Node
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.stages.runtime.compose_file import names_in

_ADDRESS = re.compile(r"(?:postgres|mysql|mariadb)[\w+]*://(?:[^@/]*@)?([\w-]+)(?::\d+)?/([\w-]+)$")
_NAMES_ITS_DATABASE = ("POSTGRES_DB", "MYSQL_DATABASE", "MARIADB_DATABASE")
_ALWAYS_THERE = ("postgres", "mysql")


def _environment(service: Node) -> dict[str, tuple[str, Location]]:
    listed = {
        item.text.partition("=")[0]: (item.text.partition("=")[2], item.location) for item in service["environment"]
    }
    return listed | {name: (node.text, node.location) for name, node in service["environment"].mapping.items()}


def _mismatches(walk: Walk) -> Iterator[tuple[str, Location, str, str]]:
    for _, _, root in supply.compose_files(walk):
        for service in root["services"].mapping.values():
            for holder, (text, at) in _environment(service).items():
                found = _ADDRESS.search(text)
                if not found or found[2] in _ALWAYS_THERE:
                    continue
                server = root["services"][found[1]]
                has_scripts = server["build"] or any("initdb" in text for text in server["volumes"].texts)
                for key, (made, _) in _environment(server).items():
                    if (
                        key in _NAMES_ITS_DATABASE
                        and made not in ("", found[2])
                        and "$" not in made
                        and not has_scripts
                    ):
                        yield holder, at, found[1], key


def other_database(change: Change) -> Iterator[Doubt]:
    """A program may make its own database, so it counts only where the base has no such difference."""
    if not any(_mismatches(change.before.walk)):
        for holder, at, server, key in _mismatches(change.after.walk):
            defect = f"{holder} names another database than the one that {server} makes, by {key}"
            yield Doubt(holder, Kind.RESOURCE, Loss("half-added", at, defect, "use one name for both"))


def _other_ports(walk: Walk) -> dict[tuple[str, str], Location]:
    found = {}
    for _, path, root in supply.compose_files(walk):
        for name, service in root["services"].mapping.items():
            port, _ = _environment(service).get("PORT", ("", None))
            inner = [text.rpartition(":")[2].partition("/")[0] for text in service["ports"].texts]
            if port.isdecimal() and len(inner) == 1 and inner[0].isdecimal() and inner != [port]:
                found[path, name] = service["ports"].heading
    return found


def other_port(change: Change) -> Iterator[Doubt]:
    """A proxy in the image may answer in its place, so it counts only where the base has no such difference."""
    known = {name for _, name in _other_ports(change.before.walk)}
    for (_, name), at in _other_ports(change.after.walk).items():
        if name not in known:
            defect = f"{name} publishes another port than the one that its PORT names"
            yield Doubt("PORT", Kind.PORT, Loss("half-added", at, defect, "use one number for both"))


def _networks(service: Node) -> set[str]:
    return set(names_in(service["networks"]) or ["default"])


def cut_off(change: Change) -> Iterator[Doubt]:
    """A new worker shares no network with anything that the other service of its image waits for."""
    known = {name for _, _, root in supply.compose_files(change.before.walk) for name in root["services"].mapping}
    for pipeline, path, root in supply.compose_files(change.after.walk):
        services = root["services"].mapping if pipeline == path else {}
        for name, new in services.items():
            if name in known or not new["image"].text or new["network_mode"]:
                continue
            alike = (each for key, each in services.items() if key in known and each["image"].text == new["image"].text)
            needed = [key for each in alike for key in names_in(each["depends_on"]) if key in services and key != name]
            if needed and not any(_networks(new) & _networks(services[key]) for key in needed):
                defect = f"{name} is new, and shares no network with {needed[0]}, which its image needs elsewhere"
                yield Doubt(name, Kind.RESOURCE, Loss("half-added", new.heading, defect, "put both on one network"))
