"""Removes what a verification made. It is a process of its own, so that it does so even after a kill."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from enum import StrEnum
from importlib import import_module
from typing import Any

LABEL = "pathway.verification"


class Leftover(StrEnum):
    FOLDER = "folder"
    PROCESS = "process"  # the leader of a group
    ENDED = "ended"  # a process that is gone, and whose id may be given to another
    IMAGE = "image"
    LABELLED = "labelled"  # every container, network and volume with this value of LABEL


class Sweeper:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def add(self, kind: Leftover, name: str) -> None:
        assert self._process.stdin is not None
        self._process.stdin.write(json.dumps([kind, name]).encode() + b"\n")

    def sweep(self) -> None:
        self._process.communicate()


def _remove_from_docker(labels: set[str], images: set[str]) -> None:
    from docker.errors import DockerException

    from pathway.verify.engine import docker_client

    if (client := docker_client()) is None:
        return
    for label in labels:
        own = {"label": f"{LABEL}={label}"}
        for container in client.api.containers(all=True, filters={**own}):
            with suppress(DockerException):
                client.api.remove_container(container["Id"], force=True, v=True)
        others: list[Any] = [*client.networks.list(filters={**own}), *client.volumes.list(filters={**own})]
        for made in others:
            with suppress(DockerException):
                made.remove()
    for image in images:
        with suppress(DockerException):
            client.images.remove(image, force=True)


def main() -> None:
    left: dict[Leftover, set[str]] = {kind: set() for kind in Leftover}
    for kind, name in map(json.loads, sys.stdin):  # until the verification ends, in whatever way
        left[kind].add(name)
        if kind == Leftover.LABELLED:
            import_module("docker")  # while the build runs, and not while the user waits for the end
    running = left[Leftover.PROCESS] - left[Leftover.ENDED]
    for leader in running:
        with suppress(OSError, AttributeError):
            os.killpg(int(leader), signal.SIGKILL)
    time.sleep(bool(running))  # the engine may still be carrying out their last request
    try:
        if left[Leftover.LABELLED] or left[Leftover.IMAGE]:
            _remove_from_docker(left[Leftover.LABELLED], left[Leftover.IMAGE])
    finally:
        for folder in left[Leftover.FOLDER]:
            shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
