"""The parts that may be shown of Dockerfiles, Makefiles, `.env` files and ignore files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import accumulate

from pathway.formats import dockerfile as dockerfiles
from pathway.formats import dotenv
from pathway.formats import makefile as makefiles
from pathway.privacy.code import Span, arguments, matches, shell, within

_KEYWORD = re.compile(r"\s*\w+")
_FLAG = re.compile(r"""(\s+--[\w-]+=?)(?:"[^"]*"|\S)*""")
_REFERENCE = re.compile(r"'[^']*'|\\.|(\$\w+|\$\{\w+(?:\}|:?[-+?]))")
_NAMING = ("FROM", "COPY", "ADD", "WORKDIR", "EXPOSE", "USER", "VOLUME")


def _line_starts(text: str) -> list[int]:
    """Where each line starts, by its number; then where one more would."""
    return [0, *accumulate((len(line) + 1 for line in text.split("\n")), initial=0)]


def dockerfile(text: str) -> Iterator[Span]:
    parsed, starts = dockerfiles.parse(text, ""), _line_starts(text)
    continuation = re.compile(rf"(?m){re.escape(parsed.escape)}[ \t]*$")
    staged = (item for stage in parsed.stages for item in (stage.start, *stage.instructions))
    for instruction in (*parsed.global_args, *staged):
        start = starts[instruction.location.line]
        end = starts[instruction.heredocs[0].line if instruction.heredocs else instruction.end + 1]
        written = re.sub(r"(?m)^[ \t]*#.*", lambda comment: " " * len(comment[0]), text[start:end])
        # As Docker joins the lines, but with every character left in its place.
        joined = continuation.sub(lambda sign: " " * len(sign[0]), written).replace("\n", " ")
        # A word that a continuation splits would pass for two.
        splits_word = re.search(rf"\S{re.escape(parsed.escape)}[ \t]*\n\S", written)
        spans = (*matches(continuation, written), *(() if splits_word else _instruction(joined, instruction, parsed)))
        yield from ((start + first, start + last) for first, last in spans)


def _instruction(text: str, instruction: dockerfiles.Instruction, parsed: dockerfiles.Dockerfile) -> Iterator[Span]:
    at = keyword.end() if (keyword := _KEYWORD.match(text)) else 0
    yield 0, at
    while flag := _FLAG.match(text, at):
        yield flag.span() if flag[1].strip() == "--from=" else flag.span(1)
        at = flag.end()
    if instruction.keyword in ("RUN", "CMD", "ENTRYPOINT") and instruction.exec_form is None:
        yield from within(text, at, len(text), shell)
        return
    yield from (found.span() for found in _REFERENCE.finditer(text, at) if found[1])
    if instruction.exec_form is not None and instruction.keyword not in _NAMING:
        yield from within(text, at, len(text), arguments)
        return
    words = dockerfiles.split_words(text[at:], parsed.escape)
    is_one_pair = instruction.keyword == "ENV" and bool(words) and "=" not in words[0]
    for word in words[:1] if is_one_pair else words:
        at = text.index(word, at)
        if instruction.keyword in _NAMING and "$" not in word and "://" not in word:
            yield at, at + len(word)
        elif instruction.keyword in ("ARG", "ENV") and (name := re.match(r"[\w.-]+=", word)):
            yield at, at + name.end()
        elif instruction.keyword in ("ARG", "ENV") and (len(words) == 1 or is_one_pair):
            yield at, at + len(word)
        at += len(word)


def makefile(text: str) -> Iterator[Span]:
    starts = _line_starts(text)
    for item in makefiles.parse(text, ""):
        start = starts[item.location.line]
        if isinstance(item, makefiles.Recipe) and text.startswith("\t", start):
            yield from within(text, start, starts[item.location.line + item.text.count("\n") + 1], shell)
        elif head := re.compile(r"[\w ./%-]*(?:[?:+!]*=|:)").match(text, start):
            yield head.span()


def env_file(text: str) -> Iterator[Span]:
    starts = _line_starts(text)
    for entry in dotenv.parse(text, dotenv.Dialect.DOTENV):
        # The last line of a key that was pasted without quotes ends in padding, and reads as a name.
        if head := re.compile(r"[^=:\n]*=(?!=|\s*?$)", re.MULTILINE).match(text, starts[entry.line]):
            yield head.span()


def patterns(text: str) -> Iterator[Span]:
    return matches(r"(?m)^[^#\n]+", text)
