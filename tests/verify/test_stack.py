"""The container rung, with the services around it: real Docker, real Compose and real Postgres."""

import os
import subprocess
import sys
import time

import pytest

from tests.support import commit, files_of, fixture, pathway

SHOP = files_of("shop")
API = {name.removeprefix("api/"): text for name, text in SHOP.items() if name.startswith("api/")}
API["Dockerfile"] = API["Dockerfile"].replace("COPY server.js", "EXPOSE 3000\nCOPY *.js")
NEEDS = """
    services:
      api:
        needs:
          - name: db
            image: postgres:16
            environment: {POSTGRES_PASSWORD: made-up-secret}
            gives: {DATABASE_URL: "postgres://postgres:made-up-secret@db/postgres"}
        probes: [{http: /, text: 0 orders}]
    """
SERVES = (
    'FROM busybox:1.36\nRUN mkdir /www && echo hi > /www/index.html\nCMD ["sh", "-c", "{}httpd -f -p 80 -h /www"]\n'
)
POD = """
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          volumes: [{name: scratch, emptyDir: {}}]
          containers:
            - name: web
              image: web
              readinessProbe: {httpGet: {port: 80, path: /}, periodSeconds: 1}
              MORE
    """


def docker_says(*words):
    return subprocess.check_output(["docker", *words], text=True).split()


def observed(project, *flags):
    found = pathway(project, "verify", "--format", "json", *flags).json["verifications"]
    return {(each["service"], f"{o['subject']} {o['check']}"): o for each in found for o in each["observations"]}


def failed(project, *flags):
    return {name: o for (_, name), o in observed(project, *flags).items() if o["passed"] is False}


def test_five_defects_one_batch_one_rollout(tmp_path, docker, the_shop_alone):
    project = fixture("shop", tmp_path)
    assert "5 defects, 1 batch, 1 cycle" in pathway(project, "audit").out
    before = observed(project)
    assert before["web", "VITE_API_URL is in the image's bundle"]["passed"] is False
    assert before["api", "the entrypoint starts"]["location"] == "api/Dockerfile:5"
    assert pathway(project, "deploy", "--once").status == 3

    assert pathway(project, "fix", "--unsafe").status == 0
    run = pathway(project, "verify")
    assert (run.status, "not proven" in run.out) == (0, False), run.out
    try:
        run = pathway(project, "deploy", "--once", "--target", "compose")
        assert (run.status, "Deployed" in run.out, "1 cycle spent" in run.out) == (0, True, True), run.out + run.err
        assert subprocess.check_output(["curl", "-sf", "http://127.0.0.1:3000/"]) == b"0 orders"
        running = docker_says("ps", "-q", "--filter", "label=com.docker.compose.project=shop")

        docker_says(
            "exec", "shop-db-1", "psql", "-h", "127.0.0.1", "-U", "postgres", "-c", "insert into orders default values"
        )
        assert pathway(project, "verify").status == 0, "its ports are taken, and its volume is in use"
        assert docker_says("ps", "-q", "--filter", "label=com.docker.compose.project=shop") == running
        assert "already live" in pathway(project, "deploy", "--once").out

        database = docker_says("ps", "-q", "--filter", "name=shop-db-1")
        commit(project, {"api/server.js": SHOP["api/server.js"].replace("} orders", "} order")})
        assert (pathway(project, "verify", "--service", "api").status, pathway(project, "deploy", "--once").status) == (
            0,
            0,
        )
        assert subprocess.check_output(["curl", "-sf", "http://127.0.0.1:3000/"]) == b"1 order"
        assert docker_says("ps", "-q", "--filter", "name=shop-db-1") == database
    finally:
        docker_says("compose", "-p", "shop", "down", "-v", "-t", "0")


@pytest.mark.parametrize("declared", [{}, {"pathway.yaml": NEEDS}])
def test_a_database_is_a_throwaway_unless_needs_lists_one(tmp_path, docker, declared):
    run = pathway(commit(tmp_path / "api", API | declared), "verify", "--strict")
    assert (run.status, "throwaway postgres" in run.out, "made-up-" in run.out) == (0, not declared, False), run.out


@pytest.mark.parametrize(("first", "more", "failure"), [
    ("touch /made && ", "", None),
    ("touch /made && ", "securityContext: {readOnlyRootFilesystem: true}", "Read-only"),
    ("touch /made && ", "securityContext: {runAsUser: 7}", "Permission denied"),
    ("touch /s/made && ", "volumeMounts: [{name: scratch, mountPath: /s}]", None),
    ("awk 'BEGIN {s = 1; for (i = 0; i < 27; i++) s = s s}' && ", "resources: {limits: {memory: 16Mi}}", "memory"),
    ("rm /www/index.html && ", "", "answered with 404"),
])  # fmt: skip
def test_it_is_started_as_its_descriptor_says(tmp_path, docker, first, more, failure):
    project = commit(tmp_path / "web", {"Dockerfile": SERVES.format(first), "web.yaml": POD.replace("MORE", more)})
    found = failed(project)
    assert [failure in o["detail"] for o in found.values()] == [True] * bool(failure), found


def test_the_health_check_is_run(tmp_path, docker):
    project = commit(tmp_path, {"Dockerfile": SERVES.format("") + "EXPOSE 80\nHEALTHCHECK CMD curl -f localhost\n"})
    assert failed(project)["the health check passes"]["location"].startswith("Dockerfile:")


def test_one_run_reports_each_service_s_failure_and_what_the_audit_missed(tmp_path, docker):
    files = {
        "compose.yaml": "services:\n  a: {build: a}\n  b: {build: b}\n  c: {build: c, depends_on: [a]}\n",
        "a/Dockerfile": 'FROM busybox:1.36\nRUN true\nRUN seq 99 && echo the cause && exit 3\nCMD ["true"]\n',
        "b/Dockerfile": 'FROM busybox:1.36\nCMD ["sh", "-c", "echo it fell over; exit 4"]\n',
        "c/Dockerfile": 'FROM busybox:1.36\nCMD ["sleep", "99"]\n',
    }
    found = observed(commit(tmp_path, files))
    a, b, c = (
        found[key] for key in (("a", "docker build succeeds"), *((name, "the entrypoint starts") for name in "bc"))
    )
    assert (a["location"], a["missed_by_audit"], a["detail"].endswith("the cause")) == ("a/Dockerfile:3", True, True)
    assert (b["location"], b["missed_by_audit"], "it fell over" in b["detail"]) == ("b/Dockerfile:2", True, True)
    assert (c["passed"], found["c", "a is reproduced"]["passed"]) == (True, None)


def test_the_machine_s_own_folders_are_not_mounted(tmp_path, docker):
    data = tmp_path / "data"
    data.mkdir()
    compose = f"services:\n  web:\n    build: .\n    container_name: fixed\n    volumes: ['{data}:/data', './:/src']\n"
    project = commit(
        tmp_path / "p", {"Dockerfile": SERVES.format("touch /data/made /src/made && "), "compose.yaml": compose}
    )
    assert (failed(project), list(data.iterdir()), (project / "made").exists()) == ({}, [], False)


def test_a_kill_leaves_nothing_behind(tmp_path, docker):
    label, scratch = f"test={os.urandom(4).hex()}", tmp_path / "scratch"
    scratch.mkdir()
    compose = "services:\n  web:\n    build: .\n    ports: ['9:9']\n    volumes: ['data:/data']\nvolumes:\n  data:\n"
    files = {"Dockerfile": f'FROM busybox:1.36\nLABEL {label}\nCMD ["sleep", "99"]\n', "compose.yaml": compose}
    command, env = [sys.executable, "-m", "pathway", "verify"], os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, cwd=commit(tmp_path / "p", files), env=env) as process:
        while process.poll() is None and not (
            running := docker_says("ps", "--filter", f"label={label}", "--format", "{{.Networks}}")
        ):
            time.sleep(0.1)
        process.kill()
    name = running[0].removesuffix("_default")

    def left():
        own = [docker_says(kind, "ls", "-q", "--filter", f"name={name}") for kind in ("network", "volume")]
        return [
            *own,
            docker_says("ps", "-aq", "--filter", f"name={name}"),
            docker_says("images", "-q", "--filter", f"label={label}"),
            list(scratch.iterdir()),
        ]

    deadline = time.monotonic() + 30
    while any(left()) and time.monotonic() < deadline:
        time.sleep(0.3)
    assert left() == [[]] * 5
