"""Writing a batch: every file or none.

New contents are first staged beside their files. One rename of the journal then commits the batch, and only
renames remain. After a kill, the next `fix` finishes a committed batch, and clears away one that is not.
"""

from __future__ import annotations

import json
import os
import stat
from hashlib import sha256
from pathlib import Path

from filelock import FileLock

from pathway.ledger.store import Store, write_atomically
from pathway.model.errors import PathwayError

JOURNAL = "fix.journal"


def _staged(path: Path) -> Path:
    return path.with_name(f".{path.name}.pathway-new")


def apply(store: Store, changes: dict[str, tuple[bytes, bytes]], executable: set[str]) -> None:
    with FileLock(store.path("fix.lock")):
        hashes = {name: sha256(before).hexdigest() for name, (before, _) in changes.items()}
        try:
            store.write_json(JOURNAL, {"committed": False, "files": hashes})
            for name, (_, after) in changes.items():
                mode = stat.S_IMODE((store.root / name).stat().st_mode)
                write_atomically(_staged(store.root / name), after, mode | (0o111 if name in executable else 0))
            if stale := _changed(store, hashes):
                raise PathwayError(
                    f"{', '.join(stale)} changed since the audit, so nothing was edited. Run `pathway fix` again."
                )
            store.write_json(JOURNAL, {"committed": True, "files": hashes})
        finally:
            _settle(store)


def recover(store: Store) -> bool:
    """True when a batch that was cut short has now been finished."""
    if not (store.folder / JOURNAL).exists():
        return False
    with FileLock(store.path("fix.lock")):
        return _settle(store)


def _changed(store: Store, hashes: dict[str, str]) -> list[str]:
    return [name for name, digest in hashes.items() if sha256((store.root / name).read_bytes()).hexdigest() != digest]


def _settle(store: Store) -> bool:
    path = store.folder / JOURNAL
    if not path.exists():
        return False
    journal = json.loads(path.read_bytes())
    inside = {
        name: digest
        for name, digest in journal["files"].items()
        if (store.root / name).resolve().is_relative_to(store.root)
    }
    pending = {name: digest for name, digest in inside.items() if _staged(store.root / name).exists()}
    finish = bool(journal["committed"]) and not _changed(store, pending)
    for target in (store.root / name for name in inside):
        if finish and _staged(target).exists():
            os.replace(_staged(target), target)
        for leftover in target.parent.glob(f"*.{target.name}.pathway-new*"):
            leftover.unlink()
    path.unlink()
    return finish
