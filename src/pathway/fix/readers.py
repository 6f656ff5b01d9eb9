"""Whether an edit to a name or a value would take it from another reader. What cannot be told counts as taken."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from pathway.audit import Audit
from pathway.engine.near_miss import spans_of
from pathway.fix.sharing import is_shared
from pathway.formats.places import place_of
from pathway.formats.spans import Span, Spans
from pathway.model import paths
from pathway.model.edit import Role, Substitute
from pathway.model.errors import InputError
from pathway.model.findings import Defect
from pathway.model.location import Location
from pathway.model.need import Need
from pathway.model.trail import Hop, Stage, Trail, losses

_PROSE = (".md", ".rst", ".adoc", ".log")
_KEPT_BY_CI = re.compile(r"\b(secrets|vars)\.$")


class Readers:
    """Those of an audited project, apart from the ones that a batch of defects is meant to serve."""

    def __init__(self, audit: Audit, defects: list[Defect]) -> None:
        self.audit, self.project, self.defects = audit, audit.project, defects

    def lose_by(self, defect: Defect) -> bool:
        edits = (edit for edit in defect.loss.edits if isinstance(edit, Substitute))
        try:
            return any(self._lose_by(edit) for edit in edits if edit.role in (Role.NAME, Role.VALUE, Role.PORT))
        except InputError:
            return True

    def _lose_by(self, edit: Substitute) -> bool:
        place = self._places.get(edit)
        if place is None or is_shared(self.project, spans_of(self.project, edit.at.path), place):
            return True
        mended = {defect.loss.identity for defect in self.defects if edit in defect.loss.edits}
        served = [need for need in self.audit.walk.needs if any(loss.identity in mended for loss in losses(need.trail))]
        if self._is_handed_to_another(edit, served):
            return True
        if edit.role is Role.NAME:
            return self._is_needed(edit, served) or self._is_mentioned(edit, place) or self._has_unseen_reader(edit)
        services = {need.service for need in served}
        return any(_changes(edit, n.text, n.trail) for n in self.audit.walk.needs if n.service not in services)

    @cached_property
    def _places(self) -> dict[Substitute, Span | None]:
        edits = (edit for defect in self.defects for edit in defect.loss.edits if isinstance(edit, Substitute))
        return {
            edit: place_of(edit, spans_of(self.project, edit.at.path))
            for edit in edits
            if edit.at.path in self.project.modes
        }

    def _is_handed_to_another(self, edit: Substitute, served: list[Need]) -> bool:
        """A container may read any variable that it is given, whether or not its image is known."""
        services = {need.service for need in served}
        places = {at for need in served for at in (need.location, *(step.location for step in need.trail))}
        for handed in self.audit.walk.handed:
            for name, value in handed.variables.items():
                if edit.role is Role.NAME:
                    is_own = handed.service in services and handed.at in places and name == edit.old
                    if not is_own and _takes(edit, name, value.trail):
                        return True
                elif handed.service not in services and _changes(edit, value.text, value.trail):
                    return True
        return False

    def _is_needed(self, edit: Substitute, served: list[Need]) -> bool:
        own = set(map(id, served))
        return any(_takes(edit, need.subject, need.trail) for need in self.audit.walk.needs if id(need) not in own)

    def _is_mentioned(self, edit: Substitute, place: Span) -> bool:
        """Anywhere in the project, as a reader that the audit does not follow would."""
        edited = [(other.at.path, span) for other, span in self._places.items() if span]
        defined, mentions = set(), []
        for spans in self._holding(edit.old):
            definitions = [each for each in spans.definitions(edit.old) if each.has_value]
            harmless = [span for path, span in edited if path == spans.path]
            for each in definitions:
                # Its own value is worked out before the name is set.
                is_own = (spans.path, each.name) == (edit.at.path, place)
                harmless.append(each.whole if is_own else each.name)
                if not is_own:
                    defined.add(Location(spans.path, spans.line_of(each.name)))
                    harmless += [span for span in spans.words(edit.old, each.whole) if _is_plain_text(spans, span)]
            mentions += [
                Location(spans.path, spans.line_of(span))
                for span in spans.words(edit.old)
                if not any(each.holds(span) for each in harmless)
                and not spans.is_script_variable(span)
                and not _KEPT_BY_CI.search(spans.text[max(span.start - 9, 0) : span.start])
            ]
        return not self._fed_from(defined, edit).issuperset(mentions)

    def _has_unseen_reader(self, edit: Substitute) -> bool:
        """A command that is not followed loads the file or passes the name, or settings read it in lower case."""
        file, name = re.escape(paths.name(edit.at.path)), re.escape(edit.old)
        uses = {
            paths.name(edit.at.path): rf"(?:--env-file|EnvironmentFile|\bsource)[= ]\S*?{file}(?![\w.])",
            edit.old: rf"(?<!\S)(?:-e|--env)[= ]{name}\b",
            edit.old.lower(): rf"(?m)^ +{name.lower()} *: *\w.*\n(?s:.*)env_file|env_file(?s:.*)^ +{name.lower()} *:",
        }
        followed = {handed.at.path for handed in self.audit.walk.handed}
        return any(
            re.search(pattern, spans.text) and spans.path not in followed
            for word, pattern in uses.items()
            for spans in self._holding(word)
        )

    def _fed_from(self, definitions: set[Location], edit: Substitute) -> set[Location]:
        """The lines that are seen to get the name from one of these definitions, and not through the edited one."""
        trails = [need.trail for need in self.audit.walk.needs]
        trails += [value.trail for handed in self.audit.walk.handed for value in handed.variables.values()]
        found = set()
        for lines in map(_lines, trails):
            start = next((index for index, at in enumerate(lines) if at in definitions), len(lines))
            found.update(lines[start + 1 : lines.index(edit.at) if edit.at in lines else None])
        return found

    def _holding(self, name: str) -> Iterator[Spans]:
        for path in self.project.modes:
            if path in self.project.links or path.endswith(_PROSE):
                continue
            try:
                content = self.project.load(path, 2**20)
                if name.encode() in content and b"\0" not in content:
                    yield spans_of(self.project, path)
            except InputError:
                continue


def _is_plain_text(spans: Spans, span: Span) -> bool:
    return not re.search(r"(\$[{(]?|[.%])$", spans.text[max(span.start - 2, 0) : span.start])


def _lines(trail: Trail) -> list[Location]:
    return [step.location for step in trail]


def _changes(edit: Substitute, text: str, trail: Trail) -> bool:
    return edit.old.strip("'\"") in text and edit.at in _lines(trail)


def _takes(edit: Substitute, name: str, trail: Trail) -> bool:
    """Whether a value comes through the renamed definition. One line may define several names."""
    hops = (hop for hop in trail if isinstance(hop, Hop) and hop.location == edit.at and hop.stage != Stage.CONSUMER)
    return any(name == edit.old or edit.old in hop.note.split() or hop.note.startswith("set in") for hop in hops)
