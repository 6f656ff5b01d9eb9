"""Repairs of a build that names a context, a Dockerfile or a source where it no longer is."""

import pytest

from tests.projects import WORKFLOW, workflow
from tests.support import breaks, commit, pathway

COPIES = "FROM nginx\nCOPY site/index.html /usr/share/nginx/html/\n"
SITE = {"site/index.html": "<p>"}
COMPOSE = "services:\n  web:\n    build:%s\n"
PUSH = "- run: docker build --push -t registry.example.com/web %s"
CASES = {
    "Compose's context is too deep": (
        SITE | {"docker/Dockerfile": COPIES, "compose.yaml": COMPOSE % "\n      context: docker"},
        ("compose.yaml", "      context: .\n      dockerfile: docker/Dockerfile\n"),
    ),
    "a command's context is too deep": (
        SITE | {"docker/Dockerfile": COPIES, WORKFLOW: workflow(PUSH % "docker")},
        (WORKFLOW, "build -f docker/Dockerfile --push -t registry.example.com/web .\n"),
    ),
    "every source counts from above the context": (
        SITE
        | {
            "site/about.html": "<p>",
            "Dockerfile": COPIES + "COPY site/about.html /usr/share/nginx/html/\n",
            WORKFLOW: workflow(PUSH % "-f Dockerfile site"),
        },
        (WORKFLOW, "registry.example.com/web -f Dockerfile .\n"),
    ),
    "the Dockerfile moved": (
        SITE | {"docker/Dockerfile": COPIES, "compose.yaml": COMPOSE % " ."},
        ("compose.yaml", "      context: .\n      dockerfile: docker/Dockerfile\n"),
    ),
    "the Dockerfile moved with its files": (
        {"api/Dockerfile": "FROM nginx\nCOPY . .\n", "api/go.mod": "", WORKFLOW: workflow(PUSH % ".")},
        (WORKFLOW, "docker build --push -t registry.example.com/web api\n"),
    ),
    "the Dockerfile moved without its files": (
        SITE | {"ops/Dockerfile": "FROM nginx\nCOPY . /a\n", "ops/keys.tfvars": "", WORKFLOW: workflow(PUSH % "site")},
        (WORKFLOW, "build -f ops/Dockerfile --push -t registry.example.com/web site\n"),
    ),
    "an argument is spelt like the context": (
        {"api/Dockerfile": "FROM nginx\n", "api/go.mod": "", WORKFLOW: workflow(PUSH % ". --build-arg ROOT=.")},
        (WORKFLOW, "web api --build-arg ROOT=.\n"),
    ),
    "one of several files of its name moved with its folder": (
        {"Dockerfile": "FROM nginx\n", "conf/api/a.toml": "", "conf/web/a.toml": ""}
        | {WORKFLOW: workflow("- run: cp api/a.toml b", PUSH % ".")},
        (WORKFLOW, "cp conf/api/a.toml b\n"),
    ),
    "a Dockerfile below the context is not exchanged for the root's": (
        {"Dockerfile": "FROM nginx\n", "job/Dockerfile": "FROM nginx\nCOPY a.xml /\n", "job/a.xml": ""}
        | {WORKFLOW: workflow(PUSH % "-f job/Dockerfile .")},
        ("job/Dockerfile", "COPY job/a.xml /\n"),
    ),
    "the Dockerfile stands for the context": (
        SITE | {"Dockerfile": "FROM nginx\n", "Dockerfile.arm": COPIES, WORKFLOW: workflow(PUSH % "Dockerfile.arm")},
        (WORKFLOW, "build -f Dockerfile.arm --push -t registry.example.com/web .\n"),
    ),
    "the context ends a command of several lines": (
        SITE
        | {
            "docker/Dockerfile": COPIES,
            WORKFLOW: workflow("- run: |\n    docker build --push -t a.example/b \\\n    docker"),
        },
        (WORKFLOW, "build -f docker/Dockerfile --push -t a.example/b \\\n          .\n"),
    ),
    "every source counts from the Dockerfile's folder": (
        {"api/Dockerfile": "FROM nginx\nCOPY a.html /a/\nCOPY b.html /a/\n", "api/a.html": "", "api/b.html": ""}
        | {WORKFLOW: workflow(PUSH % "-f api/Dockerfile .")},
        (WORKFLOW, "-f api/Dockerfile api\n"),
    ),
    "a source that keeps its name moved": (
        {"web/a.html": "", "Dockerfile": "FROM nginx\nCOPY a.html /site/a.html\n", "compose.yaml": COMPOSE % " ."},
        ("Dockerfile", "COPY web/a.html /site/a.html\n"),
    ),
    "the context moved": (
        {"apps/web/Dockerfile": "FROM nginx\n", "compose.yaml": COMPOSE % " ./web"},
        ("compose.yaml", "build: apps/web\n"),
    ),
    "a source is named from above the context": (
        SITE | {"site/Dockerfile": COPIES, "compose.yaml": COMPOSE % " site"},
        ("site/Dockerfile", "COPY index.html /usr"),
    ),
    "a source moved": (
        {"public/index.html": "<p>", "Dockerfile": COPIES, "compose.yaml": COMPOSE % " ."},
        ("Dockerfile", "COPY public/index.html /usr"),
    ),
    "a source has another ending": (
        {"app.config.mjs": "", "Dockerfile": "FROM nginx\nCOPY ./app.config.js /\n", "compose.yaml": COMPOSE % " ."},
        ("Dockerfile", "COPY ./app.config.mjs /\n"),
    ),
    "a keyword stands twice": (
        {"Dockerfile": "FROM nginx\nRUN RUN mkdir /a\n", "compose.yaml": COMPOSE % " ."},
        ("Dockerfile", "\nRUN mkdir /a\n"),
    ),
    "the token has no rights at all": (
        {
            WORKFLOW: workflow("- uses: pypa/gh-action-pypi-publish@release/v1", top="permissions: {}\n"),
        },
        (WORKFLOW, "permissions: {id-token: write}\n"),
    ),
    "an action's context is too deep": (
        SITE
        | {
            "docker/Dockerfile": COPIES,
            WORKFLOW: workflow("- uses: docker/build-push-action@v6\n  with:\n    context: docker\n    push: true"),
        },
        (WORKFLOW, "file: docker/Dockerfile"),
    ),
    "npm ci has no lock file": (
        {"package.json": "{}", "Dockerfile": "FROM node:22\nWORKDIR /a\nCOPY . .\nRUN npm ci --omit=dev\n"},
        ("Dockerfile", "RUN npm install --omit=dev"),
    ),
    "an ENV has no value": ({"Dockerfile": "FROM nginx\nARG MODE\nENV MODE\n"}, ("Dockerfile", "ENV MODE=$MODE\n")),
    "an install needs root": (
        {"Dockerfile": 'FROM node:22-alpine\nUSER node:node\nRUN apk add \\\n  curl\nCMD ["node"]\n'},
        ("Dockerfile", "USER root\nRUN apk add \\\n  curl\nUSER node:node\nCMD"),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_is_repaired_only_on_request(tmp_path, name):
    files, (path, expected) = CASES[name]
    assert pathway(commit(tmp_path, files), "fix").status == 1
    assert pathway(tmp_path, "fix", "--unsafe").status == 0
    assert expected in (tmp_path / path).read_text()
    assert not breaks(tmp_path)


@pytest.mark.parametrize(("named", "existing"), [
    ("services/api", "services/web"), ("deploy/production", "deploy/staging"), ("api-v2", "api-v1"),
    (".", ".devcontainer"), (".", "examples/demo"), ("services/api", "docker"), (".", "db"),
])  # fmt: skip
def test_no_other_dockerfile_ships_under_the_images_name(tmp_path, named, existing):
    text = workflow(PUSH % named)
    commit(tmp_path, {f"{existing}/Dockerfile": "FROM nginx\nCOPY a.conf /\n", f"{existing}/a.conf": ""})
    commit(tmp_path, {"go.mod": "", "services/api/a.py": "", WORKFLOW: text})
    assert pathway(tmp_path, "fix", "--unsafe", "--suspects").status == 1
    assert (tmp_path / WORKFLOW).read_text() == text


def test_an_empty_patch_is_not_offered_to_git(tmp_path):
    project = commit(tmp_path, SITE | {"Dockerfile": COPIES})
    done = pathway(project, "fix", "--output", str(tmp_path / "fix.patch"))
    assert "the patch is empty" in done.err
    assert "git apply" not in done.err
