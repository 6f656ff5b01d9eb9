"""A batch as a patch that `git apply` takes, and that shows no variable's value."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterator
from difflib import SequenceMatcher
from hashlib import sha1

from pathway.fix.plan import Batch
from pathway.model.masking import masked_line, printable
from pathway.project import git
from pathway.project.files import Mode

_CONTEXT = 3
Row = tuple[str, str, int, int]  # the sign, the line, and how many old and new lines come before it


def patch(batch: Batch) -> str:
    prefix = git.text(batch.draft.root, "rev-parse", "--show-prefix")
    pieces = []
    for path, (before, after) in batch.changes.items():
        old_name, new_name = (
            json.dumps(name, ensure_ascii=False) if set(name) & set('"\\\t\n') else name
            for name in (f"a/{prefix}{path}", f"b/{prefix}{path}")
        )
        header = f"diff --git {old_name} {new_name}\n"
        header += f"old mode {Mode.FILE}\nnew mode {Mode.EXECUTABLE}\n" if path in batch.draft.executable else ""
        hunks = list(_hunks(_rows(before, after), path))
        if any(_must_hide(line, path) for hunk in hunks for _, line, _, _ in hunk):
            # The lines cannot be shown, so they are described, and the change itself goes as a git delta.
            described = "".join(
                f"# {sign}{printable(masked_line(line.rstrip(), path))}\n"
                for hunk in hunks
                for sign, line, _, _ in hunk
            )
            pieces.append(f"# {printable(path)}, with values hidden:\n{described}{header}{_binary(before, after)}")
        else:
            pieces.append(header + (f"--- {old_name}\n+++ {new_name}\n" if hunks else "") + "".join(map(_text, hunks)))
    return "".join(pieces)


def _lines(content: bytes) -> list[str]:
    *whole, last = content.decode(errors="surrogateescape").split("\n")
    return [*(line + "\n" for line in whole), *([last] if last else [])]


def _must_hide(line: str, path: str) -> bool:
    text = line.rstrip()
    # In code, only a string beside a read can be a variable's default.
    may_hold_value = "env" in text or not path.endswith(("js", "jsx", "ts", "tsx", "vue", "svelte", "py"))
    return (may_hold_value and masked_line(text, path) != text) or printable(text.lstrip("\ufeff")) != text.lstrip(
        "\ufeff"
    ).replace("\t", "  ")


def _rows(before: bytes, after: bytes) -> list[Row]:
    old, new, rows = _lines(before), _lines(after), []
    for tag, i1, i2, j1, j2 in SequenceMatcher(None, old, new).get_opcodes():
        rows += [(" " if tag == "equal" else "-", old[i], i, j1 + (i - i1) * (tag == "equal")) for i in range(i1, i2)]
        rows += [("+", new[j], i2, j) for j in range(j1, j2) if tag != "equal"]
    return rows


def _hunks(rows: list[Row], path: str) -> Iterator[list[Row]]:
    """Context stops short of a line with a value, except for the one following line that git insists on."""
    shown: set[int] = set()
    for index in (index for index, row in enumerate(rows) if row[0] != " "):
        shown |= {index, min(index + 1, len(rows) - 1)}
        for step in (-1, 1):
            for other in range(index + step, index + step * (_CONTEXT + 1), step):
                if not 0 <= other < len(rows) or _must_hide(rows[other][1], path):
                    break
                shown.add(other)
    hunk: list[Row] = []
    for index in sorted(shown):
        hunk.append(rows[index])
        if index + 1 not in shown:
            yield hunk
            hunk = []


def _text(hunk: list[Row]) -> str:
    old, new = (sum(sign != other for sign, *_ in hunk) for other in "+-")
    body = "".join(
        sign + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n") for sign, line, _, _ in hunk
    )
    return f"@@ -{hunk[0][2] + bool(old)},{old} +{hunk[0][3] + bool(new)},{new} @@\n{body}"


def _binary(before: bytes, after: bytes) -> str:
    delta = _size(len(before)) + _size(len(after))
    for line in after.splitlines(keepends=True):
        # Whatever the file already holds is referred to by its place, so the patch does not hold it in any form.
        for piece in [line] if line in before else _pieces(line):
            if len(piece) > 1 and (offset := before.find(piece)) >= 0:
                delta += b"\xff" + offset.to_bytes(4, "little") + len(piece).to_bytes(3, "little")
            else:
                delta += b"".join(
                    bytes([len(piece[at : at + 127])]) + piece[at : at + 127] for at in range(0, len(piece), 127)
                )
    packed = zlib.compress(delta)
    chunks = [packed[at : at + 52] for at in range(0, len(packed), 52)]
    body = "".join(
        chr(len(c) + (64 if len(c) <= 26 else 70)) + base64.b85encode(c, pad=True).decode() + "\n" for c in chunks
    )
    old, new = (
        sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest() for content in (before, after)
    )
    return f"index {old}..{new}\nGIT binary patch\ndelta {len(delta)}\n{body}\n"


def _pieces(line: bytes) -> list[bytes]:
    for separator in (b"=", b" ", b"'", b'"', b"\n"):
        line = line.replace(separator, b"\0" + separator + b"\0")
    return [piece for piece in line.split(b"\0") if piece]


def _size(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _size(number >> 7)
