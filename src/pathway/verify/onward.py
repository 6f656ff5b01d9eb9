"""Going on after a failed instruction, so that one run shows every failure of a build."""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import NamedTuple

from pathway import rules
from pathway.audit.complaints import complaints
from pathway.engine.products import Image
from pathway.formats import dockerfile
from pathway.formats.dockerfile import Dockerfile, Instruction
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.rules import failures, names
from pathway.verify import excerpt
from pathway.verify import image as images
from pathway.verify.clean_copy import place
from pathway.verify.observation import BuildFailed, Observation, of_step
from pathway.verify.session import Session

_MOST_BUILDS = 12


class Built(NamedTuple):
    tag: str  # empty where no image resulted
    observations: list[Observation]
    skipped: list[Instruction]


def build(session: Session, image: Image, flags: list[str], env: dict[str, str]) -> Built:
    observations, skipped, edited = list[Observation](), list[Instruction](), None
    unexplained: dict[int, Observation] = {}  # by line, silent failures that have not come back aloud
    for _ in range(_MOST_BUILDS):
        try:
            tag = images.build(session, image, flags, env)
        except BuildFailed as error:
            failure, line = error.observation, error.line
        else:
            observations += unexplained.values()
            is_hollow = edited is not None and edited.lost_its_base(image.call.target)
            return Built("" if is_hollow else tag, _in_order(observations) or [of_step("docker build", True)], skipped)
        edited = edited or _Edited.of(session, image)
        instruction = edited.parsed.at(line) if edited else None
        if edited and instruction and _gives_no_cause(failure) and edited.unmute(instruction):
            detail = f"line {instruction.location.line} failed in silence, and passed without what mutes it; try again"
            unexplained[instruction.location.line] = failure._replace(passed=None, detail=detail)
            flags = edited.in_place_of_the_original(flags)
            continue
        unexplained.pop(instruction.location.line if instruction else 0, None)
        before = [each for each in skipped if not (edited and instruction) or edited.leads_to(each, instruction)]
        led_here = [each for each in observations if each.location in {step.location for step in before}]
        if not (follows_plainly(before, failure, instruction) or repeats(led_here, failure)):
            observations.append(failure._replace(may_follow=max((each.location for each in before), default=None)))
        if not (edited and instruction and session.goes_on) or failure.passed is None:
            break
        edited.skip(instruction, failure, is_again=instruction in skipped)
        skipped.append(instruction)
        flags = edited.in_place_of_the_original(flags)
    return Built("", _in_order(observations or [*unexplained.values()]), skipped)


def _gives_no_cause(failure: Observation) -> bool:
    quoted = failure.detail.split("\n")[1:]
    return failure.passed is False and not any(excerpt.is_a("complaint", line) for line in quoted)


def _in_order(found: list[Observation]) -> list[Observation]:
    """Stages are built side by side, so any may fail first."""
    return sorted(found, key=lambda each: each.location.line if each.location else 0)


def repeats(earlier: list[Observation], failure: Observation) -> bool:
    """Whether an earlier failure lacks the same thing, or says the same, so that one edit mends both."""

    def cause(observation: Observation) -> list[str]:
        quoted = observation.detail.split("\n")[1:]
        known = failures.recognise(quoted)
        if known and known.subject:
            return [known.cause]
        return [line for line in quoted if excerpt.is_a("complaint", line)]

    own = cause(failure)
    return bool(own) and own in map(cause, earlier)


def follows_plainly(skipped: list[Instruction], failure: Observation, failed: Instruction | None = None) -> bool:
    """Whether it lacks just what one of the skipped instructions would have made."""
    lines, makes = failure.detail.split("\n")[1:], rules.load("verify")["makes"]
    lacked = [each.subject for each in complaints(lines) if each.kind in ("file", "program")]
    if (known := failures.recognise(lines)) and known.name in ("no-such-user", "no-shared-library", "no-module"):
        lacked.append(known.subject)
    for earlier in (each for each in skipped if each is not failed):
        words = set(re.findall(r"[\w@.-]+", earlier.text))
        installs, builds = (earlier.keyword == "RUN" and re.search(makes[kind], earlier.text) for kind in makes)
        if failed and failed.flag("from") and lacked and (installs or builds or earlier.keyword != "RUN"):
            return True
        for subject in lacked:
            parts = subject.strip("./").split("/")
            is_package = not subject.startswith((".", "/")) or any(part.endswith(("venv", "modules")) for part in parts)
            is_output = any(names.is_a("build_outputs", part) for part in parts)
            if paths.name(subject) in words or (installs and is_package) or (builds and is_output):
                return True
    return False


class _Edited:
    """A copy of the Dockerfile with some instructions taken out. Every other line keeps its number."""

    def __init__(self, parsed: Dockerfile, lines: list[str], file: Path) -> None:
        self.parsed, self.stages, self.lines, self.file = parsed, parsed.stages, lines, file
        self._baseless: set[int] = set()

    @classmethod
    def of(cls, session: Session, image: Image) -> _Edited | None:
        original, file = place(session.scratch, image.call.dockerfile), session.scratch / "onward.Dockerfile"
        try:
            text = original.read_text("utf-8-sig", "surrogateescape")
            parsed = dockerfile.parse(text, image.dockerfile)
        except (FileNotFoundError, InputError):
            return None
        if (own_rules := Path(f"{original}.dockerignore")).exists():
            shutil.copy(own_rules, f"{file}.dockerignore")
        return cls(parsed, text.split("\n"), file)

    def _stage_of(self, instruction: Instruction) -> int:
        return max(i for i, stage in enumerate(self.stages) if stage.start.location <= instruction.location)

    def _named(self, name: str, before: int) -> set[int]:
        if "$" in name:
            return set(range(before))
        return {i for i, stage in enumerate(self.stages[:before]) if name.lower() in (stage.name, str(i))}

    def leads_to(self, earlier: Instruction, later: Instruction) -> bool:
        """Whether the later one sees what the earlier one makes."""
        own, source = self._stage_of(later), self._stage_of(earlier)
        if later is earlier or (own == source and later.flag("from")):
            return False
        reached = [own]
        for index in reached:
            stage = self.stages[index]
            flags = (
                f"{name}={text}" for i in stage.instructions if i.location <= later.location for name, text in i.flags
            )
            for name in (stage.base, *re.findall(r"\bfrom=([^,\s]+)", " ".join(flags))):
                reached += self._named(name, index) - set(reached)
        return source in reached

    def lost_its_base(self, target: str) -> bool:
        return max(self._named(target, len(self.stages)) if target else [len(self.stages) - 1]) in self._baseless

    def skip(self, instruction: Instruction, failure: Observation, *, is_again: bool) -> None:
        if instruction.keyword == "FROM":
            self._take_base(self._stage_of(instruction))
        else:
            self._write(instruction, "#" if is_again else _without_missing_source(instruction, failure))

    def unmute(self, instruction: Instruction) -> bool:
        """Take out what tells it to print nothing. False if nothing does."""
        span = slice(instruction.location.line - 1, instruction.end)
        muted = self.lines[span]
        self.lines[span] = [re.sub(rules.load("verify")["mutes"], r"\1\2", line) for line in muted]
        return self.lines[span] != muted

    def in_place_of_the_original(self, flags: list[str]) -> list[str]:
        self.file.write_text("\n".join(self.lines), "utf-8", "surrogateescape")
        return [flags[0], str(self.file), *flags[2:]] if flags[0] == "--file" else flags

    def _take_base(self, first: int) -> None:
        """Nothing can run in a stage with no base, but its copies can still be tried."""
        name = self.stages[first].name
        self._write(self.stages[first].start, f"FROM scratch AS {name}" if name else "FROM scratch")
        for index, stage in enumerate(self.stages):
            if index == first or ("$" not in stage.base and self._named(stage.base, index) & self._baseless):
                self._baseless.add(index)
                for instruction in stage.instructions:
                    if instruction.keyword in ("RUN", "USER") or instruction.flag("chown"):
                        self._write(instruction, "#")

    def _write(self, instruction: Instruction, text: str) -> None:
        first = instruction.location.line
        self.lines[first - 1 : instruction.end] = [text] + ["#"] * (instruction.end - first)


def _without_missing_source(instruction: Instruction, failure: Observation) -> str:
    """A COPY keeps its other sources. Anything else becomes a comment."""
    known = failures.recognise(failure.detail.split("\n"))
    if instruction.keyword != "COPY" or instruction.exec_form or not known or known.name != "not-in-context":
        return "#"
    *sources, target = dockerfile.split_words(instruction.text)
    kept = [source for source in sources if paths.resolve("/", source) != known.subject]
    flags = [f"--{name}={text}" if text else f"--{name}" for name, text in instruction.flags]
    return " ".join(["COPY", *flags, *kept, target]) if 0 < len(kept) < len(sources) else "#"
