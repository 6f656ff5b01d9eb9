"""What a real build showed, and the search for a value in its output."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import IO, Any, NamedTuple

from pathway.audit import Audit
from pathway.engine.products import Bundle
from pathway.model.findings import Verdict
from pathway.model.location import Location
from pathway.model.need import Demand
from pathway.rules import names
from pathway.verify.markers import Markers

_SHORTEST = 6


class About(Enum):
    SUBJECT = auto()  # a variable, a port or a probe
    STEP = auto()  # a command of the build
    START = auto()  # the container's start
    CHECK = auto()  # something else without which the service is not proven, such as its health check


class Observation(NamedTuple):
    subject: str
    check: str
    passed: bool | None  # None when it stays unproven
    detail: str = ""
    about: About = About.SUBJECT
    location: Location | None = None  # where to edit, when it fails
    is_news: bool = False  # it fails, and the audit did not see that coming
    edit: str = ""
    may_follow: Location | None = None  # an earlier failure, of which this one may be a mere consequence

    @property
    def leaves_it_unproven(self) -> bool:
        return self.passed is None and self.about is not About.SUBJECT

    def as_json(self) -> dict[str, Any]:
        row = {"subject": self.subject, "check": self.check, "passed": self.passed, "detail": self.detail}
        if self.passed is not False:
            return row
        if self.location:
            row |= {"location": str(self.location), "missed_by_audit": self.is_news}
        return row | {key: str(part) for key, part in (("edit", self.edit), ("may_follow", self.may_follow)) if part}


def of_step(what: str, passed: bool | None, detail: str = "") -> Observation:
    return Observation(what, "succeeds", passed, detail, About.STEP)


def of_start(passed: bool | None, detail: str, at: Location | None = None) -> Observation:
    return Observation("the entrypoint", "starts", passed, detail, About.START, at)


class BuildFailed(Exception):
    def __init__(self, observation: Observation, line: int = 0) -> None:
        self.observation, self.line = observation, line


def search(streams: Iterable[IO[bytes]], needles: Iterable[str]) -> set[str]:
    wanted, found = {needle.encode() for needle in needles if needle}, set[bytes]()
    overlap = max(map(len, wanted), default=0)
    for stream in streams if wanted else ():
        window = b""
        while chunk := stream.read(2**20):
            window = window[-overlap:] + chunk
            found |= {needle for needle in wanted - found if needle in window}
    return {needle.decode() for needle in found}


def is_shipped_file(path: str) -> bool:
    """A copy of .env beside the bundle, or a bundler's cache, proves nothing about the bundle."""
    is_aside = any(f"/{folder}/" in path for folder in ("cache", *names.listed("package_folders")))
    return not path.rpartition("/")[2].startswith(".env") and not is_aside


class Expectations:
    """The browser values that the audit followed, and the text by which each would be recognised."""

    def __init__(self, audit: Audit, bundles: list[Bundle], markers: Markers) -> None:
        artifacts = {bundle.site.artifact for bundle in bundles}
        values = {name: value for bundle in bundles for name, value in bundle.inlined.items()}
        verdicts = {(route.service, route.subject, route.verdict) for route in audit.routes}
        self.wanted: dict[str, tuple[str, bool, str]] = {}
        self.secrets = {markers.token(label): label for label in markers.secrets if label in markers.never_in_browser}
        for need in audit.walk.needs:
            value = values.get(need.subject)
            if value is None or need.artifact not in artifacts or not need.browser:
                continue
            is_broken = (need.service.name, need.subject, Verdict.BROKEN) in verdicts
            is_broken = is_broken or need.subject in audit.named
            if is_broken or value.present or need.demand > Demand.PLAIN:
                # Quotes and the like are escaped in a bundle, so the longest plain run stands for the value.
                runs = re.findall(
                    r"[\w./:@-]+", markers.fill(need.subject, value.text) if value.supplied and not value.doubt else ""
                )
                needle = max(runs, key=len, default="")
                why = value.doubt or (
                    "" if len(needle) >= _SHORTEST or not value.supplied else "its value is too short to recognise"
                )
                self.wanted[need.subject] = (needle if not why else "", is_broken or need.demand > Demand.PLAIN, why)

    @property
    def needles(self) -> list[str]:
        return [*(needle for needle, _, _ in self.wanted.values()), *self.secrets]

    def observe(self, found: set[str], place: str) -> Iterator[Observation]:
        for name, (needle, is_needed, why) in self.wanted.items():
            if needle in found or why:
                yield Observation(name, f"is in {place}", None if why else True, why)
            elif is_needed:
                yield Observation(
                    name, f"is in {place}", False, "it is not there" if needle else "nothing supplies a value"
                )
            else:
                yield Observation(
                    name, f"is in {place}", None, "it is not there; the bundler may have dropped an unused read"
                )
        for token, label in self.secrets.items():
            yield Observation(label, f"is not in {place}", token not in found, "its marker is there" * (token in found))
