"""The one place where values are collected from a project's files, whatever their format.

Every document that a reader has made nodes of is searched, so a new format needs no entry here unless all of
it is values.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from pathway.formats import document, dotenv, jsonc, properties
from pathway.formats.document import Node
from pathway.model import looks, paths
from pathway.model.errors import InputError
from pathway.model.value import hole
from pathway.model.words import Text
from pathway.privacy import build_files
from pathway.privacy.source import LARGEST, reader_for
from pathway.project.files import Project
from pathway.rules import names

_SECRET = "secret"  # the name of a value that is one whatever its key says
_DEFAULT = re.compile(r"\$\{[\w.-]+(?::?[-=]|:)([^${}]*)\}")
_REFERENCE = re.compile(r"\$\{\{.*?(?:\}\}|$)|\{\{.*?(?:\}\}|$)|\$\{.*?(?:\}|$)|\$\(.*?(?:\)|$)|\$[A-Za-z_]\w*|`.*")
_ASSIGNMENT = re.compile(
    r"""(?m)(?:^(?:export +)?([A-Z_]\w*+) *[?:]?= *"""
    r"""|(?<![\w.\[\]-])(?:([A-Za-z_][\w.\[\]-]*+)=(?!=\d)|(--[\w-]++)[= ]))"""
    r"""(?=("[^"\n]*+"|'[^'\n]*+'|[^\s"',;&|()\\]{1,2000}+))"""
)


class Setting(NamedTuple):
    name: str  # empty where it is not known
    text: str


def _hcl(text: str, path: str) -> Node:
    from pathway.formats import hcl

    return hcl.parse(text, path)


# Files that hold nothing but values. They count even where no pipeline reads them.
_ALL_VALUES: dict[str, Callable[[str, str], Node | list[Node]]] = {
    "application*.properties": properties.parse_all,
    "application*.y*ml": document.parse_all,
    "appsettings*.json": jsonc.parse,
    "*.tfvars": _hcl,
    "*.tfvars.json": document.parse_all,
    "values*.y*ml": document.parse_all,
}
_ALL_VALUES_NAME = re.compile(r"^(?:app|values)|\.tfvars")  # a quick test, which spares most names the patterns
_IN_PROSE = ("or", "and", "is", "to", "if", "for", "in")  # after a flag, as in "pass --token or log in"


def in_env_files(project: Project) -> Iterator[Setting]:
    """Consumers differ on where a comment starts and on what `$` means, so each one's reading is a value."""
    for path in _candidates(project, lambda name: "env" in name):
        if reader_for(path) is build_files.env_file:
            text = _text(project, path)
            for dialect in (dotenv.Dialect.DOTENV, dotenv.Dialect.COMPOSE):
                for entry in dotenv.parse(text, dialect):
                    yield from (Setting(entry.name, part.text) for part in entry.value or () if isinstance(part, Text))


def in_other_files(project: Project, given: list[Node]) -> Iterator[Setting]:
    """`given` are documents that hold only values, such as those of a Helm release."""
    only_values = list(given)
    for path in _candidates(project, lambda name: bool(_ALL_VALUES_NAME.search(name))):
        for pattern, parse in _ALL_VALUES.items():
            if fnmatchcase(paths.name(path), pattern):
                only_values += _documents(project, path, parse)
    others = list(project.documents())
    for path in list(project.loaded):
        if path.endswith((".tf", ".tofu")):
            others += _documents(project, path, _hcl)
        elif names.is_a("holding_commands", paths.name(path).lower()) or project.loaded[path].startswith(b"#!"):
            yield from _assigned(_text(project, path))
    for root in only_values:
        yield from _in_node(root, "", is_value=True)
    for root in others:
        yield from _in_node(root, "", is_value=False)


def _candidates(project: Project, is_wanted: Callable[[str], bool]) -> set[str]:
    folders = {"", *(paths.parent(path) for path in project.loaded if path.count("/") <= 2)}
    ignored = (paths.child(folder, name) for folder in folders for name in project.ignored_names(folder))
    listed = (path for name, found in project.by_name.items() if is_wanted(name) for path in found)
    found = {*project.loaded, *listed, *ignored}
    return {path for path in found if is_wanted(paths.name(path)) and path not in project.links}


def _text(project: Project, path: str) -> str:
    # `load`, not `read`: what the audit has read counts among a build's inputs.
    with suppress(InputError):
        return (project.loaded.get(path) or project.load(path, LARGEST))[:LARGEST].decode("utf-8-sig", "replace")
    return ""


def _documents(project: Project, path: str, parse: Callable[[str, str], Node | list[Node]]) -> list[Node]:
    if known := list(project.documents(path)):
        return known
    with suppress(InputError):
        found = parse(_text(project, path), path)
        return found if isinstance(found, list) else [found]
    return []


def _in_node(node: Node, name: str, *, is_value: bool) -> Iterator[Setting]:
    """Outside the places for values, a secret-looking key more often names a secret than holds one."""
    if isinstance(node.value, str):
        if is_value and "\n" in node.text.strip() and not looks.is_secret_name(name):
            yield from _assigned(node.text)  # a whole file, as in a ConfigMap
        elif is_value or (looks.is_secret_name(name) and not looks.is_made_of_words(node.text)):
            yield from _literal(name, node.text)
    elif isinstance(node.value, list):
        for item in node.value:
            key, equals, text = item.text.partition("=")
            if is_value and equals:
                yield from _literal(key, text)
            else:
                yield from _in_node(item, "" if item.text else name, is_value=is_value)
    elif members := node.mapping:
        if node["kind"].text == "Secret":
            yield from _in_secret(node)
        for key, child in members.items():
            if key in ("value", "default"):
                own = node["name"].text or node["key"].text or name
                yield from _in_node(child, _SECRET if node["sensitive"].true else own, is_value=True)
            elif key not in ("name", "key") and not names.is_a("reference_keys", key):
                yield from _in_node(child, key, is_value=is_value or names.is_a("variable_keys", key))


def _in_secret(secret: Node) -> Iterator[Setting]:
    """A program gets them decoded, and so prints them."""
    for key, child in secret["data"].mapping.items():
        with suppress(ValueError):
            yield Setting(key, base64.b64decode(child.text, validate=True).decode())


def _assigned(text: str) -> Iterator[Setting]:
    """What commands set: `NAME=value`, `--set a.b=value`, `--password value`."""
    for at_start, name, flag, value in _ASSIGNMENT.findall(text):
        if flag and value in _IN_PROSE:
            continue
        if not flag or (looks.is_secret_name(flag) and "=" not in value.rstrip("=") and "secret" not in flag):
            yield from _literal(at_start or name or flag, value.strip("\"'"))


def _literal(name: str, text: str) -> Iterator[Setting]:
    if "$" in text or "{{" in text or "`" in text:
        yield from (Setting(name, default) for default in _DEFAULT.findall(text))
        if not _REFERENCE.match(text) and "{" not in text and looks.is_secret_name(name):
            yield Setting(name, text)  # a password may hold a dollar sign
        text = _REFERENCE.sub(hole("reference"), text)
    yield Setting(name, text)
