"""What real Docker and real Vite make of a generated pipeline, and what the audit predicts."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

from pathway.audit import audit
from pathway.model.trail import is_lost
from pathway.project.worktree import WorkingTree
from tests.generated import pipelines
from tests.support import commit, docker_settings, pathway

_BROWSER = (
    "globalThis.document = {createElement: () => ({relList: {supports: () => true}})}; await import(process.argv[1])"
)
FAILS = "the build fails"


def observed(project):
    """Runs the workflow's own command, with the image written to a folder instead of pushed, and then the bundle."""
    job = YAML(typ="safe").load(project / ".github/workflows/deploy.yml")["jobs"]["deploy"]
    path = {"PATH": os.environ["PATH"]}
    with tempfile.TemporaryDirectory() as output:
        command = job["steps"][-1]["run"].replace("--push", f"--network none --output {output}")
        built = subprocess.run(
            ["sh", "-c", command],
            cwd=project,
            env=path | docker_settings() | job["env"],
            capture_output=True,
            check=False,
        )
        if built.returncode:
            assert b"failed to solve" in built.stderr, built.stderr
            return FAILS
        script = next(Path(output).glob("assets/*.js"))
        lines = subprocess.check_output(
            ["node", "--input-type=module", "-e", _BROWSER, script.rename(script.with_suffix(".mjs"))], env=path
        )
    return dict(map(json.loads, lines.splitlines()))


def predicted(project):
    result = audit(WorkingTree(project))
    if any(route.need.fatal for route in result.routes if route.is_lost):
        return FAILS
    needs = {need.subject: need for need in result.walk.needs if need.browser}
    values = result.walk.bundles[0].inlined
    return {
        name: None if is_lost(needs[name].trail) else needs[name].doubt or values[name].text or None
        for name in pipelines.NAMES
    }


def compare(seed):
    with tempfile.TemporaryDirectory() as folder:
        project = commit(Path(folder), pipelines.arbitrary(seed))
        return predicted(project), observed(project)


def repair(seed):
    """Whether one audit and one fix give a green build, and how many defects were planted."""
    files, defects = pipelines.planted(seed)
    with tempfile.TemporaryDirectory() as folder:
        project = commit(Path(folder), files)
        found = pathway(project, "audit").status == 1
        pathway(project, "fix", "--unsafe")
        return found and observed(project) == pipelines.EXPECTED, len(defects)
