"""Text that is written once and used in several places: YAML's anchors, and Terraform's locals and variables."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pathway.formats.spans import Span, Spans
from pathway.model import limits, paths
from pathway.project.files import Project

if TYPE_CHECKING:
    from pathway.stages.terraform.module import Block


def is_shared(project: Project, spans: Spans, place: Span) -> bool:
    if spans.grammar == "hcl":
        return _is_used_twice(project, spans, place, 0)
    before = spans.text[spans.starts[spans.line_of(place) - 1] : place.start]
    if given := re.search(r"""(?:TF_VAR_|-var[ =]["']?)([\w-]+)[=:] *["']?$""", before):
        return _has_two_uses(project, None, f"var.{given[1]}", 0)
    return _is_aliased(spans, place)


def _is_aliased(spans: Spans, place: Span) -> bool:
    around = [node for node in spans.nodes if spans.of(node).holds(place)]
    # Compose's x- keys and GitLab's hidden jobs are there only to be aliased.
    is_template = any(node.key is not None and node.key.text.startswith(("x-", ".")) for node in around)
    for node in around:
        if anchor := re.match(r"&([^\s,\[\]{}]+)", spans.text[slice(*spans.of(node))]):
            aliases = spans.words(f"*{anchor[1]}")
            if len(aliases) > 1 or (aliases and (not is_template or _is_aliased(spans, aliases[0]))):
                return True
    return False


def _is_used_twice(project: Project, spans: Spans, place: Span, depth: int) -> bool:
    """A value with one use goes on through that use, which may itself be a local or a module's argument."""
    from pathway.stages.terraform.module import parse

    offset = len(spans.text[: place.start].encode())
    named = _name_at(parse(spans.text, spans.path), offset, project)
    return named is not None and _has_two_uses(project, *named, depth)


def _has_two_uses(project: Project, folder: str | None, reference: str, depth: int) -> bool:
    files = (path for path in project.modes if path.endswith((".tf", ".tofu")) and folder in (None, paths.parent(path)))
    uses = [
        (other, use)
        for other in (Spans(project.text(path), path) for path in files)
        for use in other.words(reference)
        if other.text[use.end : use.end + 1] != "-"
    ]
    return len(uses) > 1 or depth > limits.NESTING or any(_is_used_twice(project, *use, depth + 1) for use in uses)


def _name_at(root: Block, offset: int, project: Project) -> tuple[str | None, str] | None:
    """How others refer to the value at this byte, and in which folder they are; None for any folder."""
    from pathway.formats import syntax

    folder = paths.parent(root.path)
    block = next((each for each in root.blocks if each.node.start_byte <= offset < each.node.end_byte), root)
    name = next((name for name, node in block.attributes.items() if offset < node.end_byte), "")
    if block is root:
        is_beside = any(each.endswith((".tf", ".tofu")) for each in project.folders[folder])
        return folder if is_beside else None, f"var.{name}"
    match block.labels:
        case ("locals",):
            return folder, f"local.{name}"
        case ("variable", variable) if name == "default":
            return folder, f"var.{variable}"
        case ("module", _):
            return paths.relative_to(folder, syntax.text(block.attributes.get("source")).strip('"')), f"var.{name}"
        case ("output", output):
            return None, f".{output}"
    return None
