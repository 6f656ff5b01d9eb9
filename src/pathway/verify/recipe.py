"""Questions about how an image is built, which need no Docker."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pathway.audit import Audit
from pathway.engine.products import Container, Image
from pathway.model import paths
from pathway.model.need import Kind
from pathway.model.trail import Hop, Stage, losses
from pathway.rules import names


def needs_earlier_steps(audit: Audit, image: Image) -> bool:
    """Whether the Dockerfile copies something from the context that the job has to make first."""
    needs = (need for need in audit.walk.needs if need.artifact is image.site.artifact)
    copied = [need for need in needs if need.kind is Kind.FILE and not need.subject.startswith("/")]
    is_built = any(isinstance(step, Hop) and step.stage is Stage.BUNDLER for need in copied for step in need.trail)
    is_undecided = any(need.doubt or any(loss.guess for loss in losses(need.trail)) for need in copied)
    return image.step > 0 and (is_built or is_undecided)


def platform_for(asked: Sequence[str], target: Collection[str], native: str) -> str:
    """One that the pipeline asks for and the target runs, the engine's own if possible. Empty if neither names any."""

    def architecture(platform: str) -> str:
        return (platform.split("/")[1:] or [platform])[0]

    fitting = [platform for platform in asked if not target or architecture(platform) in target]
    choices = fitting or [f"linux/{name}" for name in sorted(target)]
    return min(choices, key=lambda platform: architecture(platform) != native, default="")


def image_of(audit: Audit, service: str) -> Image | None:
    """Of the builds of one service, the one that goes to production."""

    def rank(image: Image) -> tuple[bool, ...]:
        site = image.site
        is_ordinary = not names.is_for_development(paths.name(site.pipeline.location.path))
        is_final = not names.has_word("intermediate_stages", image.call.target)
        return site.artifact.shipped, is_final, site.pipeline.in_ci, is_ordinary, not image.call.by_hand

    return max((image for image in audit.walk.images if image.site.service.name == service), key=rank, default=None)


def descriptors_of(audit: Audit, image: Image) -> list[Container | None]:
    """How the service is started, and then the workers and jobs that the same pipeline starts from its image."""
    built_alike = [other for other in audit.walk.images if other.site.service is image.site.service]
    containers = [each for other in (image, *built_alike) for each in other.containers if not each.is_aside]
    if not all(names.is_for_development(paths.name(other.site.pipeline.location.path)) for other in built_alike):
        containers = [each for each in containers if not names.is_for_development(paths.name(each.pipeline))]
    if not containers:
        return [None]

    def rank(each: Container) -> tuple[bool, ...]:
        is_production = names.is_a("production", each.pipeline.lower())
        return each.is_assumed, each.is_job, not is_production, not each.ports, each.command is not None

    main = min(containers, key=rank)
    by_command: dict[object, Container | None] = {}
    for each in (main, *containers):
        if each is main or (each.pipeline == main.pipeline and each.name):
            by_command.setdefault(tuple(part and part.words for part in (each.entrypoint, each.command)), each)
    return list(by_command.values())


def composes_own(audit: Audit, image: Image) -> Image | None:
    """The image that the Compose file which starts the service would build, where that is built otherwise."""
    described = descriptors_of(audit, image)[0]
    own = described.composed.images.get(described.composed.service) if described and described.composed else None
    if own is None or own is image or not all(value.known for value in own.call.arguments.values()):
        return None  # a made-up argument would prove nothing of it
    both = ((value, image.call.arguments.get(name)) for name, value in own.call.arguments.items())
    differs = any(other and other.known and one.text != other.text for one, other in both)
    return own if differs or own.call.context != image.call.context else None
