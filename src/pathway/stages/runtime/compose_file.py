"""A Compose project: its files merged, with `extends` and `include` resolved and `${...}` filled in."""

from __future__ import annotations

import json
import re
import shlex
from collections import Counter
from functools import cached_property

from pathway.engine import envfile, files
from pathway.engine.call import Call
from pathway.engine.expansion import expand
from pathway.engine.products import Composed, Image, Startup
from pathway.formats import document
from pathway.formats.document import Node, overlay
from pathway.formats.dotenv import Dialect
from pathway.formats.interpolation import compose_word
from pathway.model import limits, paths
from pathway.model.edit import Substitute
from pathway.model.errors import InputError, Refused
from pathway.model.location import Location
from pathway.model.need import Demand, Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import EMPTY_UNLESS_SET, Value, absent
from pathway.rules import names
from pathway.stages.runtime import compose_refusals

DEFAULT_FILES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_APPENDED = ("ports", "volumes", "env_file", "secrets", "expose")


def _as_mapping(node: Node) -> Node:
    """`- NAME=text` entries, as the mapping that they stand for."""
    if not isinstance(node.value, list):
        return node
    entries = {}
    for item in node:
        name, equals, text = item.text.partition("=")
        entries[name] = item.holding(text if equals else None)
    mapping = node.holding(entries)
    mapping.tag = node.tag
    return mapping


def _normalised(service: Node, folder: str) -> Node:
    fields = dict(service.mapping)
    fields |= {key: _as_mapping(service[key]) for key in ("environment", "labels") if key in fields}
    if build := service["build"]:
        own = dict(build.mapping) if build.mapping else {"context": build}
        fields["build"] = build.holding(own | ({"args": _as_mapping(build["args"])} if "args" in own else {}))
    if folder:
        fields["<folder>"] = service.holding(folder)
    return service.holding(fields)


def names_in(node: Node) -> list[str]:
    """Compose takes a list, or a mapping with settings."""
    return list(node.mapping) if isinstance(node.value, dict) else node.texts


def awaited_by(service: Node) -> list[str]:
    return [*names_in(service["depends_on"]), *service["links"].texts]


def as_key(node: Node) -> str:
    return json.dumps(node.plain(), sort_keys=True)


def _refusals(documents: list[Node]) -> list[Refused]:
    return [error for root in documents if root for error in compose_refusals.of_file(root)]


class ComposeProject:
    def __init__(self, call: Call, given: list[str], env_files: list[str], directory: str = "") -> None:
        self.call = call
        self.folder = directory or paths.parent(given[0])
        self.services: dict[str, Node] = {}
        self.declared: dict[str, set[str]] = {kind: set() for kind in ("networks", "volumes", "secrets", "configs")}
        self.shared: dict[str, set[str]] = {"networks": set(), "volumes": set()}  # with what lies outside these files
        self.is_whole = True
        self.origins: list[str] = []
        self.built: dict[str, Image | None] = {}
        defaults = [paths.child(self.folder, ".env")]
        loaded = envfile.load(call.site.project, call.tree, env_files[::-1] or defaults, Dialect.COMPOSE, call.env.get)
        self._env_files = loaded
        self._filled_in: dict[str, Value] = {}
        self.defaults: dict[Location, str] = {}  # the text of a value, unless the caller's shell says otherwise
        self.images: dict[str, Image] = {}
        self._called = (tuple(given), tuple(env_files), self.folder, call.tree)
        for path in given:
            self._read(path, "", 0)
        # A file that nothing in the project runs may be meant to go on top of files that it does not name.
        name = paths.name(given[-1])
        is_part = call.site.pipeline.is_guessed and name not in DEFAULT_FILES and not names.is_a("production", name)
        is_part = is_part and not (len(given) == 1 and names.is_a("examples", name))
        self.site = call.site.unless("it may be meant to go with other files", is_part and "override" not in given[-1])
        if self.is_whole:
            self.site.refused(*compose_refusals.of_project(self.services, self.declared))
        for service in self.services.values() if call.site.pipeline.in_ci else ():
            self._insist(service)

    @cached_property
    def awaited(self) -> set[str]:
        return {name for service in self.services.values() for name in awaited_by(service)}

    @cached_property
    def run_to_their_end(self) -> set[str]:
        awaited = (each for service in self.services.values() for each in service["depends_on"].mapping.items())
        return {name for name, how in awaited if how["condition"].text == "service_completed_successfully"}

    @cached_property
    def builds(self) -> Counter[str]:
        """How many services have each `build`."""
        return Counter(as_key(service["build"]) for service in self.services.values())

    @cached_property
    def published(self) -> set[str]:
        ports = (self.text(port["published"] or port) for each in self.services.values() for port in each["ports"])
        return {part for text in ports for part in text.split(":")}

    @cached_property
    def joined(self) -> set[str]:
        """The services inside whose network another one runs."""
        modes = (service["network_mode"].text for service in self.services.values())
        return {mode.removeprefix("service:") for mode in modes if mode.startswith("service:")}

    def _insist(self, node: Node) -> None:
        """Compose fills in the whole file before it does anything, and stops at each `${NAME:?}` that is unset."""
        for child in node.value if isinstance(node.value, list) else node.mapping.values():
            self._insist(child)

        def need(name: str, value: Value) -> None:
            if not self.call.env.get(name).doubt:
                self.site.need_variable(name, value, node.location, Demand.REQUIRED, "required by Compose", fatal=True)

        if "?" in node.text and "${" in node.text:
            expand(compose_word(node.text), self.lookup, need)

    def _documents(self, path: str) -> list[Node]:
        file, site = self.call.tree.find(path), self.call.site
        if file is None or file.origin is None or file.folder:
            self.is_whole = False
            if file is None and site.pipeline.in_ci:
                files.require(
                    self.call, paths.shown(path) if self.call.cwd == paths.CHECKOUT else path, "read by Compose"
                )
            else:
                site.not_followed(self.call.location, paths.shown(path), "this Compose file is not in the project")
            return []
        self.origins.append(origin := file.origin)
        found = site.project.parsed(origin, document.parse_all)
        name = paths.name(origin)
        is_variant = name not in DEFAULT_FILES and "override" not in name and not names.is_a("production", name)
        is_unused = site.pipeline.is_guessed and is_variant and any(map(self.call.find, DEFAULT_FILES))
        site = site.unless("nothing runs this variant, and it may no longer be in use", is_unused)
        site = site.unless("it is an example, which each user fills in", names.is_a("examples", name))
        if not file.edited:
            site.refused(*site.project.not_utf8(origin))
            site.refused(*site.project.remember(origin, _refusals, lambda: _refusals(found)))
        return found

    def _read(self, path: str, folder: str, depth: int) -> None:
        for root in self._documents(path):
            self._merge(root, path, folder, depth)

    def _merge(self, root: Node, path: str, folder: str, depth: int) -> None:
        if depth > limits.INCLUDE_DEPTH or len(self.origins) > limits.MATRIX_JOBS:
            raise InputError(
                root["include"].location,
                f"includes form a circle, or nest deeper than the limit of {limits.INCLUDE_DEPTH}",
            )
        for entry in root["include"]:
            for name in entry["path"].texts or [entry.text]:
                included = paths.resolve(paths.parent(path), name)
                self._read(included, paths.parent(included), depth + 1)
        for kind, declared in self.declared.items():
            declared.update(root[kind].mapping)
        for kind, shared in self.shared.items():
            shared.update(name for name, node in root[kind].mapping.items() if node["external"] or node["name"])
        for name in root["services"].mapping:
            service = self._extended(path, root, name, folder, 0)
            self.services[name] = overlay(self.services.get(name, Node(None, root.location)), service, _APPENDED)

    def _extended(self, path: str, root: Node, name: str, folder: str, depth: int) -> Node:
        service = _normalised(root["services"][name], folder)
        extends = service["extends"]
        if depth > limits.INCLUDE_DEPTH:
            raise InputError(
                extends.location, f"extends forms a circle, or nests deeper than the limit of {limits.INCLUDE_DEPTH}"
            )
        if not extends:
            return service
        if other := extends["file"].text:
            path = paths.resolve(paths.parent(path) if folder else self.folder, other)
            root, folder = next(iter(self._documents(path)), Node(None, root.location)), paths.parent(path)
        base = self._extended(path, root, extends.text or extends["service"].text, folder, depth + 1)
        return service.holding(overlay(base, service, _APPENDED).value)

    def lookup(self, name: str) -> Value:
        own = self.call.env.get(name)
        found = envfile.first_of(absent() if own.doubt else own, self._env_files, name)
        self._filled_in[name] = found if not found.lost or not own.doubt else own
        return self._filled_in[name]

    def composed(self, service: str) -> Composed:
        return Composed(service, *self._called, self._filled_in, self.images)

    def value(self, node: Node) -> Value:
        return expand(compose_word(node.text), self.lookup)

    def text(self, node: Node) -> str:
        """For paths and names, where a default is what almost everybody gets."""
        word = compose_word(node.text)
        settled = expand(word, lambda name: value if (value := self.lookup(name)).present else absent())
        return settled.text if settled.supplied else self.value(node).text

    def variables(self, node: Node) -> dict[str, Value]:
        found = {}
        for name, entry in node.mapping.items():
            value = self.value(entry) if entry else self.lookup(name)
            if re.fullmatch(r"\$\{\w+:?-\}", entry.text) and not value.trail and not value.known and not value.lost:
                value = (
                    value.saying(EMPTY_UNLESS_SET) if not any(file.file.present for file in self._env_files) else value
                )
            hop = Hop(Stage.SHELL if value.trail else Stage.ORIGIN, entry.location, f"set as {name}")
            if not value.known and not value.lost and re.search(r"\$\{\w+:?-\w", entry.text):
                self.defaults[entry.location] = self.text(entry)
            if braced := re.search(r"(?<![$\w{%])\{([A-Z][A-Z0-9]*_[A-Z0-9_]+)\}", entry.text):
                self._lacks_dollar(name, braced[1], entry)
            found[name] = value.via(hop)._replace(blank=value.lost and bool(entry))
        return found

    def _lacks_dollar(self, name: str, inner: str, entry: Node) -> None:
        if inner == name or self.lookup(inner).present:
            defect = f"with no $ in front, {name} gets the text {{{inner}}} and not its value"
            edit = Substitute(entry.location, f"{{{inner}}}", f"${{{inner}}}")
            loss = Loss("shell-syntax-not-expanded", entry.location, defect, f"write {edit.new}", (edit,))
            self.site.broken(name, Kind.RESOURCE, loss)

    def startup(self, node: Node) -> Startup | None:
        if isinstance(node.value, list):
            return Startup(tuple(self.value(item).text for item in node), node.location)
        try:
            return Startup(tuple(shlex.split(self.value(node).text)), node.location) if node else None
        except ValueError as error:
            raise Refused(node.location, "this command has a quote that is never closed") from error
