"""`audit --online` asks whether images and actions exist: of a real registry, and of a stand-in for GitHub."""

import base64
import json
import lzma
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.audit import registry as real
from tests.deploy.platforms import IMAGE, Server
from tests.support import audited, breaks, commit, pathway, suspects, write

pytestmark = pytest.mark.usefixtures("nothing_outside")
WORKFLOW = ".github/workflows/ship.yml"


@pytest.fixture
def hub(program, tmp_path_factory, monkeypatch, nothing_outside):
    with real.running(program("docker-registry"), tmp_path_factory.mktemp("registry")) as running:
        monkeypatch.setenv("PATHWAY_REGISTRY_MIRROR", f"http://{running.host}")
        running.push("library/node", "22", Cmd=["node"])
        yield running


def test_a_tag_that_does_not_exist_is_broken(tmp_path, hub):
    compose = "services:\n  web:\n    build: .\n  helper:\n    image: node:%s\n"
    commit(tmp_path, {"Dockerfile": "FROM node:22-slimm\n", "compose.yaml": compose % "2222"})
    assert not breaks(tmp_path)
    assert breaks(tmp_path, "--online") == {
        ("not-published", "Dockerfile", "node:22-slimm"),
        ("not-published", "compose.yaml", "node:2222"),
    }
    write(tmp_path, {"Dockerfile": "FROM node:22\n", "compose.yaml": compose % "22"})
    assert not breaks(tmp_path, "--online")


def test_a_base_has_to_be_published_for_each_platform(tmp_path, hub):
    compose = "services:\n  web:\n    build: {context: ., platforms: [linux/amd64, linux/arm64]}\n"
    commit(tmp_path, {"Dockerfile": "FROM node:22\n", "compose.yaml": compose})
    assert "not published for arm64" in audited(tmp_path, "--online")["defects_found"][0]
    hub.push("library/node", "22", ("amd64", "arm64"))
    assert not breaks(tmp_path, "--online")


def test_a_private_image_is_unverified_until_docker_has_logged_in(tmp_path, hub, monkeypatch, tmp_path_factory):
    hub.push("private/base", "1")
    commit(tmp_path, {"Dockerfile": f"FROM {hub.host}/private/base:2\n"})
    record = audited(tmp_path, "--online")
    assert not record["defects_found"]
    assert any("docker login" in entry["reason"] for entry in record["unverified"])
    settings = json.dumps({"auths": {hub.host: {"auth": real.LOGIN}}})
    monkeypatch.setenv("DOCKER_CONFIG", str(write(tmp_path_factory.mktemp("docker"), {"config.json": settings})))
    assert [rule for rule, _, _ in breaks(tmp_path, "--online")] == ["not-published"]


def test_the_real_user_replaces_the_tables_and_is_asked_for_once(tmp_path, hub):
    hub.push("team/base", "1", User="app", Env=["PATH=/usr/bin", "TOKEN=kept-value-5c1e77"])
    commit(tmp_path, {"Dockerfile": "FROM team/base:1\nRUN apt-get update\n"})
    assert not breaks(tmp_path)
    for _ in range(2):
        assert breaks(tmp_path, "--online") == {("not-permitted", "Dockerfile", "apt-get")}
    assert hub.log.read_text().count('"GET /v2/team/base/blobs/') == 1
    assert not any(b"kept-value" in path.read_bytes() for path in tmp_path.parent.glob("cache*/pathway/*"))


APT_LIST = lzma.compress(b"Package: jq\nSource: j\nVersion: 1.6-2\n\nPackage: curl\nVersion: 8.1-3\n")
APK_LIST = real.archive({".SIGN": "x"}) + real.archive({"APKINDEX": "C:Q1\nP:curl\nV:8.1-3\n\nC:Q2\nP:jq\nV:1.6-2\n"})
APT = "apt-get update && apt-get install -y"


@pytest.fixture
def mirror(tmp_path_factory):
    """A stand-in for the distributions' servers."""
    folder = tmp_path_factory.mktemp("mirror")
    write(folder, {"dists/stable/main/binary-amd64/Packages.xz": APT_LIST, "main/x86_64/APKINDEX.tar.gz": APK_LIST})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(("base", "install", "path", "sources"), [
    ("alpine:3.21", "apk add", "etc/apk/repositories", "{}/main\n#{}/testing\n"),
    ("debian:12", APT, "./etc/apt/sources.list", "# deb {}/old a b\ndeb [arch=amd64] {}/ stable main\n"),
    ("debian:12", APT, "etc/apt/sources.list.d/a.sources", "Types: deb\nURIs: {}\nSuites: stable\nComponents: main\n"),
])  # fmt: skip
def test_a_pinned_package_that_the_distribution_has_replaced_is_a_suspect(
    tmp_path, hub, mirror, base, install, path, sources
):
    hub.push(*f"library/{base}".split(":"), files={path: sources.replace("{}", mirror)})
    commit(tmp_path, {"Dockerfile": f"FROM {base}\nRUN {install} jq=1.6-2 \\\n curl=8.0-1\n"})
    assert (suspects(tmp_path), suspects(tmp_path, "--online")) == (set(), {("not-published", "Dockerfile", "curl")})


def test_a_list_of_packages_that_cannot_be_had_leaves_a_pin_unverified(tmp_path, hub, mirror):
    hub.push("library/alpine", "3.21", files={"etc/apk/repositories": f"{mirror}/gone"})
    record = audited(commit(tmp_path, {"Dockerfile": "FROM alpine:3.21\nRUN apk add curl=8.0-1\n"}), "--online")
    assert [(entry["subject"], "suspect" in entry) for entry in record["unverified"]] == [("curl", False)]


def test_a_registry_that_does_not_answer_breaks_nothing(tmp_path):
    record = audited(commit(tmp_path, {"Dockerfile": "FROM node:22\n"}), "--online")
    assert (record["defects_found"], [entry["rule"] for entry in record["unverified"]]) == ([], ["not-published"])


def test_deploy_spends_nothing_on_an_image_that_is_not_there(tmp_path, hub):
    commit(tmp_path, {"compose.yaml": "services:\n  helper:\n    image: node:2222\n"})
    run = pathway(tmp_path, "deploy", "--once", "--target", "command", "--run", "touch spent", "--image", IMAGE)
    assert (run.status, "node:2222 exists" in run.out, (tmp_path / "spent").exists()) == (3, True, False)


class GitHub(Server):
    """Source: https://docs.github.com/en/rest/repos/contents"""

    files = {
        "action.yml": "inputs: {region: {}}\noutputs: {address: {}}\nruns: {using: composite}\n",
        ".github/workflows/ship.yml": "on: {workflow_call: {inputs: {tag: {required: true}}}}\njobs: {}\n",
    }

    def answer(self, request, body):
        url = urlsplit(request.path)
        text = self.files.get(url.path.removeprefix("/repos/team/tools/contents/"))
        if text and parse_qs(url.query)["ref"] == ["v1"]:
            return 200, {"content": base64.b64encode(text.encode()).decode()}
        return (200, {"id": 1}) if url.path in ("/repos/team/tools", "/repos/team/tools/commits/v1") else (404, {})


@pytest.fixture
def github(monkeypatch, nothing_outside):
    with GitHub() as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        yield


def deploying(step, output="address"):
    return f"""
        on: push
        jobs:
          deploy:
            runs-on: ubuntu-latest
            steps:
              - {{id: tool, {step}}}
              - run: aws ecs update-service --service ${{{{ steps.tool.outputs.{output} }}}}
        """


@pytest.mark.parametrize(
    ("workflow", "broken", "suspected"),
    [
        (deploying("uses: team/tools@v1, with: {region: x}"), [], []),
        (deploying("uses: team/tools@v2"), ["team/tools@v2"], []),
        (deploying("uses: team/tools/gone@v1"), ["team/tools/gone@v1"], []),
        (deploying("uses: team/private@v1"), [], []),
        (deploying("uses: team/tools@v1, with: {regoin: x}"), [], ["regoin"]),
        (deploying("uses: team/tools@v1", "url"), [], ["url"]),
        ("on: push\njobs:\n  deploy:\n    uses: team/tools/.github/workflows/ship.yml@v1\n", ["tag"], []),
    ],
)
def test_an_action_is_held_against_its_definition(tmp_path, github, workflow, broken, suspected):
    commit(tmp_path, {WORKFLOW: workflow})
    assert [subject for _, _, subject in breaks(tmp_path, "--online")] == broken
    assert [subject for _, _, subject in suspects(tmp_path, "--online")] == suspected
