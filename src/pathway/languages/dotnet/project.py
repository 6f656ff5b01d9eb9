"""Reads an MSBuild project's properties and its references to other projects."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from pathway.engine.call import Call
from pathway.formats import xml
from pathway.formats.xml import Element
from pathway.languages import builds
from pathway.languages.manifest import Manifest
from pathway.model import paths
from pathway.model.value import is_known
from pathway.rules.image_names import Version

SUFFIXES = (".csproj", ".fsproj", ".vbproj")


@dataclass(frozen=True)
class Project:
    manifest: Manifest
    roots: tuple[Element, ...]  # the shared properties, then its own
    given: Mapping[str, str]  # on the command line, by lower-case name

    @property
    def sdk(self) -> str:
        return self.roots[-1].attributes.get("Sdk", "")

    @property
    def is_web(self) -> bool:
        return self.sdk.startswith("Microsoft.NET.Sdk.Web")

    @property
    def has_own_steps(self) -> bool:
        return any(root.holds("Target", "Import", "SpaRoot") for root in self.roots)

    def stated(self, name: str) -> list[Element]:
        return [item for root in self.roots for item in root.descendants() if item.tag.lower() == name.lower()]

    def setting(self, name: str, default: str = "") -> str | None:
        """None where a condition, an import or an edit may decide it."""
        if name.lower() in self.given:
            return self.given[name.lower()] if is_known(self.given[name.lower()]) else None
        stated = self.stated(name)
        if self.manifest.edited or (not stated and any(root["Import"] for root in self.roots)):
            return None
        if not stated:
            return default
        groups = [group for root in self.roots for group in root.all("PropertyGroup") if stated[-1] in group.children]
        is_plain = groups and "Condition" not in (*groups[0].attributes, *stated[-1].attributes)
        return stated[-1].text if is_plain and "$" not in stated[-1].text else None

    def framework(self) -> str | None:
        return self.setting("TargetFramework") or None

    def assembly(self) -> str | None:
        return self.setting("AssemblyName", paths.name(self.manifest.path).rpartition(".")[0])

    def references(self) -> list[str]:
        groups = (group for group in self.roots[-1].all("ItemGroup") if "Condition" not in group.attributes)
        items = (item.attributes for group in groups for item in group.all("ProjectReference"))
        written = (item.get("Include", "").replace("\\", "/") for item in items if "Condition" not in item)
        return [paths.resolve(self.manifest.folder, path) for path in written if path and not set(path) & set("$*;")]


def release_of(framework: str) -> Version:
    found = re.match(r"net(?:coreapp)?(\d+\.\d)", framework)
    return builds.version_in(found[1]) if found else ()


def load(call: Call, manifest: Manifest, given: Mapping[str, str]) -> Project:
    shared = Manifest.nearest(call, manifest.folder, "Directory.Build.props")
    parts = [manifest] if shared is None else [shared, manifest]
    return Project(manifest, tuple(call.site.project.parsed(part.origin, xml.parse) for part in parts), given)


def members(solution: Manifest) -> list[str]:
    written = re.findall(r'"([^"\n]+\.(?:cs|fs|vb)proj)"', solution.text) if not solution.edited else []
    return [paths.resolve(solution.folder, path.replace("\\", "/")) for path in written]
