"""`make`: expand a Makefile's variables, and run the recipes that a goal leads to."""

from __future__ import annotations

import re
from dataclasses import replace
from fnmatch import fnmatchcase

from pathway.engine import files, programs
from pathway.engine.call import Call, Options, Status
from pathway.engine.expansion import assignment
from pathway.engine.shell.interpreter import run_script
from pathway.formats import makefile
from pathway.model import limits, paths
from pathway.model.errors import Refused
from pathway.model.layers import Possible
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import HOLE, Value, is_known, join, unknown

NAMES = ("GNUmakefile", "makefile", "Makefile")
_MAKES_RULES = re.compile(r"(?m)^[^#\t\n=]*\$[({](call|foreach)|\$[({]eval|^\.DEFAULT\b")
_BRACKETS = re.compile(r"[(){}]")


class Make:
    def __init__(self, call: Call, overrides: dict[str, Value]) -> None:
        self.call = replace(call, env=call.env.set(overrides))
        self.overrides = overrides
        self.settings: dict[str, makefile.Setting] = {}
        self.exported: set[str] = set()
        self.exports_all = False
        self.prerequisites: dict[str, list[str]] = {}
        self.recipes: dict[str, list[tuple[makefile.Recipe, bool]]] = {}
        self.incomplete = False
        self.text = ""
        self._done: set[str] = set()
        self._expansions = 0

    def read(self, path: str, depth: int = 0) -> None:
        file = self.call.find(path)
        if file is None or file.origin is None or file.folder or file.lost or depth > limits.INCLUDE_DEPTH:
            self.incomplete |= not file.lost if file else bool(self.call.tree.witness(self.call.path(path)))
            return
        self.text += self.call.site.project.text(file.origin)
        conditions: list[Status] = []
        targets: list[str] = []
        for line in self.call.site.project.parsed(file.origin, makefile.parse):
            if isinstance(line, makefile.Directive) and line.keyword.startswith("if"):
                conditions.append(self._holds(line))
            elif isinstance(line, makefile.Directive) and line.keyword in ("else", "endif") and conditions:
                last = conditions.pop()
                if line.keyword == "else":
                    conditions.append(None if last is None or line.text else not last)
            elif False in conditions:
                continue
            elif isinstance(line, Refused):
                site = replace(self.call.site, gap=None)
                site.unless("it is on a branch that may never be read", None in conditions).refused(line)
            elif isinstance(line, makefile.Setting):
                self._set(line if None not in conditions else line._replace(operator="!="))
            elif isinstance(line, makefile.Target):
                targets = self.expand(line.names).text.split()
                self.exports_all |= ".EXPORT_ALL_VARIABLES" in targets
                for name in targets:
                    self.prerequisites.setdefault(name, []).extend(self.expand(line.prerequisites).text.split())
            elif isinstance(line, makefile.Recipe):
                for name in targets:
                    self.recipes.setdefault(name, []).append((line, None in conditions))
            elif line.keyword == "export":
                self.exported.update(line.text.split())
                self.exports_all |= not line.text or "$" in line.text
            else:
                for included in self.expand(line.text).text.split():
                    self.read(included, depth + 1)

    def _holds(self, line: makefile.Directive) -> Status:
        if line.keyword.endswith("def"):
            value = self._variable(line.text.strip(), 0)
            return bool(value.text) == (line.keyword == "ifdef") if value.known else None
        sides = self.expand(line.text.strip()[1:-1])
        left, comma, right = sides.text.partition(",")
        return (left.strip() == right.strip()) == (line.keyword == "ifeq") if sides.known and comma else None

    def _set(self, setting: makefile.Setting) -> None:
        before = self.settings.get(setting.name)
        if setting.exported:
            self.exported.add(setting.name)
        if setting.operator == "?=" and (before or self.call.env.get(setting.name).present):
            return
        if before and setting.operator == "+=":
            setting = before._replace(text=f"{before.text} {setting.text}")
        self.settings[setting.name] = setting

    def _variable(self, name: str, depth: int) -> Value:
        setting = self.settings.get(name)
        if name in ("MAKE", "CURDIR", "PWD"):
            return Value("make" if name == "MAKE" else self.call.cwd)
        if setting is None or name in self.overrides:
            value = self.call.env.get(name) if name.isidentifier() else unknown("make")
            if not value.lost:
                return value
            return unknown(name) if self.incomplete else Value("")
        value = unknown(name) if setting.operator == "!=" else self.expand(setting.text, depth + 1)
        return value.via(Hop(Stage.ORIGIN, setting.location, f"set as {name}"))

    def expand(self, text: str, depth: int = 0, target: str = "") -> Value:
        self._expansions += 1
        if depth > limits.SCRIPT_DEPTH or self._expansions > limits.COMMANDS_PER_PIPELINE:
            return unknown("make")
        parts, at = [], 0
        while (start := text.find("$", at)) >= 0 and start + 1 < len(text):
            parts.append(Value(text[at:start]))
            sign, at = text[start + 1], start + 2
            if sign in "({":
                at = _closing(text, at)
                parts.append(self._variable(self.expand(text[start + 2 : at - 1], depth + 1).text, depth))
            else:
                parts.append({"$": Value("$"), "@": Value(target)}.get(sign, unknown("make")))
        return join([*parts, Value(text[at:])])

    def _report_if_no_rule(self, goal: str, *, is_asked_for: bool) -> None:
        """A pattern, a computed name or a built-in rule may make it."""
        call = self.call
        is_open = self.incomplete or _MAKES_RULES.search(self.text)
        patterns = (HOLE.sub("*", name).replace("%", "*") for name in self.prerequisites)
        has_rule = any(fnmatchcase(goal, pattern) for pattern in patterns) or call.tree.glob(f"{call.path(goal)}.*")
        if is_asked_for and self.prerequisites and re.fullmatch(r"[\w-]+", goal) and not (is_open or has_rule):
            defect, remedy = f"the Makefile has no target {goal}", "name one that it has"
            loss = Loss("script-missing", call.location, defect, remedy, guess="a step may add it")
            call.site_if_it_stops.broken(goal, Kind.RESOURCE, loss, fatal=True)

    def run(self, goal: str, depth: int = 0) -> None:
        if goal in self._done or depth > limits.NESTING:
            return
        self._done.add(goal)
        if goal not in self.prerequisites:
            if not self.call.tree.has(self.call.path(goal)):
                self._report_if_no_rule(goal, is_asked_for=not depth)
                programs.unknown_program(self.call.running(["make", goal]), self.text)
            return
        for prerequisite in self.prerequisites[goal]:
            self.run(prerequisite, depth + 1)
        names = [name for name in self.settings if self.exports_all or name in self.exported]
        env = self.call.env.set({name: self._variable(name, 0) for name in names})
        env = env.doubted("the Makefile includes a file that is not in the project") if self.incomplete else env
        recipes = self.recipes.get(goal, [])
        if ".ONESHELL" in self.prerequisites and recipes:
            recipes = [(recipes[0][0]._replace(text="\n".join(line.text.lstrip("@") for line, _ in recipes)), False)]
        may_be_up_to_date = ("." in goal or "/" in goal) and self.call.tree.expect(self.call.path(goal))
        for recipe, conditional in recipes:
            text = self.expand(recipe.text, target=goal).text.strip()
            site = self.call.site.unless("it is on a branch that may never run", conditional)
            site = site.unless("its target may be up to date", may_be_up_to_date)
            site = site.unless("make goes on when this line fails", text.lstrip("@").startswith("-"))
            step = replace(self.call, env=env, argv=(), site=site)
            run_script(step, text.lstrip("@-+ "), recipe.location)
        if recipes and ("." in goal or "/" in goal):
            self.call.machine.add(Possible(self.call.path(goal), f"the recipe at {recipes[0][0].location} makes it"))


def _closing(text: str, at: int) -> int:
    depth = 1
    for bracket in _BRACKETS.finditer(text, at):
        depth += 1 if bracket[0] in "({" else -1
        if not depth:
            return bracket.end()
    return len(text)


def make(call: Call) -> Status:
    options = Options(call.argv[1:], "-C -f --directory --file")
    call = replace(call, cwd=call.path(options.text("-C", "--directory") or "."))
    found = ((name, call.find(name)) for name in options.texts("-f", "--file") or NAMES)
    there = [(name, file) for name, file in found if file and file.origin]
    path, file = min(
        there, key=lambda pair: (pair[1].lost, paths.name(pair[1].origin or "") != pair[0]), default=("", None)
    )
    if file is not None and file.lost and not file.folder:
        files.require(call, path, "read by make")
    if file is None or not file.present or not is_known(call.cwd):
        if is_known(call.cwd):
            call.machine.add(Possible(call.cwd, f"make at {call.location} runs a Makefile that is not followed"))
        return programs.unknown_program(call)
    settings = dict(map(assignment, options.operands))
    process = Make(call, {name: value for name, value in settings.items() if value is not None})
    process.read(path)
    goals = [name for name, value in settings.items() if value is None and not name.isdecimal()]
    default = process.settings.get(".DEFAULT_GOAL")
    first = [default.text] if default else [name for name in process.prerequisites if name[0] != "."][:1]
    for goal in goals or first:
        call.site.walk.reached.add(f"{file.origin}#{goal}")
        process.run(goal)
    return None
