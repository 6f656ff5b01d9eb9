"""Collects what a script reads, also through the helpers that it imports."""

from __future__ import annotations

from collections.abc import Iterable

from pathway.formats import syntax
from pathway.formats.source import REFUSES_EMPTY, Module, Read
from pathway.languages.javascript.syntax import reads, schemas
from pathway.languages.javascript.syntax.script import SUFFIXES, Script
from pathway.languages.reading import usage
from pathway.languages.reading.reads import GETTER, calls_of
from pathway.languages.reading.reads import module_of as read_forms
from pathway.model.errors import InputError
from pathway.model.need import Demand
from pathway.project.files import Project


def parse(source: bytes, path: str) -> Module:
    script = Script(source, path)
    if not script.may_matter:
        return Module()
    module = read_forms(script)
    found = sorted([*module.reads, *reads.find(script), *schemas.find(script)], key=lambda read: read.line)
    errors = (node for node in syntax.descendants(script.root) if node.is_error) if script.root.has_error else ()
    suspect = (node for node in errors if not found or b".env" in (node.text or b""))
    return module._replace(
        reads=tuple(read for read in found if GETTER not in read.traits),
        getters=tuple(read for read in found if GETTER in read.traits),
        garbled_at=next(map(syntax.line, suspect), 0) if script.mentions(".env") else 0,
    )


def imported_usage(source: bytes, path: str, exported_as: str) -> usage.Usage | None:
    """How this script uses a name that it imports, or one key of it, if it does."""
    name, _, key = exported_as.partition(".")
    if name.encode() not in source or key.encode() not in source:
        return None
    script = Script(source, path)
    for token in script.tokens(name):
        if token.parent is not None and token.parent.type == "import_specifier":
            binding = syntax.field(token.parent, "alias") or token
            return usage.of_key(script, binding, key) if key else usage.of_binding(script, binding)
    return None


def module_of(project: Project, path: str) -> Module:
    return project.remember(path, parse, lambda: parse(project.code(path), path))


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
