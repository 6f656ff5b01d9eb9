"""A database that Compose starts, and an address that a change points at something which it does not make."""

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
