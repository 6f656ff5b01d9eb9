"""What a module reads, with what the modules that it imports do on its behalf."""

from __future__ import annotations

from collections.abc import Iterable

from pathway.formats.source import REFUSES_EMPTY, Module, Read
from pathway.languages.javascript.syntax import module
from pathway.languages.javascript.syntax.script import SUFFIXES, Script
from pathway.languages.reading import usage
from pathway.languages.reading.reads import calls_of
from pathway.model.errors import InputError
from pathway.model.need import Demand
from pathway.project.files import Project


def module_of(project: Project, path: str) -> Module:
    return project.remember(path, module.parse, lambda: module.parse(project.code(path), path))


def with_helpers(project: Project, path: str, imported: Iterable[str]) -> Module:
    own, others = module_of(project, path), [other for other in imported if other.endswith(SUFFIXES)]
    try:
        reads = [_as_handed_on(project, read, others) for read in own.reads]
        for getter in (getter for other in others for getter in module_of(project, other).getters):
            reads += calls_of(Script(project.read(path), path), getter)
    except InputError:
        return own  # the other module is named when its own turn comes
    return own._replace(reads=tuple(reads))


def _as_handed_on(project: Project, read: Read, others: list[str]) -> Read:
    for other in others if read.handed_to else ():
        if read.handed_to and (used := usage.of_parameter(Script(project.read(other), other), *read.handed_to)):
            traits = read.traits | ({REFUSES_EMPTY} if used.refuses_empty else set())
            return read._replace(demand=used.demand, tested=used.tested, traits=traits)
    return read._replace(eager=False) if read.handed_to and read.demand is Demand.PLAIN else read
