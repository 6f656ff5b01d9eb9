"""What stops `compose up` after Compose has accepted the files."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from datetime import date

from pathway import rules
from pathway.engine import files
from pathway.engine.walk import Site
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import is_known
from pathway.rules.images import base_image
from pathway.stages.runtime.compose_file import ComposeProject
from pathway.stages.runtime.compose_wires import Running


def check(project: ComposeProject, running: Mapping[str, Running]) -> None:
    taken: dict[str, str] = {}
    for name, (site, *_) in running.items():
        service = project.services[name]
        _need_health_checks(site, project, service)
        _need_mounted_files(site, project, service)
        _check_server(site, project, service)
        for port in service["ports"] if not service["profiles"] and project.is_whole else ():
            published = project.value(port).text.rpartition(":")[0]
            if port.text.endswith("/udp"):
                published += "/udp"
            if published[-1:].isalnum() and is_known(published) and taken.setdefault(published, name) != name:
                defect = f"{name} and {taken[published]} both publish port {published}, so the second does not start"
                guess = _started_by_name(site, name) or _started_by_name(site, taken[published])
                loss = Loss("port-mismatch", port.location, defect, "give each its own", guess=guess)
                site.broken(published, Kind.PORT, loss)


def _started_by_name(site: Site, service: str) -> str:
    survey, command = site.walk.survey, re.compile(rf"compose\b.* up\b.* {re.escape(service)}(?![\w-])".encode())
    files = survey.holding((".sh", ".md", ".json", "Makefile", "ustfile", ".yml"), b"compose")
    starting = next((path for path in files if command.search(survey.head(path))), "")
    return starting and f"{starting} starts {service} by itself, so the two may never run together"


def _need_health_checks(site: Site, project: ComposeProject, service: Node) -> None:
    for name, how in service["depends_on"].mapping.items():
        other, own = project.services.get(name), project.images.get(name)
        if other is None or how["condition"].text != "service_healthy" or other["healthcheck"] or not project.is_whole:
            continue
        base = own.system.image if own else base_image(project.text(other["image"])) if other["image"] else None
        # No official image declares a health check.
        if base and "/" not in base.name and not (own and own.health):
            defect = f"it waits for {name} to be healthy, and {name} has no health check"
            site.broken(
                name,
                Kind.RESOURCE,
                Loss("not-startable", how["condition"].location, defect, f"give {name} a healthcheck"),
            )


def _need_mounted_files(site: Site, project: ComposeProject, service: Node) -> None:
    """In place of a missing file Docker mounts an empty folder. One that each user makes is missing on purpose."""
    folder, tree = service["<folder>"].text or project.folder, project.call.tree
    for node in (*service["volumes"], *service["env_file"]):
        written = project.text(node["source"] or node).partition(":")[0]
        path = paths.resolve(folder, written)
        is_file = paths.suffix(path)[1:] in rules.load("wires")["mounted_kinds"].split() and (
            written[:1] == "." or node in list(service["env_file"])
        )
        if not is_file or not is_known(path) or paths.below(paths.CHECKOUT, path) is None or tree.expect(path):
            continue
        found = files.look_for(site.project, tree, folder, written) or files.look_for(
            site.project, tree, paths.CHECKOUT, paths.name(path)
        )
        if found and found.file.origin and not site.project.ignored_by(paths.shown(path)) and found.path != path:
            right = posixpath.relpath(found.path, folder)
            right = right if right.startswith("..") else f"./{right}"
            defect = f"there is no {written} here, so the container gets an empty folder in its place; there is {right}"
            loss = Loss(
                "file-missing",
                node.location,
                defect,
                f"write {right}",
                (Substitute(node.location, written, right, node.column),),
                False,
            )
            site.unless(
                "it may be made from that one", re.search("example|sample|template|dist|default", found.path)
            ).broken(written, Kind.FILE, loss)


def _check_server(site: Site, project: ComposeProject, service: Node) -> None:
    reference = project.text(service["image"])
    for entry in rules.load("wires")["refuses"]:
        if (
            not re.fullmatch(entry["image"], reference.removeprefix("docker.io/"))
            or entry.get("unless") in service["environment"]
            or site.project.day < entry.get("since", date.min)
        ):
            continue
        mounts = [node for node in service["volumes"] if re.search(f":{entry.get('mount', '(?!)')}/?(:|$)", node.text)]
        settings = [
            node
            for name, text in entry.get("variables", {}).items()
            if project.text(node := service["environment"][name]) == text
        ]
        for node in (*mounts, *settings):
            site.broken(
                entry["subject"], Kind.RESOURCE, Loss("not-startable", node.location, entry["why"], entry["remedy"])
            )
