"""What every CI system's job has: a machine, and steps that are shell scripts."""

from __future__ import annotations

from collections.abc import Sequence

from pathway.engine.call import Call, Machine
from pathway.engine.products import Job, Script
from pathway.engine.shell.interpreter import Shell
from pathway.engine.shell.words import pasted
from pathway.engine.walk import Site
from pathway.model import paths
from pathway.model.environment import Environment
from pathway.model.location import Location
from pathway.model.tree import Tree
from pathway.model.value import Value, join, unknown
from pathway.rules import names
from pathway.stages.checkout import Checkout, outside


def new_job(site: Site, name: str, at: Location, tree: Tree) -> Machine:
    return start(site, Job(name, at), tree)


def start(site: Site, job: Job, tree: Tree) -> Machine:
    site.walk.jobs.append(job)
    return Machine(tree, job)


def cloned(site: Site) -> Tree:
    return Tree(Checkout(site.project, clone=site.pipeline.location), outside())


def open_environment(own_prefixes: tuple[str, ...], reason: str) -> Environment:
    """For systems whose settings page can give a job any variable."""

    def lookup(name: str) -> Value:
        if name in ("CI_PROJECT_DIR", "CODEBUILD_SRC_DIR"):
            return Value(paths.CHECKOUT)
        return unknown(name) if name.startswith(own_prefixes) or names.is_a("ambient", name) else unknown(name, reason)

    return Environment({}, lookup)


def run_step(shell: Shell, text: str, start: Location, inlined: Sequence[Value] = ()) -> None:
    """Run one step, and keep its recipe for `verify`."""
    call: Call = shell.call
    machine, cwd, env = call.machine, call.cwd, shell.variables.exported
    machine.reached_outside = machine.built_image = False
    machine.gaps = ()
    shell.start, shell.inlined, shell.exits_on_error = start, inlined, True
    with call.site.surviving_bad_input():
        shell.run(text)
    if machine.job is not None:
        script = join(pasted(text, list(inlined)))
        machine.job.steps.append(Script(start, script, cwd, env, machine.reached_outside, machine.built_image))
