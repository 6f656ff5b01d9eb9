"""What the cases are made of."""

from typing import NamedTuple

from tests.projects import PUSH, VITE, WORKFLOW, dockerfile, manifest, workflow

FIX = "pathway fix --unsafe"


class Break(NamedTuple):
    """A project with one kind of break, in one file. `repair` is the files that mend it, or FIX."""

    files: dict
    rule: str
    at: str
    repair: dict | str
    is_suspect: bool = False


URL = "VITE_API_URL"
ENV = f"{URL}=https://api.example\n"
FROM_FILE = VITE | {".env": ENV, "Dockerfile": dockerfile(), WORKFLOW: workflow(PUSH.format(""))}
READS_SECRET = "RUN --mount=type=secret,id=key %s=$(cat /run/secrets/key) && npm install && npm run build"
PUBLISH = "- run: aws s3 sync dist s3://site"
ACTION = "- uses: docker/build-push-action@v6\n  with:\n    push: true\n    tags: registry.example.com/web\n"
PUSHED = {WORKFLOW: workflow(PUSH.format(""))}
COMPOSE = "services:\n  web:\n    build: .\n"
SERVICE = (
    "---\napiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec:\n  selector: {app: web}\n"
    "  ports:\n    - port: 80\n      targetPort: %s\n"
)
CONFIG_MAP = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {%s: x}\n"
FROM_MAP = "env:\n  - name: DATABASE_URL\n    valueFrom:\n      configMapKeyRef: {name: web, key: DATABASE_URL}"
TWO_JOBS = (
    "on: push\njobs:\n  one:\n    runs-on: x\n%s    steps:\n      - id: s\n        run: "
    "echo tag=%s >> $GITHUB_OUTPUT\n  two:\n    needs: one\n    runs-on: x\n    steps:\n"
    "      - run: helm upgrade --set tag=${{ needs.one.outputs.tag }}\n"
)
OUTPUTS = "    outputs:\n      tag: ${{ steps.s.outputs.tag }}\n"
CALLER = "on: push\njobs:\n  call:\n    uses: ./.github/workflows/build.yml\n"
CALLED = workflow(PUSH.format("--build-arg VITE_API_URL=${{ secrets.API }}")).replace("on: push", "on: workflow_call")
TASK = {"executionRoleArn": "role", "containerDefinitions": [{"name": "web", "image": "registry.example.com/web:1"}]}
PYTHON = 'FROM python:3.12\nWORKDIR /app\nCOPY %s\nCMD ["python", %s]\n'
TURBO = {
    "package.json": manifest("turbo run build", {"turbo": "2.5.0"}, workspaces=["apps/*"]),
    "apps/a/package.json": manifest("node stamp.js"),
    "apps/a/stamp.js": "if (!process.env.RELEASE_NAME) throw new Error();\n",
    WORKFLOW: workflow("- run: RELEASE_NAME=x npm run build"),
}
NEXT = {
    "package.json": manifest("next build", {"next": "15.5.0"}),
    "app/page.jsx": '"use client";\nexport default () => fetch(`${process.env.NEXT_PUBLIC_URL}/x`);\n',
    ".env": "NEXT_PUBLIC_URL=https://api.example\n",
    "Dockerfile": dockerfile(output=".next/standalone"),
    "next.config.js": 'module.exports = { output: "standalone" };\n',
} | PUSHED
GITLAB = (
    "stages: [build, deploy]\nbuild:\n  stage: build\n  script: [npm run build]\n%sship:\n"
    "  stage: deploy\n  script: [docker build -t r/web --push .]\n"
)
CLOUD_BUILD = (
    "steps:\n  - name: gcr.io/cloud-builders/docker\n    args: [build, %s -t, "
    "'gcr.io/$PROJECT_ID/web', .]\nimages: ['gcr.io/$PROJECT_ID/web']\n"
)
GO = (
    'package main\n\nimport ("log"; "os")\n\nfunc main() {\n\turl := os.Getenv("DATABASE_URL")\n'
    '\tif url == "" {\n\t\tlog.Fatal("no database")\n\t}\n}\n'
)
STANDALONE = (
    "FROM node AS b\nWORKDIR /app\nCOPY . .\nRUN npm run build\n"
    'FROM node\nWORKDIR /app\nCOPY --from=b /app/.next/standalone ./\nCMD ["node", "server.js"]\n'
)
WITH_DATABASE = {"compose.yaml": COMPOSE + "    environment: [DATABASE_URL=x]\n"}


FARGATE = {"requiresCompatibilities": ["FARGATE"], "networkMode": "awsvpc", "cpu": "1024", "memory": "2048"}
PIP = "FROM python:%s\nWORKDIR /app\nCOPY . .\nRUN pip install -r requirements.txt\nCMD %s\n"
