"""A Kubernetes API server, and the names of its Secrets and ConfigMaps."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from kubernetes import client, config
from urllib3.exceptions import HTTPError

from pathway.engine.outside import Keeper, Kept
from pathway.model.errors import PathwayError
from pathway.model.value import is_known
from pathway.remote import kubeconfig
from pathway.remote.answers import INTERVAL, MOST_PAGES, Answer, Listing, listing, looked_up
from pathway.remote.errors import Rejected, Transient, patiently

Json = dict[str, Any]
WORKLOADS = {"deployment": "deployment", "statefulset": "stateful_set", "daemonset": "daemon_set"}
_OWN_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# A table's rows hold no data, and no annotation either: `kubectl apply` copies a Secret's values into one.
_AS_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
_AS_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


def _own_namespace() -> str:
    """In a Pod, kubectl takes the Pod's namespace for a context that names none."""
    if "KUBERNETES_SERVICE_HOST" not in os.environ or not (_OWN_ACCOUNT / "token").exists():
        return ""
    file = _OWN_ACCOUNT / "namespace"
    return os.environ.get("POD_NAMESPACE") or (file.read_text().strip() if file.exists() else "")


class Cluster:
    def __init__(self, context: str = "", cluster: Json | None = None, user: Json | None = None) -> None:
        """`cluster` and `user` hold settings that replace the kubeconfig's."""
        configuration, cluster = client.Configuration(), cluster or {}
        is_named = context or cluster or os.environ.get("KUBECONFIG") or kubeconfig.files()[0].exists()
        try:
            # As with kubectl, a Pod's own cluster is the last resort.
            if "KUBERNETES_SERVICE_HOST" in os.environ and not is_named:
                config.load_incluster_config(client_configuration=configuration)
                chosen = kubeconfig.Choice("", "", {}, {})
            else:
                chosen = kubeconfig.choose(context, needs_context="server" not in cluster)
                settings = {key: value for key, value in (chosen.cluster | cluster).items() if value is not None}
                chosen = chosen._replace(cluster=settings, user=user or chosen.user)
                config.load_kube_config_from_dict(chosen.as_config(), None, configuration, persist_config=False)
        except config.ConfigException as error:
            raise PathwayError(
                f"No Kubernetes cluster is configured ({error}). Set KUBECONFIG, or --context."
            ) from error
        configuration.retries = 0  # what is retried, and when, is decided in one place
        self.api = client.ApiClient(configuration)
        self.context, self.namespace = chosen.context, chosen.namespace or _own_namespace() or "default"
        self.apps, self.core = client.AppsV1Api(self.api), client.CoreV1Api(self.api)
        self.host: str = configuration.host

    def version(self) -> str:
        return str(self.ask(client.VersionApi(self.api).get_code)["gitVersion"])

    def ask(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return self.api.sanitize_for_serialization(method(*arguments, _request_timeout=15, **options))
        except HTTPError as error:
            raise Transient(f"the API server does not answer ({type(error).__name__})") from error
        except client.ApiException as error:
            # A field that somebody else manages stays theirs, however often we ask.
            is_race = error.status == 409 and "FieldManagerConflict" not in str(error.body)
            if not error.status or is_race or error.status == 429 or error.status >= 500:
                raise Transient(
                    f"the API server answered {error.status}", float((error.headers or {}).get("Retry-After", 0))
                ) from error
            with suppress(ValueError, TypeError, KeyError):
                raise Rejected(json.loads(error.body)["message"], error.status) from error
            raise Rejected(f"the API server answered {error.status}", error.status) from error

    def selected(self, method: Callable[..., Any], live: Json) -> list[Json]:
        labels = ",".join(f"{key}={value}" for key, value in live["spec"]["selector"].get("matchLabels", {}).items())
        return list(self.ask(method, live["metadata"]["namespace"], label_selector=labels)["items"])

    def logs(self, pod: Json, container: str) -> list[str]:
        for previous in (True, False):
            with suppress(Rejected, Transient):
                text = self.ask(
                    self.core.read_namespaced_pod_log,
                    pod["metadata"]["name"],
                    pod["metadata"]["namespace"],
                    container=container,
                    previous=previous,
                    tail_lines=15,
                )
                return str(text or "").splitlines()
        return []

    def architectures(self) -> set[str]:
        with suppress(Rejected):
            nodes = self.ask(self.core.list_node, limit=100)["items"]
            return {arch for node in nodes if (arch := node["metadata"].get("labels", {}).get("kubernetes.io/arch"))}
        return set()

    def names(self, plural: str, namespace: str) -> Iterator[str]:
        for page in self._pages(plural, namespace, _AS_TABLE, includeObject="None"):
            yield from (row["cells"][0] for row in page["rows"])

    def metadata(self, plural: str, namespace: str, labels: str) -> list[Json]:
        pages = self._pages(plural, namespace, _AS_METADATA, labelSelector=labels)
        return [item["metadata"] for page in pages for item in page["items"] or ()]

    def _pages(self, plural: str, namespace: str, form: str, **query: str) -> Iterator[Json]:
        for _ in range(MOST_PAGES):
            page = self.ask(self._get, f"/api/v1/namespaces/{quote(namespace, safe='')}/{plural}", form, query)
            yield page
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return
        raise Rejected("it has too many pages")

    def _get(self, path: str, form: str, query: dict[str, str], _request_timeout: float) -> Any:
        """The client's own methods can ask for no other form than the whole object."""
        keys = {each["key"]: each["value"] for each in self.api.configuration.auth_settings().values()}
        answer = self.api.rest_client.pool_manager.request(
            "GET",
            self.host + path,
            fields={"limit": "200", **query},
            headers={"Accept": form, **keys},
            timeout=_request_timeout,
            retries=False,
        )
        if answer.status != 200:
            error = client.ApiException(answer.status)
            error.body, error.headers = answer.data, answer.headers
            raise error
        return json.loads(answer.data)


class Names:
    def __init__(self, cluster: Cluster, namespace: str = "") -> None:
        self.cluster, self.namespace = cluster, namespace or cluster.namespace
        self._listings: dict[tuple[str, str], Listing] = {}

    def __call__(self, kept: Kept) -> Answer:
        namespace, plural = kept.scope or self.namespace, f"{kept.keeper.lower()}s"
        if not is_known(namespace) or "$" in namespace:
            return Answer(None, "its namespace is known only in the pipeline")
        place = f"the namespace {namespace} of {self.cluster.context or 'this cluster'}"
        if not self._listing(plural, namespace, place).names and not self._has_namespace(namespace):
            return Answer(None, f"there is no {place.removeprefix('the ')}, so it may be meant for another cluster")
        command = "secret generic" if kept.keeper is Keeper.SECRET else "configmap"
        remedy = f"make it: kubectl -n {namespace} create {command} {kept.name}"
        answer = looked_up(kept.name, [self._listing(plural, namespace, place)], remedy)
        return self._with_key(kept, namespace, answer) if answer.exists and kept.key else answer

    def _has_namespace(self, namespace: str) -> bool:
        try:
            patiently(partial(self.cluster.ask, self.cluster.core.read_namespace, namespace), INTERVAL)
        except Rejected as error:
            return error.status != 404
        return True

    def _with_key(self, kept: Kept, namespace: str, answer: Answer) -> Answer:
        if kept.keeper is Keeper.SECRET:
            return Answer(None, f"it is in {answer.detail}, but its keys cannot be listed without its values")

        def keys() -> list[str]:
            read = partial(self.cluster.ask, self.cluster.core.read_namespaced_config_map, kept.name, namespace)
            found = patiently(read, INTERVAL)
            return [*found.get("data", ()), *found.get("binaryData", ())]

        held = listing(f"{answer.detail} with the key {kept.key}", "`get` on configmaps", keys)
        return looked_up(kept.key, [held], f"add {kept.key} to it")

    def _listing(self, plural: str, namespace: str, place: str) -> Listing:
        if (plural, namespace) not in self._listings:
            names = partial(patiently, lambda: list(self.cluster.names(plural, namespace)), INTERVAL)
            self._listings[plural, namespace] = listing(place, f"`list` on {plural}", names)
        return self._listings[plural, namespace]
