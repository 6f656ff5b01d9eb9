"""Starts the archives that Maven and Gradle make."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from pathway.engine import programs
from pathway.engine.call import Call, Status
from pathway.languages import builds, interface
from pathway.languages.jvm import spring
from pathway.model import paths
from pathway.model.file import File
from pathway.model.gap import Affects
from pathway.rules.image_names import Version


@dataclass(frozen=True, kw_only=True)
class Archive(interface.Binary):
    sources: tuple[str, ...]
    application: spring.Application | None = None
    no_main_class: str = ""  # what would give it one; empty if it has one, or may have

    def run(self, call: Call) -> Status:
        loaded = []
        for origin in self.sources:
            module = builds.module(call, origin, "kotlin" if origin.endswith(".kt") else "java")
            loaded.append(interface.Loaded(origin, module, self._is_only_entry(call, origin)))
        interface.judge(call, loaded)
        if self.application is None:
            call.leave_gap(Affects.PORTS)
        else:
            spring.start(call, self.application, self.sources)
        return None if call.site.running else programs.unknown_program(call)

    def _is_only_entry(self, call: Call, origin: str) -> bool:
        """Of several `main` functions, the files do not always show which one runs."""
        project = call.site.project
        entries = project.remember(
            "", self.sources, lambda: [path for path in self.sources if b" main(" in project.read(path)]
        )
        return entries == [origin]


def release_of(text: str) -> Version:
    """`1.8` is Java 8."""
    return builds.version_in(text.replace("_", ".").removeprefix("1."))[:1] if text[:1].isdecimal() else ()


def sources_in(call: Call, folder: str) -> tuple[str, ...]:
    return builds.sources(call.tree, paths.child(folder, "src/main"), ".java", ".kt", skipped=["resources", "webapp"])


def place(call: Call, folder: str, listed: Mapping[str, File], main: str, *, is_complete: bool) -> None:
    """With `is_complete`, no other archive is made there. `main` is the one that is meant to be started."""

    def stands_for(rest: str) -> str:
        is_archive = "/" not in rest and rest.endswith((".jar", ".war"))
        return main if is_archive and (is_complete or listed[main].doubt) else ""

    call.machine.add(builds.Made(folder, listed, stands_for))
