"""Running real programs: with a deadline, live progress, and a log in which values are masked."""

from __future__ import annotations

import io
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from pathway.audit.complaints import COLOUR, complaints
from pathway.model.masking import Scrubber, masked_output, printable
from pathway.rules import failures
from pathway.verify.excerpt import Excerpt, is_a, recent
from pathway.verify.markers import PREFIX
from pathway.verify.observation import BuildFailed, of_step
from pathway.verify.sweeper import Leftover, Sweeper

# A progress bar draws its line again. Its last state keeps the number of the step that wrote it.
_OVERWRITTEN = re.compile(r"^(#\d+ [\d.]+ )?.*\r")


@dataclass
class Runner:
    log: TextIO
    scrubber: Scrubber
    progress: Callable[[str], None]
    deadline: float
    sweeper: Sweeper
    stop: threading.Event  # set by Ctrl-C, which only the main thread hears

    @property
    def seconds_left(self) -> float:
        return 0 if self.stop.is_set() else max(self.deadline - time.monotonic(), 0)

    def masked(self, line: str) -> str:
        return printable(masked_output(self.scrubber(COLOUR.sub("", line.rstrip()))))

    def record(self, line: str) -> str:
        line = self.masked(line)
        self.log.write(line + "\n")
        return line

    def run(self, what: str, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        self.progress(what)
        self.record(f"--- {what}")
        program = shutil.which(command[0], path=env.get("PATH"))
        if program is None:
            raise BuildFailed(of_step(what, None, f"{command[0]} is not installed"))
        process = subprocess.Popen(
            [program, *command[1:]],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        self.sweeper.add(Leftover.PROCESS, str(process.pid))
        excerpt, stood_in = Excerpt(), list[str]()
        reader = threading.Thread(target=self._follow, args=(process, what, excerpt, stood_in), daemon=True)
        reader.start()
        try:
            while process.poll() is None and self.seconds_left:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(min(self.seconds_left, 0.2))
            status = process.poll()
        finally:
            _end(process)
            self.sweeper.add(Leftover.ENDED, str(process.pid))
            reader.join(2)
        if status is None:
            raise BuildFailed(of_step(what, None, "it passed the time limit; raise --timeout"))
        if status:
            first, *lines = excerpt.explain(status).split("\n")
            excuse = _excuse(recent(excerpt.lines), is_on_the_host=command[0] != "docker", stood_in=bool(stood_in))
            detail = "\n".join([f"{first}; {excuse}" if excuse else first, *lines])
            raise BuildFailed(of_step(what, None if excuse else False, detail), excerpt.line)

    def _follow(self, process: subprocess.Popen[str], what: str, excerpt: Excerpt, stood_in: list[str]) -> None:
        assert isinstance(process.stdout, io.TextIOWrapper)
        process.stdout.reconfigure(newline="\n")
        for drawn in process.stdout:
            raw = _OVERWRITTEN.sub(r"\1", COLOUR.sub("", drawn).rstrip())
            line = self.record(raw)
            if PREFIX in raw and is_a("complaint", raw) and not re.search(r'process "|>>>|\] RUN ', raw):
                stood_in.append(line)
            excerpt.add(line)
            if step := re.match(r"#\d+ (\[(?!internal).*)", line):
                self.progress(f"{what}: {step[1]}")


def _excuse(said: list[str], *, is_on_the_host: bool, stood_in: bool) -> str:
    """Why the failure is not the project's, and what to supply."""
    known, found = failures.recognise(said), complaints(said)
    if stood_in:
        return "it refuses a made-up value; export the real one"
    hosts = [each.subject for each in found if each.kind == "host"]
    if known and known.whose is failures.Whose.MACHINE:
        # No builder anywhere can look up the plain name of a Compose service.
        return "" if hosts and not any("." in host or "*" in host for host in hosts) else f"{known.cause}; {known.edit}"
    if is_on_the_host and known and known.name == "no-program" and "/" not in known.subject:
        return f"this machine has no {known.subject}; install it"
    if is_on_the_host and not said:
        return "it says nothing, so this machine may lack what a runner has; run it by hand"
    return ""


def _end(process: subprocess.Popen[str]) -> None:
    """End the process and all that it started."""
    with suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
    process.wait()
