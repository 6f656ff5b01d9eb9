"""The folder or the file that an action is given to ship."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pathway import rules
from pathway.engine import files
from pathway.engine.call import Call
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.need import Kind
from pathway.model.trail import Loss, losses
from pathway.model.value import is_known
from pathway.rules import names
from pathway.rules.actions import may
from pathway.stages.ci.github.state import JobState

_PLAIN = re.compile(r"(\./)?\.?\w[\w.-]*(/[\w.-]+)*")


def check(job: JobState, call: Call, name: str, judged: frozenset[str]) -> None:
    """`judged` are the inputs that the action is known to require, and that are reported as missing elsewhere."""
    table = rules.load("actions/prerequisites")
    given: Mapping[str, Node] = job.step["env"].mapping | job.step["with"].mapping
    own_folders = [key for key in given if re.match("(?i)work(ing)?[-_]?dir|cwd", key)]
    for key, node in (pair for pair in given.items() if own_folders in ([], [pair[0]])):
        is_a_source = may("ship_files", name) and re.fullmatch(table["names_a_source"], key.lower())
        if key == table["takes_output"].get(name) or is_a_source:
            found = _PLAIN.match(node.text.strip())
            if found and node.text.strip()[found.end() :][:2] in ("", "/", "/*", "\n", ",", "/\n"):
                loss = _in_working_folder(job, call, node, found[0])
                loss = loss or (
                    None if key.lower() in judged or job.step["if"] else _missing(job, call, node, found[0])
                )
                if loss:
                    job.in_step.wiring.broken(found[0], Kind.FILE, loss._replace(safe=False), fatal=True)


def _in_working_folder(job: JobState, call: Call, node: Node, written: str) -> Loss | None:
    """A working directory holds for scripts. An action's paths still start at the workspace."""
    folder = paths.below(paths.CHECKOUT, min(job.worked_in, default=""))
    if len(job.worked_in) != 1 or not folder or not is_known(folder) or "../" in job.text:
        return None
    top = written.removeprefix("./").partition("/")[0]
    if top == folder.partition("/")[0] or call.find(top):
        return None
    is_open = job.hosted.unfollowed_actions and not call.tree.has(call.path(f"{folder}/{top}"))
    if is_open or re.search("(?i)workspace|cd \\.\\.", job.text):
        return None
    meant = f"{folder}/{written.removeprefix('./')}"
    defect = f"the job's scripts work in {folder}, but an action looks for {written} at the root"
    edits, guess = (Substitute(node.text_start, written, meant),), "a script may write it there"
    return Loss("file-missing", node.location, defect, f"write {meant}", edits, guess=guess)


def _missing(job: JobState, call: Call, node: Node, written: str) -> Loss | None:
    """Only where something else was evidently meant, or the job builds nothing: the action may make it itself."""
    found, guess = files.look_for(call.site.project, call.tree, call.cwd, written), "the action may make it itself"
    if found and (lost := losses(found.file.trail)) and lost[-1].edits:
        own = (edit for edit in lost[-1].edits if isinstance(edit, Substitute))
        edits = tuple(
            Substitute(node.text_start, written, f"/{written}".replace(e.old, e.new)[1:], node.column) for e in own
        )
        return lost[-1]._replace(location=node.location, edits=edits, guess=guess)
    is_built = names.is_a("sites", written.removeprefix("./").partition("/")[0])
    if not found and is_built and job.clones and not call.tree.guess(call.path(written)):
        defect = f"there is no {written} here, and no step of this job builds it"
        return Loss("file-missing", node.location, defect, "build or download it first", guess=guess)
    return None
