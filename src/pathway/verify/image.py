"""The image rung: build with BuildKit as the pipeline would, and look inside the result."""

from __future__ import annotations

import gzip
import io
import json
import os
import tarfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any

from docker.errors import NotFound

from pathway.engine.products import Bundle, Image
from pathway.model import paths
from pathway.model.layers import Copied, Output
from pathway.model.location import Location
from pathway.model.tree import Tree
from pathway.model.value import HOLE, Value, hole
from pathway.rules import names
from pathway.stages.docker.context import context_of
from pathway.verify import local
from pathway.verify.build_supply import BuildSupply, declared_arguments
from pathway.verify.clean_copy import copy_history, materialise, place
from pathway.verify.engine import build_command
from pathway.verify.observation import BuildFailed, Expectations, Observation, is_shipped_file, search
from pathway.verify.recipe import needs_earlier_steps, platform_for
from pathway.verify.session import Session
from pathway.verify.sweeper import Leftover

if TYPE_CHECKING:
    from docker import DockerClient

MARKED = "pathway.markers"


def bundles_in(session: Session, image: Image) -> list[Bundle]:
    artifact = image.site.artifact
    return [bundle for bundle in session.audit.walk.bundles if bundle.site.artifact in (artifact, *artifact.parts)]


def prepare(session: Session, image: Image) -> tuple[list[str], dict[str, str], list[Observation]]:
    """Lay out the build's inputs. Returns the command's flags, its variables, and what earlier steps showed."""
    call, project, markers, scratch = image.call, session.audit.project, session.markers, session.scratch
    earlier = (
        list(local.run_job(session, image.job, image.job.steps[: image.step]))
        if image.job and needs_earlier_steps(session.audit, image)
        else []
    )
    for top in (call.context, call.dockerfile, f"{call.dockerfile}.dockerignore", *call.named_contexts.values()):
        if call.tree.has(top):
            materialise(project, call.tree, top, scratch, markers)
    if _takes_history(session, image):
        copy_history(project, place(scratch, call.context))
    arguments = dict(call.arguments)
    if call.by_hand:
        arguments = {name: Value(hole(name)) for name in _open_doors(session, image)}
    texts = markers.variables(arguments)
    for name in _with_defaults(session, image) & texts.keys():
        if markers.is_made_up(texts[name]):
            del texts[name]
    passing, env = _passing(texts)
    flags = ["--file", str(place(scratch, call.dockerfile)), *passing]
    for index, (name, text) in enumerate(markers.variables({n: v for n, v in call.secrets.items() if n}).items()):
        flags += ["--secret", f"id={name},env=PATHWAY_SECRET_{index}"]
        env[f"PATHWAY_SECRET_{index}"] = text
    flags += [
        f"--build-context={name}={place(scratch, folder)}"
        for name, folder in call.named_contexts.items()
        if call.tree.has(folder)
    ]
    return (
        [*flags, *(["--target", call.target] if call.target else []), str(place(scratch, call.context))],
        env,
        earlier,
    )


def _passing(arguments: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Through the environment, a value stays out of the process list. But it must not steer the client itself."""
    flags, env = list[str](), dict[str, str]()
    for name, text in arguments.items():
        if name in ("PATH", "HOME") or name.startswith(("DOCKER", "BUILDX", "LD_")):
            flags += ["--build-arg", f"{name}={text}"]
        else:
            flags += ["--build-arg", name]
            env[name] = text
    return flags, env


def _takes_history(session: Session, image: Image) -> bool:
    """Builds ask git for their version."""
    if image.call.context != paths.CHECKOUT:
        return False
    folder = context_of(session.audit.project, image.call, image.call.context).find("/.git")
    return folder is not None and not folder.lost


def _with_defaults(session: Session, image: Image) -> set[str]:
    """The build arguments whose default is better than a marker, which nothing will look for."""
    given = {name for name, has_default in declared_arguments(session, image).items() if has_default}
    inlined = {label for bundle in bundles_in(session, image) for label in bundle.inlined}
    return {name for name in given - inlined if not (names.is_a("browser", name) or names.is_secret(name))}


def _open_doors(session: Session, image: Image) -> set[str]:
    """The build arguments through which whoever builds it by hand gives the bundle its values."""
    values = (value for bundle in bundles_in(session, image) for value in bundle.inlined.values() if value.present)
    return {label for value in values for label in HOLE.findall(value.text) if label.isidentifier()}


def platform_flags(client: DockerClient, image: Image, target: Collection[str] = ()) -> list[str]:
    platform = platform_for(image.platforms, target, client.version()["Arch"])
    return [f"--platform={platform}"] if platform else []


def build(session: Session, image: Image, flags: list[str], env: dict[str, str], tag: str = "") -> str:
    # With an id of its own, it is not removed along with an equal image of another verification.
    is_trial, supply = not tag, BuildSupply(session, image, flags)
    command = [*build_command(), "--progress=plain", "--load", *session.builder_flags]
    command += [f"--label=pathway.run={session.name}"] if is_trial else []
    tag = tag or f"pathway-verify:{os.urandom(6).hex()}"
    session.runner.sweeper.add(Leftover.IMAGE, tag)
    while True:
        label = [f"--label={MARKED}=true"] if session.markers.missing else []
        more_flags, more_env = _passing(supply.arguments)
        variables = {**os.environ, **env, **more_env, "DOCKER_BUILDKIT": "1"}
        try:
            session.runner.run(
                "docker build", [*command, "--tag", tag, *label, *more_flags, *flags], session.scratch, variables
            )
        except BuildFailed as failure:
            is_there = place(session.scratch, image.call.dockerfile).is_file()
            at = Location(image.dockerfile, failure.line) if is_there else image.call.location
            observation = failure.observation._replace(location=at)
            if not (is_trial and supply.learn(observation, failure.line)):
                raise BuildFailed(supply.judged(observation, failure.line), failure.line) from None
        else:
            return tag


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._rest = iter(chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _members(chunks: Iterable[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(fileobj=_Chunks(chunks), mode="r|", bufsize=2**18) as archive:
        for member in archive:
            if member.isfile() and (stream := archive.extractfile(member)):
                yield member.name, stream


def _bundle_places(tree: Tree) -> Iterator[str]:
    for layer in tree.layers:
        if isinstance(layer, Output):
            yield layer.root
        elif isinstance(layer, Copied):
            for inner in _bundle_places(layer.tree):
                if paths.below(inner, layer.source) is not None:
                    yield layer.target
                elif (rest := paths.below(layer.source, inner)) is not None:
                    yield paths.child(layer.target, rest)
        elif (inner_tree := getattr(layer, "tree", None)) and (folder := getattr(layer, "folder", None)):
            yield from (f"/{rest}" for inner in _bundle_places(inner_tree) if (rest := paths.below(folder, inner)))


def observe(session: Session, client: DockerClient, image: Image, tag: str) -> Iterator[Observation]:
    yield from observe_bundles(session, client, image, tag)
    yield from _observe_secrets(session, client, tag)


def observe_bundles(session: Session, client: DockerClient, image: Image, tag: str) -> Iterator[Observation]:
    expected = Expectations(session.audit, bundles_in(session, image), session.markers)
    if any(expected.needles):
        session.runner.progress("looking for the values in the image")
        container = client.containers.create(tag, ["none"], network_disabled=True, labels=session.labels)

        def streams() -> Iterator[IO[bytes]]:
            places = list(dict.fromkeys(_bundle_places(image.tree)))
            # With no place of its own, the bundle may be embedded in a binary.
            for folder in places or [""]:
                with suppress(NotFound):
                    chunks: Any = container.get_archive(folder)[0] if folder else container.export()
                    yield from (stream for name, stream in _members(chunks) if is_shipped_file(f"/{name}"))

        yield from expected.observe(search(streams(), expected.needles), "the image's bundle")
    else:
        yield from expected.observe(set(), "the image's bundle")


def _observe_secrets(session: Session, client: DockerClient, tag: str) -> Iterator[Observation]:
    tokens = {session.markers.token(label): label for label in session.markers.secrets}
    if not tokens:
        return
    session.runner.progress("looking for secrets in the layers")
    image = client.images.get(tag)
    history = json.dumps([image.history(), image.attrs])

    def layers() -> Iterator[Any]:

        for _, stream in _members(image.save()):
            buffered = io.BufferedReader(_Chunks(iter(lambda: stream.read(2**18), b"")))  # noqa: B023
            yield gzip.GzipFile(fileobj=buffered) if buffered.peek(2)[:2] == b"\x1f\x8b" else buffered

    in_layers = search(layers(), tokens)
    for token, label in tokens.items():
        where = "the history or the configuration" if token in history else "a layer" if token in in_layers else ""
        yield Observation(
            label, "is in no layer and not in the history", not where, where and f"its marker is in {where}"
        )
