"""Artifacts and images that one job makes, and that the job which wants them does not get."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from pathway import rules
from pathway.engine import retired
from pathway.engine.walk import Site
from pathway.formats.document import Node
from pathway.formats.expression import blanked
from pathway.model import paths
from pathway.model.edit import AddEntry, Edit, InsertLine, Substitute
from pathway.model.need import Kind
from pathway.model.resemblance import one_slip_from
from pathway.model.trail import Loss

_PUSHES = r'docker push|--push|"push": true|push=true'
_TAKES = r"imagetools create|manifest create|ssh.*docker[ -](compose.* )?pull|kubectl (set image|rollout)|helm upgrade"
_MAY_REARRANGE = r"\b(mv|cp|find|for|tar|zip|unzip|ls|rsync|mkdir|make|cd) |\.sh\b|working-directory|\bbuild\b"


def needing(job: Node, *others: str) -> tuple[Edit, ...]:
    needs, listed = job["needs"], ", ".join(others)
    if not needs.texts:
        return (AddEntry(job.heading, (), "needs", f"[{listed}]" if others[1:] else listed),)
    first = next(iter(needs))
    if needs.text:
        edit = Substitute(first.location, first.text, f"[{first.text}, {listed}]", first.column)
        return () if needs.style else (edit,)
    if needs.style == "flow":
        return (Substitute(needs.location, "[", f"[{listed}, "),)
    return tuple(InsertLine(first.location, f"- {other}") for other in others)


def _steps(jobs: Mapping[str, Node], action: str) -> list[tuple[str, Node]]:
    return [(name, step) for name, job in jobs.items() for step in job["steps"] if step["uses"].text.startswith(action)]


def check(site: Site, jobs: Mapping[str, Node], awaited: Mapping[str, set[str]]) -> None:
    """`awaited` has, for each job, all that end before it starts."""
    uploads = _steps(jobs, "actions/upload-artifact@")
    downloads = [each for each in _steps(jobs, "actions/download-artifact@") if not each[1]["with"]["run-id"]]
    for taker, download in downloads:
        wanted = download["with"]["name"] or download["with"]["pattern"]
        _check_landing(site, jobs[taker], download, [step for giver, step in uploads if giver in awaited[taker]])
        names = _per_row(wanted.text, jobs[taker]["strategy"]["matrix"])
        named = [(giver, step["with"]["name"]) for giver, step in uploads if giver != taker]
        matched, late = list[tuple[str, Node]](), list[str]()
        for text in (text for text in names if text and not set(text) & set("{!(")):
            own = [(giver, name) for giver, name in named if fnmatchcase(blanked(name.text), text)]
            matched += own
            if not (download["with"]["name"] and any(giver in awaited[taker] for giver, _ in own)):
                late += [giver for giver, _ in own if giver not in awaited[taker] and taker not in awaited[giver]]
        if not wanted and not any(giver in awaited[taker] for giver, _ in named):
            late = [giver for giver, _ in named if taker not in awaited[giver]]
        if late:
            shown = wanted.text or "every artifact"
            defect = f"the job {taker} downloads {shown}, and does not wait for {late[0]}, which uploads it"
            remedy, guess = f"add {late[0]} to needs, or ask for less", "that job may be done in time"
            # What another job awaits and downloads may be meant for that one alone.
            is_for_another = any(late[0] in awaited[other] for other, _ in downloads)
            edits = () if is_for_another else needing(jobs[taker], *dict.fromkeys(late))
            loss = Loss("artifact-missing", wanted.location, defect, remedy, edits, False, guess=guess)
            site.broken(wanted.text, Kind.RESOURCE, loss)
        for _, name in (each for each in named if each[0] in awaited[taker] and each not in matched):
            for loss in _misspelt(name, wanted.text):
                site.broken(name.text, Kind.RESOURCE, loss)
    for taker, step in _steps(jobs, "actions/deploy-pages@"):
        givers = [giver for giver, _ in _steps(jobs, "actions/upload-pages-artifact@")]
        if givers and {taker, *awaited[taker]}.isdisjoint(givers):
            defect = f"the job {taker} deploys the pages, and does not wait for {givers[0]}, which uploads them"
            edits = needing(jobs[taker], givers[0])
            loss = Loss("artifact-missing", step.location, defect, f"add {givers[0]} to needs", edits, False)
            site.broken("github-pages", Kind.RESOURCE, loss._replace(guess="that job may be done in time"))
    _check_images(site, jobs, awaited)
    for _, step in uploads if downloads else ():
        _check_hidden(site, step)


def _check_images(site: Site, jobs: Mapping[str, Node], awaited: Mapping[str, set[str]]) -> None:
    """A job that merges or deploys images, and waits for none of the jobs that push them."""
    texts = {name: json.dumps(job["steps"].plain()) for name, job in jobs.items()}
    givers = [name for name, text in texts.items() if re.search(_PUSHES, text) and not jobs[name]["if"]]
    for taker in (name for name, text in texts.items() if re.search(_TAKES, text) and not re.search(_PUSHES, text)):
        late = [giver for giver in givers if giver not in awaited[taker] and taker not in awaited[giver]]
        is_merge = re.search("imagetools create|manifest create", texts[taker])
        late = [giver for giver in late if not is_merge or not any(giver in awaited[other] for other in jobs)]
        if late and not jobs[taker]["if"] and ((is_merge and "arm" in late[0]) or awaited[taker].isdisjoint(givers)):
            defect = f"the job {taker} uses the images, and does not wait for {late[0]}, which pushes them"
            remedy, edits = f"add {late[0]} to needs", needing(jobs[taker], *late)
            loss = Loss(
                "image-not-pushed", jobs[taker].heading, defect, remedy, edits, False, guess="it may use others"
            )
            site.broken(taker, Kind.RESOURCE, loss)


def _per_row(text: str, matrix: Node) -> list[str]:
    axis = re.search(r"\$\{\{ *matrix\.([\w-]+) *\}\}", text)
    return [text.replace(axis[0], value) for value in matrix[axis[1]].texts] if axis else [text]


def _check_landing(site: Site, job: Node, download: Node, uploads: list[Node]) -> None:
    """An artifact holds a folder's content without the folder. Several land in a folder each, unless merged."""
    given, steps = download["with"], list(job["steps"])
    later = json.dumps([step.plain() for step in steps if step.location > download.location])
    if not uploads or re.search(_MAY_REARRANGE, later) or sum("download-" in s["uses"].text for s in steps) > 1:
        return
    target = given["path"].text.removeprefix("./").rstrip("/")
    if given["name"]:
        sent = [each["with"]["path"].text for each in uploads if each["with"]["name"].text == given["name"].text]
        folder = re.fullmatch(r"(?:\./)?(\w+)/?\*{0,2}", "".join(sent[:1]).strip())
        is_read = folder and (re.search(rf'[" ](\./)?{folder[1]}/', later) or _publishes(job, folder[1]))
        if not folder or not is_read or target not in ("", "."):
            return
        defect = f"this puts the content of {folder[1]} at the root, and a later step looks in {folder[1]}"
        key, text = "path", folder[1]
    else:
        is_several = uploads[1:] or "matrix." in uploads[0]["with"]["name"].text or "@v4" in download["uses"].text
        is_read = re.search(rf'[" n](\./)?{re.escape(target)}/\*(\.[\w.]+)?["\\ ]', later) or _publishes(job, target)
        if not (target and is_several and is_read) or given["merge-multiple"] or f"{target}/**" in later:
            return
        if re.search(rf"{re.escape(target)}/[^ \"\\]+/", later):
            return
        defect = f"each artifact lands in a folder of its own in {target}, and a later step looks for files there"
        key, text = "merge-multiple", "true"
    edits = () if key in given else (AddEntry(download.location, ("with",), key, text),)
    loss = Loss("artifact-missing", download.location, defect, f"add `{key}: {text}`", edits, False)
    site.broken(key, Kind.RESOURCE, loss._replace(guess="that step may do without them"))


def _publishes(job: Node, folder: str) -> bool:
    """Whether an action takes that folder for want of another."""
    for step in job["steps"]:
        table = rules.load("actions/prerequisites")["publishes_by_default"]
        usual, *keys = table.get(step["uses"].text.partition("@")[0], [None])
        if usual == folder and step["with"].mapping.keys().isdisjoint(keys):
            return True
    return False


def _misspelt(name: Node, pattern: str) -> Iterator[Loss]:
    start = pattern.removesuffix("*")
    written = "-".join(name.text.split("-")[: start.count("-")]) + "-"
    if re.fullmatch(r"[a-zA-Z-]{6,}-\*", pattern) and one_slip_from(written, [start]):
        defect, edits = (
            f"a later job downloads {pattern}, which misses this name",
            (Substitute(name.location, written, start),),
        )
        yield Loss("artifact-missing", name.location, defect, f"write {start}", edits, False, guess="it may be meant")


def _check_hidden(site: Site, step: Node) -> None:
    """One hidden path alone is followed to its reader."""
    listed = [line.strip() for line in step["with"]["path"].text.strip().split("\n")]
    hidden = next((path for path in listed if re.match(r"\.\w", paths.name(path.rstrip("/*"))) and path[0] != "!"), "")
    is_skipped = listed[1:] and hidden and not step["with"]["include-hidden-files"]
    if is_skipped and retired.has_changed(site.project, "artifacts_skip_hidden_files"):
        defect, remedy = f"upload-artifact skips hidden files, and {hidden} is one", "add `include-hidden-files: true`"
        edits, guess = (AddEntry(step.location, ("with",), "include-hidden-files", "true"),), "no job may read it"
        site.broken(
            hidden, Kind.FILE, Loss("artifact-missing", step.location, defect, remedy, edits, False, guess=guess)
        )
