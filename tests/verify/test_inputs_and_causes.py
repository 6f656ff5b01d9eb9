"""What a receipt is bound to, what is built for, and what a failure shows. None of it needs Docker."""

import json
from types import SimpleNamespace

import pytest

from pathway.audit import audit
from pathway.model.masking import Scrubber
from pathway.model.value import hole
from pathway.project.worktree import WorkingTree
from pathway.verify import inputs
from pathway.verify.excerpt import Excerpt
from pathway.verify.markers import Markers
from pathway.verify.recipe import platform_for
from tests.projects import NODE_IMAGE, PUSH, SERVER, SHIPPED, VITE, WORKFLOW, manifest, workflow
from tests.support import commit, pathway, write

MONOREPO = {
    "compose.yaml": "services:\n  api: {build: api}\n  web: {build: {context: ., dockerfile: web/Dockerfile}}\n",
    "web/Dockerfile": NODE_IMAGE.replace("COPY . .", "COPY web lib/*.js ./"),
    "web/server.js": SERVER["server.js"],
    "lib/shared.js": "//",
    "api/.dockerignore": "notes\n",
    **{f"api/{path}": text for path, text in SERVER.items()},
}


@pytest.mark.parametrize(
    ("path", "voided"),
    [
        ("README.md", set()),
        ("api/README.md", set()),
        ("api/notes", set()),
        ("docs/guide.md", set()),
        ("api/page.md", {"api"}),
        ("api/.dockerignore", {"api"}),
        ("api/server.js", {"api"}),
        ("lib/shared.js", {"web"}),
        ("web/Dockerfile", {"web"}),
        ("compose.yaml", {"api", "web"}),
    ],
)
def test_an_edit_voids_only_the_services_that_are_made_of_it(tmp_path, path, voided):
    def hashes():
        found = audit(WorkingTree(tmp_path))
        return {(service, inputs.own_hash(found, [service])) for service in found.services}

    commit(tmp_path, MONOREPO)
    before = hashes()
    write(tmp_path, {path: MONOREPO.get(path, "new") + "\n"})
    assert {service for service, _ in hashes() - before} == voided


@pytest.mark.parametrize("rung", ["image", "container"])
def test_a_rung_that_was_asked_for_is_never_lowered(tmp_path, stand_in_bundler, rung):
    run = pathway(commit(tmp_path, SHIPPED), "verify", "--rung", rung)
    assert (run.status, "no Docker engine answers" in run.err) == (2, True)


def test_a_build_that_could_not_be_tried_is_neither_passed_nor_called_failed(tmp_path):
    project = commit(tmp_path, MONOREPO)
    run = pathway(project, "verify", "--service", "api")
    assert (run.status, "Not proven in" in run.out, "Failed" in run.out) == (1, True, False), run.out
    assert pathway(project, "deploy", "--service", "api", "--target", "command", "--run", "true").status == 3


@pytest.mark.parametrize(
    ("asked", "target", "chosen"),
    [
        ((), (), ""),
        (("linux/amd64",), (), "linux/amd64"),
        (("linux/amd64", "linux/arm64/v8"), (), "linux/arm64/v8"),
        (("linux/amd64", "linux/arm64"), ("amd64",), "linux/amd64"),
        ((), ("amd64",), "linux/amd64"),
        (("linux/arm64",), ("amd64",), "linux/amd64"),
    ],
)
def test_the_platform_to_build_for_on_an_arm_laptop(asked, target, chosen):
    assert platform_for(asked, target, "arm64") == chosen


def test_the_pipeline_s_platform_is_passed_to_docker(tmp_path, monkeypatch):
    from pathway.verify import session

    write(tmp_path, {"bin/docker": '#!/bin/sh\necho "$@" | tr " =" "\\n:" | grep platform; exit 1\n'})
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    engine = SimpleNamespace(version=lambda: {"Arch": "arm64"}, images=SimpleNamespace(remove=lambda *_, **__: None))
    monkeypatch.setattr(session.Session, "docker", engine)
    project = commit(tmp_path / "p", SERVER | {WORKFLOW: workflow(PUSH.format("--platform linux/amd64"))})
    assert "--platform:linux/amd64" in pathway(project, "verify").out


def test_a_failed_npm_ci_shows_its_cause(tmp_path, program, monkeypatch):
    program("npm")
    monkeypatch.setenv("npm_config_offline", "true")
    files = {
        "package.json": manifest(dev={"vite": "file:vite"}),
        "pathway.yaml": "services: {web: {build: npm run build}}\n",
        "vite/package.json": json.dumps({"name": "vite", "version": "6.4.1"}),
        "package-lock.json": json.dumps({"lockfileVersion": 3, "packages": {"": {}}}),
    }
    run = pathway(commit(tmp_path, VITE | files), "verify")
    assert (run.status, "vite@6.4.1 from lock file" in run.out, "aliases" in run.out) == (1, True, False)


def test_the_cause_is_found_in_the_failing_step_of_a_docker_build():
    npm = ["code EUSAGE", "", "Missing: b@1.0.0 from lock file", "Usage:", *["[--option]"] * 80]
    lines = [
        "#8 [build 4/5] RUN npm ci",
        "#9 [other 2/2] RUN make",
        *(line for text in npm for line in (f"#8 0.512 npm error {text}".strip(), "#9 0.600 compiling")),
        '#8 ERROR: process "/bin/sh -c npm ci" did not complete successfully: exit code: 1',
        "------",
        " > [build 4/5] RUN npm ci:",
        *["0.512 npm error [--option]"] * 10,
    ]
    excerpt = Excerpt()
    for line in lines:
        excerpt.add(line)
    assert excerpt.explain(1).splitlines() == [
        "it failed at [build 4/5] RUN npm ci",
        "npm error code EUSAGE",
        "npm error Missing: b@1.0.0 from lock file",
    ]


def test_a_secret_keeps_its_marker_whatever_its_name_suggests():
    markers = Markers(Scrubber(()), {})
    assert markers.token("API_TOKEN") in markers.fill("USE_TOKEN", hole("secrets.API_TOKEN"))
