"""Finds reads of `process.env` and `import.meta.env`, and notes how each is spelt."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from pathway.formats import syntax
from pathway.formats.source import Read, is_variable_name
from pathway.languages.javascript.syntax.script import CASTS, Script, key_of, literal, outermost, unwrapped
from pathway.languages.reading import listed, usage
from pathway.languages.reading.reads import GETTER, calls_of, getter_around
from pathway.languages.reading.source import parameters_of
from pathway.model.edit import Substitute
from pathway.model.location import Location

_PLAIN = {"meta": "import.meta.env", "process": "process.env"}


class _Route(NamedTuple):
    source: str
    traits: frozenset[str] = frozenset()
    rewrite: tuple[Substitute, ...] = ()  # what a destructuring on the way has to become
    depth: int = 0

    def having(self, *traits: str) -> _Route:
        return self._replace(traits=self.traits | set(traits), depth=self.depth + 1)


def find(script: Script) -> Iterator[Read]:
    for word, source in (("import.meta", "meta"), ("process", "process")):
        for node in script.tokens(word):
            if node.type in ("identifier", "meta_property", "member_expression"):
                yield from _from_owner(script, node, _Route(source))

    for token in (token for side in ("private", "public") for token in script.tokens(f"$env/dynamic/{side}")):
        statement = next((up for up in syntax.ancestors(token) if up.type == "import_statement"), token)
        for name in (
            each.named_children[-1] for each in syntax.descendants(statement) if each.type == "import_specifier"
        ):
            for reference in script.references(name):
                yield from _from_env(script, reference, _Route("process", frozenset({"server"})))


def _substitute(node: Node, new: str) -> Substitute:
    return Substitute(Location("", syntax.line(node)), syntax.text(node), new, node.start_point[1])


def _access(script: Script, node: Node) -> tuple[Node, str, set[str]] | None:
    """The property that is taken from `node`: the whole expression, the key, and the spelling."""
    above = node.parent
    if above is None or node != syntax.field(above, "object"):
        return None
    traits = {"optional"} if any(child.type in ("optional_chain", "?.") for child in above.children) else set()
    if above.type == "member_expression":
        return above, syntax.text(syntax.field(above, "property")), traits
    index = syntax.field(above, "index")
    if (key := literal(index)) is not None:
        return above, key, traits | {"bracket"}
    return above, literal(script.resolved(index)) or "", traits | {"computed"}


def _declared_as(node: Node) -> Node | None:
    above = node.parent
    return syntax.field(above, "name") if above is not None and above.type == "variable_declarator" else None


def _bindings(pattern: Node) -> Iterator[tuple[str, Node, Node | None]]:
    """For each part of `{ a, b: c, d = 1 }`: the key, the name that it binds, and its default."""
    for part in syntax.operands(pattern):
        target = syntax.field(part, "value") or part
        name = syntax.field(target, "left") or target
        yield key_of(part) if part.type == "pair_pattern" else syntax.text(name), name, syntax.field(target, "right")


def _from_owner(script: Script, node: Node, route: _Route) -> Iterator[Read]:
    """Follow `import.meta` or `process` to its `env`."""
    whole = outermost(node)
    if whole != node and any(part.type in CASTS for part in syntax.descendants(whole)):
        route = route.having("cast")
    if access := _access(script, whole):
        expression, key, traits = access
        if key == "env":
            yield from _from_env(script, expression, route.having(*(f"{trait}-env" for trait in traits)))
    elif (name := _declared_as(whole)) and route.depth < 4:
        if name.type == "identifier":
            yield from _through_alias(script, name, route.having("owner-alias"))
        elif name.type == "object_pattern":
            for key, binding, _ in _bindings(name):
                for reference in script.references(binding) if key == "env" else ():
                    yield from _from_env(script, reference, route.having("owner-alias"))
    elif whole.parent is not None and whole.parent.type == "arguments" and route.depth < 2:
        for reference in _parameter_uses(script, whole):
            yield from _from_owner(script, reference, route.having("owner-alias", "argument"))


def _through_alias(script: Script, name: Node, route: _Route) -> list[Read]:
    uses = [list(_from_owner(script, reference, route)) for reference in script.references(name)]
    reads = [read for found in uses for read in found]
    statement = name.parent.parent if name.parent else None
    is_private = statement is not None and len(syntax.operands(statement)) == 1 and statement.parent == script.root
    if statement is None or not is_private or not all(len(found) == 1 and found[0].rewrite for found in uses):
        return reads
    # An unused name fails a strict TypeScript build, so all the reads are rewritten together and the alias goes.
    rewrite = (*(edit for read in reads for edit in read.rewrite), _substitute(statement, ""))
    return [read._replace(rewrite=rewrite) for read in reads]


def _parameter_uses(script: Script, argument: Node) -> list[Node]:
    """The uses of the parameter that receives `argument`, where the function is in this file."""
    arguments = argument.parent
    function = syntax.field(arguments.parent, "function") if arguments else None
    if function is None or function.type != "identifier":
        return []
    target = script.function_named(syntax.text(function))
    parameters = parameters_of(target)
    position = syntax.operands(arguments).index(argument)
    name = parameters[position] if position < len(parameters) else None
    body = syntax.field(target, "body")
    return list(script.tokens(syntax.text(name), body)) if name and body and name.type == "identifier" else []


def _from_env(script: Script, node: Node, route: _Route) -> Iterator[Read]:
    """Follow the `env` object to the names that are taken from it."""
    whole, plain = outermost(node), _PLAIN[route.source]
    while (above := whole.parent) and whole == syntax.field(above, "left") and above.type == "binary_expression":
        fallback = unwrapped(syntax.field(above, "right"))
        if fallback is None or fallback.type != "object":
            break
        whole = outermost(above)
    if access := _access(script, whole):
        expression, name, traits = access
        if is_variable_name(name) and not usage.is_assigned(script, expression):
            rewrite = (_substitute(expression, f"{plain}.{name}"), *route.rewrite)
            route = route.having(*traits)._replace(rewrite=rewrite)
            yield _read(name, expression, usage.of_expression(script, expression), route)
        elif not name and not usage.is_assigned(script, expression):
            yield from _through_getter(script, expression, route.having("computed"))
    elif (pattern := _declared_as(whole)) and route.depth < 6:
        if pattern.type == "identifier":
            for reference in script.references(pattern):
                yield from _from_env(script, reference, route.having("env-alias")._replace(rewrite=()))
        elif pattern.type == "object_pattern":
            bindings = [binding for binding in _bindings(pattern) if is_variable_name(binding[0])]
            spelt = ", ".join(
                f"{syntax.text(target)} = {plain}.{key}" + (f" ?? ({syntax.text(default)})" if default else "")
                for key, target, default in bindings
            )
            complete = len(bindings) == len(syntax.operands(pattern))
            rewrite = (_substitute(whole.parent, spelt), *route.rewrite) if complete and whole.parent else ()
            for key, target, default in bindings:
                used = usage.of_default(literal(default)) if default else usage.of_binding(script, target)
                yield _read(key, target, used, route.having("destructured")._replace(rewrite=rewrite))


def _through_getter(script: Script, expression: Node, route: _Route) -> Iterator[Read]:
    key = syntax.text(syntax.field(expression, "index"))
    if checked := list(listed.reads(script, expression, key)):
        yield from (
            read._replace(source=route.source, traits=read.traits | route.traits | {"server"}) for read in checked
        )
    elif getter := getter_around(script, expression, key):
        getter = getter._replace(source=route.source, traits=getter.traits | route.traits | {GETTER})
        yield getter
        yield from calls_of(script, getter)


def _read(name: str, node: Node, used: usage.Usage, route: _Route) -> Read:
    rewrite = () if "argument" in route.traits else route.rewrite
    return used.read(name, node, route.source, route.traits)._replace(rewrite=rewrite)
