"""What scripts and their commands lose."""

import json

from tests.cases.parts import (
    COMPOSE,
    FIX,
    FROM_FILE,
    PUBLISH,
    TURBO,
    URL,
    Break,
)
from tests.projects import (
    NEEDS_DATABASE,
    PUSH,
    SERVER,
    VITE,
    WORKFLOW,
    dockerfile,
    manifest,
    workflow,
)

BROKEN = {
    "export in a step": Break(
        files=VITE | {WORKFLOW: workflow(f"- run: export {URL}=${{{{ vars.A }}}}", "- run: npm run build", PUBLISH)},
        rule="scope-ends",
        at=WORKFLOW,
        repair=FIX,
    ),
    "missing script": Break(
        files=FROM_FILE | {"package.json": manifest().replace('"build"', '"bundle"')},
        rule="script-missing",
        at="Dockerfile",
        repair=VITE,
    ),
    "NODE_ENV": Break(
        files=FROM_FILE | {"Dockerfile": dockerfile("ENV NODE_ENV=production")},
        rule="dev-dependency-omitted",
        at="Dockerfile",
        repair=FIX,
    ),
    "Turborepo": Break(
        files=TURBO | {"turbo.json": '{"tasks": {"build": {}}}'},
        rule="turbo-strips-variable",
        at="turbo.json",
        repair={"turbo.json": '{"tasks": {"build": {"env": ["RELEASE_*"]}}}'},
    ),
    "sourced, not exported": Break(
        files=SERVER
        | {
            "server.js": NEEDS_DATABASE,
            "app.env": "DATABASE_URL=x\n",
            "go.sh": "#!/bin/sh\n. ./app.env\nexec node server.js\n",
            "compose.yaml": COMPOSE + "    command: ./go.sh\n",
        },
        rule="not-exported",
        at="go.sh",
        repair=FIX,
    ),
    "a script that moved, after an unknown tool": Break(
        files=SERVER
        | {"tools/ci/tag.sh": "echo\n"}
        | {WORKFLOW: workflow("- run: banner hello", "- run: bash tools/tag.sh", PUSH.format(""))},
        rule="file-missing",
        at=WORKFLOW,
        repair=FIX,
    ),
    "a slip in a script's name, after a download": Break(
        files=SERVER
        | {"release.sh": "#!/bin/sh\n"}
        | {WORKFLOW: workflow("- run: tar xzf /tmp/tools.tgz", "- run: ./relese.sh", PUSH.format(""))},
        is_suspect=True,
        rule="file-missing",
        at=WORKFLOW,
        repair=FIX,
    ),
    "a file read inside a substitution": Break(
        files=SERVER
        | {"api/VERSION": "1"}
        | {WORKFLOW: workflow('- run: echo "V=$(head -n 1 VERSION)" >> $GITHUB_ENV', PUSH.format(""))},
        rule="file-missing",
        at=WORKFLOW,
        repair=FIX,
    ),
    "sudo drops an exported value": Break(
        files=VITE
        | {
            "Dockerfile": dockerfile("ARG VITE_API_URL"),
            WORKFLOW: workflow("- run: sudo docker build --build-arg VITE_API_URL --push .\n  env: {VITE_API_URL: x}"),
        },
        rule="not-exported",
        at=WORKFLOW,
        repair=FIX,
    ),
    "a prefix that the same command expands": Break(
        files=SERVER | {WORKFLOW: workflow('- run: TAG=v1 deploy --tag "$TAG"', PUSH.format(""))},
        rule="not-exported",
        at=WORKFLOW,
        repair={WORKFLOW: workflow('- run: TAG=v1; deploy --tag "$TAG"', PUSH.format(""))},
    ),
    "a package's own turbo.json replaces the list": Break(
        files=TURBO
        | {
            "turbo.json": json.dumps({"tasks": {"build": {"env": ["RELEASE_NAME"]}}}),
            "apps/a/turbo.json": json.dumps({"tasks": {"build": {"env": ["OTHER"]}}}),
        },
        rule="turbo-strips-variable",
        at="apps/a/turbo.json",
        repair={"apps/a/turbo.json": json.dumps({"tasks": {"build": {"env": ["$TURBO_EXTENDS$", "OTHER"]}}})},
    ),
}
