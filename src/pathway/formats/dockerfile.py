"""Dockerfiles, as stages of instructions."""

from __future__ import annotations

import io
import json
import re
from typing import NamedTuple

from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.errors import InputError, Refused
from pathway.model.location import Location
from pathway.model.resemblance import closest

_KEYWORDS = (
    "ADD ARG CMD COPY ENTRYPOINT ENV EXPOSE FROM HEALTHCHECK LABEL MAINTAINER ONBUILD RUN SHELL STOPSIGNAL USER "
    "VOLUME WORKDIR"
)
_FLAGS = {
    "FROM": "platform",
    "COPY": "from chown chmod link parents exclude",
    "ADD": "chown chmod link checksum keep-git-dir exclude unpack",
    "RUN": "mount network security device",
    "HEALTHCHECK": "interval timeout start-period start-interval retries",
}
_NOT_FOR_DOCKER = re.compile(r"(?m)\{[{%]|<%|%%\w+%%|^\s*#\s*(include|syntax\s*=(?!.*docker/dockerfile))|^(INCLUDE|@)")
_ESCAPE_DIRECTIVE = re.compile(r"(?:#\s*\w+\s*=.*\n)*?#\s*escape\s*=\s*([\\`])", re.IGNORECASE)
_HEREDOC = re.compile(r"""\d*<<(-?)(["']?)([^\s<"']+)\2""")
_SPACED_HEREDOC = re.compile(r"""(\s<<-?) +(?=["']?[A-Z_]+["']?(?:\s|$))""")  # newer builders take `<< EOF`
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
    refusals: list[Refused]  # the stages are as they would be with these mended

    @property
    def sources(self) -> list[str]:
        """What it copies from its context, as far as that is spelt out."""
        copies = (each for stage in self.stages for each in stage.instructions if each.keyword in ("COPY", "ADD"))
        lists = (each.exec_form or each.text.split() for each in copies if each.flag("from") is None)
        words = (word for each in lists for word in each[:-1])
        return [paths.resolve("/", word)[1:] for word in words if not any(sign in word for sign in ("$", "://", "<<"))]

    def at(self, line: int) -> Instruction | None:
        """The instruction of a stage that the line is part of."""
        instructions = (each for stage in self.stages for each in (stage.start, *stage.instructions))
        return next((each for each in instructions if each.location.line <= line <= each.end), None)


def split_words(text: str, escape: str = "\\") -> list[str]:
    """Split at spaces outside quotes, and keep the quotes."""
    sign = re.escape(escape)
    return re.findall(rf"""(?:{sign}.|"(?:{sign}.|[^"{sign}])*+"|'[^']*+'|\S)++""", text)


def parse(text: str, path: str) -> Dockerfile:
    text = text.replace("\r\n", "\n")
    directive = _ESCAPE_DIRECTIVE.match(text)
    dockerfile = Dockerfile(path, directive[1] if directive else "\\", [], [], [])
    for instruction in _mended(_instructions(_unjoined(text, dockerfile), path, dockerfile.escape), text, dockerfile):
        if "\xa0" in instruction.text and "\xa0" in re.sub(r""""[^"]*"|'[^']*'""", "", instruction.text):
            raise InputError(instruction.location, "it holds a no-break space, which is not a space to Docker")
        if instruction.keyword == "ENV" and (name := instruction.text.strip()).isidentifier():
            edit = Substitute(instruction.location, f" {name}", f" {name}=${name}")
            refusal = Refused(instruction.location, f"ENV {name} has no value", f"write {name}=${name}", (edit,))
            dockerfile.refusals.append(refusal)
        elif reason := _fault_in(instruction, dockerfile.escape):
            dockerfile.refusals.append(Refused(instruction.location, reason))
        if instruction.keyword == "FROM":
            base, *rest = instruction.text.split() or [""]
            dockerfile.stages.append(BuildStage(instruction, base, rest[1].lower() if len(rest) > 1 else "", []))
        elif dockerfile.stages:
            dockerfile.stages[-1].instructions.append(instruction)
        elif instruction.keyword == "ARG":
            dockerfile.global_args.append(instruction)
        else:
            reason = f"{instruction.keyword} comes before the first FROM"
            dockerfile.refusals.append(Refused(instruction.location, reason, "move it below the FROM"))
    if dockerfile.refusals and _NOT_FOR_DOCKER.search(text):
        raise InputError(dockerfile.refusals[0].location, "it is a template, or is written for another front end")
    if not dockerfile.stages:
        raise Refused(Location(path, 1), "there is no FROM instruction")
    return dockerfile


def _unjoined(text: str, dockerfile: Dockerfile) -> str:
    """A stray escape at the end of a line makes the next instruction a part of this one."""
    sign = re.escape(dockerfile.escape)
    keywords = "RUN|COPY|ADD|WORKDIR|ENV|ARG|USER|EXPOSE|ENTRYPOINT|CMD|VOLUME|LABEL|FROM"
    for found in re.finditer(rf"{sign}(?=[ \t]*\n(?:[ \t]*(?:#.*)?\n)*({keywords}) )", text):
        before = re.split(rf"(?m)^(?=(?:{keywords}|HEALTHCHECK|ONBUILD) )", text[: found.start()])[-1]
        code = re.sub(rf"(?m)^[ \t]*#.*|{sign}.", "", before)
        is_text = "<<" in code or re.search("[\"']", re.sub(r""""[^"]*"|'[^']*'""", "", code))
        if (
            code.startswith(tuple(keywords.split("|")))
            and not is_text
            and not before.rpartition("\n")[2].lstrip().startswith("#")
        ):
            at = Location(dockerfile.path, text.count("\n", 0, found.start()) + 1)
            reason = (
                f"the {dockerfile.escape} at the end of this line makes the {found[1]} below a part of this instruction"
            )
            edit = Substitute(at, dockerfile.escape, "", found.start() - text.rfind("\n", 0, found.start()) - 1)
            dockerfile.refusals.append(Refused(at, reason, f"take the {dockerfile.escape} out", (edit,)))
            text = f"{text[: found.start()]} {text[found.end() :]}"
        if len(dockerfile.refusals) > 20:
            break
    return text


def _mended(instructions: list[Instruction], text: str, dockerfile: Dockerfile) -> list[Instruction]:
    """A line that is no instruction is a misspelt one, or the rest of the one above."""
    found: list[Instruction] = []
    for item in instructions:
        reason, at = "this line is not a Dockerfile instruction", item.location
        if item.keyword in _KEYWORDS.split():
            found.append(item)
            continue
        rows = text.split("\n")
        if near := closest(item.keyword, _KEYWORDS.split()):
            edit = Substitute(at, rows[at.line - 1].split()[0], near)
            dockerfile.refusals.append(Refused(at, reason, f"write {near}", (edit,)))
            found.append(item._replace(keyword=near))
        elif found and found[-1].keyword != "FROM" and not found[-1].heredocs:
            last, rest = rows[found[-1].end - 1].rstrip(), " ".join(rows[at.line - 1 : item.end])
            edit = Substitute(at._replace(line=found[-1].end), last, f"{last} {dockerfile.escape}")
            dockerfile.refusals.append(Refused(at, reason, f"end the line above with {dockerfile.escape}", (edit,)))
            joined = f"{found[-1].text} {rest.replace(dockerfile.escape + ' ', ' ').strip()}"
            found[-1] = found[-1]._replace(text=joined, end=item.end)
        else:
            dockerfile.refusals.append(Refused(at, reason))
        if len(dockerfile.refusals) > 20:
            raise dockerfile.refusals[0]
    return found


def _fault_in(item: Instruction, escape: str) -> str:
    words, keyword = split_words(item.text, escape), item.keyword
    if flag := next((name for name, _ in item.flags if name not in _FLAGS.get(keyword, name).split()), None):
        return f"{keyword} has no flag --{flag}"
    if not words and keyword not in ("CMD", "ENTRYPOINT", "RUN"):
        return f"{keyword} needs an argument"
    if keyword == "FROM" and not (len(words) == 1 or (len(words) == 3 and words[1].upper() == "AS")):
        return "FROM takes an image, and at most AS and a name"
    if keyword == "FROM" and words[1:] and not re.fullmatch(r"[a-z][a-z0-9_.-]*", words[2].lower()):
        return "a stage's name starts with a letter, and holds only letters, digits, dots, dashes and underscores"
    if keyword in ("ENV", "LABEL") and (len(words) == 1 or "=" in words[0]) and not all("=" in word for word in words):
        return f"a word of this {keyword} has no =, so a value with spaces needs quotes"
    if keyword == "HEALTHCHECK" and words[0].upper() not in ("CMD", "NONE") and words[0][:4].upper() != "CMD[":
        return "HEALTHCHECK takes CMD and a command, or NONE"
    if keyword == "SHELL" and item.exec_form is None:
        return "SHELL takes a JSON list"
    if keyword == "EXPOSE" and not all(re.fullmatch(r"""["']?[\d:.-]+(/\w+)?["']?|.*\$.*""", word) for word in words):
        return "EXPOSE takes only ports; a comment needs a line of its own"
    return ""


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
        words, last, bodies = split_words(_SPACED_HEREDOC.sub(r"\1", " ".join(pieces))), index - 1, []
        pieces = []
        takes_heredocs = words[0].upper() in ("RUN", "COPY", "ADD", "ONBUILD")
        for marker in filter(None, map(_HEREDOC.fullmatch, words if takes_heredocs else ())):
            strip, start = "\t" if marker[1] else "", index
            while index < len(lines) and lines[index].lstrip(strip) != marker[3]:
                index += 1
            if index == len(lines):
                raise Refused(Location(path, last + 1), "this heredoc is never closed")
            body = "".join(row.lstrip(strip) + "\n" for row in lines[start:index])
            bodies.append(Heredoc(marker[3], body, not marker[2], start + 1))
            index += 1
            lines[start:index] = ["#"] * (index - start)
        heredocs[last] = (tuple(bodies), index)
    return lines, heredocs


def reference_fault(reference: str) -> str:
    """Why Docker would not take this for the name of an image."""
    name = reference.partition("@")[0]
    repository, colon, tag = name.rpartition("/")[2].partition(":")
    if not repository or name.startswith("/") or (colon and (not tag or tag[0] in "-.")):
        return "FROM names no image, or an empty tag"
    return (
        "an image's name has to be in lower case" if repository.isascii() and repository != repository.lower() else ""
    )
