"""What a start is given besides what its descriptor says, and what more to give it after a try that failed."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping

from pathway.audit.complaints import complaints
from pathway.engine.products import Container, Image
from pathway.formats.source import is_loopback
from pathway.model import paths
from pathway.model.need import Demand, Kind
from pathway.rules import failures, names, stand_ins
from pathway.stages.checkout import example_behind
from pathway.verify import examples, excerpt, manual
from pathway.verify.session import Session
from pathway.verify.throwaways import Throwaways

# What names a variable in a complaint: capitals, or a line of its own above the complaint, as Pydantic writes it.
_NAME = re.compile(r"\b[A-Z][A-Z0-9]*(?:_+[A-Z0-9]+)+\b|^[A-Za-z][\w.]+(?<!Error)(?<!Exception)$")


def calls_in_vain(line: str) -> bool:
    known = failures.recognise([line])
    return known is not None and known.name in ("refused-connection", "unreachable")


class Supply:
    """Nothing is supplied that the descriptor itself would lack, since that would hide a real break."""

    def __init__(self, session: Session, image: Image, described: Container | None, throwaways: Throwaways) -> None:
        self.session, self.image, self.described, self.throwaways = session, image, described, throwaways
        self.is_open = described is None or bool(described.unset("").doubt)
        self.folders = [*paths.ancestors(paths.parent(image.dockerfile)), throwaways.folder]
        project = session.audit.project
        self.manual = manual.read(project, image)
        self.example = self.manual.settings | examples.settings_in(
            project, examples.example_of(project, ".env", self.folders)
        )
        needs = session.audit.walk.needs
        self.reads = [n for n in needs if n.running and n.service is image.site.service and n.kind is Kind.VARIABLE]
        self.settings: dict[str, str] = {}  # what the last try had
        self.given: dict[str, str] = {}
        self.files: dict[str, str] = {}  # by place in the container, the project's example for it
        self.arguments: tuple[str, ...] = ()  # the README's, for an entrypoint that does not start without any
        self.opens_mounts = False  # anyone may write to the project's folders that it mounts
        self.opens_input = False  # as `docker run -i` does
        self.hosts: set[str] = set()  # names that it looked up in vain
        self.is_rewired = False  # it has an empty database, or none, in place of its own
        self._called: set[str] = set()

    @property
    def is_proxy(self) -> bool:
        return bool(re.search("nginx|caddy|haproxy|openresty", self.image.base))

    @property
    def is_made_up(self) -> bool:
        return bool(self.given or self.arguments or self.files or self.session.has_an_examples_values) or any(
            map(self.session.markers.is_made_up, self.settings.values())
        )

    def may_set(self, name: str) -> bool:
        """Whether its value is left to whoever deploys."""
        value = self.described.variables.get(name) if self.described else None
        if value is None:
            return self.is_open
        text = self.settings.get(name, "")
        is_ours = text != value.text and self.session.markers.is_made_up(text)
        is_to_replace = names.is_secret(name) and "://" not in value.text and stand_ins.is_a("placeholder", value.text)
        return not value.lost and (not value.known or not value.text or is_to_replace or is_ours)

    def _value(self, name: str, complaint: str = "") -> str:
        markers = self.session.markers
        if complaint and self.settings.get(name):
            return markers.stand_in(name, complaint=complaint)
        if (real := markers.at_hand.get(name)) and not names.is_a("of_this_machine", name):
            markers.hide(real, name=name)
            return real
        return markers.stand_in(name, self.example.get(name, ""))

    def complete(self, settings: Mapping[str, str], hosts: Collection[str], *, is_whole: bool) -> dict[str, str]:
        """`hosts` are the names that answer. With `is_whole`, no other plain name would answer the real one either."""
        self.settings = dict(settings)
        for name in (need.subject for need in self.reads if need.demand is Demand.REQUIRED):
            if not settings.get(name) and name not in {*self.given, *self.image.variables} and self.may_set(name):
                self.given[name] = self._value(name)
        self.settings |= self.given
        return self.settings | self.wiring(self.settings, hosts, is_whole=is_whole)

    def wiring(self, settings: Mapping[str, str], hosts: Collection[str], *, is_whole: bool) -> dict[str, str]:
        def is_unserved(name: str, host: str) -> bool:
            if host in hosts:
                return False
            if self.session.markers.is_made_up(settings[name]):
                return True
            return not is_loopback(host) and ("." in host or not is_whole)

        changes = self.throwaways.wire(settings, is_unserved, self._called, self.may_set)
        self.is_rewired |= bool(changes)
        return changes

    def fence(self, settings: Mapping[str, str], command: Iterable[str]) -> dict[str, str]:
        """Outside databases that could not be replaced, each with an address at which nothing answers."""
        hosts = self.throwaways.outside_hosts(settings, command)
        self.is_rewired |= bool(hosts)
        return dict.fromkeys(hosts, "127.0.0.1")

    def learn(self, log: list[str], *, shares_files: bool, is_on_loopback: bool) -> bool:
        """Take from a failed try what it asked for. False when there is nothing new to try."""
        said, before = excerpt.recent(log), self._state()
        self._learn_variables(said)
        self.opens_mounts |= shares_files and any(excerpt.is_a("denied", line) for line in said)
        if is_on_loopback:
            self._listen_everywhere()
        self.hosts |= {each.subject for each in complaints(said) if each.kind == "host"}
        complaining = "\n".join(line for line in said if excerpt.is_a("complaint", line))
        for path in re.findall(r"[\w./-]*\.[a-z]{2,5}\b", complaining) if self.is_open else ():
            self._learn_file(paths.resolve(self.image.workdir, path))
        if not self.is_open and any(excerpt.is_a("about_settings", line) for line in said):
            self._make_the_copied_env_file()
        known = failures.recognise(said)
        # A framework may go on for pages after the connection has failed.
        if self.is_open and (in_vain := list(filter(calls_in_vain, log))):
            self._call(self.throwaways.kinds_named_in("\n".join([*in_vain, complaining])))
        may_guess = self.is_open and not (known and known.whose is failures.Whose.PROJECT)
        if may_guess and before == self._state():
            self._give_all_that_it_may_read()
        is_undescribed = self.described is None or self.described.is_assumed
        # A command of the image's own that fails is not excused by another that works.
        has_command = self.image.command and not set(self.image.command.words) <= {"--help", "-h", "help"}
        if may_guess and before == self._state() and is_undescribed and self.image.entrypoint and not has_command:
            self.arguments = self.manual.arguments
        return before != self._state()

    def open_input(self) -> bool:
        """For one that has ended quietly, as a program does that is talked to that way. False if it is no news."""
        was_open, self.opens_input = self.opens_input, self.described is None or self.described.is_assumed
        return self.opens_input and not was_open

    def _state(self) -> object:
        return dict(self.given), dict(self.files), set(self.hosts), set(self._called), self.arguments, self.opens_mounts

    def _learn_variables(self, said: list[str]) -> None:
        heading = ""  # of a list of names
        for line, following in zip(said, [*said[1:], ""], strict=False):
            is_name = re.fullmatch(r"[ *•-]*[A-Z]+(?:_[A-Z]+\d?)+ *", line) and self.session.runner.masked(line) == line
            is_listed = is_name and heading.rstrip().endswith(":")
            heading = heading if is_listed else line
            complaint = f"{heading} {line}" if is_listed else f"{line} {following}"
            if not (excerpt.is_a("complaint", complaint) and excerpt.is_a("about_settings", complaint)):
                continue
            named = [each.subject for each in complaints([line]) if each.kind == "variable"]
            named += [name.upper().replace(".", "__") for name in _NAME.findall(line)]
            named += [word for word in re.findall(r"\w+", line) if word in self.example]
            named += self._quoted_in(line) if stand_ins.first_matching("by_complaint", line) else []
            for name in named:
                is_the_runtimes = name.startswith(("ERR_", "MODULE_NOT", "EAI_"))
                if self.may_set(name) and not is_the_runtimes:
                    self.given[name] = self._value(name, complaint.replace(name, ""))

    def _quoted_in(self, line: str) -> list[str]:
        """The variables whose made-up value the line repeats, since it may know them by other names."""
        made_up = self.session.markers.made_up
        own = ((name, text) for name, text in self.settings.items() if text and made_up.get(name) == text)
        return [name for name, text in own if f'"{text}"' in line or f"'{text}'" in line]

    def _listen_everywhere(self) -> None:
        """An example is written for a workstation. To a program that calls it, the new address is loopback too."""
        markers = self.session.markers
        for name, text in list(markers.made_up.items()):
            host, colon, port = text.partition(":")
            if is_loopback(host) and self.may_set(name) and not stand_ins.is_a("names_callers", name):
                self.given[name] = markers.stand_in(name, f"0.0.0.0{colon}{port}")

    def _learn_file(self, path: str) -> None:
        project = self.session.audit.project
        folders = [*self.folders, *(paths.child(up, name) for up in self.folders for name in ("config", "configs"))]
        is_wanted = stand_ins.is_a("users_files", path) and not self.image.tree.has(path)
        if is_wanted and (example := examples.example_of(project, path, folders)):
            self.files[path] = example

    def _make_the_copied_env_file(self) -> None:
        """Whoever builds by hand has a .env, which `COPY . .` takes along."""
        path = paths.child(self.image.workdir, ".env")
        file = self.image.tree.find(path)
        if file and not file.lost and (example := example_behind(file.doubt)):
            self.files[path] = example

    def content_of(self, path: str) -> bytes:
        project, example = self.session.audit.project, self.files[path]
        if names.is_a("env_examples", paths.name(example)):
            return examples.env_file(examples.filled_in(project, example, self.session.markers)).encode()
        return project.load(example, 2**20)

    def _call(self, kinds: set[str]) -> None:
        if kinds - self._called:
            self._called |= kinds
            for name in {*self.example, *(need.subject for need in self.reads)} - self.settings.keys():
                if self.throwaways.serves(name, kinds):
                    self.given[name] = self._value(name)

    def _give_all_that_it_may_read(self) -> None:
        unguarded = [need.subject for need in self.reads if need.demand is Demand.PLAIN]
        listed = [name for name, text in self.example.items() if text or stand_ins.is_a("always", name)]
        for name in (*listed, *unguarded):
            is_set = self.settings.get(name) or name in self.image.variables
            if not is_set and not stand_ins.is_a("of_a_workstation", name):
                self.given.setdefault(name, self._value(name))
        self._give_a_port(is_read="PORT" in unguarded)

    def _give_a_port(self, *, is_read: bool) -> None:
        """Hosting platforms set it. The example's is for a workstation, and need not be the one that is published."""
        words = (word for part in (self.image.entrypoint, self.image.command) if part for word in part.words)
        takes_a_port = is_read or any(re.search(r"\$\{?PORT\b", word) for word in words)
        if takes_a_port and not (self.settings.get("PORT") or "PORT" in self.image.variables):
            ports = (*(self.described.ports if self.described else ()), *self.image.exposed)
            numbers = (port.number for port in ports if port.number.isdecimal())
            self.given["PORT"] = self.session.markers.stand_in("PORT", next(numbers, ""))
