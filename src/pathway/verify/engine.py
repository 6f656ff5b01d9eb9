"""Finding the Docker engine, and Docker Compose."""

from __future__ import annotations

import os
import shutil
import subprocess
import threading
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from docker import DockerClient


def docker_client() -> DockerClient | None:
    """The engine that the `docker` command would use, if it answers."""
    import docker
    from docker.context import ContextAPI

    try:
        context = None if os.environ.get("DOCKER_HOST") else ContextAPI.get_current_context()
        if context and context.Name != "default":
            return docker.DockerClient(base_url=context.Host, timeout=300)
        return docker.from_env(timeout=300)
    except docker.errors.DockerException:
        return None


def is_on_this_machine(client: DockerClient) -> bool:
    return str(client.api.base_url).partition("://")[2].startswith(("localhost", "localnpipe", "127.0.0.1"))


@cache
def _has_plugin(name: str) -> bool:
    program = shutil.which("docker")
    return bool(program and not subprocess.run([program, name, "version"], capture_output=True, check=False).returncode)


def look_for_plugins() -> None:
    """In the background, since each answer takes a tenth of a second and the audit does not need them."""
    threading.Thread(target=lambda: [*map(_has_plugin, ("buildx", "compose"))], daemon=True).start()


def build_command() -> list[str]:
    """Only `docker buildx build` uses the builder that the user has selected."""
    return ["docker", "buildx", "build"] if _has_plugin("buildx") else ["docker", "build"]


def compose_command() -> list[str]:
    """Empty where Compose is not installed."""
    if _has_plugin("compose"):
        return ["docker", "compose"]
    return ["docker-compose"] if shutil.which("docker-compose") else []
