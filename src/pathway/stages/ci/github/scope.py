"""Evaluating `${{ }}` against the contexts that are in scope."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from enum import Enum, auto

from pathway.engine.outside import Keeper, Kept
from pathway.engine.shell.words import inline
from pathway.engine.walk import Site
from pathway.formats import expression
from pathway.formats.document import Node
from pathway.formats.expression import Expression, Literal, Reference
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.environment import Environment
from pathway.model.location import Location
from pathway.model.need import Artifact, Demand, Kind
from pathway.model.resemblance import closest
from pathway.model.trail import Hop, Loss, Stage, losses
from pathway.model.value import HOLE, SECRET, Value, computed_from, either, hole, join, unknown
from pathway.stages.ci.github.triggers import Triggers

Context = Callable[[tuple[str, ...], Location], Value]
_SHELL_REFERENCE = re.compile(r"(?<!\\)\$(?:\{(\w+)\}|(\w+))")


_UNEVALUATED = re.compile(
    r"(?:\$\s+\{\{|(?<![$\w{])\{\{|\$\{\s+\{|\$\{(?=\s*\w+\.))\s*"
    r"((?:secrets|vars|env|steps|needs|inputs|matrix|github)\.[\w.-]+)\s*\}\}?"
)
_BARE_EXPRESSION = re.compile(
    r"(github\.(event_name|ref|ref_name|sha|actor|token|repository)|(secrets|vars|env)\.[A-Z_][A-Z0-9_]+"
    r"|(steps|needs)\.[\w-]+\.outputs\.[\w-]+)( *[=!]= *\S+)?"
)
_ONLY_LOGGED = re.compile(r"\s*(#|(echo|printf)\b([^>|;&]*$|.*STEP_SUMMARY)|(if|elif|\[|case)\b)|.*\[ ")
# The runner sets these for programs, and leaves them out of the env context.
_NOT_IN_ENV = ("GITHUB_SHA", "GITHUB_REF", "GITHUB_REF_NAME", "GITHUB_REPOSITORY", "GITHUB_RUN_NUMBER", "GITHUB_RUN_ID")
_KEEPERS = {"secrets": Keeper.GITHUB_SECRET, "vars": Keeper.GITHUB_VARIABLE}


class Use(Enum):
    """What comes of a reference that gives nothing."""

    RELIED_ON = auto()  # an action's input, or a word of a command
    HANDED_ON = auto()  # a variable or an output: it matters if its reader needs it
    TESTED = auto()  # compared, defaulted or only logged


def no_such(kind: str, name: str, known: Iterable[str], at: Location, defect: str) -> Value:
    """A reference to something that is not declared. GitHub makes it an empty text, and says nothing."""
    known = list(known)
    near = closest(name, known) or next(iter(get_close_matches(name, known, 1, 0.6)), None)
    edits = (Substitute(at, f"{kind}.{name}", f"{kind}.{near}"),) if near else ()
    remedy = f"did you mean {near}?" if near else "declare it, or name one that exists"
    return unknown(name).dropped(Loss("reference-missing", at, defect, remedy, edits, safe=False))


def stored(kind: str) -> Context:
    """`secrets` or `vars`: the repository's settings are an origin, whose values are not at hand."""

    def context(path: tuple[str, ...], at: Location) -> Value:
        name = ".".join(path).upper()
        label = SECRET + name if kind == "secrets" else f"{kind}.{name}"
        value = Value(hole(label), (Hop(Stage.ORIGIN, at, f"taken from {kind}.{name}"),))
        if name.startswith("GITHUB_") and name != "GITHUB_TOKEN":
            defect = f"GitHub lets no name in {kind} start with GITHUB_, so {name} is empty"
            return value.dropped(Loss("reference-missing", at, defect, "keep it under another name"))
        return value

    return context


def table(values: Mapping[str, Value], otherwise: Context) -> Context:
    lowered = {name.lower(): value for name, value in values.items()}
    return lambda path, at: lowered.get(".".join(path).lower()) or otherwise(path, at)


def truth(value: Value) -> bool | None:
    if value.lost:
        return False
    if value.known:
        return value.text not in ("", "false", "0")
    return True if HOLE.sub("", value.text) and not value.doubt else None


@dataclass
class Scope:
    site: Site
    env: Environment = field(default_factory=Environment)
    contexts: dict[str, Context] = field(default_factory=lambda: {"secrets": stored("secrets"), "vars": stored("vars")})
    is_foreign: bool = False  # the workflow runs on some other repository's files
    triggers: Triggers = field(default_factory=lambda: Triggers(Node(None, Location(""))))
    shipment: Artifact = field(default_factory=Artifact)  # shipped once any step of the run ships
    choices: dict[str, frozenset[str]] = field(default_factory=dict)  # for a hole, the only texts that it can be
    switched_off: list[tuple[str, Loss, int]] = field(default_factory=list)  # shipments that no trigger reaches
    may_export: str = ""  # an earlier step that may have set any variable
    permissions: Node | None = None  # the block that holds for the job, even an absent one; None if a caller decides
    is_hosted: bool = False  # on one of GitHub's own runners
    environment: str | None = ""  # whose secrets the job has; None where they are only handed to another workflow

    @property
    def wiring(self) -> Site:
        """Where a workflow's own wiring is judged: it matters only in one that ships."""
        return replace(self.site, artifact=self.shipment)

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
                pieces.append(self.evaluate(piece, at, Use.TESTED if is_logged else use))
        return pieces

    def _unevaluated(self, text: str, start: Location, use: Use) -> list[str | Value]:
        """Text that was meant as an expression, and that GitHub does not take for one."""
        pieces: list[str | Value] = []
        end = 0
        for match in _UNEVALUATED.finditer(text):
            before = text[: match.start()].rpartition("\n")[2]
            if use is Use.TESTED or _ONLY_LOGGED.match(before) or before.endswith("\\"):
                continue
            at, written = start.down(text.count("\n", 0, match.start())), f"${{{{ {match[1]} }}}}"
            name = next(iter(re.findall(r"(\w+)=\W?$", before)), match[1])
            defect = f"GitHub evaluates only ${{{{ }}}}, so {name} gets this text and not the value of {match[1]}"
            loss = Loss(
                "expression-not-evaluated", at, defect, f"write {written}", (Substitute(at, match[0], written),)
            )
            self.wiring.broken(name, Kind.RESOURCE, loss)
            pieces += [text[end : match.start()], self.evaluate(expression.parse(match[1]), at, use)]
            end = match.end()
        return [*pieces, text[end:]]

    def value(self, node: Node, use: Use = Use.HANDED_ON) -> Value:
        if use is not Use.TESTED and _BARE_EXPRESSION.fullmatch(node.text) and node.key:
            written = f"${{{{ {node.text} }}}}".replace('"', "'")
            defect = f"GitHub evaluates only ${{{{ }}}}, so {node.key.text} gets the text of this expression"
            edits = (Substitute(node.location, node.text, written),) * (not node.style)
            loss = Loss("expression-not-evaluated", node.location, defect, "put it in ${{ }}", edits, safe=False)
            self.wiring.broken(node.key.text, Kind.RESOURCE, loss)
            return unknown(node.key.text)
        pieces = self._pieces(node, use)
        return join(Value(piece) if isinstance(piece, str) else piece for piece in pieces if piece != "")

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

    def evaluate(self, node: Expression, at: Location, use: Use) -> Value:
        if isinstance(node, Literal):
            return Value(node.text)
        if isinstance(node, Reference):
            return self._reference(node.path, at, use)
        inner_use = use if node.name in ("format", "fromjson") else Use.TESTED
        operands = [self.evaluate(item, at, inner_use) for item in node.operands]
        first = truth(operands[0]) if operands else None
        if node.name in ("||", "&&"):
            if first is None:
                return (
                    either(operands[1], operands[0])
                    if node.name == "||" or truth(operands[1]) is not False
                    else operands[1]
                )
            return operands[0] if first is (node.name == "||") else operands[1]
        if node.name == "!" and first is not None:
            return Value(str(not first).lower())
        if node.name in ("==", "!=") and all(operand.known and not operand.lost for operand in operands):
            left, right = (operand.text.lower() for operand in operands)
            return Value(str((left == right) == (node.name == "==")).lower())
        if node.name == "format" and operands:
            pieces = enumerate(re.split(r"\{(\d)\}", operands[0].text))
            return join(
                operands[min(int(piece) + 1, len(operands) - 1)] if index % 2 else Value(piece)
                for index, piece in pieces
            )
        return computed_from(operands if node.name in ("tojson", "fromjson", "join") else (), f"expression.{at.line}")

    def _reference(self, path: tuple[str, ...], at: Location, use: Use) -> Value:
        if path[:3] == ("github", "event", "inputs") and not self.triggers.is_open:
            path = path[2:]
        root, rest = path[0].lower(), path[1:]
        if path == ("github", "workspace"):
            return Value(paths.CHECKOUT)
        if root == "env" and len(rest) == 1:
            value = self._variable(rest[0], at, use)
        elif root in self.contexts and rest:
            value = self.contexts[root](rest, at)
            if (
                root == "secrets"
                and rest[0].startswith("GITHUB_")
                and value.lost
                and self.site.project.first_year < 2021
            ):
                value = value._replace(trail=value.trail[:1])  # one that was stored before the rule still works
            if root in _KEEPERS:
                self._note_kept(value, at, use)
        else:
            return unknown(".".join(path))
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

    def _variable(self, name: str, at: Location, use: Use) -> Value:
        spelt = next((other for other in self.env.variables if other.lower() == name.lower()), name)
        value = self.env.get(name if name in self.env.variables else spelt)
        if spelt in self.env.variables or use is not Use.RELIED_ON or (value.supplied and name not in _NOT_IN_ENV):
            return value
        if self.may_export:
            self.wiring.need(name, Kind.VARIABLE, at, (), f"no env sets it, but {self.may_export} may")
            return unknown(name)
        return no_such("env", name, self.env.variables, at, f"no env above this step sets {name}, so it is empty here")


def undeclared_input(declared: Iterable[str]) -> Context:
    def context(path: tuple[str, ...], at: Location) -> Value:
        return no_such("inputs", path[0], declared, at, f"no input named {path[0]} is declared, so it is empty here")

    return context
