"""The targets that the audit found, so that the usual deploy needs no flags."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from dataclasses import fields

from pathway.audit import Audit
from pathway.deploy.settings import TARGETS
from pathway.model.errors import PathwayError
from pathway.project import git

Proposal = Mapping[str, str]


def proposals(audit: Audit, service: str) -> list[Proposal]:
    found = []
    for place, given in audit.walk.destinations:
        settings = dict(given)
        if settings["target"] == "github":
            repository = git.repository_on(audit.project.root, "github.com")
            settings["name"] = repository and f"{repository}/{settings['name']}"
        if os.environ.get("COMPOSE_FILE"):
            settings.pop("file", None)  # --file would override the user's own choice
        is_whole = all(
            settings.get(each.name) for each in fields(TARGETS[settings["target"]]) if each.metadata["example"]
        )
        is_other = settings["target"] == "kubernetes" and service not in ("", place.service.name)
        if is_whole and not is_other and settings not in found:
            found.append(settings)
    return [*found]


def as_flags(proposal: Proposal) -> str:
    return shlex.join(word for key, text in proposal.items() for word in (f"--{key.replace('_', '-')}", text))


def completed(given: Mapping[str, str], found: list[Proposal]) -> dict[str, str]:
    """What was given, filled in from the one proposal that agrees with it."""
    if "name" in given and given.get("target") not in (None, "helm", "compose"):
        return dict(given)
    fitting = [
        each
        for each in found
        if all(each.get(key, given[key]) == given[key] for key in ("target", "chart", "file") if key in given)
    ]
    fitting = [each for each in fitting if each.keys() >= given.keys() & {"chart", "file"}] or fitting
    if len(fitting) == 1:
        return {**fitting[0], **given}
    if "target" not in given:
        choices = "".join(f"\n  pathway deploy --once {as_flags(each)}" for each in fitting[:8])
        raise PathwayError(
            "Say where to deploy: pass --target and --name, or add a `deploy` section to pathway.yaml."
            + (f" The project describes these:{choices}" if choices else "")
        )
    return dict(given)
