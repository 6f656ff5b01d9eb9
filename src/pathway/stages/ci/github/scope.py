"""Evaluating `${{ }}` against the contexts that are in scope."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TypeVar

from pathway import rules
from pathway.engine.outside import Keeper, Kept
from pathway.engine.shell.words import inline
from pathway.engine.walk import Site
from pathway.formats import evaluation, expression
from pathway.formats.document import Node
from pathway.formats.evaluation import Choice, Data, as_value, is_true
from pathway.formats.expression import Expression, Literal, Operation, Reference
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.environment import Environment
from pathway.model.gap import NOT_LINUX
from pathway.model.location import Location
from pathway.model.need import Artifact, Demand, Kind
from pathway.model.resemblance import closest
from pathway.model.trail import Hop, Loss, Stage, losses
from pathway.model.value import HOLE, SECRET, Value, hole, join, unknown
from pathway.rules import names
from pathway.stages.ci.github.triggers import ANY, Trigger, repository

T = TypeVar("T")
Context = Callable[[tuple[str, ...], Location], Data]
Known = dict[tuple[str, ...], Data]  # what each reference of an expression gives, whatever the trigger
_SHELL_REFERENCE = re.compile(r"(?<!\\)\$(?:\{(\w+)\}|(\w+))")


_UNEVALUATED = re.compile(
    r"(?:\$\s+\{\{|(?<![$\w{])\{\{|\$\{\s+\{|\$\{(?=\s*\w+\.))\s*"
    r"((?:secrets|vars|env|steps|needs|inputs|matrix|github)\.[\w.-]+|toJ(?:SON|son)\([\w.-]+\))\s*\}\}?"
)
_BARE_EXPRESSION = re.compile(
    r"(github\.(event_name|ref|ref_name|sha|actor|token|repository)|(secrets|vars|env)\.[A-Z_][A-Z0-9_]+"
    r"|(steps|needs)\.[\w-]+\.outputs\.[\w-]+)( *[=!]= *\S+( *(&&|\|\|) *[^$]+)?)?"
)
_ONLY_LOGGED = re.compile(r"\s*(#|(echo|printf)\b([^>|;&]*$|.*STEP_SUMMARY)|(if|elif|\[|case)\b)|.*\[ ")
# The runner sets these for programs, and leaves them out of the env context.
_NOT_IN_ENV = ("GITHUB_SHA", "GITHUB_REF", "GITHUB_REF_NAME", "GITHUB_REPOSITORY", "GITHUB_RUN_NUMBER", "GITHUB_RUN_ID")
_PASS_ON = ("format", "fromjson")
_KEEPERS = {"secrets": Keeper.GITHUB_SECRET, "vars": Keeper.GITHUB_VARIABLE}


class Use(Enum):
    """What comes of a reference that gives nothing."""

    RELIED_ON = auto()  # an action's input, or a word of a command
    HANDED_ON = auto()  # a variable or an output: it matters if its reader needs it
    TESTED = auto()  # compared, defaulted or only logged


def no_such(kind: str, name: str, known: Iterable[str], at: Location, defect: str) -> Value:
    """A reference to something that is not declared. GitHub makes it an empty text, and says nothing."""
    near = closest(name, known)
    edits = (Substitute(at, f"{kind}.{name}", f"{kind}.{near}"),) if near else ()
    remedy = f"did you mean {near}?" if near else "declare it, or name one that exists"
    return unknown(name).dropped(Loss("reference-missing", at, defect, remedy, edits, safe=False))


def stored(kind: str, name: str, at: Location) -> Value:
    """`secrets` or `vars`: the repository's settings are an origin, whose values are not at hand."""
    name = name.upper()
    label = SECRET + name if kind == "secrets" else f"{kind}.{name}"
    value = Value(hole(label), (Hop(Stage.ORIGIN, at, f"taken from {kind}.{name}"),))
    if name.startswith("GITHUB_") and name != "GITHUB_TOKEN":
        defect = f"GitHub lets no name in {kind} start with GITHUB_, so {name} is empty"
        guess = "one that was stored before that rule still works" if kind == "secrets" else ""
        return value.dropped(Loss("reference-missing", at, defect, "keep it under another name", guess=guess))
    return value


def table(values: Mapping[str, Data], otherwise: Context) -> Context:
    lowered = {name.lower(): value for name, value in values.items()}
    return lambda path, at: lowered[key] if (key := ".".join(path).lower()) in lowered else otherwise(path, at)


def truth(value: Value) -> bool | None:
    """As an action reads a yes-or-no input."""
    return False if value.text in ("false", "0") else is_true(value)


def _references(node: Expression, use: Use) -> Iterator[tuple[tuple[str, ...], Use]]:
    if isinstance(node, Reference):
        yield node.path, use
    for operand in node.operands if isinstance(node, Operation) else ():
        yield from _references(operand, use if isinstance(node, Operation) and node.name in _PASS_ON else Use.TESTED)


@dataclass
class Run:
    """What one walk of a workflow shares with the workflows and actions that it calls."""

    triggers: tuple[Trigger, ...]  # all that can start it
    is_rehearsal: bool = False  # it is for some of them only
    has_files: bool = True  # a rehearsal does without the project's, unless a trigger skips a script
    skips_a_script: bool = False
    shipment: Artifact = field(default_factory=Artifact)  # shipped once any step ships
    choices: dict[str, frozenset[str]] = field(default_factory=dict)  # for a hole, the only texts that it can be
    switched_off: list[tuple[str, Loss, int]] = field(default_factory=list)  # shipments that no trigger reaches
    outcomes: dict[Trigger, list[object]] = field(default_factory=dict)  # each result that differs between them


@dataclass
class Scope:
    site: Site
    run: Run
    triggers: tuple[Trigger, ...]  # those under which this place is reached
    env: Environment = field(default_factory=Environment)
    contexts: dict[str, Context] = field(default_factory=dict)
    is_foreign: bool = False  # the workflow runs on some other repository's files
    is_called: bool = False  # a workflow or an action that others may call with other inputs and triggers
    flags: frozenset[str] = frozenset()  # the inputs of type boolean
    may_export: str = ""  # an earlier step that may have set any variable
    permissions: Node | None = None  # the block that holds for the job, even an absent one; None if a caller decides
    is_hosted: bool = False  # on one of GitHub's own runners
    environment: str | None = ""  # whose secrets the job has; None where they are only handed to another workflow

    @property
    def wiring(self) -> Site:
        """Where a workflow's own wiring is judged: it matters only in one that ships, and on any system."""
        return replace(self.site, artifact=self.run.shipment, gap=None if self.site.gap == NOT_LINUX else self.site.gap)

    def having(self, **contexts: Context) -> Scope:
        return replace(self, contexts=self.contexts | contexts)

    def with_env(self, node: Node) -> Scope:
        if node.text:
            return replace(self, env=self.env.doubted(f"the env at {node.location} is computed at run time"))
        variables = {}
        for name, entry in node.mapping.items():
            value = self.unexpanded(name, self.value(entry, Use.HANDED_ON), entry.location)
            hop = Hop(Stage.CI if value.trail else Stage.ORIGIN, entry.location, f"set as {name}")
            variables[name] = value.via(hop)._replace(blank=value.lost)
        return replace(self, env=self.env.set(variables))

    def unexpanded(self, name: str, value: Value, at: Location) -> Value:
        """`$NAME` in a place that no shell reads stays as it is written."""
        for match in _SHELL_REFERENCE.finditer(value.text):
            meant = self.env.get(match[1] or match[2])
            if meant.present and meant.trail and match[0] in self.site.project.line(at):
                written = f"${{{{ env.{match[1] or match[2]} }}}}"
                defect = f"no shell expands this, so {name} becomes the text {match[0]}"
                loss = Loss(
                    "shell-syntax-not-expanded", at, defect, f"write {written}", (Substitute(at, match[0], written),)
                )
                return meant.saying(value.text.replace(match[0], meant.text)).dropped(loss)
        return value

    def _pieces(self, node: Node, use: Use, *, is_script: bool = False) -> list[str | Value]:
        pieces: list[str | Value] = []
        at, line = node.text_start, 0
        lines = expression.blanked(node.text).split("\n") if is_script and "{{" in node.text else []
        for piece in expression.split(node.text):
            if isinstance(piece, str):
                pieces += self._unevaluated(piece, at, use) if "{" in piece else [piece]
                line += piece.count("\n")
                at = at.down(piece.count("\n")) if node.style == "|" else at
            else:
                is_logged = is_script and _ONLY_LOGGED.match(lines[line])
                is_test = is_script and bool(re.search(r"\[ |\bcase\b", lines[line]))
                pieces.append(self.evaluate(piece, at, Use.TESTED if is_logged else use, is_compared=is_test))
        return pieces

    def _unevaluated(self, text: str, start: Location, use: Use) -> list[str | Value]:
        """Text that was meant as an expression, and that GitHub does not take for one."""
        pieces: list[str | Value] = []
        end = 0
        for match in _UNEVALUATED.finditer(text):
            before = text[: match.start()].rpartition("\n")[2]
            line = before + text[match.start() :].partition("\n")[0]
            if use is Use.TESTED or _ONLY_LOGGED.match(line.replace(">&2", "")) or before.endswith("\\"):
                continue
            at, written = start.down(text.count("\n", 0, match.start())), f"${{{{ {match[1]} }}}}"
            name = next(iter(re.findall(r"(\w+)=\W?$", before)), match[1])
            defect = f"GitHub evaluates only ${{{{ }}}}, so {name} gets this text and not the value of {match[1]}"
            loss = Loss(
                "expression-not-evaluated", at, defect, f"write {written}", (Substitute(at, match[0], written),)
            )
            if _ONLY_LOGGED.match(before) and match[0].startswith("{{"):
                loss = loss._replace(guess="it may be written into a template", safe=False)
            self.wiring.broken(name, Kind.RESOURCE, loss)
            pieces += [text[end : match.start()], self.evaluate(expression.parse(match[1]), at, use)]
            end = match.end()
        return [*pieces, text[end:]]

    def value(self, node: Node, use: Use = Use.HANDED_ON) -> Value:
        if use is not Use.TESTED and _BARE_EXPRESSION.fullmatch(node.text) and node.key:
            written = f"${{{{ {node.text} }}}}".replace('"', "'")
            defect = f"GitHub evaluates only ${{{{ }}}}, so {node.key.text} gets the text of this expression"
            edits = () if node.style else (Substitute(node.location, node.text, written),)
            loss = Loss("expression-not-evaluated", node.location, defect, "put it in ${{ }}", edits, safe=False)
            self.wiring.broken(node.key.text, Kind.RESOURCE, loss)
            return unknown(node.key.text)
        pieces = self._pieces(node, use)
        return join(Value(piece) if isinstance(piece, str) else piece for piece in pieces if piece != "")

    def passed(self, name: str, node: Node) -> Value:
        """An input of the project's own action or workflow. One that is empty as a whole may be optional."""
        is_part = "\n" not in node.text.strip() and re.search(r"[\w:/-]\$\{\{ *github\.", node.text)
        value = self.value(node, Use.RELIED_ON if is_part else Use.HANDED_ON)
        return value.via(Hop(Stage.CI, node.location, f"passed as the input {name}"))

    def text(self, node: Node) -> str:
        return self.value(node).text.strip()

    def script(self, node: Node) -> tuple[str, list[Value]]:
        """A `run:` block's text, and the values that were pasted into it."""
        text: list[str] = []
        inlined: list[Value] = []
        for piece in self._pieces(node, Use.RELIED_ON, is_script=True):
            if (
                isinstance(piece, Value)
                and not piece.lost
                and (set(piece.text) & set("&|;\n\"'$") or not "".join(text).strip())
            ):
                piece = piece.text
            text.append(piece if isinstance(piece, str) else inline(len(inlined)))
            inlined += [] if isinstance(piece, str) else [piece]
        return "".join(text), inlined

    def per_trigger(self, compute: Callable[[Trigger], T], gist: Callable[[T], object] = str) -> dict[Trigger, T]:
        """Triggers for which the gist of every such result is the same need only one rehearsal between them."""
        results = {trigger: compute(trigger) for trigger in self.triggers}
        gists = {trigger: gist(result) for trigger, result in results.items()}
        if len(set(gists.values())) > 1:
            for trigger, each in gists.items():
                self.run.outcomes.setdefault(trigger, []).append(each)
        return results

    def resolved(self, node: Expression, at: Location, use: Use) -> Known:
        return {path: self._reference(path, at, own) for path, own in _references(node, use)}

    def outcome(self, node: Expression, known: Known, trigger: Trigger, at: Location) -> Data:
        def lookup(path: tuple[str, ...]) -> Data:
            data = known[path]
            if isinstance(data, Value) and data.lost and trigger is not ANY:
                return data
            if path[0] == "inputs" and not self.is_called and trigger.event not in ("workflow_dispatch", ""):
                return None
            is_input = path[:-1] in (("inputs",), ("github", "event", "inputs")) and not self.is_called
            if is_input and (default := dict(trigger.defaults).get(path[-1].lower())) is not None:
                is_flag = path[-1].lower() in self.flags
                return default == "true" if is_flag and path[0] == "inputs" else default or ("false" if is_flag else "")
            text = trigger.field(path[1:]) if path[0] == "github" else None
            return data if text is None else Value(text)

        return evaluation.evaluate(node, lookup, f"expression.{at.line}")

    def evaluate(self, node: Expression, at: Location, use: Use, *, is_compared: bool = False) -> Value:
        known = self.resolved(node, at, use)
        if mistyped := self.mistyped(node, at):
            self.wiring.broken(mistyped[0], Kind.RESOURCE, mistyped[1]._replace(guess="nothing may rely on it"))
        self._check_form(node, known, at, use)
        value = self._under_all_triggers(node, known, at, is_compared=is_compared)
        if isinstance(node, Operation) and node.name in evaluation.TESTS and not value.known:
            value = unknown(f"test.{at.line}.{paths.name(at.path)}")
            self.run.choices[value.text] = frozenset(("true", "false"))
        return value

    def _under_all_triggers(self, node: Expression, known: Known, at: Location, *, is_compared: bool) -> Value:
        if not any(path[0] in ("github", "inputs") for path in known):
            return as_value(self.outcome(node, known, ANY, at))

        def gist(value: Value) -> object:
            return value.text if is_compared else (truth(value) is False, not value.text, "/" in value.text)

        values = list(self.per_trigger(lambda each: as_value(self.outcome(node, known, each, at)), gist).values())
        if isinstance(node, Reference) and len(set(values)) > 1:
            return as_value(self.outcome(node, known, ANY, at))
        return as_value(evaluation.one_of(values))

    def _check_form(self, node: Expression, known: Known, at: Location, use: Use) -> None:
        """Expressions that GitHub takes, and that cannot give what their author meant."""
        if isinstance(node, Reference) and use is Use.RELIED_ON and isinstance(known[node.path], dict | list):
            name, word = ".".join(node.path), as_value(known[node.path]).text
            defect, remedy = f"{name} is no text, so it becomes the word {word}", "name one of its parts"
            self.wiring.broken(name, Kind.RESOURCE, Loss("expression-misread", at, defect, remedy))
        match node:
            case Operation("fromjson", (Reference(path),)) if isinstance(text := known[path], Value) and text.present:
                if text.text.startswith(("'", "[ '", "['", "{'")):
                    defect, remedy = f"{path[-1]} is written with single quotes, so it is no JSON", "use double ones"
                    self.wiring.broken(path[-1], Kind.RESOURCE, Loss("expression-misread", at, defect, remedy))
            case Operation("||", (Operation("&&", (_, Literal(first))), other)) if not first:
                if not isinstance(other, Literal) or other.value:
                    defect = "the value after && counts as false, so this always gives the one after ||"
                    remedy, guess = "turn the test round, and swap the two", "that one may do in both cases"
                    self.wiring.broken("&&", Kind.RESOURCE, Loss("expression-misread", at, defect, remedy, guess=guess))

    def mistyped(self, node: Expression, at: Location) -> tuple[str, Loss] | None:
        """A boolean input that is compared with a text, which it never equals."""
        for part in expression.parts(node) if self.flags else ():
            match part:
                case Operation("==" | "!=", (Reference(("inputs", name)) as read, Literal("true" | "false" as text))):
                    if name.lower() in self.flags and list(expression.parts(node)).count(read) == 1:
                        defect = f"{name} is a boolean, so it never equals the text '{text}'"
                        edits = (Substitute(at, f"'{text}'", text),)
                        return name, Loss("condition-never-true", at, defect, "take the quotes off", edits, safe=False)
        return None

    def _github(self, path: tuple[str, ...], at: Location) -> Data:
        if path in (("repository",), ("repository_owner",), ("event", "repository", "name")):
            owner, name = repository(self.site.project)
            return Value({"repository": f"{owner}/{name}", "repository_owner": owner}.get(path[0], name))
        if path == ("workspace",):
            return Value(paths.CHECKOUT)
        value = unknown(".".join(("github", *path)))
        if not self.is_called and all(trigger.field(path) == "" for trigger in self.run.triggers):
            defect = f"no event that starts this workflow has {'.'.join(path[:2])}, so it is empty here"
            return value.dropped(Loss("reference-missing", at, defect, "take it from a field that the event has"))
        return self.contexts["github"](path, at) if "github" in self.contexts else value

    def _reference(self, path: tuple[str, ...], at: Location, use: Use) -> Data:
        root, rest = path[0].lower(), path[1:]
        data: Data
        if (
            path[:3] == ("github", "event", "inputs")
            and path[3:]
            and not self.is_called
            and ANY not in self.run.triggers
        ):
            data = self._reference(path[2:], at, use)  # the payload has every input as a text
            return (
                Choice(data.value, tuple(as_value(each).text for each in data.options))
                if isinstance(data, Choice)
                else data
            )
        self._check_field(path, at, use)
        if root == "env" and len(rest) == 1:
            data = self._variable(rest[0], at, use)
        elif root == "github" and rest:
            data = self._github(rest, at)
        elif root in self.contexts and rest:
            data = self.contexts[root](rest, at)
        else:
            data = stored(root, ".".join(rest), at) if root in _KEEPERS and rest else unknown(".".join(path))
        if not isinstance(data, Value):
            return data
        if root in _KEEPERS:
            self._note_kept(data, at, use)
        options = self.run.choices.get(data.text, frozenset()) - {""}
        if not data.lost and (len(options) > 1 or any(option[0] in "'\"" for option in options)):
            return Choice(data, ("", *sorted(options)))
        return self._judged(root, rest, data, at, use)

    def _check_field(self, path: tuple[str, ...], at: Location, use: Use) -> None:
        """A field that one of GitHub's own objects never has."""
        table = rules.load("actions/events")
        for index, name in enumerate(path):
            owner = ".".join(path[:index]).lower()
            fields = table["fields"].get(owner, "").split()
            if fields and name.lower() not in (*fields, "*"):
                written = ".".join(path[: index + 1])
                near = table["meant"].get(written.lower()) or closest(name, fields)
                edits = (Substitute(at, written, f"{owner}.{near}"),) if near else ()
                defect, remedy = (
                    f"{owner} has no {name}, so this is empty",
                    f"write {owner}.{near}" if near else "name a field that it has",
                )
                loss = Loss("reference-missing", at, defect, remedy, edits, False, guess="nothing may rely on it")
                if near or use is not Use.TESTED:
                    self.wiring.broken(written, Kind.RESOURCE, loss)

    def _judged(self, root: str, rest: tuple[str, ...], value: Value, at: Location, use: Use) -> Value:
        """Report a reference that gives nothing, as far as its use shows that to matter."""
        edits = (edit for loss in losses(value.trail) for edit in loss.edits if isinstance(edit, Substitute))
        is_mistyped = root == "steps" and any(e.old[:6] == "steps." and closest(e.old[6:], [e.new[6:]]) for e in edits)
        if not losses(value.trail) or not value.meant or (use is Use.TESTED and not is_mistyped):
            return value
        subject = ".".join(rest) if root == "steps" else rest[-1]
        if root in ("needs", "jobs"):
            self.site.need_variable(subject, value, at, Demand.REQUIRED, "used", fatal=True)
            return Value(value.text, tuple(step for step in value.trail if isinstance(step, Hop)))
        loss = losses(value.trail)[0]
        if use is Use.RELIED_ON:
            self.wiring.need_variable(subject, value, at, Demand.REQUIRED, "used")
        elif root == "steps" and loss.edits:
            guessed = loss._replace(guess="" if is_mistyped else "nothing is seen to rely on it")
            trail = tuple(guessed if step is loss else step for step in value.trail)
            self.wiring.need_variable(subject, value._replace(trail=trail), at, Demand.REQUIRED, "used")
        elif root == "steps":  # with no name like it, it may be a leftover that nothing reads
            self.wiring.note(loss.rule, at, subject, loss.defect, loss.remedy)
        return value

    def _note_kept(self, value: Value, at: Location, use: Use) -> None:
        found = HOLE.fullmatch(value.text)
        root, _, name = found[1].partition(".") if found else ("", "", "")
        if root in _KEEPERS and name != "GITHUB_TOKEN" and self.environment is not None and not self.is_foreign:
            kept = Kept(_KEEPERS[root], name, at, self.wiring, self.environment, is_optional=use is Use.TESTED)
            self.site.walk.kept.append(kept)

    def _from_here_on(self, name: str, at: Location) -> str:
        """With the comments before it. Where an earlier line sets a name, the walk may have missed that."""
        lines = enumerate(self.site.project.text(at.path).split("\n"), 1)
        later = (line for number, line in lines if number >= at.line or line.lstrip().startswith("#"))
        return "\n".join(line for line in later if line.count(name) == 1)  # one that also reads it builds on it

    def _check_set_anywhere(self, name: str, at: Location) -> None:
        text, defect = self.site.project.text(at.path), f"nothing sets env.{name}, so it is empty here"
        if not re.search(rf"(?m)\b{re.escape(name)}(=.*GITHUB_ENV|<<|: (?! *\$\{{\{{ *env\.))", text):
            meant = f"{'secrets' if names.is_secret(name) else 'vars'}.{name}"
            edits, guess = (Substitute(at, f"env.{name}", meant),), "its reader may do without it"
            loss = Loss("reference-missing", at, defect, f"set it, or write {meant}", edits, False, guess=guess)
            self.wiring.broken(name, Kind.RESOURCE, loss)

    def _variable(self, name: str, at: Location, use: Use) -> Value:
        spelt = next((other for other in self.env.variables if other.lower() == name.lower()), name)
        value = self.env.get(name if name in self.env.variables else spelt)
        if (
            spelt not in self.env.variables
            and use is Use.HANDED_ON
            and not (value.supplied or self.may_export or self.is_called)
        ):
            self._check_set_anywhere(name, at)
        if spelt in self.env.variables or use is not Use.RELIED_ON or (value.supplied and name not in _NOT_IN_ENV):
            return value
        # A name that the workflow itself sets only later is no action's.
        if self.may_export and not re.search(
            rf"(?m)^ *{re.escape(name)}:|\b{re.escape(name)}=.*GITHUB_ENV", self._from_here_on(name, at)
        ):
            self.wiring.need(name, Kind.VARIABLE, at, (), f"no env sets it, but {self.may_export} may")
            return unknown(name)
        missing = no_such(
            "env", name, self.env.variables, at, f"no env above this step sets {name}, so it is empty here"
        )
        stores = (f"{store}.{name}" for store in _KEEPERS if f"{store}.{name} " in self.site.project.text(at.path))
        if meant := f"github.{name[7:].lower()}" if name in _NOT_IN_ENV else next(stores, ""):
            edits = (Substitute(at, f"env.{name}", meant),)
            return missing._replace(trail=(losses(missing.trail)[0]._replace(remedy=f"write {meant}", edits=edits),))
        return missing


def undeclared_input(declared: Iterable[str]) -> Context:
    def context(path: tuple[str, ...], at: Location) -> Value:
        return no_such("inputs", path[0], declared, at, f"no input named {path[0]} is declared, so it is empty here")

    return context
