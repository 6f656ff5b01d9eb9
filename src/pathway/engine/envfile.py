"""Loading a `.env` file from a tree, with the trail that the file itself took."""

from __future__ import annotations

from collections.abc import Iterable

from pathway.engine.expansion import expand
from pathway.formats import dotenv
from pathway.model import paths
from pathway.model.environment import Environment, Lookup, best
from pathway.model.errors import Refused
from pathway.model.file import File
from pathway.model.location import Location
from pathway.model.trail import Hop, Stage
from pathway.model.tree import Tree
from pathway.model.value import HOLE, Value, absent, hole
from pathway.project.files import Project
from pathway.rules import names


class EnvFile:
    def __init__(self, project: Project, file: File, dialect: dotenv.Dialect, lookup: Lookup) -> None:
        self.file = file
        self.values: dict[str, Value] = {}
        self.unknown_names = file.doubt or ("a command edits the file" if file.edited else "")
        self._lookup = lookup
        self._entries: dict[str, tuple[dotenv.Entry, Value]] = {}
        if file.origin is not None and not file.folder:
            path = file.origin
            if project.text(path).startswith("$ANSIBLE_VAULT;"):
                self.unknown_names = "the file is encrypted, so its names are unknown"
            for entry in project.remember(path, dialect, lambda: dotenv.parse(project.text(path), dialect)):
                if entry.is_unclosed and dialect is dotenv.Dialect.COMPOSE and file.present and not file.edited:
                    raise Refused(Location(path, entry.line), "this quote is never closed")
                self._take(
                    entry, Value("", (Hop(Stage.ORIGIN, Location(path, entry.line), f"set in {paths.name(path)}"),))
                )
        for line in file.written.lines() if file.written else ():
            if HOLE.match(line.text.strip()):
                self.unknown_names = "the file's content is made at run time, so its names are unknown"
            for entry in dotenv.parse(line.text, dialect):
                self._take(entry, line)

    def expand_again(self, name: str, earlier: dict[str, Value]) -> Value:
        self._take(*self._entries[name], earlier)
        return self.values[name]

    def _take(self, entry: dotenv.Entry, source: Value, earlier: dict[str, Value] | None = None) -> None:
        self._entries[entry.name] = (entry, source)

        def lookup(name: str) -> Value:
            found = best(self._lookup(name), (self.values if earlier is None else earlier).get(name, absent()))
            return Value("") if not found.supplied else found

        value = self._lookup(entry.name) if entry.value is None else expand(entry.value, lookup)
        # A committed .env often holds defaults for development, and is kept out of builds on purpose.
        deliberate = self.file.written is not None or names.is_a("production", paths.name(self.file.origin or ""))
        self.values[entry.name] = value._replace(
            text=hole(entry.name) if self.file.edited else value.text,
            trail=(*source.trail, *value.trail, *self.file.trail),
            supplied=source.supplied and value.supplied,
            meant=source.meant and value.meant and (not self.file.lost or (deliberate and self.file.tracked)),
            blank=(source.lost or value.lost) and not self.file.lost,
            parts=(),
        )

    def get(self, name: str) -> Value | None:
        if name in self.values or not self.unknown_names:
            return self.values.get(name)
        written = self.file.written.trail if self.file.written else ()
        meant = self.file.tracked and self.file.written is not None
        return Value(hole(name), (*written, *self.file.trail), self.unknown_names, meant=meant)

    @property
    def is_private(self) -> bool:
        """Whether copying it into an image could leak something."""
        holds_secret = any(names.is_secret(name) and value.text for name, value in self.values.items())
        return holds_secret or not self.file.tracked


def load(
    project: Project, tree: Tree, candidates: Iterable[str], dialect: dotenv.Dialect, lookup: Lookup
) -> list[EnvFile]:
    """Those of the files that exist or were lost, in the order given."""
    files = (tree.find(path) for path in candidates)
    loaded = [EnvFile(project, file, dialect, lookup) for file in files if file]
    if dialect is dotenv.Dialect.DOTENV:
        # dotenv-expand works on all the files merged, so a reference gets the value that wins in the end.
        winners = {name: file for file in loaded[::-1] if not file.file.lost for name in file.values}
        merged = {name: file.values[name] for name, file in winners.items()}
        for name, file in winners.items():
            del merged[name]
            merged[name] = file.expand_again(name, merged)
    return loaded


def first_of(own: Value, files: Iterable[EnvFile], name: str) -> Value:
    """What a dotenv loader gives: the process's own value, even an empty one, or else the first file's."""
    routes = [own, *(value for file in files if (value := file.get(name)) is not None)]
    hiding = next((index for index, route in enumerate(routes) if route.blank), len(routes))
    chosen = best(*routes[: hiding + 1])
    hidden = best(*routes[hiding + 1 :], absent())
    return chosen._replace(meant=True, supplied=True) if chosen.blank and hidden.present and hidden.text else chosen


def beneath(env: Environment, files: list[EnvFile]) -> Environment:
    """The environment after a loader has filled its gaps from these files."""
    known = {*env.variables, *(name for file in files for name in file.values)}

    def lookup(name: str) -> Value:
        return first_of(env.get(name), files, name)

    return Environment({name: lookup(name) for name in sorted(known)}, lookup)
