"""What must be set: every setting that the files ask for, in each environment."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import NamedTuple

from pathway.audit import documented, inputs, supply
from pathway.audit.environments import CHECKS, LOCAL, NOT_DEPLOYED, PRODUCTION, in_order, named_in
from pathway.audit.result import Audit
from pathway.audit.texts import SETTING, Reading, Texts, is_example, is_tool, pattern
from pathway.engine.outside import Keeper, Kept
from pathway.model import paths
from pathway.model.findings import Excuse, Route, Verdict
from pathway.model.location import Location
from pathway.model.need import Demand, Kind
from pathway.model.trail import Hop, Stage, losses
from pathway.model.value import HOLE, is_known
from pathway.rules import names
from pathway.stages.checkout import example_behind

Exists = Callable[[Kept], bool | None]
_LISTED = re.compile(r"\s*+(#\s*+)?(?:export\s+)?([A-Z][A-Za-z0-9_]+)\s*=(?!=)(.*)")
_BY_WHOEVER_RUNS_IT = "the process's environment"


class Wanted(StrEnum):
    """Where sources differ, the first wins."""

    REQUIRED = "required"
    OPTIONAL = "optional"
    UNKNOWN = "unknown"


class State(StrEnum):
    """Where sources differ, the first wins."""

    MISSING = "missing"
    UNKNOWN = "unknown"
    SET = "set"
    UNSET = "unset"  # and nothing shows that it has to be


class Use(NamedTuple):
    """One source's word on a setting."""

    name: str
    environments: Iterable[str]
    wanted: Wanted
    at: Location
    why: str
    service: str = ""
    phase: str = ""  # build, start or deploy
    place: str = ""  # where it has to be put
    state: State | None = None
    kept: Kept | None = None


@dataclass
class Setting:
    name: str
    environment: str
    uses: list[Use] = field(default_factory=list)

    @property
    def witness(self) -> Use:
        """The use that decides how much it is wanted."""
        return min(self.uses, key=lambda use: list(Wanted).index(use.wanted))

    @property
    def wanted(self) -> Wanted:
        return self.witness.wanted

    @property
    def state(self) -> State:
        states = {use.state for use in self.uses}
        if self.wanted is Wanted.REQUIRED and any(use.kept and use.state is State.UNSET for use in self.uses):
            return State.MISSING
        state = next((each for each in State if each in states), State.UNKNOWN)
        return State.MISSING if state is State.UNSET and self.wanted is Wanted.REQUIRED else state

    @property
    def is_secret(self) -> bool:
        plain = (Keeper.GITHUB_VARIABLE, Keeper.GITLAB_VARIABLE, Keeper.CONFIG_MAP)
        return names.is_secret(self.name) or any(use.kept and use.kept.keeper not in plain for use in self.uses)

    @property
    def services(self) -> list[str]:
        return sorted({use.service for use in self.uses} - {""})

    @property
    def phases(self) -> list[str]:
        return sorted({use.phase for use in self.uses} - {""})

    @property
    def places(self) -> list[str]:
        lacking = [use for use in self.uses if use.state is State.MISSING]
        named = dict.fromkeys(use.place for use in lacking or self.uses if use.place)
        return [place for place in named if place != _BY_WHOEVER_RUNS_IT] or [_BY_WHOEVER_RUNS_IT]


def _place_of(kept: Kept) -> str:
    scope = kept.scope if is_known(kept.scope) else "the one that the run chooses"
    if kept.keeper in (Keeper.SECRET, Keeper.CONFIG_MAP):
        return f"the key {kept.key} of the {kept.keeper} {kept.name}" if kept.key else f"the {kept.keeper} {kept.name}"
    if kept.keeper in (Keeper.PARAMETER, Keeper.MANAGED_SECRET):
        return f"the {kept.keeper} {kept.name}"
    return f"a {kept.keeper} of " + (f"the environment {scope}" if scope else "the repository")


def _asked_for(text: str) -> list[str]:
    """The names whose values make up this one."""
    labels = (label.removeprefix("secrets.").removeprefix("vars.") for label in HOLE.findall(text))
    return [label for label in labels if SETTING.fullmatch(label) and not supply.is_provided(label)]


class _Sources:
    def __init__(self, audit: Audit, exists: Exists | None) -> None:
        self.audit, self.environments, self.exists = audit, audit.environments, exists
        self.texts = Texts(audit.project, audit.config.root["exclude"].texts)
        started = {route.need.pipeline for route in audit.accounted if route.need.running or route.need.browser}
        started.update(each.pipeline for image in audit.walk.images for each in image.containers if each.pipeline)
        running = {name for pipeline in started for name in self.environments.at(pipeline)} - {CHECKS, "github-pages"}
        self.running = in_order(running if running - {LOCAL} else {*running, PRODUCTION})
        reads = (route for route in audit.accounted if route.need.kind is Kind.VARIABLE)
        self.routes = [route for route in reads if route.reason not in (Excuse.AMBIENT, Excuse.THROWN_AWAY)]
        found = (each for path in self.texts.code if not is_tool(path) for each in self.texts.readings(path).values())
        self.readings = {each.name: each for each in sorted(found, key=lambda each: each[2:])}

    def all(self) -> Iterator[Use]:
        for source in (
            self._needs,
            self._blanks,
            self._kept,
            self._inputs,
            self._examples,
            self._manual,
            self._code,
            self._quoted,
            self._declared,
        ):
            yield from source()

    def _wanted(self, route: Route) -> Wanted:
        need = route.need
        if need.demand >= Demand.LOOPBACK or route.verdict is Verdict.BROKEN:
            return Wanted.REQUIRED
        in_code = self.readings.get(need.subject)
        is_bare = need.demand is Demand.PLAIN or (in_code is not None and in_code.demand is not Demand.OPTIONAL)
        if is_bare and in_code and self._is_in_schema(in_code):
            return Wanted.REQUIRED
        return Wanted.UNKNOWN if is_bare else Wanted.OPTIONAL

    @staticmethod
    def _is_in_schema(reading: Reading) -> bool:
        return reading.is_in_schema and reading.demand is Demand.REQUIRED and reading.name != "NODE_ENV"

    def _needs(self) -> Iterator[Use]:
        for route in self.routes:
            need, lost, wanted = route.need, losses(route.trail), self._wanted(route)
            is_plumbing = not (need.running or need.browser) and (
                wanted is not Wanted.REQUIRED or not need.subject.isupper()
            )
            if is_plumbing or not need.subject.isidentifier():
                continue
            origins = [s.location.path for s in route.trail if isinstance(s, Hop) and s.stage is Stage.ORIGIN]
            if lost:
                place, state = lost[0].location.path, State.MISSING if route.is_lost else State.UNSET
            elif example := example_behind(need.doubt):
                place, state = paths.child(paths.parent(example), ".env"), State.UNKNOWN
            elif need.doubt or not origins:
                place, state = origins[0] if origins else _BY_WHOEVER_RUNS_IT, State.UNKNOWN
            else:
                place, state = self._defined_in(route) or origins[0], State.SET
            last = route.trail[-1]
            use = Use(
                need.subject,
                self.environments.of_need(need),
                wanted,
                need.location,
                last.note if isinstance(last, Hop) else "needed",
                route.service,
                "start" if need.running else "build",
                place,
                state,
            )
            asked = [] if lost else _asked_for(need.text)
            is_kept = any(label.startswith(("secrets.", "vars.")) for label in HOLE.findall(need.text))
            if is_kept and not lost:  # its keeper says where it is put, and whether it is there
                use = use._replace(place="", state=None)
            if asked and need.subject not in asked:
                yield use._replace(place=origins[-1] if origins else place, state=State.SET)
            else:
                yield use
            # A part with a default of its own leaves a branch in the text.
            is_whole = len(asked) == len(HOLE.findall(need.text))
            for name in (name for name in asked if name != need.subject and is_whole):
                yield use._replace(name=name, why=f"handed on as {need.subject}")

    def _defined_in(self, route: Route) -> str:
        """The first file on its way that spells its name. It may be put together from others, set before that."""
        project, name = self.audit.project, re.compile(rf"\b{re.escape(route.subject)}\b")
        places = (step.location for step in route.trail[:-1] if step.location.line)
        return next((at.path for at in places if name.search(project.line(at))), "")

    def _blanks(self) -> Iterator[Use]:
        project = self.audit.project
        required = (route for route in self.routes if route.need.demand is Demand.REQUIRED)
        on_the_way = {step.location for route in required for step in route.trail}
        for blank in supply.blanks(self.audit.walk):
            file = paths.child(paths.parent(blank.pipeline.partition(" + ")[0]), ".env")
            state = State.UNKNOWN
            if file in project.modes or project.ignored_mode(file):
                is_set = re.search(rf"(?m)^\s*(?:export\s+)?{blank.name}\s*=[ \t]*[^\s#]", project.text(file))
                state = State.SET if is_set else State.UNSET
            if blank.operator == "?":
                wanted, why = Wanted.REQUIRED, "required by Compose"
            elif blank.operator:
                wanted, why = Wanted.OPTIONAL, "given a default by Compose"
            elif blank.location in on_the_way and re.search(
                rf"""[:=] *["']?\$\{{?{blank.name}\}}?["']?$""", project.line(blank.location)
            ):
                wanted, why = Wanted.REQUIRED, "the whole value of a required variable"
            else:
                is_structure = blank.keys[:1] in (("image",), ("volumes",), ("ports",))
                wanted, why = (
                    Wanted.REQUIRED if is_structure else Wanted.UNKNOWN,
                    "filled in by Compose, with no default",
                )
            phase = "build" if blank.keys[:1] == ("build",) else "start"
            own = self.environments.at(blank.pipeline)
            yield Use(blank.name, own, wanted, blank.location, why, blank.service, phase, file, state)

    def _kept(self) -> Iterator[Use]:
        walk = self.audit.walk
        tested = {(kept.name, kept.place.pipeline) for kept in walk.kept if kept.is_optional}
        read = {route.subject for route in self.routes if route.need.running or route.need.browser}
        read |= {name for route in self.routes if route.need.running for name in _asked_for(route.need.text)}
        needed = {route.subject for route in self.routes if route.need.running and route.need.demand is Demand.REQUIRED}
        for kept in (kept for kept in walk.kept if kept.name and is_known(kept.name)):
            name = next(iter(kept.variables), kept.key or kept.name)
            own = self.environments.of_kept(kept)
            is_for_pods = kept.keeper in (Keeper.SECRET, Keeper.CONFIG_MAP, Keeper.PARAMETER, Keeper.MANAGED_SECRET)
            if name in needed and own != [CHECKS]:
                wanted = Wanted.REQUIRED
            elif (name, kept.place.pipeline) in tested:
                wanted = Wanted.UNKNOWN
            elif is_for_pods:
                wanted = Wanted.UNKNOWN if kept.place.gap else Wanted.REQUIRED
            else:
                # One that is only handed on to the program is as needed as the program finds it.
                is_handed_on = name in read or name in self.readings or names.is_a("dispensable", name)
                deploys = kept.scope or re.search(r"deploy|\bcd\b", kept.place.pipeline.name.lower())
                is_used = deploys and kept.place.artifact.shipped and kept.keeper is not Keeper.GITLAB_VARIABLE
                wanted = Wanted.REQUIRED if is_used and not is_handed_on else Wanted.UNKNOWN
            found = self.exists(kept) if self.exists else None
            state = State.UNKNOWN if found is None else State.SET if found else State.UNSET
            service, phase = (kept.place.service.name, "start") if is_for_pods else ("", "deploy")
            yield Use(name, own, wanted, kept.location, "used", service, phase, _place_of(kept), state, kept)

    def _inputs(self) -> Iterator[Use]:
        asked = [(name, at, True, ".tfvars") for name, at in inputs.terraform_inputs(self.texts)]
        asked += [(name, at, is_sure, "values") for name, at, is_sure in inputs.helm_inputs(self.texts)]
        for name, at, is_sure, kind in asked:
            folder = paths.parent(at.path).partition("/templates")[0]
            files = [path for path in self.texts.wiring if kind in paths.name(path) and path.startswith(folder)]
            files = [path for path in files if not names.is_a("examples", paths.name(path))]
            for environment in {named_in(folder)} - {""} or {*map(named_in, files)} - {""} or {PRODUCTION}:
                own = [path for path in files if named_in(path) in ("", environment)]
                setting = [path for path in own if name in inputs.given_in(self.texts, path)]
                place = next(iter(setting or own[::-1]), "a -var or TF_VAR_" if kind == ".tfvars" else "Helm's values")
                wanted, state = Wanted.REQUIRED if is_sure else Wanted.UNKNOWN, State.SET if setting else State.UNKNOWN
                yield Use(name, [environment], wanted, at, "asked for with no default", "", "deploy", place, state)

    def _examples(self) -> Iterator[Use]:
        for path in filter(is_example, self.texts.wiring):
            named = named_in(path).replace("development", LOCAL)
            own = [named] if named in self.running else [CHECKS] if named in ("test", CHECKS) else self.running
            comment = heading = ""
            for number, line in enumerate(self.texts.listing(path), 1):
                listed = _LISTED.fullmatch(line)
                # Prose, or the last line of a key in base64.
                if listed and not listed[2].isupper() and "_" not in listed[2] and (listed[1] or not listed[3].strip()):
                    continue
                if listed:
                    said = f"{comment} # {listed[3].partition('#')[2]}"
                    wanted = Wanted.UNKNOWN
                    if listed[1] or pattern("called_optional").search(said) or heading.lower() == "optional":
                        wanted = Wanted.OPTIONAL
                    elif heading or pattern("called_required").search(said) or self._stops_without(listed[2]):
                        wanted = Wanted.UNKNOWN if is_tool(path) else Wanted.REQUIRED
                    place = paths.child(paths.parent(path), ".env")
                    yield Use(listed[2], own, wanted, Location(path, number), "listed", place=place)
                elif found := pattern("heading").fullmatch(line.strip()[:200]):
                    heading = found[1]
                elif not line.strip() and not comment:  # a heading holds until the first gap after its names
                    heading = ""
                comment = f"{comment[-2000:]} {line}" if line.lstrip().startswith("#") and not listed else ""

    def _manual(self) -> Iterator[Use]:
        read = {*self.readings, *(route.subject for route in self.routes)}
        for name, at, is_required in documented.mentions(self.texts):
            if is_required:
                yield Use(name, self.running, Wanted.REQUIRED, at, "called required", phase="start")
            elif name not in read and "_" in name and not supply.is_provided(name):
                yield Use(name, self.running, Wanted.UNKNOWN, at, "documented", phase="start")

    def _stops_without(self, name: str) -> bool:
        reading = self.readings.get(name)
        is_followed = any(route.subject == name and route.need.demand is Demand.OPTIONAL for route in self.routes)
        return reading is not None and reading.demand is Demand.REQUIRED and reading.is_sure and not is_followed

    def _code(self) -> Iterator[Use]:
        """The reads that no start is followed to."""
        followed = {route.subject for route in self.routes if route.need.running or route.need.browser}
        unreached: Iterable[Reading] = (each for name, each in self.readings.items() if name not in followed)
        for each in (each for each in unreached if not names.is_a("set_by_github", each.name) or "AWS" in each.name):
            wanted = Wanted.OPTIONAL if each.demand is Demand.OPTIONAL else Wanted.UNKNOWN
            wanted = Wanted.REQUIRED if self._is_in_schema(each) else wanted
            phase = "build" if names.is_a("browser", each.name) else "start"
            yield Use(each.name, self.running, wanted, each.location, "read", phase=phase)

    def _quoted(self) -> Iterator[Use]:
        """Names that the code looks up in a way of its own, from a table of options, say."""
        known = {*self.readings, *(route.subject for route in self.routes)}
        handed = {name for each in self.audit.walk.handed for name in each.variables}
        for path in (path for path in self.texts.code if not is_tool(path)):
            is_about_settings = pattern("about_settings").search(path)
            for name, at in self.texts.quoted(path):
                if name not in known and (is_about_settings or name in handed) and not supply.is_provided(name):
                    known.add(name)
                    yield Use(name, self.running, Wanted.UNKNOWN, at, "named", phase="start")

    def _declared(self) -> Iterator[Use]:
        config = self.audit.config
        deployed = [name for name in self.running if name not in NOT_DEPLOYED] or self.running
        for service, node in (("", config.root), *config.services.items()):
            for item in (item for item in node["required"] if item.text.isidentifier()):
                yield Use(item.text, deployed, Wanted.REQUIRED, item.location, "declared", service)


def _as_declared(audit: Audit, use: Use) -> Use:
    for wanted in (Wanted.REQUIRED, Wanted.OPTIONAL):
        if any(fnmatchcase(use.name, each) for each in audit.config.names(wanted, use.service)):
            return use._replace(wanted=wanted)
    return use


def settings_of(audit: Audit, exists: Exists | None = None) -> list[Setting]:
    """`exists` asks a name's keeper. What is required comes first."""
    found: dict[tuple[str, str], Setting] = {}
    for use in _Sources(audit, exists).all():
        for environment in use.environments:
            setting = found.setdefault((use.name, environment), Setting(use.name, environment))
            setting.uses.append(_as_declared(audit, use))
    own = (each for each in found.values() if not audit.service or audit.service in each.services)
    order = (Wanted.REQUIRED, Wanted.UNKNOWN, Wanted.OPTIONAL)
    return sorted(own, key=lambda each: (order.index(each.wanted), each.name))
