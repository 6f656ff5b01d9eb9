"""`--online` against stand-ins that answer badly."""

import json

import pytest

from tests.audit.registry import LOGIN
from tests.deploy.platforms import Server
from tests.support import audited, commit, write

pytestmark = pytest.mark.usefixtures("nothing_outside")
DIGEST = "sha256:" + "a" * 64


class Answering(Server):
    def __init__(self, status, reply, **headers):
        super().__init__()
        self.status, self.reply, self.heard = status, reply, []
        self.headers = {name.replace("_", "-"): text for name, text in headers.items()}

    def answer(self, request, body):
        self.heard.append(f"{request.headers} {body}")
        return self.status, self.reply


def image(**config):
    """One reply serves as the manifest and as the configuration."""
    return Answering(
        200, {"architecture": "amd64", "config": {"digest": DIGEST} | config}, Docker_Content_Digest=DIGEST
    )


@pytest.fixture
def asking(tmp_path, monkeypatch):
    def ask(mirror, auths=None):
        monkeypatch.setenv("PATHWAY_REGISTRY_MIRROR", mirror.url)
        monkeypatch.setenv("DOCKER_CONFIG", str(write(tmp_path, {"config.json": json.dumps({"auths": auths or {}})})))
        files = {"Dockerfile": 'FROM team/base:1\nRUN apt-get update\nCMD ["true"]\n'}
        return audited(commit(tmp_path / "shop", files), "--online")

    return ask


@pytest.mark.parametrize("config", [{"User": 7}, {"Entrypoint": [1]}, {"WorkingDir": ["/"]}, {"Env": 3}])
def test_settings_of_another_shape_are_unverified(asking, config):
    with image(**config) as mirror:
        assert any("cannot be read" in entry["reason"] for entry in asking(mirror)["unverified"])


def test_the_cache_gives_the_same_result_and_only_for_its_registry(asking):
    with image(User="app", Entrypoint=["env"]) as first, image() as second:
        found = [asking(mirror)["defects_found"] for mirror in (first, first, second)]
    assert (len(found[0]), found[1], found[2]) == (1, found[0], [])


def test_a_mirror_does_not_get_the_hub_s_credentials(asking):
    with Answering(401, {}, WWW_Authenticate="Basic") as mirror:
        asking(mirror, {"docker.io": {"auth": LOGIN}})
        assert LOGIN not in "".join(mirror.heard)
        asking(mirror, {mirror.url: {"auth": LOGIN}})
        assert LOGIN in mirror.heard[-1]


def test_a_redirect_does_not_carry_a_refresh_token(asking):
    with (
        Answering(200, {"token": "a"}) as other,
        Answering(307, {}, Location=other.url) as tokens,
        Answering(401, {}, WWW_Authenticate=f'Bearer realm="{tokens.url}"') as mirror,
    ):
        asking(mirror, {mirror.url: {"identitytoken": "dummy-refresh"}})
    assert ("dummy-refresh" in tokens.heard[0], other.heard) == (True, [])


@pytest.mark.parametrize(("status", "reply"), [(200, [1]), (200, {"content": None}), (400, []), (429, {})])
def test_github_s_odd_answers_break_nothing(tmp_path, monkeypatch, status, reply):
    steps = [{"uses": f"team/tool{number}@v1"} for number in range(12)]
    steps.append({"run": "aws ecs update-service --service ${{ secrets.NAME }}"})
    workflow = {"on": "push", "jobs": {"deploy": {"runs-on": "ubuntu-latest", "steps": steps}}}
    with Answering(status, reply, Retry_After="3600") as github:
        for name, text in {"GITHUB_API_URL": github.url, "GH_TOKEN": "dummy", "GITHUB_REPOSITORY": "a/b"}.items():
            monkeypatch.setenv(name, text)
        record = audited(commit(tmp_path, {".github/workflows/ship.yml": json.dumps(workflow)}), "--online")
    assert not record["defects_found"]
    assert sum(entry["rule"] == "not-published" for entry in record["unverified"]) == 12
    assert status != 429 or github.requests < 12
