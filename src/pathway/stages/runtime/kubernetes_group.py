"""Resources that are applied together, and how they find each other by name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from pathway import rules
from pathway.engine.walk import Site
from pathway.formats.document import Node
from pathway.model.edit import Role, Substitute
from pathway.model.need import Kind
from pathway.model.resemblance import closest
from pathway.model.trail import Loss
from pathway.model.value import Value
from pathway.stages.runtime.kubernetes_refusals import is_placeholder
from pathway.stages.runtime.kustomize import OPEN, names_of

_MAY_BE_KEPT = "the cluster may have one of that very name"
_MAY_MAKE_RESOURCES = (".sh", ".tf", ".md", "Makefile", ".yml", ".yaml", ".ps1", ".bicep")


def texts_in(node: Node) -> Iterator[str]:
    yield node.text
    for child in node.value if isinstance(node.value, list) else node.mapping.values():
        yield from texts_in(child)


def in_one_namespace(first: Node, second: Node) -> bool:
    """A resource that names none goes wherever it is applied."""
    return len({first["metadata"]["namespace"].text, second["metadata"]["namespace"].text} - {""}) < 2


def labels_of(resource: Node) -> dict[str, str]:
    """Of its Pods. An operator's resource with a Pod template counts too."""
    template = resource if resource["kind"].text == "Pod" else resource["spec"]["template"]
    return {key: node.text for key, node in template["metadata"]["labels"].mapping.items()}


@dataclass
class Group:
    resources: list[Node]
    neighbours: list[Node] = field(default_factory=list)  # other manifests, which may be applied to the same cluster
    open_because: str = ""  # why its containers may be given more than it shows
    lost: Mapping[str, Value] = field(default_factory=dict)  # variables that were dropped on the way to it
    namespace: str = ""  # where those go that name none
    is_managed: bool = False  # a chart or a plan owns them, so they are not rolled out one by one

    @cached_property
    def _by_name(self) -> list[dict[tuple[str, str], list[Node]]]:
        tables: list[dict[tuple[str, str], list[Node]]] = [{}, {}]
        for table, resources in zip(tables, (self.resources, self.neighbours), strict=True):
            for resource in resources:
                for name in names_of(resource):
                    table.setdefault((resource["kind"].text, name), []).append(resource)
        return tables

    @cached_property
    def _by_kind(self) -> dict[str, list[Node]]:
        table: dict[str, list[Node]] = {}
        for resource in self.resources:
            table.setdefault(resource["kind"].text, []).append(resource)
        return table

    @cached_property
    def _by_label(self) -> dict[tuple[str, str], set[Node]]:
        table: dict[tuple[str, str], set[Node]] = {}
        for resource in (*self.resources, *self.neighbours):
            for label in labels_of(resource).items():
                table.setdefault(label, set()).add(resource)
        return table

    @cached_property
    def _by_workload(self) -> dict[Node, list[Node]]:
        table: dict[Node, list[Node]] = {}
        for service in self.of_kind("Service"):
            for workload in self.selected_by(service):
                table.setdefault(workload, []).append(service)
        return table

    @cached_property
    def is_for_openshift(self) -> bool:
        return any("openshift" in each["apiVersion"].text for each in (*self.resources, *self.neighbours))

    @cached_property
    def numbers_in_files(self) -> set[str]:
        """Those in the files that its ConfigMaps hold."""
        files = (text for each in self.of_kind("ConfigMap") for text in texts_in(each) if "\n" in text)
        return {number for text in files for number in re.findall(r"\d+", text)}

    def of_kind(self, kind: str) -> list[Node]:
        return self._by_kind.get(kind, [])

    def selected_by(self, service: Node) -> set[Node]:
        """The workloads, here or among the neighbours."""
        selector = service["spec"]["selector"].mapping
        having = sorted((self._by_label.get((key, node.text), set()) for key, node in selector.items()), key=len)
        return {each for each in set.intersection(*having) if in_one_namespace(service, each)} if having else set()

    def services_of(self, workload: Node) -> list[Node]:
        return self._by_workload.get(workload, [])

    def named(self, kind: str, name: str, user: Node) -> list[Node]:
        """Those of this group; else those of its neighbours."""
        found = ([r for r in table.get((kind, name), ()) if in_one_namespace(r, user)] for table in self._by_name)
        return next(filter(None, found), [])

    def made_elsewhere(self, site: Site, name: str) -> str:
        """What may make a resource of this name: an operator that is told to, a script, or a person."""
        for resource in (*self.resources, *self.neighbours):
            version = resource["apiVersion"].text
            only_watches = version.startswith("monitoring.") and resource["kind"].text.endswith(("Monitor", "Rule"))
            if "." in version and "k8s.io" not in version and not only_watches and name in texts_in(resource):
                return f"the {resource['kind'].text} at {resource.location} may make it"
        survey, own = site.walk.survey, {resource.location.path for resource in (*self.resources, *self.neighbours)}
        # Its own name, or a command's operand; a reference to it makes nothing.
        makes = re.compile(
            rf"(?m)(^  name: *|\bname *= *|create .* |expose .*)[\"']?{re.escape(name)}(?![\w-])".encode()
        )
        files = (path for path in survey.holding(_MAY_MAKE_RESOURCES, name.encode()) if path not in own)
        return next((f"{path} may make it" for path in files if makes.search(survey.head(path))), "")

    def check_reference(self, site: Site, kind: str, name: Node, user: Node) -> None:
        """A name that the project lacks may be kept in the cluster. A near miss of one that it has is a mistake."""
        if not name.text or is_placeholder(name) or self.named(kind, name.text, user):
            return
        known = {
            other
            for table in self._by_name
            for (its_kind, other), found in table.items()
            if its_kind == kind and any(in_one_namespace(each, user) for each in found)
        }
        if near := closest(name.text, known) or self._unused_namesake(kind, name.text):
            defect = f"there is no {kind} {name.text}; the project defines {near}"
            edit = Substitute(name.location, name.text, near, name.column, Role.VALUE)
            site = site.unless(self.made_elsewhere(site, name.text)).unless("a patch may rename it", OPEN in user)
            loss = Loss("resource-missing", name.location, defect, f"write {near}", (edit,), False, guess=_MAY_BE_KEPT)
            site.broken(name.text, Kind.RESOURCE, loss)

    def _unused_namesake(self, kind: str, name: str) -> str | None:
        """One that nothing refers to, and whose name differs only in a word for its kind."""

        def stem(text: str) -> list[str]:
            return [word for word in text.split("-") if word not in rules.load("wires")["words_for_kinds"].split()]

        for other in (each["metadata"]["name"].text for each in self.of_kind(kind) if kind != "Service"):
            users = (resource["spec"] for resource in (*self.resources, *self.neighbours))
            if stem(name) and stem(other) == stem(name) and not any(other in texts_in(spec) for spec in users):
                return other
        return None
