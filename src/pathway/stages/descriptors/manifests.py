"""Plain Kubernetes manifests. Those of one folder are applied together."""

from __future__ import annotations

import re
from contextlib import suppress

from pathway.engine.walk import Walk
from pathway.formats import document
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.project.files import Project
from pathway.project.survey import Survey
from pathway.stages.descriptors import kustomizations
from pathway.stages.runtime import kubernetes, kubernetes_refusals, kustomize
from pathway.stages.runtime.kubernetes_group import Group

_TEMPLATED = re.compile(rb"\{\{|\{%|<%|#@")


def _by_folder(survey: Survey) -> dict[str, list[str]]:
    def group() -> dict[str, list[str]]:
        used = {path for overlay in kustomizations.built(survey).values() for path in overlay.used}
        templates = tuple(paths.child(paths.parent(chart), "templates/") for chart in survey.named("Chart.yaml"))
        found: dict[str, list[str]] = {}
        for path in survey.holding((".yml", ".yaml"), b"apiVersion"):
            head = survey.head(path)
            is_own = path not in used and not path.startswith((".github/", *templates))
            is_resource = paths.name(path) not in kustomize.NAMES and re.search(rb"(?m)^\W*kind\W*:", head)
            if is_own and is_resource and not _TEMPLATED.search(head):
                found.setdefault(paths.parent(path), []).append(path)
        return found

    return survey.project.remember("", (_by_folder, survey), group)


def _resources(project: Project, path: str) -> list[Node]:
    roots = project.parsed(path, document.parse_all)
    return [resource for root in roots for resource in root["items"] or _in_template(root) or [root]]


def _in_template(root: Node) -> Node | None:
    """An OpenShift template. Its parameters are written ${NAME}, as a script's would be."""
    return root["objects"] if root["kind"].text == "Template" else None


def everything(survey: Survey) -> list[Node]:
    return survey.project.remember("", (_everything, survey), lambda: _everything(survey))


def _everything(survey: Survey) -> list[Node]:
    found = []
    for path in (path for files in _by_folder(survey).values() for path in files):
        with suppress(InputError):  # named when its own folder is walked
            found += _resources(survey.project, path)
    return found


def find(survey: Survey) -> list[str]:
    return [files[0] for files in _by_folder(survey).values()]


def walk(walk: Walk, path: str) -> None:
    folder, resources = paths.parent(path), []
    for file in _by_folder(walk.survey)[folder]:
        if kustomize.kustomization_in(walk.project, folder) and file not in walk.applied:
            continue  # a leftover, or a patch
        aside = walk.aside(file, Location(file))
        is_filled_in = file not in walk.applied and re.search(rb"(?m)^\s*[$<%@]", walk.survey.head(file))
        aside = aside.unless("a script may fill it in first", is_filled_in).unless("it may be a patch", "patch" in file)
        with aside.surviving_bad_input():
            resources += (own := _resources(walk.project, file))
            is_strict = b"template.openshift.io" not in walk.survey.head(file)  # `oc process` checks no field
            for resource in own:
                aside.refused(*kubernetes_refusals.of_resource(resource, rejects_unknown_fields=is_strict))
    group = Group(resources, everything(walk.survey))
    if first := next(filter(kubernetes.pod_template, resources), None):
        kubernetes.walk(walk.begin(folder or first.location.path, first.location), group)
    else:
        kubernetes.walk(walk.aside(folder or path, Location(path)), group)
