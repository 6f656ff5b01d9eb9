"""A Compose project, on whichever engine the `docker` command reaches: through DOCKER_HOST or a context, SSH too."""

from __future__ import annotations

import json
import os
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from pathway.audit import Audit
from pathway.deploy import programs, target
from pathway.deploy.settings import Compose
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
from pathway.ledger.store import Store
from pathway.model.errors import PathwayError
from pathway.model.masking import Scrubber
from pathway.remote.errors import Rejected, Transient
from pathway.stages.runtime import compose_choice

TAG = "pathway.cycle"
_SERVICE = "com.docker.compose.service"
_SETTLING = 3.0  # how long one with no health check has to stay up


def chosen_files(compose: list[str], root: Path) -> list[Path]:
    """Those that Compose takes by itself. It is asked for its two variables, which any of its env files may set."""
    asked = {"image": "none", "environment": ["COMPOSE_FILE", "COMPOSE_PATH_SEPARATOR"]}
    question = json.dumps({"name": "asked", "services": {"asked": asked}})
    answer = programs.ask([*compose, "--file=-", "config", "--format", "json"], root, stdin=question)
    found = json.loads(answer.stdout)["services"]["asked"].get("environment", {})
    if found.get("COMPOSE_FILE") is not None:
        return [root / name for name in found["COMPOSE_FILE"].split(found.get("COMPOSE_PATH_SEPARATOR") or os.pathsep)]
    return compose_choice.nearest((root, *root.parents), Path.joinpath, Path.exists)


def naming(files: list[Path]) -> dict[str, str]:
    """An environment that names these files. Unlike `--file`, it leaves Compose reading the same `.env` files."""
    return {**os.environ, "COMPOSE_FILE": "\n".join(map(str, files)), "COMPOSE_PATH_SEPARATOR": "\n"}


class Platform(Target[Compose]):
    needs_image = False
    polls_before_resending = 3

    def __init__(self, settings: Compose, audit: Audit, store: Store) -> None:
        super().__init__(settings, audit, store)
        self.docker = ["docker", *(["--context", settings.context] if settings.context else [])]
        given = [Path(os.path.normpath(store.root / name)) for name in settings.file.split(",") if name]
        self.compose = [*self.docker, "compose", *(["--project-name", settings.name] if settings.name else [])]
        try:
            self.files = given or chosen_files(self.compose, store.root)
            if not self.files:
                raise PathwayError("The compose target needs --file, such as --file deploy/compose.yaml.")
            self.compose += [f"--file={file}" for file in given]
            config = [*self.compose, "config", "--format", "json"]
            answer = programs.ask(config, store.root)
            if not given and answer.stdout != programs.ask(config, store.root, naming(self.files)).stdout:
                raise PathwayError(
                    "This Compose chooses its files in a way that is not known here. Name them with --file."
                )
            self.host = self._ask(
                "context", "inspect", *filter(None, [settings.context]), "--format", "{{.Endpoints.docker.Host}}"
            ).strip()
        except (Rejected, Transient) as error:
            raise PathwayError(f"Compose cannot read the project: {audit.scrubber()(str(error))}") from error
        self._relative = [Path(os.path.relpath(file, store.root)).as_posix() for file in self.files]
        self.own_files = [path for path in self._relative if not path.startswith("../")]
        self.project: Json = json.loads(answer.stdout)
        self.unset = list(dict.fromkeys(re.findall(r'The \\?"(\w+)\\?" variable is not set', answer.stderr)))
        self.values_seen |= {
            text for each in self.project["services"].values() for text in each.get("environment", {}).values() if text
        }
        self.name = f"the Compose project {self.project['name']} on {Scrubber()(self.host)}"
        self._up_since: dict[str, float] = {}

    def _ask(self, *words: str) -> str:
        return programs.ask([*self.docker, *words], self.store.root).stdout

    def has_image(self, reference: str) -> bool:
        try:
            return bool(self._ask("image", "inspect", "--format", "{{.Id}}", reference))
        except (Rejected, Transient):
            return False

    def _changed(self, has_image: bool) -> list[str]:
        """The services that get a new container. A database is left as it is, unless its own settings change."""
        built = [name for name, service in self.project["services"].items() if "build" in service]
        if not has_image:
            return built
        candidates = self.project["services"] if self.settings.container or not built else built
        return [target.chosen(list(candidates), self.settings.container or self.audit.service, str)]

    def inspect(self, image: ImageFacts) -> Inspection:
        architectures = frozenset(self._ask("version", "--format", "{{.Server.Arch}}").split())
        changed = self._changed(bool(image.reference or self.settings.repository))
        unset = f"nothing sets {', '.join(self.unset)}" if self.unset else ""
        checks = [
            Check("every variable that Compose fills in is set", not unset, unset),
            *self._borrowed(),
            *target.architecture_check(image, architectures),
        ]
        if outside := [path for path in self._relative if path not in self.own_files]:
            detail = f"Compose takes {', '.join(outside)}, which the audit did not read; after a change, pass --force"
            checks.append(Check("Compose's files are in the project", None, detail))
        new = f"new containers for {', '.join(changed)}" if changed else "whatever differs from the files"
        baseline = {
            "changed": changed,
            "before": [each["Id"] for each in self._containers()],
            "machine": self.store.machine,
        }
        return Inspection(
            checks, new + (f", from {image.reference}" if image.reference else ""), "", baseline, "", architectures
        )

    def _borrowed(self) -> Iterator[Check]:
        for kind in ("network", "volume"):
            for name in (each["name"] for each in self.project.get(f"{kind}s", {}).values() if each.get("external")):
                yield target.attempt(f"the {kind} {name} exists", partial(self._ask, kind, "inspect", name))
        mounts = (volume for each in self.project["services"].values() for volume in each.get("volumes", ()))
        own = [
            each["target"]
            for each in mounts
            if each["type"] == "bind" and each["source"].startswith(str(self.store.root))
        ]
        if own and not self.host.startswith(("unix:", "npipe:")):
            detail = f"{', '.join(own)} would be looked for on the engine's machine, under the path that it has here"
            yield Check("what is mounted from the project is there", None, detail)

    def trigger(self, rollout: Rollout) -> Json:
        command = Supervised(self.store, rollout)
        image = f"    image: {json.dumps(rollout.image)}\n    build: !reset null\n" if rollout.image else ""
        rows = [
            f'  {json.dumps(name)}:\n    labels: {{{TAG}: "{rollout.id}"}}\n{image}'
            for name in rollout.baseline["changed"]
        ]
        command.file("yaml").write_text("services:\n" + "".join(rows) if rows else "services: {}\n", encoding="utf-8")
        words, variables = [*self.compose], dict(os.environ)
        if self.settings.file:
            words.append(f"--file={command.file('yaml')}")
        else:
            variables = naming([*self.files, command.file("yaml")])
        hidden = self.audit.scrubber(self.values_seen).values
        command.start(shlex.join([*words, "up", "--detach", "--build"]), hidden, variables)
        return {
            "sent": {"project": self.project["name"], "services": rollout.baseline["changed"], "image": rollout.image}
        }

    def _containers(self) -> list[Json]:
        labels = (f"com.docker.compose.project={self.project['name']}", "com.docker.compose.oneoff=False")
        ids = self._ask("ps", "--all", "--quiet", *(f"--filter=label={label}" for label in labels)).split()
        try:
            found = json.loads(self._ask("container", "inspect", *ids)) if ids else []
        except Rejected as error:
            raise Transient("a container is being replaced") from error
        return [each for each in found if each["Config"]["Labels"].get(_SERVICE) in self.project["services"]]

    def poll(self, rollout: Rollout) -> Progress:
        command = Supervised(self.store, rollout)
        up = command.progress("docker compose up") if command.is_ours else None
        if up and up.state in (State.ABSENT, State.ROLLING):
            return up
        containers = self._containers()
        changed = [each for each in containers if each["Config"]["Labels"][_SERVICE] in rollout.baseline["changed"]]
        are_ours = [each["Config"]["Labels"].get(TAG) == rollout.id for each in changed]
        if up is None and not any(are_ours):
            return Progress(State.ABSENT)
        found = [self._progress(each) for each in containers if each["Id"] not in rollout.baseline["before"]]
        if failure := next((each for each in (*found, up) if each and each.state is State.FAILED), None):
            return failure
        if not all(are_ours) or bool(changed) != bool(rollout.baseline["changed"]):
            return (
                failed(Category.SUPERSEDED, "the containers that run are no longer ours")
                if up
                else Progress(State.ROLLING, "replacing containers")
            )
        waiting = next((each for each in found if each.state is State.ROLLING), None)
        return waiting or Progress(State.SUCCEEDED, f"{len(containers)} containers are up, {len(found)} of them new")

    def _progress(self, container: Json) -> Progress:
        name, state = container["Config"]["Labels"][_SERVICE], container["State"]
        health, raw = state.get("Health") or {}, {key: state[key] for key in ("Status", "ExitCode", "OOMKilled")}
        has_ended = state["Status"] == "exited"
        # Docker calls every stopped container unhealthy, so the exit status alone judges a job.
        if has_ended and not state["ExitCode"] and not (health and self._is_server(name)):
            return Progress(State.SUCCEEDED)
        if has_ended or state["Status"] == "restarting" or (state["Status"] != "running" and state["ExitCode"]):
            # Under a restart policy, one that starts before its database may well fall over once or twice.
            if state["Status"] == "restarting" and container["RestartCount"] < 5:
                return Progress(State.ROLLING, f"{name} is restarting")
            category = Category.OUT_OF_MEMORY if state["OOMKilled"] else Category.CRASH_LOOP
            return failed(
                category,
                f"{name} exited with status {state['ExitCode']} {state['Error']}".strip(),
                raw,
                self._logs(container),
            )
        if health.get("Status") == "unhealthy":
            lines = health["Log"][-1]["Output"].splitlines()[-15:] if health.get("Log") else []
            return failed(Category.HEALTH_CHECK, f"{name} is unhealthy", raw, lines)
        since = self._up_since.setdefault(container["Id"] + state["StartedAt"], time.monotonic())
        is_ready = health["Status"] == "healthy" if health else time.monotonic() - since >= _SETTLING
        return Progress(State.SUCCEEDED) if is_ready else Progress(State.ROLLING, f"{name} is starting")

    def _is_server(self, name: str) -> bool:
        """Whether it is meant to stay up: it publishes a port or is awaited healthy, and nothing awaits its end."""
        services = self.project["services"]
        awaited = {each.get("depends_on", {}).get(name, {}).get("condition") for each in services.values()}
        is_used = bool(services[name].get("ports")) or "service_healthy" in awaited
        return is_used and "service_completed_successfully" not in awaited

    def _logs(self, container: Json) -> list[str]:
        with suppress(Rejected, Transient):
            done = programs.ask([*self.docker, "logs", "--tail=15", container["Id"]], self.store.root)
            return (done.stdout + done.stderr).splitlines()[-15:]
        return []
