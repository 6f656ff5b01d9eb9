"""GITHUB_ENV and GITHUB_OUTPUT: the files through which a step hands values on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

from pathway import rules
from pathway.engine.call import Call
from pathway.engine.expansion import assignment
from pathway.formats.document import Node
from pathway.formats.expression import blanked
from pathway.model.edit import Rewrite, Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import HOLE, Value, either, hole, is_known, join
from pathway.project.files import Project
from pathway.rules import names

_ONE_WORD = r"""(?:\$\{\{[^}]*\}\}|\$\((?:[^()]|\([^()]*\))*\)|"[^"]*"|'[^']*'|[^\s"'`;&|#()\\])++"""
PATHS = {name: f"/runner/{name}" for name in ("GITHUB_ENV", "GITHUB_OUTPUT")}
# The dry run's echo turns \n into a line end, which bash's does not, and it prints what each branch of a script would.
_MAY_GIVE_FEWER_LINES = re.compile(r"<<|echo (?!-e)[^(\n]*\\n|\$\((.*\|\||\s*(if|case) |\S*/)|\bsh\b|bash|\(\) *\{")
_OLD_COMMAND = re.compile(r"(?:::|##\[)set-output name=([^:;\]]+)(?:::|;?\])")


def _entries(text: Value) -> Iterator[tuple[str, Value]]:
    lines = iter(text.lines())
    for line in lines:
        name, value = assignment(line)
        if "<<" in name:
            name, _, delimiter = line.text.partition("<<")
            rows = takewhile(lambda row: row.text != delimiter, lines)  # noqa: B023
            value = join([part for row in rows for part in (Value("\n"), row)][1:])
        if value is not None and is_known(name):
            yield name, value
        elif line.text.strip():
            yield "", line


def _check_lines(call: Call, variable: str, script: str, entries: list[tuple[str, Value]]) -> None:
    """The runner fails a step that leaves a line with no name."""
    if not entries or _MAY_GIVE_FEWER_LINES.search(script):
        return
    name, first = entries[0]
    if not name and re.fullmatch(r"[A-Z][a-z]+[^=]*", HOLE.sub("", first.text)) and not first.lost:
        defect, guess = f"a line with no = is written to {variable}, which the runner refuses", "a value may hold one"
        loss = Loss("command-refused", call.location, defect, "write NAME=value", guess=guess)
        call.site.broken(variable, Kind.RESOURCE, loss, fatal=True)
    for before, (name, line) in pairwise(entries):
        if before[0] and not name and "=" not in line.text and HOLE.sub("", line.text).strip() and not line.lost:
            defect = f"{before[0]} is written to {variable} in several lines, which the runner refuses"
            remedy = f"join them, or write {before[0]}<<EOF, the lines, and EOF"
            guess = "a real run may give only one line"
            loss = Loss("command-refused", call.location, defect, remedy, guess=guess)
            call.site.broken(before[0], Kind.VARIABLE, loss, fatal=True)
            return


def _printed(call: Call, script: str) -> Iterator[tuple[str, Value]]:
    """Outputs that are set in the old way, by printing a command."""
    seen = set()
    for line in join(call.stdout).lines():
        if command := _OLD_COMMAND.match(line.text):
            seen.add(command[1])
            yield command[1] if is_known(command[1]) else "", line.saying(line.text[command.end() :])
    if "set-output" in script and not seen.issuperset(_OLD_COMMAND.findall(script) or [""]):
        yield "", Value("")


def names_spelt(script: str) -> list[str]:
    """All that the script may mean as the name of an output."""
    return re.findall(r"([\w-]+)(?:=|<<|::)", script) if "GITHUB_OUTPUT" in script else []


def spells_every_name(script: str) -> bool:
    """Whether only plain `echo`s write its outputs."""
    lines = (line for line in script.split("\n") if "GITHUB_OUTPUT" in line)
    is_text = "<<" in script  # lines with no name are then a value's
    return all(re.match(r"""\s*(echo|printf) +["']?""" + ("" if is_text else r"[\w-]+="), line) for line in lines)


def written(call: Call, variable: str, script: str, choices: dict[str, frozenset[str]]) -> dict[str, Value]:
    """What the step wrote to one of the files. The name "" means that there may be more.

    Where branches write one name, its value is a hole, and `choices` learns the texts that it can stand for.
    """
    file = call.tree.find(PATHS[variable])
    entries = list(_entries(file.written)) if file and file.written else []
    _check_lines(call, variable, script, entries)
    entries += [("", Value(""))] if file and (file.doubt or file.edited or file.origin is not None) else []
    entries += _printed(call, script) if variable == "GITHUB_OUTPUT" else ()
    has_branches = re.search(r"\b(if|case|while|exit)\b|&&|\|\||\.sh\b", script)
    found: dict[str, Value] = {}
    for name in dict.fromkeys(name for name, _ in entries):
        values = [value for other, value in entries if other == name]
        value = values[-1]
        if has_branches and variable == "GITHUB_OUTPUT" and all(item.known and not item.lost for item in values):
            # Which branch a real run takes depends on more than the dry run knows, so each text that is spelt counts.
            spelt = re.findall(rf"\b{re.escape(name)}(?:=|::)([\w$]+)", script)
            value = value.saying(hole(f"output.{name}.{len(choices)}"))
            if not any("$" in text for text in spelt):
                choices[value.text] = frozenset((*spelt, *(item.text for item in values)))
        elif has_branches:
            for earlier in values[:-1]:
                value = either(earlier, value)
        hop = Hop(Stage.CI, call.location, f"handed on through {variable}")
        found[name] = value.via(hop)._replace(blank=value.lost)
    return found


def not_written(project: Project, script: Node, name: str, at: Location) -> Loss:
    """For a variable that a step only sets. It has to stay set for the rest of that step, on each of its branches."""
    defect, remedy = (
        f"{name} is set in this step's shell, which ends with the step",
        f'write {name}=... to "$GITHUB_ENV"',
    )
    loss, assignment = Loss("scope-ends", at, defect, remedy), rf"(?:export +)?{name}=({_ONE_WORD})"
    alone = re.fullmatch(assignment, script.text.strip())
    if alone and not set(alone[1]) & set("'(~") and '"' not in alone[1].strip('"') and script.style in ("", "|"):
        written = f'echo "{name}={alone[1].strip(chr(34))}" >> "$GITHUB_ENV"'
        return loss._replace(edits=(Substitute(at, alone[0], written),))
    if script.style != "|" or "<<" in script.text:
        return loss
    places = [
        script.text_start.down(n) for n, line in enumerate(script.text.split("\n")) if re.search(rf"\b{name}=", line)
    ]
    found = [re.fullmatch(f"( +){assignment}", project.line(place)) for place in places]
    if not all(found) or at not in places or any(project.line(place.down(-1)).endswith("\\") for place in places):
        return loss
    values = " ".join(each[2] for each in found if each)
    # Later steps' logs show GITHUB_ENV, and GitHub masks only the secrets that it knows.
    is_computed = "$" in blanked(values).replace("${{", "")
    if "github.event" in values or (is_computed and "$(" in script.text and _may_be_secret(name, script.text)):
        return loss
    edits = tuple(
        Rewrite(place, 1, (each[0], f'{each[1]}echo "{name}=${name}" >> "$GITHUB_ENV"'))
        for place, each in zip(places, found, strict=True)
        if each
    )
    return loss._replace(edits=edits, safe=not is_computed)  # a value of several lines would spoil the file


def _may_be_secret(name: str, script: str) -> bool:
    return names.is_secret(name) or bool(re.search(rules.load("commands")["fetches_secrets"], script))
