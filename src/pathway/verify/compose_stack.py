"""Starting one service of a Compose project with real Compose, in a copy that shares nothing with the user's own."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pathway.engine.products import Composed
from pathway.ledger.store import slug
from pathway.model import paths
from pathway.model.location import Location
from pathway.rules import failures, stand_ins
from pathway.verify import compose_copy, excerpt, health, stack
from pathway.verify.engine import compose_command
from pathway.verify.observation import About, BuildFailed, Observation
from pathway.verify.pulling import pull
from pathway.verify.supply import Supply

if TYPE_CHECKING:
    from docker import DockerClient

Json = dict[str, Any]
# Only these are carried over. The others name, share or open up something of the machine's own.
_CARRIED = (
    "image", "command", "entrypoint", "environment", "working_dir", "user", "group_add", "healthcheck", "read_only",
    "tmpfs", "shm_size", "mem_limit", "memswap_limit", "pids_limit", "ulimits", "cap_drop", "init", "tty",
    "stdin_open", "hostname", "platform", "depends_on", "links", "secrets", "configs",
)  # fmt: skip
_OF_THE_MACHINE = (
    "privileged", "cap_add", "devices", "gpus", "pid", "ipc", "network_mode", "volumes_from", "extra_hosts",
)  # fmt: skip
_THROWAWAYS = "pathway-throwaways"


def start(client: DockerClient, supply: Supply, needs: stack.Needs, tag: str, ports: Sequence[str]) -> stack.Started:
    assert supply.described and supply.described.composed
    if not (program := compose_command()):
        raise stack.unproven("Docker Compose is not installed")
    return _Stack(client, supply, needs, supply.described.composed, program).start(tag, ports)


class _Stack:
    def __init__(
        self, client: DockerClient, supply: Supply, needs: stack.Needs, composed: Composed, program: list[str]
    ) -> None:
        self.client, self.supply, self.needs, self.composed = client, supply, needs, composed
        self.session, self.own = supply.session, composed.service
        self.copy = compose_copy.Copy(self.session, program, composed)
        self.declared: dict[str, Json] = self.copy.project["services"]
        self.file = self.session.scratch / "isolated.json"
        self.command = [*program, "--project-name", self.session.name, "--file", str(self.file)]
        self.started = stack.Started(None, set(needs.hosts), is_whole=True)

    def start(self, tag: str, ports: Sequence[str]) -> stack.Started:
        if self.own not in self.declared:
            raise stack.unproven(f"Compose does not list {self.own}")
        images = {name: self._image(name, tag) for name in _needed_by(self.declared, self.own, self.supply.hosts)}
        self.started.absent += [name for name, image in images.items() if not image]
        wanted = [name for name, image in images.items() if image]
        self.started.hosts |= {host for name in wanted for host in _hosts(name, self.declared[name])}
        services: Json = {name: self._isolated(name, wanted) | {"image": images[name]} for name in wanted}
        listed = self.declared[self.own].get("ports", ())
        self.started.ports = [str(port["target"]) for port in listed if port.get("protocol", "tcp") == "tcp"][:20]
        published = dict.fromkeys([*ports, *self.started.ports])
        services[self.own]["ports"] = [{"target": int(number), "host_ip": "127.0.0.1"} for number in published]
        volumes = services[self.own]["volumes"]
        volumes += [self._mounted(path) for path in self.supply.files if all(path != v["target"] for v in volumes)]
        self._write(services)
        if others := [name for name in wanted if name != self.own]:
            self._up(others)
        # A database that is only depended on, with no condition, is up long before a later deploy.
        for container in filter(None, map(self._container, others)):
            health.silence(self.session, container)
        failure = self._up([self.own])
        if failure and not self._has_been_tried():
            for name in others:
                self._note_if_down(name)
            failure = self._up([self.own], "--no-deps")
        if failure and not self._has_been_tried():
            raise stack.unproven(f"Compose cannot start it here: {failure.observation.detail}")
        self.started.container = self._container(self.own)
        return self.started

    def _mounted(self, path: str) -> Json:
        source = self.session.scratch / f"made-{slug(path)}"
        source.write_bytes(self.supply.content_of(path))
        source.chmod(0o644)
        return {"type": "bind", "source": str(source), "target": path}

    def _has_been_tried(self) -> bool:
        container = self._container(self.own)
        return bool(container and (container.status != "created" or container.attrs["State"]["Error"]))

    def _image(self, name: str, tag: str) -> str:
        """Empty where it cannot be had here."""
        image = self.composed.images.get(name)
        if name == self.own or (image and image.site.service is self.supply.image.site.service):
            return tag
        if image:
            return stack.built(self.session, self.client, image)
        reference = str(self.declared[name].get("image", ""))
        return reference if reference and not pull(self.session, self.client, reference) else ""

    def _write(self, services: Json) -> None:
        project, own = self.copy.project, {"labels": self.session.labels}
        isolated = {
            "services": services,
            **{kind: dict.fromkeys(project.get(kind, ()), own) for kind in ("networks", "volumes")},
            **{
                kind: self._as_files(project.get(kind, {}), services[self.own].get(kind, ()))
                for kind in ("secrets", "configs")
            },
        }
        isolated["networks"]["default"] = own
        if any(_THROWAWAYS in service["networks"] for service in services.values()):
            isolated["networks"][_THROWAWAYS] = {"name": self.session.network, "external": True}
        self.file.write_text(json.dumps(isolated), encoding="utf-8")

    def _up(self, names: list[str], *flags: str) -> BuildFailed | None:
        command = [*self.command, "up", "--detach", "--no-build", "--timeout=0", *flags, *names]
        try:
            self.session.runner.run(
                f"starting {', '.join(names)}", command, self.session.scratch, compose_copy.environment()
            )
        except BuildFailed as failure:
            return failure
        return None

    def _container(self, name: str) -> Any:
        labels = [f"com.docker.compose.project={self.session.name}", f"com.docker.compose.service={name}"]
        return next(iter(self.client.containers.list(all=True, filters={"label": labels})), None)

    def _note_if_down(self, name: str) -> None:
        """A service that the project builds has a verification of its own, which says why."""
        container = self._container(name)
        state = container.attrs["State"] if container else {}
        if not state.get("ExitCode") and state.get("Health", {}).get("Status") != "unhealthy":
            return
        self.started.absent.append(name)
        if name not in self.composed.images:
            checks = [
                line for run in state.get("Health", {}).get("Log", [])[-1:] for line in run["Output"].splitlines()
            ]
            lines = excerpt.cause([state["Error"], *health.log_of(container), *checks])
            is_sure = failures.recognise(lines, [failures.Whose.PROJECT]) or not (
                self.supply.is_made_up or self.session.markers.made_up or failures.recognise(lines)
            )
            detail = "\n".join(["the service is not started without it", *map(self.session.runner.record, lines)])
            at = Location(paths.shown(self.composed.files[-1]))
            self.started.before.append(
                Observation(name, "comes up", False if is_sure else None, detail, About.CHECK, at)
            )

    def _isolated(self, name: str, wanted: list[str]) -> Json:
        service, lacking = self.declared[name], self.started.lacking if name == self.own else []
        own = {key: service[key] for key in _CARRIED if key in service}
        lacking += [f"its {key}" for key in _OF_THE_MACHINE if service.get(key)]
        own["depends_on"] = {other: how for other, how in own.get("depends_on", {}).items() if other in wanted}
        own["links"] = [link for link in own.get("links", ()) if link.partition(":")[0] in wanted]
        also = [service["container_name"]] if "container_name" in service else []
        own["networks"] = {
            key: {"aliases": [*(network or {}).get("aliases", ()), *also]}
            for key, network in (service.get("networks") or {"default": None}).items()
        }
        if memory := service.get("deploy", {}).get("resources", {}).get("limits", {}).get("memory"):
            own["mem_limit"] = memory
        own["volumes"] = []
        for volume in service.get("volumes", ()):
            if volume["type"] != "bind" or self.copy.holds(volume["source"]):
                own["volumes"].append(volume)
                if name == self.own and volume["type"] == "bind":
                    self.started.shares_files = True
                    if self.supply.opens_mounts:
                        compose_copy.open_to_all(Path(volume["source"]))
                continue
            # A folder of the machine's, which may hold real data, gets an empty stand-in.
            if not paths.suffix(volume["target"]) and volume["target"] not in ("/etc/localtime", "/etc/timezone"):
                own["volumes"].append({"type": "volume", "target": volume["target"]})
            if stand_ins.is_a("filled_by_the_service", paths.name(volume["source"])):
                self.started.empty += [volume["target"]] if name == self.own else []
            else:
                lacking.append(f"the content of {volume['target']}")
        if name in self.composed.images or name == self.own:
            self._supply(name, own)
        settings = {key: text or "" for key, text in own.get("environment", {}).items()}
        fenced = self.supply.fence(settings, [*(own.get("command") or ()), *(own.get("entrypoint") or ())])
        own["extra_hosts"] = [f"{host}={address}" for host, address in fenced.items() if host not in self.started.hosts]
        if name != self.own and own.get("healthcheck"):
            own["healthcheck"] = _asked_often(own["healthcheck"])
        return own | {"labels": self.session.labels, "restart": "no"}

    def _supply(self, name: str, own: Json) -> None:
        # In Compose's own output, a dollar sign is doubled.
        settings = {
            key: text.replace("$$", "$") for key, text in own.get("environment", {}).items() if text is not None
        }
        hosts = self.started.hosts | {host for each in self.declared.items() for host in _hosts(*each)}
        if name == self.own:
            settings = self.supply.complete(settings, hosts, is_whole=True) | self.needs.gives
        else:
            settings = self.supply.given | settings
            settings |= self.supply.wiring(settings, hosts, is_whole=True)
        own["environment"] = {key: text.replace("$", "$$") for key, text in settings.items()}
        if self.supply.throwaways.problems or self.needs.hosts:
            own["networks"][_THROWAWAYS] = {}

    def _as_files(self, declared: Mapping[str, Json], used: Sequence[Json]) -> Json:
        stand_in, found = self.session.scratch / "stand-in", {}
        stand_in.write_text(self.session.markers.token("compose"))
        stand_in.chmod(0o644)
        for name, source in declared.items():
            if "content" in source or self.copy.holds(source.get("file", "/")):
                found[name] = {key: source[key] for key in ("content", "file") if key in source}
                continue
            found[name] = {"file": str(stand_in)}
            if any(each["source"] == name for each in used):
                self.started.lacking.append(f"the content of {name}")
        return found


def _asked_often(check: Json) -> Json:
    """The same health check with as much time, so that no long interval has to be waited out."""

    def seconds(key: str, default: float) -> float:
        units = {"h": 3600, "m": 60, "s": 1, "ms": 0}
        parts = re.findall(r"([\d.]+)(h|ms|m|s)", str(check.get(key, "")))
        return sum(float(number) * units[unit] for number, unit in parts) or default

    return check | {"interval": "1s", "retries": int(max(check.get("retries", 3) * seconds("interval", 30), 3))}


def _hosts(name: str, service: Json) -> set[str]:
    aliases = [
        alias for network in service.get("networks", {}).values() for alias in (network or {}).get("aliases", ())
    ]
    return {name, service.get("container_name", name), *aliases}


def _needed_by(services: Mapping[str, Json], first: str, called: set[str]) -> list[str]:
    """The service, those that it depends on, those whose names its values hold, and those that it called."""
    wanted = [first]
    for name in wanted:
        words = set(re.findall(r"[\w.-]+", " ".join(filter(None, services[name].get("environment", {}).values()))))
        for other, service in services.items():
            is_caller = name in service.get("depends_on", ())
            is_named = bool((words | called) & _hosts(other, service)) and not is_caller
            if other not in wanted and (other in services[name].get("depends_on", ()) or is_named):
                wanted.append(other)
    return wanted
