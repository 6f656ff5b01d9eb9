"""Read-only questions to git."""

from __future__ import annotations

import re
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


def is_cut_off(root: Path, commit: str) -> bool:
    """Whether the commit has parents that this shallow clone lacks."""
    header = text(root, "cat-file", "commit", commit).partition("\n\n")[0]
    return "\nparent " in header and not commit_of(root, f"{commit}^")


def releases(root: Path, commit: str, most: int) -> list[str]:
    """The latest version tags that lead to the commit, newest first; one for each commit."""
    flags = (
        f"--merged={commit}",
        "--sort=-v:refname",
        "--sort=-creatordate",
        "--format=%(refname) %(objectname) %(*objectname)",
    )
    rows = (row.split() for row in text(root, "for-each-ref", *flags, "refs/tags").splitlines())
    tags = {row[-1]: row[0] for row in rows if re.search(r"\d\.\d+$", row[0])}
    return list(tags.values())[:most]


def time_of(root: Path, commit: str) -> int:
    made = text(root, "log", "-1", "--no-show-signature", "--format=%ct", commit, "--") if commit else ""
    return int(made) if made.isdigit() else 0


def commit_before(root: Path, commit: str, *, days: int, commits: int) -> str:
    """The latest ancestor on the main line that is both that many days and that many commits older."""
    until = f"--min-age={max(time_of(root, commit) - days * 86400, 0)}"
    return text(root, "rev-list", "-1", "--first-parent", until, f"{commit}~{commits}", "--")


def files_naming(root: Path, word: str, commit: str = "HEAD") -> list[str]:
    """HEAD stands for the working tree."""
    where = ("--untracked",) if commit == "HEAD" else (commit, "--")
    found = rows(root, "grep", "-z", "-l", "-I", "-w", "-F", "--no-textconv", "-e", word, *where) or []
    return [path.removeprefix(f"{commit}:") for path in found]


def repository_on(root: Path, host: str) -> str:
    """Such as owner/name, from the first remote that is on that host."""
    remotes = sorted(text(root, "remote", "-v").splitlines(), key=lambda row: not row.startswith("origin\t"))
    found = (re.search(rf"[/@]{re.escape(host)}(?::\d+)?[:/](\S+?)(?:\.git)?/? ", row) for row in remotes)
    return next((match[1] for match in found if match), "")


def remote_branches(root: Path) -> list[str]:
    """The branches of origin, or none where this clone may not have them all."""
    if not text(root, "config", "--get", "remote.origin.fetch").startswith("+refs/heads/*"):
        return []
    names = text(root, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin").split()
    # A CI system fetches one branch, and leaves no HEAD among them.
    return names if "HEAD" in names else []
