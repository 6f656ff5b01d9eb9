"""What a run of `deploy` is asked for: which service, from which files, with which settings."""

from __future__ import annotations

from pathway.audit import Audit
from pathway.deploy.decision import Wanted
from pathway.deploy.target import AnyTarget
from pathway.verify import inputs
from pathway.verify.selection import shipped_services


def chosen_service(audit: Audit) -> str:
    """The one that was named, or the only one that could be meant. Empty for the project as a whole."""
    declared = [name for name in audit.config.services if audit.config.service(name)["deploy"]]
    return audit.service or next((names[0] for names in (declared, shipped_services(audit)) if len(names) == 1), "")


def covered_services(audit: Audit, service: str) -> list[str]:
    return [service] if service else shipped_services(audit)


def pinned(image: str) -> str:
    """By digest where the registry answers, since a tag may have moved since the last cycle."""
    if not image or "@sha256:" in image:
        return image
    from pathway.deploy.image import resolved

    return resolved(image)


def of(audit: Audit, service: str, target: AnyTarget | None, image: str) -> Wanted:
    services, suffix = covered_services(audit, service), f" {image}" if image else ""
    own = inputs.own_hash(audit, services, also=target.own_files if target else ())
    return Wanted(service, inputs.project_hash(audit) + suffix, own + suffix, target.settings.digest if target else "")
