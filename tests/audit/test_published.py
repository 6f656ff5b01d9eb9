"""`audit --online` asks whether images and actions exist: of a real registry, and of a stand-in for GitHub."""

import base64
import json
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
