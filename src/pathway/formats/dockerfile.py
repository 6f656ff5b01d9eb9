"""Dockerfiles, as stages of instructions."""

from __future__ import annotations

import io
import json
import re
from typing import NamedTuple

from pathway.model.errors import InputError
from pathway.model.location import Location

_KEYWORDS = (
    "ADD ARG CMD COPY ENTRYPOINT ENV EXPOSE FROM HEALTHCHECK LABEL MAINTAINER ONBUILD RUN SHELL STOPSIGNAL USER "
    "VOLUME WORKDIR"
)
_ESCAPE_DIRECTIVE = re.compile(r"(?:#\s*\w+\s*=.*\n)*?#\s*escape\s*=\s*([\\`])", re.IGNORECASE)
_HEREDOC = re.compile(r"""\d*<<(-?)(["']?)([^\s<"']+)\2""")
_FLAG = re.compile(r"""\s*--([\w-]+)(?:=((?:"[^"]*"|\S)*))?""")


class Heredoc(NamedTuple):
    name: str
    body: str
    expands: bool
    line: int


class Instruction(NamedTuple):
    keyword: str
    flags: tuple[tuple[str, str], ...]
    text: str
    location: Location
    end: int
    heredocs: tuple[Heredoc, ...] = ()

    def flag(self, name: str) -> str | None:
        return dict(self.flags).get(name)

    @property
    def exec_form(self) -> list[str] | None:
        try:
            words = json.loads(self.text) if self.text.startswith("[") else None
        except (ValueError, RecursionError):
            return None
        return words if isinstance(words, list) and all(isinstance(word, str) for word in words) else None


class BuildStage(NamedTuple):
    start: Instruction
    base: str
    name: str
    instructions: list[Instruction]


class Dockerfile(NamedTuple):
    path: str
    escape: str
    global_args: list[Instruction]
    stages: list[BuildStage]


def split_words(text: str, escape: str = "\\") -> list[str]:
    """Split at spaces outside quotes, and keep the quotes."""
    sign = re.escape(escape)
    return re.findall(rf"""(?:{sign}.|"(?:{sign}.|[^"{sign}])*+"|'[^']*+'|\S)++""", text)


def parse(text: str, path: str) -> Dockerfile:
    text = text.replace("\r\n", "\n")
    directive = _ESCAPE_DIRECTIVE.match(text)
    dockerfile = Dockerfile(path, directive[1] if directive else "\\", [], [])
    for instruction in _instructions(text, path, dockerfile.escape):
        if instruction.keyword not in _KEYWORDS.split():
            raise InputError(instruction.location, "this line is not a Dockerfile instruction")
        if "\xa0" in instruction.text and "\xa0" in re.sub(r""""[^"]*"|'[^']*'""", "", instruction.text):
            raise InputError(instruction.location, "it holds a no-break space, which is not a space to Docker")
        if instruction.keyword == "FROM":
            base, *rest = instruction.text.split() or [""]
            dockerfile.stages.append(BuildStage(instruction, base, rest[1].lower() if len(rest) > 1 else "", []))
        elif dockerfile.stages:
            dockerfile.stages[-1].instructions.append(instruction)
        elif instruction.keyword == "ARG":
            dockerfile.global_args.append(instruction)
        else:
            raise InputError(instruction.location, f"{instruction.keyword} comes before the first FROM")
    if not dockerfile.stages:
        raise InputError(Location(path, 1), "there is no FROM instruction")
    return dockerfile


def _instructions(text: str, path: str, escape: str) -> list[Instruction]:
    from dockerfile_parse import DockerfileParser

    lines, heredocs = _without_heredocs(text.split("\n"), path, escape)
    parser = DockerfileParser(fileobj=io.BytesIO("\n".join([*lines, ""]).encode()), env_replace=False)
    found = []
    for row in parser.structure:
        if row["instruction"] == "COMMENT":
            continue
        rest, flags = row["value"], []
        while flag := _FLAG.match(rest):
            flags.append((flag[1], (flag[2] or "").replace('"', "")))
            rest = rest[flag.end() :]
        bodies, end = heredocs.get(row["endline"], ((), row["endline"] + 1))
        location = Location(path, row["startline"] + 1)
        found.append(Instruction(row["instruction"], tuple(flags), rest.strip(), location, end, bodies))
    return found


def _without_heredocs(
    lines: list[str], path: str, escape: str
) -> tuple[list[str], dict[int, tuple[tuple[Heredoc, ...], int]]]:
    """Turn into comments what dockerfile-parse misreads: heredoc bodies, and blank lines inside an instruction."""
    heredocs = {}
    pieces: list[str] = []
    index = 0
    while index < len(lines):
        line = lines[index].strip()
        index += 1
        if not line or line.startswith("#"):
            lines[index - 1] = line or "#"
            continue
        if not pieces and line.endswith(escape) and len(line.split()) == 1:
            lines[index - 1] = f"{line[:-1]} {escape}"
        pieces.append(line.removesuffix(escape))
        if line.endswith(escape):
            continue
        words, last, bodies = split_words(" ".join(pieces)), index - 1, []
        pieces = []
        takes_heredocs = words[0].upper() in ("RUN", "COPY", "ADD", "ONBUILD")
        for marker in filter(None, map(_HEREDOC.fullmatch, words if takes_heredocs else ())):
            strip, start = "\t" if marker[1] else "", index
            while index < len(lines) and lines[index].lstrip(strip) != marker[3]:
                index += 1
            if index == len(lines):
                raise InputError(Location(path, last + 1), "this heredoc is never closed")
            body = "".join(row.lstrip(strip) + "\n" for row in lines[start:index])
            bodies.append(Heredoc(marker[3], body, not marker[2], start + 1))
            index += 1
            lines[start:index] = ["#"] * (index - start)
        heredocs[last] = (tuple(bodies), index)
    return lines, heredocs
