"""Kustomize: the resources that a kustomization stands for."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pathway import rules
from pathway.formats import document, dotenv
from pathway.formats.document import Node
from pathway.formats.shape import Checker
from pathway.model import limits, paths
from pathway.model.errors import InputError, Refused
from pathway.model.paths import relative_to
from pathway.project.files import Mode, Project
from pathway.stages.docker.state import repository
from pathway.stages.runtime import kustomize_patches

NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
# Set on a resource that has more to it than the files show.
OPEN = "<open>"
# The names that prefixes and suffixes have given it. Kustomize mends references to it, so it keeps its first too.
_LATER_NAMES = "<names>"
# Set where lists have been merged, which may leave their items in another order than Kustomize does.
_MERGED = "<merged>"
_REMOTE = re.compile(r"[\w-]+\.(com|org|io|dev)/")


def kustomization_in(project: Project, folder: str) -> str | None:
    return next((path for name in NAMES if (path := paths.child(folder, name)) in project.modes), None)


def names_of(resource: Node) -> list[str]:
    """The last is the one that it has in the cluster."""
    return [resource["metadata"]["name"].text, *resource[_LATER_NAMES].texts]


def _is_same(resource: Node, patch: Node) -> bool:
    return resource["kind"].text == patch["kind"].text and patch["metadata"]["name"].text in names_of(resource)


def opened(resource: Node) -> Node:
    return _with(resource, (OPEN,), resource.holding("true"))


def _with(node: Node, keys: tuple[str, ...], value: Node) -> Node:
    return node.holding(node.mapping | {keys[0]: _with(node[keys[0]], keys[1:], value)}) if keys else value


def _merged(resource: Node, patch: Node) -> Node:
    """A patch does not rename its resource."""
    own = patch.holding({key: node for key, node in patch.mapping.items() if key not in ("kind", "apiVersion")})
    own = _with(own, ("metadata", "name"), resource["metadata"]["name"])
    return _with(kustomize_patches.merged(resource, own), (_MERGED,), patch["kind"].holding("true"))


def _labelled(resource: Node, labels: Node, *, selectors: bool, templates: bool) -> Node:
    spec = resource["spec"]
    places: list[tuple[str, ...]] = [("metadata", "labels")]
    if selectors and resource["kind"].text == "Service":
        places.append(("spec", "selector"))
    elif (selectors or templates) and spec["template"]["spec"]["containers"]:
        places.append(("spec", "template", "metadata", "labels"))
        if selectors and resource["apiVersion"].text == "apps/v1":
            places.append(("spec", "selector", "matchLabels"))
    for place in places:
        for key, node in labels.mapping.items():
            resource = _with(resource, (*place, key), node)
    return resource


def _transformed(resource: Node, root: Node) -> Node:
    """With the kustomization's namespace, name prefix and suffix, and labels."""
    if root["namespace"].text:
        resource = _with(resource, ("metadata", "namespace"), root["namespace"])
    if root["namePrefix"] or root["nameSuffix"]:
        name = resource.holding(root["namePrefix"].text + names_of(resource)[-1] + root["nameSuffix"].text)
        resource = _with(resource, (_LATER_NAMES,), resource.holding([*resource[_LATER_NAMES], name]))
    for entry in root["labels"]:
        selectors, templates = entry["includeSelectors"].true, entry["includeTemplates"].true
        resource = _labelled(resource, entry["pairs"], selectors=selectors, templates=templates)
    return _labelled(resource, root["commonLabels"], selectors=True, templates=True)


def refusals(project: Project, path: str) -> Iterator[Refused]:
    """What `kustomize build` refuses in this one file."""
    root, folder = project.parsed(path, document.parse), paths.parent(path)
    yield from project.not_utf8(path)
    yield from Checker(rules.load("shapes/kustomization"), takes_repeats=True).refusals(
        root, "root", "the kustomization"
    )
    named = [item for key in ("resources", "bases", "components", "patchesStrategicMerge") for item in root[key]]
    named += [patch["path"] for key in ("patches", "patchesJson6902") for patch in root[key]]
    for item in (item for item in named if re.fullmatch(r"[\w./-]+", item.text) and not _REMOTE.match(item.text)):
        entry = relative_to(folder, item.text)
        real = project.follow(entry)
        if (
            real is None
            or real.startswith("..")
            or project.link_above(real, Mode.SUBMODULE)
            or project.ignored_by(entry)
        ):
            continue
        if real not in project.modes and real not in project.folders:
            yield Refused(item.location, f"there is no {item.text}", "add it, or correct the path")
        elif real in project.folders and not kustomization_in(project, real):
            yield Refused(item.location, f"{item.text} holds no kustomization", "add one, or list its files")
        elif real in project.modes:
            yield from project.not_utf8(real)


class Kustomization:
    def __init__(self, project: Project, path: str) -> None:
        self.project = project
        self.used: set[str] = set()
        self.refusals: list[Refused] = []
        self._visits = 0
        self.resources = self._build(path, [], 0)

    def _documents(self, path: str) -> list[Node]:
        self.used.add(path)
        return self.project.parsed(path, document.parse_all) if path in self.project.modes else []

    def _build(self, path: str, resources: list[Node], depth: int) -> list[Node]:
        root, folder = self.project.parsed(path, document.parse), paths.parent(path)
        self._visits += 1
        if depth > limits.INCLUDE_DEPTH or self._visits > limits.MATRIX_JOBS:
            raise InputError(
                root.location, f"kustomizations form a circle, or nest deeper than the limit of {limits.INCLUDE_DEPTH}"
            )
        self.used |= {path} if depth else set()
        for key in ("resources", "bases", "components"):
            for entry in (relative_to(folder, text) for text in root[key].texts):
                if inner := kustomization_in(self.project, entry):
                    resources = (
                        self._build(inner, resources, depth + 1)
                        if key == "components"
                        else resources + self._build(inner, [], depth + 1)
                    )
                else:
                    resources = resources + self._documents(entry)
        for kind, key in (("ConfigMap", "configMapGenerator"), ("Secret", "secretGenerator")):
            for generator in root[key]:
                resources = self._patched(resources, self._generated(kind, generator, folder), add=True)
        for patch in (*root["patchesStrategicMerge"], *root["patches"]):
            resources = self._apply(resources, patch, folder)
        resources = [_transformed(resource, root) for resource in resources]
        for patch in root["patchesJson6902"]:
            resources = self._apply(resources, patch, folder)
        renames = {image["name"].text: image["newName"].text for image in root["images"] if image["newName"]}
        resources = [self._renamed(resource, renames) for resource in resources] if renames else resources
        return (
            [opened(r) for r in resources]
            if any(key in root for key in ("replacements", "transformers", "vars"))
            else resources
        )

    def _generated(self, kind: str, generator: Node, folder: str) -> Node:
        data = {
            item.text.partition("=")[0]: item.holding(item.text.partition("=")[2]) for item in generator["literals"]
        }
        data |= {paths.name(item.text.partition("=")[0]): item.holding(None) for item in generator["files"]}
        files = [relative_to(folder, name) for name in (*generator["envs"].texts, *generator["env"].texts)]
        for path in (path for path in files if path in self.project.modes):
            data |= {
                entry.name: generator.holding(None)
                for entry in dotenv.parse(self.project.text(path), dotenv.Dialect.DOCKER)
            }
        fields = {
            "kind": generator.holding(kind),
            "metadata": generator.holding({"name": generator["name"]}),
            "data": generator.holding(data),
        }
        return (
            generator.holding(fields)
            if all(path in self.project.modes for path in files)
            else opened(generator.holding(fields))
        )

    def _patched(self, resources: list[Node], patch: Node, *, add: bool = False) -> list[Node]:
        if add and not any(_is_same(resource, patch) for resource in resources):
            return [*resources, patch]
        return [_merged(resource, patch) if _is_same(resource, patch) else resource for resource in resources]

    def _bodies(self, patch: Node, folder: str) -> list[Node]:
        inline = patch["patch"] or patch
        if not patch["patch"] and "\n" not in patch.text:
            return self._documents(relative_to(folder, patch["path"].text or patch.text))
        return document.parse_all("\n" * (inline.text_start.line - 1) + inline.text, inline.location.path)

    def _apply(self, resources: list[Node], patch: Node, folder: str) -> list[Node]:
        target, bodies = patch["target"], self._bodies(patch, folder)
        if not bodies or patch["options"]:
            return [opened(each) if target["kind"].text in ("", each["kind"].text) else each for each in resources]
        for body in filter(None, bodies):
            resources = (
                [self._targeted(each, target, body) for each in resources] if target else self._patched(resources, body)
            )
        return [resource for resource in resources if resource["$patch"].text != "delete"]

    def _targeted(self, resource: Node, target: Node, body: Node) -> Node:
        is_target = kustomize_patches.is_target(target, resource, names_of(resource))
        if not is_target:
            return opened(resource) if is_target is None else resource
        if body.mapping:
            return _merged(resource, body)
        for operation in body:
            path = operation["path"]
            try:
                changed = kustomize_patches.operated(resource, operation)
            except kustomize_patches.NoSuchPath:
                is_as_written = OPEN not in resource and _MERGED not in resource and "metadata" not in path.text
                if is_as_written and path.text.startswith("/spec/"):
                    reason = f"the {resource['kind'].text} at {resource.location} has nothing at this patch's path"
                    self.refusals.append(Refused(path.location, reason, "correct the path, or add its parent first"))
                return opened(resource)
            is_renamed = path.text.startswith("/metadata/name")
            resource = opened(changed or resource) if changed is None or is_renamed else changed
        return resource

    def _renamed(self, node: Node, renames: dict[str, str]) -> Node:
        if isinstance(node.value, list):
            return node.holding([self._renamed(item, renames) for item in node])
        fields = {key: self._renamed(child, renames) for key, child in node.mapping.items()}
        if new := renames.get(repository(node["image"].text)):
            fields["image"] = node["image"].holding(new)
        return node.holding(fields) if fields else node
