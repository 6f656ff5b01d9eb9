"""What every command opens first: the project, its ledger, and an audit of it."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Any

from pathway.audit import Audit, audit, config, record
from pathway.audit.complaints import Complaint, complaints, known_error
from pathway.audit.run import without_values
from pathway.ledger.history import DEFAULT_SYMPTOM, History
from pathway.ledger.log import Ledger
from pathway.ledger.shared import SharedRef
from pathway.ledger.store import Store
from pathway.model import limits
from pathway.model.errors import PathwayError
from pathway.model.masking import Scrubber, masked_line, withhold
from pathway.project.worktree import WorkingTree


def _lines_of(path: str) -> list[str]:
    try:
        with open(0 if path == "-" else path, encoding="utf-8-sig", errors="replace", closefd=path != "-") as stream:
            text = stream.read(limits.LOG_CHARACTERS + 1)
    except OSError as error:
        raise PathwayError(f"The log {path} cannot be read: {error.strerror}.") from error
    if len(text) > limits.LOG_CHARACTERS:
        raise PathwayError(
            f"The log is over the limit of {limits.LOG_CHARACTERS >> 20} MiB. Pass its end, with `tail`."
        )
    if "\0" in text[:100]:
        raise PathwayError(f"The log {path} is not UTF-8 text. Unpack it, or save it as UTF-8.")
    return text.split("\n")


def _asking() -> dict[str, Any]:
    from pathway.remote.online import Online

    online = Online()
    return {"settle": online.settle, "bases_of": online.bases_of}


class Workspace:
    def __init__(
        self, options: Namespace, *, carries_symptom: bool = True, pulls: bool = False, heeds_receipts: bool = True
    ) -> None:
        """Later commands carry on with the symptom that an earlier one named. Only some may use the network."""
        self.root = Path(options.path or options.folder)
        self._project: WorkingTree | None = WorkingTree(self.root)
        self.carries_symptom, self._heeds_receipts = carries_symptom, heeds_receipts
        self._is_online: bool = options.online
        # Against a base, what is old is what the base has. A break that comes back is new.
        self._weighs_history = not getattr(options, "base", None)
        log = _lines_of(options.log) if options.log else None
        self._log = log or ()
        self._environment: str = options.environment or ""
        self._complaints = None if log is None else complaints(log)
        self._known_error = known_error(log) if log else None
        self.service: str = options.service or ""
        shared = config.load(self._project).root["ledger"]
        self.store = Store(self._project.root)
        self.ledger = Ledger(
            self.store,
            SharedRef(self._project.root, shared["ref"].text, shared["remote"].text or "origin") if shared else None,
        )
        if pulls:
            self.ledger.pull()
        self._typed_symptom: str = options.symptom or ""
        self.symptom: str = masked_line(self._typed_symptom) or (
            self.history().current_symptom if carries_symptom else DEFAULT_SYMPTOM
        )

    def history(self) -> History:
        return History(self.ledger.events())

    def audit(self) -> Audit:
        return self._audit(self.service, self._environment)

    def audit_everything(self) -> Audit:
        return self._audit("", "")

    @staticmethod
    def without_values(result: Audit, text: str) -> str:
        """What a person typed, fit to be stored."""
        return masked_line(Scrubber(result.values.typed)(text))

    def _audit(self, service: str, environment: str) -> Audit:
        project, self._project = self._project or WorkingTree(self.root), None
        symptom = "" if self.symptom == DEFAULT_SYMPTOM else self.symptom
        history = self.history()
        project.keep_folder_name(history.services)
        result = audit(
            project,
            symptom,
            service,
            complaints=self._complaints,
            log=self._log,
            environment=environment,
            weighs_history=self._weighs_history,
            **(_asking() if self._is_online else {}),
        )
        withhold(result.values.distinctive)
        if known := self._known_error:
            shown = without_values(result, Complaint("file", known.subject, 0)).subject
            result.known_error = known._replace(subject=shown, cause=known.cause.replace(known.subject, shown))
        # Only now are the values known. A symptom that the ledger has keeps its spelling, and so its cycles.
        if self._typed_symptom and all(event.symptom != self.symptom for event in history.events):
            self.symptom = result.symptom = self.without_values(result, self._typed_symptom)
        if self._heeds_receipts and (result.defects or result.suspects):
            from pathway.verify import receipt

            receipt.heed(result, self.store)
        record.mark_reverted(result, history)
        return result

    def write_record(self, result: Audit, **parts: Any) -> dict[str, Any]:
        return record.write(result, self.ledger, parts, carried=self.carries_symptom)
