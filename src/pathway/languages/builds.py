"""Helpers for the builds of all languages: their sources, their outputs, and the versions that they ask for."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from pathway import rules
from pathway.engine import files, system
from pathway.engine.call import Call, Product, Status
from pathway.engine.files import Found
from pathway.formats.source import Module
from pathway.languages.interface import Loaded
from pathway.languages.manifest import Manifest
from pathway.languages.reading import reads
from pathway.languages.reading.source import Source
from pathway.model import paths
from pathway.model.edit import Edit, Substitute
from pathway.model.file import FOLDER, File
from pathway.model.layers import Amended
from pathway.model.location import AT_CONSUMER, Location
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage, Trail, losses
from pathway.model.tree import Layer, Tree, has_wildcard
from pathway.model.value import Value, computed_from, is_known
from pathway.rules.image_names import Version
from pathway.rules.programs import table

Parsed = TypeVar("Parsed")
Word = TypeVar("Word", str, Value)
_UNLISTED = "only the build knows the other names in its output"


def unless(call: Call, proviso: str, applies: object = True) -> Call:
    return replace(call, site=call.site.unless(proviso, applies))


def edit(call: Call, *written: str) -> None:
    """The command may change these files, so what they say proves nothing from here on."""
    for path in map(call.path, written):
        call.machine.add(Amended(path, lambda file: file._replace(edited=True)))


def edit_all(call: Call, *names: str) -> None:
    """The same for every file of these names below the working folder."""
    call.machine.add(Amended(call.cwd, lambda f: f._replace(edited=True) if paths.name(f.origin or "") in names else f))


def sources(tree: Tree, folder: str, *suffixes: str, skipped: Iterable[str] = ()) -> tuple[str, ...]:
    found = files.below(tree, folder, set(skipped).__contains__)
    return tuple(file.origin for path, file in found if file.origin and path.endswith(suffixes))


def modules(call: Call, origins: Iterable[str], language: str) -> list[Loaded]:
    return [Loaded(origin, module(call, origin, language), True) for origin in origins]


def parsed(call: Call, origin: str, parse: Callable[[bytes], Parsed]) -> Parsed:
    project = call.site.project
    return project.remember(origin, parse, lambda: parse(project.read(origin)))


def made(call: Call, product: Product | None = None, *from_sources: str, doubt: str = "") -> File:
    """A build that only warms a cache runs without sources. So their loss goes with its output, for whoever uses it."""
    lost = [loss for path in from_sources if (file := call.find(path)) and file.tracked for loss in losses(file.trail)]
    trail: Trail = (*list(dict.fromkeys(lost)), Hop(Stage.BUNDLER, call.location, f"built by {call.program}"))
    return File(executable=True, trail=trail, doubt=doubt, product=product)


class Made(Layer):
    """A build's output folder, with the files that it is known to hold.

    `stands_for` gives, for any other path in it, the listed file that must have been meant, or "" if it may exist.
    """

    def __init__(
        self, folder: str, listed: Mapping[str, File], stands_for: Callable[[str], str] = lambda _: ""
    ) -> None:
        self.root, self.stands_for = folder, stands_for
        self.listed = {paths.child(folder, rest): file for rest, file in listed.items()}
        self.folders = {above for path in self.listed for above in paths.ancestors(path)[1:]} | {
            *paths.ancestors(folder)
        }

    def find(self, path: str) -> File | None:
        return self.listed.get(path) or (FOLDER if path in self.folders else None)

    def names(self, folder: str) -> Iterable[str]:
        return [paths.name(path) for path in (*self.listed, *self.folders) if paths.parent(path) == folder != path]

    def witness(self, path: str) -> str:
        is_unpacked = not self.listed and paths.parent(path) == self.root and path.endswith((".jar", ".war"))
        return _UNLISTED if paths.below(self.root, path) and not is_unpacked else ""

    def stray(self, path: str) -> File | None:
        rest = paths.below(self.root, path)
        right = self.stands_for(rest) if rest and is_known(rest) and not has_wildcard(rest) else ""
        file = self.find(paths.child(self.root, right)) if right else None
        if rest is None or file is None:
            return None
        return file if file.doubt else file.via(misnamed(rest, right))


def misnamed(written: str, right: str) -> Loss:
    defect = f"the build makes {right}, and no {written}"
    return Loss(
        "file-missing", AT_CONSUMER, defect, f"write {right}", (Substitute(AT_CONSUMER, written, right),), False
    )


def launched(call: Call, written: str) -> Found | None:
    """The file that a runtime is told to start. Where it is missing, the only program of its kind there was meant."""
    path = call.path(written)
    if is_known(path) and call.tree.find(path) is None and call.tree.witness(path) in ("", _UNLISTED):
        alike = ((at, call.tree.find(at)) for at in call.tree.glob(f"{paths.parent(path)}/*{paths.suffix(path)}"))
        built = [Found(at, file) for at, file in alike if file and file.product and file.present]
        if len(built) == 1:
            file = built[0].file.via(misnamed(paths.name(path), paths.name(built[0].path)))
            call.site.need_file(written, file, call.location, "started")
            return built[0]
    return files.require(call, written, f"run by {call.program}")


def start(call: Call, file: File) -> Status:
    assert isinstance(file.product, Product)
    return file.product.start(unless(call, file.doubt, file.doubt))


def version_in(text: str) -> Version:
    found = re.search(r"\d{1,6}(\.\d{1,6})*", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def oldest_allowed(constraint: str) -> Version:
    """The lower bound of `^8.1 || ^8.2`, `>= 3.1, < 4` or `~> 1.15`; empty where there is none."""
    bounds = []
    for choice in re.split(r"\|+|\bor\b", constraint.partition(" - ")[0]):
        terms = re.findall(r"([<>=!~^]*)\s{0,4}v?(\d[\d.]*)", choice)
        bounds.append(max((version_in(number) for sign, number in terms if sign[:1] not in ("<", "!")), default=()))
    return min(bounds)


def need_exactly(call: Call, name: str, wanted: Version, asked_at: Location, why: str) -> None:
    """For a version that a newer toolchain does not satisfy either."""
    found = system.toolchain(call, name)
    if system.need_toolchain(call, name, wanted, asked_at, why) and found and found.version[: len(wanted)] > wanted:
        version = f"{name} {system.dotted(wanted)}"
        defect = (
            f"{found.source} has {name} {system.dotted(found.version)}, but {why} ({asked_at}) takes only {version}"
        )
        refuse(call, name, Loss("runtime-mismatch", found.location, defect, f"use {version} here, or raise both"))


def out_of_step(call: Call, lock: Manifest, subject: str, defect: str, command: str) -> None:
    loss = Loss("lock-file-behind", Location(lock.origin), defect, f"run `{command}`, and commit {lock.origin}")
    if not lock.edited:
        refuse(call, subject, loss, Kind.FILE)


def not_startable(call: Call, subject: str, defect: str, remedy: str, edits: tuple[Edit, ...] = ()) -> None:
    refuse(call, subject, Loss("not-startable", call.location, defect, remedy, edits, False), Kind.FILE)


def refuse(call: Call, subject: str, loss: Loss, kind: Kind = Kind.PROGRAM) -> None:
    trail: Trail = (loss, Hop(Stage.CONSUMER, call.location, f"refused by {call.program}"))
    call.site.need(subject, kind, call.location, trail, fatal=not call.site.running)


def module(call: Call, origin: str, language: str) -> Module:
    project = call.site.project
    return project.remember(origin, language, lambda: reads.module_of(Source(project.read(origin), language)))


def without(first: str, words: Sequence[Word]) -> list[Word]:
    """The words of a command line, less the first if it is this one."""
    is_there = bool(words) and getattr(words[0], "text", words[0]) == first
    return list(words[1:] if is_there else words)


def flags_with_values(program: str) -> str:
    return table()[program].valued


def ran_script(call: Call, step: str, loaded: list[Loaded], language: str) -> None:
    """A script of the project may write the files that it names, and prints what is not worked out."""
    code, signs = [call.site.project.text(item.origin) for item in loaded[:20]], rules.load(language)["writes_files"]
    call.may_write(step, " ".join(text for text in code if any(sign in text for sign in signs)), lambda: " ".join(code))
    call.stdout.append(computed_from((), "output"))
