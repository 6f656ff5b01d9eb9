"""What a workflow's jobs lose when they are split off or copied."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pathway.audit.change.sides import Change, Doubt
from pathway.audit.environments import family_of
from pathway.audit.inputs import documents
from pathway.audit.texts import Texts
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


def _scripts(texts: Texts) -> Iterator[tuple[Node, Node, set[str]]]:
    """Each step that runs a script, with its job and the names that an `env` gives it."""
    for root in _workflows(texts).values():
        for job in root["jobs"].mapping.values():
            for step in (step for step in job["steps"] if step["run"].text):
                yield step["run"], job, {name for each in (root, job, step) for name in each["env"].mapping}


def left_behind(change: Change) -> Iterator[Doubt]:
    """A script has moved to another job or workflow, and the `env` that it reads has not."""
    had: dict[str, set[str]] = {}
    for script, _, given in _scripts(change.old):
        for line in map(str.strip, script.text.splitlines()):
            had[line] = had.get(line, given) & given
    for script, job, given in _scripts(change.new):
        for line in map(str.strip, script.text.splitlines()):
            for name in sorted(had.get(line, set()) - given):
                is_read = re.search(rf"\$(?:\{{|(?i:env):)?{re.escape(name)}\b(?!:?[-=])", line)
                # A program takes some by itself, as sops takes SOPS_AGE_KEY.
                is_taken = name.partition("_")[0].lower() == line.partition(" ")[0] and name.endswith(
                    ("_KEY", "_TOKEN")
                )
                # An action, or an earlier script, may hand it on.
                is_set = any(
                    f"{name}=" in step["run"].text or any(name in node.text for node in step["with"].mapping.values())
                    for step in job["steps"]
                )
                if (is_read or is_taken) and not is_set:
                    defect = f"this script had {name} from an `env` before this change, and has it from none now"
                    loss = Loss("no-longer-proven", script.location, defect, f"set {name} for this job too")
                    yield Doubt(name, Kind.VARIABLE, loss)


def env_files_not_written(change: Change) -> Iterator[Doubt]:
    """A workflow writes a file of settings for a Compose file, which newly reads one of another name."""
    new = change.new
    for path in change.changed(new.wiring):
        callers = [each for each in _workflows(new) if paths.name(path) in new.text(each)]
        writers = [each for each in callers if re.search(r">\s*\S*\.env", new.text(each))]
        services = (each for root in documents(new, path) for each in root["services"].mapping.values())
        for node in (node for each in services for node in list(each["env_file"]) or [each["env_file"]]):
            name = paths.name(node.text)
            if not writers or not name or "$" in name or name in new.project.by_name:
                continue
            others = (each for each in new.wiring if each != path)
            if name not in change.old.text(change.former(path)) and not any(name in new.text(each) for each in others):
                defect = f"this reads {name}, and {writers[0]} writes its settings under another name"
                yield Doubt(name, Kind.FILE, Loss("half-added", node.location, defect, "use one name for both"))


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
