"""The one place in a file that a substitution means."""

from __future__ import annotations

import re

from pathway.formats.spans import Span, Spans
from pathway.model import paths
from pathway.model.edit import Role, Substitute


def place_of(edit: Substitute, spans: Spans) -> Span | None:
    """None where it has no place, or could have several."""
    if not edit.old or not 0 < edit.at.line < len(spans.starts):
        return None
    if edit.role is Role.NAME:
        definition = spans.defining(edit.old, edit.at.line)
        return definition.name if definition else None
    found = spans.words(edit.old, spans.statement(edit.at.line, edit.old.count("\n")))
    found = [span for span in found if _has_role(edit.role, span, spans)]
    if edit.column is not None:
        start = spans.starts[edit.at.line - 1] + edit.column
        scalars = [spans.of(node) for node in spans.nodes if node.text and spans.of(node).start == start]
        # A column from a rendered template may fit nothing in the template itself.
        found = [span for span in found if span.start == start or any(each.holds(span) for each in scalars)] or found
    if edit.role is Role.PATH and len(found) > 1:
        found = [span for span in found if _is_in_path(span, spans)]
    elif edit.role is Role.TEXT and len(found) > 1 and paths.suffix(edit.old):
        found = [span for span in found if not _is_in_path(span, spans)]  # as in `COPY a.sh /app/a.sh`
    return found[0] if len(found) == 1 else None


def _has_role(role: Role, span: Span, spans: Spans) -> bool:
    if role is Role.PORT and re.match(r":[\d$]", spans.text[span.end : span.end + 2]):
        return False  # the host's side of a mapping
    return role not in (Role.VALUE, Role.PORT) or not spans.is_key(span)


def _is_in_path(span: Span, spans: Spans) -> bool:
    return spans.text[span.start - 1 : span.start] == "/" or spans.text[span.end : span.end + 1] == "/"
