"""What one verification has: a scratch folder, markers, a log, and a promise to clean up."""

from __future__ import annotations

import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pathway.audit import Audit
from pathway.engine.products import Image
from pathway.ledger.store import FOLDER, Store, now, slug
from pathway.project import git
from pathway.verify.engine import docker_client
from pathway.verify.markers import Markers
from pathway.verify.process import Runner
from pathway.verify.sweeper import LABEL, Leftover, Sweeper

if TYPE_CHECKING:
    from docker import DockerClient


@dataclass
class Session:
    audit: Audit
    scratch: Path
    markers: Markers
    runner: Runner
    cleanup: ExitStack
    log: str
    builder_flags: list[str] = field(default_factory=list)
    goes_on: bool = False  # past a failed instruction
    supplied: list[str] = field(default_factory=list)  # the services and files that stood in for real ones
    prebuilt: list[str] = field(default_factory=list)  # what was not made as the pipeline makes it
    has_an_examples_values: bool = False  # the image was built with an env file that is made from one
    tags: dict[Image, str] = field(default_factory=dict)  # of the other services' images

    @cached_property
    def docker(self) -> DockerClient | None:
        client = docker_client()
        if client:
            self.cleanup.callback(client.close)
            self.runner.sweeper.add(Leftover.LABELLED, self.name)
        return client

    @cached_property
    def name(self) -> str:
        return f"pathway-verify-{os.urandom(6).hex()}"

    @cached_property
    def network(self) -> str:
        assert self.docker
        return str(self.docker.networks.create(self.name, labels=self.labels).name)

    def joining(self, *aliases: str) -> dict[str, Any]:
        """The settings that put a container on the session's own network."""
        assert self.docker
        endpoint = self.docker.api.create_endpoint_config(aliases=list(aliases))
        return {"network": self.network, "networking_config": {self.network: endpoint}}

    @property
    def labels(self) -> dict[str, str]:
        """All that carries these is removed afterwards."""
        return {LABEL: self.name}


@contextmanager
def open_session(
    audit: Audit,
    store: Store,
    name: str,
    seconds: float,
    progress: Callable[[str], None],
    stop: threading.Event | None = None,
) -> Iterator[Session]:
    log_name = f"logs/{slug(name)}-{slug(now())}.log"
    with ExitStack() as cleanup:
        sweeper, scratch = Sweeper(), Path(tempfile.mkdtemp(prefix="pathway-")).resolve()
        cleanup.callback(sweeper.sweep)
        sweeper.add(Leftover.FOLDER, str(scratch))
        log = cleanup.enter_context(store.path(log_name).open("w", encoding="utf-8", buffering=1))
        markers = Markers(audit.scrubber(), os.environ, git.commit_of(audit.project.root, "HEAD"))
        runner = Runner(log, markers.scrubber, progress, time.monotonic() + seconds, sweeper, stop or threading.Event())
        yield Session(audit, scratch, markers, runner, cleanup, f"{FOLDER}/{log_name}")
