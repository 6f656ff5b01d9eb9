"""Steps that GitHub or Docker would refuse, or would run otherwise than they were meant."""

import pytest

from tests.projects import SERVER, WORKFLOW, workflow
from tests.support import breaks, commit, git, suspects

PUSH = "- run: docker build --push -t registry.example.com/web ."
BUILD = "- uses: docker/build-push-action@v6\n  with:\n    tags: registry.example.com/web\n    %s"
STEPS = {
    "push: github.event_name != 'schedule' && github.ref == 'refs/heads/main'": "expression-not-evaluated",
    "platforms: linux/arm32v7": "command-refused",
    "push: ${{ startsWith('refs/tags/', github.ref) }}": "condition-never-true",
    "push: true\n  platforms: linux/amd64": "file-refused",
}


def rules_of(project):
    return {rule for rule, _, _ in breaks(project) | suspects(project)}


@pytest.mark.parametrize("line", STEPS)
def test_a_mistake_in_an_action_s_step(tmp_path, line):
    assert STEPS[line] in rules_of(commit(tmp_path, SERVER | {WORKFLOW: workflow(BUILD % line, PUSH)}))


@pytest.mark.parametrize(("command", "found"), [("push", True), ("prune -af", True), ("system prune -af", False)])
def test_a_command_that_docker_lacks(tmp_path, command, found):
    project = commit(tmp_path, SERVER | {WORKFLOW: workflow(PUSH, f"- run: docker {command}")})
    assert ("command-refused" in rules_of(project)) == found


@pytest.mark.parametrize(("ignored", "found"), [("", {"file-missing"}), ("Dockerfile.web\n", set())])
def test_a_missing_dockerfile_where_an_archive_was_unpacked(tmp_path, ignored, found):
    steps = "- run: curl -L https://example.com/tool.tgz | tar -xz", PUSH.replace("--push", "--push -f Dockerfile.web")
    project = commit(tmp_path, SERVER | {".gitignore": ignored, WORKFLOW: workflow(*steps)})
    assert (rules_of(project), breaks(project)) == (found, set())


LOGIN = "- uses: docker/login-action@v3\n  with: {registry: ghcr.io, username: a, password: '${{ github.token }}'}"
ACTION = "- uses: docker/build-push-action@v6\n  with:\n    tags: %s"


@pytest.mark.parametrize(
    ("step", "found"),
    [
        (ACTION % "ghcr.io/a/web\n    push: true", set()),
        (ACTION % "ghcr.io/a/web", {"image-not-pushed"}),
        (ACTION % "ghcr.io/${{ github.repository_owner }}:1\n    push: true", {"image-not-pushed"}),
        (ACTION % "ghcr.io/a/web:${GITHUB_SHA::7}\n    push: true", {"shell-syntax-not-expanded"}),
        ("- uses: docker/setup-buildx-action@v3@v2\n" + PUSH, {"file-refused"}),
    ],
)
def test_what_is_pushed_after_a_login(tmp_path, step, found):
    assert rules_of(commit(tmp_path, SERVER | {WORKFLOW: workflow(LOGIN, step)})) == found


@pytest.mark.parametrize(("right", "found"), [("contents: write", {"not-granted"}), ("packages: read", set())])
def test_a_login_with_no_right_to_packages(tmp_path, right, found):
    text = f"permissions:\n  {right}\n" + workflow(LOGIN, "- run: fastlane release")
    project = commit(tmp_path, SERVER | {WORKFLOW: text})
    assert (rules_of(project), breaks(project)) == (found, set())


COPY = "- uses: appleboy/scp-action@v1\n  with: {host: a, key: b, target: c, source: %s}"
TWO_PLATFORMS = BUILD % "push: true\n    platforms: linux/amd64,linux/arm64"


@pytest.mark.parametrize(("steps", "found"), [
    (["- run: scp a.conf -r etc me@example.com:/srv"], {"command-refused"}),
    (["- run: scp -r a.conf etc/* me@example.com:/srv"], set()),
    (["- run: scp ${{ vars.FLAGS }} -r etc me@example.com:/srv"], set()),
    (["- run: scp -rP 22 -r etc me@example.com:/srv", "- run: scp -rF a.conf -P 22 etc me@example.com:/srv"], set()),
    ([COPY % '"a.conf,\\n# gone\\nold.conf"'], set()),
    (["- run: scp -r config/* me@example.com:/srv"], {"file-missing"}),
    ([COPY % '"a.conf\\netc"'], {"file-missing"}),
    ([COPY % "a.conf etc"], {"file-missing"}),
    ([COPY % '"a.conf,\\n etc\\n"'], set()),
    (["- run: ssh me@example.com docker compose -e A=b up -d"], {"command-refused"}),
    (["- run: ssh me@example.com docker compose run -e A=b web"], set()),
    (["- run: docker build --push -t hub.docker.com/a/web ."], {"image-not-pushed"}),
    ([BUILD.replace("/web", "/web:$GITHUB_SHA") % "push: true"], {"shell-syntax-not-expanded"}),
    (["- uses: someone/changelog@v1", TWO_PLATFORMS], {"command-refused"}),
    (["- uses: someone/docker-prelude@v1", TWO_PLATFORMS], set()),
], ids=range(15))  # fmt: skip
def test_what_is_sent_and_how(tmp_path, steps, found):
    files = {"a.conf": "", "etc/b.conf": "", WORKFLOW: workflow(*steps, PUSH)}
    assert rules_of(commit(tmp_path, SERVER | files)) - {"not-granted"} == found


@pytest.mark.parametrize(("owner", "found"), [("Shop", {"file-missing"}), ("other", set())])
def test_a_call_of_the_projects_own_workflow_by_the_repositorys_name(tmp_path, owner, found):
    text = workflow(PUSH).rstrip() + f"\n  lint:\n    uses: {owner}/web/.github/workflows/lint.yml@main\n"
    project = commit(tmp_path, SERVER | {WORKFLOW: text})
    git(project, "remote", "add", "origin", "https://github.com/shop/web.git")
    assert (rules_of(project), breaks(project)) == (found, set())
