"""Which services a verification takes."""

from __future__ import annotations

from pathway.audit import Audit, config
from pathway.audit.baseline import merge_base
from pathway.engine.products import Image
from pathway.model import paths
from pathway.model.gap import UNUSED_VARIANT
from pathway.project import git
from pathway.rules import names
from pathway.verify import inputs


def built_services(audit: Audit) -> list[str]:
    """Those for development too."""
    built = {site.service.name for site in audit.walk.build_sites if site.artifact.shipped or audit.service}
    return [name for name in audit.services if name in built]


def shipped_services(audit: Audit) -> list[str]:
    def ships(name: str) -> bool:
        images = [i for i in audit.walk.images if i.site.service.name == name and i.site.artifact.shipped]
        return not images or name in audit.config.services or not all(is_for_development(audit, i) for i in images)

    built = built_services(audit)
    return [name for name in built if ships(name)] or built


def _named(image: Image) -> str:
    caller = "" if image.site.pipeline.in_ci else paths.name(image.site.pipeline.location.path)
    return f"{image.dockerfile} {image.call.target} {caller}"


def is_for_development(audit: Audit, image: Image) -> bool:
    if any(names.has_word(kind, image.call.target) for kind in ("development_words", "intermediate_stages")):
        return True
    if names.is_for_development(_named(image)):
        return not (image.site.pipeline.in_ci and any(not each.is_assumed for each in image.containers))
    if image.site.pipeline.in_ci or names.has_word("production", _named(image)):
        return False
    beside = (
        other
        for other in audit.walk.images
        if other.site.service is not image.site.service and other.site.artifact.shipped
        if paths.parent(other.dockerfile) == paths.parent(image.dockerfile)
    )
    is_plain = paths.name(image.dockerfile).lower() in ("dockerfile", "containerfile") and not image.call.target
    has_production_twin = is_plain and any(
        names.has_word("production", _named(o)) and o.dockerfile != image.dockerfile for o in beside
    )
    return image.site.gap == UNUSED_VARIANT or has_production_twin


def changed_since(audit: Audit, services: list[str], ref: str) -> list[str]:
    project, base = audit.project, merge_base(audit.project.root, ref)
    flags = ("-z", "--name-only", "--no-renames", "--relative", "--no-ext-diff", "--no-textconv")
    changed = {*(git.rows(project.root, "diff", *flags, base) or ()), *project.untracked}
    deleted = [paths.in_checkout(path) for path in changed if path not in project.modes]

    def is_touched(service: str) -> bool:
        contexts = [image.call.context for image in audit.walk.images if image.site.service.name == service]
        lost_a_file = any(paths.below(context, path) for context in contexts or [paths.CHECKOUT] for path in deleted)
        return lost_a_file or not changed.isdisjoint({config.NAME, *inputs.own_files(audit, service)})

    return list(filter(is_touched, services))
