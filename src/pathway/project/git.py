"""Read-only questions to git."""

from __future__ import annotations

import subprocess
from pathlib import Path


def run(root: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """What git printed, or None when it failed or is not installed."""
    # fsmonitor names a program to run, and an audit runs nothing of the project's.
    command = ["git", "-c", "core.fsmonitor=false", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(command, cwd=root, input=stdin, capture_output=True, check=False)
    except OSError:
        return None
    return None if done.returncode else done.stdout


def text(root: Path, *arguments: str, stdin: bytes = b"") -> str:
    return (run(root, *arguments, stdin=stdin) or b"").decode(errors="replace").strip()


def rows(root: Path, *arguments: str) -> list[str] | None:
    """The NUL-separated rows that a command with -z printed."""
    output = run(root, *arguments)
    return None if output is None else output.decode(errors="surrogateescape").split("\0")[:-1]


def commit_of(root: Path, ref: str) -> str:
    return text(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def last_change(root: Path, path: str, line: int, ref: str = "") -> str:
    """The commit that last changed a line, or the file if there is no line. Empty when that is not committed."""
    if not line:
        return text(root, "log", "-1", "--format=%h", "--", path)
    commit = text(
        root, "blame", "--porcelain", "--no-textconv", f"-L{line},{line}", *([ref] if ref else []), "--", path
    )[:7]
    return commit if commit.strip("0") else ""
