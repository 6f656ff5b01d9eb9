"""A job's matrix, reduced to the combinations that could make a difference."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from itertools import product

from pathway.formats.document import Node
from pathway.formats.evaluation import Data
from pathway.model import limits
from pathway.model.edit import Substitute
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import Value, hole, unknown
from pathway.stages.ci.github.scope import Context, Scope, no_such


def combinations(scope: Scope, job: Node) -> list[Context]:
    matrix = job["strategy"]["matrix"]
    axes = {key: list(node) for key, node in matrix.mapping.items() if key not in ("include", "exclude")}
    if matrix.text or matrix["include"].text:
        return [lambda path, at: unknown("matrix." + ".".join(path))]
    if math.prod(map(len, axes.values())) + len(list(matrix["include"])) > limits.MATRIX_JOBS:
        raise InputError(matrix.location, f"this matrix has more than the limit of {limits.MATRIX_JOBS} jobs")
    rows = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    rows = [row for row in rows if not any(_fits(row, entry, axes) for entry in matrix["exclude"])]
    _check_exclusions(scope, matrix["exclude"], axes)
    extra = []
    for entry in matrix["include"]:
        extended = [row for row in rows if axes and _fits(row, entry, axes)]
        for row in extended:
            row.update(entry.mapping)
        extra += [] if extended else [entry.mapping]
    _check_overwritten(scope, matrix["include"], axes, [*rows, *extra])
    # Where an axis is computed, the entries that name its values say what the jobs are.
    computed = {key for key in axes if "${{" in matrix[key].text}
    is_listed = bool(computed) and any(computed <= row.keys() for row in extra)
    rows = ([] if is_listed or (extra and not axes) else rows) + extra
    steps = [step.plain() for step in job["steps"] if "setup" not in step["uses"].text]
    text = json.dumps([steps, *(job[key].plain() for key in ("env", "with", "runs-on", "defaults", "outputs"))])
    distinct = {
        json.dumps({key: node.plain() for key, node in row.items() if f"matrix.{key}" in text}): row for row in rows
    }
    keys = {key.lower() for row in rows for key in row} | {key.lower() for key in axes}
    return [_context(row, keys) for row in distinct.values()]


def _check_overwritten(scope: Scope, include: Node, axes: Mapping[str, object], rows: list[dict[str, Node]]) -> None:
    """An entry that names no axis is added to every job, and so is the next, in its place."""
    if not all(entry.mapping.keys().isdisjoint(axes) for entry in include):
        return  # the others may be defaults for those that name one
    kept = {id(node) for row in rows for node in row.values()}
    for entry in include:
        is_in_a_job = any(id(node) in kept for node in entry.mapping.values())
        if entry.mapping and not is_in_a_job:
            defect, remedy = "a later entry overwrites this one, so no job has it", "make one of its keys an axis"
            loss = Loss("never-started", entry.location, defect, remedy, guess="it may be a leftover")
            scope.wiring.broken("matrix", Kind.RESOURCE, loss)


def _check_exclusions(scope: Scope, exclude: Node, axes: Mapping[str, list[Node]]) -> None:
    """One that names a value of another axis leaves nothing out."""
    listed = {key: [node.text for node in nodes] for key, nodes in axes.items()}
    for key, node in (pair for entry in exclude for pair in entry.mapping.items()):
        other = next((other for other, texts in listed.items() if node.text in texts), key)
        if node.text and node.text not in listed.get(key, ()) and other != key:
            defect, edits = (
                f"this is a value of {other}, so it excludes no job",
                (Substitute(node.heading, f"{key}:", f"{other}:"),),
            )
            loss = Loss(
                "condition-never-true", node.location, defect, f"write {other}", edits, False, guess="that job may pass"
            )
            scope.wiring.broken(key, Kind.RESOURCE, loss)


def _fits(row: dict[str, Node], entry: Node, axes: dict[str, list[Node]]) -> bool:
    return all(row[key].plain() == node.plain() for key, node in entry.mapping.items() if key in axes)


def _context(row: dict[str, Node], keys: set[str]) -> Context:
    def context(path: tuple[str, ...], at: Location) -> Data:
        if path[0].lower() not in keys:
            return no_such("matrix", path[0], keys, at, f"the matrix has no key {path[0]}, so it is empty here")
        node = Node({key.lower(): value for key, value in row.items()}, at)
        for index, key in enumerate(path):
            if "${{" in node.text:
                break
            node = node[key if index else key.lower()]
        if not node:
            return Value("")
        if isinstance(plain := node.plain(), bool):
            return node.true
        if isinstance(plain, dict | list) and "${{" not in str(plain):
            return plain
        text = node.text if isinstance(node.value, str) and "${{" not in node.text else hole("matrix." + ".".join(path))
        return Value(text, (Hop(Stage.ORIGIN, node.location, "set in the matrix"),))

    return context


def check_uploads(scope: Scope, job: Node) -> None:
    """From version 4 on, a name can be uploaded once in a run."""
    matrix = job["strategy"]["matrix"]
    axes = [len(list(node)) for key, node in matrix.mapping.items() if key not in ("include", "exclude")]
    rows = (
        math.prod(axes) - len(list(matrix["exclude"])) * max(axes, default=0) if axes else len(list(matrix["include"]))
    )
    for step in job["steps"] if rows > 1 and not job["if"].text.count("matrix") else ():
        name, major = step["with"]["name"], re.fullmatch(r"actions/upload-artifact@v(\d+)[.\d]*", step["uses"].text)
        if (
            major
            and int(major[1]) >= 4
            and "${{" not in name.text
            and not (step["if"] or step["with"]["overwrite"] or step["with"]["archive"])
        ):
            at, shown = name.location if name else step.location, name.text or "artifact"
            defect = f"every job of this matrix uploads {shown}, and only the first may"
            loss = Loss(
                "artifact-missing", at, defect, "put the matrix's value into the name, and download by `pattern`"
            )
            scope.wiring.broken(shown, Kind.RESOURCE, loss)
