"""Names of actions, runners and secrets that are one slip away from a known one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container

from pathway import rules
from pathway.engine.walk import Site
from pathway.formats.document import Node
from pathway.model.edit import Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.resemblance import closest, one_slip_from
from pathway.model.trail import Loss
from pathway.project import git
from pathway.project.files import Project
from pathway.rules.actions import latest_release

_ONLY_GITHUB_KNOWS = "only GitHub can tell that there is none"


def _report(site: Site, node: Node, name: str, meant: str, kind: str, guess: str) -> None:
    edits = (Substitute(node.location, name, meant),) if meant and name in node.text else ()
    remedy = f"write {meant}" if meant else "name one that exists"
    loss = Loss("name-unknown", node.location, f"no {kind} {name} is known", remedy, edits, False, guess=guess)
    site.broken(name, Kind.RESOURCE, loss, fatal=True)


def check_action(site: Site, name: str, uses: Node) -> None:
    known = [*rules.load("actions/facts"), *rules.load("actions/token")["actions"]]
    table = rules.load("actions/runner")
    known += [*table["actions"].split(), *(f"actions/{each}" for each in table["of_github"].split())]
    if name not in known and (meant := one_slip_from(name, known)):
        _report(site, uses, name, meant, "action", _ONLY_GITHUB_KNOWS)
    elif name not in known and name.startswith("actions/") and name.split("/")[1] not in table["of_github"].split():
        _report(site, uses, name, closest(name, known) or "", "action", _ONLY_GITHUB_KNOWS)


def check_version(site: Site, uses: Node) -> None:
    name, _, ref = uses.text.partition("@")
    pins = (
        re.findall(rf"{re.escape(name)}@([0-9a-f]{{39,41}})\b", site.project.text(uses.location.path))
        if len(ref) > 38
        else []
    )
    if pins.count(ref) == 1 and (
        meant := one_slip_from(ref, (pin for pin in pins if pin != ref and pins.count(pin) > 1))
    ):
        _report(site, uses, ref, meant, "commit", _ONLY_GITHUB_KNOWS)
    if major := re.fullmatch(r"v(\d+)", ref):
        latest, known_on = latest_release(name)
        if int(major[1]) > latest > 0 and site.project.day < known_on:
            _report(site, uses, f"@{ref}", f"@v{latest}", "version", _ONLY_GITHUB_KNOWS)
    if name.partition("/")[0].lower() in rules.load("actions/runner")["tag_with_v"].split() and re.fullmatch(
        r"\d(\.\d+){0,2}", ref
    ):
        _report(site, uses, f"@{ref}", f"@v{ref}", "version", _ONLY_GITHUB_KNOWS)
    if found := re.fullmatch(r"(?:[a-uw-z]v|vv|V|v\.)(\d[\d.]*)|v(\d+\.\d+\.)0(\d)", ref):
        meant = "v" + "".join(filter(None, found.groups()))
        _report(site, uses, f"@{ref}", f"@{meant}", "version", _ONLY_GITHUB_KNOWS)


def check_runner(site: Site, label: str, runs_on: Node) -> None:
    table = rules.load("actions/prerequisites")
    meant = one_slip_from(label, table["runner_labels"])
    if label != meant and (meant or re.fullmatch(table["no_runner_labels"], label)):
        _report(site, runs_on, label, meant, "runner", "the owner may have given one this label")


def check_stored(site: Site, path: str, inputs: Container[str]) -> None:
    """A secret or a variable that a workflow reads once, and elsewhere from the other store or spelt differently."""
    text = re.sub(r"(?m)^ *#.*", "", site.project.text(path))
    reads = list(re.finditer(r"\{\{ *((secrets|vars)\.([\w-]+)) *\}\}", text))
    counts = Counter(read[1] for read in reads)
    for read in (read for read in reads if counts[read[1]] == 1):
        other = f"{'vars' if read[2] == 'secrets' else 'secrets'}.{read[3]}"
        # Siblings often differ in a digit, or in their last letter.
        usual = (name for name, count in counts.items() if count > 1 and not re.search(r"\d", name + read[1]))
        alike = one_slip_from(read[1], (name for name in usual if name[-1] == read[1][-1]))
        alike = f"inputs.{read[3]}" if read[3].lower() in inputs and read[2] == "secrets" else alike
        if meant := other if counts[other] > 1 or (counts[other] and read[2] == "vars") else alike:
            at = Location(path, text.count("\n", 0, read.start()) + 1)
            defect, edits = (
                f"this reads {read[1]}, and the rest of the workflow {meant}",
                (Substitute(at, read[1], meant),),
            )
            loss = Loss("name-unknown", at, defect, f"write {meant}", edits, False, guess="the settings may have both")
            site.broken(read[3], Kind.RESOURCE, loss)


def is_only_read(project: Project, name: str) -> bool:
    """Whether the project spells an output's name only where its workflows read it, hand it on or log it."""

    def search() -> bool:
        read = rf"(?im)([\w-]+: *\$\{{\{{[^}}]*)?outputs\.{re.escape(name)}\b|^ *#.*|echo [^>\n]*$"
        naming = git.files_naming(project.root, name, project.commit)
        others = (
            re.sub(read, "", project.text(path)) if path.startswith(".github/workflows/") else name for path in naming
        )
        return bool(naming) and not any(name in text for text in others)

    return project.remember(name, is_only_read, search)
