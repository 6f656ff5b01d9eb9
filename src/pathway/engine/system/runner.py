"""What a command needs of a hosted CI runner, and does not get there as it comes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from pathway import rules
from pathway.engine import retired
from pathway.engine.call import Call
from pathway.engine.products import Job
from pathway.engine.walk import Site
from pathway.model import paths
from pathway.model.edit import AddEntry, Edit, InsertLine, Substitute
from pathway.model.gap import Affects, Gap
from pathway.model.layers import Possible
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.tree import Tree

_APT = r"(?:^[ -]*(?:run: +)?|&& |; )(apt(?:-get)? [a-z-]+)"
CHECKOUT_STEP = "uses: actions/checkout@v4"


@dataclass(eq=False)
class HostedJob(Job):
    """A job of GitHub's, which has a say in each command that its runner starts."""

    watch: Callable[[Call], None] = field(kw_only=True)


class BareDisk(Possible):
    """What lies outside the workspace is unknown, but for the places where a new runner has nothing."""

    def __init__(self) -> None:
        super().__init__("/", "it lies outside the project")

    def witness(self, path: str) -> str:
        is_usual = path[1:].partition("/")[0] in rules.load("actions/prerequisites")["runner_folders"].split()
        return self.reason if (is_usual or path == "/") and paths.below("/root/.ssh", path) is None else ""

    def gaps(self, path: str) -> Iterator[Gap]:
        yield Gap(self.witness(path) or "a step may make it unseen", Affects.FILES, bool(self.witness(path)))


def step_before(call: Call, text: str) -> tuple[Edit, ...]:
    return step_before_in(call.site, call.machine.job, text)


def step_before_in(site: Site, job: Job | None, text: str) -> tuple[Edit, ...]:
    """The edit that adds a step of one line before the running one."""
    at = job.step if job else None
    return (InsertLine(at, f"- {text}"),) if at and site.project.line(at).lstrip().startswith("- ") else ()


def checkout_for(site: Site, job: Job | None, tree: Tree, path: str) -> tuple[Edit, ...]:
    """The edit for a file that the project has, where the job has checked nothing out."""
    project, inside = site.project, paths.below(paths.CHECKOUT, path)
    is_checked_out = any(map(tree.has, map(paths.in_checkout, project.folders[""])))
    is_the_projects = inside in project.modes or inside in project.folders
    return step_before_in(site, job, CHECKOUT_STEP) if is_the_projects and not is_checked_out else ()


def start_in(call: Call, folder: str) -> tuple[Edit, ...]:
    """The edit that has the running step work in another folder."""
    job = call.machine.job
    at = job.step if job and job.step_is_script and call.in_workflow and call.cwd == paths.CHECKOUT else None
    return (AddEntry(at, (), "working-directory", paths.shown(folder)),) if at else ()


def check(call: Call) -> None:
    here, name = call.machine.system, call.words[0]
    if isinstance(call.machine.job, HostedJob) and not call.site.in_image:
        call.machine.job.watch(call)
    verb = next((word for word in call.words[1:] if word[:1] != "-"), "")
    if here.reference and f"{name} {verb}" in rules.load("permissions")["root_only"]:
        _need_sudo(call)
    if (
        name not in here.lacks
        or call.through_package_script
        or call.through_tool
        or not call.location.path.startswith(".github/")
    ):
        return
    call.machine.system = replace(here, lacks=here.lacks - {name})  # one step mends every later use
    if name == "docker-compose":
        if re.search(
            r"(?<![\w/.-])docker-compose(\s|$)", call.site.project.line(call.location)
        ):  # `docker compose` is run under this name too
            retired.check(call.site, "runner_program", name, call.location)
    elif not call.may_fail:
        user = call.purpose or "this step"
        defect = f"{user} runs {name}, but {here.reference} does not have it and no earlier step sets it up"
        guess = "the step goes on without its output" if call.status_is_dropped else ""
        if name in rules.load("actions/prerequisites")["dropped"]["programs"]:
            guess = "older runners had it, and a later one may again"
        step = rules.load("actions/prerequisites")["set_up_by"].get(name)
        if not step or (call.machine.job and call.machine.job.unfollowed_actions):
            guess = guess or "another step may bring it along"
        edits, remedy = step_before(call, step) if step else (), f"set {name} up in a step before this one"
        loss = Loss("program-missing", call.location, defect, remedy, edits, safe=False, guess=guess)
        call.site.broken(name, Kind.PROGRAM, loss, fatal=True)


def _need_sudo(call: Call) -> None:
    if not call.elevated and not call.may_fail and call.program.startswith("apt"):
        found = re.finditer(_APT, re.split("[\"']", call.site.project.line(call.location))[0])
        edits = tuple(Substitute(call.location, each[1], f"sudo {each[1]}", each.start(1)) for each in found)
        command = f"{call.program} {call.words[1]}"
        edits = edits or (Substitute(call.location, command, f"sudo {command}"),)
        defect = f"{call.program} needs root, and a runner's steps do not run as root"
        loss = Loss("not-permitted", call.location, defect, "put sudo in front", edits)
        call.site.broken(call.program, Kind.PROGRAM, loss, fatal=True)
