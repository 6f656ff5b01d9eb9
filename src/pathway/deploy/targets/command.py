"""Any command that deploys, followed by a status command or a probe."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout

from pathway.audit import Audit
from pathway.deploy.target import (
    Category,
    Check,
    ImageFacts,
    Inspection,
    Json,
    Progress,
    Rollout,
    State,
    Target,
    failed,
)
from pathway.ledger.store import Store
from pathway.model.masking import masked_line

STILL_ROLLING = 75  # EX_TEMPFAIL


class Platform(Target):
    needs_image = False

    def __init__(self, settings: Mapping[str, str], audit: Audit, store: Store) -> None:
        super().__init__(settings, audit, store)
        self.command = self.setting("run", '"fly deploy"')
        # The command's own words may hold values, so only its program and a digest go into the ledger.
        program = next((word for word in self.command.split() if "=" not in word), "")
        self.name = settings.get("name") or f"the command {program} ({sha256(self.command.encode()).hexdigest()[:6]})"

    def inspect(self, image: ImageFacts) -> Inspection:
        can_tell = bool(self.settings.get("status") or self.settings.get("url"))
        check = Check("its success can be told", can_tell, "" if can_tell else "give --status, or --url for a probe")
        return Inspection(
            [check],
            "whatever the command does",
            masked_line(self.settings.get("rollback", ""), ""),
            {"machine": self.store.machine},
        )

    def _environment(self, rollout: Rollout) -> dict[str, str]:
        return {**os.environ, "PATHWAY_CYCLE": rollout.id, "PATHWAY_IMAGE": rollout.image}

    def _file(self, rollout: Rollout, ending: str) -> Path:
        return self.store.path(f"cycles/{rollout.id}.{ending}")

    def trigger(self, rollout: Rollout) -> Json:
        order = {
            "command": self.command,
            "base": str(self._file(rollout, "base")),
            "hidden": self.audit.scrubber().values,
        }
        supervisor = subprocess.Popen(
            [sys.executable, "-m", "pathway.deploy.supervisor"],
            cwd=self.store.root,
            env=self._environment(rollout) | {"PYTHONSAFEPATH": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert supervisor.stdin is not None
        with supervisor.stdin:
            supervisor.stdin.write(json.dumps(order).encode())
        return {"sent": {"program": self.name, "image": rollout.image}}

    def poll(self, rollout: Rollout) -> Progress:
        if rollout.baseline["machine"] != self.store.machine:
            # It was started on a machine that is gone. Only the status command can say what became of it.
            return (
                self._status(rollout)
                if self.settings.get("status")
                else failed(Category.UNKNOWN, "it was started on another machine")
            )
        log = self._file(rollout, "log")
        if not log.exists():
            return Progress(State.ABSENT)
        try:
            FileLock(self._file(rollout, "lock"), timeout=0).acquire().lock.release()
        except Timeout:
            return Progress(
                State.ROLLING, "".join(log.read_text(encoding="utf-8").splitlines()[-1:]) or "the command is running"
            )
        lines, ending = log.read_text(encoding="utf-8").splitlines()[-15:], self._file(rollout, "exit")
        if not ending.exists():
            return failed(Category.UNKNOWN, "the command was killed before it ended", None, lines)
        if status := int(ending.read_text()):
            return failed(Category.RUN_FAILED, f"the command exited with status {status}", {"status": status}, lines)
        return (
            self._status(rollout) if self.settings.get("status") else Progress(State.SUCCEEDED, "the command succeeded")
        )

    def _status(self, rollout: Rollout) -> Progress:
        try:
            done = subprocess.run(
                self.settings["status"],
                shell=True,
                cwd=self.store.root,
                env=self._environment(rollout),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=60,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return Progress(State.ROLLING, "the status command has not answered")
        lines = (done.stdout + done.stderr).splitlines()[-15:]
        if done.returncode in (0, STILL_ROLLING):
            return Progress(
                State.ROLLING if done.returncode else State.SUCCEEDED,
                "".join(lines[-1:]) or "the status command says so",
            )
        return failed(
            Category.HEALTH_CHECK,
            f"the status command exited with status {done.returncode}",
            {"status": done.returncode},
            lines,
        )
