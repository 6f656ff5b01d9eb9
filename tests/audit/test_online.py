"""`audit --online`: names are asked for, and values never."""

import json
import os
from urllib.parse import parse_qs, urlsplit

import boto3
import pytest
from ruamel.yaml import YAML

from tests.deploy import platforms
from tests.support import audited, breaks, commit, git, pathway

pytestmark = pytest.mark.usefixtures("nothing_outside")
VALUE = "kept-value-5c1e77"
WORKFLOW = {
    ".github/workflows/ship.yml": """
        on: [push, workflow_dispatch]
        jobs:
          ship:
            runs-on: ubuntu-latest
            environment: production
            env:
              A: ${{ secrets.IN_REPOSITORY }}
              B: ${{ secrets.in_environment }}
              C: ${{ secrets.IN_ORGANIZATION }}
              D: ${{ vars.SOME_REGION }}
              E: ${{ secrets.DEPLOY_TOKEN }}
              F: ${{ vars.OPTIONAL || 'x' }}
              G: ${{ secrets.GITHUB_TOKEN }}
            steps:
              - run: aws ecs update-service --service web
        """,
    ".github/workflows/test.yml": """
        on: push
        jobs:
          test: {runs-on: ubuntu-latest, steps: [{run: "true", env: {A: "${{ secrets.ONLY_FOR_TESTS }}"}}]}
        """,
}


class GitHub(platforms.GitHub):
    """Sources: https://docs.github.com/en/rest/actions/secrets and https://docs.github.com/en/rest/actions/variables"""

    def __init__(self):
        super().__init__()
        self.forbidden = ""
        self.names = {
            "actions/secrets": [*(f"OTHER_{number}" for number in range(40)), "IN_REPOSITORY", "DEPLOY_TOKENS"],
            "environments/production/secrets": ["IN_ENVIRONMENT"],
            "actions/organization-secrets": ["IN_ORGANIZATION"],
            "actions/variables": ["SOME_REGION"],
        }

    def answer(self, request, body):
        url = urlsplit(request.path)
        path, query = url.path.removeprefix("/repos/o/r/"), parse_qs(url.query)
        kind = next((kind for kind in ("secrets", "variables") if path.endswith(kind)), None)
        if kind is None:
            return super().answer(request, body)
        if path == self.forbidden:
            return 403, {"message": "Resource not accessible by personal access token"}
        names, size = self.names.get(path, []), int(query["per_page"][0])
        page = names[(int(query["page"][0]) - 1) * size :][:size]
        return 200, {"total_count": len(names), kind: [{"name": name, "value": VALUE} for name in page]}


@pytest.fixture
def github(monkeypatch, tmp_path):
    with GitHub() as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        monkeypatch.setenv("GH_TOKEN", "testing")
        git(commit(tmp_path, WORKFLOW), "remote", "add", "origin", f"{server.url}/o/r.git")
        yield server


def stored(project):
    return "".join(path.read_text() for path in project.glob(".architect-team/**/*") if path.is_file())


def test_without_the_flag_nothing_is_asked(tmp_path, github):
    assert (breaks(tmp_path), github.requests) == (set(), 0)


@pytest.mark.parametrize("fault", [None, (1, 429), (2, 503)])
def test_a_secret_that_nobody_has_set_is_broken(tmp_path, github, fault):
    github.fault = fault
    assert breaks(tmp_path, "--online") == {("not-kept", ".github/workflows/ship.yml", "DEPLOY_TOKEN")}
    run = pathway(tmp_path, "audit", "--online", "--verbose")
    assert "did you mean DEPLOY_TOKENS?" in run.out
    assert VALUE not in run.out + run.err + stored(tmp_path)


def test_a_missing_permission_is_unverified_and_named(tmp_path, github):
    github.forbidden = "environments/production/secrets"
    record = audited(tmp_path, "--online")
    unasked = [entry for entry in record["unverified"] if not entry.get("suspect")]
    assert (record["defects_found"], {entry["subject"] for entry in unasked}) == (
        [],
        {"IN_ENVIRONMENT", "DEPLOY_TOKEN"},
    )
    assert "`Environments: read`" in unasked[0]["reason"]


def test_the_github_target_s_gate_asks_too(tmp_path, github):
    github.create()
    github.commit = git(tmp_path, "rev-parse", "HEAD")
    run = pathway(tmp_path, "deploy", "--once", *github.flags)
    assert run.status == 0, "another workflow's secrets are not this one's concern"
    commit(tmp_path, {".github/workflows/deploy.yml": WORKFLOW[".github/workflows/ship.yml"]})
    github.commit = git(tmp_path, "rev-parse", "HEAD")
    run = pathway(tmp_path, "deploy", "--once", *github.flags)
    assert (run.status, "✗ the GitHub secret DEPLOY_TOKEN exists" in run.out, github.rollouts) == (3, True, 1), run.out


class GitLab(platforms.Server):
    """Source: Query.ciVariables, and Project's ciVariables, inheritedCiVariables and branchRules, in
    https://docs.gitlab.com/api/graphql/reference/"""

    is_maintainer = is_administrator = True

    def answer(self, request, body):
        def variable(key, scope="*", protected=False):
            return {"key": key, "environmentScope": scope, "protected": protected}

        asked = json.loads(body)
        query, index = asked["query"], int(asked["variables"]["after"] or 0)
        assert "value" not in query
        if "project(" not in query:
            pages = [[{"key": "MIRROR", "protected": False}]]
        elif "branchRules" in query:
            pages = [[{"name": name, "isProtected": True} for name in ("main", "release/*")]]
        elif "list: ciVariables" in query:
            pages = [[variable("HOST"), variable("GUARDED", protected=True)], [variable("TOKEN", "staging")]]
        else:
            pages = [[variable("USER_NAME")]]
        page = {"nodes": pages[index], "pageInfo": {"hasNextPage": index + 1 < len(pages), "endCursor": str(index + 1)}}
        if "project(" not in query:
            return 200, {"data": {"list": page if self.is_administrator else None}}
        return 200, {
            "data": {"project": {"repository": {"rootRef": "main"}, "list": page if self.is_maintainer else None}}
        }


@pytest.fixture
def gitlab(monkeypatch):
    with GitLab() as server:
        for name, value in {"GITLAB_HOST": server.url, "GITLAB_TOKEN": "testing", "CI_PROJECT_PATH": "o/r"}.items():
            monkeypatch.setenv(name, value)
        yield server


def test_gitlab_s_variables_by_environment(tmp_path, gitlab):
    script = "aws s3 sync . s3://$HOST/$USER_NAME/$TOKEN/$MIRROR/${FOLDER:-a}/$CI_COMMIT_SHA"
    commit(tmp_path, {".gitlab-ci.yml": f"ship:\n  environment: production\n  script: ['{script}']\n"})
    assert breaks(tmp_path, "--online") == {("not-kept", ".gitlab-ci.yml", "TOKEN")}
    for role, named in (("is_administrator", "administrator"), ("is_maintainer", "Maintainer")):
        setattr(gitlab, role, False)
        record = audited(tmp_path, "--online")
        assert (record["defects_found"], named in record["unverified"][0]["reason"]) == ([], True)


@pytest.mark.parametrize(("limit", "broken", "unverified"), [
    ("only: [main, release/1]", 0, 0),
    ("rules: [{if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH}, {when: never}]", 0, 0),
    ("only: {refs: [develop]}", 1, 0),
    ("""rules: [{if: '$CI_COMMIT_BRANCH == "main" || $CI_COMMIT_BRANCH == "develop"'}]""", 1, 0),
    ("only: [tags]", 0, 1),
    ("stage: deploy", 0, 1),
])  # fmt: skip
def test_a_protected_variable_reaches_only_protected_branches(tmp_path, gitlab, limit, broken, unverified):
    commit(tmp_path, {".gitlab-ci.yml": f"ship:\n  {limit}\n  script: ['aws s3 sync . s3://$GUARDED']\n"})
    record = audited(tmp_path, "--online")
    assert (len(record["defects_found"]), len(record["unverified"])) == (broken, unverified)
    assert all("unprotected branch develop" in defect for defect in record["defects_found"])


@pytest.mark.parametrize(("logs", "variables", "broken", "unverified"), [
    ("eu-west-1", {}, 0, 0),
    ("", {"AWS_REGION": "eu-west-1", "AWS_DEFAULT_REGION": "us-east-1"}, 0, 0),
    ("", {}, 0, 1),
    ("us-west-2", {}, 1, 0),
    ("us-west-2", {"AWS_REGION": "eu-west-1"}, 0, 1),
])  # fmt: skip
def test_a_bare_parameter_is_looked_for_in_the_task_s_region(
    tmp_path, monkeypatch, logs, variables, broken, unverified
):
    name = f"/web/{os.urandom(3).hex()}"
    container = {"name": "web", "image": "x", "memory": 64, "secrets": [{"name": "S", "valueFrom": name}]}
    if logs:
        options = {"awslogs-region": logs, "awslogs-group": "web", "awslogs-stream-prefix": "web"}
        container["logConfiguration"] = {"logDriver": "awslogs", "options": options}
    task = {"family": "web", "executionRoleArn": "r", "containerDefinitions": [container]}
    (tmp_path / "profile").write_text("[default]\nregion = us-east-1\n")
    with platforms.Ecs() as aws:
        aws.create()
        for key, value in {
            "AWS_ENDPOINT_URL": aws.url,
            "AWS_CONFIG_FILE": str(tmp_path / "profile"),
            **variables,
        }.items():
            monkeypatch.setenv(key, value)
        boto3.Session().client("ssm", "eu-west-1").put_parameter(Name=name, Value=VALUE, Type="String")
        record = audited(commit(tmp_path / "p", {"task.json": json.dumps(task, indent=1)}), "--online")
    doubts = [entry for entry in record["unverified"] if entry["subject"] == name]
    assert (len(record["defects_found"]), len(doubts)) == (broken, unverified)


@pytest.mark.parametrize(("remote", "runner", "action", "is_retired"), [
    ("git@github.com:o/r.git", "ubuntu-latest", "upload-artifact@v3", True),
    ("work:o/r.git", "ubuntu-latest", "upload-artifact@v3", True),
    ("https://shop.ghe.com/o/r", "ubuntu-latest", "upload-artifact@v3", True),
    ("git@github.example.com:o/r.git", "ubuntu-20.04", "upload-artifact@v3", False),
    ("https://github.com/o/r", "ubuntu-latest", "cache@v4.1.2", True),
    ("https://github.com/o/r", "ubuntu-latest", "cache@0c45773b623bea8c8e75f6c82b208c3cf94ea4f9", True),
    ("https://github.com/o/r", "ubuntu-latest", "cache@v3.4.0", False),
    ("https://github.com/o/r", "windows-2019", "cache@v4", True),
    ("https://github.com/o/r", "macos-13", "cache@v4", True),
])  # fmt: skip
def test_what_github_has_retired_is_retired_only_on_its_own_hosts(tmp_path, remote, runner, action, is_retired):
    steps = [
        {"uses": f"actions/{action}", "with": {"path": "/tmp"}},
        {"run": "aws ecs update-service --service web", "shell": "bash"},
    ]
    workflow = {"on": "push", "jobs": {"ship": {"runs-on": runner, "steps": steps}}}
    git(commit(tmp_path, {".github/workflows/ship.yml": json.dumps(workflow)}), "remote", "add", "origin", remote)
    assert ("retired" in {rule for rule, _, _ in breaks(tmp_path)}) == is_retired


def test_parameters_and_managed_secrets(tmp_path, monkeypatch):
    with platforms.Ecs() as aws:
        aws.create()
        monkeypatch.setenv("AWS_ENDPOINT_URL", aws.url)
        monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
        boto3.client("ssm").put_parameter(Name="/web/here", Value=VALUE, Type="String")
        arn = boto3.client("secretsmanager").create_secret(Name=f"s{os.urandom(3).hex()}", SecretString=VALUE)["ARN"]
        sources = [
            "arn:aws:ssm:eu-west-1:123456789012:parameter/web/here",
            "/web/gone",
            f"{arn}:key::",
            arn.replace(":secret:", ":secret:gone"),
        ]
        secrets = [{"name": f"S{index}", "valueFrom": source} for index, source in enumerate(sources)]
        task = {
            "family": "web",
            "executionRoleArn": "r",
            "containerDefinitions": [{"name": "web", "image": "x", "memory": 64, "secrets": secrets}],
        }
        found = breaks(commit(tmp_path, {"task.json": json.dumps(task, indent=1)}), "--online")
    assert found == {("not-kept", "task.json", sources[1]), ("not-kept", "task.json", sources[3])}


def test_a_real_cluster_s_secrets_and_config_maps(tmp_path, cluster, monkeypatch):
    applied = {"name": "here", "annotations": {"kubectl.kubernetes.io/last-applied-configuration": VALUE}}
    cluster.core.create_namespaced_secret(cluster.namespace, {"metadata": applied, "stringData": {"key": VALUE}})
    cluster.core.create_namespaced_config_map(cluster.namespace, {"metadata": {"name": "settings"}, "data": {"a": "1"}})
    replies, answer = [], cluster.answer
    cluster.answer = lambda *request: replies.append(answer(*request)) or replies[-1]
    (tmp_path / "kubeconfig").write_text(cluster.proxied_config())
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    spec = {
        "name": "web",
        "image": "elsewhere/web",
        "envFrom": [{"secretRef": {"name": "here"}}, {"secretRef": {"name": "gone"}}],
        "env": [
            {"name": key.upper(), "valueFrom": {"configMapKeyRef": {"name": "settings", "key": key}}} for key in "ab"
        ],
    }
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web", "namespace": cluster.namespace},
        "spec": {"containers": [spec]},
    }
    project = commit(tmp_path / "p")
    YAML().dump(pod, project / "pod.yaml")
    assert breaks(project, "--online") == {("not-kept", "pod.yaml", "gone"), ("not-kept", "pod.yaml", "settings")}
    assert replies
    assert VALUE not in str(replies)
