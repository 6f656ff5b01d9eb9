"""Slips that show in a workflow's text alone, as rules/actions/slips.toml lists them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pathway import rules
from pathway.engine.walk import Site
from pathway.model.edit import Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss

_LONGEST_LINE = 400


def check_lines(site: Site, path: str) -> None:
    signs = re.compile("|".join(entry["sign"] for entry in rules.load("actions/slips")["line"]))
    lines = enumerate(site.project.text(path).split("\n"), 1)
    check(site, "line", (Location(path, number) for number, line in lines if signs.search(line)))


def check(site: Site, kind: str, places: Iterable[Location]) -> None:
    for at in places:
        line = site.project.line(at)
        if len(line) > _LONGEST_LINE or line.lstrip().startswith("#"):
            continue
        line = re.sub(r"^[ -]*run: +", "", line)
        indent = len(site.project.line(at)) - len(line)
        for entry in rules.load("actions/slips")[kind]:
            found = re.search(entry["text"], line)
            if not found or site.project.day < entry.get("since", site.project.day):
                continue
            if entry.get("unless_own_name") and found[1] == site.project.name:
                continue
            whole = site.project.text(at.path)
            if "within" in entry and not re.search(entry["within"], _own_step(site, at)):
                continue
            if not re.search(entry.get("when", ""), whole) or re.search(entry.get("unless", "(?!)"), whole):
                continue
            new, edits = found.expand(entry.get("write", "")), tuple[Substitute, ...]()
            for each in re.finditer(entry["text"], line) if new else ():
                group = "old" if "old" in each.groupdict() else 1
                edits += (Substitute(at, each[group], each.expand(entry["write"]), indent + each.start(group)),)
            remedy = entry.get("remedy", f"write {new}")
            defect, guess = found.expand(entry["defect"]), entry.get("guess", "")
            site.broken(
                entry["subject"], Kind.RESOURCE, Loss(entry["rule"], at, defect, remedy, edits, False, guess=guess)
            )


def _own_step(site: Site, at: Location) -> str:
    """The latest `uses` or `image` above the line."""
    lines = (site.project.line(Location(at.path, number)) for number in range(at.line, max(at.line - 30, 0), -1))
    return next((line for line in lines if re.match(r"[ -]*(uses|image|run|runs-on|steps):", line)), "")
