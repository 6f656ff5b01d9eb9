"""What a workflow's jobs lose when they are split off or copied."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pathway.audit.change.sides import Change, Doubt
from pathway.audit.environments import family_of
from pathway.audit.inputs import documents
from pathway.audit.texts import SETTING, Texts
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.need import Kind
from pathway.model.trail import Loss


def _workflows(texts: Texts) -> dict[str, Node]:
    files = (path for path in texts.wiring if path.startswith(".github/workflows/"))
    return {path: root for path in files for root in documents(texts, path)}


def _unhanded(texts: Texts) -> Iterator[tuple[tuple[str, str], Node, str]]:
    """Each job that calls a workflow of the project, with a secret that this insists on and is not handed."""
    workflows = _workflows(texts)
    for path, root in workflows.items():
        for name, job in root["jobs"].mapping.items():
            called = job["uses"].text.removeprefix("./")
            if called not in workflows or job["secrets"].text == "inherit":
                continue
            declared = workflows[called]["on"]["workflow_call"]["secrets"]
            has_own = any(each["environment"] for each in workflows[called]["jobs"].mapping.values())
            others = (each for other in workflows.values() for each in other["jobs"].mapping.values())
            is_usual = any(each["uses"].text == job["uses"].text and each["secrets"].text for each in others)
            used = re.findall(r"\$\{\{\s*secrets\.(\w+)\s*\}\}", texts.text(called))
            lacking = [key for key in used if key not in job["secrets"] and key not in declared]
            lacking = [key for key in lacking if key.upper() != "GITHUB_TOKEN"]
            if lacking and (is_usual or not has_own):
                yield (path, name), job, lacking[0]


def secrets_not_handed(change: Change) -> Iterator[Doubt]:
    """It also holds where the secret goes to an action that is not followed."""
    if change.changed(list(_workflows(change.new))):
        known = {(called, key) for called, _, key in _unhanded(change.old)}
        for (path, name), job, key in _unhanded(change.new):
            if ((change.former(path), name), key) not in known:
                defect = f"{job['uses'].text} uses the secret {key}, and this job does not hand it on"
                loss = Loss("secret-not-passed", job["uses"].location, defect, "add `secrets: inherit`")
                yield Doubt(key, Kind.RESOURCE, loss)


def left_behind(change: Change) -> Iterator[Doubt]:
    """A line has moved to another workflow, and the `env` that it reads has not."""
    before = _workflows(change.old)
    for at, line in change.added_lines:
        for name in SETTING.findall(line) if at.path.startswith(".github/") else ():
            is_read = re.search(rf"\$\{{?{name}\b(?!:?[-=])", line)
            if not is_read or re.search(rf"\b{name}\s*(?:=|:\s)", change.new.text(at.path)):
                continue
            for path, root in before.items() if at.path.startswith(".github/workflows/") else ():
                if name in root["env"] and line.strip() in change.old.text(path):
                    defect = f"this line had {name} from the `env` of {path}, and nothing in this workflow sets it"
                    yield Doubt(name, Kind.VARIABLE, Loss("no-longer-proven", at, defect, f"set {name} here too"))


def half_adapted(change: Change) -> Iterator[Doubt]:
    """A copy of a workflow names a new file in place of the old one, but not everywhere."""
    added = [paths.name(path) for path in change.changed(change.new.wiring) if change.is_added(path)]
    originals = {line.strip() for path in _workflows(change.old) for _, line in change.old.lines(path)}
    for path in filter(change.is_added, _workflows(change.new)):
        for own in added:
            naming = [line.strip() for _, line in change.new.lines(path, own)]
            for other in (
                name for name in change.before.project.by_name if naming and family_of(name) == family_of(own)
            ):
                word = re.compile(rf"(?<![\w.-]){re.escape(other)}(?![\w.-])")
                left = [at for at, line in change.new.lines(path, other) if word.search(line) and own not in line]
                left = [at for at in left if change.after.project.line(at).strip() in originals]
                if left and not any(map(word.search, naming)):
                    defect = f"this new workflow uses {own} in place of {other}, but this line still names {other}"
                    yield Doubt(other, Kind.FILE, Loss("half-added", left[0], defect, f"write {own}"))


def waiting_for_nothing(change: Change) -> Iterator[Doubt]:
    workflows = _workflows(change.new)
    known = {root["name"].text.lower() or path for path, root in workflows.items()}
    for path in change.changed(list(workflows)):
        for item in workflows[path]["on"]["workflow_run"]["workflows"]:
            is_new = item.text not in change.old.text(change.former(path))
            if is_new and item.text.lower() not in known and "*" not in item.text:
                defect = f"no workflow is named {item.text}, so this one never starts"
                loss = Loss("half-added", item.location, defect, "use the `name` of the workflow that it follows")
                yield Doubt(item.text, Kind.RESOURCE, loss)
