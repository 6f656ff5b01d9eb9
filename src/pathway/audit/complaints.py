"""What a failed log complains of, and which of the audit's routes that is."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from pathway import rules
from pathway.model import paths
from pathway.model.findings import Route
from pathway.model.trail import losses
from pathway.rules import failures
from pathway.rules.failures import Known

COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_LONGEST_LINE = 1000
_MOST = 20
_LAST_LINES = 300
_PREFIX = re.compile(r"^(?:\d{4}-\S+Z )?(?:#\d+ \d+\.\d+ |[\w.-]+ +\| )?")  # of a CI runner, BuildKit or Compose
# One quick test spares most lines all the others.
_SOUNDS_BAD = re.compile(
    r"(?i)not|no such|no module|missing|required|undefined|error|fail|refused|denied|unbound|empty|must|unable|"
    r"invalid|n't|EAI_|ENOENT|unknownhost|bad address|set the|nil pointer"
)


class Complaint(NamedTuple):
    kind: str  # a table of rules/complaints.toml
    subject: str
    line: int

    def is_about(self, route: Route) -> bool:
        """A log names a file by its place in the image, and the audit as the pipeline wrote it."""
        if self.kind == "host":
            return any(re.search(rf"\b{re.escape(self.subject)}\b", loss.defect) for loss in losses(route.trail))
        if self.kind not in ("file", "program"):
            return route.subject == self.subject or route.subject.endswith(("/" + self.subject, "." + self.subject))
        name, other = (paths.name(text.rstrip("/")) for text in (self.subject, route.subject))
        # An import may leave the file's ending out, or have dots for its slashes.
        return name == other or other.rpartition(".")[0] in (name, name.rpartition(".")[2])


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    return [(kind, re.compile(text)) for kind, texts in rules.load("complaints").items() for text in texts]


def known_error(lines: Sequence[str]) -> Known | None:
    """Of the errors in rules/failures.toml, the one that the end of a log shows. Its position counts from the start."""
    skipped = max(len(lines) - _LAST_LINES, 0)
    known = failures.recognise([COLOUR.sub("", _PREFIX.sub("", line)) for line in lines[skipped:]])
    return known and known._replace(position=known.position + skipped)


def complaints(lines: Iterable[str]) -> list[Complaint]:
    found: dict[str, Complaint] = {}
    for number, raw in enumerate(lines, 1):
        line = COLOUR.sub("", raw[:_LONGEST_LINE])
        for kind, pattern in _patterns() if _SOUNDS_BAD.search(line) else ():
            for subject in (match[1].rstrip(".") for match in pattern.finditer(line)):
                if subject.strip("/"):
                    found.setdefault(subject, Complaint(kind, subject, number))
    # A long log's last complaints are the ones that ended it.
    return list(found.values())[-_MOST:]
