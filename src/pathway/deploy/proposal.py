"""The targets that the audit found, so that the usual deploy needs no flags."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, fields

from pathway.audit import Audit
from pathway.deploy.settings import TARGETS
from pathway.model.errors import PathwayError


@dataclass(frozen=True)
class Proposal:
    settings: Mapping[str, str]  # what to pass; a flag for the rest would override the tool's own choice
    described: Mapping[str, str] = field(compare=False)  # with that rest


def proposals(audit: Audit, service: str) -> list[Proposal]:
    found: list[Proposal] = []
    for place, given, implied in audit.walk.destinations:
        settings = dict(given)
        if settings["target"] == "github":
            repository = audit.project.on_github
            settings["name"] = repository and f"{repository}/{settings['name']}"
        left_out = (*implied, "file") if os.environ.get("COMPOSE_FILE") else implied
        proposal = Proposal({key: text for key, text in settings.items() if key not in left_out}, settings)
        is_whole = all(
            settings.get(each.name) for each in fields(TARGETS[settings["target"]]) if each.metadata["example"]
        )
        is_other = settings["target"] == "kubernetes" and service not in ("", place.service.name)
        if is_whole and not is_other and proposal not in found:
            found.append(proposal)
    return found


def as_flags(proposal: Proposal) -> str:
    pairs = ((f"--{key.replace('_', '-')}", text) for key, text in proposal.settings.items())
    return shlex.join(word for pair in pairs for word in pair)


def completed(given: Mapping[str, str], found: list[Proposal]) -> dict[str, str]:
    """What was given, filled in from the one proposal that agrees with it."""
    if "name" in given and given.get("target") not in (None, "helm", "compose"):
        return dict(given)
    fitting = [
        each
        for each in found
        if all(each.described.get(key, given[key]) == given[key] for key in ("target", "chart", "file") if key in given)
    ]
    if len(fitting) == 1:
        return {**fitting[0].settings, **given}
    if "target" not in given:
        choices = "".join(f"\n  pathway deploy --once {as_flags(each)}" for each in fitting[:8])
        raise PathwayError(
            "Say where to deploy: pass --target and --name, or add a `deploy` section to pathway.yaml."
            + (f" The project describes these:{choices}" if choices else "")
        )
    return dict(given)
