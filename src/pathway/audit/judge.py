"""From needs to verdicts. Broken means proven, needed, and on the way to production."""

from __future__ import annotations

import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from pathway.audit.config import Config
from pathway.audit.shipping import pipelines_aside
from pathway.engine.walk import Walk
from pathway.model.findings import Excuse, Route, Verdict
from pathway.model.gap import Affects
from pathway.model.need import Demand, Intent, Kind, Moment, Need
from pathway.model.trail import Hop, Loss, Stage, losses
from pathway.rules import names
from pathway.rules.catalogue import catalogue


def names_in(symptom: str) -> set[str]:
    """Its words, and each part of a dotted one, as in `import.meta.env.VITE_API_URL`."""
    return {*re.findall(r"[\w./-]*\w", symptom), *re.findall(r"\w+", symptom)}


def _only_empties(loss: Loss) -> bool:
    """With no name at hand that was evidently meant, such a reference is as often a harmless leftover."""
    return loss.rule in ("reference-missing", "output-missing") and not loss.edits


def has_stood(route: Route, since: str) -> None:
    """Real breaks are nearly always recent."""
    route.verdict = Verdict.SUSPECT
    route.suspicion = f"it has {since}, so it is dead code, harmless, or the audit's mistake"


def is_observed(route: Route, *, arrives: bool) -> None:
    """What a real build showed outranks the model."""
    if arrives:
        route.verdict, route.reason = Verdict.UNNEEDED, Excuse.DISPROVED
    else:
        route.verdict, route.suspicion = Verdict.BROKEN, ""


def seen_to_fail(need: Need) -> Route:
    return Route(need, Verdict.BROKEN, [need.pipeline])


def without_suppressed(route: Route, suppressed: Collection[Loss]) -> None:
    route.need = route.need._replace(trail=tuple(step for step in route.trail if step not in suppressed))
    if not losses(route.trail):
        route.verdict, route.reason = Verdict.UNNEEDED, Excuse.SUPPRESSED


class Judge:
    def __init__(self, config: Config, told: set[str], walk: Walk) -> None:
        needs, guessed = walk.needs, {pipeline.name for pipeline in walk.pipelines if pipeline.is_guessed}
        self.config, self.aside = config, pipelines_aside(walk)
        self.told = told
        self.passed_somewhere = {
            (need.service, need.subject)
            for need in needs
            if need.browser and need.text and not losses(need.trail)
            if any(isinstance(step, Hop) and step.stage is Stage.BUILD_CALL for step in need.trail)
        }

        self.prepared = {
            (need.location, need.subject)
            for need in needs
            if need.kind is Kind.FILE and need.pipeline not in guessed and not losses(need.trail)
            if any(isinstance(step, Hop) and step.stage is Stage.SHELL for step in need.trail) or need.doubt
        }
        self.guessed = guessed
        self.in_ci = {pipeline.name for pipeline in walk.pipelines if pipeline.in_ci}

    def _listed(self, kind: str, need: Need) -> bool:
        return any(fnmatchcase(need.subject, pattern) for pattern in self.config.names(kind, need.service.name))

    def _is_named(self, need: Need) -> bool:
        return need.subject in self.told or self._listed("required", need)

    def is_needed(self, need: Need) -> bool:
        if need.kind is not Kind.VARIABLE or self._is_named(need):
            return True
        if self._listed("optional", need):
            return False
        too_late = need.browser and need.subject in need.artifact.given_at_run_time
        is_meant = need.intent is Intent.MEANT and bool(losses(need.trail))
        return need.demand >= Demand.LOOPBACK or too_late or is_meant or self._is_forgotten(need)

    def _is_forgotten(self, need: Need) -> bool:
        """Another pipeline passes it to the same build."""
        return (
            (need.demand is Demand.PLAIN or need.pipeline in self.in_ci)
            and (need.service, need.subject) in self.passed_somewhere
            and any(loss.rule == "build-arg-not-passed" for loss in losses(need.trail))
            and not names.is_a("dispensable", need.subject)
        )

    def route(self, need: Need) -> Route:
        """Every need gets a verdict."""
        lost, pipelines = losses(need.trail), [need.pipeline]
        if not (need.artifact.shipped or need.fatal):
            return Route(need, Verdict.UNNEEDED, pipelines, Excuse.THROWN_AWAY)
        if not lost and not need.doubt and need.intent is not Intent.NO_ORIGIN:
            is_ambient = len(need.trail) <= 1 and need.kind is Kind.VARIABLE
            return Route(need, Verdict.OK, pipelines, Excuse.AMBIENT if is_ambient else None)
        if not need.browser and need.subject in need.artifact.given_at_run_time:
            return Route(need, Verdict.UNNEEDED, pipelines, Excuse.GIVEN_AT_START)
        if not self.is_needed(need):
            return Route(need, Verdict.UNNEEDED, pipelines, Excuse.OPTIONAL)
        if doubt := self._doubt(need, lost):
            return Route(need.with_doubt(doubt), Verdict.UNVERIFIED, pipelines)
        suspicion = self._suspicion(need, lost)
        return Route(need.with_doubt(""), Verdict.SUSPECT if suspicion else Verdict.BROKEN, pipelines, None, suspicion)

    def of_a_change(self, need: Need) -> Route:
        """At most a suspect, and not even that where pathway.yaml excuses it."""
        verdict = Verdict.SUSPECT if self.route(need).is_lost else Verdict.UNVERIFIED
        return Route(need, verdict, [need.pipeline], suspicion="only the change shows it, and no stage proves it")

    def _suspicion(self, need: Need, lost: list[Loss]) -> str:
        """Why a loss may not fail a run."""
        if need.proviso:
            return need.proviso.reason
        unproven = [loss.guess or catalogue()[loss.rule].distrust for loss in lost]
        if all(unproven):
            return unproven[0]
        if self._is_named(need):
            return ""
        if need.kind is Kind.VARIABLE and need.demand is Demand.OPTIONAL:
            return "the code does without it"
        if need.kind is Kind.VARIABLE and need.demand is Demand.PLAIN and names.is_a("dispensable", need.subject):
            return "a program seldom fails for want of such a value"
        if harmless := need.gap(Affects.HARM):
            return harmless.reason
        if need.moment is Moment.IN_THE_OUTPUT and not need.browser and all(map(_only_empties, lost)):
            return "it is only empty there, and nothing is seen to fail for that"
        return self.aside.get(need.pipeline, "")

    def _doubt(self, need: Need, lost: list[Loss]) -> str:
        if self._listed("external", need) and not any(loss.edits and loss.safe for loss in lost):
            return "pathway.yaml says that it is supplied from outside"
        if not lost:
            return need.doubt or "nothing in the files supplies it"
        if need.pipeline in self.guessed and (need.location, need.subject) in self.prepared:
            return f"{lost[0].defect}; but a pipeline puts it there first, as whoever builds by hand may"
        if (gap := need.proviso) and gap.is_witness and not (gap.affects is Affects.UPKEEP and lost[0].is_slip):
            return f"{lost[0].defect}; but {gap.reason}"
        if (
            need.browser
            and self._is_swapped_in_at_start(need)
            and not any(loss.rule.startswith(("secret", "read-")) for loss in lost)
        ):
            return "it is not in the build, but a script may put it into the bundle when the container starts"
        return ""

    def _is_swapped_in_at_start(self, need: Need) -> bool:
        bare = names.without_prefix(need.subject)
        prefix = need.subject.removesuffix(bare)
        by_prefix = re.compile(rf"{prefix}(?![A-Z])")
        return any(bare in text or (prefix and by_prefix.search(text)) for text in need.artifact.start_scripts)
