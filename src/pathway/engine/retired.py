"""What worked once, and that its maker has since taken away."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import date
from typing import Any

from pathway import rules
from pathway.engine.references import substitutions
from pathway.engine.walk import Site
from pathway.model import paths
from pathway.model.edit import Edit, Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.project import git
from pathway.project.files import Project
from pathway.rules import names

# An Enterprise Server keeps the old actions, and its runners are its owner's.
_OF_GITHUB_COM = ("action", "runner", "runner_program")


def report(site: Site, since: date, subject: str, loss: Loss) -> None:
    """It is only a note in a commit from before that day, which `bisect` must not blame, and in files for tests."""
    is_for_tests = any(names.is_a("development", name.lower()) for name in loss.location.path.split("/"))
    is_aside = is_for_tests and not loss.location.path.startswith(".github/")  # there, it counts if the workflow ships
    if site.project.day >= since and not is_aside:
        site.broken(subject, Kind.RESOURCE, loss)
    else:
        site.note(loss.rule, loss.location, subject, f"{loss.defect} (since {since})", loss.remedy)


def has_changed(project: Project, what: str) -> bool:
    return bool(project.day >= rules.load("retired")["changed"][what])


def _is_on_own_server(site: Site) -> bool:
    """Whether its remotes are all outside GitHub's own hosts. An SSH alias, which has no dot, tells nothing."""
    project = site.project
    remotes = project.remember("", "remotes", lambda: git.text(project.root, "remote", "-v").lower())
    hosts = re.findall(r"\t(?:\w+://)?(?:[^@/\s]+@)?([\w-]+(?:\.[\w-]+)+)[:/]", remotes)
    return bool(hosts) and not any("github.com" in host or host.endswith(".ghe.com") for host in hosts)


def _edits(site: Site, entry: Mapping[str, Any], name: str, at: Location) -> tuple[Edit, ...]:
    """`write` takes the place of an action's version throughout the file, and of another name on its own line."""
    action, at_sign, _ = name.partition("@")
    new, line = entry.get("write", ""), site.project.line(at)
    if new and at_sign:
        return substitutions(site, at, rf"uses: *\W?{re.escape(action)}@([\w.]+)", new)
    is_alone = re.search(rf"(^|[:;&|]|sudo) *{re.escape(name)}( |$)", line)
    return (
        (Substitute(at, f"{name} ", f"{new} ") if f"{name} " in line else Substitute(at, name, new),)
        if new and is_alone
        else ()
    )


def check(site: Site, kind: str, name: str, at: Location, shown: str = "") -> None:
    """`kind` is a table of rules/retired.toml."""
    for entry in rules.load("retired")[kind]:
        is_named = any(paths.fits(name, pattern) for pattern in entry.get("names", ()))
        is_spared = any(paths.fits(name, pattern) for pattern in entry.get("except", ()))
        if is_named and not is_spared and not (kind in _OF_GITHUB_COM and _is_on_own_server(site)):
            loss = Loss(
                "retired", at, f"{shown or name}: {entry['why']}", entry["remedy"], _edits(site, entry, name, at), False
            )
            report(site, entry["since"], shown or name, loss)
