"""Asking a registry about an image, over the distribution API, with the user's Docker credentials."""

from __future__ import annotations

import io
import json
import os
import re
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
from docker import auth
from docker.errors import DockerException

from pathway.engine.description import ImageSettings
from pathway.formats.source import is_loopback
from pathway.remote.answers import INTERVAL
from pathway.remote.errors import Rejected, Transient, patiently
from pathway.stages.docker.state import repository

_MANIFESTS = ", ".join(
    f"application/vnd.{kind}+json"
    for kind in (
        "oci.image.index.v1",
        "oci.image.manifest.v1",
        "docker.distribution.manifest.list.v2",
        "docker.distribution.manifest.v2",
    )
)
_LARGEST_LAYER = 2**27
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


class Published(NamedTuple):
    architectures: tuple[str, ...]
    settings: ImageSettings


class NoSuchImage(Exception):
    def __init__(self, reason: str, *, is_certain: bool = True) -> None:
        super().__init__(reason)
        self.is_certain = is_certain


class _Repository:
    def __init__(self, name: str) -> None:
        index, self.path = auth.resolve_repository_name(name)
        self.host, self.session = index, requests.Session()
        self.url = f"{'http' if is_loopback(index.rpartition(':')[0] or index) else 'https'}://{index}"
        self.is_official = index == auth.INDEX_NAME and "/" not in self.path.removeprefix("library/")
        if index == auth.INDEX_NAME:
            self.url = f"https://registry-1.{index}"
            if mirror := os.environ.get("PATHWAY_REGISTRY_MIRROR", "").rstrip("/"):
                self.url = mirror if "://" in mirror else f"https://{mirror}"
                self.host = urlsplit(self.url).netloc.rpartition("@")[2]  # so it never gets Docker Hub's credentials
        if self.is_official:
            self.path = f"library/{self.path.removeprefix('library/')}"
        self.is_public = True

    def ask(self, method: str, rest: str) -> requests.Response:
        send = partial(self._send, method, f"{self.url}/v2/{self.path}/{rest}", headers={"Accept": _MANIFESTS})
        reply = patiently(send, INTERVAL)
        if reply.status_code == 401:
            self._log_in(reply.headers.get("WWW-Authenticate", ""))
            reply = patiently(send, INTERVAL)
        if not reply.ok:
            raise Rejected(f"{self.host} answered {reply.status_code}", reply.status_code)
        return reply

    def _send(self, method: str, url: str, **options: Any) -> requests.Response:
        try:
            reply = self.session.request(method, url, timeout=20, **options)
        except requests.RequestException as error:
            raise Rejected(f"{self.host} does not answer ({type(error).__name__})") from error
        if reply.status_code == 429 or reply.status_code >= 500:
            wait = reply.headers.get("Retry-After", "")
            raise Transient(f"{self.host} answered {reply.status_code}", float(wait) if wait.isdecimal() else 0)
        return reply

    def _log_in(self, challenge: str) -> None:
        stored = {key.lower(): text for key, text in (auth.load_config().resolve_authconfig(self.host) or {}).items()}
        user = (stored["username"], stored.get("password", "")) if stored.get("username") else None
        self.is_public = not stored
        fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        if not challenge.lower().startswith("bearer") or "realm" not in fields:
            self.session.auth = user
            return
        if self.url.startswith("https:") and not fields["realm"].startswith("https:"):
            raise Rejected(f"{self.host} asks for credentials over plain HTTP")
        wanted = {"service": fields.get("service", ""), "scope": f"repository:{self.path}:pull"}
        if refresh := stored.get("identitytoken"):
            form = wanted | {"grant_type": "refresh_token", "refresh_token": refresh, "client_id": "pathway"}
            # A redirect would send the form on, to any host.
            reply = patiently(partial(self._send, "POST", fields["realm"], data=form, allow_redirects=False), INTERVAL)
        else:
            reply = patiently(partial(self._send, "GET", fields["realm"], params=wanted, auth=user), INTERVAL)
        if reply.status_code != 200:
            raise Rejected(f"{self.host} gives no token ({reply.status_code})", 401)
        self.session.headers["Authorization"] = f"Bearer {reply.json().get('token') or reply.json()['access_token']}"

    def manifest(self, version: str) -> tuple[Any, tuple[str, ...]]:
        """That of one platform, and the architectures that are listed beside it."""
        manifest = self.ask("GET", f"manifests/{version}").json()
        listed = {
            each["platform"]["architecture"]: each["digest"]
            for each in manifest.get("manifests", ())
            if each.get("platform", {}).get("os", "unknown") != "unknown"  # an attestation has no platform
        }
        if listed:
            manifest = self.ask("GET", f"manifests/{listed.get('amd64') or next(iter(listed.values()))}").json()
        return manifest, tuple(listed)

    def describe(self, version: str) -> Published:
        manifest, listed = self.manifest(version)
        whole = self.ask("GET", f"blobs/{manifest['config']['digest']}").json()
        config = whole.get("config") or {}
        variables = dict(entry.partition("=")[::2] for entry in config.get("Env") or ())
        settings = ImageSettings(
            user=config.get("User") or "root",
            workdir=config.get("WorkingDir") or "/",
            entrypoint=config.get("Entrypoint") or (),
            command=config.get("Cmd") or (),
            ports=tuple(int(port.partition("/")[0]) for port in config.get("ExposedPorts") or ()),
            env={name: text if name == "PATH" else None for name, text in variables.items()},
        )
        return _checked(listed or (whole["architecture"],), settings)


def _checked(architectures: Iterable[str], settings: Iterable[Any]) -> Published:
    """Raises TypeError or ValueError for what a registry, or the cache, has in another shape."""
    user, workdir, entrypoint, command, ports, env = settings
    architectures, env = tuple(architectures), dict(env)
    if not all(isinstance(each, str) for each in (*architectures, user, workdir, *entrypoint, *command)):
        raise TypeError
    ports = tuple(map(int, ports))
    return Published(architectures, ImageSettings(user, workdir, tuple(entrypoint), tuple(command), ports, env))


def _cache_file(url: str, digest: str) -> Path | None:
    """A digest is only its registry's word, so one registry cannot speak for another's image."""
    name = sha256(f"{url} {digest}".encode()).hexdigest()
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home / "pathway" / f"image-{name}.json" if _DIGEST.fullmatch(digest) else None


@contextmanager
def _asking_for(reference: str) -> Iterator[tuple[_Repository, str]]:
    """Its repository and its version. Raises Rejected where the registry does not say."""
    name = repository(reference)
    version = reference.partition("@")[2] or reference.rpartition(name)[2].lstrip(":") or "latest"
    try:
        yield _Repository(name), version
    except (DockerException, ValueError, LookupError, TypeError, AttributeError) as error:
        raise Rejected(
            f"its registry's answer, or Docker's settings, cannot be read ({type(error).__name__})"
        ) from error


def look_up(reference: str) -> Published:
    with _asking_for(reference) as (source, version):
        return _look_up(source, version)


def files_in_first_layer(reference: str, wanted: re.Pattern[str]) -> dict[str, str]:
    """That layer is the distribution."""
    with _asking_for(reference) as (source, version):
        layer = source.manifest(version)[0]["layers"][0]
        if layer["size"] > _LARGEST_LAYER:
            raise Rejected(f"the first layer of {reference} is over the limit of {_LARGEST_LAYER >> 20} MiB")
        content = source.ask("GET", f"blobs/{layer['digest']}").content
    found = {}
    with tarfile.open(fileobj=io.BytesIO(content), mode="r|*") as archive:
        for member in archive:
            path = member.name.removeprefix("./")
            if member.isfile() and wanted.fullmatch(path) and (stream := archive.extractfile(member)):
                found[path] = stream.read(2**16).decode(errors="replace")
    return found


def _look_up(source: _Repository, version: str) -> Published:
    try:
        # Rate limits do not count a HEAD, and what a digest stands for never changes.
        digest = source.ask("HEAD", f"manifests/{version}").headers.get("Docker-Content-Digest", "")
    except Rejected as error:
        if error.status == 404:
            raise NoSuchImage(f"{source.host} has no {source.path} with that tag or digest") from error
        if error.status == 401 and source.is_official and source.is_public:
            raise NoSuchImage(f"{source.host} has no image named {source.path}", is_certain=False) from error
        if error.status in (401, 403):
            raise Rejected(f"{error}, so it is private or does not exist; run `docker login {source.host}`") from error
        raise
    if file := _cache_file(source.url, digest):
        with suppress(OSError, ValueError, TypeError):
            return _checked(*json.loads(file.read_bytes()))
    found = source.describe(digest if file else version)  # the tag may have moved since
    if file and source.is_public:
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(found), encoding="utf-8")
    return found
