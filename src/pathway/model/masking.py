"""Showing text without the values in it, and without letting it act on a terminal."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pathway.model.value import HOLE

MASK = "***"
_CODE = (
    ".js",
    ".jsx",
    ".ts",
    ".tsx",
    ".mjs",
    ".mts",
    ".cjs",
    ".cts",
    ".vue",
    ".svelte",
    ".astro",
    ".py",
    ".go",
    ".html",
)
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ue000-\ue002]")
_REFERENCE = r"\$\{\{[^}']*\}\}|\$\{\w+\}|\$\(\w+\)|\$\w+"
_ONLY_REFERENCES = rf"""(?:{_REFERENCE}|[\s"',\]\\|>{{\[-])*"""
_WORD = rf"""(?:{_REFERENCE}|\$\{{[^}}]*\}}+|"[^"]*"|'[^']*'|[^\s"'])*+"""
_ASSIGNMENTS = (
    r"(?i)^(\s*ENV\s+\w+\s+)(.+)",
    r"""(["'][A-Za-z_]\w*=)([^"']*+)""",
    r"""^(\s*-\s+[A-Za-z_]\w*=|\s*(?:export\s+)?[A-Z_][A-Z0-9_]*\s*[?:+]?=\s*+)(.+)""",
    rf"""((?<![\w-])[A-Za-z_]\w*+=|(?i:--[\w-]*(?:password|token|secret|key)[= ]))({_WORD})""",
    r"""((?<!\$\{)(?<![\w$-])["']?(?:[A-Z_][A-Z0-9_]*+|value|default|(?i:[\w-]*(?:password|token)))["']?\s*:\s++)(.+)""",
    r"(\$\{\w+:?[-=])([^}]*+)",
    r"(://)([^\s/@:]*+:[^\s/@]*+)(?=@)",
)
_STRING = re.compile(r""""[^"]*+"|'[^']*+'""")
_NOT_A_VALUE = re.compile(
    r"""["'](?:[A-Z][A-Z0-9]*_[A-Z0-9_]*|PORT|env|use client|[.@~$#]{0,2}/[\w./@-]*|node:\w+)["']"""
)


def printable(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    return _CONTROL.sub("?", HOLE.sub(lambda match: f"<{match[1]}>", text).replace("\t", "  "))


def masked_line(line: str, path: str) -> str:
    """A line of the file at `path`, with whatever may be a variable's value replaced. References stay."""
    name, line = path.rpartition("/")[2], line[:2000]
    if not line:
        return line
    if name.startswith(".env") or name.endswith(".env"):
        key, equals, _ = line.partition("=")
        return (
            f"{key}={MASK}"
            if equals and len(key.split()) <= 2 and key.split()[-1:] != []
            else MASK * bool(line.strip())
        )
    if name.endswith(_CODE):
        return _STRING.sub(lambda m: m[0] if _NOT_A_VALUE.fullmatch(m[0]) else f"{m[0][0]}{MASK}{m[0][0]}", line)
    for pattern in _ASSIGNMENTS:
        line = re.sub(
            pattern, lambda m: m[0] if re.fullmatch(_ONLY_REFERENCES, m[2]) or MASK in m[2][:4] else m[1] + MASK, line
        )
    return line


class Scrubber:
    """Takes known values out of text that another program wrote."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        # Very short values, such as "1" or "true", would match everywhere and hide nothing.
        pieces = {line for value in values for line in (value, *value.splitlines()) if len(line) >= 6}
        self.values = sorted(pieces, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for value in self.values:
            text = text.replace(value, MASK)
        return text
