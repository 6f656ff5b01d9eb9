"""Starting a container as its descriptor would, beside the services that it needs."""

from __future__ import annotations

import io
import re
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from docker.errors import APIError
from docker.types import Mount

from pathway.engine.products import Confinement, Container, Image, Startup
from pathway.formats.document import Node
from pathway.stages.runtime.kubernetes_refusals import quantity
from pathway.verify import health
from pathway.verify import image as images
from pathway.verify.observation import BuildFailed, Observation, of_start
from pathway.verify.pulling import pull
from pathway.verify.recipe import descriptors_of, image_of
from pathway.verify.session import Session
from pathway.verify.supply import Supply

if TYPE_CHECKING:
    from docker import DockerClient


@dataclass
class Started:
    container: Any
    hosts: set[str] = field(default_factory=set)  # the names that answer on its network
    lacking: list[str] = field(default_factory=list)  # what the real one has, and this one has not
    empty: list[str] = field(default_factory=list)  # mounted folders that mostly start out empty, as they do here
    absent: list[str] = field(default_factory=list)  # services that the real one has beside it
    ports: list[str] = field(default_factory=list)  # those that the platform itself reads from the descriptor
    is_whole: bool = False  # every service that the real one can call by a plain name was at hand
    shares_files: bool = False  # a folder of the project is mounted
    before: list[Observation] = field(default_factory=list)  # of what had to run first
    waits_at: Container | None = None  # the init container that failed, if `container` is that one


def unproven(why: str) -> BuildFailed:
    return BuildFailed(of_start(None, why))


def built(session: Session, client: DockerClient, image: Image) -> str:
    """The image of a service that another needs. Empty if its build fails, which its own verification reports."""
    if image not in session.tags:
        try:
            flags, env, _ = images.prepare(session, image)
            session.tags[image] = images.build(session, image, [*flags, *images.platform_flags(client, image)], env)
        except BuildFailed:
            session.tags[image] = ""
    return session.tags[image]


class Needs:
    """The services that pathway.yaml lists, started once."""

    def __init__(self, session: Session, client: DockerClient, service: str) -> None:
        self.session, self.client = session, client
        self.hosts: set[str] = set()
        self.gives: dict[str, str] = {}
        for need in session.audit.config.service(service)["needs"]:
            self._start(need)
            self.gives |= self._settings(need["gives"])

    def _settings(self, node: Node) -> dict[str, str]:
        settings = {name: entry.text for name, entry in node.mapping.items()}
        self.session.markers.hide_all(settings)
        return settings

    def _start(self, need: Node) -> None:
        session, client, name = self.session, self.client, (need["name"] or need).text
        if reference := need["image"].text:
            if problem := pull(session, client, reference):
                raise unproven(f"it needs {name}, and {problem}")
            environment = self._settings(need["environment"])
            container = client.containers.create(
                reference, environment=environment, labels=session.labels, **session.joining(name)
            )
        elif image := image_of(session.audit, name):
            if not (tag := built(session, client, image)):
                raise unproven(f"it needs {name}, whose build fails")
            described = descriptors_of(session.audit, image)[0]
            container = _create(session, client, tag, described, _variables(session, described), session.joining(name))
        else:
            raise unproven(f"{need.location} lists {name}, and no image of that name is built here")
        session.runner.progress(f"starting {name}")
        try:
            container.start()
        except APIError as error:
            raise unproven(
                f"it needs {name}, which cannot be started: {session.runner.masked(str(error.explanation))}"
            ) from None
        if command := ["sh", "-c", need["ready"].text] if need["ready"] else health.own_check(container):
            problem = health.failure(session, container, command, health.patience_with(container))
        else:
            problem = health.silence(session, container)
        if problem:
            raise unproven(f"it needs {name}, which does not come up: {problem}")
        self.hosts.add(name)


def start(client: DockerClient, supply: Supply, needs: Needs, tag: str, ports: Sequence[str]) -> Started:
    session, described = supply.session, supply.described
    lacking = [f"the content of {path}" for path in described.confinement.lacking] if described else []
    started = Started(None, set(needs.hosts), lacking)

    def run(tag: str, described: Container | None, **more: Any) -> None:
        variables = supply.complete(_variables(session, described, needs.gives), needs.hosts, is_whole=False)
        words = (
            (word for part in (described.command, described.entrypoint) if part for word in part.words)
            if described
            else ()
        )
        hosts = supply.fence({name: text for name, text in variables.items() if name not in needs.gives}, words)
        if supply.is_proxy:  # it only has to find its upstreams' names to start
            hosts |= dict.fromkeys(supply.hosts, "127.0.0.2")
        more |= session.joining() | {"extra_hosts": hosts}
        started.container = _create(session, client, tag, described, variables | needs.gives, more)
        for path in supply.files:
            _put(started.container, path, supply.content_of(path))
        started.container.start()

    for first in described.first if described else ():
        is_same = first.image is not None and first.image.site.service is supply.image.site.service
        own = tag if is_same else built(session, client, first.image) if first.image else first.reference
        if not own or (first.image is None and pull(session, client, own)):
            started.lacking.append(f"the init container {first.container.name}")
            continue
        session.runner.progress(f"running {first.container.name}")
        run(own, first.container)
        for _ in health.while_starting(session, started.container, health.PATIENCE):
            pass
        if started.container.attrs["State"]["ExitCode"]:
            started.waits_at = first.container
            return started
        if started.container.status == "running":  # it waits for something that only the cluster has
            started.lacking.append(f"the init container {first.container.name}")
    session.runner.progress("starting the container")
    published = {f"{number}/tcp": ("127.0.0.1", 0) for number in ports}
    command = {"command": list(supply.arguments)} if supply.arguments else {}
    run(tag, described, ports=published, stdin_open=supply.opens_input, **command)
    return started


def _variables(session: Session, described: Container | None, given: Iterable[str] = ()) -> dict[str, str]:
    own = described.variables if described else {}
    return session.markers.variables({name: own[name] for name in own.keys() - set(given)})


def _create(
    session: Session,
    client: DockerClient,
    tag: str,
    described: Container | None,
    variables: Mapping[str, str],
    more: Mapping[str, Any],
) -> Any:
    limits = described.confinement if described else Confinement()

    def words(startup: Startup | None) -> list[str] | None:
        if startup is None:
            return None
        if described and described.platform == "Kubernetes":
            return [_substituted(word, variables) for word in startup.written or startup.words]
        return [session.markers.fill("", word) for word in startup.words]

    user = described.user if described and re.fullmatch(r"[\w.:-]+", described.user) else ""
    shared = [Mount(path, _volume(session, client, tag, name)) for path, name in limits.shared.items()]
    return client.containers.create(
        tag,
        entrypoint=words(described and described.entrypoint),
        environment=dict(variables),
        working_dir=described.workdir or None if described else None,
        user=f"{user}:{limits.group}" if user and limits.group.isdecimal() else user,
        group_add=[group for group in limits.groups if group.isdecimal()],
        cap_drop=list(limits.dropped),
        # It may keep what Docker gives anyway, and never gains more on the user's machine.
        cap_add=[name for name in limits.added if name in _USUAL_CAPABILITIES],
        security_opt=["no-new-privileges"] if limits.keeps_privileges_down else None,
        read_only=limits.read_only,
        mem_limit=int(quantity(limits.memory) or 0),
        # Anyone may write to these, as to an emptyDir.
        tmpfs=dict.fromkeys({*limits.volumes, *limits.lacking} - limits.shared.keys(), "exec,mode=1777"),
        mounts=[*_mounted(session, limits.files), *shared],
        labels=session.labels,
        **{"command": words(described and described.command), **more},
    )


_USUAL_CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "NET_BIND_SERVICE", "NET_RAW", "SETGID", "SETUID")


def _substituted(word: str, variables: Mapping[str, str]) -> str:
    return re.sub(r"\$\((\w+)\)", lambda found: variables.get(found[1], found[0]), word)


def _volume(session: Session, client: DockerClient, tag: str, name: str) -> str:
    """One that a Pod's containers share, and that anyone may write to."""
    volume = client.volumes.create(f"{session.name}-{re.sub(r'[^a-z0-9-]', '-', name)}", labels=session.labels).name
    _put(client.containers.create(tag, ["none"], mounts=[Mount("/.v", volume)], labels=session.labels), "/.v", None)
    return str(volume)


def _put(container: Any, path: str, content: bytes | None) -> None:
    """A file, or with no content a folder."""
    entry, archive = tarfile.TarInfo(path.lstrip("/")), io.BytesIO()
    entry.mode, entry.size = 0o777, len(content or b"")
    entry.type = tarfile.DIRTYPE if content is None else tarfile.REGTYPE
    with tarfile.open(fileobj=archive, mode="w") as stream:
        stream.addfile(entry, io.BytesIO(content or b""))
    container.put_archive("/", archive.getvalue())


def _mounted(session: Session, files: Mapping[str, str]) -> Iterable[Mount]:
    for target, text in files.items():
        source = session.scratch / f"mounted-{len(list(session.scratch.iterdir()))}"
        source.write_text(session.markers.fill("", text), encoding="utf-8")
        source.chmod(0o755)
        yield Mount(target, str(source), "bind", read_only=True)
