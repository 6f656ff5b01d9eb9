"""The few lines of a failed command's output that give its cause."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from pathway import rules
from pathway.rules import failures

_BUILDERS_OWN = r"^ERROR: (?:failed to (?:build|solve): )*| of ref [\w:-]+(?=:)|failed to walk \S+ "
_KEPT = 400
_RECENT = 60
_SHOWN = 10
_BUILDKIT_LINE = re.compile(
    r"#(?P<step>\d+) (?:\d+\.\d+(?: |$)(?P<output>.*)|\[.*?\] (?P<instruction>.+)|(?P<error>ERROR.*))"
)


def is_a(kind: str, line: str) -> bool:
    return bool(re.search(rules.load("verify")["lines"][kind], line))


def _without_pages_of_help(lines: Iterable[str]) -> Iterator[str]:
    is_help = False
    for line in lines:
        if not is_help or is_a("help_ends", line):
            is_help = is_a("help_begins", line)
            yield line


def recent(lines: Iterable[str]) -> list[str]:
    """The last lines that say something: no stack frames, warnings or pages of help."""
    misuse, kept = rules.load("verify")["misuse"], list[str]()
    is_help, after_frame = False, False
    for line in _without_pages_of_help(lines):
        error = re.match(misuse["line"], line)
        is_help = error is not None and (is_help or error[1] == misuse["help_begins"])
        is_source_of_frame = after_frame and line.startswith("    ")
        after_frame = line.lstrip().startswith('File "')
        # pip says only in a warning that it could not reach its index.
        is_noise = is_a("noise", line) and not failures.recognise([line], [failures.Whose.MACHINE])
        if line.strip() and not (is_help or is_source_of_frame or is_noise or is_a("retried", line)):
            kept.append(line)
    return kept[-_RECENT:]


def cause(lines: Iterable[str]) -> list[str]:
    """The known error, the first and the last complaints, and the line after each, which often explains it."""
    said = recent(lines)
    complaining = [index for index, line in enumerate(said) if is_a("complaint", line)]
    known = failures.recognise(said)
    if not (known or complaining):
        return said[-6:]
    raised = [index for index in complaining if is_a("exception", said[index])]
    chosen = [*([known.position] if known else []), *raised[-1:], *complaining[:3], *complaining[-2:], len(said) - 1]
    chosen += [index + 1 for index in chosen if index + 1 < len(said)]
    return list(dict.fromkeys(said[index][:600] for index in sorted(list(dict.fromkeys(chosen))[:_SHOWN])))


class Excerpt:
    """BuildKit interleaves its steps, each line under its step's number, so each step's output is kept apart."""

    def __init__(self) -> None:
        self._whole: deque[str] = deque(maxlen=_KEPT)
        self._steps: defaultdict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_KEPT))
        self._instructions: dict[str, str] = {}
        self._errors: dict[str, str] = {}
        self._builders_word = ""
        self._writing = ""  # the step whose output the last line was
        self.line = 0  # of the Dockerfile, where BuildKit points at one

    def add(self, line: str) -> None:
        self._whole.append(line)
        if not self.line and (pointed := re.match(r" *(\d+) \| >>> ", line)):
            self.line = int(pointed[1])
        if line.startswith("ERROR: "):
            self._builders_word = line
        writing, self._writing = self._writing, ""
        if not (found := _BUILDKIT_LINE.match(line)):
            # What follows a progress bar comes with no number.
            if writing and line and not line.startswith("#"):
                self._steps[writing].append(line)
                self._writing = writing
            return
        if found["output"] is not None:
            self._writing = found["step"]
            self._steps[found["step"]].append(found["output"])
        elif found["instruction"]:
            self._instructions[found["step"]] = line.partition(" ")[2]
        else:
            self._errors[found["step"]] = found["error"].removeprefix("ERROR: ")

    @property
    def _failed(self) -> str:
        """Steps that run side by side may fail together. The builder points at the one that its last word repeats."""
        repeated = (step for step, error in self._errors.items() if error[:1000] in self._builders_word)
        return next(repeated, next(iter(self._errors), ""))

    @property
    def lines(self) -> list[str]:
        """What the failed step wrote. BuildKit's own last word repeats the command, so only its end is kept."""
        if not (self._failed or self.line):
            return list(self._whole)
        ending = re.sub(r'^ERROR: .*?process ".*" did not complete successfully: ', "", self._builders_word)
        if self._steps[self._failed] and re.fullmatch(r"exit code: (?!137)\d+", ending):
            return list(self._steps[self._failed])
        return [*self._steps[self._failed], re.sub(_BUILDERS_OWN, "", ending)]

    def explain(self, status: int) -> str:
        at = self._instructions.get(self._failed)
        return "\n".join([f"it failed at {at[:200]}" if at else f"it exited with status {status}", *cause(self.lines)])
