"""Workflows that work and only look wrong, and values that a finding must keep to itself."""

import pytest

from tests.projects import SERVER, WORKFLOW
from tests.stages.test_runner import BY_RULES, FTP, LOGIN, MAIN, PUSHED, RULES, SSH, TAGS, UPLOAD, flow, run, then
from tests.support import breaks, commit, git, pathway, suspects

FILES = SERVER | {"README.md": "# app\n", "src/a.py": "", ".tarignore": "", "pyproject.toml": '[project]\nname = "a"\n'}
OWN, RELEASE = "ghcr.io/acme/app:${{ github.sha }}", "gh release create $GITHUB_REF_NAME"

# fmt: off
WORKING = {
    "notes under a computed name": flow(run(
        "echo a > n-$GITHUB_REF_NAME.md", f"{RELEASE} --notes-file n-$GITHUB_REF_NAME.md"), on=TAGS),
    "an asset with a label": flow(run(
        "mkdir dist", "tar czf dist/a.tgz README.md", f'{RELEASE} "dist/a.tgz#Source code"'), on=TAGS),
    "a comment after a rule": flow(RULES + "type=sha\n      type=ref,event=branch # branches", BY_RULES, on=MAIN),
    "quoted fields of a rule": flow(
        RULES + '"type=match,pattern=v(.*)",group=1\n      type=raw,"value=x"\n      type=semver,"pattern={{major}}"',
        BY_RULES, on=TAGS),
    "values of tar's flags": flow(run(
        "tar -czf app.tgz --exclude-from .tarignore --mode 755 --format gnu src", "gh release upload v1 app.tgz")),
    "zip's password": flow(run("zip -r -P word out.zip src", f"{RELEASE} out.zip"), on=TAGS),
    "a file named in an action's env": flow(
        "- uses: acme/notes@v4\n  env: {OUTPUT: CHANGES.md}", run(f"{RELEASE} -F CHANGES.md"), on=TAGS),
    "a service's image": flow(LOGIN, run(
        "docker build -t app .", "docker tag postgres:16 ghcr.io/acme/db:16", "docker push ghcr.io/acme/db:16",
    )).replace("    steps:", "    services: {db: {image: 'postgres:16'}}\n    steps:"),
    "an image that a build tool makes": flow(LOGIN, run(
        f"docker build -t {OWN} .", "gradle dockerImage", "docker tag api:1 ghcr.io/acme/api:1")),
    "a virtual environment that its action activates": flow(
        "- uses: astral-sh/setup-uv@v6\n  with: {activate-environment: true}", run("uv sync", "coverage report")),
    "a folder on PATH that may be empty": flow(run('export PATH="$GOBIN:$PATH"', "ls")),
    "scp's joined flags": flow(run("scp -rP2222 -o StrictHostKeyChecking=no src app@192.0.2.1:/srv")),
    "platforms for a loop": flow(run("for p in ${{ matrix.platforms }}; do echo $p; done")).replace(
        "    steps:", "    strategy:\n      matrix:\n        include:\n          - os: a\n"
        "            platforms: linux/amd64 linux/arm64\n    steps:"),
    "a step that asks for its files first": flow("- run: bash gone.sh\n  if: hashFiles('gone.sh') != ''"),
    "a quoted tag": flow(LOGIN, PUSHED + '|\n      "ghcr.io/acme/app:1"'),
    "another remote's master": flow(run("git push https://a:${{ secrets.K }}@git.example.com/app.git HEAD:master")),
    "the system's variables": flow(run(
        ". /etc/os-release", 'echo "deb https://example.com $VERSION_CODENAME main" | sudo tee /etc/apt/a.list')),
    "the runner's variables": flow(run("$CONDA/bin/conda install x")),
    "a flag after --password-stdin": flow(run(
        'echo "${{ secrets.P }}" | docker login --password-stdin -u ${{ github.actor }} ghcr.io')),
    "a volume that is no image": flow(LOGIN, run(
        f"docker build -t {OWN} .", f"docker push {OWN}", f'{SSH} "docker run -d -v /opt/app:/app {OWN}"',
        f'{SSH} "docker run -d -v /home/u/app:/app {OWN}"')),
    "two spellings of home": flow(run('mkdir -p "$HOME/.ssh"', 'echo "${{ secrets.K }}" > ~/.ssh/id')),
    "programs that are asked for first": flow(run(
        "if command -v pnpm >/dev/null; then", "  pnpm --version", "fi", "if command -v trivy; then trivy fs .; fi")),
    "--unshallow behind a test": flow(run(
        'if [ "$(git rev-parse --is-shallow-repository)" = true ]; then', "  git fetch --unshallow", "fi",
    )).replace("@v4", "@v4\n        with: {fetch-depth: 0}"),
    "a folder on the FTP server": flow(FTP + "server: example.com\n    server-dir: ./public_html/"),
    "twine with no password": flow(
        run("pip install build twine", "python -m build", "twine upload dist/*"),
        top="permissions: {id-token: write}\n"),
    "|| inside a test's words": flow(run(
        """if [ "${{ github.event_name == 'push' && 'a' || 'b' }}" = a ]; then echo a; fi""",
        'if [ "$(git tag -l x || true)" = "" ]; then echo b; fi',
        'if [ -z "$(cat README.md 2>/dev/null || echo)" ]; then echo c; fi')),
    "an artifact that an action uploads": flow("- uses: acme/build-package@v2") + then(
        "- uses: actions/download-artifact@v4\n  with: {name: Packages, path: dist}",
        "- uses: pypa/gh-action-pypi-publish@release/v1", top="needs: deploy"),
    "a folded line that starts like a command":
        flow("- run: >\n    aws s3\n    cp README.md s3://b/ --no-sign-request"),
    "a quoted ~ in an input": flow(
        '- uses: actions/cache@v4\n  with: {path: "~/tools", key: a}', run("mkdir -p ~/tools", "cd ~/tools", "ls")),
    "a release tool that only prints": flow("- uses: actions/setup-python@v5", run(
        "pip install python-semantic-release", "semantic-release version --print", "semantic-release changelog")),
    "an old version in a comment": flow(
        "- uses: actions/jekyll-build-pages@v1", "- uses: actions/upload-pages-artifact@v3",
        "- uses: actions/deploy-pages@v4\n# was: actions/deploy-pages@v2"),
}
# fmt: on


def project_with(tmp_path, text):
    project = commit(tmp_path, FILES | {WORKFLOW: text})
    git(project, "remote", "add", "origin", "https://github.com/acme/app.git")
    for branch in ("HEAD", "main"):
        git(project, "update-ref", f"refs/remotes/origin/{branch}", "HEAD")
    return project


@pytest.mark.parametrize("text", WORKING.values(), ids=WORKING)
def test_what_only_looks_wrong(tmp_path, text):
    project = project_with(tmp_path, text)
    assert breaks(project) | suspects(project) == set()


ARGUMENTS = """#!/bin/bash
platform=""
while [[ $# -gt 0 ]]; do
  case $1 in
    --version) version="$2"; shift 2 ;;
    --platform) platform="$2"; shift 2 ;;
  esac
done
docker build -t ghcr.io/acme/app:$version . --platform $platform
"""
STORE = """FROM node:22 AS build
RUN npm config set cache /store
FROM node:22
COPY --from=build /store /store
"""
WITH_FILES = {
    "a script that reads its flags in a loop": ("./b.sh --version 1 --platform linux/amd64", {"b.sh": ARGUMENTS}),
    "a store that a setting names": ("ls", {"Dockerfile": STORE}),
    "an install in the first target": (
        "make",
        {"Makefile": "all:\n\tnpm install\n\tnpx rimraf a\n", "package.json": "{}"},
    ),
    "an install in a script": ("npm run all", {"package.json": '{"scripts": {"all": "npm install && jest"}}'}),
    "a version that no target uses": ("make a", {"Makefile": "V := $(shell git describe --tags)\na:\n\tls\n"}),
}


@pytest.mark.parametrize("name", WITH_FILES)
def test_what_only_looks_wrong_in_a_file_that_a_step_runs(tmp_path, name):
    command, files = WITH_FILES[name]
    project = commit(project_with(tmp_path, flow(LOGIN, run(command, f"docker build --push -t {OWN} ."))), files)
    assert breaks(project) | suspects(project) == set()


def test_a_projects_own_name_is_no_placeholder(tmp_path):
    project = project_with(tmp_path, flow(LOGIN, PUSHED + "ghcr.io/acme/your_notes:1"))
    assert suspects(project) == {("name-unknown", WORKFLOW, "placeholder")}
    git(project, "remote", "set-url", "origin", "https://github.com/acme/your_notes.git")
    assert suspects(project) == set()


@pytest.mark.parametrize(("steps", "piece"), [
    ([run("echo a > $PLACE/a.txt")], "a folder that is not there"),
    ([run("cp README.md ${{ env.PLACE }}/a.md")], "a folder that is not there"),
    ([run("tar czf $PLACE/a.tgz src")], "a folder that is not there"),
    ([run("zip -r $PLACE.zip src"), UPLOAD % ("a", "'web-*.zip'")], "packs one of another name"),
    ([run("zip -r web.zip src"), UPLOAD % ("a", "'${{ env.PLACE }}-*.zip'")], "packs one of another name"),
    ([LOGIN, PUSHED + "ghcr.io/${{ env.PLACE }}/app"], "another account"),
    ([LOGIN, run("docker build --push -t ghcr.io/$PLACE/app .")], "another account"),
])  # fmt: skip
def test_a_variables_value_is_not_printed(tmp_path, steps, piece):
    top = "permissions: write-all\nenv: {GH_TOKEN: '${{ github.token }}', PLACE: hushhush}\n"
    project = project_with(tmp_path, flow(*steps, top=top))
    text, json = (pathway(project, "audit", "--no-record", "--format", form) for form in ("text", "json"))
    assert piece in json.out
    assert "hushhush" not in text.out + text.err + json.out + json.err
