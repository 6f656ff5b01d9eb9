"""`--online`: asking each keeper for the names that the pipelines count on, and adding its answers to the walk."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from pathway.engine.outside import Keeper, Kept
from pathway.engine.walk import Walk
from pathway.model.errors import PathwayError
from pathway.model.need import Kind, Need
from pathway.model.trail import Hop, Loss, Stage, losses
from pathway.project import git
from pathway.remote.answers import Answer, Names, worth_asking

_SHARING = {
    Keeper.GITHUB_VARIABLE: Keeper.GITHUB_SECRET,
    Keeper.CONFIG_MAP: Keeper.SECRET,
    Keeper.MANAGED_SECRET: Keeper.PARAMETER,
}


def _connected(keeper: Keeper, root: Path) -> Names:
    """Each SDK is loaded only where the project names something of its platform."""
    try:
        if keeper is Keeper.GITHUB_SECRET:
            from pathway.remote import github

            api = github.Api()
            return github.Names(api, os.environ.get("GITHUB_REPOSITORY") or git.repository_on(root, api.host))
        if keeper is Keeper.GITLAB_VARIABLE:
            from pathway.remote import gitlab

            return gitlab.Names(
                os.environ.get("CI_PROJECT_PATH") or git.repository_on(root, urlsplit(gitlab.server()).netloc)
            )
        if keeper is Keeper.SECRET:
            from pathway.remote import cluster

            return cluster.Names(cluster.Cluster())
        from pathway.remote import aws

        return aws.Account().has_for_task
    except PathwayError as error:
        answer = Answer(None, str(error))
        return lambda _: answer


def keepers(root: Path) -> Names:
    """Ask whichever keeps a name."""
    connected = cache(_connected)
    return lambda kept: connected(_SHARING.get(kept.keeper, kept.keeper), root)(kept)


def settle(walk: Walk) -> None:
    ask = keepers(walk.project.root)
    answered: dict[object, tuple[Kept, Answer]] = {}
    for kept in worth_asking(walk.kept):
        answer = ask(kept)
        _report(walk, kept, answer)
        answered |= {
            (kept.place.pipeline.name, name): (kept, answer) for name in (*kept.variables, f"{kept.keeper}/{kept.name}")
        }
    walk.needs[:] = [
        _settled(need, *found) if (found := answered.get((need.pipeline, need.subject))) else need
        for need in walk.needs
    ]


def _report(walk: Walk, kept: Kept, answer: Answer) -> None:
    site, at = replace(walk.at(kept.place), running=False), kept.location
    if answer.exists:
        site.need(kept.name, Kind.RESOURCE, at, (Hop(Stage.ORIGIN, at, f"the {kept.keeper} is in {answer.detail}"),))
    elif answer.exists is None:
        site.unverified("not-kept", at, kept.name, answer.detail, "mend that, and run `pathway audit --online` again")
    else:
        defect = f"the {kept.keeper} {kept.name} is not in {answer.detail}"
        site.broken(kept.name, Kind.RESOURCE, Loss("not-kept", at, defect, answer.remedy))


def _settled(need: Need, kept: Kept, answer: Answer) -> Need:
    """Its doubt was whether the name exists. A missing one has its own finding, and this is a mere consequence."""
    if answer.exists is None or not need.doubt or losses(need.trail):
        return need
    origin = Hop(Stage.ORIGIN, kept.location, f"taken from the {kept.keeper} {kept.name}")
    return need.with_doubt("")._replace(trail=(origin, *need.trail))
