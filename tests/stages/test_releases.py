"""What a release counts on from the steps and the jobs before it."""

import json
import textwrap

import pytest

from tests.projects import SERVER, WORKFLOW, workflow
from tests.support import breaks, commit, pathway, suspects

PUSH = "- run: docker build --push -t registry.example.com/web ."
BUILDER = "- uses: docker/setup-buildx-action@v3"
RULES = "- id: meta\n  uses: docker/metadata-action@v5\n  with: {images: registry.example.com/web, tags: '%s'}"
BUILD = "- uses: docker/build-push-action@v6\n  with: {context: ., tags: '%s', %s}"
BY_RULES = BUILD % ("${{ steps.meta.outputs.tags }}", "push: true")
ON_TAGS = "on: {push: {tags: [v*]}}"


def rules_of(tmp_path, text, files=None):
    project = commit(tmp_path, SERVER | {WORKFLOW: text} | (files or {}))
    return {rule for rule, _, _ in breaks(project) | suspects(project)}


def job(name, *steps, top=""):
    listed = textwrap.indent("\n".join(["- uses: actions/checkout@v4", *steps]), " " * 6)
    return f"  {name}:\n{textwrap.indent(top, '    ')}    runs-on: ubuntu-latest\n    steps:\n{listed}\n"


@pytest.mark.parametrize(("text", "found"), [
    (workflow(PUSH + "\n  env:"), {"file-refused"}),
    (workflow(PUSH, top="env:\n  # A: b\n"), {"file-refused"}),
    (workflow(PUSH + "\n  env:\n    EMPTY:"), set()),
    (workflow(PUSH).replace("on: push", "on:\n  push:\n  workflow_dispatch:"), set()),
    (workflow(PUSH).replace("on: push", "on: {push: {paths: ['**'], paths-ignore: [a.md]}}"), {"file-refused"}),
    (workflow(PUSH).replace("on: push", "on: {push: {paths: ['**'], branches-ignore: [a]}}"), set()),
    (workflow("- run: |\n    echo '{{ toJSON(github) }}' > v.json", PUSH), {"expression-not-evaluated"}),
    (workflow("- run: |\n    echo '{{ toJSON(github) }}'", PUSH), set()),
    (workflow("- run: |\n    if [ -n \"$CI\" ]; then true\n    else:\n      true\n    fi", PUSH), {"command-refused"}),
    (workflow("- {uses: actions/checkout@v4, with: {ref: $A}}", PUSH, top="env: {A: b}\n"),
     {"shell-syntax-not-expanded"}),
])  # fmt: skip
def test_what_github_takes_otherwise_than_it_reads(tmp_path, text, found):
    assert rules_of(tmp_path, text) == found


def test_an_empty_env_is_taken_out(tmp_path):
    project = commit(tmp_path, SERVER | {WORKFLOW: workflow(PUSH + "\n  env:")})
    assert pathway(project, "fix", "--unsafe").status == 0
    assert (project / WORKFLOW).read_text() == workflow(PUSH)


@pytest.mark.parametrize(("on", "rule", "tag", "found"), [
    (ON_TAGS, "type=sha", "${{ github.sha }}", True),
    (ON_TAGS, "type=sha,format=long,prefix=", "${{ github.sha }}", False),
    (ON_TAGS, "type=semver,pattern={{version}}", "${{ github.ref_name }}", True),
    (ON_TAGS, "type=semver,pattern=v{{version}}", "${{ github.ref_name }}", False),
    (ON_TAGS, "type=semver,pattern={{version}}", "latest", False),
    ("on: {push: {branches: [main]}}", "type=sha", "latest", True),
    ("on: {push: {branches: [main]}}", "type=raw,value=latest", "latest", False),
])  # fmt: skip
def test_a_tag_that_the_rules_do_not_give(tmp_path, on, rule, tag, found):
    text = workflow(RULES % rule, BY_RULES, f"- run: docker pull registry.example.com/web:{tag}")
    assert ("image-not-pushed" in rules_of(tmp_path, text.replace("on: push", on))) == found


@pytest.mark.parametrize(("steps", "found"), [
    ([BUILDER, BUILD % ("web:1", "push: false")], {"image-not-pushed"}),
    ([BUILDER, BUILD % ("web:1", "load: true")], set()),
    ([BUILD % ("web:1", "push: false")], set()),
])  # fmt: skip
def test_an_image_that_stays_in_its_builder(tmp_path, steps, found):
    scan = "- uses: aquasecurity/trivy-action@0.28.0\n  with: {image-ref: 'web:1'}"
    assert rules_of(tmp_path, workflow(*steps, scan)) == found


@pytest.mark.parametrize(("other", "top", "found"), [
    ("web", "", True), ("api", "", False), ("web", "if: vars.A\n", False),
])  # fmt: skip
def test_two_jobs_that_push_under_one_tag(tmp_path, other, top, found):
    second = job("b", BUILD % (f"registry.example.com/{other}:1", "push: true, file: Dockerfile.b"), top=top)
    text = "on: push\njobs:\n" + job("a", BUILD % ("registry.example.com/web:1", "push: true")) + second
    assert ("image-not-pushed" in rules_of(tmp_path, text, {"Dockerfile.b": SERVER["Dockerfile"]})) == found


@pytest.mark.parametrize(("more", "found"), [("", {"artifact-missing"}), ("\n  with: {pattern: 'web-*'}", set())])
def test_a_download_of_everything_after_an_image_is_built(tmp_path, more, found):
    first = job("a", BUILD % ("registry.example.com/web:1", "push: true"))
    second = job("b", "- uses: actions/download-artifact@v4" + more, PUSH, top="needs: a\n")
    assert rules_of(tmp_path, "on: push\njobs:\n" + first + second) == found


@pytest.mark.parametrize(("condition", "found"), [("", {"condition-never-true"}), ("if: always()\n", set())])
def test_a_job_that_is_skipped_for_one_further_back(tmp_path, condition, found):
    jobs = (
        job("test", top="if: github.event_name == 'workflow_dispatch'\n"),
        job("build", top="needs: test\nif: always()\n"),
        job("ship", PUSH, top="needs: build\n" + condition),
    )
    assert rules_of(tmp_path, "on: [push, workflow_dispatch]\njobs:\n" + "".join(jobs)) == found


@pytest.mark.parametrize(("inputs", "found"), [
    ("release-type: node", {"never-started"}),
    ("release-type: node, token: '${{ secrets.BOT }}'", set()),
    ("token: '${{ secrets.BOT }}'", {"file-missing"}),
])  # fmt: skip
def test_a_bot_that_makes_every_release(tmp_path, inputs, found):
    listener = workflow(PUSH).replace("on: push", "on: {push: {branches: [main], tags: [v*]}}")
    text = workflow("- uses: googleapis/release-please-action@v4\n  with: {%s}" % inputs)  # noqa: UP031
    assert rules_of(tmp_path, text, {".github/workflows/image.yml": listener}) == found


@pytest.mark.parametrize(("node", "right", "more", "found"), [
    (22, "id-token", [], {"toolchain-too-old"}),
    (22, "id-token", ["- run: npm install -g npm@latest"], set()),
    (24, "id-token", [], set()),
    (24, "contents", [], {"not-granted"}),
])  # fmt: skip
def test_publishing_to_npm_with_no_token(tmp_path, node, right, more, found):
    setup = f"- uses: actions/setup-node@v4\n  with: {{node-version: {node}}}"
    text = workflow(setup, *more, "- run: npm publish", top=f"permissions: {{{right}: write}}\n")
    assert rules_of(tmp_path, text) == found


@pytest.mark.parametrize(("node", "found"), [(20, {"toolchain-too-old"}), (22, set())])
def test_a_release_tool_that_refuses_an_old_node(tmp_path, node, found):
    manifest = json.dumps({"devDependencies": {"semantic-release": "^25.0.0"}})
    setup = f"- uses: actions/setup-node@v4\n  with: {{node-version: {node}}}"
    text = workflow(setup, "- run: npm install && npx semantic-release")
    assert rules_of(tmp_path, text, {"package.json": manifest}) & {"toolchain-too-old"} == found


LOCK = {"chart/Chart.lock": "dependencies:\n- name: db\n  repository: https://charts.example.com\n"}
NODE = "- uses: actions/setup-node@v4\n  with: {node-version: %d}"
TO_NPM = "- run: npm publish --provenance\n  env: {NODE_AUTH_TOKEN: '${{ secrets.NPM }}'}"
RELEASER = {".goreleaser.yaml": "brews:\n  - token: '{{ .Env.TAP }}'\n"}


def package(**fields):
    return {"package.json": json.dumps({"name": "web", **fields}), ".gitignore": "dist/\n", ".npmrc": ""}


@pytest.mark.parametrize(("files", "wrong", "right", "rule"), [
    ({}, ["- run: cargo build --target wasm32-wasip1"], ["- run: rustup target add wasm32-wasip1"], "program-missing"),
    (LOCK, ["- run: helm dependency build chart"], ["- run: helm repo add a b"], "command-refused"),
    ({}, ["- run: npm version patch"], ["- run: git config user.name a"], "command-refused"),
    ({}, ["- run: twine upload a.whl"], ["- run: pip install twine"], "program-missing"),
    ({}, ["- uses: actions/upload-pages-artifact@v3"], ["- run: mkdir _site"], "file-missing"),
    (package(main="dist/a.js", repository="a/b"), [TO_NPM], ["- run: mkdir dist"], "file-missing"),
    (package(), [TO_NPM], ["- run: npm pkg set repository=a/b"], "command-refused"),
    (RELEASER, ["- run: GITHUB_TOKEN=a goreleaser release"],
     ["- run: echo TAP=a >> $GITHUB_ENV"], "ci-variable-missing"),
])  # fmt: skip
def test_a_step_that_counts_on_an_earlier_one(tmp_path, files, wrong, right, rule):
    assert rule in rules_of(tmp_path / "wrong", workflow(*wrong, PUSH), files)
    assert rule not in rules_of(tmp_path / "right", workflow(*right, *wrong, PUSH), files)


@pytest.mark.parametrize(("wrong", "right", "step"), [
    (NODE % 20, NODE % 24, "- run: npm install -g npm@latest"),
    (BUILD % ("a/web:1", "push: true"), BUILD % ("a/web:1", "push: true, provenance: false"),
     "- run: docker manifest create a/web a/web:1"),
])  # fmt: skip
def test_a_step_that_an_earlier_one_rules_out(tmp_path, monkeypatch, wrong, right, step):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-12-01T00:00:00")
    found = rules_of(tmp_path / "wrong", workflow(BUILDER, wrong, step, PUSH))
    assert len(found - rules_of(tmp_path / "right", workflow(BUILDER, right, step, PUSH))) == 1


@pytest.mark.parametrize(("given", "found"), [
    ("name: dist", True), ("name: dist, path: dist", False),
    ("path: dist", True), ("path: dist, merge-multiple: true", False),
    ("name: web, path: dist", True),
])  # fmt: skip
def test_where_a_download_lands(tmp_path, given, found):
    upload = "- run: frobnicate\n- uses: actions/upload-artifact@v4\n  with: {name: dist, path: dist/}"
    steps = f"- uses: actions/download-artifact@v4\n  with: {{{given}}}", "- run: gh release upload v1 dist/*"
    text = "on: push\njobs:\n" + job("web", upload) + job("b", *steps, top="needs: web\n")
    assert ("artifact-missing" in rules_of(tmp_path, text)) == found


def test_an_image_that_another_job_has_built(tmp_path):
    build, push = "- run: docker build -t registry.example.com/web .", "- run: docker push registry.example.com/web"
    text = "on: push\njobs:\n" + job("a", build) + job("b", push, top="needs: a\n")
    assert rules_of(tmp_path, text) == {"image-not-pushed"}


@pytest.mark.parametrize(("event", "found"), [("created", {"never-started"}), ("published", set())])
def test_a_release_that_starts_as_a_draft(tmp_path, event, found):
    drafts = {".github/workflows/draft.yml": workflow("- uses: release-drafter/release-drafter@v6")}
    text = workflow(PUSH).replace("on: push", f"on: {{release: {{types: [{event}]}}}}")
    assert rules_of(tmp_path, text, drafts) == found


STORE = """- run: echo "STORE=$(pnpm store path)" >> $GITHUB_ENV
- uses: actions/cache@v4
  with: {path: '${{ env.STORE }}', key: a}"""
WRANGLER = "- uses: cloudflare/wrangler-action@v3\n  with: {apiToken: a, command: pages deploy %s --project-name a}"
CACHE = "push: true, cache-to: 'type=registry,ref=registry.example.com/%s:cache'"
FILES = {
    "Makefile": "darwin:\n\ttrue\n",
    "site/index.html": "",
    "site/mkdocs.yml": "site_name: a\n",
    "compose.yaml": "services: {web: {build: .}}\n",
    "Dockerfile": SERVER["Dockerfile"] + "ARG BRANCH\n",
}


@pytest.mark.parametrize(("step", "wrong", "right", "rule"), [
    ("- run: npm install -g pnpm\n" + STORE + "\n- run: cd %s && ls", "pages", "site", "file-missing"),
    (WRANGLER, "public", "site", "file-missing"),
    ("- run: make %s", "mac", "darwin", "script-missing"),
    ("- run: docker compose build %s", ".", "web", "command-refused"),
    ("- run: pip install mkdocs && mkdocs build %s", "", "-f site/mkdocs.yml", "file-missing"),
    ("- run: V=1 && curl -O https://example.com/%s_linux", "$V", "${V}", "ci-variable-missing"),
    ("- run: docker build --push --build-arg %s=$GITHUB_REF_NAME -t a.example/web .", "BRANCH_NAME", "BRANCH",
     "build-arg-not-passed"),
    (BUILDER + "\n- run: docker buildx build --load --platform %s .", "linux/amd64,linux/arm64", "linux/amd64",
     "command-refused"),
    (BUILDER + "\n" + BUILD % ("registry.example.com/web", CACHE), "Web", "web", "image-not-pushed"),
    ("- run: ls\n  env:\n    A%s${{ vars.A }}", "=", ": ", "file-refused"),
])  # fmt: skip
def test_a_step_that_names_what_is_not_there(tmp_path, step, wrong, right, rule):
    assert rules_of(tmp_path / "wrong", workflow(step % wrong, PUSH), FILES) == {rule}
    assert rules_of(tmp_path / "right", workflow(step % right, PUSH), FILES) == set()


@pytest.mark.parametrize(("more", "found"), [("", {"not-granted"}), ("\n  continue-on-error: true", set())])
def test_the_tokens_rights_hold_on_windows_too(tmp_path, more, found):
    step = "- uses: softprops/action-gh-release@v2\n  with: {tag_name: v1}" + more
    text = workflow(step, top="permissions: {contents: read}\n").replace("ubuntu", "windows")
    assert rules_of(tmp_path, text) == found


@pytest.mark.parametrize(("needs", "found"), [("a", {"artifact-missing"}), ("[a, b]", set())])
def test_each_row_of_a_matrix_waits_for_its_artifact(tmp_path, needs, found):
    upload = "- uses: actions/upload-artifact@v4\n  with: {name: web-%s, path: Dockerfile}"
    download = "- uses: actions/download-artifact@v4\n  with: {name: 'web-${{ matrix.os }}'}"
    last = job("c", download, PUSH, top=f"needs: {needs}\nstrategy: {{matrix: {{os: [a, b]}}}}\n")
    assert rules_of(tmp_path, "on: push\njobs:\n" + job("a", upload % "a") + job("b", upload % "b") + last) == found


ON_WINDOWS = ("ubuntu-latest", "windows-latest")
TAKES_PATH = "- uses: softprops/action-gh-release@v2\n  with: {tag_name: '${{ env.VERSION }}'}"


@pytest.mark.parametrize("text", [
    workflow("- uses: docker/scout-action@v1\n  with: {image: 'local://web:scan'}", PUSH),
    workflow("- uses: cloudflare/wrangler-action@v3\n  with: {apiToken: '${{ secrets.A }}', command: deploy}"),
    workflow(WRANGLER % '--commit-message "from CI" "site"'),
    workflow("- run: docker compose build --progress plain web", PUSH),
    workflow("- run: pip install -qr requirements.in && twine check dist/a.whl"),
    workflow("- run: npm version --json", PUSH),
    workflow("- run: |\n    echo '{{ secrets.A }}' >&2", PUSH),
    workflow("- run: ./version.ps1", TAKES_PATH).replace(*ON_WINDOWS),
    workflow("- run: |\n    @'\n    export A=1\n    '@ | ssh a", PUSH).replace(*ON_WINDOWS),
])  # fmt: skip
def test_what_only_looks_like_those(tmp_path, text):
    assert rules_of(tmp_path, text, FILES | {"requirements.in": ""}) == set()
