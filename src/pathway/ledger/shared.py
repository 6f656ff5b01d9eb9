"""A copy of the ledger in a git ref. A push that is not a fast-forward fails, which is the lock between writers."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from pathway.model.errors import PathwayError
from pathway.project import git

_IDENTITY = ("-c", "user.name=pathway", "-c", "user.email=pathway@localhost")


class SharedRef(NamedTuple):
    root: Path
    ref: str
    remote: str

    def fetch(self) -> tuple[str, bytes]:
        listed = git.run(self.root, "ls-remote", "--end-of-options", self.remote, self.ref)
        if listed == b"":
            return "", b""
        own = f"refs/pathway-fetch/{os.getpid()}"
        fetched = listed and git.run(
            self.root, "fetch", "-q", "--no-write-fetch-head", "--end-of-options", self.remote, f"+{self.ref}:{own}"
        )
        if fetched is None:
            raise PathwayError(
                f"The shared ledger ({self.ref} on {self.remote}) cannot be fetched. Check `git fetch {self.remote}`."
            )
        commit = git.commit_of(self.root, own)
        git.run(self.root, "update-ref", "-d", own)
        return commit, git.run(self.root, "cat-file", "blob", f"{commit}:ledger.jsonl") or b""

    def push(self, parent: str, content: bytes) -> bool:
        blob = git.text(self.root, "hash-object", "-w", "--stdin", stdin=content)
        tree = git.text(self.root, "mktree", stdin=f"100644 blob {blob}\tledger.jsonl\n".encode())
        commit = git.text(
            self.root,
            *_IDENTITY,
            "commit-tree",
            "--no-gpg-sign",
            tree,
            *(["-p", parent] if parent else []),
            "-m",
            "pathway ledger",
        )
        pushed = commit and git.run(
            self.root, "push", "-q", "--no-verify", "--end-of-options", self.remote, f"{commit}:{self.ref}"
        )
        return pushed == b""
