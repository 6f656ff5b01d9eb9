"""Services, jobs, scripts and other names that a change removes, and that some wiring still uses."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from pathway import rules
from pathway.audit.change.sides import Change, Doubt
from pathway.audit.inputs import documents, keys_of
from pathway.audit.texts import Texts
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss

Name = tuple[str, str]  # a table of rules/mentions.toml, and the name
_RESOURCES = {"Service": "service", "Secret": "resource", "ConfigMap": "resource", "PersistentVolumeClaim": "resource"}
_RESOURCES |= dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job"), "workload")
_RESOURCES["ServiceAccount"] = "account"
_OF_ONE_FILE = ("job", "containerPort")
_MAY_BE_MADE_OUTSIDE = ("resource", "account", "key", "value")  # a change may well move these out of the project


def _in_document(root: Node, path: str) -> Iterator[Name]:
    if paths.name(path) == "package.json":
        yield from (("script", name) for name in root["scripts"].mapping)
        yield "package", root["name"].text
    elif paths.name(path) == "values.yaml":
        yield from (("value", key) for key, _ in keys_of(root))
    for name, service in root["services"].mapping.items():
        if service["image"] or service["build"] or service["extends"]:
            aliases = (alias for network in service["networks"].mapping.values() for alias in network["aliases"].texts)
            yield from (("service", each) for each in (name, service["hostname"].text, *aliases))
            yield from ((kind, service["container_name"].text) for kind in ("service", "container"))
    yield from (("job", name) for name in (root if "gitlab-ci" in path else root["jobs"]).mapping)
    if kind := _RESOURCES.get(root["kind"].text):
        yield kind, root["metadata"]["name"].text
        yield from (("key", key) for table in ("data", "stringData") for key in root[table].mapping)
    for generator in (*root["secretGenerator"], *root["configMapGenerator"]):
        yield "resource", generator["name"].text
        yield from (("key", text.partition("=")[0]) for text in generator["literals"].texts)


def _defined(texts: Texts, path: str) -> set[Name]:
    found = {name for root in documents(texts, path) for name in _in_document(root, path)}
    for kind, table in rules.load("mentions").items():
        if any(fnmatchcase(path, files) for files in table.get("files", ())):
            found |= {(kind, name) for text in table["defined"] for name in re.findall(text, texts.text(path) + "\n")}
    return {(kind, name) for kind, name in found if name and not set(name) & set("${")}


def _mentions(texts: Texts, files: list[str], kind: str, name: str, key: str = "mentioned") -> Iterator[Location]:
    table = rules.load("mentions")[kind]
    written = [text.replace("§", re.escape(name)) for text in table.get(key, ())]
    for path in files if written else ():
        shadow = table.get("shadowed", "").replace("§", re.escape(name))
        if name not in texts.raw(path) or (shadow and re.search(shadow, texts.text(path))):
            continue
        found = [at for at, line in texts.lines(path, name) if any(re.search(each, line) for each in written)]
        if across := table.get("across_lines", "").replace("§", re.escape(name)):
            ends = (each.end() for each in re.finditer(across, texts.text(path), re.MULTILINE))
            found += [Location(path, texts.text(path).count("\n", 0, end) + 1) for end in ends]
        yield from found[:1]


def still_used(change: Change) -> Iterator[Doubt]:
    old, new = change.old, change.new
    for former in old.wiring:
        path = change.renames.get(former, former)
        if path not in change.touched and former not in change.removed:
            continue
        before, after = _defined(old, former), _defined(new, path)
        for kind, name in sorted(before - after):
            if kind in _MAY_BE_MADE_OUTSIDE and not any(other == kind for other, _ in after - before):
                continue
            added = sorted(other for each, other in after - before if each == kind)
            if kind == "service" and len(added) == 1:
                yield from _not_renamed(change, name, added[0])
            for at in _left_over(change, path, kind, name):
                defect = f"this change removes the {kind} {name} from {former}, and this line still names it"
                remedy = f"write {added[0]}, if that is its new name" if len(added) == 1 else "correct the line"
                yield Doubt(name, Kind.RESOURCE, Loss("still-mentioned", at, defect, remedy))


def _not_renamed(change: Change, former: str, name: str) -> Iterator[Doubt]:
    """What calls a service now uses its new name, and another descriptor still runs it under the old one."""
    new = change.new
    callers = [*_mentions(new, change.changed(new.code), "service", name, "in_code")]
    callers += _mentions(new, [path for path in change.changed(new.wiring) if path.endswith(".conf")], "service", name)
    naming = [file for file in new.wiring if former in new.raw(file)]
    if callers and not any(_mentions(new, naming, "service", former)):
        for file in (file for file in naming if ("service", former) in _defined(new, file)):
            if ("service", name) not in _defined(new, file):
                defect = f"{callers[0]} now calls {name}, and this still runs that service as {former}"
                yield Doubt(
                    former, Kind.RESOURCE, Loss("still-mentioned", new.first(file, former), defect, f"write {name}")
                )


def _shared(first: str, second: str) -> int:
    """How many folders two files lie in together."""
    return len(set(paths.ancestors(paths.parent(first))) & set(paths.ancestors(paths.parent(second))))


def _left_over(change: Change, path: str, kind: str, name: str) -> Iterator[Location]:
    new = change.new
    naming = [file for file in new.wiring if name in new.raw(file)]
    if kind in ("service", "port") and "compose" in path:  # a chart makes its own, under names that it computes
        charts = [paths.parent(chart) for chart in new.project.by_name.get("Chart.yaml", ()) if "/" in chart]
        naming = [file for file in naming if not any(paths.below(chart, file) for chart in charts)]
    others = [file for file in naming if (kind, name) in _defined(new, file)]
    if kind in _OF_ONE_FILE or others:
        # Another file still gives the name, so only this file's own uses are surely left without it.
        is_apart = kind in _OF_ONE_FILE or (kind == "service" and not any(file in change.touched for file in others))
        is_layered = kind == "service" and any(len(paths.name(file)) < len(paths.name(path)) for file in others)
        yield from _mentions(new, [path], kind, name) if is_apart and not is_layered else ()
        nearer = [file for file in naming if all(_shared(file, path) > _shared(file, other) for other in others)]
        yield from _mentions(new, nearer, kind, name) if kind not in _OF_ONE_FILE else ()
        return
    yield from _mentions(new, naming, kind, name)
    yield from _mentions(new, new.code, kind, name, "in_code")
