"""Making edits in one file's text. Only the lines concerned change."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pathway.fix.yaml_entries import add_entry
from pathway.model.edit import AddEntry, DeleteLine, Edit, InsertLine, Substitute, UnixLineEnds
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

    def bottom_up(edit: Edit) -> tuple[float, bool, int]:
        """Later lines go first, so that earlier ones keep their numbers."""
        if isinstance(edit, InsertLine):
            return edit.at.line or float("inf"), False, unique.index(edit) * (1 if edit.at.line else -1)
        return edit.at.line, True, -unique.index(edit)

    for edit in sorted(unique, key=bottom_up, reverse=True):
        try:
            changed = _apply(text, edit, newline, original.removeprefix(_BOM))
        except InputError as error:
            raise Inapplicable(edit) from error
        if changed is None:
            raise Inapplicable(edit)
        text = changed
    return (_BOM * original.startswith(_BOM) + text).encode(errors="surrogateescape")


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
        case Substitute():
            return _substitute(lines, edit)
        case AddEntry():
            return add_entry(text, edit, newline, original)
        case UnixLineEnds():
            return text.replace("\r\n", "\n")
    return text


def _substitute(lines: list[str], edit: Substitute) -> str | None:
    first = last = edit.at.line - 1
    if not 0 <= first < len(lines):
        return None
    while last + 1 < len(lines) and (lines[last].rstrip().endswith("\\") or last < first + edit.old.count("\n")):
        last += 1
    old = re.sub(r"(?<=,)\\ ", r"\\s*", re.escape(edit.old))
    pattern = re.compile(r"(?<!\w)" * edit.old[0].isalnum() + old + r"(?![\w])" * edit.old[-1].isalnum())
    region = "\n".join(lines[first : last + 1])
    matches = [match for match in pattern.finditer(region) if match.start() >= edit.column]
    if not matches:
        return None
    for match in reversed(matches[-1:] if edit.column < 0 else matches[:1] if edit.column else matches):
        region = region[: match.start()] + edit.new + region[match.end() :]
    return "\n".join([*lines[:first], *([region] if region.strip() else []), *lines[last + 1 :]])
