"""Projects that only look broken."""

from tests.cases import terraform
from tests.cases.parts import (
    COMPOSE,
    ENV,
    FROM_FILE,
    PIP,
    PUBLISH,
    PUSHED,
    PYTHON,
    READS_SECRET,
    SERVICE,
    URL,
    WITH_DATABASE,
)
from tests.projects import (
    NEEDS_DATABASE,
    NODE_IMAGE,
    PUSH,
    READ,
    SERVER,
    SHIPPED,
    VITE,
    WORKFLOW,
    deployment,
    dockerfile,
    manifest,
    workflow,
)

HEALTHY = {
    "variables that Terraform computes": terraform.applied()
    | terraform.DATABASE
    | {
        "infra/main.tf": (terraform.CALL % "A").replace("{ A = aws_db_instance.main.endpoint }", "data.x.y.z"),
        "modules/service/main.tf": terraform.MODULE,
    },
    "an optional secret that is exported": FROM_FILE | {"Dockerfile": dockerfile(READS_SECRET % "export UPLOAD_TOKEN")},
    "a module that comes from the project's own wheel": {
        "Dockerfile": "FROM python:3.12 AS build\nCOPY . .\nRUN python -m build -o /dist\n"
        'FROM python:3.12\nWORKDIR /app\nCOPY --from=build /dist /tmp\nRUN pip install /tmp/*.whl\nCMD ["python", "-m", "app"]\n',
        "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
        "app/__main__.py": "",
    },
    "a check-only build": VITE | {WORKFLOW: workflow("- run: npm run build")},
    "an open door": SHIPPED | {WORKFLOW: None},
    "an ARG in the parent stage": SHIPPED
    | {"Dockerfile": f"FROM node:22 AS base\nARG {URL}\n" + dockerfile().replace("node:22", "base")},
    "an unreachable stage": FROM_FILE | {"Dockerfile": "FROM alpine AS old\nCOPY gone.txt /\n" + dockerfile()},
    "a pattern that is anchored": {f"web/{path}": text for path, text in (VITE | {".env": ENV}).items()}
    | PUSHED
    | {".dockerignore": ".env\n", "Dockerfile": dockerfile().replace("COPY . .", "COPY web .")},
    "a guard in another module": FROM_FILE
    | {
        ".env": None,
        "src/main.ts": 'import { url } from "./c";\nif (url) fetch(`${url}/x`);\n',
        "src/c.ts": f"export const url = import.meta.env.{URL};\n",
    },
    "a module that nothing imports": FROM_FILE | {"src/old.ts": READ.replace("API", "OLD")},
    "types that are not copied": FROM_FILE
    | {
        ".dockerignore": "types\n",
        "types/t.ts": "export interface T {}\n",
        "src/main.ts": 'import { T } from "../types/t";\nlet t: T;\n',
    },
    "optional chain beside a plain read": FROM_FILE
    | {"src/main.ts": f"fetch(import.meta?.env?.{URL} + import.meta.env.MODE);\n"},
    "a file that an unknown step may write": VITE
    | {"Dockerfile": dockerfile(), WORKFLOW: workflow("- run: vault-render --out .env", PUSH.format(""))},
    "an action that may set variables": VITE
    | {WORKFLOW: workflow("- uses: some/dotenv-action@v1", "- run: npm run build", PUBLISH)},
    "a multi-line GITHUB_ENV": VITE
    | {WORKFLOW: workflow(f"- run: printf '{URL}<<E\\nx\\nE\\n' >> $GITHUB_ENV", "- run: npm run build", PUBLISH)},
    "computed build arguments": SHIPPED | {WORKFLOW: workflow(PUSH.format("$(make-args)"))},
    "a tolerated failure": FROM_FILE | {"Dockerfile": dockerfile("RUN ./optional.sh || true")},
    "a script that swaps values in at start": VITE
    | {
        "Dockerfile": dockerfile() + "COPY s.sh /docker-entrypoint.d/\n",
        "s.sh": f"#!/bin/sh\nenvsubst '${URL}' < a > b\n",
    },
    "a leftover variant": FROM_FILE | {"Dockerfile.pnpm": "FROM node\nCOPY pnpm-lock.yaml .\n"},
    "Nuxt's development server": {
        "package.json": manifest("nuxt dev", {"nuxt": "3.17.7"}),
        "Dockerfile": "FROM node\nWORKDIR /app\nCOPY . .\nENV HOST=0.0.0.0\nCMD npm run build\n",
        "compose.yaml": COMPOSE + "    ports: [3000:3000]\n",
    },
    "a bind mount": SERVER
    | {"Dockerfile": NODE_IMAGE.replace("COPY . .\n", ""), "compose.yaml": COMPOSE + "    volumes: ['.:/app']\n"},
    "a Compose file that goes on top": SERVER
    | {"server.js": NEEDS_DATABASE, "compose.prod.yaml": COMPOSE}
    | WITH_DATABASE,
    "a Secret kept elsewhere": SERVER
    | PUSHED
    | {"server.js": NEEDS_DATABASE, "k8s/web.yaml": deployment("envFrom: [{secretRef: {name: web}}]", SERVICE % 3000)},
    "a Helm chart": SERVER
    | PUSHED
    | {
        "server.js": NEEDS_DATABASE,
        "c/Chart.yaml": "name: c\n",
        "c/templates/d.yaml": deployment('{{- include "env" . }}'),
    },
    "Terraform": SERVER
    | PUSHED
    | {
        "server.js": NEEDS_DATABASE,
        "main.tf": (
            'resource "aws_ecs_task_definition" "web" {\n'
            '  container_definitions = jsonencode([{ image = "r/web:1", environment = var.env }])\n}\n'
            'variable "env" {}\n'
        ),
    },
    "a read inside a function": {
        "a.py": 'import os\n\ndef later():\n    return os.environ["X_URL"]\n',
        "Dockerfile": PYTHON % ("a.py .", '"a.py"'),
        "compose.yaml": COMPOSE,
    },
    "an optional import": {
        "a.py": "try:\n    import local\nexcept ImportError:\n    pass\n",
        "local.py": "",
        "Dockerfile": PYTHON % ("a.py .", '"a.py"'),
    },
    "a binary that is built by hand first": {"Dockerfile": "FROM scratch\nCOPY bin/app /\n", ".gitignore": "bin\n"},
    "a script that was downloaded": SERVER
    | {WORKFLOW: workflow("- run: curl -sSLO https://example.com/get.sh", "- run: sh get.sh", PUSH.format(""))},
    "a tool that was unpacked": SERVER
    | {WORKFLOW: workflow("- run: unzip /tmp/kit.zip && ./kit/sign", PUSH.format(""))},
    "a folder that git ignores, after a build": SERVER
    | {".gitignore": "assets\n", "Dockerfile": NODE_IMAGE + "COPY assets/ assets/\n"}
    | {WORKFLOW: workflow("- run: sitemaker", PUSH.format(""))},
    "a folder that a tool's configuration names": SERVER
    | {"sitemaker.toml": "to = 'assets'\n", "Dockerfile": NODE_IMAGE + "COPY assets/ assets/\n"}
    | {WORKFLOW: workflow("- run: sitemaker", PUSH.format(""))},
    "a read that the script survives": SERVER
    | {WORKFLOW: workflow("- run: cat NOTES 2>/dev/null; cat MORE || true", PUSH.format(""))},
    "a missing reference that is only logged": SERVER
    | {WORKFLOW: workflow("- run: echo done ${{ steps.gone.outputs.url }}", PUSH.format(""))},
    "a missing reference in a workflow that ships nothing": {WORKFLOW: workflow("- run: lint ${{ inputs.level }}")},
    "an env name that an unknown action may export": SERVER
    | {WORKFLOW: workflow("- uses: someone/stamp@v1", "- run: docker login ${{ env.STAMP }}", PUSH.format(""))},
    "shipping switched off for pull requests": SERVER
    | {
        WORKFLOW: workflow(PUSH.format("") + "\n  if: github.event_name == 'push'").replace(
            "on: push", "on: pull_request"
        )
    },
    "a variable that only chooses how to give up": SERVER
    | {WORKFLOW: workflow('- run: if [ -z "$(id)" ]; then if [ -z "$DEBUG" ]; then exit 1; fi; fi', PUSH.format(""))},
    "a default that is a list": SERVER
    | {"Dockerfile": "FROM node:22 AS main\nFROM main AS ldap\n"}
    | {
        WORKFLOW: workflow(
            '- run: |\n    all=(main ldap)\n    some=("${ONLY:-"${all[@]}"}")\n    for t in "${some[@]}"; do docker build --target "$t" .; done'
        )
    },
    "a scoped package that is fetched and run": SERVER
    | {"package.json": "{}"}
    | {
        WORKFLOW: workflow(
            "- uses: pnpm/action-setup@v4\n  with: {version: 9}",
            "- run: pnpm dlx @vercel/ncc build server.js",
            PUSH.format(""),
        )
    },
    "a settings object whose user has a default": VITE
    | PUSHED
    | {
        "Dockerfile": dockerfile(),
        ".env.example.dev": f"{URL}=https://a\n",
        "src/s.ts": f"export const s = {{ api: import.meta.env.{URL} }};\n",
        "src/main.ts": "import { s } from './s';\nfetch(s.api ?? '/');\n",
    },
    "a Dockerfile that is a template": {"Dockerfile": "FROM node:22\n{% if a %}\nRUN b\n{% endif %}\n"} | PUSHED,
    "a field newer than the table": {"k8s/web.yaml": deployment("quantumPolicy: Entangle")},
    "an import that another package may bring": {
        "requirements.txt": "some-client\n",
        "main.py": "import requests\n",
        "Dockerfile": PIP % ("3.12-slim", '["python", "main.py"]'),
    },
}
