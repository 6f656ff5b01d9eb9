"""A Cloud Run service."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping
from typing import Any

from google.api_core import exceptions
from google.auth import credentials
from google.auth.exceptions import GoogleAuthError
from google.cloud import run_v2
from google.cloud.run_v2.services.revisions.transports import RevisionsRestTransport
from google.cloud.run_v2.services.services.transports import ServicesRestTransport
from requests import RequestException

from pathway.audit import Audit
from pathway.deploy import target
from pathway.deploy.target import (
    Category,
    Check,
    ImageFacts,
    Inspection,
    Json,
    Progress,
    Rejected,
    Rollout,
    State,
    Target,
    Transient,
    failed,
)
from pathway.ledger.store import Store
from pathway.model.errors import PathwayError

TAG = "pathway-cycle"
_REASONS = {
    "CONTAINER_MISSING": Category.IMAGE_PULL,
    "CONTAINER_PERMISSION_DENIED": Category.IMAGE_PULL,
    "CONTAINER_IMAGE_UNAUTHORIZED": Category.IMAGE_PULL,
    "SECRETS_ACCESS_CHECK_FAILED": Category.MISSING_KEY,
    "HEALTH_CHECK_CONTAINER_ERROR": Category.HEALTH_CHECK,
    "PROGRESS_DEADLINE_EXCEEDED": Category.TIMEOUT,
    "ACTIVE_REVISION_LIMIT_REACHED": Category.QUOTA,
}


class Platform(Target):
    polls_before_resending = 3

    def __init__(self, settings: Mapping[str, str], audit: Audit, store: Store) -> None:
        super().__init__(settings, audit, store)
        self.service, self.region, self.project = (
            self.setting("name", "web"),
            self.setting("region", "europe-west1"),
            self.setting("project", "my-project"),
        )
        self.path = f"projects/{self.project}/locations/{self.region}/services/{self.service}"
        self.name = f"the Cloud Run service {self.service} in {self.project} ({self.region})"
        options: Json = {"host": settings["endpoint"]} if settings.get("endpoint") else {}
        if options.get("host", "").startswith("http://"):
            options["credentials"] = credentials.AnonymousCredentials()  # type: ignore[no-untyped-call]  # never in the clear
        try:
            self.services = run_v2.ServicesClient(transport=ServicesRestTransport(**options))
            self.revisions = run_v2.RevisionsClient(transport=RevisionsRestTransport(**options))
        except GoogleAuthError as error:
            raise PathwayError(
                "No Google credentials were found. Run `gcloud auth application-default login`."
            ) from error

    def _ask(self, method: Callable[..., Any], **request: Any) -> Any:
        try:
            return method(request=request, retry=None, timeout=20)
        except (exceptions.TooManyRequests, exceptions.ServerError, exceptions.Conflict, RequestException) as error:
            raise Transient(f"Cloud Run answered {getattr(error, 'code', None) or type(error).__name__}") from error
        except (exceptions.GoogleAPICallError, GoogleAuthError) as error:
            raise Rejected(str(getattr(error, "message", error)), int(getattr(error, "code", 0) or 0)) from error

    def _live(self) -> Any:
        live = self._ask(self.services.get_service, name=self.path)
        self.values_seen |= {entry.value for spec in live.template.containers for entry in spec.env}
        return live

    def _container(self, live: Any) -> Any:
        return self.chosen(live.template.containers, lambda spec: spec.name)

    def _changed(self, live: Any, image: str, cycle: str) -> Any:
        self._container(live).image = image
        live.template.labels[TAG], live.template.revision = cycle, ""
        return live

    def inspect(self, image: ImageFacts) -> Inspection:
        live = self._live()
        spec, before = self._container(live), live.latest_ready_revision.rpartition("/")[2]
        change, generation = f"the image: {spec.image} → {image.reference or 'the new build'}", live.generation
        pinned = live.traffic and not any(item.percent and "LATEST" in item.type_.name for item in live.traffic)
        secrets = tuple(entry.name for entry in spec.env if entry.value_source)
        try:
            self._ask(
                self.services.update_service,
                service=self._changed(live, image.reference or spec.image, "dry-run"),
                validate_only=True,
            )
            accepted = Check("Cloud Run accepts the change, and we may make it", True, settles=secrets)
        except Rejected as error:
            accepted = Check("Cloud Run accepts the change, and we may make it", False, str(error))
        checks = [
            Check(
                "a new revision gets traffic", not pinned, "all traffic is pinned to older revisions" if pinned else ""
            ),
            accepted,
            *target.architecture_check(image, {"amd64"}),
            *target.port_check(image, {str(port.container_port) for port in spec.ports}),
        ]
        undo = [
            "gcloud",
            "run",
            "services",
            "update-traffic",
            self.service,
            f"--project={self.project}",
            f"--region={self.region}",
            f"--to-revisions={before}=100",
        ]
        return Inspection(checks, change, shlex.join(undo), {"generation": generation}, f"project {self.project}")

    def trigger(self, rollout: Rollout) -> Json:
        live = self._live()
        if live.template.labels.get(TAG) != rollout.id:
            if live.generation != rollout.baseline["generation"]:
                raise Rejected("somebody changed the service after it was checked")
            # The service carries its etag, so a second copy of this request is refused.
            self._ask(self.services.update_service, service=self._changed(live, rollout.image, rollout.id))
        return {"sent": {"service": self.path, "image": rollout.image, "labels": {TAG: rollout.id}}}

    def poll(self, rollout: Rollout) -> Progress:
        live = self._live()
        if live.generation == rollout.baseline["generation"]:
            return Progress(State.ABSENT)
        condition, created = live.terminal_condition, live.latest_created_revision
        raw = {"terminal_condition": run_v2.Condition.to_dict(condition), "latest_created_revision": created}
        if live.reconciling:
            return Progress(State.ROLLING, condition.message or "creating the revision", raw)
        revision = self._ask(self.revisions.get_revision, name=created)
        is_ours = revision.labels.get(TAG) == rollout.id
        is_next = live.generation == rollout.baseline["generation"] + 1
        if condition.state.name == "CONDITION_FAILED" and (is_ours or is_next):
            reasons = [
                text
                for item in (*(revision.conditions if is_ours else ()), condition)
                for text in (item.reason.name, item.revision_reason.name)
            ]
            category = next((_REASONS[text] for text in reasons if text in _REASONS), Category.UNKNOWN)
            return failed(
                category, condition.message, raw, [f"Logs: {revision.log_uri}"] if is_ours and revision.log_uri else []
            )
        if not is_ours or (not is_next and not any(spec.image == rollout.image for spec in revision.containers)):
            return failed(Category.SUPERSEDED, "somebody else's revision has taken the place of ours", raw)
        if condition.state.name != "CONDITION_SUCCEEDED" or live.latest_ready_revision != created:
            return Progress(State.ROLLING, condition.message or "waiting for the revision", raw)
        name = created.rpartition("/")[2]
        share = sum(
            item.percent
            for item in live.traffic_statuses
            if item.revision == name or ("LATEST" in item.type_.name and not item.revision)
        )
        return (
            Progress(State.SUCCEEDED, f"{name} has {share}% of the traffic", raw)
            if share
            else failed(Category.NO_TRAFFIC, f"{name} is ready, but has no traffic", raw)
        )
