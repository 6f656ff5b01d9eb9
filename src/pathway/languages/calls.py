"""Follows a compiled program's calls from `main`, to learn which of its functions run at every start."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from pathway.engine import programs
from pathway.engine.call import Call, Status
from pathway.engine.system.programs import added_files
from pathway.formats import syntax
from pathway.formats.source import Module
from pathway.languages import interface
from pathway.languages.reading import reads, usage
from pathway.languages.reading.source import Source, callee
from pathway.model import paths
from pathway.model.gap import Affects
from pathway.model.location import Location
from pathway.model.need import Demand, Kind
from pathway.model.trail import Loss

Function = tuple[str, Node]  # with the file that defines it


class Start(ABC):
    def __init__(self, call: Call, sources: dict[str, Source]) -> None:
        self.call, self.sources = call, sources
        self.reached: dict[Node, bool] = {}
        for source in sources.values():
            source.reached = self.reached

    @abstractmethod
    def function(self, origin: str, name: str) -> Function | None:
        """The project's own function that this file calls by this name."""

    def run(self, main: Function | None, initialisers: Iterable[Function] = ()) -> Status:
        call, before = self.call, len(self.call.machine.listeners)
        if main is None:
            return programs.unknown_program(call)
        if len(call.argv) == 1:  # the ways out of `main` are for other commands and flags
            self.sources[main[0]].main = main[1]
        key = (Start, tuple(self.sources), len(call.argv) == 1)
        loaded, insisted = call.site.project.remember(main[0], key, lambda: self._read(main, initialisers))
        for name, at in insisted:
            self._need_env_file(name, at)
        interface.judge(call, loaded)
        if not call.site.running:
            return programs.unknown_program(call)
        call.leave_gap(Affects.PORTS, len(call.machine.listeners) == before)
        return None

    def _read(
        self, main: Function, others: Iterable[Function]
    ) -> tuple[list[interface.Loaded], list[tuple[str, Location]]]:
        for origin, function in (main, *others):
            self._reach(origin, function, self.sources[origin].table["main_returns_errors"])
        modules = {origin: reads.module_of(source) for origin, source in self.sources.items()}
        loaded = [interface.Loaded(origin, self._completed(origin, modules), True) for origin in modules]
        return loaded, [each for origin in modules if modules[origin].env_files for each in self._insisted_on(origin)]

    def _reach(self, origin: str, function: Node, errors_are_fatal: bool) -> None:
        if function in self.reached and (self.reached[function] or not errors_are_fatal):
            return
        source, self.reached[function] = self.sources[origin], errors_are_fatal
        for call in syntax.descendants(function):
            if call.type == "call_expression" and (found := self.function(origin, callee(call))) and source.runs(call):
                self._reach(*found, usage.of_expression(source, call).demand is Demand.REQUIRED)

    def _completed(self, origin: str, modules: dict[str, Module]) -> Module:
        """With what it reads through the helpers of other files."""
        source, found = self.sources[origin], list(modules[origin].reads)
        helpers = [(path, getter) for path in modules if path != origin for getter in modules[path].getters]
        for home, getter in helpers:
            calls = source.calls(getter.name) if source.mentions(f"{getter.name}(") else ()
            functions = (self.function(origin, callee(call)) for call, _ in calls)
            if any(function and function[0] == home for function in functions):
                found += reads.calls_of(source, getter)
        return modules[origin]._replace(reads=tuple(found))

    def _insisted_on(self, origin: str) -> Iterator[tuple[str, Location]]:
        """The files of variables that the program stops without."""
        for form, node, name, _ in reads.forms_in(self.sources[origin]):
            used = usage.of_expression(self.sources[origin], node)
            if form["does"] == "load" and name and used.eager and used.demand is Demand.REQUIRED:
                yield name, Location(origin, syntax.line(node))

    def _need_env_file(self, name: str, at: Location) -> None:
        call = self.call
        files = (added_files(call).expect(paths.resolve(folder, name)) for folder in paths.ancestors(call.cwd))
        if call.site.running and all(file is None or file.lost for file in files):
            defect = f"the program stops when it cannot load {name}, and the image has none"
            loss = Loss("file-missing", at, defect, "go on without the file, and give the container the variables")
            is_open = call.env.get(name).doubt
            call.site.unless("whoever runs the image may mount it", is_open).broken(name, Kind.FILE, loss)
