"""The image that is deployed: built with real values or taken as given, checked, and named by digest."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress

from docker.errors import APIError, DockerException

from pathway.audit import Audit
from pathway.audit.shipping import pipelines_aside
from pathway.deploy.target import Check, ImageFacts
from pathway.engine.products import Image
from pathway.model.findings import Verdict
from pathway.model.need import Kind
from pathway.remote.errors import Rejected
from pathway.remote.images import Registries
from pathway.stages.docker.state import repository
from pathway.stages.runtime.container import image_for
from pathway.verify import image as images
from pathway.verify.engine import docker_client
from pathway.verify.markers import PREFIX
from pathway.verify.observation import BuildFailed, Observation
from pathway.verify.session import Session
from pathway.verify.sweeper import Leftover


def known_ports(audit: Audit, service: str) -> tuple[str, ...]:
    """The ports that the process is seen to open, whatever the environment says."""
    routes = [route for route in audit.routes if route.service == service]
    ports = [route for route in routes if route.need.kind is Kind.PORT]
    follows_variable = any("PORT" in route.subject for route in routes) or any(
        b.profile.listen for b in audit.walk.bundles
    )
    return (
        ()
        if follows_variable or any(r.verdict is not Verdict.OK for r in ports)
        else tuple(route.subject for route in ports)
    )


def _checks(observations: list[Observation]) -> list[Check]:
    return [Check(f"{o.subject} {o.check}", o.passed, o.detail) for o in observations]


def others_exist(audit: Audit, is_at_hand: Callable[[str], bool]) -> Iterator[Check]:
    """The images that the descriptors pull beside those that the project builds."""
    registries, walk = Registries(), audit.walk
    aside = pipelines_aside(walk)
    pulls = (each for each in walk.pulled if not each.is_base and each.place.pipeline.name not in aside)
    others = (each for each in pulls if not image_for(walk, each.reference) and not each.place.gap)
    for pulled in registries.ask(each for each in others if not is_at_hand(each.reference)):
        name = f"{pulled.reference} exists"
        try:
            loss = registries.fault(walk, pulled)
        except Rejected as error:
            yield Check(name, None, str(error))
        else:
            yield Check(
                name, None if loss and loss.guess else not loss, f"{loss.location}: {loss.defect}" if loss else ""
            )


def resolved(reference: str) -> str:
    """The image by digest, or as it is where the registry cannot be asked."""
    if client := docker_client():
        with closing(client), suppress(APIError):
            return f"{repository(reference)}@{client.images.get_registry_data(reference).id}"
    return reference


def given(session: Session, reference: str, recipe: Image | None) -> tuple[ImageFacts, list[Check]]:
    client, name = session.docker, "the image exists"
    if client is None:
        pinned = "@sha256:" in reference
        if pinned:
            return ImageFacts(reference), [Check(name, None, "no Docker engine answers")]
        return ImageFacts(), [Check(name, False, "no Docker engine answers, so give the image by digest")]
    try:
        found = client.images.get_registry_data(reference).attrs
        pinned_reference = f"{repository(reference)}@{found['Descriptor']['digest']}"
        facts = ImageFacts(
            pinned_reference,
            tuple(
                p["architecture"]
                for p in found.get("Platforms") or ()
                if p.get("architecture") not in (None, "", "unknown")
            ),
        )
    except APIError as error:
        return ImageFacts(), [Check(name, False, str(error.explanation))]
    session.runner.progress("pulling the image, to check it")
    was_here = bool(client.images.list(filters={"reference": pinned_reference}))
    try:
        pulled = client.images.pull(
            repository(reference),
            tag=found["Descriptor"]["digest"],
            platform=f"linux/{(*facts.architectures, 'amd64')[0]}",
        )
    except DockerException:
        return facts, [Check(name, True), Check("the image holds the values", None, "it cannot be pulled here")]
    if not was_here and not pulled.tags:
        session.runner.sweeper.add(Leftover.IMAGE, pinned_reference)
    is_marked = images.MARKED in pulled.labels or PREFIX in json.dumps(pulled.attrs["Config"])
    checks = [
        Check(name, True),
        Check(
            "the image was built with real values",
            not is_marked,
            "`pathway verify` built it with markers" if is_marked else "",
        ),
    ]
    observations = list(images.observe_bundles(session, client, recipe, pinned_reference)) if recipe else []
    # A value that is not at hand cannot be recognised in an image that somebody else built.
    unknowable = {
        name
        for bundle in (images.bundles_in(session, recipe) if recipe else ())
        for name, value in bundle.inlined.items()
        if PREFIX in session.markers.fill(name, value.text)
    }
    return facts, checks + _checks(
        [
            o._replace(passed=None, detail="its value is not at hand") if o.subject in unknowable else o
            for o in observations
        ]
    )


def build_and_push(
    session: Session, recipe: Image, destination: str, tag: str, architectures: Collection[str]
) -> tuple[ImageFacts, list[Check]]:
    client = session.docker
    if client is None:
        return ImageFacts(), [
            Check("the image can be built", False, "no Docker engine answers; start one, or pass --image")
        ]
    try:
        flags, env, _ = images.prepare(session, recipe)
        if session.markers.missing:
            return ImageFacts(), [
                Check(
                    "every real value is at hand",
                    False,
                    f"export {', '.join(session.markers.missing)}, or pass --image",
                )
            ]
        flags = [*images.platform_flags(client, recipe, architectures), *flags]
        built = images.build(session, recipe, flags, env, f"{destination}:{tag}")
        checks = _checks(list(images.observe(session, client, recipe, built)))
        if any(check.passed is False for check in checks):
            return ImageFacts(), checks
        session.runner.progress("pushing the image")
        rows = list(client.images.push(destination, tag, stream=True, decode=True))
    except BuildFailed as failure:
        return ImageFacts(), _checks([failure.observation._replace(passed=False)])
    except DockerException as error:
        rows = [{"error": str(error)}]
    if problem := next((row["error"] for row in rows if "error" in row), None):
        return ImageFacts(), [Check("the image is pushed", False, session.markers.scrubber(problem))]
    attributes = client.images.get(built).attrs
    digest = next((row["aux"]["Digest"] for row in rows if "Digest" in row.get("aux", {})), None)
    with suppress(APIError):
        digest = digest or client.images.get_registry_data(built).id
    return ImageFacts(f"{destination}@{digest}", (attributes["Architecture"],)), [
        *checks,
        Check("the image is pushed", bool(digest)),
    ]
