"""The two rungs that need no Docker: the build command by itself, and a CI job's own steps."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import IO

from pathway import rules
from pathway.engine.products import Bundle, Job, Script
from pathway.formats import dotenv
from pathway.model import paths
from pathway.model.environment import Environment
from pathway.model.tree import Tree
from pathway.rules import names
from pathway.stages.checkout import Checkout, workstation
from pathway.verify.clean_copy import copy_history, materialise, place
from pathway.verify.observation import BuildFailed, Expectations, Observation, is_shipped_file, of_step, search
from pathway.verify.session import Session


@cache
def _rust_toolchain() -> list[str]:
    """rustup finds none in an empty home folder, and must not be given the real one to install into."""
    if not shutil.which("rustup"):
        return []
    cargo = subprocess.run(["rustup", "which", "cargo"], cwd="/", capture_output=True, text=True, check=False)
    return [] if cargo.returncode else [os.path.dirname(cargo.stdout.strip())]


def bare_environment(scratch: Path) -> dict[str, str]:
    """No credentials and no home folder, so that a step which the dry run misjudged still cannot deploy."""
    home, tools = scratch / "home", rules.load("verify")
    home.mkdir(exist_ok=True)
    borrowed = {name: str(Path.home() / path) for name, path in tools["from_the_real_home"].items()}
    kept = {name: text for name, text in os.environ.items() if names.is_a("kept_for_steps", name.upper())}
    fenced = dict.fromkeys(tools["to_the_empty_home"], str(home)) | {
        "DOCKER_HOST": f"unix://{home}/none.sock",
        "AWS_EC2_METADATA_DISABLED": "true",
        "HOME": str(home),
        "CI": "true",
        "PATH": os.pathsep.join([str(home / "bin"), *_rust_toolchain(), kept.get("PATH", "")]),
    }
    return borrowed | kept | fenced


def _localised(text: str, scratch: Path) -> str:
    return text.replace(paths.CHECKOUT, str(place(scratch, paths.CHECKOUT))).replace("/runner/", f"{scratch}/")


def _own_variables(session: Session, env: Environment) -> dict[str, str]:
    wanted = {name: value for name, value in env.variables.items() if not names.is_a("never_given_to_steps", name)}
    return {name: _localised(text, session.scratch) for name, text in session.markers.variables(wanted).items()}


def build_bundle(session: Session, bundle: Bundle) -> Iterator[Observation]:
    project, invocation = session.audit.project, bundle.invocation
    if invocation is None:
        return
    tree, cwd, install, folder, program_folders = invocation.installation(workstation(project))
    materialise(project, tree, paths.CHECKOUT, session.scratch, session.markers)
    env = bare_environment(session.scratch)
    session.runner.run(install, install.split(), place(session.scratch, folder), env)
    tools = [str(place(session.scratch, path)) for path in program_folders]
    env |= _own_variables(session, bundle.env) | {"PATH": os.pathsep.join([*tools, env["PATH"]])}
    words = [
        paths.name(invocation.words[0].text),
        *(session.markers.fill("", word.text) for word in invocation.words[1:]),
    ]
    session.runner.run(f"{bundle.profile.name}'s build", words, place(session.scratch, cwd), env)
    yield of_step(f"{bundle.profile.name}'s build", True)
    yield from observe_output(
        session, bundle, paths.resolve(cwd, posixpath.relpath(bundle.output or invocation.cwd, invocation.cwd))
    )


def run_job(session: Session, job: Job, steps: list[Script], clone: Tree | None = None) -> Iterator[Observation]:
    project, scratch = session.audit.project, session.scratch
    materialise(project, clone or Tree(Checkout(project, clone=job.location)), paths.CHECKOUT, scratch, session.markers)
    if any(re.search(r"\bgit\b", step.script.text) for step in steps):
        copy_history(project, place(scratch, paths.CHECKOUT))
    runnable = [step for step in steps if not step.is_remote and not step.builds_image]
    for step in (step for step in steps if step not in runnable):
        yield Observation(
            f"the step at {step.location}", "succeeds", None, "it reaches outside this machine, so it is never run"
        )
    for action in dict.fromkeys(job.unfollowed_actions):
        yield Observation(action, "succeeds", None, "actions are not run")
    handed_on: dict[str, str] = {}
    for group in [runnable] if job.shares_shell and runnable else [[step] for step in runnable]:
        first, file = group[0], scratch / "GITHUB_ENV"
        file.write_text("")
        # What an earlier step hands on is observed here, not taken from the dry run.
        declared = {n: v for n, v in first.env.variables.items() if job.handovers.isdisjoint(v.trail[-1:])}
        env = bare_environment(scratch) | handed_on | _own_variables(session, Environment(declared))
        env |= {name: str(scratch / name) for name in ("GITHUB_PATH", "GITHUB_STEP_SUMMARY")} | {
            "RUNNER_TEMP": str(scratch)
        }
        script = _localised("\n".join(session.markers.fill("", step.script.text) for step in group), scratch)
        cwd = place(scratch, first.cwd)
        try:
            command = ["bash", "-e", "-c", script]
            session.runner.run(f"the step at {first.location}", command, cwd if cwd.is_dir() else scratch, env)
        except BuildFailed as failure:
            raise BuildFailed(failure.observation._replace(location=first.location)) from None
        handed_on |= {
            row[0]: row[2]
            for row in (line.partition("=") for line in file.read_text().splitlines())
            if dotenv.parse(f"{row[0]}=", dotenv.Dialect.DOTENV)
        }
    yield of_step(f"the job {job.name}", True)


def observe_output(session: Session, bundle: Bundle, output: str) -> Iterator[Observation]:
    def streams() -> Iterator[IO[bytes]]:
        top = place(session.scratch, output)
        for path in top.rglob("*"):
            if path.is_file() and is_shipped_file(f"/{path.relative_to(top).as_posix()}"):
                with path.open("rb") as stream:
                    yield stream

    expected = Expectations(session.audit, [bundle], session.markers)
    yield from expected.observe(search(streams(), expected.needles), "the bundle")
