"""Starts a Spring Boot application: resolves its properties, and finds its port."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from pathway import rules
from pathway.engine.call import Call
from pathway.engine.near_miss import with_near_miss
from pathway.engine.products import Listener
from pathway.formats import document, syntax
from pathway.formats import properties as properties_format
from pathway.languages import builds
from pathway.model import paths
from pathway.model.gap import Affects
from pathway.model.location import Location
from pathway.model.need import Demand
from pathway.model.value import Value, hole, unknown
from pathway.rules.image_names import Version

_PLACEHOLDER = re.compile(r"\$\{([\w.-]+)(?::((?:[^{}]|\{[^{}]*\})*))?\}")
_BUILT_IN = ("random.", "user.", "java.", "os.", "file.", "local.", "line.", "path.", "spring.application.", "PID")
_DEEPEST = 8


class Application(NamedTuple):
    version: Version
    settings: tuple[str, ...]  # the project's application.* files that are in the archive
    build_text: str  # the build files, which name its libraries
    is_alone: bool  # no other module brings settings


class Entry(NamedTuple):
    text: str
    location: Location


def application(call: Call, folder: str, version: Version, build_text: str, *, is_alone: bool) -> Application:
    patterns = (f"{folder}/src/main/resources/{place}application*" for place in ("", "config/"))
    found = (call.tree.find(path) for pattern in patterns for path in call.tree.glob(pattern))
    files = [file for file in found if file and file.origin and file.origin.endswith((".yml", ".yaml", ".properties"))]
    is_as_written = all(file.present and not file.edited for file in files)
    return Application(version, tuple(file.origin or "" for file in files), build_text, is_alone and is_as_written)


def _canonical(key: str) -> str:
    return re.sub(r"[-_]", "", key).lower()


def _flattened(node: document.Node, key: str = "") -> Iterator[tuple[str, Entry]]:
    for name, child in node.mapping.items():
        yield from _flattened(child, f"{key}.{name}" if key else name)
    if not node.mapping:
        yield _canonical(key), Entry(",".join(node.texts).strip(), node.location)


def _documents(text: str, path: str) -> list[dict[str, Entry]]:
    text = re.sub(r"@[\w.-]+@", hole("filtered"), text)  # the build replaces these
    parse_all = properties_format.parse_all if path.endswith(".properties") else document.parse_all
    return [dict(_flattened(node)) for node in parse_all(text, path)]


class Properties:
    def __init__(self, call: Call, app: Application, doubt: str) -> None:
        self.call, self.doubt = call, doubt
        self.entries: dict[str, Entry] = {}
        self.undecided: set[str] = set()  # keys that a profile sets, which may or may not be active
        self.needs: dict[str, tuple[Value, Location, Demand]] = {}
        self.resolved: dict[tuple[str, Demand], Value] = {}
        words = [*call.env.get("JAVA_TOOL_OPTIONS").text.split(), *call.env.get("JDK_JAVA_OPTIONS").text.split()]
        flags = (re.fullmatch(r"-[-D]([\w.-]+)=(.*)", word) for word in (*words, *call.words))
        self.flags = {_canonical(flag[1]): flag[2] for flag in flags if flag}
        self.variables = {re.sub(r"[-_.]", "", name).lower(): name for name in call.env.variables}
        self._load(app)

    def _load(self, app: Application) -> None:
        conditional = []
        for origin in sorted(app.settings, key=lambda path: ("/config/" in path, path.endswith(".properties"))):
            of_file = paths.name(origin).rpartition(".")[0].partition("-")[2]
            for entries in self._documents_of(origin):
                condition = entries.get("spring.config.activate.onprofile") or entries.get("spring.profiles")
                if "spring.config.activate.oncloudplatform" in entries or (of_file and condition):
                    self.undecided |= entries.keys()
                elif profile := of_file or (condition.text if condition else ""):
                    conditional.append((profile, entries))
                else:
                    self.entries |= entries
        active = self.get("spring.profiles.active", Demand.OPTIONAL)
        is_extended = any(key.startswith("spring.profiles.") and not key.endswith("active") for key in self.entries)
        chosen = ["default"] if active.lost else [name.strip() for name in active.text.split(",")]
        for profile, entries in sorted(conditional, key=lambda row: chosen.index(row[0]) if row[0] in chosen else -1):
            if profile in chosen:
                self.entries |= entries
            elif is_extended or not (active.lost or active.known) or not re.fullmatch(r"[\w-]+", profile):
                self.undecided |= entries.keys()
        self.resolved.clear()
        for key in rules.load("languages/jvm")["spring"]["other_settings"]:
            if self.is_set(key):
                self.doubt = self.doubt or f"{key} names other settings, which may set it"

    def _documents_of(self, origin: str) -> list[dict[str, Entry]]:
        site = self.call.site
        documents = site.project.parsed(origin, _documents)
        if origin.endswith(".properties") and site.project.read(origin).startswith(BOM_UTF8):
            for entry in (entry for entry in documents[0].values() if entry.location.line == 1):
                reason = "Java takes its byte-order mark for part of the first key, which is then not set"
                site.unverified("unreadable-file", entry.location, origin, reason, "save it as UTF-8 with no mark")
        return documents

    def is_set(self, key: str) -> bool:
        return _canonical(key) in (*self.entries, *self.undecided) or self._given(key).present

    def _given(self, key: str) -> Value:
        if _canonical(key) in self.flags:
            return Value(self.flags[_canonical(key)])
        return self.call.env.get(self.variable_for(key))

    def variable_for(self, key: str) -> str:
        """Relaxed binding: `payments.base-url` may be PAYMENTS_BASEURL or PAYMENTS_BASE_URL."""
        return self.variables.get(re.sub(r"[-_.]", "", key).lower()) or re.sub(r"[.-]", "_", key).upper()

    def get(self, key: str, demand: Demand, at: Location | None = None, depth: int = 0) -> Value:
        """A property's value. What it takes from the environment is recorded, if `at` says who asks."""
        if (key, demand) in self.resolved or depth > _DEEPEST:
            return self.resolved.get((key, demand), unknown(key))
        given, entry = self._given(key), self.entries.get(_canonical(key))
        if not given.present and (_canonical(key) in self.undecided or key.startswith(_BUILT_IN)):
            return unknown(key)
        if entry and not given.present:
            self.resolved[key, demand] = unknown(key)
            value = self.expand(entry, demand, depth + 1)
            self.resolved[key, demand] = value if given.lost else unknown(key)
            return self.resolved[key, demand]
        if given.lost and self.doubt:
            given = unknown(key, self.doubt)
        name = self.variable_for(key)
        if at and _canonical(key) not in self.flags and (name not in self.needs or demand > self.needs[name][2]):
            self.needs[name] = (given, at, demand)
        return given

    def expand(self, entry: Entry, demand: Demand, depth: int = 0) -> Value:
        def replacement(match: re.Match[str]) -> str:
            has_default = match[2] is not None
            value = self.get(match[1], Demand.OPTIONAL if has_default else demand, entry.location, depth)
            if value.lost and has_default:
                return self.expand(entry._replace(text=match[2]), demand, depth + 1).text
            return value.text[:200] if value.present else unknown(match[1]).text

        return Value(_PLACEHOLDER.sub(replacement, entry.text))

    def report(self) -> None:
        unread = {name: value for name, value in self.call.env.variables.items() if name not in self.needs}
        unread = {name: value for name, value in unread.items() if value.present}
        for name, (value, at, demand) in self.needs.items():
            if value.lost and demand is Demand.REQUIRED:
                value = with_near_miss(self.call.site.project, name, value, unread)
            self.call.site.need_variable(name, value, at, demand, "read")


def _other_source(call: Call, app: Application, sources: tuple[str, ...]) -> str:
    beside = [*call.tree.glob(call.path("application*.[yp]*")), *call.tree.glob(call.path("config/*"))]
    if beside or call.find("config/application.yml") or not app.is_alone:
        return "settings from outside this module may set it"
    if _shows("other_libraries", app.build_text) or call.env.get("SPRING_APPLICATION_JSON").present:
        return "a library, the build or SPRING_APPLICATION_JSON may set it"
    if not all(word.known for word in call.argv):
        return "the command line may set it"
    own = next((origin for origin in sources if _shows("other_sources", call.site.project.text(origin))), "")
    return own and f"{own} may set it"


def start(call: Call, app: Application, sources: tuple[str, ...]) -> None:
    """A placeholder fails only when something asks for it: a bean's @Value, or the framework itself."""
    if not call.site.running:
        return
    properties = Properties(call, app, _other_source(call, app, sources))
    is_lazy = properties.is_set("spring.main.lazy-initialization")
    for origin in sources:
        grammar = "kotlin" if origin.endswith(".kt") else "java"
        find = partial(_injections, call.site.project.read(origin), grammar)
        for text, line, eager in call.site.project.remember(origin, _injections, find):
            demand = Demand.REQUIRED if eager and not is_lazy else Demand.PLAIN
            properties.expand(Entry(text, Location(origin, line)), demand)
    if _shows("database", app.build_text) and not properties.is_set("spring.autoconfigure.exclude"):
        properties.get("spring.datasource.url", Demand.REQUIRED)
    _listen(call, app, properties)
    for key in properties.entries:
        properties.get(key, Demand.OPTIONAL)
    properties.report()


def _listen(call: Call, app: Application, properties: Properties) -> None:
    if not _shows("web", app.build_text) or properties.is_set("spring.main.web-application-type"):
        call.leave_gap(Affects.PORTS)
        return
    for prefix, default in (("server", "8080"), ("management.server", "")):
        port, host = (properties.get(f"{prefix}.{key}", Demand.REQUIRED) for key in ("port", "address"))
        entry = properties.entries.get(f"{prefix}.address") or properties.entries.get(f"{prefix}.port")
        if default or not port.lost:
            port, host = Value(default) if port.lost else port, Value("0.0.0.0") if host.lost else host
            call.machine.listeners.append(Listener(port, host, entry.location if entry else call.location))
    # Agents and other protocols open ports of their own.
    flags = " ".join([*call.words, call.env.get("JAVA_TOOL_OPTIONS").text])
    call.leave_gap(Affects.PORTS, properties.doubt or re.search("grpc|rsocket|agent|jmx|jdwp", app.build_text + flags))


def version_of(build_text: str) -> Version:
    found = re.search(r"""org\.springframework\.boot["')\s]+version[\s("']+(\d[\d.]*)""", build_text)
    return builds.version_in(found[1]) if found else ()


class Injection(NamedTuple):
    text: str  # with its placeholders
    line: int
    eager: bool  # it is in a bean that every start creates


def _injections(code: bytes, grammar: str) -> list[Injection]:
    if b"@Value" not in code:
        return []
    root, found = syntax.parse(grammar, code), []
    for token in syntax.tokens(root, code, "Value"):
        annotation = next((node for node in syntax.ancestors(token) if node.type == "annotation"), None)
        if match := re.fullmatch(r'@Value\(\s*"([^"#]*)"\s*\)', syntax.text(annotation)):
            owner = next((node for node in syntax.ancestors(token) if node.type.endswith("class_declaration")), None)
            is_bean = owner is not None and _shows("beans", syntax.text(owner.named_child(0)))
            eager = bool(is_bean) and not _shows("conditions", syntax.text(root))
            found.append(Injection(match[1].replace("\\$", "$"), syntax.line(token), eager))
    return found


def _shows(sign: str, text: str) -> bool:
    return bool(re.search(rules.load("languages/jvm")["spring"][sign], text))
