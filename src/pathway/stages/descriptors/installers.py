"""The releases that Argo CD, Flux and Helmfile make of a chart in the project."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pathway.engine.releases import Purpose, Release, Values
from pathway.engine.walk import Walk
from pathway.formats import document
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.model.value import hole, is_known
from pathway.stages.descriptors import kustomizations, manifests
from pathway.stages.runtime.helm import values
from pathway.stages.runtime.kustomize import OPEN

_COMPUTED = re.compile(r"\$\{[^{}\n]*\}|\$ARGOCD_\w+|\{\{[^{}\n]*\}\}")
# Those that are followed, or that change no value.
_HELMFILE_KEYS = "name namespace chart values set version labels needs wait installed "
_HELMFILE_KEYS += "createNamespace atomic timeout kubeContext"


class _Installation:
    """Collects one release's values, and why they may not be all."""

    def __init__(self, walk: Walk, installer: str, at: Node, chart: str) -> None:
        self.site = walk.begin(f"{at.location.path} ({installer})", at.location)
        self.at, self.chart, self.installer = at, chart, installer
        self.given: list[Values] = []
        self.is_open = False

    def add_file(self, folder: str, name: Node, *, is_optional: bool = False) -> None:
        path, project = paths.relative_to(folder, name.text), self.site.project
        if (
            not re.fullmatch(r"[\w.][\w./-]*\.(ya?ml|json)", name.text)
            or path.startswith("..")
            or project.ignored_by(path)
        ):
            self.is_open = True
        elif project.follow(path) in project.modes:
            with self.site.surviving_bad_input():
                self._add(values.from_file(project, path))
        else:
            self.is_open = True
            self.site.unless(f"{self.installer} may do without it", is_optional).missing_file(name.text, name.location)

    def add_inline(self, node: Node) -> None:
        if node.mapping:
            self._add(values.from_node(node))
        elif node:
            try:
                padded = "\n" * (node.text_start.line - 1) + node.text
                self._add(Values("--values", node.text, document.parse(padded, node.location.path)))
            except InputError:
                self.is_open = True

    def add_settings(self, entries: Node) -> None:
        for entry in entries:
            flag = "--set-string" if entry["forceString"].true else "--set"
            text = entry["value"].text.replace(",", "\\,") if "value" in entry else hole("setting")
            self._add(values.from_flag(flag, f"{entry['name'].text}={text}", entry.location))

    def _add(self, given: Values) -> None:
        self.given.append(given._replace(text=_COMPUTED.sub(hole("computed"), given.text)))

    def release(self, name: Node, namespace: Node, is_open: object) -> Release:
        doubt = f"{self.installer} gives it values that the files do not show" if is_open or self.is_open else ""
        names = (_COMPUTED.sub(hole("computed"), node.text) for node in (name, namespace))
        return Release(
            self.site, self.at.location, self.chart, Purpose.DEPLOY, next(names), next(names), tuple(self.given), doubt
        )


def releases(walk: Walk, chart: str) -> Iterator[Release]:
    overlays = kustomizations.built(walk.survey)
    outermost = [own for path, own in overlays.items() if not any(path in other.used for other in overlays.values())]
    for resource in (*manifests.everything(walk.survey), *(each for own in outermost for each in own.resources)):
        if resource["kind"].text == "Application" and "argoproj.io" in resource["apiVersion"].text:
            yield from _argo(walk, resource, chart)
        elif resource["kind"].text == "HelmRelease":
            yield from _flux(walk, resource, chart)
    for path in walk.survey.named("helmfile.yaml", "helmfile.yml", "helmfile.yaml.gotmpl"):
        yield from _helmfile(walk, path, chart)


def _names(chart: str, folder: str, written: Node) -> bool:
    return bool(written.text) and paths.relative_to(folder, written.text) == chart


def _argo(walk: Walk, application: Node, chart: str) -> Iterator[Release]:
    spec = application["spec"]
    for source in (source for source in spec["sources"] or spec["source"] if _names(chart, "", source["path"])):
        own, helm = _Installation(walk, "Argo CD", source["path"], chart), source["helm"]
        is_other_revision = source["targetRevision"].text not in ("", "HEAD", "main", "master")
        own.site = own.site.unless("it deploys another revision of the chart", is_other_revision)
        for name in helm["valueFiles"]:
            own.add_file(chart, name, is_optional=helm["ignoreMissingValueFiles"].true)
        own.add_inline(helm["valuesObject"] or helm["values"])
        own.add_settings(helm["parameters"])
        is_open = OPEN in application or source["plugin"] or helm["fileParameters"]
        yield own.release(
            helm["releaseName"] or application["metadata"]["name"], spec["destination"]["namespace"], is_open
        )


def _flux(walk: Walk, resource: Node, chart: str) -> Iterator[Release]:
    spec, source = resource["spec"], resource["spec"]["chart"]["spec"]
    if source["sourceRef"]["kind"].text == "GitRepository" and _names(chart, "", source["chart"]):
        own = _Installation(walk, "Flux", source["chart"], chart)
        for name in source["valuesFiles"]:
            own.add_file("", name, is_optional=source["ignoreMissingValuesFiles"].true)
        own.add_inline(spec["values"])
        is_open = OPEN in resource or spec["valuesFrom"] or spec["postRenderers"]
        name = spec["releaseName"] if spec["releaseName"] or spec["targetNamespace"] else resource["metadata"]["name"]
        yield own.release(name, spec["targetNamespace"] or resource["metadata"]["namespace"], is_open)


def _helmfile(walk: Walk, path: str, chart: str) -> Iterator[Release]:
    documents = []
    with walk.aside(path, Location(path)).surviving_bad_input():
        text = walk.project.text(path)
        try:
            documents = document.parse_all(_COMPUTED.sub(hole("computed"), text), path)
        except InputError:
            if "{{" not in text:  # a template is no YAML until it is rendered; its charts get their defaults
                raise
    for entry in (entry for root in documents for entry in root["releases"]):
        if _names(chart, paths.parent(path), entry["chart"]) and entry["installed"].text != "false":
            own = _Installation(walk, "Helmfile", entry["chart"], chart)
            for item in entry["values"]:
                if item.mapping:
                    own.add_inline(item)
                else:
                    own.add_file(
                        paths.parent(path), item, is_optional=bool(entry["missingFileHandler"] or entry["inherit"])
                    )
            own.add_settings(entry["set"])
            is_open = entry.mapping.keys() - _HELMFILE_KEYS.split()
            yield own.release(entry["name"], entry["namespace"], is_open or not all(map(is_known, entry.mapping)))
