"""A Helm release. Helm makes the revision; the cluster is asked what becomes of it."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterator
from functools import partial
from typing import Any

from pathway.audit import Audit
from pathway.deploy import programs, target
from pathway.deploy.settings import Helm
from pathway.deploy.supervised import Supervised
from pathway.deploy.target import (
    Category,
    Check,
    ImageFacts,
    Inspection,
    Json,
    Progress,
    Rollout,
    State,
    Target,
    failed,
)
from pathway.deploy.targets import kubernetes_status as status
from pathway.engine.outside import Keeper, Kept
from pathway.formats import document
from pathway.formats.document import Node
from pathway.ledger.store import Store
from pathway.model import paths
from pathway.model.errors import PathwayError
from pathway.remote.cluster import WORKLOADS, Cluster, Names
from pathway.remote.errors import Rejected
from pathway.stages.runtime.helm.values import at_key
from pathway.stages.runtime.kubernetes import pod_template, references

TAG = "pathway-cycle"
_STORES = {
    "": "secrets",
    "secret": "secrets",
    "secrets": "secrets",
    "configmap": "configmaps",
    "configmaps": "configmaps",
}
_PROBE_IMAGE = "registry.example.com/pathway@sha256:" + "0" * 64


class Platform(Target[Helm]):
    needs_image = False
    polls_before_resending = 3

    def __init__(self, settings: Helm, audit: Audit, store: Store) -> None:
        super().__init__(settings, audit, store)
        if os.environ.get("HELM_DRIVER", "") not in _STORES:
            raise PathwayError(
                "The helm target reads releases from the cluster, so HELM_DRIVER is secret or configmap."
            )
        self.cluster = Cluster(settings.context or os.environ.get("HELM_KUBECONTEXT", ""))
        self.namespace = settings.namespace or os.environ.get("HELM_NAMESPACE") or self.cluster.namespace
        self.name = f"the Helm release {settings.name} in {self.namespace} on {self.cluster.host}"
        self.chart = paths.relative_to("", settings.chart)
        self.values = [paths.relative_to("", name) for name in settings.values.split(",") if name]
        self.own_files = [
            path for path in audit.project.modes if self.chart in paths.ancestors(path) or path in self.values
        ]

    def _helm(self, *words: str) -> list[str]:
        context = ["--kube-context", self.cluster.context] if self.cluster.context else []
        return ["helm", *words, "--namespace", self.namespace, *context]

    def _upgrade(self, image: str, *flags: str) -> list[str]:
        """Values that an earlier upgrade was given, such as a password, stay unless these replace them."""
        given = [
            *(f"--values={name}" for name in self.values),
            *(f"--set-string={each}" for each in self._image(image)),
        ]
        return self._helm(
            "upgrade", "--install", "--reset-then-reuse-values", self.settings.name, f"./{self.chart}", *given, *flags
        )

    def _image(self, reference: str) -> list[str]:
        """The settings that name the image by digest, in whichever of the usual shapes the chart's values have."""
        key, project, defaults = self.settings.image_key, self.audit.project, paths.child(self.chart, "values.yaml")
        if not reference or defaults not in project.modes:
            return [f"{key}={reference}"] * bool(reference)
        shape = at_key(project.parsed(defaults, document.parse), tuple(key.split(".")))
        name, _, digest = reference.partition("@")
        if not shape.mapping:
            return [f"{key}={reference}"]
        parts = {"repository" if "name" not in shape else "name": name}
        if "registry" in shape:
            parts = dict(zip(("registry", *parts), name.partition("/")[::2], strict=True))
        parts |= {"digest": digest} if "digest" in shape else {"tag": f"pathway@{digest}"}
        return [f"{key}.{part}={text}" for part, text in parts.items()]

    def _revisions(self) -> list[Json]:
        """Oldest first. Helm keeps each one's number, state and labels in its metadata."""
        plural, labels = _STORES[os.environ.get("HELM_DRIVER", "")], f"owner=helm,name={self.settings.name}"
        return sorted(self.cluster.metadata(plural, self.namespace, labels), key=_number)

    def _stuck(self, revisions: list[Json]) -> str:
        state = revisions[-1]["labels"]["status"] if revisions else ""
        if not state.startswith("pending"):
            return ""
        return (
            f"revision {_number(revisions[-1])} is {state}: either a helm is at work on it, or one was stopped midway, "
            f"and Helm takes no other until that ends. If none is running, run `{self._undo(revisions)}`"
        )

    def _undo(self, revisions: list[Json]) -> str:
        good = [_number(each) for each in revisions if each["labels"]["status"] == "deployed"]
        return shlex.join(
            self._helm("rollback", self.settings.name, str(good[-1]))
            if good
            else self._helm("uninstall", self.settings.name)
        )

    def inspect(self, image: ImageFacts) -> Inspection:
        revisions = self._revisions()
        last, stuck = _number(revisions[-1]) if revisions else 0, self._stuck(revisions)
        reference = image.reference or _PROBE_IMAGE * bool(self.settings.repository)
        checks, resources = [Check("the release is free", not stuck, stuck)], list[Node]()
        if not stuck:
            checks.append(
                target.attempt("helm accepts the release", lambda: resources.extend(self._rendered(reference)))
            )
        workloads = [each for each in resources if each["kind"].text.lower() in WORKLOADS]
        if reference and resources:
            takes = reference.partition("@")[2] in json.dumps([each.plain() for each in resources])
            advice = f"no template puts {self.settings.image_key} into a container; name the value with --image-key"
            checks.append(Check("the chart takes the image", takes, "" if takes else advice))
        checks += [
            target.attempt(f"the cluster accepts {_title(each)}", partial(self._try, each)) for each in workloads
        ]
        checks += target.kept_checks(self._kept(resources), Names(self.cluster, self.namespace))
        architectures = frozenset(self.cluster.architectures())
        watched = [
            [each["kind"].text.lower(), each["metadata"]["name"].text, self._namespace_of(each)] for each in workloads
        ]
        return Inspection(
            [*checks, *target.architecture_check(image, architectures)],
            f"revision {last + 1} of {self.chart or '.'}"
            + (f", with {image.reference or 'the new build'}" if reference else ""),
            self._undo(revisions),
            {"revision": last, "workloads": watched, "machine": self.store.machine},
            f"context {self.cluster.context}" if self.cluster.context else "this cluster",
            architectures,
        )

    def _rendered(self, image: str) -> list[Node]:
        answer = programs.ask(self._upgrade(image, "--dry-run=server", "--output=json"), self.store.root)
        release = json.loads(answer.stdout)
        self.values_seen |= set(_texts(release.get("config")))
        return [each for each in document.parse_all(release["manifest"], self.chart) if each]

    def _namespace_of(self, resource: Node) -> str:
        return resource["metadata"]["namespace"].text or self.namespace

    def _try(self, workload: Node) -> None:
        """Helm's own dry run does not put the resources to the API server."""
        self.cluster.ask(
            getattr(self.cluster.apps, f"patch_namespaced_{WORKLOADS[workload['kind'].text.lower()]}"),
            workload["metadata"]["name"].text,
            self._namespace_of(workload),
            workload.plain(),
            dry_run="All",
            field_manager="helm",
            force=True,
            _content_type="application/apply-patch+yaml",
        )

    def _kept(self, resources: list[Node]) -> Iterator[Kept]:
        made = {(each["kind"].text, each["metadata"]["name"].text) for each in resources}
        # An operator's resource may make a Secret, which then exists only after the release.
        operated = json.dumps([each.plain() for each in resources if "." in each["apiVersion"].text])
        site = self.audit.walk.aside(self.name, resources[0].location) if resources else None
        for resource in resources:
            for kind, name, key, variables in (
                references(template["spec"]) if (template := pod_template(resource)) else ()
            ):
                if site and kind in ("Secret", "ConfigMap") and (kind, name.text) not in made:
                    place = site.unless("the release may make it", f'"{name.text}"' in operated)
                    yield Kept(
                        Keeper(kind), name.text, name.location, place, self._namespace_of(resource), key, variables
                    )

    def trigger(self, rollout: Rollout) -> Json:
        revisions = self._revisions()
        if (_number(revisions[-1]) if revisions else 0) != rollout.baseline["revision"]:
            raise Rejected("somebody changed the release after it was checked")
        command = self._upgrade(
            rollout.image, f"--labels={TAG}={rollout.id}", f"--description=pathway cycle {rollout.id}"
        )
        # Helm prints the chart's notes, which often hold a password.
        Supervised(self.store, rollout).start(
            f"{shlex.join(command)} > {os.devnull}", self.audit.scrubber(self.values_seen).values
        )
        return {"sent": {"release": self.settings.name, "chart": self.chart, "image": rollout.image}}

    def poll(self, rollout: Rollout) -> Progress:
        command = Supervised(self.store, rollout)
        helm = command.progress("helm") if command.is_ours else Progress(State.ABSENT)
        revisions = self._revisions()
        # Later revisions inherit a label, so ours is the first that has it.
        ours = next((each for each in revisions if each["labels"].get(TAG) == rollout.id), None)
        if ours is None:
            has_moved = revisions and _number(revisions[-1]) != rollout.baseline["revision"]
            return (
                failed(Category.SUPERSEDED, "somebody else's revision came before ours")
                if has_moved and helm.state is State.ABSENT
                else helm
            )
        state, number = ours["labels"]["status"], _number(ours)
        if ours is not revisions[-1]:
            return failed(
                Category.SUPERSEDED, f"revision {_number(revisions[-1])} has taken the place of ours, {number}"
            )
        if state.startswith("pending"):
            if helm.state is State.FAILED:
                return failed(Category.UNKNOWN, f"{helm.detail}, and {self._stuck(revisions)}", None, helm.logs)
            return Progress(State.ROLLING, f"revision {number} is {state}")
        if state != "deployed":
            return (
                helm
                if helm.state is State.ROLLING
                else failed(Category.RUN_FAILED, f"revision {number} is {state}", None, helm.logs)
            )
        found = [
            self._progress(kind, name, namespace, ours["creationTimestamp"])
            for kind, name, namespace in rollout.baseline["workloads"]
        ]
        unfinished = sorted(
            (each for each in found if each.state is not State.SUCCEEDED),
            key=lambda each: each.state is not State.FAILED,
        )
        return (
            unfinished[0]
            if unfinished
            else Progress(State.SUCCEEDED, f"revision {number} is deployed, and its workloads are ready")
        )

    def _progress(self, kind: str, name: str, namespace: str, since: str) -> Progress:
        live = self.cluster.ask(getattr(self.cluster.apps, f"read_namespaced_{WORKLOADS[kind]}"), name, namespace)
        self.values_seen |= status.values_in(live)
        if status.obstacle(live):
            return Progress(State.SUCCEEDED)  # the chart asks for no new Pod of it
        for pod in self.cluster.selected(self.cluster.core.list_namespaced_pod, live):
            is_new = pod["metadata"]["creationTimestamp"][:19] >= since[:19] and status.is_of(pod, live)
            if is_new and (trouble := status.pod_failure(pod)):
                category, container, reason = trouble
                return failed(
                    category,
                    reason,
                    pod["status"],
                    self.cluster.logs(pod, container) if category in status.HAS_RUN else (),
                )
        timed_out = status.timed_out_at(live)
        progress = status.progress(kind, live, timed_out if timed_out[:19] < since[:19] else "")
        return progress._replace(detail=f"{kind}/{name}: {progress.detail}")


def _number(revision: Json) -> int:
    return int(revision["labels"]["version"])


def _title(resource: Node) -> str:
    return f"{resource['kind'].text.lower()}/{resource['metadata']['name'].text}"


def _texts(values: Any) -> Iterator[str]:
    if isinstance(values, dict | list):
        for item in values.values() if isinstance(values, dict) else values:
            yield from _texts(item)
    elif isinstance(values, str) and "sha256:" not in values:
        yield values
