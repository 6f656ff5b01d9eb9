"""Reads a pom.xml, with what it inherits from parents in the project."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from pathway.engine.call import Call
from pathway.formats import xml
from pathway.formats.xml import Element
from pathway.languages import builds
from pathway.languages.interface import Runtime
from pathway.languages.jvm.archive import release_of
from pathway.languages.manifest import Manifest
from pathway.model import limits, paths
from pathway.rules.image_names import Version

_BOOT_PARENT = "spring-boot-starter-parent"
_LONGEST = 200


@dataclass(frozen=True)
class Pom:
    lineage: tuple[tuple[Manifest, Element], ...]  # itself, then its parents
    defined: Mapping[str, str]  # by -D

    @property
    def folder(self) -> str:
        return self.lineage[0][0].folder

    @property
    def root(self) -> Element:
        return self.lineage[0][1]

    @cached_property
    def text(self) -> str:
        return re.sub(r"(?s)<!--.*?(-->|\Z)", "", "".join(manifest.text for manifest, _ in self.lineage))

    @property
    def outside_parent(self) -> str:
        return self.lineage[-1][1]["parent/artifactId"].text

    @property
    def has_boot_parent(self) -> bool:
        return self.outside_parent == _BOOT_PARENT

    @property
    def boot_version(self) -> Version:
        return builds.version_in(self.lineage[-1][1]["parent/version"].text) if self.has_boot_parent else ()

    @property
    def is_plain(self) -> bool:
        """Whether the files show all that decides the names of its outputs."""
        profiles = [profile for _, root in self.lineage for profile in root.all("profiles/profile")]
        return (
            self.outside_parent in ("", _BOOT_PARENT)
            and not any(manifest.edited for manifest, _ in self.lineage)
            and not any(profile.holds("finalName", "directory", "revision", "changelist") for profile in profiles)
            and not self.inherited("build/directory")
        )

    def inherited(self, path: str) -> Element:
        return next((root[path] for _, root in self.lineage if root[path]), self.root[path])

    def plugins(self, *places: str) -> list[Element]:
        return [found for _, root in self.lineage for place in places for found in root.all(f"{place}/plugins/plugin")]

    def plugin(self, name: str) -> list[Element]:
        """Each place that configures the plugin, if the build uses it."""
        used = [plugin for plugin in self.plugins("build") if plugin["artifactId"].text == name]
        managed = [plugin for plugin in self.plugins("build/pluginManagement") if plugin["artifactId"].text == name]
        return used + managed if used or name == "maven-compiler-plugin" else []

    def expand(self, text: str) -> str:
        """A reference that cannot be resolved stays as it is."""
        for _ in range(limits.INCLUDE_DEPTH):
            text = re.sub(r"\$\{([\w.-]+)\}", lambda match: self._property(match[1]) or match[0], text[:_LONGEST])
        return text

    def _property(self, name: str) -> str:
        if name in self.defined:
            return self.defined[name]
        own = name.removeprefix("project.").replace(".", "/")
        if own == "version":
            return (self.root["version"] or self.root["parent/version"]).text
        return (self.inherited(f"properties/{name}") or self.root[own]).text

    @property
    def final_name(self) -> str:
        return self.expand(self.inherited("build/finalName").text or "${project.artifactId}-${project.version}")

    @property
    def runtime(self) -> Runtime | None:
        configured = [plugin["configuration"] for plugin in self.plugin("maven-compiler-plugin")]
        names = ["maven.compiler.release", "maven.compiler.target"]
        if self.has_boot_parent:
            names.insert(1 if self.boot_version >= (3, 1) else 2, "java.version")
        candidates = [
            *(settings["release"] for settings in configured),
            *(settings["target"] for settings in configured),
            *(self.inherited(f"properties/{name}") for name in names),
        ]
        asked = next(filter(None, candidates), None)
        if asked is None or any(root["profiles"].holds(asked.tag) for _, root in self.lineage):
            return None
        release = release_of(self.expand(self.defined.get(asked.tag, asked.text)))
        return (
            Runtime("java", release, asked.location, asked.tag) if release and not self.lineage[0][0].edited else None
        )


def load(call: Call, manifest: Manifest, defined: Mapping[str, str]) -> Pom:
    lineage = [(manifest, call.site.project.parsed(manifest.origin, xml.parse))]
    while len(lineage) <= limits.INCLUDE_DEPTH and (parent := _parent(call, *lineage[-1])):
        lineage.append(parent)
    return Pom(tuple(lineage), defined)


def _parent(call: Call, child: Manifest, root: Element) -> tuple[Manifest, Element] | None:
    written = root["parent/relativePath"].text if root["parent/relativePath"] else ".."
    path = paths.resolve(child.folder, written if written.endswith(".xml") else f"{written}/pom.xml")
    file = call.find(path) if root["parent"] and written and path != child.path else None
    if file is None or file.origin is None or file.folder:
        return None
    parent = call.site.project.parsed(file.origin, xml.parse)
    if parent["artifactId"].text != root["parent/artifactId"].text:
        return None
    manifest = Manifest.required(builds.unless(call, "a repository may have the parent"), path)
    return (manifest, parent) if manifest else None
