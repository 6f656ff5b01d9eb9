"""Whether a failure at start is the project's, and which of its lines to edit."""

from __future__ import annotations

import re

from pathway import rules
from pathway.audit.complaints import complaints
from pathway.engine.products import Image
from pathway.model import paths
from pathway.model.location import Location
from pathway.rules import failures, names, stand_ins
from pathway.rules.failures import Whose
from pathway.verify import excerpt
from pathway.verify.markers import PREFIX
from pathway.verify.stack import Started
from pathway.verify.supply import Supply, calls_in_vain

LIST_IT = "List that under `needs` in pathway.yaml"
_GIVE_IT = "Export the real values, or give them under `needs` in pathway.yaml"


def excuse(started: Started, supply: Supply, said: list[str]) -> str:
    """Why this failure does not show that the real one fails, and what to supply. `said` are its telling lines."""
    found, known = complaints(said), failures.recognise(said)
    for host in (each.subject for each in found if each.kind == "host" and each.subject not in started.hosts):
        if "." in host or not started.is_whole or host in started.absent:
            return f"it calls {host}, which is not started here. {LIST_IT}"
    if started.absent and any(map(calls_in_vain, said)):
        return f"it is started without {started.absent[0]}"
    if known and known.whose is Whose.MACHINE and not any(each.kind == "host" for each in found):
        return f"{known.cause}; {known.edit}"
    if known and known.is_had_elsewhere:
        return f"{known.cause}; {known.edit}"
    if any(PREFIX in line and excerpt.is_a("complaint", line) for line in said):
        return f"it refuses a made-up value. {_GIVE_IT}"
    for folder in started.empty:
        if any(re.search(rf"\b{re.escape(paths.name(folder))}[/'\"]|{re.escape(folder)}\b", line) for line in said):
            return f"it is started without the content of {folder}"
    if failures.recognise(said, [Whose.PROJECT]) and not _is_under(started.lacking, said):
        return ""
    if supply.opens_input:
        return "it stays up only with an open input, and may be meant to run in another way"
    for kind, problem in supply.throwaways.problems.items():
        if problem:
            return f"it needs {kind}, and {problem.partition(chr(10))[0]}"
    if started.lacking or started.absent:
        return f"it is started without {[*started.absent, *started.lacking][0]}"
    files = [paths.resolve(supply.image.workdir, each.subject) for each in found if each.kind == "file"]
    if supply.is_open and (wanted := [path for path in files if stand_ins.is_a("users_files", path)]):
        return f"it wants {wanted[0]}, which whoever runs it has to mount. Describe that in a Compose file"
    if started.shares_files and any(excerpt.is_a("denied", line) for line in said):
        return "a mounted folder has another owner here than where it is deployed"
    lacked = [each.subject for each in found if each.kind == "variable" and not supply.settings.get(each.subject)]
    if files or any(not supply.may_set(name) for name in lacked):
        return ""
    if supply.is_rewired and any(excerpt.is_a("about_data", line) for line in said):
        return "it has an empty database here, or none, in place of its own. Give it one under `needs` in pathway.yaml"
    if known and known.whose is Whose.SETTING and (supply.is_open or not started.is_whole):
        return f"{known.cause}; {known.edit}"
    if (supply.is_open or supply.is_made_up or lacked) and any(excerpt.is_a("about_settings", line) for line in said):
        return f"it may want settings that are not at hand. {_GIVE_IT}"
    return ""


def _is_under(lacking: list[str], said: list[str]) -> bool:
    """Whether the lines speak of a place whose real content is not here."""
    places = [text.rpartition(" ")[2] for text in lacking if " /" in text]
    return any(place in line for place in places for line in said)


def line_to_edit(image: Image, log: list[str]) -> Location | None:
    """The nearest place in the log that is a line of the project's own."""
    patterns, text = rules.load("verify")["lines"], "\n".join(log[-150:])
    places = re.findall(patterns["nearest_last"], text)[::-1] + re.findall(patterns["nearest_first"], text)
    for written, line in places:
        path = paths.resolve(image.workdir, written)
        # nginx's image fills in templates, line for line.
        files = map(image.tree.find, (path, path.replace("/conf.d/", "/templates/") + ".template"))
        for file in files if not names.is_installed(path) else ():
            if file and file.origin and file.present and not (file.folder or file.compiled):
                return Location(file.origin, int(line))
    return None
