"""`python -m tests.rig python -m tests.verify.remote_builder BUILDKITD` verifies a project on a BuildKit of its own.

No package has that program, and compiling it takes too long for CI:
`go install github.com/moby/buildkit/cmd/buildkitd@v0.16.0`.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import commit, docker_settings, pathway

ADDRESS = "tcp://127.0.0.1:12345"


def check(folder, registry):
    base, cache = f"{registry}/remote-base", f"type=local,dest={folder}/cache-{{service}}"
    for command in (f"tag busybox:1.36 {base}", f"push {base}", f"buildx create --name far --driver remote {ADDRESS}"):
        subprocess.run(["docker", *command.split()], check=True, capture_output=True)
    serves = 'EXPOSE 80\nCMD ["httpd", "-f", "-p", "80"]\n'
    project = commit(folder / "web", {"Dockerfile": f"FROM {base}\nRUN touch /made\n{serves}"})
    run = pathway(project, "verify", "--builder", "far", "--cache-to", cache, "--format", "json")
    (done,) = run.json["verifications"]
    assert (done["outcome"], (folder / "cache-web/index.json").exists()) == ("proven", True), done
    assert 'with "far" instance using remote driver' in (project / done["log"]).read_text()

    subprocess.run(["docker", "buildx", "use", "far"], check=True)
    commit(project, {"Dockerfile": f"FROM {base}\nRUN exit 2\nRUN exit 3\n{serves}"})
    run = pathway(project, "verify", "--format", "json")
    assert [line.partition(": ")[0] for line in run.json["defects_found"]] == ["Dockerfile:2", "Dockerfile:3"]
    assert "remote driver" in (project / run.json["verifications"][0]["log"]).read_text()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= docker_settings() | {"BUILDX_CONFIG": f"{scratch}/buildx"}
        with subprocess.Popen(
            [sys.argv[1], f"--addr={ADDRESS}", f"--root={scratch}/root"], stderr=subprocess.DEVNULL
        ) as far:
            try:
                check(Path(scratch), os.environ["PATHWAY_TEST_REGISTRY"])
            finally:
                far.terminate()
    print("The remote builder built, failed and cached as the local one does.")
