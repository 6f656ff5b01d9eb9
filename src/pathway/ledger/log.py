"""The ledger: one JSON event a line, only ever appended to."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import Any

from pathway.ledger.shared import SharedRef
from pathway.ledger.store import FOLDER, Store, now
from pathway.model.errors import PathwayError

VERSION = 1
Event = dict[str, Any]
_NAME = "ledger.jsonl"
_FIELDS = {
    "intent": {"symptom", "target"},
    "triggered": {"cycle", "answer"},
    "outcome": {"cycle", "result"},
    "escalation": {"symptom", "target"},
    "fix": {"rule", "path", "subjects", "services", "remedy"},
    "verify": {"service", "rung", "passed", "observations", "summary", "inputs"},
    "audit": {"stages"},
}


def parse(content: bytes) -> list[Event]:
    """A line that a kill cut short was never acted on, so it is passed over."""
    events = []
    for number, line in enumerate(content.splitlines(), 1):
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if not isinstance(event, dict) or not all(isinstance(event.get(key), str) for key in ("id", "kind", "at")):
            continue
        if event.get("v") != VERSION:
            raise PathwayError(f"{FOLDER}/{_NAME} was written by a newer pathway. Upgrade pathway to read it.")
        if missing := _FIELDS.get(event["kind"], set()) - event.keys():
            raise PathwayError(
                f"{FOLDER}/{_NAME}:{number} lacks {', '.join(sorted(missing))}. Mend or remove that line."
            )
        events.append(event)
    return events


def _lines(events: list[Event]) -> bytes:
    return b"".join(json.dumps(event).encode() + b"\n" for event in events)


class Ledger:
    def __init__(self, store: Store, shared: SharedRef | None = None) -> None:
        self.store, self.shared = store, shared

    def events(self) -> list[Event]:
        path = self.store.folder / _NAME
        events = parse(path.read_bytes()) if path.is_file() and not path.is_symlink() else []
        return list({event["id"]: event for event in events}.values())

    def pull(self) -> str:
        """Take in what the team has written. Returns the commit that it came from."""
        if self.shared is None:
            return ""
        commit, content = self.shared.fetch()
        known = {event["id"] for event in self.events()}
        self._write([event for event in parse(content) if event["id"] not in known])
        return commit

    def append(
        self, kind: str, fields: Event, *, only_if: Callable[[list[Event]], bool] | None = None, share: bool = True
    ) -> Event | None:
        """Add an event, unless `only_if` refuses the ledger as it then is. A push that loses a race starts over."""
        event = {"v": VERSION, "id": os.urandom(6).hex(), "at": now(), "kind": kind, **fields}
        if only_if is None:
            self._write([event])  # first here, so that it is not lost if the remote cannot be reached
        for _ in range(20):
            parent = self.pull() if share else ""
            events = self.events()
            if only_if is not None and not only_if(events):
                return None
            pending = [event] if only_if else []
            if not share or self.shared is None or self.shared.push(parent, _lines(events + pending)):
                self._write(pending)
                return event
        raise PathwayError("The shared ledger refuses every push. Check that you may push to its ref.")

    def _write(self, events: list[Event]) -> None:
        if events:
            with self.store.path(_NAME).open("a+b", buffering=0) as stream:
                stream.seek(max(stream.seek(0, os.SEEK_END) - 1, 0))
                torn = stream.read(1) not in (b"", b"\n")
                stream.write(b"\n" * torn + _lines(events))
                os.fsync(stream.fileno())
