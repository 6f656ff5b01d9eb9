"""Getting an image that the project does not build."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from docker.errors import APIError

from pathway.verify.observation import BuildFailed
from pathway.verify.session import Session

if TYPE_CHECKING:
    from docker import DockerClient


def pull(session: Session, client: DockerClient, reference: str) -> str:
    """Why it cannot be had. The command is used, since only that knows all of the user's logins."""
    try:
        client.images.get(reference)
    except APIError:
        try:
            session.runner.run(f"pulling {reference}", ["docker", "pull", "--", reference], session.scratch, os.environ)
        except BuildFailed:
            return f"{reference} cannot be pulled here"
    return ""
