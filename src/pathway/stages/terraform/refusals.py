"""What `terraform validate` refuses in a module, as far as that needs no provider."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pathway.formats import syntax
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.errors import Refused
from pathway.model.location import Location
from pathway.model.resemblance import closest
from pathway.project.files import Project
from pathway.stages.terraform.module import META, Block, Module

_DECLARED_AS = {"var": "variable", "module": "module"}


def of_module(project: Project, folder: str) -> Iterator[Refused]:
    module = Module(project, folder, {})
    if _is_completed_elsewhere(project, folder):
        return
    known = {
        word: {labels[1] for labels in module.blocks if labels[0] == kind and labels[1:]}
        for word, kind in _DECLARED_AS.items()
    }
    known["local"] = set(module.locals)
    for block in module.every_block:
        if block.labels[0] not in ("moved", "removed", "import"):
            yield from _references(block, known)
        if block.labels[0] == "module":
            yield from _call(project, folder, block)


def remote_calls(project: Project, folder: str) -> Iterator[tuple[str, Location]]:
    """The modules that it takes from a registry or another repository."""
    for block in Module(project, folder, {}).every_block:
        source = syntax.text(block.attributes.get("source")).strip('"') if block.labels[0] == "module" else ""
        if source and not source.startswith("."):
            yield ".".join(block.labels), Location(block.path, syntax.line(block.node))


def _is_completed_elsewhere(project: Project, folder: str) -> bool:
    """By Terragrunt, by JSON, or by a link to a file that several modules share."""
    own = [paths.child(folder, name) for name in project.folders.get(folder, ())]
    return "terragrunt.hcl" in project.by_name or any(
        (path.endswith((".tf.json", ".tpl", ".j2", ".jinja", ".tmpl", ".example")) and ".tf" in path)
        or path in project.links
        for path in own
    )


def _references(block: Block, known: dict[str, set[str]]) -> Iterator[Refused]:
    source = block.node.text or b""
    for found in re.finditer(rb"(?<![\w.])(var|local|module)\.([\w-]+)", source):
        word, name, start = found[1].decode(), found[2].decode(), block.node.start_byte + found.start()
        token = block.node.descendant_for_byte_range(start, start + len(word)) if name not in known[word] else None
        is_bound = re.search(rf"\bfor (\w+, *)?{word}\b".encode(), source)
        # The content of a dynamic block is not evaluated while there is nothing to repeat.
        is_idle = token and any(syntax.text(above).startswith("dynamic") for above in syntax.ancestors(token))
        if token and token.parent and token.parent.type == "variable_expr" and not is_bound and not is_idle:
            at, near = Location(block.path, syntax.line(token)), closest(name, known[word])
            edits = (Substitute(at, f"{word}.{name}", f"{word}.{near}", token.start_point[1]),) if near else ()
            yield Refused(at, f"{word}.{name} is not declared", f"write {near}" if near else "declare it", edits)


def _call(project: Project, folder: str, block: Block) -> Iterator[Refused]:
    written, at = syntax.text(block.attributes.get("source")).strip('"'), Location(block.path, syntax.line(block.node))
    called = paths.relative_to(folder, written)
    if (
        not written.startswith(("./", "../"))
        or "$" in written
        or any(project.links.get(up) for up in paths.ancestors(called))
    ):
        return
    if called not in project.folders:
        if not project.ignored_by(called):
            yield Refused(at, f"the module's source, {written}, is not in the project", "correct the path")
        return
    variables = {
        labels[1]: each
        for labels, each in Module(project, called, {}).blocks.items()
        if labels[0] == "variable" and labels[1:]
    }
    if _is_completed_elsewhere(project, called):
        return
    for name, node in block.attributes.items():
        if name not in variables and name not in META:
            yield Refused(
                Location(block.path, syntax.line(node)),
                f"{written} has no variable {name}",
                "declare it there, or take it out",
            )
    for name, variable in variables.items():
        if name not in block.attributes and "default" not in variable.attributes:
            yield Refused(at, f"{written} requires {name}, which is not given", f"set {name} here")
