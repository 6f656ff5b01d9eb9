"""A chart's files, with those of the dependencies that the project holds."""

from __future__ import annotations

import io
import json
import re
import zlib
from functools import cached_property

from pathway.formats import document
from pathway.formats.document import Node
from pathway.model import limits, paths
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.project.files import Mode, Project

# A schema can make helm read any file or address. JSON can spell a key in many ways, so it is looked at parsed.
_OUTWARD = re.compile(r'"\$(\w*[rR]ef": "(?!#)|schema": "(?!https?://json-schema\.org/(draft[-/][\d-]+/)?schema#?"))')
_OWN_YAML = ("Chart.yaml", "values.yaml", "requirements.yaml")


def chart_at(project: Project, folder: str) -> Chart:
    return project.remember(folder, Chart, lambda: Chart(project, folder))


def _stays_inside(schema: bytes) -> bool:
    try:
        return not _OUTWARD.search(json.dumps(json.loads(schema)))
    except ValueError:
        return False


class Chart:
    """`files` and `origins` are keyed by the path inside the chart."""

    def __init__(self, project: Project, folder: str) -> None:
        self.project, self.folder = project, folder
        self.location = Location(paths.child(folder, "Chart.yaml"))
        self.files: dict[str, bytes] = {}
        self.origins: dict[str, str] = {}
        self.yaml_files: list[str] = []  # the project's files that helm loads before it renders
        self.missing: list[Node] = []  # dependencies that would have to be downloaded
        self.is_whole = True  # False when a file lies in a submodule, or behind a link that is not followed
        self._size = 0
        self.description = project.parsed(self.location.path, document.parse)
        self.defaults = self._document(paths.child(folder, "values.yaml"))
        self.dependencies = self._dependencies(folder)
        self._add_chart(folder, "", 0)

    def _document(self, path: str) -> Node:
        return self.project.parsed(path, document.parse) if path in self.project.modes else Node(None, Location(path))

    def _dependencies(self, folder: str) -> list[Node]:
        listings = (self._document(paths.child(folder, name)) for name in ("Chart.yaml", "requirements.yaml"))
        return [entry for listing in listings for entry in listing["dependencies"]]

    def _count(self, size: int) -> None:
        self._size += size + 4096
        if self._size > limits.CHART_BYTES:
            raise InputError(self.location, f"the chart is larger than the limit of {limits.CHART_BYTES // 2**20} MiB")

    def _put(self, name: str, content: bytes, depth: int) -> None:
        if name.endswith(".tgz") and paths.name(paths.parent(name)) == "charts":
            self._unpack(content, paths.parent(name), depth + 1)
        elif paths.name(name) != "values.schema.json" or _stays_inside(content):
            self.files[name] = content

    def _unpack(self, archive: bytes, to: str, depth: int) -> None:
        import tarfile

        if depth >= limits.INCLUDE_DEPTH:
            self.is_whole = False
            return
        try:
            with tarfile.open(fileobj=io.BytesIO(archive)) as packed:
                for member in packed:
                    self._count(member.size)
                    is_plain = member.isfile() and not {"", ".."} & set(re.split(r"[/\\:]", member.name))
                    if is_plain and (stream := packed.extractfile(member)):
                        self._put(paths.child(to, member.name), stream.read(), depth)
        except (tarfile.TarError, OSError, EOFError, zlib.error):
            self.is_whole = False

    def _add_folder(self, folder: str, inside: str, depth: int) -> None:
        project = self.project
        for name in project.folders[folder]:
            real, own = project.follow(paths.child(folder, name)), paths.child(inside, name)
            if real is None or project.modes.get(real) is Mode.SUBMODULE or own.count("/") > limits.NESTING:
                self.is_whole = False
            elif real in project.folders and paths.name(inside) == "charts":
                self._add_chart(real, own, depth + 1)
            elif real in project.folders and not name.startswith("."):
                self._count(0)
                self._add_folder(real, own, depth)
            elif real in project.modes:
                # `load`, not `read`: what the audit has read counts among a build's inputs.
                self._count(len(content := project.load(real, limits.CHART_BYTES)))
                self.origins[own] = real
                if name in _OWN_YAML and paths.child(folder, "Chart.yaml") in project.modes:
                    # Bytes that helm refuses are reported by themselves, and the rest is rendered all the same.
                    self.yaml_files.append(real)
                    content = content.decode(errors="replace").encode()
                self._put(own, content, depth)

    def _add_chart(self, folder: str, inside: str, depth: int) -> None:
        if depth > limits.INCLUDE_DEPTH:
            raise InputError(self.location, f"its dependencies nest deeper than the limit of {limits.INCLUDE_DEPTH}")
        self._add_folder(folder, inside, depth)
        listed, lacking = self._dependencies(folder), []
        for entry in listed:
            home = paths.child(inside, f"charts/{entry['name'].text}")
            local = paths.relative_to(folder, entry["repository"].text.removeprefix("file://"))
            if f"{home}/Chart.yaml" in self.files:
                continue
            is_local = entry["repository"].text.startswith("file://") and re.fullmatch(r"\w[\w.-]*", entry["name"].text)
            if is_local and paths.child(local, "Chart.yaml") in self.project.modes:
                self._add_chart(local, home, depth + 1)
            else:
                lacking.append(entry)
        if lacking:
            self.missing += lacking
            own = self._document(paths.child(folder, "Chart.yaml"))
            kept = {key: own[key].text for key in ("apiVersion", "name", "version", "appVersion", "type")}
            others = [entry.plain() | {"version": entry["version"].text} for entry in listed if entry not in lacking]
            self.files[paths.child(inside, "Chart.yaml")] = json.dumps(kept | {"dependencies": others}).encode()
            self.files.pop(paths.child(inside, "requirements.yaml"), None)

    def text(self, name: str) -> str:
        return self.files.get(name, b"").decode("utf-8-sig", "replace")

    def line(self, name: str, number: int) -> str:
        return "".join(self.text(name).split("\n")[number - 1 : number])

    @cached_property
    def templates(self) -> dict[str, str]:
        return {name: self.text(name) for name in self.files if "templates" in name.split("/")}

    @cached_property
    def dependency_keys(self) -> set[str]:
        """The top-level values that belong to dependencies."""
        keys = {entry[key].text for entry in self.dependencies for key in ("name", "alias")}
        keys |= {name.split("/")[1] for name in self.files if name.startswith("charts/")}
        keys |= {text.strip().partition(".")[0] for e in self.dependencies for text in e["condition"].text.split(",")}
        return keys | {"global", "tags"} if keys else keys

    @cached_property
    def borrows_templates(self) -> bool:
        """Whether it includes a template that only a missing dependency can have."""
        text = "\n".join(self.templates.values())
        included, defined = (
            set(re.findall(rf'\b{verb} +"([^"]+)"', text)) for verb in ("(?:include|template)", "define")
        )
        return not self.is_whole or bool(self.missing and included - defined)
