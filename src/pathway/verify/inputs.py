"""The files that a receipt or a cycle is bound to."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from hashlib import file_digest, sha256

from pathway.audit import Audit, config
from pathway.engine.files import below
from pathway.engine.products import Image
from pathway.formats import dockerfile
from pathway.model import paths
from pathway.model.need import Kind
from pathway.project.files import Mode, Project
from pathway.stages.docker.context import context_of, ignore_file
from pathway.verify.recipe import needs_earlier_steps

# A build context often holds these, though no build reads them. One that the audit sees used counts all the same.
_PROSE = re.compile(
    r"(README|CHANGELOG|CONTRIBUTING|LICEN[CS]E|CODE_OF_CONDUCT|SECURITY)(\.(md|rst|txt))?", re.IGNORECASE
)
_UNSURE_PART = re.compile(r"""[^/]*[*?\[$"'\\].*""")
_NOT_OF_CONTEXT = re.compile(r"type=(cache|secret|ssh|tmpfs)|from=")


def project_hash(audit: Audit) -> str:
    """Of every file that git has or would add, and of the ignored ones that the audit read."""
    return _hash(audit.project, _all_files(audit.project))


def own_hash(audit: Audit, services: list[str], also: Iterable[str] = ()) -> str:
    """Of what these services are built and started from. With none, any file may matter."""
    files = {path for service in services for path in own_files(audit, service)}
    files = (files or _without_prose(_all_files(audit.project))) - {config.NAME}
    # Where a service is deployed says nothing of how it is built.
    declared = [
        {key: node.plain() for key, node in audit.config.service(service).mapping.items() if key != "deploy"}
        for service in services
    ]
    return _hash(audit.project, {*files, *also}, json.dumps(declared, sort_keys=True, default=str))


def _all_files(project: Project) -> set[str]:
    return {*project.modes, *project.loaded}


def _without_prose(files: Iterable[str]) -> set[str]:
    return {path for path in files if not _PROSE.fullmatch(paths.name(path))}


def own_files(audit: Audit, service: str) -> set[str]:
    walk = audit.walk
    images = [image for image in walk.images if image.site.service.name == service]
    bundles = [bundle for bundle in walk.bundles if bundle.site.service.name == service]
    needs = [need for need in walk.needs if need.service.name == service]
    seen = {path for image in images for path in _copied_in(audit.project, image)}
    if any(not bundle.site.in_image for bundle in bundles) or any(needs_earlier_steps(audit, i) for i in images):
        seen |= _all_files(audit.project)  # a build outside Docker can reach any file
    places = [
        *(step.location for need in needs for step in need.trail),
        *(image.call.location for image in images),
        *(container.location for image in images for container in image.containers),
        *(site.pipeline.location for site in walk.build_sites if site.service.name == service),
    ]
    named = {place.path for place in places} | {need.subject for need in needs if need.kind is Kind.FILE}
    named |= {image.dockerfile for image in images}
    return _without_prose(seen) | (named & _all_files(audit.project))


def _copied_in(project: Project, image: Image) -> Iterator[str]:
    """The files of its contexts that the Dockerfile can take."""
    call = image.call
    for folder in (call.context, *call.named_contexts.values()):
        context, files = context_of(project, call, folder), [ignore_file(call, folder)]
        for top in _sources(project, image) if folder == call.context else ["/"]:
            files += [context.find(top), *(file for _, file in below(context, top))]
        yield from (file.origin for file in files if file and file.origin and not file.folder)


def _sources(project: Project, image: Image) -> set[str]:
    """Each path in the context that a COPY or ADD names, up to its first wildcard or variable."""
    if image.dockerfile not in project.modes:
        return {"/"}
    parsed, words = project.parsed(image.dockerfile, dockerfile.parse), list[str]()
    for instruction in (instruction for stage in parsed.stages for instruction in stage.instructions):
        if instruction.keyword in ("COPY", "ADD") and instruction.flag("from") is None:
            words += (instruction.exec_form or dockerfile.split_words(instruction.text, parsed.escape))[:-1]
        mounts = (value for name, value in instruction.flags if name == "mount")
        if instruction.keyword == "ONBUILD" or any(not _NOT_OF_CONTEXT.search(mount) for mount in mounts):
            return {"/"}
    # With no COPY of its own, a base image's ONBUILD may take anything.
    return {paths.resolve("/", _UNSURE_PART.sub("", word)) for word in words} or {"/"}


def _hash(project: Project, files: set[str], more: str = "") -> str:
    digest = sha256(more.encode())
    for path in sorted(files):
        file, mode = project.root / path, project.modes.get(path, Mode.FILE)
        digest.update(f"{path}\0{mode}\0".encode(errors="surrogateescape"))
        if mode is Mode.SYMLINK:
            digest.update(project.load(path, 4096))
        elif file.is_file():
            with file.open("rb") as stream:
                digest.update(file_digest(stream, "sha256").digest())
    return digest.hexdigest()
