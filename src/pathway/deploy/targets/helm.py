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
from pathway.deploy.targets import helm_release, strategic_patch
from pathway.deploy.targets import kubernetes_status as status
from pathway.deploy.targets.helm_release import Rendering
from pathway.engine.outside import Keeper, Kept
from pathway.formats import document
from pathway.formats.document import Node
from pathway.ledger.store import Store
from pathway.model import paths
from pathway.model.errors import PathwayError
from pathway.remote import kubeconfig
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
_CLUSTER_VARIABLES = {
    "HELM_KUBEAPISERVER": "server",
    "HELM_KUBECAFILE": "certificate-authority",
    "HELM_KUBETLS_SERVER_NAME": "tls-server-name",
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
        self.variables = _variables()
        self.cluster = _cluster(settings.context, self.variables)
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

    def _ask(self, command: list[str]) -> str:
        return programs.ask(command, self.store.root, self.variables).stdout

    def _release(self, image: str) -> list[str]:
        return [
            self.settings.name,
            f"./{self.chart}",
            *(f"--values={name}" for name in self.values),
            *(f"--set-string={each}" for each in self._image(image)),
        ]

    def _upgrade(self, image: str, *flags: str) -> list[str]:
        """Values that an earlier upgrade was given, such as a password, stay unless these replace them."""
        return self._helm("upgrade", "--install", "--reset-then-reuse-values", *self._release(image), *flags)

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
        """Only a release that is not there yet is undone by uninstalling it."""
        name = self.settings.name
        if _is_first(revisions):
            return shlex.join(self._helm("uninstall", name, *(["--keep-history"] if revisions else [])))
        good = _deployed(revisions) or helm_release.last_good(
            json.loads(self._ask(self._helm("history", name, "--output=json")))
        )
        return shlex.join(self._helm("rollback", name, str(good)))

    def inspect(self, image: ImageFacts) -> Inspection:
        revisions = self._revisions()
        last, stuck = _number(revisions[-1]) if revisions else 0, self._stuck(revisions)
        reference = image.reference or (_PROBE_IMAGE if self.settings.repository else "")
        checks, rendering = [Check("the release is free", not stuck, stuck)], Rendering([], [])
        if not stuck:
            try:
                rendering = self._rendered(reference, "install" if _is_first(revisions) else "upgrade")
                checks.append(Check("helm accepts the release", None if rendering.doubt else True, rendering.doubt))
            except Rejected as error:
                checks.append(Check("helm accepts the release", False, str(error)))
        resources = rendering.resources
        workloads = [each for each in resources if each["kind"].text.lower() in WORKLOADS]
        if reference and resources:
            takes = reference.partition("@")[2] in json.dumps([each.plain() for each in resources])
            advice = f"no template puts {self.settings.image_key} into a container; name the value with --image-key"
            checks.append(Check("the chart takes the image", takes, "" if takes else advice))
        earlier = self._applied(revisions) if workloads and not rendering.is_server_side else {}
        for each in workloads:
            old = None if rendering.is_server_side else earlier.get((self._namespace_of(each), _title(each)), {})
            checks.append(target.attempt(f"the cluster accepts {_title(each)}", partial(self._try, each, old)))
        checks += target.kept_checks(self._kept(rendering), Names(self.cluster, self.namespace))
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

    def _rendered(self, image: str, action: str) -> Rendering:
        try:
            release = json.loads(self._ask(self._upgrade(image, "--dry-run=server", "--output=json")))
        except Rejected as error:
            # A first install makes what is in crds/ before the rest, and its dry run does not.
            if action != "install" or not helm_release.lacks_only(
                str(error), self._shown("show", "crds", f"./{self.chart}")
            ):
                raise
            documents = self._shown("template", *self._release(image), f"--kube-version={self.cluster.version()}")
            return Rendering.of(
                documents, action, doubt="it uses kinds from its own crds/, which a dry run does not install"
            )
        self.values_seen |= set(_texts(release.get("config")))
        texts = [release.get("manifest", ""), *(hook["manifest"] for hook in release.get("hooks") or ())]
        documents = [each for text in texts for each in document.parse_all(text, self.chart)]
        # Helm 4 says how it would apply this revision. Helm 3 says nothing, and applies on the client's side.
        return Rendering.of(documents, action, is_server_side=release.get("apply_method") == "ssa")

    def _shown(self, *words: str) -> list[Node]:
        return document.parse_all(self._ask(self._helm(*words)), self.chart)

    def _applied(self, revisions: list[Json]) -> dict[tuple[str, str], Json]:
        """The resources of the revision from which Helm works out its patches."""
        if _is_first(revisions):
            return {}
        number = _deployed(revisions) or _number(revisions[-1])
        resources = self._shown("get", "manifest", self.settings.name, f"--revision={number}")
        return {(self._namespace_of(each), _title(each)): each.plain() for each in resources if each}

    def _namespace_of(self, resource: Node) -> str:
        return resource["metadata"]["namespace"].text or self.namespace

    def _try(self, workload: Node, old: Json | None) -> None:
        """Helm's own dry run does not put the resources to the API server. With no `old`, the server does the merge."""
        kind, namespace, new = WORKLOADS[workload["kind"].text.lower()], self._namespace_of(workload), workload.plain()
        ask = partial(self.cluster.ask, dry_run="All", field_manager="helm")
        patch = partial(
            ask, getattr(self.cluster.apps, f"patch_namespaced_{kind}"), workload["metadata"]["name"].text, namespace
        )
        if old is None:
            patch(new, field_validation="Strict", _content_type="application/apply-patch+yaml")
            return
        try:
            patch(strategic_patch.between(old, new), _content_type="application/strategic-merge-patch+json")
        except Rejected as error:
            if error.status != 404:
                raise
            ask(getattr(self.cluster.apps, f"create_namespaced_{kind}"), namespace, new)

    def _kept(self, rendering: Rendering) -> Iterator[Kept]:
        resources, made = rendering.resources, rendering.made()
        site = self.audit.walk.aside(self.name, resources[0].location) if resources else None
        for resource in resources:
            for kind, name, key, variables in (
                references(template["spec"]) if (template := pod_template(resource)) else ()
            ):
                if site and kind in ("Secret", "ConfigMap") and (kind, name.text) not in made:
                    place = site.unless("the release may make it", rendering.may_make(name.text))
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
            f"{shlex.join(command)} > {os.devnull}", self.audit.scrubber(self.values_seen).values, self.variables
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


def _variables() -> dict[str, str]:
    """Helm runs in the project's folder, where a relative path would name another file."""
    found = dict(os.environ)
    if found.get("KUBECONFIG"):
        found["KUBECONFIG"] = os.pathsep.join(map(str, kubeconfig.files()))
    if found.get("HELM_KUBECAFILE"):
        found["HELM_KUBECAFILE"] = os.path.abspath(found["HELM_KUBECAFILE"])
    return found


def _cluster(context: str, variables: dict[str, str]) -> Cluster:
    """The one that Helm talks to. Its own variables beat the kubeconfig."""
    cluster: Json = {key: variables[name] for name, key in _CLUSTER_VARIABLES.items() if variables.get(name)}
    if "certificate-authority" in cluster:
        cluster["certificate-authority-data"] = None
    if variables.get("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", "").lower() in ("1", "t", "true"):
        cluster["insecure-skip-tls-verify"] = True
    token = variables.get("HELM_KUBETOKEN")
    return Cluster(context or variables.get("HELM_KUBECONTEXT", ""), cluster, {"token": token} if token else None)


def _is_first(revisions: list[Json]) -> bool:
    return not revisions or revisions[-1]["labels"]["status"] == "uninstalled"


def _deployed(revisions: list[Json]) -> int:
    return max((_number(each) for each in revisions if each["labels"]["status"] == "deployed"), default=0)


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
