"""Finds where a file reads, sets or loads variables, by the forms that its language's table lists."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tree_sitter import Node

from pathway.formats import syntax
from pathway.formats.source import REFUSES_EMPTY, Module, Read, is_variable_name
from pathway.languages.reading import addresses, declared, listed, usage
from pathway.languages.reading.source import Source, compact, parameters_of, pattern
from pathway.languages.reading.usage import Usage
from pathway.model.need import Demand

GETTER = "getter"  # the trait of a function that reads any variable; the read has the function's name
_RETURNS_ERROR = "returns-error"


class Found(NamedTuple):
    form: dict[str, str]
    node: Node
    name: str
    computed: str  # the expression that stands where a name would


def forms_in(source: Source) -> Iterator[Found]:
    seen = set()
    for form in source.table["forms"]:
        if "with" in form and not re.search(form["with"].encode(), source.code):
            continue
        for word in source.search(form["find"]):
            for node in (word, *islice(syntax.ancestors(word), 3)):
                if not (found := pattern(form["text"]).fullmatch(compact(node.text))):
                    continue
                if node not in seen:  # an earlier form is the more exact one
                    seen.add(node)
                    parts = found.groupdict()
                    yield Found(form, node, parts.get("name") or form.get("name", ""), parts.get("computed") or "")
                break


def module_of(source: Source) -> Module:
    if not source.may_matter:
        return Module()
    reads, getters, env_files, assigned = list(declared.reads(source)), [], list(declared.env_files(source)), []
    for form, node, name, computed in forms_in(source):
        if form["does"] == "load":
            env_files.append(name)
        elif form["does"] == "set" or usage.is_assigned(source, node):
            assigned.append(name)
        elif computed and (checked := list(listed.reads(source, node, computed))):
            reads += checked
        elif computed and (getter := getter_around(source, node, computed, form["does"])):
            getters.append(getter)
            reads += calls_of(source, getter)
        elif is_variable_name((name := _variable(source, form, name)).replace(":", "_")):
            has_default = "unless" in form and re.search(form["unless"].replace("<name>", name).encode(), source.code)
            used = usage.OPTIONAL if has_default else _usage(source, node, form["does"])
            traits = frozenset(form.get("traits", "").split())
            reads.append(used.read(name, node, form.get("source", "process"), traits))
    if "fills" in source.table and re.search(source.table["fills"].encode(), source.code):
        assigned.append("")
    reads.sort(key=lambda read: read.line)
    listens = tuple(addresses.listens(source))
    return Module(tuple(reads), listens, tuple(env_files), getters=tuple(getters), assigned=tuple(assigned))


def _variable(source: Source, form: dict[str, str], key: str) -> str:
    """The variable behind a library's key."""
    if "prefixed_by" not in form or not key:
        return form.get("prefix", "") + key
    prefix = re.search(form["prefixed_by"], source.code.decode(errors="replace"))
    return re.sub(r"[.-]", "_", f"{prefix[1]}_{key}" if prefix else key).upper()


def _usage(source: Source, node: Node, does: str) -> Usage:
    if does == "insist":
        return usage.failing(source, node)
    return usage.OPTIONAL if does == "default" else usage.of_expression(source, node)


def getter_around(source: Source, node: Node, key: str, does: str = "look") -> Read | None:
    """`function setting(name) { ... env[name] ... }` reads what its callers name."""
    function = source.around(node, "functions")
    parameters = [syntax.text(each) for each in parameters_of(function)]
    if function is None or key not in parameters:
        return None
    name = syntax.text(syntax.field(function, "name") or syntax.field(function.parent, "name"))
    used = _usage(source.reaching({function: False}), node, does)
    if not (used.checked and used.eager):
        used = Usage(min(used.demand, Demand.PLAIN), tested=used.tested)
    traits = frozenset({_RETURNS_ERROR} if used.returns_error else ())
    getter = used._replace(handed_to=(name, parameters.index(key))).read(name, node, traits=traits)
    return getter if name.isidentifier() else None


def calls_of(source: Source, getter: Read) -> Iterator[Read]:
    position = getter.handed_to[1] if getter.handed_to else 0
    for call, arguments in source.calls(getter.name):
        if not arguments[position:] or not is_variable_name(name := source.string(arguments[position]) or ""):
            continue
        if arguments[position + 1 :]:  # a default, or word that the value is optional
            used = usage.OPTIONAL
        elif _RETURNS_ERROR in getter.traits:
            used = usage.of_expression(source, call)
        else:
            used = usage.at_call(source, Usage(getter.demand), call)
        traits = getter.traits - {GETTER, _RETURNS_ERROR}
        if used.demand is not Demand.REQUIRED:
            traits -= {REFUSES_EMPTY}
        yield used._replace(tested=getter.tested).read(name, call, getter.source, traits)
