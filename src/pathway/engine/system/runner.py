"""What a command needs of a hosted CI runner, and does not get there as it comes."""

from __future__ import annotations

import re
from dataclasses import replace

from pathway import rules
from pathway.engine import retired
from pathway.engine.call import Call
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.need import Kind
from pathway.model.trail import Loss


def check(call: Call) -> None:
    here, name = call.machine.system, call.words[0]
    if name == "git" and here.reference:
        _need_repository(call)
    elif name == "gh" and here.reference:
        _need_token(call)
    elif here.reference and " ".join(call.words[:2]) in rules.load("permissions")["root_only"]:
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
        loss = Loss("program-missing", call.location, defect, f"set {name} up in a step before this one", guess=guess)
        call.site.broken(name, Kind.PROGRAM, loss, fatal=True)


def _need_repository(call: Call) -> None:
    verb = "".join(call.words[1:2])
    is_bare = call.cwd == paths.CHECKOUT and not call.tree.names(call.cwd) and not call.tree.expect(f"{call.cwd}/.git")
    if verb not in rules.load("commands")["need_a_repository"] or not is_bare or call.may_fail or call.output_is_taken:
        return
    if not re.search("git (init|clone)|gh repo clone", call.site.project.text(call.location.path)):
        defect = f"git {verb} needs a repository, and this job has not checked one out"
        loss = Loss("not-fetched", call.location, defect, "add actions/checkout before this step")
        call.site.broken("git", Kind.RESOURCE, loss, fatal=True)


def _need_token(call: Call) -> None:
    is_set = any(not call.env.get(name).lost for name in ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN"))
    is_local = call.words[1:2] in (["--version"], ["auth"], ["config"], [])
    if (
        not is_set
        and not is_local
        and not call.may_fail
        and "gh auth" not in call.site.project.text(call.location.path)
    ):
        remedy = "add `GH_TOKEN: ${{ github.token }}` to the step's env"
        loss = Loss("ci-variable-missing", call.location, "gh refuses to run in a workflow without GH_TOKEN", remedy)
        call.site.broken("GH_TOKEN", Kind.RESOURCE, loss, fatal=True)


def _need_sudo(call: Call) -> None:
    if not call.elevated and not call.may_fail and call.program.startswith("apt"):
        edit = Substitute(call.location, f"{call.program} {call.words[1]}", f"sudo {call.program} {call.words[1]}")
        defect = f"{call.program} needs root, and a runner's steps do not run as root"
        loss = Loss("not-permitted", call.location, defect, "put sudo in front", (edit,))
        call.site.broken(call.program, Kind.PROGRAM, loss, fatal=True)
