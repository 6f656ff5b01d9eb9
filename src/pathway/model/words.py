"""Text with expansions in it, as shells, Dockerfiles, Compose and dotenv files all have."""

from __future__ import annotations

from typing import NamedTuple


class Text(NamedTuple):
    text: str
    quoted: bool = False


class Variable(NamedTuple):
    name: str
    operator: str = ""
    operand: Word = ()
    quoted: bool = False


class Substitution(NamedTuple):
    """`$(...)`. `script` is None where the content is not followed."""

    script: object = None
    quoted: bool = False


Word = tuple[Text | Variable | Substitution, ...]
