"""A workflow: its jobs in order, their matrices, and the outputs that pass between them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from pathway.engine import operands
from pathway.engine.call import Call, Machine
from pathway.engine.place import Making
from pathway.engine.walk import Site, Walk
from pathway.formats import document
from pathway.formats.document import Node
from pathway.formats.evaluation import Choice, Data
from pathway.model import limits, paths
from pathway.model.edit import AddEntry, Edit, Substitute
from pathway.model.errors import InputError, Refused
from pathway.model.gap import Affects, Gap
from pathway.model.location import Location
from pathway.model.need import Kind, Need
from pathway.model.resemblance import closest, closest_file
from pathway.model.trail import Hop, Loss, Stage, losses
from pathway.model.value import Value, either, secrets_in, unknown
from pathway.project.survey import Survey
from pathway.rules import names
from pathway.stages.ci import runner
from pathway.stages.ci.github import (
    filters,
    handover,
    idle,
    matrix,
    mending,
    refusals,
    rehearsal,
    slips,
    spelling,
    token,
    triggers,
)
from pathway.stages.ci.github.job import JobRun
from pathway.stages.ci.github.scope import Context, Run, Scope, Use, stored, table, undeclared_input
from pathway.stages.ci.github.state import Artifacts
from pathway.stages.ci.github.triggers import ANY, Trigger

_UNDER_A_TRIGGER = ("image-not-pushed", "not-granted", "release-without-tag")  # what needs no files to be judged
_READ_IN_PART = Gap("the workflow was read without its lines that are not valid", Affects.COURSE, is_witness=False)
_FOLDER = ".github/workflows"
_SAYS_IT_SHIPS = re.compile(r"(?i)deploy|publish|releas")
_COMMENTED_TRIGGER = re.compile(r"(?m)^ *# *(push|pull_request|release|schedule|workflow_run):")


def find(survey: Survey) -> list[str]:
    """Reusable workflows come last, so that their callers reach them first."""
    project = survey.project
    found = [
        paths.child(_FOLDER, name)
        for name in sorted(project.folders.get(_FOLDER, ()))
        if name.endswith((".yml", ".yaml"))
    ]

    def is_reusable(path: str) -> bool:
        try:
            return b"workflow_call" in project.read(path)
        except InputError:
            return False

    return sorted(found, key=is_reusable)


def walk(walk: Walk, path: str) -> None:
    site = walk.begin(path, Location(path), in_ci=True)
    with site.surviving_bad_input():
        root, refused, is_in_part = mending.read(walk.project, path)
        events = triggers.events(root["on"])
        if events in ([], ["workflow_dispatch"]) and _COMMENTED_TRIGGER.search(walk.project.text(path)):
            site.pipeline.is_switched_off = True
            for refusal in refused if not events else ():
                refusal.guess = "it may be switched off on purpose"
        site.refused(*refused)
        site = site.unless(_READ_IN_PART, is_in_part)
        if events == ["workflow_call"] and path in walk.reached:
            return
        run, first = Run(triggers.of_workflow(root["on"])), len(walk.needs)
        scope = _start(site, root, run, run.triggers)
        # A push may hide in a script. A workflow that runs for a release, or logs in to a registry, is there to ship.
        is_for_releases = any(trigger.ref.startswith("refs/tags/") for trigger in run.triggers) and not any(
            trigger.ref.startswith(("refs/heads/", "refs/pull/")) for trigger in run.triggers
        )
        logs_in = "docker/login-action@" in walk.project.text(path) and "push" in events
        is_named_so = names.is_a("shipping", paths.name(path).lower()) or _SAYS_IT_SHIPS.search(root["name"].text)
        if site.pipeline.shipments and "workflow_dispatch" in events and not set(site.pipeline.cycle) <= set(Making):
            site.deploys_to(target="github", name=paths.name(path))
        if site.pipeline.shipments or is_for_releases or logs_in or is_named_so:
            run.shipment.ship()
            filters.check(site, root["on"])
            filters.check_named_branches(site, path)
            secrets = set(map(str.lower, root["on"]["workflow_call"]["secrets"].mapping))
            spelling.check_stored(
                site, path, {name for name in triggers.inputs(root["on"]).keys() - secrets if "-" in name}
            )
            _rehearse(site, root, run, {loss[:2] for need in walk.needs[first:] for loss in losses(need.trail)})
        # A workflow for pull requests is often a copy of the one that ships, with the shipping switched off.
        if not any(event.startswith("pull_request") for event in events):
            idle.report_switched_off(scope)
        if is_in_part:  # what was left out may be just what an edit would add
            walk.needs[first:] = map(_without_edits, walk.needs[first:])


def _without_edits(need: Need) -> Need:
    return need._replace(
        trail=tuple(step._replace(edits=()) if isinstance(step, Loss) else step for step in need.trail)
    )


def _start(site: Site, root: Node, run: Run, starts: tuple[Trigger, ...]) -> Scope:
    # With no caller here, a reusable workflow runs in other repositories, on their files.
    scope = Scope(site, run, starts, is_foreign=triggers.events(root["on"]) == ["workflow_call"])
    scope.permissions = None if ANY in run.triggers else root["permissions"]
    scope = _with_inputs(scope, root, {name: unknown(f"inputs.{name}") for name in triggers.inputs(root["on"])})
    Workflow(scope, root, Artifacts()).run()
    return scope


def _rehearse(site: Site, root: Node, run: Run, reported: set[tuple[str, Location]]) -> None:
    """The first walk took all triggers together. Walk again for each that makes a difference, and add what breaks."""
    alike: dict[tuple[object, ...], list[Trigger]] = {}
    for trigger, outcomes in run.outcomes.items():
        alike.setdefault(tuple(outcomes), []).append(trigger)
    broken: dict[tuple[str, Loss], list[Trigger]] = {}
    for starts in (starts for starts in alike.values() if ANY not in starts):
        stage = Walk(site.project, site.walk.survey, site.walk.workstation)
        own = stage.aside(site.pipeline.name, site.pipeline.location, in_ci=True)
        _start(own, root, Run(run.triggers, is_rehearsal=True, has_files=run.skips_a_script), tuple(starts))
        for need in (need for need in stage.needs if not need.proviso or need.proviso.reason == rehearsal.SKIPPED):
            for loss in losses(need.trail):
                if need.proviso:
                    if loss.rule != "image-not-pushed" or loss.guess:
                        continue
                    loss = loss._replace(guess=need.proviso.reason)
                if loss.rule == "file-missing" and need.artifact.shipped and own.pipeline.shipments:
                    loss = loss._replace(guess="nobody may start it that way", edits=())
                elif loss.rule not in _UNDER_A_TRIGGER:
                    continue
                if loss[:2] not in reported:
                    broken.setdefault((need.subject, loss), []).extend(starts)
    for (subject, loss), starts in broken.items():
        when = " or ".join(dict.fromkeys(trigger.name for trigger in starts))
        guess = "whoever starts it may fill them in" if all(trigger.defaults for trigger in starts) else loss.guess
        site.broken(subject, Kind.RESOURCE, loss._replace(defect=f"on {when}, {loss.defect}", guess=guess))


def _with_inputs(scope: Scope, root: Node, given: Mapping[str, Value]) -> Scope:
    declared, typed = triggers.inputs(root["on"]), dict[str, Data]()
    flags = frozenset(name for name, node in declared.items() if node["type"].text == "boolean")
    for name, value in given.items():
        typed[name] = value
        if name in flags and not value.lost:
            typed[name] = value.text.lower() == "true" if value.known else Choice(value, (True, False))
        elif not scope.is_called and name in declared and (options := declared[name]["options"].texts):
            typed[name] = Choice(value, ("", *options))
    return replace(scope, flags=flags).having(inputs=table(typed, undeclared_input(given)))


class Workflow:
    def __init__(self, scope: Scope, root: Node, artifacts: Artifacts, depth: int = 0) -> None:
        self.scope, self.root, self.artifacts, self.depth = scope, root, artifacts, depth
        self.jobs = {name.lower(): job for name, job in root["jobs"].mapping.items()}
        self.outputs: dict[str, dict[str, Value] | None] = {}  # None for a job whose outputs are unknown
        self.step_outputs: dict[str, dict[str, dict[str, Value]]] = {}
        self.unsure: set[str] = set()  # the jobs of a rehearsal that may be skipped
        self.runs: dict[str, set[Trigger]] = {}  # under which triggers a job runs
        self.succeeds: dict[str, set[Trigger]] = {}  # under which triggers a job runs, and all that it builds on

    def run(self) -> dict[str, Value]:
        needs = {
            name: [other.lower() for other in job["needs"].texts if other.lower() in self.jobs]
            for name, job in self.jobs.items()
        }
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            raise Refused(self.root["jobs"].location, "jobs need each other in a circle") from error
        for name in order:
            self.outputs[name] = None
            with self.scope.site.surviving_bad_input():
                self._run_job(
                    name, needs[name], self.scope.having(needs=self._outputs_of(needs[name], self.jobs[name]))
                )
        if not self.scope.run.is_rehearsal:
            self._check_text(order, needs)
        scope = self.scope.having(jobs=self._outputs_of(list(self.jobs), None))
        return {
            name.lower(): scope.value(node["value"])
            for name, node in self.root["on"]["workflow_call"]["outputs"].mapping.items()
        }

    def _check_text(self, order: list[str], needs: Mapping[str, list[str]]) -> None:
        awaited: dict[str, set[str]] = {}
        for name in order:
            awaited[name] = set(needs[name]).union(*(awaited[other] for other in needs[name]))
        site, path = self.scope.wiring, self.root.location.path
        handover.check(site, self.jobs, awaited)
        if not self.scope.is_called:
            idle.check_events(self.scope, self.root, self.runs)
        slips.check_lines(site, path)

    def _run_job(self, name: str, needed: list[str], scope: Scope) -> None:
        job, walk, pipeline = self.jobs[name], scope.site.walk, scope.site.pipeline
        first, shipments, images, bundles = len(walk.needs), pipeline.shipments, len(walk.images), len(walk.bundles)
        ready = set(scope.triggers).intersection(*(self.succeeds[other] for other in needed))
        self.runs[name] = self.succeeds[name] = ready
        waits = not re.search(r"(?i)\b(always|cancelled|failure|success)\(", job["if"].text)
        scope = replace(scope, site=scope.site.unless(rehearsal.SKIPPED, not self.unsure.isdisjoint(needed)))
        with rehearsal.guarded(scope, job["if"], is_named_to_ship=names.is_a("shipping", name)) as (scope, holds):
            if scope.run.is_rehearsal and scope.site.unsure:
                self.unsure.add(name)
            reached = tuple(each for each in scope.triggers if each in ready or not waits)
            self.runs[name] = set() if holds is False else set(reached)
            self.succeeds[name] = ready & self.runs[name]
            if holds is not False and (reached or not scope.run.is_rehearsal):
                self._run_matrix(name, replace(scope, triggers=reached or scope.triggers))
        if not scope.is_called and pipeline.shipments > shipments:
            self._check_skipped(name, needed, scope, reached)
        hands_on = job["outputs"] or job["environment"] or job["uses"] or "upload-" in str(job["steps"].plain())
        built = [image.site for image in walk.images[images:]] + [bundle.site for bundle in walk.bundles[bundles:]]
        ships = pipeline.shipments > shipments or any(site.artifact.shipped for site in built)
        if not (hands_on or ships or names.is_a("shipping", name)):
            walk.set_aside(first, f"the job {name} ships nothing, and may pass without it")

    def _check_skipped(self, name: str, needed: list[str], scope: Scope, reached: tuple[Trigger, ...]) -> None:
        """A skipped job takes all that come after it along, even past one that runs `always()`."""
        surprised = [t for t in scope.triggers if t not in reached and all(t in self.runs[other] for other in needed)]
        if not reached and all(map(self.succeeds.get, needed)):
            defect = f"the job {name} never runs: whenever it could, a job that it needs is skipped"
        elif surprised:
            defect = f"on {surprised[0].name}, the job {name} is skipped, because a job before those that it needs is"
        else:
            return
        remedy, guess = "start its `if` with `!cancelled() &&`, or need less", "it may be switched off on purpose"
        loss = Loss("condition-never-true", self.jobs[name]["needs"].heading, defect, remedy, guess=guess)
        scope.wiring.broken(name, Kind.RESOURCE, loss)

    def _run_matrix(self, name: str, scope: Scope) -> None:
        job = self.jobs[name]
        merged: dict[str, Value] = {}
        matrix.check_uploads(scope, job)
        for values in matrix.combinations(scope, job):
            own = scope.having(matrix=values)
            if job["uses"]:
                outputs = self._call(job, own)
            else:
                run = JobRun(own, self.root, job, self.artifacts)
                outputs, self.step_outputs[name] = self._declared(job, run.run()), run.known_outputs()
            if outputs is None:
                return
            merged |= {key: either(merged.get(key, value), value) for key, value in outputs.items()}
        self.outputs[name] = merged

    def _declared(self, job: Node, scope: Scope) -> dict[str, Value]:
        outputs = {}
        for name, node in job["outputs"].mapping.items():
            # Each row of a matrix may give only some of the outputs.
            value = scope.value(node, Use.TESTED if job["strategy"]["matrix"] else Use.HANDED_ON)
            value = value.via(Hop(Stage.CI, node.location, f"given as the job's output {name}"))
            if held := secrets_in(value.text, verbatim=True):
                defect = (
                    f"the output {name} contains the secret {held[0]}, "
                    f"so GitHub drops it and the next job reads an empty text"
                )
                value = value.dropped(
                    Loss(
                        "output-holds-secret",
                        node.location,
                        defect,
                        "pass only the part that is not secret, and put the rest together in the next job",
                    )
                )
            outputs[name.lower()] = value
        return outputs

    def _called(self, job: Node) -> str:
        """A project may call its own workflow by the repository's name, to pin its version."""
        written, project = job["uses"].text, self.scope.site.project
        own = ".github/workflows/" + paths.name(written.partition("@")[0])
        if "@" not in written or own not in project.modes or own == job.location.path or not job["with"]:
            return written.removeprefix("./")
        declared = project.parsed(own, document.parse)["on"]["workflow_call"]["inputs"].mapping
        return own if declared.keys() == job["with"].mapping.keys() else written

    def _check_own_name(self, uses: Node) -> None:
        """A call of this repository by its name, for a workflow that it does not have."""
        project = self.scope.site.project
        own = re.fullmatch(r"([^/]+/[^/]+)/([^@]+)@(?!v?\d)(?![0-9a-f]{40})(.+)", uses.text)
        if not own or own[2] in project.modes:
            return
        if own[1].lower() == project.on_github.lower():
            near = closest(paths.name(own[2]), project.folders[_FOLDER])
            edits = (Substitute(uses.location, paths.name(own[2]), near),) if near else ()
            defect, remedy = f"the project has no {own[2]}", f"write {near}" if near else "name a workflow that it has"
            loss = Loss("file-missing", uses.location, defect, remedy, edits, False, guess=f"{own[3]} may have it")
            self.scope.site.broken(own[2], Kind.FILE, loss)

    def _call(self, job: Node, scope: Scope) -> dict[str, Value] | None:
        path, site = self._called(job), scope.site
        if path not in site.project.modes or self.depth >= limits.INCLUDE_DEPTH:
            self.artifacts.has_unknown = True
            if any(word in path.lower() for word in ("deploy", "publish", "release", "docker")):
                site.pipeline.shipments += 1
            given = [
                (key, scope.value(node, Use.RELIED_ON).text, node.location) for key, node in job["with"].mapping.items()
            ]
            if scope.run.has_files and not scope.is_foreign:
                operands.check(Call(site, Machine(runner.cloned(site)), scope.env, paths.CHECKOUT, job.location), given)
            if job["uses"].text.startswith("./") and path not in site.project.modes:
                others = [name for name in site.project.folders[_FOLDER] if name != paths.name(job.location.path)]
                near, at = closest_file(paths.name(path), others), job["uses"].location
                edits = (
                    (Substitute(at, paths.name(path), near),)
                    if near and not names.are_of_two_places(path, f"{_FOLDER}/{near}")
                    else ()
                )
                remedy = f"write {near}" if near else "add it, or take the job out"
                raise Refused(at, f"it calls {path}, which the project does not have", remedy, edits)
            self._check_own_name(job["uses"])
            reason = (
                "it is not in this project"
                if path not in site.project.modes
                else "workflows call each other too deeply"
            )
            site.not_followed(job["uses"].location, "reusable workflow", reason)
            return None
        site.walk.reached.add(path)
        root = site.project.parsed(path, document.parse)
        declared = root["on"]["workflow_call"]
        if "workflow_call" not in triggers.events(root["on"]):
            is_enough = root["on"].mapping and not job["with"]  # inputs would have to be declared too
            refusal = Refused(
                job["uses"].location,
                f"{path} is not reusable: it has no workflow_call",
                "add workflow_call to its `on`",
                (AddEntry(root.location, ("on",), "workflow_call", "{}"),) if is_enough else (),
            )
            site.refused(refusal)
        else:
            site.refused(*refusals.of_call(job, declared))
        inputs = {name: Value("") for name in triggers.inputs(root["on"])}
        inputs |= {name.lower(): scope.value(node["default"]) for name, node in declared["inputs"].mapping.items()}
        inputs |= {name.lower(): scope.passed(name, node) for name, node in job["with"].mapping.items()}
        granted = next(
            (owner["permissions"] for owner in (job, self.root) if "permissions" in owner), scope.permissions
        )
        if job["uses"].text.startswith("./"):  # a pinned version may ask for less
            token.check_call(scope, granted, job, root)
        fresh = Scope(site, scope.run, scope.triggers, is_foreign=scope.is_foreign, is_called=True, permissions=granted)
        called = _with_inputs(fresh, root, inputs)
        if job["secrets"].text != "inherit" and not any(
            other["environment"] for other in root["jobs"].mapping.values()
        ):
            passed = {
                name: replace(scope, environment=None).value(node) for name, node in job["secrets"].mapping.items()
            }
            called = called.having(secrets=table(passed, _unpassed_secrets(job, declared)))
        return Workflow(called, root, self.artifacts, self.depth + 1).run()

    def _outputs_of(self, visible: list[str], consumer: Node | None) -> Context:
        def context(path: tuple[str, ...], at: Location) -> Value:
            name, key = path[0].lower(), path[-1].lower()
            outputs = self.outputs.get(name)
            if name in self.jobs and path[1:] and path[1].lower() not in ("outputs", "result", "*"):
                edits: tuple[Edit, ...] = ()
                if key in (outputs or ()):
                    edits = (Substitute(at, ".".join(path), f"{path[0]}.outputs.{path[-1]}"),)
                defect, remedy = f"a job has outputs and a result, and no {path[1]}", "name one of those"
                return unknown(key).dropped(Loss("reference-missing", at, defect, remedy, edits))
            if len(path) != 3 or path[1] != "outputs":
                return unknown(".".join(path))
            if name not in self.jobs:
                defect = (
                    f"{path[-1]} is taken from the job {path[0]}, which does not exist (there is: "
                    f"{', '.join(self.jobs)})"
                )
                has_it = any(key in (found or ()) for found in self.outputs.values())
                return unknown(key).dropped(
                    Loss("output-missing", at, defect, "name the job that has this output"), meant=has_it
                )
            if name not in visible and consumer is not None:
                defect = f"{path[-1]} is taken from the job {path[0]}, which this job does not list under needs"
                # One edit for all such jobs, since several could not share a line.
                read = dict.fromkeys([*re.findall(r"needs\.([\w-]+)\.outputs", str(consumer.plain())), path[0]])
                lacking = (other for other in read if other.lower() in self.jobs.keys() - visible)
                edits = handover.needing(consumer, *lacking)
                return unknown(key).dropped(Loss("output-missing", at, defect, f"add {path[0]} to needs", edits, False))
            if outputs is None or key in outputs:
                return unknown(key) if outputs is None else outputs[key]
            return self._undeclared(name, path[-1], at)

        return context

    def _undeclared(self, name: str, key: str, at: Location) -> Value:
        job, defect = self.jobs[name], f"the job {name} does not list {key} under outputs"
        for step, outputs in self.step_outputs.get(name, {}).items():
            if key.lower() in outputs:
                edit = AddEntry(job.heading, ("outputs",), key, f"${{{{ steps.{step}.outputs.{key} }}}}")
                loss = Loss(
                    "output-missing",
                    job.heading,
                    f"a step writes {key}, but {defect}",
                    f"add `{key}: {edit.text}` under outputs",
                    (edit,),
                )
                return outputs[key.lower()].dropped(loss)
        near = closest(key.lower(), self.outputs[name] or ())
        givers = [other for other, outputs in self.outputs.items() if key.lower() in (outputs or ())]
        meant = f"{name}.outputs.{near}" if near else f"{givers[0]}.outputs.{key}" if len(givers) == 1 else ""
        old = f"{name}.outputs.{key}"
        edits = (Substitute(at, old, meant, self.scope.site.project.line(at).find(old)),) if meant else ()
        loss = Loss(
            "output-missing", at, defect, f"did you mean {meant}?" if meant else "declare it there", edits, False
        )
        if near is None and self.outputs[name]:
            loss = loss._replace(guess="its reader may do without it")
        return unknown(key).dropped(loss)


def _unpassed_secrets(job: Node, declared: Node) -> Context:
    def context(path: tuple[str, ...], at: Location) -> Value:
        name, value = path[0], stored("secrets", path[0], at)
        if name.upper() == "GITHUB_TOKEN":
            return value
        defect, remedy = "the reusable workflow is handed no secret, and gets none by itself", "add `secrets: inherit`"
        edits: tuple[Edit, ...] = (AddEntry(job.heading, (), "secrets", "inherit"),)
        if job["secrets"]:
            defect, remedy = f"the secret {name} is not handed to the reusable workflow", "pass it under secrets"
            passing = AddEntry(job.heading, ("secrets",), name, f"${{{{ secrets.{name} }}}}")
            edits = (passing,) if name in declared["secrets"] else ()
        loss = Loss("secret-not-passed", job["uses"].location, defect, remedy, edits, safe=False)
        return value.dropped(loss, meant=name not in declared["secrets"] or declared["secrets"][name]["required"].true)

    return context
