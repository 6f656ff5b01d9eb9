"""Making edits in one file's text. Only the lines concerned change."""

from __future__ import annotations

from collections.abc import Iterable

from pathway.fix.yaml_entries import add_entry
from pathway.formats.places import place_of
from pathway.formats.spans import Span, Spans
from pathway.model.edit import AddEntry, DeleteLine, Edit, InsertLine, Rewrite, Substitute, UnixLineEnds
from pathway.model.errors import InputError

_BOM = "\ufeff"


class Inapplicable(Exception):
    """The file is not written in a way for which the edit is certain."""

    def __init__(self, edit: Edit) -> None:
        self.edit = edit


def edited(content: bytes, edits: Iterable[Edit]) -> bytes:
    original = content.decode(errors="surrogateescape")
    text = original.removeprefix(_BOM)
    newline = "\r\n" if "\r\n" in text else "\n"
    unique = list(dict.fromkeys(edits))
    spans = Spans(text, unique[0].at.path if unique else "")
    line_end, text = "\n" if spans.text == text else "\r", spans.text
    pieces = _pieces(spans, [edit for edit in unique if isinstance(edit, Substitute)])

    def bottom_up(edit: Edit) -> tuple[float, int, int]:
        """Later places go first, so that earlier ones keep their numbers."""
        if isinstance(edit, Substitute):
            return spans.line_of(pieces[edit][0]), sum(pieces[edit][0]), -unique.index(edit)
        if isinstance(edit, InsertLine):
            return edit.at.line or float("inf"), -2, unique.index(edit) * (1 if edit.at.line else -1)
        return 0 if isinstance(edit, UnixLineEnds) else edit.at.line, -1, -unique.index(edit)

    for edit in sorted(unique, key=bottom_up, reverse=True):
        if isinstance(edit, Substitute):
            (start, end), new = pieces[edit]
            text = text[:start] + new + text[end:]
            continue
        try:
            changed = _apply(text, edit, newline, spans.text)
        except InputError as error:
            raise Inapplicable(edit) from error
        if changed is None:
            raise Inapplicable(edit)
        text = changed
    return (_BOM * original.startswith(_BOM) + text.replace("\n", line_end)).encode(errors="surrogateescape")


def _apply(text: str, edit: Edit, newline: str, original: str) -> str | None:
    lines = text.split("\n")
    match edit:
        case InsertLine(at, line) if not at.line or at.line > len(lines):
            return text + (newline if text and not text.endswith("\n") else "") + line + newline
        case InsertLine(at, line):
            index = at.line - 1
            # A comment above a line belongs to it.
            while index > 1 and lines[index - 1].lstrip().startswith("#") and lines[at.line - 1].strip():
                index -= 1
            following = lines[at.line - 1]
            indent = following[: len(following) - len(following.lstrip())] if following.strip() else ""
            return "\n".join([*lines[:index], indent + line + newline[:-1], *lines[index:]])
        case DeleteLine(at):
            return "\n".join([*lines[: at.line - 1], *(lines[at.line :] or [""])])
        case Rewrite(at, length, new) if at.line - 1 + length >= len(lines):
            return "\n".join([*lines[: at.line - 1], newline.join(new)])
        case Rewrite(at, length, new):
            return "\n".join(
                [*lines[: at.line - 1], *(each + newline[:-1] for each in new), *lines[at.line - 1 + length :]]
            )
        case AddEntry():
            return add_entry(text, edit, newline, original)
        case UnixLineEnds():
            return text.replace("\r\n", "\n")
    return text


def _pieces(spans: Spans, edits: list[Substitute]) -> dict[Substitute, tuple[Span, str]]:
    """What each edit replaces, and with what. All are placed in the text as it was audited."""
    pieces: dict[Substitute, tuple[Span, str]] = {}
    for edit in edits:
        place = place_of(edit, spans)
        if place is None:
            raise Inapplicable(edit)
        piece = span, _ = _narrowed(edit, place, spans)
        if piece in pieces.values():
            piece = Span(span.start, span.start), ""
        elif any(span.start < other.end and other.start < span.end for other, _ in pieces.values()):
            raise Inapplicable(edit)
        pieces[edit] = piece
    return pieces


def _narrowed(edit: Substitute, place: Span, spans: Spans) -> tuple[Span, str]:
    """An edit that only adds leaves the old text to others. One that empties a line takes the line."""
    if edit.new.startswith(edit.old):
        return Span(place.end, place.end), edit.new.removeprefix(edit.old)
    if edit.new.endswith(edit.old):
        return Span(place.start, place.start), edit.new.removesuffix(edit.old)
    start, end = spans.starts[spans.line_of(place) - 1], spans.starts[spans.line_of(Span(place.end, place.end))]
    is_emptied = not (spans.text[start : place.start] + edit.new + spans.text[place.end : end]).strip()
    return (Span(start, end), "") if is_emptied else (place, edit.new)
