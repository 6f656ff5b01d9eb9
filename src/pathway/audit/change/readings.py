"""A Compose file stands alone or goes on top of another. The audit takes the kinder reading; a change can flip it."""

from __future__ import annotations

from collections.abc import Iterator

from pathway.audit.change.sides import Change, Doubt
from pathway.audit.environments import is_compose, is_variant, kind_of
from pathway.audit.judge import Judge
from pathway.audit.result import Audit
from pathway.model.findings import Route, Verdict
from pathway.model.trail import losses
from pathway.stages.descriptors import compose


def _guessed(side: Audit) -> dict[str, str]:
    """Each file that nothing runs, with the one that it is taken to go on top of, if any."""
    names = (each.name.rpartition(" + ") for each in side.walk.pipelines if each.is_guessed and is_compose(each))
    return {path: base for base, _, path in names}


def _alone(side: Audit, path: str) -> list[Route]:
    """The routes that have a loss."""
    judge = Judge(side.config, set(), side.walk)
    return [judge.route(need) for need in compose.tried_alone(side.walk, path).needs if losses(need.trail)]


def lost_when_read_alike(change: Change) -> Iterator[Route]:
    """What the base loses too, if it is read as the change is."""
    before = _guessed(change.before)
    for path, base in _guessed(change.after).items():
        if not base and before.get(change.former(path)):
            yield from _alone(change.before, change.former(path))


def no_longer_alone(change: Change) -> Iterator[Doubt]:
    """A file that defines every service, and was whole alone, is now whole only on top of another."""
    before = _guessed(change.before)
    for path, base in _guessed(change.after).items():
        models = [change.former(path)]
        if change.is_added(path):
            models = [each for each in before if is_variant(each) and kind_of(each) == kind_of(path)]
        if not base or not models or any(before.get(each) != "" for each in models):
            continue
        if all(compose.replaces(change.before.project, each, change.former(base)) for each in models):
            for route in (route for route in _alone(change.after, path) if route.verdict is not Verdict.UNNEEDED):
                if not change.was_lost(route.subject, loss := losses(route.trail)[0]):
                    yield Doubt(route.subject, route.need.kind, loss, pipeline=f"{base} + {path}")
