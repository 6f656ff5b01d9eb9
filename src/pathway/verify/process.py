"""Running real programs: with a deadline, live progress, and a log in which values are masked."""

from __future__ import annotations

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

from pathway.model.masking import Scrubber, masked_output, printable
from pathway.verify.excerpt import Excerpt
from pathway.verify.observation import BuildFailed, of_step
from pathway.verify.sweeper import Leftover, Sweeper

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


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

    def record(self, line: str) -> str:
        line = printable(masked_output(self.scrubber(_COLOUR.sub("", line.rstrip()))))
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
        excerpt = Excerpt()
        reader = threading.Thread(target=self._follow, args=(process, what, excerpt), daemon=True)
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
        if status != 0:
            raise BuildFailed(of_step(what, False, excerpt.explain(status)), excerpt.line)

    def _follow(self, process: subprocess.Popen[str], what: str, excerpt: Excerpt) -> None:
        for raw in process.stdout or ():
            line = self.record(raw)
            excerpt.add(line)
            if step := re.match(r"#\d+ (\[(?!internal).*)", line):
                self.progress(f"{what}: {step[1]}")


def _end(process: subprocess.Popen[str]) -> None:
    """End the process and all that it started."""
    with suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
    process.wait()
