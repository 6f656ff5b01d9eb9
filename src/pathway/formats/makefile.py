"""Makefiles, as their variables, conditionals and rules in order."""

from __future__ import annotations

import re
from typing import NamedTuple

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


Line = Setting | Directive | Target | Recipe

_SETTING = re.compile(r"(?:(export|override)\s+)?([\w.-]+)\s*(\?=|::?=|\+=|!=|=)\s*(.*)", re.DOTALL)
_DIRECTIVE = re.compile(r"(ifeq|ifneq|ifdef|ifndef|else|endif|-?include|sinclude|export|define)\b\s*(.*)", re.DOTALL)
_TARGET = re.compile(r"((?:\$\([^)]*\)|[^:=])++)::?(.*)", re.DOTALL)


def parse(text: str, path: str) -> list[Line]:
    found: list[Line] = []
    rows = iter(enumerate(text.replace("\r\n", "\n").split("\n"), 1))
    for number, first in rows:
        pieces = [first]
        while pieces[-1].endswith("\\"):
            pieces.append(next(rows, (0, ""))[1])
        location = Location(path, number)
        if first.startswith("\t"):
            found.append(Recipe("\n".join(pieces).strip(), location))
            continue
        line = " ".join(piece.removesuffix("\\").strip() for piece in pieces).partition("#")[0].strip()
        if setting := _SETTING.fullmatch(line):
            found.append(Setting(setting[2], setting[3], setting[4], setting[1] == "export", location))
        elif (directive := _DIRECTIVE.fullmatch(line)) and directive[1] == "define":
            body = []
            while (row := next(rows, (0, "endef"))[1]).strip() != "endef":
                body.append(row)
            found.append(Setting(directive[2].rstrip("=: "), "=", "\n".join(body), False, location))
        elif directive:
            found.append(Directive(directive[1], directive[2], location))
        elif target := _TARGET.fullmatch(line):
            prerequisites, _, recipe = target[2].partition(";")
            if own := _SETTING.fullmatch(target[2].strip()):
                # A setting for one target. Which target is running is not followed, so the text is unknown.
                found.append(Setting(own[2], "!=", "", own[1] == "export", location))
                continue
            found += [Target(target[1], prerequisites, location), *([Recipe(recipe, location)] if recipe else [])]
    return found
