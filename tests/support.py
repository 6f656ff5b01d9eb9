"""Making projects, and running pathway on them."""

import io
import json
import os
import re
import shlex
import shutil
import subprocess
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from pathway.cli import main

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "fixtures/projects"


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def pathway(project, *arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            status = main([*map(str, arguments), *(["-C", str(project)] if project else [])])
        except SystemExit as stop:
            status = stop.code
    return Run(status, out.getvalue(), err.getvalue())


def sides(text):
    """Both texts of one that is written with «wrong¦right»."""
    return [re.sub("(?s)«(.*?)¦(.*?)»", side, text) for side in (r"\1", r"\2")]


def audited(project, *arguments):
    return pathway(project, "audit", "--format", "json", "--no-record", *arguments).json


def breaks(project, *arguments):
    """Each break as (rule, file, subject)."""
    rows = audited(project, *arguments)["pathway"]
    return {
        (row["rule"], row["location"].partition(":")[0], row["subject"]) for row in rows if row["verdict"] == "broken"
    }


def suspects(project, *arguments):
    rows = audited(project, *arguments)["unverified"]
    return {(row["rule"], row["location"].partition(":")[0], row["subject"]) for row in rows if row.get("suspect")}


def git(project, *arguments, stdin=None):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "core.autocrlf=false"]
    return (
        subprocess.run(["git", *identity, *arguments], cwd=project, input=stdin, check=True, capture_output=True)
        .stdout.decode()
        .strip()
    )


def write(project, files):
    for name, text in files.items():
        path = project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.unlink(missing_ok=True)
            continue
        path.write_bytes(
            text if isinstance(text, bytes) else (textwrap.dedent(text[1:]) if text[:1] == "\n" else text).encode()
        )
        if path.read_bytes().startswith(b"#!"):
            path.chmod(0o755)
    return project


def commit(project, files=(), message="change"):
    project.mkdir(exist_ok=True)
    write(project, dict(files))
    if not (project / ".git").exists():
        git(project, "init", "-q", "-b", "main")
    git(project, "add", "-A")
    git(project, "commit", "-q", "--allow-empty", "-m", message)
    return project


def fixture(name, to):
    return commit(Path(shutil.copytree(FIXTURES / name, to / name, ignore=shutil.ignore_patterns(".architect-team"))))


def files_of(name):
    folder = FIXTURES / name
    return {
        path.relative_to(folder).as_posix(): path.read_text()
        for path in folder.rglob("*")
        if path.is_file() and ".architect-team" not in path.parts
    }


def last_record(project):
    records = (project / ".architect-team/failure-pathway").glob("*.json")
    return json.loads(max(records, key=lambda path: path.name.rpartition("-")[2]).read_text())


def docker_settings():
    settings = {"DOCKER_HOST": os.environ["PATHWAY_TEST_DOCKER_HOST"]}
    return settings | ({"DOCKER_CONFIG": config} if (config := os.environ.get("PATHWAY_TEST_DOCKER_CONFIG")) else {})


def online(*command):
    """The command, run where it can reach package registries."""
    return [*shlex.split(os.environ.get("PATHWAY_TEST_ONLINE", "")), *map(str, command)]
