"""ARG and ENV: what an instruction sees, and why it does not see the rest."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pathway.engine.expansion import expand
from pathway.engine.products import BuildCall
from pathway.formats.dockerfile import Dockerfile, Instruction, split_words
from pathway.formats.interpolation import docker_word
from pathway.formats.source import is_loopback_url
from pathway.model.edit import InsertLine
from pathway.model.environment import Environment, Lookup, best
from pathway.model.location import Location
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import EMPTY_UNLESS_SET, Value, unknown
from pathway.rules import names
from pathway.stages.docker.state import State

_PLATFORM_ARGUMENTS = ("TARGETARCH", "TARGETOS", "TARGETPLATFORM")


def pairs(instruction: Instruction, escape: str) -> list[tuple[str, str | None]]:
    """The names of an ARG or ENV, each with its unexpanded text."""
    words = split_words(instruction.text, escape)
    if instruction.keyword == "ENV" and words and "=" not in words[0]:
        return [(words[0], instruction.text[len(words[0]) :].strip())]
    return [(name, text if equals else None) for name, equals, text in (word.partition("=") for word in words)]


def _is_unset(value: Value) -> bool:
    return value.lost and not value.blank


def _has_text(default: str | None) -> bool:
    return bool(default and default.strip("'\""))


class Scopes:
    def __init__(self, dockerfile: Dockerfile, call: BuildCall) -> None:
        self.call, self.escape = call, dockerfile.escape
        self.globals: dict[str, Value] = {}
        self.with_default: set[str] = set()
        self.emptied: dict[str, Location] = {}  # where an empty argument replaces an ARG's default
        self.declared: dict[str, dict[str, Location]] = {"ARG": {}, "ENV": {}}
        for instruction in dockerfile.global_args:
            for name, text in pairs(instruction, self.escape):
                self.globals[name] = self._argument(name, text, instruction.location, self.outside_stages)
        for instruction in (item for stage in dockerfile.stages for item in stage.instructions):
            if instruction.keyword not in self.declared:
                continue
            for name, text in pairs(instruction, self.escape):
                if instruction.keyword == "ARG" and _has_text(text):
                    self.with_default.add(name)
                if instruction.keyword == "ARG" or "$" not in (text or ""):
                    self.declared[instruction.keyword].setdefault(name, instruction.location)

    def out_of_scope(self, state: State, instruction: Instruction) -> Iterator[tuple[str, Loss]]:
        """The names that an instruction spells, and whose ARG has a default in another stage."""
        text, at = re.sub("'[^']*'", "", instruction.text), instruction.location
        for name in dict.fromkeys(re.findall(r"(?<!\\)\$\{?([A-Z_][A-Z0-9_]*)\b(?!:?[-+])", text)):
            is_own = name in state.visible or name in self.globals or f"{name}=" in text or names.is_a("ambient", name)
            if name in self.with_default and not is_own and state.stock and name not in self.call.arguments:
                defect = f"ARG {name} stands at line {self.declared['ARG'][name].line}, so it is empty here"
                remedy = "give it its default above the first FROM, and declare it here"
                yield name, Loss("arg-not-declared", at, defect, remedy)

    def outside_stages(self, name: str) -> Value:
        return self.globals.get(name, unknown(name) if names.is_a("predefined_build_args", name) else Value(""))

    def expand(self, text: str, lookup: Lookup) -> Value:
        return expand(docker_word(text, self.escape), lookup)

    def _argument(self, name: str, default: str | None, at: Location, lookup: Lookup) -> Value:
        passed = self.call.arguments.get(name)
        is_left_out = passed is None or _is_unset(passed)  # as a bare flag with nothing behind it is
        if is_left_out and default is None and name in self.globals:
            return self.globals[name]
        if is_left_out and names.is_a("predefined_build_args", name) and default is None:
            return unknown(name)
        route = self.call.unpassed(name) if passed is None else passed
        if default is not None and is_left_out and not route.doubt:
            value = self.expand(default, lookup).via(Hop(Stage.ORIGIN, at, "the ARG's default"))
            # A default that is empty, or works only on a workstation, is no stand-in for what was meant to come.
            is_placeholder = not value.text or is_loopback_url(value.text)
            if is_placeholder and route.lost and route.supplied and route.meant:
                return route._replace(blank=True)
            return value
        if _has_text(default) and passed is not None and passed.present and passed.text in ("", EMPTY_UNLESS_SET):
            self.emptied[name] = passed.trail[0].location if passed.trail else at
            return passed.saying("")
        return route

    def declare_args(self, state: State, instruction: Instruction) -> list[str]:
        at, lookup = instruction.location, self.environment(state, instruction).get
        for name, default in pairs(instruction, self.escape):
            door = Hop(Stage.DOCKERFILE, at, f"declared by ARG {name}", is_door=True)
            value = self._argument(name, default, at, lookup).via(door)
            earlier = state.visible.get(name)
            is_inherited = name in self.globals and not self.call.by_hand
            is_given = name in self.call.arguments or default is not None or is_inherited
            if earlier is None or _is_unset(earlier) or (is_given and not _is_unset(value)):
                state.visible[name] = value
        return [name for name, _ in pairs(instruction, self.escape)]

    def set_env(self, state: State, instruction: Instruction) -> list[str]:
        at, lookup = instruction.location, self.environment(state, instruction).get
        values = {name: self.expand(text or "", lookup) for name, text in pairs(instruction, self.escape)}
        for name, value in values.items():
            if not value.supplied and value.text and not any(isinstance(step, Hop) for step in value.trail):
                value = Value(value.text)  # as in PYTHONPATH=/app:$PYTHONPATH, where nothing was meant to come in
            hop = Hop(Stage.SHELL if value.trail else Stage.ORIGIN, at, f"set by ENV {name}")
            state.env[name] = state.visible[name] = value.via(hop)._replace(blank=value.lost)
        return list(values)

    def environment(self, state: State, instruction: Instruction) -> Environment:
        def undeclared(name: str) -> Value:
            if names.is_a("ambient", name):
                return unknown(name)
            if name in _PLATFORM_ARGUMENTS and state.stock:
                defect = f"Docker gives {name} only to a stage that declares it, so it is empty"
                return unknown(name).dropped(_not_declared(name, instruction.location, defect))
            route = self._undeclared(name, instruction.location)
            if not route.supplied and not state.stock and not names.is_a("browser", name):
                return unknown(name, "the base image may set it")
            return best(state.left_behind[name], route) if name in state.left_behind else route

        return Environment(dict(state.visible), undeclared)

    def _undeclared(self, name: str, at: Location) -> Value:
        is_public, call = names.is_a("browser", name), self.call
        route = self.globals.get(name, call.arguments.get(name))
        elsewhere, set_at = self.declared["ARG"].get(name), self.declared["ENV"].get(name)
        if route is None and set_at and is_public and not elsewhere:
            defect = f"{name} is set at line {set_at.line}, after this instruction or in another stage"
            loss = Loss("arg-not-declared", at, defect, "move that ENV above this line")
            return unknown(name).via(Hop(Stage.ORIGIN, set_at, f"set by ENV {name}")).dropped(loss, meant=False)
        if route is None:
            route = call.unpassed(name)
            if not route.lost and not elsewhere:
                route = route._replace(supplied=False, meant=False, trail=(), doubt="")
        if name in self.globals:
            defect = f"an ARG before FROM is outside every stage, and this stage does not declare {name} again"
        elif elsewhere:
            defect = f"ARG {name} stands at line {elsewhere.line}, after this instruction or in another stage"
        else:
            defect = f"no ARG lets {name} into this stage"
        return route.dropped(_not_declared(name, at, defect), meant=is_public or not elsewhere)


def _not_declared(name: str, at: Location, defect: str) -> Loss:
    if names.is_secret(name):
        return Loss("arg-not-declared", at, defect, f"hand it over with --mount=type=secret,id={name},env={name}")
    return Loss("arg-not-declared", at, defect, f"add `ARG {name}` above this line", (InsertLine(at, f"ARG {name}"),))
