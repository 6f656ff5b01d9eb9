"""`fix`."""

from __future__ import annotations

import os
import shlex
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from pathway.audit import record
from pathway.cli import Exit
from pathway.cli.workspace import Workspace
from pathway.output import repair_text, terminal

if TYPE_CHECKING:
    from pathway.fix.patch import Patch

_LARGE_BATCH = 5


def fix(options: Namespace) -> Exit:
    from pathway.fix import account, patch, plan, transaction

    workspace, only_shows = Workspace(options), options.diff or options.output
    if not only_shows and transaction.recover(workspace.ledger):
        terminal.say("An earlier batch was cut short, and has now been finished.")
        workspace = Workspace(options)
    before = workspace.audit()
    batch = plan.plan(before, unsafe=options.unsafe, suspects=options.suspects)
    changes = batch.changes
    if only_shows:
        _show_patch(patch.Patch(batch), list(changes), options)
        return Exit.FAILED if batch.after.defects else Exit.OK
    if options.verify and changes:
        from pathway.cli.verify import is_no_worse

        if not is_no_worse(workspace, options, before, batch.after):
            return Exit.FAILED
    if len(changes) > _LARGE_BATCH:
        terminal.say(f"This batch changes {len(changes)} files, which is a lot. Read the diff before you commit it.")
        terminal.say("\n".join(patch.Patch(batch).preview()))
    made = account.events(batch, workspace.symptom)
    if changes:
        transaction.apply(workspace.ledger, changes, batch.draft.executable, made)
    after = workspace.audit() if changes else before
    written = (
        workspace.write_record(after, changed_files=list(changes))
        if after.walk.pipelines
        else record.record(after, workspace.history())
    )
    if options.format == "json":
        terminal.show_json(written)
    else:
        terminal.show(repair_text.fix_lines(made, len(changes), after, unsafe=options.unsafe))
    return Exit.FAILED if after.defects else Exit.OK


def _show_patch(patch: Patch, files: list[str], options: Namespace) -> None:
    if options.output:
        with open(options.output, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            stream.write(patch.whole().encode(errors="surrogateescape"))
        written = f"Wrote the patch, with any values in its lines. Next: git apply {shlex.quote(options.output)}"
        terminal.say(written if files else "There is no edit to make, so the patch is empty.")
    if options.format == "json":
        terminal.show_json({"patch": patch.without_values(), "files": files, "preview": patch.preview()})
    elif options.output or sys.stdout.isatty():
        terminal.show(repair_text.preview_lines(patch.preview()))
    else:
        _write_patch(patch.without_values())


def _write_patch(text: str) -> None:
    """A patch has to come out byte for byte, whatever the stream's encoding and line ends."""
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    else:
        sys.stdout.write(text)
