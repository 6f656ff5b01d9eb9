"""Makefiles, as their variables, conditionals and rules in order."""

from __future__ import annotations

import re
from typing import NamedTuple

from pathway.model.edit import Substitute
from pathway.model.errors import Refused
from pathway.model.location import Location


class Setting(NamedTuple):
    name: str
    operator: str  # "" for a bare `export NAME`
    text: str
    exported: bool
    location: Location


class Directive(NamedTuple):
    keyword: str
    text: str
    location: Location


class Target(NamedTuple):
    names: str
    prerequisites: str
    location: Location


class Recipe(NamedTuple):
    text: str
    location: Location


Line = Setting | Directive | Target | Recipe | Refused

_SETTING = re.compile(r"(?:(export|override)\s+)?([\w.-]+)\s*(\?=|::?=|\+=|!=|=)\s*(.*)", re.DOTALL)
_DIRECTIVE = re.compile(r"(ifeq|ifneq|ifdef|ifndef|else|endif|-?include|sinclude|export|define)\b\s*(.*)", re.DOTALL)
_TARGET = re.compile(r"((?:\$\([^)]*\)|[^:=])++)::?(.*)", re.DOTALL)


_OTHER_DIRECTIVE = re.compile(r"(unexport|vpath|undefine|override|private|-?load|endef)\b|\.\w")


def _is_command(line: str) -> bool:
    """With a colon in it, as in an image's tag, make takes a command for a rule and goes on without it."""
    if not line or line.startswith("$") or _OTHER_DIRECTIVE.match(line):
        return False
    head = re.split("[:=]", line)[0].split()
    return not set(line) & set(":=") or line[0] == "@" or any(word.startswith("-") for word in head)


def parse(text: str, path: str) -> list[Line]:
    found: list[Line] = []
    rows = iter(enumerate(text.replace("\r\n", "\n").split("\n"), 1))
    prefix = "\t"
    for number, first in rows:
        pieces = [first]
        while pieces[-1].endswith("\\"):
            pieces.append(next(rows, (0, ""))[1])
        location = Location(path, number)
        if first.startswith(prefix):
            found.append(Recipe("\n".join(pieces)[1:].strip(), location))
            continue
        line = " ".join(piece.removesuffix("\\").strip() for piece in pieces).partition("#")[0].strip()
        if setting := _SETTING.fullmatch(line):
            found.append(Setting(setting[2], setting[3], setting[4], setting[1] == "export", location))
            prefix = setting[4][:1] or "\t" if setting[2] == ".RECIPEPREFIX" else prefix
        elif (directive := _DIRECTIVE.fullmatch(line)) and directive[1] == "define":
            body = []
            while (row := next(rows, (0, "endef"))[1]).strip() != "endef":
                body.append(row)
            found.append(Setting(directive[2].rstrip("=: "), "=", "\n".join(body), False, location))
        elif directive:
            found.append(Directive(directive[1], directive[2], location))
        elif first[:1] == " " and found and isinstance(found[-1], Target | Recipe) and _is_command(line):
            edit = Substitute(location, first[: len(first) - len(first.lstrip())], prefix, column=0)
            reason = "this line of a recipe is indented with spaces, so make does not take it for one"
            found += [
                Refused(location, reason, "indent it with a tab", (edit,)),
                Recipe("\n".join(pieces).strip(), location),
            ]
        elif line and not set(line) & set(":=$") and not _OTHER_DIRECTIVE.match(line):
            found.append(Refused(location, "this line is neither a rule nor a setting (missing separator)"))
        elif target := _TARGET.fullmatch(line):
            prerequisites, _, recipe = target[2].partition(";")
            if own := _SETTING.fullmatch(target[2].strip()):
                # A setting for one target. Which target is running is not followed, so the text is unknown.
                found.append(Setting(own[2], "!=", "", own[1] == "export", location))
                continue
            found += [Target(target[1], prerequisites, location), *([Recipe(recipe, location)] if recipe else [])]
    return found
