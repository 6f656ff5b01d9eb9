"""The paths that a workflow hands to a program or an action of which no table knows what it reads."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from pathway import rules
from pathway.engine import files
from pathway.engine.call import Call
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.resemblance import one_slip_from
from pathway.model.trail import Loss, losses
from pathway.model.tree import has_wildcard
from pathway.model.value import is_known
from pathway.rules import names
from pathway.rules.programs import program

_PLAIN_PATH = re.compile(r"(\./)?([\w.-]+/)*[\w.-]*\w/?")
_NOT_FOR_READING = re.compile(
    r"(?i)^-[od]$|out|dest|target|remote|name|exclu|ignor|skip|report|log|result|write|save|cache|url|branch|pattern|tag|imag|repo"
    "|server|base|label|title|--paths"
)
_HOMES = r"^(/home/[^/]+|/root)"
_MAY_MOVE = re.compile(r"\b(mv|cp|tar|unzip|ln) ")
_GUESS = "it may be a path to write, or start elsewhere"


def check_command(call: Call) -> None:
    if call.in_workflow and call.machine.job and not call.may_fail and call.program != "gh":
        given = []
        for before, word in zip(call.words, call.words[1:], strict=False):
            flag, _, text = word.rpartition("=")
            if "/" in text or not flag[:1].isalpha():  # in KEY=name, the program may look the name up itself
                given.append((flag or (before if before.startswith("-") else ""), text, call.location))
        check(call, given)


def check(call: Call, given: Sequence[tuple[str, str, Location]]) -> None:
    """Each text comes with the flag or the input that it is given to. One of them may be where the others start."""
    for _, written, at in (
        each for each in given if re.fullmatch(r"/\w[\w./-]*", each[1]) and not _NOT_FOR_READING.search(each[0])
    ):
        _check_absolute(call, written, at)
    wanted = [each for each in given if _is_a_path(call, each[1]) and not _NOT_FOR_READING.search(each[0])]
    wanted = [each for each in wanted if _is_spelt(call, each[1], each[2])]
    if not wanted or not is_known(call.cwd) or not call.tree.names(paths.CHECKOUT):  # an action may read through git
        return
    texts = (part for _, text, _ in given for part in text.split(","))
    folders = [call.cwd, *(call.path(text) for text in texts if (file := call.find(text)) and file.folder)]
    for _, written, at in wanted:
        places = [paths.resolve(folder, written) for folder in folders]
        if not any(map(call.tree.expect, places)) and (loss := _missing(call, folders[-1], written, at)):
            call.site.broken(written, Kind.FILE, loss._replace(guess=_GUESS, safe=False), fatal=True)


def _check_absolute(call: Call, written: str, at: Location) -> None:
    """A path of two parts or more that is the project's but for its start."""
    meant = written.lstrip("/")
    is_the_projects = "/" in meant.rstrip("/") and call.tree.has(paths.in_checkout("/".join(meant.split("/")[:2])))
    if is_the_projects and not call.tree.expect(written) and _is_spelt(call, written, at):
        defect, edits = f"{written} starts at the machine's root", (Substitute(at, written, meant),)
        loss = Loss("file-missing", at, defect, f"write {meant}", edits, False, guess="it may be another machine's")
        call.site.broken(written, Kind.FILE, loss, fatal=True)


def _is_spelt(call: Call, text: str, at: Location) -> bool:
    """A variable's value is never shown."""
    return any(text in call.site.project.line(at.down(count)) for count in range(8))


def _is_a_path(call: Call, text: str) -> bool:
    """Only its ending or its first folder tells one from a name such as owner/repository."""
    if not _PLAIN_PATH.fullmatch(text) or text.startswith(("-", "..")):
        return False
    top = text.removeprefix("./").partition("/")[0]
    if "." in paths.name(text):
        is_the_projects = "/" in text and paths.name(text) in call.site.project.by_name
        return is_the_projects or (names.is_a("sources", paths.name(text)) and bool(paths.suffix(text)))
    return text.startswith("./") or text.endswith("/Dockerfile") or ("/" in text and bool(call.find(top)))


def _missing(call: Call, folder: str, written: str, at: Location) -> Loss | None:
    project, name = call.site.project, paths.name(written.rstrip("/"))
    inside = paths.below(paths.CHECKOUT, paths.resolve(folder, written))
    is_a_workflow = f".github/workflows/{name}" in project.modes
    if not inside or is_a_workflow or project.ignored_by(inside) or project.ignored_by(f"{inside}/"):
        return None

    def mentions(word: str) -> int:
        return len(re.findall(rf"(?m)^[^#\n]*?(?<![\w.-]){re.escape(word)}(?![\w.-])", project.text(at.path)))

    found = files.look_for(project, call.tree, folder, written)
    if found and (lost := losses(found.file.trail)):
        home = paths.below(paths.CHECKOUT, paths.parent(found.path))
        if not lost[-1].is_slip and home and mentions(paths.name(home)):
            return None  # the program may have been sent there
        return lost[-1]._replace(location=at, edits=tuple(edit._replace(at=at) for edit in lost[-1].edits))
    if mentions(name) > 1:  # what a step writes, a later one reads
        return None
    defect = f"there is no {written} here, and nothing makes it"
    return Loss("file-missing", at, defect, "add the file, or correct the path")


def check_on_server(call: Call) -> None:
    """A server's files are unknown, but those with names like the project's mostly come from it."""
    project = call.site.project
    if not call.in_workflow or call.may_fail:
        return
    _check_sent_elsewhere(call)
    usual = rules.load("commands")["usual_on_servers"]
    if call.words[0] not in usual and not program(call.program) and (meant := one_slip_from(call.words[0], usual)):
        defect, edits = f"no program {call.words[0]} is known", call.edit(f"{call.words[0]} ", f"{meant} ")
        loss = Loss(
            "program-missing", call.location, defect, f"write {meant}", edits, False, guess="the server may have it"
        )
        call.site.broken(meant, Kind.PROGRAM, loss, fatal=True)
    for before, word in pairwise(call.words):
        name = paths.name(word.rpartition("=")[2])
        is_cut_short = "compose" in name and before == "-f" and f"{name}.yml" in project.by_name and name != "compose"
        if name in project.by_name or not is_known(name) or has_wildcard(name):
            continue
        if not (names.is_a("sources", name) or is_cut_short) or not _is_spelt(call, name, call.location):
            continue
        is_written = call.tree.has(call.path(word)) or re.search(r"\d", name) or len(name) < 8
        if not is_written and (meant := f"{name}.yml" if is_cut_short else one_slip_from(name, project.by_name)):
            defect, edits = f"the project has no {name}; it has {meant}", (Substitute(call.location, name, meant),)
            guess = "the server may have it"
            loss = Loss("file-missing", call.location, defect, f"write {meant}", edits, False, guess=guess)
            call.site.broken(name, Kind.FILE, loss, fatal=True)


def _check_sent_elsewhere(call: Call) -> None:
    """The job has sent a file of this very name to the server, and to another place."""
    if not call.machine.received or _MAY_MOVE.search(call.site.project.text(call.location.path).partition("scp")[2]):
        return
    sent = {re.sub(_HOMES, "~", path) for path in call.machine.received}
    named = [
        word.rpartition("=")[2]
        for word in call.words
        if "." in paths.name(word) and _is_spelt(call, paths.name(word), call.location)
    ]
    if call.program == "docker-compose" and {"-f", "--file"}.isdisjoint(call.words) and "up" in call.words:
        named += [name for name in map(paths.name, sent) if re.fullmatch(r"(docker-)?compose\.ya?ml", name)]
    for word in named if call.program not in ("rm", "echo", "sudo", "docker", "ls", "touch") else ():
        path, name = re.sub(_HOMES, "~", call.path(word)), paths.name(word)
        places = [each for each in sent if paths.name(each) == name]
        if places and all(map(is_known, [path, *places])) and path not in places and not call.tree.has(call.path(word)):
            defect = f"this looks for {name} in another folder than the one that the job sends it to"
            remedy, guess = (
                "send it there; scp-action keeps the folders of its source",
                "the server may have it there too",
            )
            call.site.broken(
                name, Kind.FILE, Loss("file-missing", call.location, defect, remedy, guess=guess), fatal=True
            )
