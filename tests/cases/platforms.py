"""Hosting platforms, and the CI systems and build tools beside GitHub's."""

import json

from tests.cases.parts import ENV, FIX, Break
from tests.projects import LISTEN, NODE_IMAGE, SERVER, VITE, WORKFLOW, dockerfile, manifest, workflow

SITE = VITE | {".env": ENV}
NETLIFY = '[build]\ncommand = "npm run build"\npublish = "%s"\n'
CIRCLE = (
    "version: 2.1\ncommands:\n  image:\n    parameters: {folder: {type: string}}\n    steps:\n"
    "      - run: docker build --push << parameters.folder >>\n"
    "jobs:\n  ship:\n    steps:\n      - checkout\n      - image: {folder: %s}\nworkflows:\n  main: {jobs: [ship]}\n"
)
AZURE = (
    "variables: {api: https://api.example}\nsteps:\n  - task: Docker@2\n    inputs:\n      repository: web\n"
    "      command: %s\n      arguments: --push --build-arg VITE_API_URL=$(api)\n"
)
GORELEASER = "project_name: shop\ndockers:\n  - image_templates: [registry.example.com/shop]\n"
SKAFFOLD = "build:\n  artifacts:\n    - image: web\n"
ARG = VITE | {"Dockerfile": dockerfile("ARG VITE_API_URL")}

BROKEN = {
    "Fly's internal port": Break(
        files=SERVER | {"fly.toml": "[http_service]\ninternal_port = 8080\n"},
        rule="port-mismatch",
        at="fly.toml",
        repair=FIX,
    ),
    "Fly's ignorefile, which BuildKit does not read": Break(
        files=SERVER
        | {"fly.toml": '[build]\nignorefile = "fly.ignore"\n', "fly.ignore": "", ".dockerignore": "server.js\n"},
        rule="context-excludes-file",
        at=".dockerignore",
        repair=FIX,
    ),
    "Fly's static folder": Break(
        files=SERVER | {"public/a.css": "", "fly.toml": '[[statics]]\nguest_path = "/public"\n'},
        rule="file-missing",
        at="fly.toml",
        repair={"fly.toml": '[[statics]]\nguest_path = "/app/public"\n'},
    ),
    "a Procfile's script": Break(
        files={"server.js": "", "Procfile": "worker: node sever.js\n"},
        rule="file-missing",
        at="Procfile",
        repair=FIX,
        is_suspect=True,
    ),
    "a fixed port on Heroku": Break(
        files={"server.js": LISTEN, "app.json": "{}", "Procfile": "web: node server.js\n"},
        rule="port-mismatch",
        at="server.js",
        repair={"server.js": LISTEN.replace("3000", "process.env.PORT")},
    ),
    "loopback on Render": Break(
        files={
            "main.py": "",
            "render.yaml": "services:\n  - {type: web, runtime: python, startCommand: 'uvicorn main:app'}\n",
        },
        rule="listens-on-loopback",
        at="render.yaml",
        repair={
            "render.yaml": "services:\n  - {type: web, runtime: python, startCommand: 'uvicorn main:app --host 0.0.0.0'}\n"
        },
    ),
    "Railway's Dockerfile": Break(
        files={"railway.json": json.dumps({"build": {"dockerfilePath": "api.Dockerfile"}}), "server.js": LISTEN},
        rule="file-missing",
        at="railway.json",
        repair={"api.Dockerfile": NODE_IMAGE},
    ),
    "Netlify's folder": Break(
        files=SITE | {"netlify.toml": NETLIFY % "build"},
        rule="output-elsewhere",
        at="netlify.toml",
        repair={"netlify.toml": NETLIFY % "dist"},
    ),
    "Vercel's command": Break(
        files=SITE | {"vercel.json": json.dumps({"buildCommand": "npm run prod"})},
        rule="script-missing",
        at="vercel.json",
        repair={"vercel.json": "{}"},
    ),
    "a CircleCI command's parameter": Break(
        files=SERVER | {".circleci/config.yml": CIRCLE % "api"},
        rule="file-missing",
        at=".circleci/config.yml",
        repair={".circleci/config.yml": CIRCLE % "."},
    ),
    "Azure's buildAndPush ignores arguments": Break(
        files=ARG | {"azure-pipelines.yml": AZURE % "buildAndPush"},
        rule="build-arg-not-passed",
        at="azure-pipelines.yml",
        repair={"azure-pipelines.yml": AZURE % "build"},
    ),
    "GoReleaser's extra files": Break(
        files={"Dockerfile": "FROM scratch\nCOPY shop shop.toml /\n", "shop.toml": "", ".goreleaser.yaml": GORELEASER},
        rule="context-excludes-file",
        at=".goreleaser.yaml",
        repair={".goreleaser.yaml": GORELEASER + "    extra_files: [shop.toml]\n"},
    ),
    "Skaffold's build arguments": Break(
        files=ARG | {"skaffold.yaml": SKAFFOLD},
        rule="build-arg-not-passed",
        at="skaffold.yaml",
        repair={"skaffold.yaml": SKAFFOLD + "      docker: {buildArgs: {VITE_API_URL: '{{.API}}'}}\n"},
    ),
    "a command of an Nx project": Break(
        files={
            "package.json": manifest("nx build api", {"nx": "21"}),
            "api/project.json": json.dumps({"targets": {"build": {"command": "sh {projectRoot}/pack.sh"}}}),
            WORKFLOW: workflow("- run: npm ci || npm install", "- run: npm run build"),
        },
        rule="file-missing",
        at="api/project.json",
        repair={"api/pack.sh": ""},
    ),
}
