"""Receipts: proof that these very inputs passed a verification."""

from __future__ import annotations

import json
from hashlib import sha256

from pathway.audit import Audit
from pathway.ledger.events import READ_BACK, VERSION, Verified, decode
from pathway.ledger.log import Ledger
from pathway.ledger.store import Store, slug
from pathway.verify import inputs


def _name(service: str) -> str:
    return f"receipts/{slug(service)}-{sha256(service.encode(errors='replace')).hexdigest()[:6]}.json"


def write(ledger: Ledger, verified: Verified) -> None:
    ledger.store.write_json(_name(verified.service), verified.as_json(), READ_BACK)
    ledger.append(verified)


def read(store: Store, service: str) -> Verified | None:
    """A damaged receipt proves nothing, so it counts as none."""
    try:
        stored = json.loads((store.folder / _name(service)).read_bytes())
        if not isinstance(stored, dict) or stored.get("v") != VERSION:
            return None
        receipt = decode(stored | {"kind": Verified.kind})
    except (OSError, ValueError):
        return None
    return receipt if isinstance(receipt, Verified) else None


def is_fresh(audit: Audit, verified: Verified) -> bool:
    def hashes() -> tuple[str, str]:
        return inputs.own_hash(audit, [verified.service]), inputs.project_hash(audit)

    own, whole = audit.project.remember(verified.service, is_fresh, hashes)
    return verified.own_inputs == own if verified.own_inputs else verified.inputs == whole


def heed(audit: Audit, store: Store) -> None:
    """Rank the findings by what fresh receipts showed."""
    receipts = filter(None, (read(store, service) for service in audit.services))
    fresh = [each for each in receipts if (each.disproved or each.confirmed) and is_fresh(audit, each)]
    audit.observe({key for each in fresh for key in each.disproved}, {key for each in fresh for key in each.confirmed})
