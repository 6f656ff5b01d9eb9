"""One job: its steps in order, and what each leaves for the next."""

from __future__ import annotations

import json
import re
from dataclasses import replace

from pathway import rules
from pathway.engine import files, retired
from pathway.engine.call import Call
from pathway.engine.shell.interpreter import Shell
from pathway.engine.system.runner import BareDisk, HostedJob
from pathway.engine.walk import Site
from pathway.formats import document
from pathway.formats.document import Node
from pathway.formats.expression import Reference
from pathway.model import limits, paths
from pathway.model.edit import AddEntry, Substitute
from pathway.model.environment import Environment
from pathway.model.file import FOLDER
from pathway.model.gap import NOT_LINUX
from pathway.model.layers import Possible, Put, Removed
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss, losses
from pathway.model.tree import Tree
from pathway.model.value import Value, absent, either, is_known, unknown
from pathway.rules import names
from pathway.rules.actions import action as known_action
from pathway.stages.checkout import outside
from pathway.stages.ci import runner
from pathway.stages.ci.github import (
    actions,
    clone,
    image_action,
    pitfalls,
    prerequisites,
    programs,
    rehearsal,
    runner_files,
    scripts,
    spelling,
    token,
    toolchains,
    workspace,
)
from pathway.stages.ci.github.scope import Context, Scope, Use, no_such, table, undeclared_input
from pathway.stages.ci.github.state import Artifacts, JobState

_SYSTEMS = {"windows": "Windows", "macos": "macOS", "ubuntu": "Linux"}
_SKIPPED: dict[str, Value] = {}  # the outputs of a step that a trigger keeps out


def _step_outputs(site: Site, steps: Node, outputs: dict[str, dict[str, Value] | None]) -> Context:
    declared = {step["id"].text: step["run"].text for step in steps if step["id"]}

    def context(path: tuple[str, ...], at: Location) -> Value:
        step, name = path[0], path[-1]
        if step.lower() not in outputs:
            is_later = step.lower() in map(str.lower, declared)
            defect = f"the step {step} has not run yet" if is_later else f"no step of this job has the id {step}"
            # A script that spells its outputs, and not this one, was not meant.
            likely = [
                key
                for key, text in declared.items()
                if "OUTPUT" not in text.upper() or f"{name}=" in text or f"={name}:" in text
            ]
            missing = no_such("steps", step, likely, at, f"{defect}, so {name} is empty here")
            givers = [key for key in declared if name.lower() in (outputs.get(key.lower()) or ())]
            if len(givers) == 1 and not losses(missing.trail)[0].edits:
                edit, remedy = Substitute(at, f"steps.{step}", f"steps.{givers[0]}"), f"did you mean {givers[0]}?"
                return unknown(step).dropped(losses(missing.trail)[0]._replace(remedy=remedy, edits=(edit,)))
            writers = [each for each in steps if re.search(rf"\b{re.escape(name)}(=.*OUTPUT|::)", each["run"].text)]
            if len(writers) == 1 and not writers[0]["id"] and not is_later:
                edits, remedy = (
                    (AddEntry(writers[0].location, (), "id", step),),
                    "give that id to the step that writes it",
                )
                return unknown(step).dropped(losses(missing.trail)[0]._replace(remedy=remedy, edits=edits))
            return missing
        known = outputs[step.lower()]
        if known is _SKIPPED and path[1:2] == ("outputs",):
            return Value("")
        if len(path) == 3 and path[1] == "output":
            return no_such(step, "output", ["outputs"], at, f"a step has outputs, not output, so {name} is empty here")
        if len(path) == 2 and name not in ("outputs", "outcome", "conclusion", "*"):
            edit, defect = (
                Substitute(at, f"{step}.{name}", f"{step}.outputs.{name}"),
                f"a step has no {name} of its own",
            )
            return unknown(name).dropped(Loss("reference-missing", at, defect, f"write steps.{edit.new}", (edit,)))
        name = path[2] if path[2:] else name
        if (
            known is None
            and path[1:2] == ("outputs",)
            and path[2:]
            and _writes_none(declared.get(step, ""))
            and spelling.is_only_read(site.project, name)
        ):
            defect, guess = f"nothing in the project writes the output {name}", "a program that the step runs may"
            loss = Loss("output-missing", at, defect, "write it to GITHUB_OUTPUT in that step", guess=guess)
            site.broken(name, Kind.RESOURCE, loss)
        if len(path) < 3 or path[1] != "outputs" or known is None or (path[3:] and name.lower() in known):
            return unknown("steps." + ".".join(path))
        if name.lower() in known:
            return known[name.lower()]
        missing = no_such("outputs", name, known, at, f"the step {step} gives no output named {name}")
        loss = losses(missing.trail)[0]._replace(rule="output-missing")
        if re.search(rf"\b{re.escape(name)}=.*GITHUB_ENV", declared.get(step, "")):
            edit = Substitute(at, f"steps.{step}.outputs.{name}", f"env.{name}")
            loss = loss._replace(remedy=f"write env.{name}", edits=(edit,))
        return missing._replace(trail=(loss,))

    return context


def _writes_none(script: str) -> bool:
    return bool(script) and "output" not in script.lower()


def _runs_on_every_system(step: Node, holds: bool | None) -> bool:
    return bool(holds or not re.search(r"\b(env|runner|matrix)\.", step["if"].text))


class JobRun(JobState):
    def __init__(self, scope: Scope, workflow: Node, job: Node, artifacts: Artifacts) -> None:
        self.workflow, self.job, self.artifacts, self.clones = workflow, job, artifacts, {}
        self.text = json.dumps([[step[key].text for key in ("uses", "run")] for step in job["steps"]])
        self.defaults = document.overlay(workflow["defaults"], job["defaults"])["run"]
        machines = " ".join(scope.text(node) for node in job["runs-on"]).lower()
        if job["runs-on"].text and (lost := losses(scope.value(job["runs-on"]).trail)):
            scope.site.broken("runs-on", Kind.RESOURCE, lost[0], fatal=True)
        self.is_windows, self._label = "windows" in machines, machines
        self.site = scope.site.unless("this job is allowed to fail", job["continue-on-error"].true)
        self.site = self.site.unless(NOT_LINUX, self.is_windows or "macos" in machines)
        self.hosted = HostedJob(job.key.text if job.key else "", job.heading, shares_shell=False, watch=self._watch)
        system = toolchains.of_runner(self.site.project, "" if job["container"] else machines, job["runs-on"].location)
        disk = BareDisk() if system.reference else outside()
        tree = Tree(Put(paths.CHECKOUT, FOLDER), Removed(paths.CHECKOUT), disk)
        self.machine = runner.start(self.site, self.hosted, tree)
        self.step, self.in_step = job, scope
        settings = json.dumps([job.plain(), workflow["env"].plain(), workflow["permissions"].plain()])
        self._has_secret = bool(re.search(r"(?i)secret|token|passw|write-all|\./\.github/", settings))
        self._missing_folders: set[str] = set()
        self.worked_in = set()
        self.machine.system, self.hosted.architecture = system, system.architecture
        if self.machine.system.reference and not scope.is_foreign:
            self.hosted.logins = set()
            if "KUBECONFIG" not in workflow["env"] and "KUBECONFIG" not in job["env"]:
                self.hosted.lacks = {"builder", "cluster"}
        env = Environment(
            {name: Value(path) for name, path in (runner_files.PATHS | {"GITHUB_WORKSPACE": paths.CHECKOUT}).items()},
            self._unset,
        )
        self.leftovers = Possible(paths.CHECKOUT, "the runner's own machine may have it")
        if "self-hosted" in machines or job["container"]:
            env = env.doubted("the runner's own machine or container may set it")
            self.machine.add(self.leftovers)
        if scope.run.is_rehearsal:
            env = env.doubted("a script of the project's may set it")
        self.outputs = {}
        retired.check(scope.wiring, "runner", machines, job["runs-on"].location)
        spelling.check_runner(scope.wiring, machines, job["runs-on"])
        if kind := next((name for word, name in _SYSTEMS.items() if word in machines), ""):
            scope = scope.having(runner=table({"os": kind}, lambda path, _: unknown("runner." + ".".join(path))))
        granted = next((owner["permissions"] for owner in (job, workflow) if "permissions" in owner), scope.permissions)
        scope = replace(scope, permissions=granted, is_hosted=bool(self.machine.system.reference))
        environment = scope.text(job["environment"]["name"] or job["environment"])
        self.scope = (
            replace(scope, site=self.site, env=env, environment=environment)
            .with_env(workflow["env"])
            .with_env(job["env"])
        )
        self.scope.value(job["container"]["image"], Use.HANDED_ON)

    def _watch(self, call: Call) -> None:
        clone.check_command(self, self.in_step, call)
        token.check_command(self, self.in_step, call)
        toolchains.check_command(self, call)
        workspace.check_command(self, call)
        scripts.check_command(call)
        programs.check(self, call)
        pitfalls.check(self, call, " ".join(call.words))
        image_action.check_command(self.in_step, call)

    def _unset(self, name: str) -> Value:
        if name in rules.load("actions/events")["variables"]:
            field = Reference(("github", name.removeprefix("GITHUB_").lower()))
            # A script may well test a variable that no trigger of this workflow fills.
            return replace(self.in_step, is_called=True).evaluate(
                field, self.step.location, Use.TESTED, is_compared=True
            )
        is_mistyped = name.startswith("GITHUB_") and name != name.upper()
        if names.is_a("ambient", name) or (names.is_a("set_by_github", name) and not is_mistyped):
            return unknown(name)
        source = f"${{{{ {'secrets' if names.is_secret(name) else 'vars'}.{name} }}}}"
        remedy = f"add `{name}: {source}` to the step's env, and set it in the repository's settings"
        edit = AddEntry(self.step.location, ("env",), name, source)
        edits = () if names.is_secret(name) and names.is_a("browser", name) else (edit,)
        return absent(
            Loss("ci-variable-missing", self.step.location, f"nothing sets {name} for this step", remedy, edits, False)
        )

    def known_outputs(self) -> dict[str, dict[str, Value]]:
        return {step: outputs for step, outputs in self.outputs.items() if outputs}

    def run(self) -> Scope:
        return self._run_steps(self.job["steps"], self.scope, self.outputs, 0)

    def _run_steps(self, steps: Node, scope: Scope, outputs: dict[str, dict[str, Value] | None], depth: int) -> Scope:
        scope = scope.having(steps=_step_outputs(scope.wiring, steps, outputs))
        for step in steps:
            self.step, before = step, self.machine.tree
            inner = replace(scope, env=scope.env if depth else self.scope.env, may_export=self.scope.may_export)
            inner.site = inner.site.unless("this step is allowed to fail", step["continue-on-error"])
            inner.site = inner.site.unless("this step runs only if some files exist", "hashFiles(" in step["if"].text)
            inner, written = inner.with_env(step["env"]), None
            with rehearsal.guarded(inner, step["if"]) as (inner, holds), inner.site.surviving_bad_input():
                self.in_step, self.hosted.step, self.hosted.step_is_script = inner, step.location, "run" in step
                scope.run.skips_a_script |= bool(step["run"]) and inner.triggers != scope.triggers
                images = len(self.site.walk.images)
                if holds is not False:
                    prerequisites.before_step(
                        self.machine,
                        step,
                        is_known_action=known_action(step["uses"].text) is not None,
                        has_secret=self._has_secret or bool(depth),
                    )
                    if _runs_on_every_system(step, holds):
                        scripts.check_system(self, inner, self._label)
                    written = (
                        self._use(step, inner, depth) if step["uses"] else self._run_script(step, inner, depth, holds)
                    )
                    workspace.check_images(self, inner, self.site.walk.images[images:])
                elif scope.run.is_rehearsal:
                    written = _SKIPPED
                elif "GITHUB_ENV" in step["run"].text and self.site.gap == NOT_LINUX:
                    self.scope.may_export = f"the step at {step.location}, on another system,"
                elif "login" in step["uses"].text + step["run"].text:
                    self.hosted.logins = None  # the push may be skipped too, for a reason that is not known
            outputs[step["id"].text.lower()] = written
            scope = replace(scope, env=self.scope.env.set(scope.env.variables) if depth else self.scope.env)
            if holds is None:
                # A later step may run in just the cases in which this one does not.
                added = self.machine.tree.added_since(before.height)
                self.machine.tree = self.machine.tree.without([x for x in added if isinstance(x, Removed)])
        return replace(scope, may_export=self.scope.may_export)

    def _use(self, step: Node, scope: Scope, depth: int) -> dict[str, Value] | None:
        folder = paths.resolve("/", step["uses"].text)[1:]
        path = next(
            (
                p
                for name in ("action.yml", "action.yaml")
                if (p := paths.child(folder, name)) in self.site.project.modes
            ),
            None,
        )
        action = self.site.project.parsed(path, document.parse) if path and step["uses"].text.startswith(".") else None
        if action is None and step["uses"].text.startswith("./") and not scope.is_foreign:
            files.require(self.call(scope, step["uses"].location), step["uses"].text, "used as an action")
        if action is not None and depth >= limits.INCLUDE_DEPTH:
            reason = f"composite actions nest deeper than the limit of {limits.INCLUDE_DEPTH}"
            scope.site.not_followed(step["uses"].location, step["uses"].text, reason)
        if action is None or action["runs"]["using"].text != "composite" or depth >= limits.INCLUDE_DEPTH:
            return actions.use(self, step, scope)
        inputs = {name: scope.value(node["default"]) for name, node in action["inputs"].mapping.items()}
        inputs |= {name: scope.passed(name, node) for name, node in step["with"].mapping.items()}
        home = Value(paths.child(paths.CHECKOUT, folder))
        self.text += self.site.project.text(path or "")
        inner = replace(scope, is_called=True, flags=frozenset()).having(
            inputs=table(inputs, undeclared_input(inputs)),
            github=table({"action_path": home}, lambda path, _: unknown("github." + ".".join(path))),
        )
        inner = self._run_steps(
            action["runs"]["steps"], replace(inner, env=inner.env.set({"GITHUB_ACTION_PATH": home})), {}, depth + 1
        )
        return {name.lower(): inner.value(node["value"]) for name, node in action["outputs"].mapping.items()}

    def _run_script(self, step: Node, scope: Scope, depth: int, holds: bool | None) -> dict[str, Value] | None:
        defaults = self.defaults if not depth else Node(None, step.location)
        folder = self._working_folder(scope, step["working-directory"] or defaults["working-directory"])
        call = self.call(scope, step["run"].location, folder)
        language = (step["shell"] or defaults["shell"]).text or ("pwsh" if self.is_windows else "bash")
        text, inlined = scope.script(step["run"])
        self.worked_in.add(call.cwd)
        if language in ("pwsh", "powershell") and _runs_on_every_system(step, holds):
            scripts.check_powershell(self, scope, step)
        if not language.startswith(("bash", "sh")):
            call.site.step(step.location, language.split()[0], "it is not a POSIX shell script")
            call.may_write("the step", text)
            self.scope.may_export = f"the step at {step.location}"
            if "GITHUB_ENV" in text.upper():
                self.doubt_variables(f"the step at {step.location} may set it")
            return None
        for path in runner_files.PATHS.values():
            if self.machine.tree.find(path):
                self.machine.add(Removed(path))
        shell, first_step = Shell(call), len(self.site.walk.steps)
        runner.run_step(shell, text, step["run"].text_start, inlined)
        ran = self.site.walk.steps[first_step:]
        rehearsal.check_shell_tests(scope, step["run"], text, {own.location for own in ran})
        ghosts = {
            name: value.dropped(runner_files.not_written(self.site.project, step["run"], name, at))
            for name, (value, at) in shell.variables.left_behind().items()
        }
        exported = runner_files.written(call, "GITHUB_ENV", text, scope.run.choices)
        for name, value in exported.items() if not holds else ():
            # The step may be skipped, and the variable then keeps what it had.
            exported[name] = value if (earlier := self.scope.env.get(name)).lost else either(earlier, value)
        scripts.check_step(self, scope, shell, text, exported)
        if self.machine.job:
            self.machine.job.handovers.update(value.trail[-1] for name, value in exported.items() if name)
        self.scope.env = self.scope.env.offer(ghosts).set({name: value for name, value in exported.items() if name})
        if "" in exported or "::set-env" in text:
            self.doubt_variables(f"the step at {step.location} sets variables whose names are not known")
        unfollowed = next((own.name for own in ran if own.gap), "")
        runs_own_code = re.search(rules.load("commands")["scripted"], text)
        if unfollowed and (
            runs_own_code or "GITHUB_ENV" in text or any(own.location.path != step.location.path for own in ran)
        ):
            self.scope.may_export = f"{unfollowed} at {step.location}"
        outputs = runner_files.written(call, "GITHUB_OUTPUT", text, scope.run.choices)
        is_open = "" in outputs or shell.was_garbled or (not outputs and (unfollowed or runs_own_code))
        # What a branch writes that these triggers do not take is no mistake in the output's name.
        if is_open or re.search(r"(?i)github[._](ref|event|head_ref|base_ref)|inputs\.", json.dumps(step.plain())):
            spelt = runner_files.names_spelt(text)
            outputs = {name: unknown(name) for name in spelt} | outputs
            is_open = is_open and not (spelt and runner_files.spells_every_name(text) and not runs_own_code)
        return None if is_open else {name.lower(): value for name, value in outputs.items() if name}

    def _working_folder(self, scope: Scope, node: Node) -> str:
        """Where the one that is named does not exist, the step is judged in the likeliest other."""
        call, written = self.call(scope, node.location), scope.text(node) or "."
        path = call.path(written)
        files.read_known_folder(call.running(["cd"]), written)
        if not is_known(path) or call.tree.has(path) or paths.below(paths.CHECKOUT, path) is None:
            return written
        if (file := call.tree.find(path)) and file.doubt:
            return paths.CHECKOUT if path in self._missing_folders else written
        found = files.require(call, written, "the step's working directory")
        self._missing_folders |= set() if found else {path}
        return found.path if found else paths.CHECKOUT
