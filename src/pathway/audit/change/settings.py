"""Settings that a change newly needs, or needs in a new place, and the places that do not supply them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from pathway.audit import supply
from pathway.audit.change.sides import Change, Doubt
from pathway.audit.environments import CHECKS, NOT_DEPLOYED, family_of, is_variant, kind_of, named_in
from pathway.audit.texts import SETTING, Reading, Texts, is_example, is_tool
from pathway.engine.products import Container, Image
from pathway.model import paths
from pathway.model.edit import InsertLine
from pathway.model.findings import Route, Verdict
from pathway.model.location import Location
from pathway.model.need import Demand, Kind, Need
from pathway.model.trail import Loss, losses
from pathway.project import git
from pathway.rules import names

_MOST_PEERS = 0.6  # a file that has this share of a setting's neighbours is where such settings are given
_TAKES_ALL = re.compile(r"env_file|envFrom|env-file|EnvironmentFile|toJSON\(secrets")


def lacking(name: str, at: Location, defect: str, service: str = "", pipeline: str = "") -> Doubt:
    edits = (InsertLine(Location(at.path), f"{name}="),) if is_example(at.path) else ()
    loss = Loss("new-setting-not-supplied", at, defect, f"add {name} here", edits)
    return Doubt(name, Kind.VARIABLE, loss, service, pipeline)


def _is_vital(name: str) -> bool:
    """A program seldom works without an address or a secret that it reads with no default."""
    return (names.is_a("dialled", name) or _is_private(name)) and not names.is_a("dispensable", name)


def _is_private(name: str) -> bool:
    return names.is_secret(name) or name.endswith("_KEY")


def _is_read(need: Need) -> bool:
    return need.kind is Kind.VARIABLE and (need.running or need.browser)


def _readings_in(texts: Texts, path: str) -> dict[str, Reading]:
    """What a schema insists on is required, even where the program is not seen to stop for it."""
    found = texts.readings(path).items()
    return {name: each._replace(demand=Demand.REQUIRED) if each.is_in_schema else each for name, each in found}


class Settings:
    def __init__(self, change: Change) -> None:
        self.change, self.new, self.old = change, change.new, change.old
        self.walk, self.environments = change.after.walk, change.after.environments
        self._code = set(self.new.code)

    @cached_property
    def _places(self) -> dict[str, set[str]]:
        """The files that may supply settings, with the names in each."""
        return {path: self.new.settings(path) for path in self.new.wiring if path not in self._code}

    @cached_property
    def _blanks(self) -> set[str]:
        return {blank.name for blank in supply.blanks(self.walk) if blank.operator in ("", "?")}

    def _naming(self, name: str) -> list[str]:
        project = self.walk.project
        return project.remember(name, git.files_naming, lambda: git.files_naming(project.root, name))

    def _reading(self, name: str) -> Reading | None:
        """The most demanding read in all the code."""
        files = (path for path in self._naming(name) if path in self._code and not is_tool(path))
        found = [each for path in files if (each := _readings_in(self.new, path).get(name))]
        found += [Reading(name, n.location, n.demand) for n in self.walk.needs if n.subject == name and _is_read(n)]
        return max(found, key=lambda each: each.demand, default=None)

    def _is_needed(self, name: str) -> bool:
        reading = self._reading(name)
        return bool(reading and (reading.demand > Demand.PLAIN or (reading.demand is Demand.PLAIN and _is_vital(name))))

    def _readings(self, is_new: bool) -> Iterator[Reading]:
        change = self.change
        texts, walk = (self.new, self.walk) if is_new else (self.old, change.before.walk)
        files = set(texts.code)
        for path in sorted(change.touched if is_new else {*map(change.former, change.touched), *change.removed}):
            if path in files and not is_tool(path) and paths.name(path) != "build.rs":  # Cargo gives that its own
                yield from _readings_in(texts, path).values()
        yield from (Reading(need.subject, need.location, need.demand) for need in walk.needs if _is_read(need))
        for blank in supply.blanks(walk):
            demand = {"?": Demand.REQUIRED, "": Demand.PLAIN}.get(blank.operator, Demand.OPTIONAL)
            yield Reading(blank.name, blank.location, demand)

    def _demands(self, is_new: bool) -> dict[str, Reading]:
        return {
            each.name: each
            for each in sorted(self._readings(is_new), key=lambda e: (e.demand, e.location.path in self._code))
        }

    def newly_needed(self) -> Iterator[Doubt]:
        before, after = self._demands(False), self._demands(True)
        dropped = [name for name in before if name not in after and not self._code.intersection(self._naming(name))]
        for name, reading in after.items():
            known = before.get(name)
            if reading.location.path not in self.change.touched or not SETTING.fullmatch(name):
                continue
            if known and (known.demand > Demand.PLAIN or reading.demand <= Demand.PLAIN):
                continue
            elsewhere = (path for path in self._naming(name) if path in self._code and path not in self.change.touched)
            if not known and any(name in self.new.readings(path) and not is_tool(path) for path in elsewhere):
                continue
            if former := self._renamed_from(reading, [before[each] for each in dropped]):
                yield from self._half_renamed(former, reading)
            elif self._is_called_for(reading):
                yield from self._unsupplied(reading)

    def _renamed_from(self, reading: Reading, dropped: list[Reading]) -> str:
        line = self.walk.project.line(reading.location).strip()
        for each in dropped:
            was = self.change.before.project.line(each.location).strip()
            is_in_place = each.location == reading.location and len(dropped) == 1
            if was.lower().replace(each.name.lower(), reading.name.lower()) == line.lower() or is_in_place:
                return each.name
        return ""

    def _half_renamed(self, former: str, reading: Reading) -> Iterator[Doubt]:
        name = reading.name
        is_handed_on = any(
            f"{name}" in line for path in self._places for _, line in self.new.lines(path, former) if former not in name
        )
        for path, found in self._places.items():
            if former in found and name not in found and (not is_handed_on or "compose" in path):
                defect = f"{reading.location} now reads {name} in place of {former}, and this still sets only {former}"
                loss = Loss("still-mentioned", self.new.first(path, former), defect, f"write {name}")
                yield Doubt(name, Kind.VARIABLE, loss)

    def _is_called_for(self, reading: Reading) -> bool:
        if reading.demand is not Demand.PLAIN:
            return reading.demand > Demand.PLAIN
        if reading.location.path in self._code:
            return _is_vital(reading.name)
        in_code = self._reading(reading.name)  # Compose fills it in with no default
        return not names.is_a("dispensable", reading.name) and (in_code is None or in_code.demand >= Demand.PLAIN)

    def _containers(self, path: str) -> list[tuple[Image, Container]]:
        """Those of the images that most probably hold this code."""
        running = {need.service for need in self.walk.needs if need.location.path == path and need.running}

        def nearness(image: Image) -> int:
            folders = (paths.parent(image.dockerfile), paths.shown(image.call.context).strip("."))
            return max((len(folder) for folder in folders if not folder or paths.below(folder, path)), default=-1)

        images = [image for image in self.walk.images if image.site.service in running]
        if not images:
            best = max(map(nearness, self.walk.images), default=-1)
            images = [image for image in self.walk.images if nearness(image) == best >= 0]
            if len({image.dockerfile for image in images}) > 1 and best == 0:  # those that get its other settings
                own = self.new.readings(path).keys()
                images = [image for image in images if any(own & each.variables.keys() for each in image.containers)]
        return [(image, each) for image in images for each in image.containers if not each.is_assumed]

    def _readers(self, reading: Reading) -> list[tuple[Image, Container]]:
        source = reading.location.path
        is_bundled = names.is_a("browser", reading.name) and source.endswith(("js", "ts", "sx", ".vue", ".svelte"))
        return self._containers(source) if source in self._code and not is_bundled else []

    def _unsupplied(self, reading: Reading) -> Iterator[Doubt]:
        name, source = reading.name, reading.location.path
        asks = f"this change needs {name} at {reading.location}"
        routes = [route for route in self.change.after.accounted if route.subject == name and _is_read(route.need)]
        if any(route.need.running for route in routes):  # a bundler is only guessed to take a server's code
            routes = [route for route in routes if route.need.running or names.is_a("browser", name)]
        judged = {step.location.path for route in routes if not route.need.doubt for step in route.trail}
        found = []
        for route in routes:
            lost = [loss for loss in losses(route.trail) if loss.rule != "not-in-example" or name in loss.defect]
            if lost and not route.is_lost and route.need.artifact.shipped:
                found.append(
                    lacking(
                        name, lost[-1].location, f"{asks}, and {lost[-1].defect}", route.service, route.need.pipeline
                    )
                )
        started = self._readers(reading)
        for image, container in (each for each in started if self._is_undecided(name, each[1], routes, started)):
            value = supply.value_in(image, container, name)
            judged |= set() if value.doubt else {container.location.path}
            is_lacking = value.lost or (value.doubt and self._is_passed_over(reading, container, started))
            if is_lacking and self._runs(container, source) and not any(".env" in each for each in self._giving(name)):
                service = image.site.service.name
                found.append(
                    lacking(name, container.location, f"{asks}, and nothing here sets it", service, container.pipeline)
                )
        having = [path for path, own in self._places.items() if name in own and path != source]
        is_settled = routes and all(route.verdict is Verdict.OK for route in routes) and source in self._code
        # What a server's image asks for may be wired to any name, which is then asked for in its turn.
        is_settled = is_settled or (routes and source not in self._code and name not in self._blanks)
        is_placeholder = _is_private(name) and any(paths.name(path) == ".env" for path in self._giving(name))
        found += self._in_pulled_images(reading, asks)
        found += self._in_unrendered_charts(reading, asks, having)
        for path, peer in self._forgotten(reading, having):
            if (path not in judged and not is_settled) or (is_placeholder and path.startswith(".github/")):
                found.append(
                    lacking(name, self.new.first(path, peer), f"{asks}, and this file sets {peer} but not {name}")
                )
        is_told = any(path.endswith((".md", ".mdx", ".rst")) for path in self._naming(name))
        hosts = [path for path in self._places if self._hosts_containers(path)]
        if (
            hosts
            and source in self._code
            and not names.is_a("browser", name)
            and not (found or _is_private(name) or any(not is_example(path) for path in having))
        ):
            found.append(lacking(name, Location(hosts[0]), f"{asks}, and nothing here sets it"))
        is_judged = any(route.is_lost or route.verdict is Verdict.OK for route in routes)
        if not (found or having or is_told or is_judged):
            found.append(lacking(name, reading.location, f"this change needs {name}, and no file supplies or lists it"))
            found[-1] = found[-1]._replace(
                loss=found[-1].loss._replace(remedy="supply it, and list it with the others")
            )
        yield from found

    def _is_undecided(
        self, name: str, container: Container, routes: list[Route], started: list[tuple[Image, Container]]
    ) -> bool:
        """No start is followed to the read, or the program may get it from a file that nothing shows to have it."""
        own = [route for route in routes if route.need.pipeline == container.pipeline]
        doubts = [route.need.doubt for route in own if route.need.doubt and not losses(route.trail)]
        beside = (each for _, each in started if each.pipeline == container.pipeline)
        is_given_beside = any(name in each.variables for each in beside)
        return not own or any(is_given_beside or not re.search(r"volume|\.env", doubt) for doubt in doubts)

    def _is_passed_over(self, reading: Reading, container: Container, started: list[tuple[Image, Container]]) -> bool:
        """It may come from a file or a Secret outside, but it is no secret, and the change writes it out for others."""
        name, peers = reading.name, self.new.readings(reading.location.path).keys()
        given = {each.pipeline for _, each in started if name in each.variables}
        if name in container.variables or _is_private(name) or not given or not self._is_needed(name):
            return False
        having = [path for path, own in self._places.items() if name in own and "compose" not in path.lower()]
        if container.composed:
            is_written_out = container.pipeline in given or bool(container.variables.keys() & peers)
            return is_written_out and all("apiVersion:" in self.new.text(path) for path in having)
        return all(is_example(path) or self.environments.of_file(path) in (CHECKS, "test") for path in having)

    def _hosts_containers(self, path: str) -> bool:
        """A cloud's own description of a container, whose start is not followed."""
        signs = {".bicep": r"\btargetPort: \d", ".tf": r'"(azurerm_container_app|google_cloud_run\w*_service)"'}
        return any(path.endswith(ending) and re.search(sign, self.new.text(path)) for ending, sign in signs.items())

    def _in_pulled_images(self, reading: Reading, asks: str) -> Iterator[Doubt]:
        """A container that has the name of this code's service runs it, though its image is not seen to be built."""
        name, started = reading.name, self._readers(reading)
        own = {each for image, container in started for each in (image.site.service.name, container.name)}
        linked = {container.location for image in self.walk.images for container in image.containers}
        for handed in self.walk.handed:
            is_ours = (
                handed.service
                and handed.service.name in own
                and handed.at not in linked
                and "compose" not in handed.at.path
            )
            is_open = _TAKES_ALL.search(text := self.new.text(handed.at.path)) or "{{" in text
            if (
                is_ours
                and name not in handed.variables
                and not is_open
                and not self._has_fallback(name, handed.at.path)
            ):
                yield lacking(name, handed.at, f"{asks}, and nothing here sets it")

    def _in_unrendered_charts(self, reading: Reading, asks: str, having: list[str]) -> Iterator[Doubt]:
        """A chart's values name this code's image, and no container of it is seen to come of them."""
        started = self._readers(reading)
        built = {paths.name(tag).partition(":")[0] for image, _ in started for tag in image.tags}
        for chart in map(paths.parent, self.walk.project.by_name.get("Chart.yaml", ())):
            places = (*having, *(each.location.path for _, each in started))
            if _is_private(reading.name) or any(paths.below(chart, path) is not None for path in places):
                continue
            for at, line in self.new.lines(paths.child(chart, "values.yaml"), "repository:"):
                if paths.name(line.split()[-1].strip("\"'")) in built:
                    yield lacking(reading.name, at, f"{asks}, and nothing in this chart sets it")

    def _runs(self, container: Container, source: str) -> bool:
        """A container that gets none of a file's other settings, or is a one-off, may never load that file."""
        peers = self.new.readings(source).keys()
        return not (container.is_job or container.is_aside) and (
            len(peers) < 2 or any(peer in container.variables or not container.unset(peer).lost for peer in peers)
        )

    def _giving(self, name: str) -> list[str]:
        """The files that all environments share, and that give it a value."""
        given = re.compile(
            rf"""\$\{{{name}:?-[^}}]|(?<![{{$\w]){name}["']?(?:[ \t]*[:=][ \t]*|\s+value:\s*)"""
            rf"""["']?(?:[\w/]|\$\{{(?!\{{|{name}\b))"""
        )
        return [
            path
            for path, own in self._places.items()
            if name in own and not is_example(path) and not named_in(path) and not path.startswith(".github/")
            if "compose" not in path or self.environments.of_file(path) not in NOT_DEPLOYED
            if given.search(self.new.text(path))
        ]

    def _has_fallback(self, name: str, path: str) -> bool:
        """Whether this file may leave it out, as another that works with it has a value."""
        is_upstream = path.startswith(".") or ".env" in path or path.endswith((".sh", ".j2"))
        for other in self._giving(name):
            if paths.name(other) == ".env" and path.startswith(".github/") and _is_private(name):
                continue  # a committed secret is a placeholder
            is_manifest = "apiVersion:" in self.new.text(other) or paths.name(other).startswith("values")
            if ".env" in path and (is_manifest or self._is_beside_the_point(other, other)) and "ockerfile" not in other:
                continue  # a file of settings does not go to a cluster
            is_together = "compose" not in other and other.partition("/")[0] == path.partition("/")[0]
            if is_upstream or is_together or "dockerfile" in other.lower():
                return True
        return False

    def _peers(self, reading: Reading) -> set[str]:
        """The settings that were already asked for beside it, the required ones if there are enough."""
        source = reading.location.path
        if source in self._code:
            beside = {name: each.demand > Demand.PLAIN for name, each in _readings_in(self.new, source).items()}
        else:
            beside = {
                b.name: True for b in supply.blanks(self.walk) if b.location.path == source and b.operator in ("", "?")
            }
        beside.pop(reading.name, None)
        required = {name for name, is_required in beside.items() if is_required}
        if len(required) > 1 or source not in self._code:
            return required
        services = {image.site.service for image, _ in self._containers(source)}
        read = {n.subject for n in self.walk.needs if n.service in services and _is_read(n) and n.demand > Demand.PLAIN}
        return {*required, *filter(_is_vital, beside), *read} - {reading.name}

    def _forgotten(self, reading: Reading, having: list[str]) -> Iterator[tuple[str, str]]:
        """Each file that gives the setting's neighbours and lacks it, with one of those."""
        name, source = reading.name, reading.location.path
        peers = {
            peer for peer in self._peers(reading) if any(peer in own for p, own in self._places.items() if p != source)
        }
        for path, own in self._places.items():
            if name in own or self._is_beside_the_point(path, source):
                continue
            twins = [each for each in having if kind_of(each) == kind_of(path) and is_variant(each)]
            shared, has_fallback = own & peers, self._has_fallback(name, path)
            is_usual = len(shared) >= max(_MOST_PEERS * len(peers), 1 if is_example(path) else 2)
            if is_example(path):
                is_listed = any(is_example(each) for each in having) and not twins
                if is_usual and not is_listed and not has_fallback:
                    yield path, min(shared)
            elif has_fallback or _TAKES_ALL.search(self.new.text(path)) or self._is_met_nearby(path, having):
                continue
            elif is_usual and (source in self._code or "compose" not in path):
                yield path, min(shared)
            elif named_in(path) or path.startswith(".github/"):
                yield from [(path, p) for twin in twins for p in sorted(own & self._places[twin]) if "_" in p][:1]

    def _is_beside_the_point(self, path: str, source: str) -> bool:
        name = paths.name(path).lower()
        is_for_checks = self.environments.of_file(path) in (CHECKS, "test") or named_in(name) == "test"
        is_local = self.environments.of_file(path) in (*NOT_DEPLOYED, "development") and name.endswith((".sh", "file"))
        top, other = path.partition("/")[0], source.partition("/")[0]
        is_another_app = (
            is_example(path)
            and "/" in path
            and "/" in source
            and top != other
            and any(file.startswith(f"{paths.parent(path)}/") for file in self._code if not file.endswith(".sh"))
        )
        return is_for_checks or is_local or is_another_app or "dockerfile" in name or name == "package.json"

    def _is_met_nearby(self, path: str, having: list[str]) -> bool:
        """Manifests of one folder work together, and a Compose file may go on top of the shorter-named one."""
        if path.startswith(".github/") or not path.endswith((".yml", ".yaml", ".tf")):
            return False
        beside = [each for each in having if paths.parent(each) == paths.parent(path) and not is_example(each)]
        if "compose" in path:
            return any(f"{each} + {path}" in pipeline.name for each in beside for pipeline in self.walk.pipelines)
        return any(kind_of(each) != kind_of(path) for each in beside) and "values" not in path

    def in_new_containers(self) -> Iterator[Doubt]:
        """A new worker or environment lacks what every other container of its image is given."""
        known = {
            (self.change.renames.get(each.pipeline, each.pipeline), each.name)
            for image in self.change.before.walk.images
            for each in image.containers
        }
        started = [(image, each) for image in self.walk.images for each in image.containers if not each.is_assumed]
        for image, container in started:
            if (container.pipeline, container.name) in known:
                continue
            alike = [c for i, c in started if i.dockerfile == image.dockerfile and (c.pipeline, c.name) in known]
            beside = [each for each in alike if each.pipeline == container.pipeline]
            others = beside or [each for each in alike if each.name == container.name]
            usual = set.intersection(*(set(each.variables) for each in others)) if others else set()
            lost = [n for n in self.walk.needs if any(loss.location == container.location for loss in losses(n.trail))]
            reached = {need.subject for need in lost}
            is_followed = not any(
                s.gap and s.place.running and s.place.service is image.site.service for s in self.walk.steps
            )
            for name in sorted(usual):
                if beside and is_followed and name not in reached:
                    continue
                if supply.value_in(image, container, name).lost and self._is_missed(name):
                    defect = f"{container.name} is new, and lacks {name}, which {others[0].location} gives its image"
                    yield lacking(name, container.location, defect, image.site.service.name, container.pipeline)

    def _is_missed(self, name: str) -> bool:
        """It is needed, or its default is an address that only works on its author's machine."""
        reading = self._reading(name)
        line = self.walk.project.line(reading.location) if reading else ""
        return self._is_needed(name) or (_is_vital(name) and bool(re.search(r"localhost|127\.0\.0\.1", line)))

    def in_new_files(self) -> Iterator[Doubt]:
        """A new environment's file lacks what the same file has in all the others."""
        for path in (path for path in self._places if self.change.is_added(path) and is_variant(path)):
            if self.environments.of_file(path) in (*NOT_DEPLOYED, "test") or _TAKES_ALL.search(self.new.text(path)):
                continue
            twins = [each for each in self._places if kind_of(each) == kind_of(path) and not self.change.is_added(each)]
            twins = [each for each in twins if is_variant(each) or path.startswith(".github/")]
            twins = [each for each in twins if self.environments.of_file(each) not in NOT_DEPLOYED]
            usual = set.intersection(*(self._places[each] for each in twins)) if twins else set()
            if len(usual - self._places[path]) > max(len(usual) // 2, 1):
                continue  # it is no copy of them
            for name in sorted(usual - self._places[path]):
                is_respelt = any(family_of(name) == family_of(other) for other in self._places[path])
                # A framework may take it by a name that the code never spells.
                is_unread = not self._reading(name) and not path.startswith(".github/") and "compose" not in path
                is_wanted = name in self._blanks or self._is_missed(name) or (is_unread and _is_vital(name))
                if is_wanted and not is_respelt and not self._has_fallback(name, path):
                    yield lacking(name, Location(path), f"this file is new, and lacks {name}, which {twins[0]} sets")
