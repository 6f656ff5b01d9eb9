"""One instance of a module: its variables, locals, resources and the local modules that it calls."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tree_sitter import Node as Syntax

from pathway.formats import syntax
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.model.value import hole, is_known
from pathway.project.files import Project
from pathway.stages.terraform import values
from pathway.stages.terraform.budget import Budget
from pathway.stages.terraform.expressions import Evaluator
from pathway.stages.terraform.values import UNKNOWN, unknown

META = ("for_each", "count", "depends_on", "providers", "lifecycle", "source", "version")
_STEPS_AN_INSTANCE = 500


class Block(NamedTuple):
    path: str
    node: Syntax

    @property
    def labels(self) -> tuple[str, ...]:
        parts = syntax.operands(self.node)
        return tuple(syntax.text(part).strip('"') for part in parts if part.type in ("identifier", "string_lit"))

    @property
    def _members(self) -> list[Syntax]:
        return [
            member for part in syntax.operands(self.node) if part.type == "body" for member in syntax.operands(part)
        ]

    @property
    def attributes(self) -> dict[str, Syntax]:
        parts = (syntax.operands(member) for member in self._members if member.type == "attribute")
        return {syntax.text(found[0]): found[-1] for found in parts}

    @property
    def blocks(self) -> list[Block]:
        return [Block(self.path, member) for member in self._members if member.type == "block"]


def parse(text: str, path: str) -> Block:
    root = syntax.parse("hcl", text.encode())
    if root.has_error:
        error = next((node for node in syntax.descendants(root) if node.is_error or node.is_missing), root)
        raise InputError(Location(path, syntax.line(error)), "this is not valid HCL")
    return Block(path, root)


class Module:
    def __init__(self, project: Project, folder: str, given: Mapping[str, Node], caller: Module | None = None) -> None:
        """With UNKNOWN among the given names, any variable may be given a value that is not its default."""
        self.project, self.folder, self.given = project, folder, given
        self.root: str = caller.root if caller else folder
        self.depth: int = caller.depth + 1 if caller else 0
        self.budget: Budget = caller.budget if caller else Budget()
        files = (
            paths.child(folder, name)
            for name in sorted(project.folders.get(folder, ()))
            if name.endswith((".tf", ".tofu"))
        )
        blocks = [block for path in files if path in project.modes for block in project.parsed(path, parse).blocks]
        self.every_block = blocks
        self.blocks = {block.labels: block for block in blocks}
        self.locals = {
            name: (b.path, node) for b in blocks if b.labels == ("locals",) for name, node in b.attributes.items()
        }
        self._values: dict[tuple[str, ...], Node | None] = {}
        self._children: dict[str, list[Module]] = {}

    def evaluator(self, path: str) -> Evaluator:
        return Evaluator(path, self._resolve, self._read, self.budget)

    def _read(self, written: str) -> tuple[str, str] | None:
        path = paths.below(paths.CHECKOUT, paths.resolve(paths.in_checkout(self.root), written))
        return (path, self.project.text(path)) if path in self.project.modes and path else None

    def _resolve(self, names: Sequence[str], at: Location) -> tuple[Node, int]:
        key = tuple(names[: 2 if names[0] in ("var", "local", "path") else 4 if names[0] == "data" else 3])
        if key not in self._values:
            self._values[key] = None  # so that a circle ends
            self._values[key] = self._named(key, at)
        found = self._values[key]
        return unknown(at) if found is None else found, len(key)

    def _named(self, key: tuple[str, ...], at: Location) -> Node | None:
        match key:
            case ("path", which):
                return values.text(paths.in_checkout(self.folder if which == "module" else self.root), at)
            case ("var", name) if self.given.get(name):
                return self.given[name]
            case ("var", name) if UNKNOWN not in self.given and (block := self.blocks.get(("variable", name))):
                return self.attribute(block, "default")
            case ("local", name) if name in self.locals:
                return self.evaluator(self.locals[name][0]).value(self.locals[name][1])
            case ("module", name, output) if len(children := self.children(name)) == 1:
                block = children[0].blocks.get(("output", output))
                return children[0].attribute(block, "value") if block else None
            case ("data", "template_file", name, "rendered") if block := self.blocks.get(key[:3]):
                template, names = (self.attribute(block, field) or unknown(at) for field in ("template", "vars"))
                return self.evaluator(block.path).rendered(template.location.path, template.text, names)
            case (kind, name, field) if (
                block := self.blocks.get(("resource", kind, name))
            ) and not block.attributes.keys() & META[:2]:
                if field == "repository_url" and (repository := self.attribute(block, "name")):
                    return values.text(f"{UNKNOWN}/{repository.text}", at)
                own = self.attribute(block, field)
                return values.text(self.address(kind, name), at) if own is None else own
        return None

    def address(self, kind: str, name: str) -> str:
        """The hole that stands for a resource's computed attributes, so that a reference to it can be told."""
        return hole(f"{zlib.crc32(f'{self.folder} {kind}'.encode())}.{name}")

    def attribute(self, block: Block, name: str) -> Node | None:
        written = block.attributes.get(name)
        return None if written is None else self.evaluator(block.path).value(written)

    def _instances(self, block: Block) -> Iterator[Evaluator]:
        own, count, each = self.evaluator(block.path), self.attribute(block, "count"), self.attribute(block, "for_each")
        at = own.at(block.node)
        if each is not None:
            for key, value in [(each, each)] if each.text else values.pairs(each):
                self.budget.spend(_STEPS_AN_INSTANCE, at)
                yield own.having(each=Node({"key": key, "value": value}, at))
        elif count is None or count.text != "0":
            yield own.having(count=Node({"index": unknown(at)}, at))

    def body(self, block: Block, evaluator: Evaluator) -> Node:
        """Its attributes, and a list for each kind of block in it."""
        members: dict[str, Node] = {}
        for name, written in block.attributes.items():
            if name not in META:
                members[name] = evaluator.value(written)
        for inner in block.blocks:
            kind, found = inner.labels[-1], []
            if inner.labels[0] != "dynamic":
                found = [self.body(inner, evaluator)]
            elif "for_each" in inner.attributes:
                each, name = (
                    evaluator.value(inner.attributes["for_each"]),
                    syntax.text(inner.attributes.get("iterator")) or kind,
                )
                turns = (
                    Node({"key": key, "value": value}, each.location)
                    for key, value in ([(each, each)] if each.text else values.pairs(each))
                )
                found = [
                    self.body(content, evaluator.having(**{name: turn})) for turn in turns for content in inner.blocks
                ]
            members[kind] = Node([*members.get(kind, ()), *found], evaluator.at(inner.node))
        return Node(members, evaluator.at(block.node))

    def resources(self, *prefixes: str) -> Iterator[tuple[str, str, Node]]:
        """Each instance's kind, address and body, in this module and in those that it calls."""
        for labels, block in self.blocks.items():
            if len(labels) == 3 and labels[0] == "resource" and labels[1].startswith(prefixes):
                yield from (
                    (labels[1], self.address(*labels[1:]), self.body(block, each)) for each in self._instances(block)
                )
            elif len(labels) == 2 and labels[0] == "module":
                yield from (found for child in self.children(labels[1]) for found in child.resources(*prefixes))

    def children(self, name: str) -> list[Module]:
        if name not in self._children:
            self._children[name] = []
            block = self.blocks.get(("module", name))
            source = syntax.text(block.attributes.get("source")).strip('"') if block else ""
            if block and source.startswith(".") and is_known(source):
                folder = paths.relative_to(self.folder, source)
                children = []
                for each in self._instances(block):
                    self.budget.admit_module(self.depth + 1, each.at(block.node))
                    children.append(Module(self.project, folder, self.body(block, each).mapping, self))
                self._children[name] = children
        return self._children[name]
