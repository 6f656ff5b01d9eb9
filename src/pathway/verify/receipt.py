"""Receipts: proof that these very inputs passed a verification."""

from __future__ import annotations

import json
from hashlib import file_digest, sha256
from typing import Any

from pathway.audit import Audit
from pathway.ledger.store import Store, slug
from pathway.project.files import Mode

VERSION = 1


def inputs_hash(audit: Audit) -> str:
    """Of every file that git has or would add, and of the ignored ones that the audit read."""
    project, digest = audit.project, sha256()
    for path in sorted({*project.modes, *project.loaded}):
        file, mode = project.root / path, project.modes.get(path, Mode.FILE)
        digest.update(f"{path}\0{mode}\0".encode(errors="surrogateescape"))
        if mode is Mode.SYMLINK:
            digest.update(project.load(path, 4096))
        elif file.is_file():
            with file.open("rb") as stream:
                digest.update(file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def _name(service: str) -> str:
    return f"receipts/{slug(service)}-{sha256(service.encode(errors='replace')).hexdigest()[:6]}.json"


def write(store: Store, receipt: dict[str, Any]) -> str:
    return store.write_json(_name(receipt["service"]), {"v": VERSION, **receipt})


def read(store: Store, service: str) -> dict[str, Any] | None:
    try:
        receipt = json.loads((store.folder / _name(service)).read_bytes())
    except (OSError, ValueError):
        return None
    return receipt if isinstance(receipt, dict) and receipt.get("v") == VERSION else None
