"""Asking a platform through its own command-line program."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from pathway.deploy.target import is_network_trouble
from pathway.remote.errors import Rejected, Transient

_SECONDS = 120


def ask(
    command: Sequence[str], cwd: Path, variables: Mapping[str, str] = os.environ, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    """For commands that change nothing."""
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env=variables,
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
            check=False,
        )
    except FileNotFoundError as error:
        raise Rejected(f"{command[0]} is not installed") from error
    except subprocess.TimeoutExpired as error:
        raise Transient(f"{command[0]} does not answer") from error
    if done.returncode:
        reason = " ".join(done.stderr.strip().splitlines()[-3:]) or f"{command[0]} exited with status {done.returncode}"
        raise Transient(reason) if is_network_trouble(reason) else Rejected(reason)
    return done
