"""GitLab CI."""

from __future__ import annotations

import re
from dataclasses import replace
from fnmatch import fnmatchcase

from pathway import rules
from pathway.engine import envfile, programs
from pathway.engine.call import Call, Machine
from pathway.engine.expansion import expand
from pathway.engine.outside import DEFAULT_BRANCH, OTHER_REFS, Keeper, Kept
from pathway.engine.shell.interpreter import Shell
from pathway.engine.walk import Site, Walk
from pathway.formats import document, gitlab_rules
from pathway.formats.document import Node, overlay
from pathway.formats.dotenv import Dialect
from pathway.formats.interpolation import compose_word
from pathway.model import limits, paths
from pathway.model.environment import Environment
from pathway.model.errors import InputError
from pathway.model.layers import Copied, Dropped, Possible, Unknown
from pathway.model.location import Location
from pathway.model.need import Artifact, Demand, Kind
from pathway.model.paths import in_checkout
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import Value, hole, is_known, unknown
from pathway.project.survey import Survey
from pathway.stages.ci import runner

_NOT_JOBS = (
    "stages",
    "variables",
    "include",
    "default",
    "workflow",
    "image",
    "services",
    "cache",
    "before_script",
    "after_script",
    "spec",
)
_ON_BRANCH = re.compile(r"""\$CI_COMMIT_(?:BRANCH|REF_NAME)\s*==\s*(?:["']([^"']+)["']|\$CI_DEFAULT_BRANCH\b)""")
# In `only`, these stand for a kind of pipeline, and not for a branch.
_SOURCES = (
    "api branches chat external external_pull_requests merge_requests pipelines pushes schedules tags triggers web"
)


def find(survey: Survey) -> list[str]:
    project = survey.project
    return [path for path in (".gitlab-ci.yml",) if path in project.modes]


def walk(walk: Walk, path: str) -> None:
    site = walk.begin(path, Location(path), in_ci=True)
    with site.surviving_bad_input():
        GitLab(site, path).run()


class GitLab:
    def __init__(self, site: Site, path: str) -> None:
        self.site = site
        self.included: set[str] = set()
        self.has_remote_parts = False
        self.root = self._read(path, 0)
        self.finished: dict[str, tuple[Node, Machine, Environment]] = {}
        self._resolved: dict[str, Node] = {}

    def _read(self, path: str, depth: int) -> Node:
        self.included.add(path)
        own = (self.site.project.parsed(path, document.parse_all) or [Node(None, Location(path))])[-1]
        if depth > limits.INCLUDE_DEPTH:
            raise InputError(own.location, f"includes nest deeper than the limit of {limits.INCLUDE_DEPTH}")
        merged = Node(None, own.location)
        for entry in own["include"]:
            pattern = (entry["local"] or entry).text.lstrip("/")
            local = (
                [file for file in self.site.project.modes if fnmatchcase(file, pattern)]
                if "*" in pattern
                else [pattern]
            )
            if not pattern or not set(local) <= self.site.project.modes.keys():
                self.has_remote_parts = True
                self.site.not_followed(entry.location, "include", "what it includes is not in this project")
                continue
            for file in local:
                merged = merged if file in self.included else overlay(merged, self._read(file, depth + 1))
        return overlay(merged, own)

    def _job(self, name: str, depth: int = 0) -> Node:
        own = self.root[name]
        if depth > limits.INCLUDE_DEPTH:
            raise InputError(
                own.location, f"extends forms a circle, or nests deeper than the limit of {limits.INCLUDE_DEPTH}"
            )
        if name not in self._resolved:
            merged = Node(None, own.location)
            for parent in own["extends"].texts:
                merged = overlay(merged, self._job(parent, depth + 1))
            self._resolved[name] = own.holding(overlay(merged, own).value)
        return self._resolved[name]

    def _followed(self, node: Node) -> Node:
        if node.tag != "!reference":
            return node
        name, *keys = node.texts or [""]
        node = self._job(name)
        for key in keys:
            node = node[key]
        return node

    def _lines(self, node: Node, budget: list[int], depth: int = 0) -> list[Node]:
        budget[0] -= 1
        if depth > limits.INCLUDE_DEPTH or budget[0] < 0:
            raise InputError(
                node.location, f"!reference forms a circle, or nests deeper than the limit of {limits.INCLUDE_DEPTH}"
            )
        node = self._followed(node)
        return (
            [line for item in node for line in self._lines(item, budget, depth + 1)]
            if isinstance(node.value, list)
            else [node]
        )

    def run(self) -> None:
        stages = [".pre", *(self.root["stages"].texts or ["build", "test", "deploy"]), ".post"]
        jobs = {
            name: self._job(name) for name in self.root.mapping if name not in _NOT_JOBS and not name.startswith(".")
        }
        order = {
            name: stages.index(stage) if (stage := job["stage"].text or "test") in stages else len(stages)
            for name, job in jobs.items()
        }
        for name in sorted(jobs, key=lambda name: (order[name], "needs" in jobs[name])):
            job = jobs[name]
            named = job["dependencies"] if "dependencies" in job else job["needs"]
            earlier = (
                [item["job"].text or item.text for item in named]
                if named
                else [n for n in self.finished if order[n] < order[name]]
            )
            if job["script"]:
                self._run_job(name, job, earlier)

    def _variables(self, env: Environment, node: Node) -> Environment:
        for name, written in self._followed(node).mapping.items():
            entry = self._followed(written["value"] or written)
            value = expand(compose_word(entry.text), env.get)
            env = env.set(
                {name: value.via(Hop(Stage.CI if value.trail else Stage.ORIGIN, entry.location, f"set as {name}"))}
            )
        return env

    def _run_job(self, name: str, job: Node, earlier: list[str]) -> None:
        machine = runner.new_job(self.site, name, job.heading, runner.cloned(self.site))
        env = runner.open_environment(("CI_", "GITLAB_"), "it may be one of the project's CI/CD variables")
        starts = self._starts(job)
        unset = set.intersection(*map(set, starts)) if starts else set()
        env = env.set({name: Value("") for name in unset if not any(start[name] for start in starts)})
        env = self._variables(self._variables(env, self.root["variables"]), job["variables"])
        chosen = [key for rule in (*job["rules"], *self.root["workflow"]["rules"]) for key in rule["variables"].mapping]
        env = env.set(
            {key: unknown(key) for key in (*chosen, *(k for row in job["parallel"]["matrix"] for k in row.mapping))}
        )
        if self.has_remote_parts or any(other not in self.finished for other in earlier):
            machine.add(Possible(paths.CHECKOUT, "a job that is not in this project may hand it on"))
        for cached in (
            text
            for owner in (job, self.root, self.root["default"])
            for cache in owner["cache"]
            for text in cache["paths"].texts
        ):
            machine.add(Possible(in_checkout(cached.partition("*")[0].partition("$")[0]), "a cache may hold it"))
        for other in (other for other in earlier if other in self.finished):
            env = self._receive(machine, env, other)
        site = self.site.unless("this job is allowed to fail", job["allow_failure"].true)
        site = site.unless("it extends a job from elsewhere", any(p not in self.root for p in job["extends"].texts))
        shell, first_need = Shell(Call(site, machine, env, paths.CHECKOUT, job.heading)), len(site.walk.needs)
        shipments = site.pipeline.shipments
        before = (
            job["before_script"]
            if "before_script" in job
            else self.root["default"]["before_script"] or self.root["before_script"]
        )
        for line in (*self._lines(before, [10_000]), *self._lines(job["script"], [10_000])):
            if line.text:
                runner.run_step(shell, line.text.replace("$[[", "$[ ["), line.text_start)
        if name == "pages" or job["pages"]:
            programs.publish(shell.call, "Pages deploy")
        if site.pipeline.shipments > shipments:
            if not starts:
                defect = f"this is never true: no kind of pipeline passes the rules of {name}"
                loss = Loss("condition-never-true", job["rules"].heading, defect, "test what such a pipeline has")
                site.broken(name, Kind.RESOURCE, loss._replace(guess="it may be switched off on purpose"))
            self._note_kept(
                site.unless("a part from elsewhere may set it", self.has_remote_parts), job, env, first_need
            )
        self.finished[name] = (job, machine, shell.variables.exported)

    def _starts(self, job: Node) -> list[dict[str, str]]:
        """The kinds of pipeline in which the job may run, each as its predefined variables."""

        def passes(node: Node, start: dict[str, str]) -> bool:
            def lookup(name: str) -> str | None:
                return hole(name) if start.get(name, "*") == "*" else start[name] or None

            for rule in self._lines(node, [10_000]):
                holds = gitlab_rules.holds(rule["if"].text, lookup) if rule["if"] else True
                if rule["when"].text != "never" and holds is not False:
                    return True
                if holds and not (rule["changes"] or rule["exists"]):
                    return not rule["if"] and len(list(node)) == 1  # a job that is plainly switched off
            return False

        starts = rules.load("actions/events")["gitlab"].values()
        return [
            start for start in starts if passes(self.root["workflow"]["rules"], start) and passes(job["rules"], start)
        ]

    def _note_kept(self, site: Site, job: Node, env: Environment, first_need: int) -> None:
        """The settings that a shipping job's script spells out, and those that a program which it runs requires."""
        environment = job["environment"]["name"] or job["environment"]
        scope, user = (
            expand(compose_word(environment.text), env.get).text,
            replace(site, artifact=Artifact(shipped=True)),
        )
        lines = [*job["variables"].mapping.values(), *self._lines(job["script"], [10_000])]
        script = "\n".join(line.text for line in lines)
        uses = [(name, line.location) for line in lines for name in re.findall(r"\$\{?([A-Z_][A-Z0-9_]*)", line.text)]
        needs = site.walk.needs[first_need:]
        uses += [(need.subject, need.location) for need in needs if need.doubt and need.demand is Demand.REQUIRED]
        for name, at in uses:
            if env.get(name).text == hole(name) and env.get(name).doubt:
                is_guarded = bool(re.search(rf"\b{name}(=|:?-)|(\[ .*|for |read .*){name}\b", script))
                kept = Kept(Keeper.GITLAB_VARIABLE, name, at, user, scope, "", (name,), is_guarded, self._branches(job))
                site.walk.kept.append(kept)

    def _branches(self, job: Node) -> tuple[str, ...]:
        """Those to which the job, or else the whole pipeline, is limited."""
        if only := (job["only"]["refs"] or job["only"]).texts:
            names = (ref.partition("@")[0] for ref in only)
            own = [OTHER_REFS if name in _SOURCES.split() or name[:1] in ("/", "") else name for name in names]
        else:
            own = self._ruled(job["rules"])
        return tuple(dict.fromkeys(self._ruled(self.root["workflow"]["rules"]) if set(own) == {OTHER_REFS} else own))

    def _ruled(self, rules: Node) -> list[str]:
        running = (rule for rule in self._lines(rules, [10_000]) if rule["when"].text != "never")
        found = (_ON_BRANCH.search(part) for rule in running for part in rule["if"].text.split("||"))
        return [match[1] or DEFAULT_BRANCH if match else OTHER_REFS for match in found] or [OTHER_REFS]

    def _receive(self, machine: Machine, env: Environment, name: str) -> Environment:
        job, theirs, their_env = self.finished[name]
        artifacts = job["artifacts"]
        defect = f"the job {name} makes it, but does not list it under artifacts"
        machine.add(
            Dropped(
                theirs.tree,
                Loss(
                    "artifact-missing",
                    artifacts.heading if artifacts else job.heading,
                    defect,
                    "add it to artifacts: paths",
                ),
            )
        )
        for pattern in (expand(compose_word(text), their_env.get).text for text in artifacts["paths"].texts):
            path = in_checkout(pattern.partition("*")[0].rpartition("/")[0] if "*" in pattern else pattern)
            hop = Hop(Stage.CI, artifacts.heading, f"kept as an artifact of {name}")
            machine.add(
                Copied(theirs.tree, path, path, hop) if is_known(path) else Unknown("/", "an artifact may hold it")
            )
        if artifacts["untracked"].true:
            machine.add(Copied(theirs.tree, paths.CHECKOUT, paths.CHECKOUT, None))
        if machine.job and theirs.job and artifacts:
            machine.job.made |= theirs.job.made
        reports = map(in_checkout, artifacts["reports"]["dotenv"].texts)
        for report in envfile.load(self.site.project, theirs.tree, reports, Dialect.DOCKER, lambda _: Value("")):
            env = env.set(
                {
                    key: value.via(Hop(Stage.CI, artifacts.heading, "handed on in a dotenv report"))
                    for key, value in report.values.items()
                }
            )
        return env
