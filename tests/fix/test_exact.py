"""An edit changes the one place that it means, and takes nothing from another reader."""

import json
import random
import subprocess

import pytest

from tests.projects import VITE, WORKFLOW, dockerfile, workflow
from tests.support import breaks, commit, pathway

# In these texts OLD is the name that is set, and HERE is the one OLD that may become the name that is read.
APP = {
    "Dockerfile": 'FROM node:22-slim\nWORKDIR /app\nCOPY . .\nCMD ["node", "server.js"]\n',
    "server.js": 'if (!process.env.NEW) throw new Error();\nrequire("http").createServer().listen(3000);\n',
}
PUSH = "- uses: actions/checkout@v4\n      - run: docker build --push -t r.example/api:1 ."
API = "services:\n  api:\n    build: .\n"
WORKER = "  worker:\n    image: r.example/worker:1\n"
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shared}\ndata:\n  %s: VALUE NOTE\n"
FROM_MAP = "envFrom: [{configMapRef: {name: shared}}]"
FROM_KEY = "env: [{name: %s, valueFrom: {configMapKeyRef: {name: shared, key: OLD}}}]"


def ci(*commands, top=""):
    steps = "".join(f"      - run: {command}\n" for command in commands)
    return {WORKFLOW: f"on: push\n{top}jobs:\n  ship:\n    runs-on: x\n    steps:\n      {PUSH}\n{steps}"}


def pods(top, **settings):
    pod = "---\napiVersion: v1\nkind: Pod\nmetadata: {name: %s}\nspec:\n  containers:\n    - name: %s\n"
    text = "".join(
        pod % (name, name) + f"      image: r.example/{name}:1\n      {setting}\n" for name, setting in settings.items()
    )
    return ci("kubectl apply -f k8s.yaml") | {"k8s.yaml": top + text}


def task(name, settings, port="3000"):
    return (
        f'resource "aws_ecs_task_definition" "{name}" {{\n  container_definitions = jsonencode([{{\n'
        f'    name = "{name}"\n    image = "r.example/{name}:1"\n    portMappings = [{{ containerPort = {port} }}]\n'
        f"    environment = [for k, v in {settings} : {{ name = k, value = v }}]\n  }}])\n}}\n"
    )


def terraform(key, more=""):
    settings = f'locals {{\n  settings = {{ {key} = "VALUE" }} NOTE\n}}\n'
    return ci("terraform apply") | {"main.tf": settings + task("api", "local.settings") + more}


PROJECTS = {
    "a Compose key": {"compose.yaml": API + "    environment:\n      HERE: VALUE NOTE\n"},
    "a Compose list": {"compose.yaml": API + '    environment: ["A=1", "HERE=VALUE"] NOTE\n'},
    "a .env that another service takes from": {
        ".env": "OLD=VALUE NOTE\n",
        "compose.yaml": API + "    environment:\n      HERE: ${OLD}\n" + WORKER + "    environment:\n      B: ${OLD}\n",
    },
    "a bare name, and its own .env": {
        ".env": "HERE=VALUE NOTE\n",
        "compose.yaml": API + "    environment:\n      - HERE\n",
    },
    "a bare name, and a shared .env": {
        ".env": "OLD=VALUE\n",
        "compose.yaml": API + "    environment:\n      - OLD\n" + WORKER + "    command: work ${OLD}\n",
    },
    "its own env_file": {"a.env": "export HERE=VALUE NOTE\n", "compose.yaml": API + "    env_file: a.env\n"},
    "a shared env_file": {
        "a.env": "OLD=VALUE\n",
        "compose.yaml": API + "    env_file: a.env\n" + WORKER + "    env_file: a.env\n",
    },
    "an anchor": {
        "compose.yaml": API + "    environment: &all\n      OLD: VALUE\n" + WORKER + "    environment: {<<: *all}\n"
    },
    "a health check that reads it": {
        "compose.yaml": API + "    environment: {OLD: VALUE}\n    healthcheck:\n      test: test -n $$OLD\n"
    },
    "a script that reads it": {"compose.yaml": API + "    environment: {OLD: VALUE}\n", "drain.rb": 'ENV["OLD"]\n'},
    "a CI secret": ci("docker run -d -e HERE=${{ secrets.OLD }} r.example/api:1 NOTE"),
    "a CI variable that is handed on": ci('docker run -d -e HERE="$OLD" r.example/api:1', top="env:\n  OLD: VALUE\n"),
    "a CI variable that another step reads": ci(
        "docker run -d -e OLD r.example/api:1", "notify ${{ env.OLD }}", top="env:\n  OLD: VALUE\n"
    ),
    "an --env-file that another container gets": {"a.env": "OLD=VALUE\n"}
    | ci("docker run -d --env-file a.env r.example/api:1", "docker run -d --env-file a.env r.example/worker:1"),
    "a Pod's entry": pods("", api="env:\n        - name: HERE NOTE\n          value: VALUE"),
    "its own ConfigMap": pods(CONFIG_MAP % "HERE", api=FROM_MAP),
    "a shared ConfigMap": pods(CONFIG_MAP % "OLD", api=FROM_MAP, worker=FROM_MAP),
    "a key that another Pod takes": pods(CONFIG_MAP % "OLD", api=FROM_MAP, worker=FROM_KEY % "B"),
    "a key that both Pods take": pods(CONFIG_MAP % "OLD", api=FROM_KEY % "HERE", worker=FROM_MAP),
    "its own local": terraform("HERE"),
    "a local that another task gets": terraform("OLD", task("worker", "local.settings")),
    "a local that a function gets": terraform(
        "OLD", 'resource "aws_lambda_function" "f" {\n  environment {\n    variables = local.settings\n  }\n}\n'
    ),
}


def generated(name, seed):
    """A project in one of the ways that it may be written, and the bytes that a fix must leave."""
    choose = random.Random(f"{name} {seed}").choice
    old, new = choose([("QUEUE_URI", "QUEUE_URL"), ("DB_URL", "DATABASE_URL"), ("CACHE_HOST", "APP_CACHE_HOST")])
    value = choose(["amqp://q.example/OLD", "OLD", "a-OLD-é", "x?OLD=1"] if seed else ["amqp://q.example/OLD"])
    note, line_end = choose([" # was OLD", " # OLD=1, OLD: 2", "  # é's OLD"]), choose(["\n", "\r\n"])

    def spelt(text, here):
        text = text.replace("VALUE", value).replace(" NOTE", note).replace("HERE", here)
        return text.replace("OLD", old).replace("NEW", new).replace("\n", line_end).encode()

    return [{path: spelt(text, here) for path, text in (APP | PROJECTS[name]).items()} for here in (old, new)]


def fixed(project, paths):
    status = pathway(project, "fix", "--unsafe").status
    return status, {path: (project / path).read_bytes() for path in paths}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", PROJECTS)
def test_a_rename_changes_its_one_place_or_nothing(tmp_path, name, seed):
    before, after = generated(name, seed)
    project = commit(tmp_path, before)
    assert {rule for rule, _, _ in breaks(project)} == {"near-miss"}
    assert fixed(project, before) == (int(before == after), after)


@pytest.mark.parametrize("name", [name for name, files in PROJECTS.items() if "compose.yaml" in files])
def test_compose_resolves_every_other_reference_as_before(tmp_path, name, program):
    def resolved():
        command = [program("docker-compose"), "config", "--format", "json"]
        run = subprocess.run(command, cwd=project, capture_output=True, check=True)
        services = json.loads(run.stdout)["services"]
        services["api"]["environment"] = sorted(services["api"]["environment"].values())
        return services, run.stderr

    project = commit(tmp_path, generated(name, 0)[0])
    before = resolved()
    pathway(project, "fix", "--unsafe")
    assert resolved() == before


SERVER = APP | {"server.js": 'require("http").createServer().listen(3000);\n'}
PORT = 'variable "port" {\n  default = %s\n}\n' + task("api", "{}", "var.port")
SERVICE = "apiVersion: v1\nkind: Service\nmetadata: {name: api}\nspec:\n  selector: {app: api}\n  ports: [%s]\n"
POD = (
    "---\napiVersion: v1\nkind: Pod\nmetadata: {name: api, labels: {app: api}}\n"
    "spec: {containers: [{name: api, image: 'r.example/api:1'}]}\n"
)
# Each is a project, the file that is edited, and what stands at its %s before and after.
OTHERS = {
    "a port beside a comment": (SERVER, "compose.yaml", API + '    ports: ["80:%s"] # not 80\n', "80", "3000"),
    "a target before its port": (
        SERVER | ci("kubectl apply -f k8s.yaml"),
        "k8s.yaml",
        SERVICE % "{targetPort: %s, port: 80}" + POD,
        "80",
        "3000",
    ),
    "a variable with one use": (SERVER | ci("terraform apply"), "main.tf", PORT, "80", "3000"),
    "a variable that another task uses": (
        SERVER | ci("terraform apply"),
        "main.tf",
        PORT + task("worker", "{}", "var.port"),
        "80",
        "80",
    ),
    "a TF_VAR_ that another task uses": (
        SERVER | {"main.tf": PORT % 1 + task("worker", "{}", "var.port")},
        WORKFLOW,
        ci("terraform apply", top="env:\n  TF_VAR_port: %s\n")[WORKFLOW],
        "80",
        "80",
    ),
    "aliased ports": (SERVER, "compose.yaml", API + '    ports: &p ["%s"]\n' + WORKER + "    ports: *p\n", "80", "80"),
    "a file, and a comment that names it": (
        SERVER | {"compose.yaml": API},
        "Dockerfile",
        "FROM node:22-slim\nCOPY . .\nCMD node %s # not sever.js\n",
        "sever.js",
        "server.js",
    ),
    "an import, and the name that it binds": (
        SERVER | {"compose.yaml": API, "routes.js": ""},
        "server.js",
        'const Routes = require("./%s");\n',
        "Routes",
        "routes",
    ),
    "a read, and the name that it is given": (
        VITE
        | {
            "Dockerfile": dockerfile(),
            ".env": "VITE_API_URL=x\n",
            WORKFLOW: workflow("- run: docker build --push -t r.example/web ."),
        },
        "src/main.ts",
        "const API_URL = import.meta.env.%s; // API_URL\nif (!API_URL) throw new Error();\n",
        "API_URL",
        "VITE_API_URL",
    ),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_edits_change_their_one_place_or_nothing(tmp_path, name):
    files, path, text, old, new = OTHERS[name]
    project = commit(tmp_path, files | {path: text % old})
    assert breaks(project)
    assert fixed(project, [path]) == (int(old == new), {path: (text % new).encode()})


def test_a_fault_that_stands_twice_on_a_line_is_mended_twice(tmp_path):
    text = "fetch(%s.env.VITE_API_URL + %s.env.VITE_API_URL); // process.env.VITE_API_URL\n"
    files = {"src/main.ts": text % ("process", "process"), ".env": "VITE_API_URL=x\n", "Dockerfile": dockerfile()}
    project = commit(tmp_path, VITE | files | {WORKFLOW: workflow("- run: docker build --push -t r.example/web .")})
    assert pathway(project, "fix", "--unsafe").status == 0
    assert (project / "src/main.ts").read_text().endswith(text % ("import.meta", "import.meta"))
