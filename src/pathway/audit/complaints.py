"""What a failed log complains of, and which of the audit's routes that is."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from pathway import rules
from pathway.engine.walk import Walk
from pathway.model import paths
from pathway.model.findings import Route
from pathway.model.need import Kind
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


_IS_AN_ERROR = re.compile(r"(?i)error|fatal|panic|fail|required|missing|exception|\bmust\b|\bset\b|cannot|unable")
_IS_HARMLESS = re.compile(r"(?i)\b(?:warn|warning|info|debug|notice)\b|^\W*(?:set|export|env|run|arg)\s+[-\w]+=")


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


def names_mentioned(lines: Sequence[str], walk: Walk, known: Sequence[Complaint]) -> list[Complaint]:
    """The known complaints, and the project's own variables and lost files that the log's error lines name."""
    variables = {need.subject for need in walk.needs if need.kind is Kind.VARIABLE}
    variables.update(name for handed in walk.handed for name in handed.variables)
    files = {paths.name(need.subject) for need in walk.needs if need.kind is Kind.FILE and losses(need.trail)}
    found = {complaint.subject: complaint for complaint in known}
    first = max(len(lines) - _LAST_LINES, 0)
    rows = [_PREFIX.sub("", COLOUR.sub("", line[:_LONGEST_LINE])).strip() for line in lines[first:]]
    for number, (row, following) in enumerate(zip(rows, [*rows[1:], ""], strict=True), first + 1):
        # A validator puts a field's name on a line of its own, above what is wrong with it.
        if row.isidentifier() and "required" in following.lower():
            own = sorted(name for name in variables if f"_{name}".endswith(f"_{row.upper()}"))
            name = row.upper() if row.upper() in own or not own else own[0]
            found.setdefault(name, Complaint("variable", name, number))
        elif _IS_AN_ERROR.search(row) and not _IS_HARMLESS.search(row):
            for word in re.findall(r"[\w.-]*\w", row):
                is_asked_for = re.search(rf"\b[Ss]et {re.escape(word)}\b", row)
                if "_" in word and word.isupper() and (word in variables or is_asked_for):
                    found.setdefault(word, Complaint("variable", word, number))
                elif "." in word and word in files and not any(each.endswith(word) for each in found):
                    found[word] = Complaint("file", word, number)
    return list(found.values())[-_MOST:]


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
