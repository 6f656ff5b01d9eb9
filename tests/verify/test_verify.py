"""`pathway verify`, with real builds."""

import os
import signal
import subprocess
import sys
import time

import pytest

from pathway.verify.statistics import clopper_pearson
from tests.projects import LISTEN, NODE_IMAGE, PUSH, SERVER, WORKFLOW, workflow
from tests.support import commit, files_of, fixture, git, online, pathway

SLIM = NODE_IMAGE.replace("node:22", "node:22-slim")
COMPOSE = "services:\n  web:\n    build: .\n    ports: ['80:3000']\n"


def verified(project, *flags):
    (verification,) = pathway(project, "verify", "--format", "json", *flags).json["verifications"]
    return verification


def failures(verification):
    return {f"{o['subject']} {o['check']}": o["detail"] for o in verification["observations"] if o["passed"] is False}


@pytest.fixture
def with_packages(program):
    """Runs pathway where npm can install."""
    program("npm")
    if "PATHWAY_TEST_ONLINE" not in os.environ:
        pytest.skip(
            "installs real bundlers: start the tests with `python -m tests.rig`, or set PATHWAY_TEST_ONLINE=env"
        )
    return lambda project, *flags: subprocess.run(
        online(sys.executable, "-m", "pathway", "verify", *flags), cwd=project, capture_output=True, text=True
    )


@pytest.mark.parametrize("name", ["next-compose", "python-api"])
def test_a_real_project_fails_and_then_passes(tmp_path, docker, name):
    project = fixture(name, tmp_path)
    before = verified(project)
    assert (before["rung"], before["passed"], git(project, "status", "--porcelain")) == ("container", False, "")
    assert pathway(project, "fix", "--unsafe").status == 0
    after = verified(project, "--rung", "container")
    assert (after["passed"], after["disagreements"]) == (True, []), failures(after)
    assert any(o["check"] == "answers" and o["passed"] for o in after["observations"])


def test_the_job_rung_runs_the_steps_and_never_the_deploy(tmp_path, with_packages):
    project = fixture("webpack-ci", tmp_path)
    touched = tmp_path / "deployed"
    steps = (
        (project / ".github/workflows/site.yml")
        .read_text()
        .replace("npm install\n", f"npm install\n      - run: touch {touched}; aws s3 ls\n")
    )
    commit(project, {".github/workflows/site.yml": steps})
    before = with_packages(project)
    assert (before.returncode, "the job rung" in before.stdout, "API_URL is in the bundle: no" in before.stdout) == (
        1,
        True,
        True,
    )
    pathway(project, "fix")
    after = with_packages(project)
    assert (after.returncode, touched.exists(), (project / "node_modules").exists()) == (0, False, False), after.stdout


def test_without_docker_it_says_what_stays_unproven(tmp_path, with_packages):
    project = fixture("founding", tmp_path)
    assert with_packages(project, "--rung", "bundle").returncode == 1
    pathway(project, "fix")
    run = with_packages(project)
    assert (run.returncode, "no Docker engine answers" in run.stdout, "Not proven" in run.stdout) == (0, True, True)
    assert "verified only as a bundle" in pathway(project, "deploy").out


def test_a_failed_build_shows_its_instruction_and_masks_values(tmp_path, docker):
    files = {
        "Dockerfile": "FROM busybox:1.36\nARG A\nRUN echo it has $A && exit 3\n",
        WORKFLOW: workflow(PUSH.format("--build-arg A=very-private")),
    }
    project = commit(tmp_path, files)
    verification = verified(project)
    assert "RUN echo it has" in failures(verification)["docker build succeeds"]
    assert verification["disagreements"] == ["The audit found no break, but the real build fails."]
    log = (project / verification["log"]).read_text()
    assert ("it has ***" in log, "very-private" in log) == (True, False)


@pytest.mark.parametrize(("lines", "leaks"), [
    ("ARG NPM_TOKEN\nRUN true", True),
    ("RUN --mount=type=secret,id=npm dd if=/run/secrets/npm of=/kept\nRUN rm /kept", True),
    ("RUN --mount=type=secret,id=npm test -s /run/secrets/npm", False),
])  # fmt: skip
def test_a_secret_s_marker_is_looked_for_in_layers_and_history(tmp_path, docker, lines, leaks):
    flags = "--build-arg NPM_TOKEN --secret id=npm,env=NPM_TOKEN"
    files = {
        "Dockerfile": f"FROM busybox:1.36\n{lines}\n",
        WORKFLOW: workflow(PUSH.format(flags), top="env:\n  NPM_TOKEN: ${{ secrets.NPM_TOKEN }}\n"),
    }
    assert (
        list(failures(verified(commit(tmp_path, files)))) == ["NPM_TOKEN is in no layer and not in the history"] * leaks
    )


def test_observation_settles_what_the_audit_could_not(tmp_path, docker):
    project = commit(
        tmp_path, {"Dockerfile": SLIM, "server.js": LISTEN.replace("3000", "1000 * 3"), "compose.yaml": COMPOSE}
    )
    assert pathway(project, "audit", "--format", "json").json["unverified"]
    record = pathway(project, "verify", "--rung", "container", "--format", "json").json
    assert (record["unverified"], record["verifications"][0]["settled"]) == ([], ["3000"])


def test_a_port_on_loopback_does_not_answer(tmp_path, docker):
    project = commit(
        tmp_path,
        {"Dockerfile": SLIM, "server.js": LISTEN.replace("3000", '3000, "127.0.0.1"'), "compose.yaml": COMPOSE},
    )
    assert list(failures(verified(project, "--timeout", "12s"))) == ["3000 answers"]


def test_repeat_calls_a_flaky_result_flaky(tmp_path, docker):
    toggle = tmp_path / "toggle"
    probe = f"services:\n  web:\n    probes:\n      - command: rm {toggle} || ! touch {toggle}\n"
    run = pathway(
        commit(tmp_path / "p", SERVER | {"Dockerfile": SLIM, "compose.yaml": COMPOSE, "pathway.yaml": probe}),
        "verify",
        "--repeat",
        "4",
    )
    assert (run.status, "Flaky: 2 of 4 (7–93%" in run.out) == (1, True)


def test_the_interval_is_clopper_pearson():
    assert [round(100 * bound) for bound in clopper_pearson(10, 14)] == [42, 92]
    assert [round(bound, 3) for bound in (*clopper_pearson(0, 5), *clopper_pearson(5, 5))] == [0, 0.522, 0.478, 1]


def test_a_browser_sees_a_request_to_undefined(tmp_path, docker, program):
    program("chromium")
    main = 'import { apiUrl } from "./config";\nfetch(`${apiUrl}/orders`).catch(() => {});\n'
    files = {
        "src/main.ts": main,
        ".env": "VITE_API_URL=/api/v1\n",
        "pathway.yaml": "services:\n  web:\n    probes: [{browser: /, text: orders}]\n",
    }
    project = commit(tmp_path, files_of("founding") | files)
    assert "undefined" in failures(verified(project))["the browser probe at pathway.yaml:3 passes"]
    pathway(project, "fix")
    after = verified(project)
    assert after["passed"]
    assert {
        "subject": "VITE_API_URL",
        "check": "is in what the container serves",
        "passed": True,
        "detail": "",
    } in after["observations"]


def test_a_time_limit(tmp_path, docker):
    project = commit(tmp_path, {"Dockerfile": "FROM busybox:1.36\nRUN sleep 60\n"})
    verification = verified(project, "--timeout", "1s")
    (only,) = verification["observations"]
    assert (verification["outcome"], "time limit" in only["detail"], "location" in only) == ("not proven", True, False)


def test_ctrl_c_leaves_nothing_behind(tmp_path, docker):
    label, scratch = f"test={os.urandom(4).hex()}", tmp_path / "scratch"
    scratch.mkdir()
    project = commit(
        tmp_path / "p", {"Dockerfile": f'FROM busybox:1.36\nLABEL {label}\nEXPOSE 9\nCMD ["sleep", "99"]\n'}
    )

    def listed(kind):
        return subprocess.check_output(["docker", kind, "ls", "-aq", "--filter", f"label={label}"])

    process = subprocess.Popen(
        [sys.executable, "-m", "pathway", "verify", "--rung", "container"],
        cwd=project,
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not listed("container") and process.poll() is None:
        time.sleep(0.1)
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    assert (process.wait(), listed("container"), listed("image"), list(scratch.iterdir())) == (130, b"", b"", [])
