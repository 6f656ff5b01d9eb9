"""One run of a program, and the machine that it runs on."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from pathway.engine.description import System
from pathway.engine.place import Step
from pathway.engine.products import Job, Listener
from pathway.engine.twin import twin
from pathway.engine.walk import Site
from pathway.engine.witness import Ran, file_names_in
from pathway.model import limits, paths
from pathway.model.edit import Edit, Substitute
from pathway.model.environment import Environment
from pathway.model.errors import InputError
from pathway.model.file import File
from pathway.model.gap import Affects, Gap
from pathway.model.layers import Fitting
from pathway.model.location import Location
from pathway.model.masking import SHORTEST
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.tree import Layer, Tree
from pathway.model.value import Value, hole, is_known

Status = bool | None  # None when only a real run could tell
_OUTPUT_FLAG = re.compile(r"-[odD]$|--?[\w-]*(out|dest|target|prefix|dir|root)", re.IGNORECASE)
_HOME = re.compile(rf"~|(/home/runner|{hole('HOME')})(?=/\.ssh)")  # the one folder there of which all is known
_INSTALLERS = frozenset(("apt", "apt-get", "apk", "dnf", "yum", "microdnf"))


def known_part(path: str) -> str:
    """The deepest folder on the path whose name is not computed at run time."""
    return next(above for above in paths.ancestors(path) if is_known(above))


@dataclass
class Machine:
    """What all the processes of one runner, build step or container share."""

    tree: Tree
    job: Job | None = None
    system: System = field(default_factory=System)
    listeners: list[Listener] = field(default_factory=list)
    gaps: tuple[Gap, ...] = ()  # besides those in its tree and its system
    reached_outside: bool = False
    built_image: bool = False
    received: Sequence[str] = ()  # on a server: where the job has put the files that it sent
    rewrites: int = 0  # how often a command changed a file's content
    active: list[object] = field(default_factory=list)  # the scripts that are running, outermost first

    def gap(self, affects: Affects) -> Gap | None:
        return next((gap for gap in self.gaps if gap.affects is affects), None)

    def add(self, layer: Layer) -> None:
        if self.tree.height > limits.FILE_OPERATIONS:
            at = self.job.location if self.job else Location("")
            raise InputError(at, f"it changes files more often than the limit of {limits.FILE_OPERATIONS} times")
        self.tree = self.tree.add(layer)


@dataclass
class Call:
    site: Site
    machine: Machine
    env: Environment
    cwd: str
    location: Location
    argv: Sequence[Value] = ()
    stdin: Value | None = None
    stdout: list[Value] = field(default_factory=list)
    through_package_script: bool = False
    may_fail: bool = False  # the script around it goes on whatever its exit status
    output_is_taken: bool = False  # by a pipe or a substitution, which hides its failure
    status_is_dropped: bool = False  # it is substituted into another command, whose status counts instead
    through_tool: bool = False  # a language's tool starts it, and may find it among that language's packages
    elevated: bool = False  # it runs as root, whoever runs the step
    purpose: str = ""  # what runs it, where that is more than a step
    step: Step | None = None

    @property
    def words(self) -> list[str]:
        return [value.text for value in self.argv]

    @property
    def program(self) -> str:
        return paths.name(self.argv[0].text)

    @property
    def tree(self) -> Tree:
        return self.machine.tree

    @property
    def on_server(self) -> bool:
        """A CI job runs it on another machine."""
        return self.site.pipeline.in_ci and self.machine.job is None and not self.site.in_image

    @property
    def in_workflow(self) -> bool:
        """It stands in one of GitHub's workflows or actions, and not in a script that those run."""
        return self.location.path.startswith(".github/") and self.location.path.endswith((".yml", ".yaml"))

    def path(self, text: str) -> str:
        home = _HOME.match(text) if self.site.pipeline.in_ci and not self.site.in_image else re.match("~", text)
        return paths.resolve(self.cwd, "/root" + text[home.end() :] if home else text)

    def find(self, text: str) -> File | None:
        path = self.path(text)
        return self.tree.find(path) if is_known(path) else None

    def running(self, argv: Iterable[Value | str]) -> Call:
        call = self.copy()
        call.argv = [Value(word) if isinstance(word, str) else word for word in argv]
        return call

    def copy(self) -> Call:
        return twin(self)

    @property
    def site_if_it_stops(self) -> Site:
        """Where to report what makes the command fail, since a script may go on all the same."""
        return self.site.unless("the script goes on without it", self.may_fail)

    def refuse(
        self, subject: str, kind: Kind, rule: str, defect: str, remedy: str, edits: tuple[Edit, ...] = ()
    ) -> None:
        """Report that the command fails here."""
        self.site_if_it_stops.broken(subject, kind, Loss(rule, self.location, defect, remedy, edits), fatal=True)

    def as_written(self, text: str, spelt: str = "") -> str:
        """With its variable's name in the place of each value that neither the command's line nor `spelt` has."""
        for name, value in self.env.variables.items() if self.in_workflow else ():
            is_inside = value.trail and len(value.text) > 2 and value.text in text
            if is_inside and value.text not in spelt + self.site.project.line(self.location):
                text = re.sub(rf"(?<![A-Za-z0-9$]){re.escape(value.text)}(?![A-Za-z0-9])", f"${name}", text)
                if len(value.text) >= SHORTEST and any(value.text in word for word in self.words):
                    text = re.sub(rf"(?<![${{]){re.escape(value.text)}", f"${{{name}}}", text)
        return text

    def edit(self, old: str, new: str) -> tuple[Edit, ...]:
        """An edit of the command's line, if that spells `old`."""
        return (Substitute(self.location, old, new),) if old in f"{self.site.project.line(self.location)} " else ()

    def leave_gap(self, affects: Affects, applies: object = True) -> None:
        """Part of what the command does to the machine is not followed."""
        if applies and not self.machine.gap(affects):
            self.machine.gaps += (Gap(f"the command at {self.location} is not followed in full", affects),)

    def may_make(self, path: str, reason: str) -> None:
        """Become a witness for what fits a path that has holes."""
        self.machine.add(Fitting(known_part(path), path, reason))

    def _is_empty(self, path: str) -> bool:
        file = self.tree.find(path)
        return file is None or not file.present or (file.folder and not self.tree.names(path))

    def may_write(
        self,
        step: str,
        named: str = "",
        hints: Callable[[], str] = str,
        *,
        builds: bool = True,
        spares: Iterable[str] = (),
    ) -> None:
        """Become a witness for what the command line, the environment, `named` and `hints` point to."""
        if builds:
            affects = Affects.TOOLS if _INSTALLERS.isdisjoint(file_names_in(named)) else Affects.PROGRAMS
            gap = Gap(f"{step} at {self.location} may install it", affects)
            self.machine.system = self.machine.system.with_gap(gap)
        words = self.words
        texts = [word.rpartition("=")[2] for word in words[1:]]
        told = [
            text
            for before, word, text in zip(words, words[1:], texts, strict=False)
            if text and not text.startswith("-")
            if _OUTPUT_FLAG.match(word if "=" in word else before) or self._is_empty(self.path(text))
        ]
        configured = [value.text for value in self.env.variables.values() if value.text.startswith("/")]
        places = [
            *(known_part(self.path(text)) for text in told if is_known(text[:1]) or "/" in text),
            *(text for text in configured if ":" not in text and paths.below(text, self.cwd) is None),
        ]
        layer = Ran(
            self.site.project,
            self.tree,
            f"{step} at {self.location}",
            named=" ".join([*(word for word in words[1:] if "." in word or "/" in word), named]),
            places=places,
            hints=hints,
            built_in=known_part(self.cwd) if builds else "",
            spares=spares,
        )
        if all(layer.key != last.key for last in self.tree.added_since(self.tree.height - 1)):
            self.machine.add(layer)


class Product(ABC):
    """A program that a build made. It is kept with its file, and the language that made it says how it starts."""

    def check_placement(self, call: Call, name: str) -> None:  # noqa: B027
        """It lies in a finished image, whether or not anything is seen to start it."""

    @abstractmethod
    def start(self, call: Call) -> Status: ...


class Options:
    """A command line, split into flags and operands. `valued` lists the flags that take the next word."""

    def __init__(
        self, argv: Sequence[Value], valued: str | Iterable[str] = (), *, stop_at_operand: bool = False
    ) -> None:
        valued = set(valued.split() if isinstance(valued, str) else valued)
        self.flags: list[tuple[str, Value]] = []
        self.operands: list[Value] = []
        self.after_dashes: list[Value] = []
        pending = list(reversed(argv))
        while pending:
            word = pending.pop()
            if word.text == "--":
                self.after_dashes = pending[::-1]
                break
            if not word.text.startswith("-") or word.text == "-":
                self.operands.append(word)
                if stop_at_operand:
                    self.operands += pending[::-1]
                    break
                continue
            name, equals, text = word.text.partition("=")
            takes_next = not equals and name in valued and pending and not pending[-1].text.startswith("--")
            self.flags.append((name, pending.pop() if takes_next else word.saying(text)))

    def values(self, *names: str) -> list[Value]:
        return [value for name, value in self.flags if name in names]

    def texts(self, *names: str) -> list[str]:
        return [value.text for value in self.values(*names)]

    def text(self, *names: str) -> str:
        return next(reversed(self.texts(*names)), "")

    def has(self, *names: str) -> bool:
        return any(text != "false" for text in self.texts(*names))

    @property
    def words(self) -> list[str]:
        return [value.text for value in self.operands]
