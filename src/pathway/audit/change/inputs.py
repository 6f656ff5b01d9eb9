"""Terraform's variables and Helm's values that one environment's file sets and another's does not."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pathway.audit.change.settings import lacking
from pathway.audit.change.sides import Change, Doubt
from pathway.audit.environments import is_variant, kind_of, named_in
from pathway.audit.inputs import documents, given_in, keys_of, terraform_inputs
from pathway.audit.texts import Texts
from pathway.model import paths
from pathway.model.location import Location

_SET = re.compile(r"--set\S*[ =]\W?([\w.]+)=")


def _has_no_default(texts: Texts, path: str, key: str) -> bool:
    if path.endswith(".tfvars"):
        given = any(re.search(rf"TF_VAR_{key}\b|-var[ =]\W?{key}=", texts.text(file)) for file in texts.wiring)
        shared = any(
            key in given_in(texts, file) for file in texts.wiring if file.endswith(".tfvars") and not named_in(file)
        )
        return not given and not shared and any(name == key for name, _ in terraform_inputs(texts))
    if any(re.search(rf"--set\S*[ =]\W?{re.escape(key)}=", texts.text(file)) for file in texts.wiring):
        return False
    for chart in map(paths.parent, texts.project.by_name.get("Chart.yaml", ())):
        templates = (file for file in texts.wiring if file.startswith(paths.child(chart, "templates/")))
        uses = [line for file in templates for _, line in texts.lines(file, f".Values.{key}")]
        is_guarded = any(re.search(r"\b(if|with|default|range)\b", line) for line in uses)
        is_switched = key.count(".") and any(
            other.startswith(key.rpartition(".")[0]) and other.endswith(".enabled")
            for root in documents(texts, paths.child(chart, "values.yaml"))
            for other, _ in keys_of(root)
        )
        if (
            uses
            and not is_guarded
            and not is_switched
            and key not in given_in(texts, paths.child(chart, "values.yaml"))
        ):
            return True
    return False


def not_set_by_all(change: Change) -> Iterator[Doubt]:
    """A template insists on a new value, which only some of the chart's callers set."""
    new = change.new
    flags = {path: _SET.findall(new.text(path)) for path in new.wiring}
    for at, line in change.added_lines:
        for key in re.findall(r"\brequired\b.*?\.Values\.([\w.]+)", line):
            in_files = (given_in(new, path) for path in new.wiring if "values" in paths.name(path))
            usual = {each for own in flags.values() if key in own for each in own} - {key}
            if any(key in given for given in in_files):
                continue
            for path, own in flags.items():
                if (shared := usual.intersection(own)) and own.count(key) < min(map(own.count, shared)):
                    defect = f"{at} now insists on {key}, and this sets {min(shared)} but not {key}"
                    yield lacking(key, new.first(path, min(shared)), defect)


def left_out(change: Change) -> Iterator[Doubt]:
    new = change.new
    files = [path for path in new.wiring if is_variant(path) and (path.endswith(".tfvars") or "values" in path)]
    if change.changed(files):
        for path in files:
            twins = [each for each in files if each != path and kind_of(each) == kind_of(path)]
            for twin in twins:
                wanted = given_in(new, twin) - given_in(new, path)
                if not change.is_added(path):
                    was_lacking = given_in(change.old, change.former(twin)) - given_in(change.old, change.former(path))
                    wanted = set() if change.is_added(twin) else wanted - was_lacking
                for key in sorted(key for key in wanted if _has_no_default(new, path, key)):
                    yield lacking(
                        key, Location(path), f"{key} has no default, and {twin} sets it but this file does not"
                    )
    if any(path.endswith(".tf") for path in change.touched):
        known = {name for name, _ in terraform_inputs(change.old)}
        for name, at in terraform_inputs(new):
            given = re.compile(rf"(?m)^\s*{name}\s*=(?!\s*var\.{name}\b)|TF_VAR_{name}\b|-var[ =]\W?{name}=")
            has_files = any(path.endswith(".tfvars") for path in new.wiring)
            if name not in known and has_files and not any(given.search(new.text(path)) for path in new.wiring):
                yield lacking(name, at, f"the new variable {name} has no default, and no file gives it a value")
