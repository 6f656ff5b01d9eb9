"""Writing today's findings into pathway.yaml, so that only new ones fail."""

from __future__ import annotations

import glob
import json
import re

from pathway.audit.config import NAME
from pathway.audit.result import Audit
from pathway.formats import document
from pathway.model.errors import PathwayError
from pathway.model.masking import MASK, printable
from pathway.model.trail import losses

_NOT_PLAIN = f"Nothing was added to {NAME}. It has to be one plain block, with any `ignore:` on a line of its own."
_REASON = "accepted as it stood"


def _pattern(text: str) -> str:
    """A value in it is not written down."""
    return json.dumps("*".join(map(glob.escape, re.split(rf"{re.escape(MASK)}|<[\w.-]+>", printable(text)))))


def entries(audit: Audit) -> list[str]:
    lines = []
    for route in (route for route in audit.routes if route.is_lost):
        for loss in losses(route.trail):
            fields = [
                f"rule: {loss.rule}",
                f"path: {_pattern(loss.location.path)}",
                f"subject: {_pattern(route.subject)}",
            ]
            # A file has one subject, however many things it is refused for.
            is_refusal = loss.rule == "file-refused"
            fields.append(f"saying: {_pattern(loss.defect)}" if is_refusal else f"service: {json.dumps(route.service)}")
            lines.append(f"- {{{', '.join(fields)}, reason: {_REASON}}}")
    return list(dict.fromkeys(lines))


def _parsed(text: str) -> document.Node:
    return document.parse(text.encode(errors="surrogateescape").decode("utf-8-sig", "replace"), NAME)


def with_entries(text: str, lines: list[str]) -> str:
    """The file's text with these under `ignore`. Every other line stays as it is."""
    root, ending = _parsed(text), "\r\n" if "\r\n" in text else "\n"
    rows = text.splitlines(keepends=True) or [f"version: 1{ending}"]
    rows[-1] = rows[-1].rstrip("\r\n") + ending
    rows = [re.sub(r"^ignore: *\[\]", "ignore:", row) for row in rows]
    heading = next(
        (i for i, row in enumerate(rows) if re.fullmatch(r"""\ufeff?["']?ignore["']? *: *(#.*)?\s*""", row)), None
    )
    if heading is None and "ignore" in root:
        raise PathwayError(_NOT_PLAIN)
    if heading is None:
        heading, rows = len(rows), [*rows, f"ignore:{ending}"]
    first = next((row for row in rows[heading + 1 :] if row.strip() and not row.lstrip().startswith("#")), "")
    margin = first[: len(first) - len(first.lstrip())] if first.lstrip().startswith("-") else "  "
    edited = "".join([*rows[: heading + 1], *(margin + line + ending for line in lines), *rows[heading + 1 :]])
    try:
        after = _parsed(edited)
    except PathwayError:
        after = root
    if len(list(after["ignore"])) != len(list(root["ignore"])) + len(lines):
        raise PathwayError(_NOT_PLAIN)
    return edited
