"""What a failed build is given for another try: what whoever builds it would have made or passed first."""

from __future__ import annotations

import re

from pathway.engine.products import Image
from pathway.formats import dockerfile
from pathway.model import paths
from pathway.model.value import hole
from pathway.rules import failures, names
from pathway.stages.checkout import example_behind
from pathway.verify import examples, excerpt, prebuilt
from pathway.verify.clean_copy import place
from pathway.verify.observation import Observation
from pathway.verify.session import Session


def declared_arguments(session: Session, image: Image) -> dict[str, bool]:
    """Each build argument, and whether it has a default."""
    parsed, declared = session.audit.project.parsed(image.dockerfile, dockerfile.parse), dict[str, bool]()
    for each in (*parsed.global_args, *(each for stage in parsed.stages for each in stage.instructions)):
        for word in dockerfile.split_words(each.text) if each.keyword == "ARG" else ():
            name, _, default = word.partition("=")
            declared[name] = declared.get(name, False) or bool(default.strip("\"'"))
    return declared


def _complaints_in(failure: Observation) -> list[str]:
    """Without their numbers, since times and ids differ between two builds."""
    return [re.sub(r"\d+", "", line) for line in failure.detail.split("\n")[1:] if excerpt.is_a("complaint", line)]


class BuildSupply:
    def __init__(self, session: Session, image: Image, flags: list[str]) -> None:
        self.session, self.image, self._passed = session, image, set(flags)
        self.arguments: dict[str, str] = {}
        self._without_arguments: dict[int, Observation] = {}  # by line, how it failed before they were given

    def learn(self, failure: Observation, line: int) -> bool:
        """False when there is nothing new to try."""
        if self._make_env_file(failure):
            return True
        if lacking := self._made_before(failure):
            words = failure.detail.partition("\n")[0].split()
            written = next((word.removeprefix("./") for word in words if lacking[0] in word), lacking[0])
            return prebuilt.make(self.session, self.image, lacking[0], written)
        return self._give_arguments(failure, line)

    def judged(self, failure: Observation, line: int) -> Observation:
        """The last try's failure, which is not the project's if something could not be supplied."""
        before = self._without_arguments.get(line, failure)
        used = sorted(self._named_by(before, line) & self.arguments.keys()) if self.arguments else []
        if used and before.passed is False:
            if _complaints_in(before) == _complaints_in(failure) and _points_at_the_project(failure):
                return before
            return _excused(before, f"it may depend on the build argument {', '.join(used)}; export that")
        if lacking := self._made_before(failure):
            return _excused(failure, f"{lacking[0]} is made before the build ({lacking[1]}); make it first")
        return failure

    def _made_before(self, failure: Observation) -> tuple[str, str] | None:
        """A source that the copy lacks, and why it may be in the real context."""
        source, call = _missing_source(failure), self.image.call
        if not source or "--from=" in failure.detail.partition("\n")[0]:
            return None
        path = paths.resolve(call.context, source)
        file = call.tree.expect(path)
        if file is None or file.lost or place(self.session.scratch, path).exists():
            return None
        return source, file.doubt or "by a step that is not run here"

    def _make_env_file(self, failure: Observation) -> bool:
        """Another stage may have taken it along, into a folder of its own."""
        parts, call, session = _missing_source(failure).split("/"), self.image.call, self.session
        for path in (paths.resolve(call.context, "/".join(parts[first:])) for first in range(len(parts))):
            file, target = call.tree.find(path), place(session.scratch, path)
            if file and (example := example_behind(file.doubt)) and not target.exists():
                settings = examples.filled_in(session.audit.project, example, session.markers)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_text(examples.env_file(settings), encoding="utf-8")
                session.supplied.append(f"{example} as {paths.shown(path)}")
                session.has_an_examples_values = True
                return True
        return False

    def _give_arguments(self, failure: Observation, line: int) -> bool:
        """Those with no default that the failure names, where nothing in the project calls the Dockerfile."""
        if not self.image.call.by_hand or failure.passed is None:
            return False
        named = self._named_by(failure, line) - self._passed - self.arguments.keys()
        wanted = [
            name
            for name, has_default in declared_arguments(self.session, self.image).items()
            if name in named and not has_default
            if not (names.is_a("predefined_build_args", name) or names.is_a("of_this_machine", name))
        ]
        if wanted:
            self.arguments |= {name: self.session.markers.fill(name, hole(name)) for name in wanted}
            self._without_arguments.setdefault(line, failure)
        return bool(wanted)

    def _named_by(self, failure: Observation, line: int) -> set[str]:
        failed = self.session.audit.project.parsed(self.image.dockerfile, dockerfile.parse).at(line)
        return set(re.findall(r"\w+", f"{failed.text if failed else ''} {failure.detail}"))


def _points_at_the_project(failure: Observation) -> bool:
    said = failure.detail.split("\n")[1:]
    names_a_line = any(excerpt.is_a("line_of_code", line) for line in said)
    return names_a_line or failures.recognise(said, [failures.Whose.PROJECT]) is not None


def _missing_source(failure: Observation) -> str:
    known = failures.recognise(failure.detail.split("\n"))
    return known.subject.lstrip("/") if known and known.name == "not-in-context" else ""


def _excused(failure: Observation, why: str) -> Observation:
    first, newline, rest = failure.detail.partition("\n")
    return failure._replace(passed=None, detail=f"{first}; {why}{newline}{rest}")
