"""Writing today's findings into pathway.yaml, so that only new ones fail."""

from __future__ import annotations

import glob
import json
import re

from pathway.audit.baseline import identities
from pathway.audit.config import NAME
from pathway.audit.run import Audit
from pathway.formats import document
from pathway.model.errors import PathwayError
from pathway.model.masking import MASK, printable

_REASON = "accepted as it stood"


def entries(audit: Audit) -> list[str]:
    def pattern(text: str) -> str:
        """A value in it is not written down."""
        return json.dumps("*".join(map(glob.escape, re.split(rf"{re.escape(MASK)}|<[\w.-]+>", printable(text)))))

    keys = (key for defect in (*audit.defects, *audit.suspects) for key in identities(defect, {}))
    lines = (
        f"- {{rule: {rule}, path: {pattern(path)}, subject: {pattern(subject)}, reason: {_REASON}}}"
        for rule, path, subject in keys
    )
    return list(dict.fromkeys(lines))


def with_entries(text: str, lines: list[str]) -> str:
    """The file's text with these under `ignore`. Every other line stays as it is."""
    root, ending = document.parse(text.removeprefix("\ufeff"), NAME), "\r\n" if "\r\n" in text else "\n"
    rows = text.splitlines(keepends=True) or [f"version: 1{ending}"]
    rows[-1] = rows[-1].rstrip("\r\n") + ending
    heading = next(
        (i for i, row in enumerate(rows) if re.fullmatch(r"""\ufeff?["']?ignore["']? *: *(#.*)?\s*""", row)), None
    )
    if heading is None:
        heading, rows = len(rows), [*rows, f"ignore:{ending}"]
    first = next((row for row in rows[heading + 1 :] if row.strip() and not row.lstrip().startswith("#")), "")
    margin = first[: len(first) - len(first.lstrip())] if first.lstrip().startswith("-") else "  "
    edited = "".join([*rows[: heading + 1], *(margin + line + ending for line in lines), *rows[heading + 1 :]])
    try:
        after = document.parse(edited.removeprefix("\ufeff"), NAME)
    except PathwayError:
        after = root
    if len(list(after["ignore"])) != len(list(root["ignore"])) + len(lines):
        raise PathwayError(
            f"{NAME} is not written as plain blocks, so nothing was added. Put `ignore:` on a line of its own."
        )
    return edited
