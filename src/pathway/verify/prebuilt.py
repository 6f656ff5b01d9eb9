"""Making, in the usual way, a program or a bundle that has to be there before its image is built."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from pathlib import Path

from pathway import rules
from pathway.engine.products import Image
from pathway.model import paths
from pathway.project.files import Project
from pathway.stages.checkout import workstation
from pathway.verify.clean_copy import materialise, place
from pathway.verify.local import bare_environment
from pathway.verify.observation import BuildFailed
from pathway.verify.session import Session


def _go_command(project: Project, folder: str, name: str) -> str:
    """The folder of the main package that is named so, or else of the shallowest one."""
    sources = (path for path in project.modes if path.endswith(".go") and not path.endswith("_test.go"))
    mains = {
        paths.parent(rest)
        for path in sources
        if (rest := paths.below(folder, path) if folder else path)
        if re.search(rb"(?m)^package main\b", project.load(path, 2**12))
    }
    return "./" + min(sorted(mains), key=lambda main: (paths.name(main) != name, len(main)), default="")


def make(session: Session, image: Image, lacking: str, written: str) -> bool:
    """`lacking` is the path in the context that the builder missed, and `written` the source as COPY has it."""
    project, service = session.audit.project, image.site.service
    target = place(session.scratch, paths.resolve(image.call.context, lacking))
    # What the audit holds against the pipeline's own way of making it would be hidden by another way.
    if any(route.is_lost and route.need.service is service for route in session.audit.routes):
        return False
    for folder in paths.ancestors(paths.parent(image.dockerfile)):
        for row in rules.load("verify")["usually_made"]:
            if paths.child(folder, row["beside"]) not in project.modes or not re.search(row["makes"], written):
                continue
            home = session.scratch / f"usual-{os.urandom(3).hex()}"
            materialise(project, workstation(project), paths.CHECKOUT, home, session.markers)
            cwd, command = place(home, paths.in_checkout(folder)), row["command"]
            if "{output}" in command:
                target = place(session.scratch, paths.resolve(image.call.context, written))
                main = _go_command(project, folder, target.name)
                command = command.format(output=shlex.quote(str(target)), main=shlex.quote(main))
            try:
                session.runner.run(row["name"], ["sh", "-c", command], cwd, bare_environment(session.scratch))
            except BuildFailed:
                return False
            # The whole folder, since the Dockerfile may copy more from it.
            made = found[0] if (found := re.match(rf".*?{row['makes']}", lacking)) else lacking
            _bring(cwd / made, place(session.scratch, paths.resolve(image.call.context, made)))
            session.prebuilt.append(f"{written} by {row['name']}")
            return target.exists()
    return False


def _bring(made: Path, target: Path) -> None:
    """What the context already has stays as it is."""
    if made.is_dir() and target.is_dir() and not target.is_symlink():
        for inner in made.iterdir():
            _bring(inner, target / inner.name)
    elif made.exists() and not os.path.lexists(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(made, target)
