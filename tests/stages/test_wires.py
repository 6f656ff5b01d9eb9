"""Addresses, selectors, references and service images, in Compose, Kubernetes and Kustomize."""

import json
import subprocess
from typing import NamedTuple

import pytest

from pathway.formats import document
from pathway.project.worktree import WorkingTree
from pathway.stages.runtime.kustomize import Kustomization, names_of
from tests.support import audited, breaks, commit, suspects


class Case(NamedTuple):
    name: str
    files: dict
    rule: str = ""
    subject: str = ""


def compose(setting="A: b", api="", db="", top="", password="POSTGRES_PASSWORD: x", image="postgres:16"):
    text = f"services:\n  api:\n    image: example.com/api\n    environment:\n      {setting}\n    {api}\n"
    return {"compose.yaml": f"{text}  db:\n    image: {image}\n    environment:\n      {password}\n    {db}\n{top}\n"}


def proxy(image, target, config):
    front = f"  front:\n    image: {image}\n    volumes: ['./proxy.conf:{target}']"
    return compose(top=front, api="expose: [3000]") | {"proxy.conf": config}


def nginx(config):
    return proxy("nginx:1.27", "/etc/nginx/conf.d/default.conf", config)


MANIFESTS = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: api
          image: example.com/api
          ports: [{containerPort: 3000}]
          readinessProbe: {tcpSocket: {port: 3000}}
          envFrom: [{configMapRef: {name: api-config}}]
---
apiVersion: v1
kind: Service
metadata: {name: api}
spec:
  selector: {app: api}
  ports: [{port: 80, targetPort: 3000}]
---
apiVersion: v1
kind: Service
metadata: {name: cache}
spec:
  ports: [{port: 6379}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: api-config
data:
  CACHE_URL: redis://cache:6379
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: api}
spec:
  defaultBackend: {service: {name: api, port: {number: 80}}}
"""


def manifests(old="", new=""):
    assert old in MANIFESTS
    return {"k8s/all.yaml": MANIFESTS.replace(old, new)}


def overlay(text):
    return manifests() | {"k8s/kustomization.yaml": f"resources: [all.yaml]\n{text}\n"}


def patched(kind, operation):
    return overlay(f"patches:\n  - target: {{kind: {kind}, name: api}}\n    patch: |\n      - {operation}")


URL = "DATABASE_URL: postgres://app:x@{}/app".format
HOST, PORT = "host-unreachable", "port-mismatch"
CASES = [
    Case(name="service", files=compose(URL("db:5432"))),
    Case(name="renamed service", files=compose(URL("postgres")), rule=HOST, subject="postgres"),
    Case(name="misspelt bare host", files=compose("DB_HOST: mydb"), rule=HOST, subject="mydb"),
    Case(name="among options", files=compose("STORE: files url=http://mydb:5432/ fast"), rule=HOST, subject="mydb"),
    Case(
        name="beside a file that replaces it",
        files=compose(URL("mydb")) | {"compose.own.yaml": compose(URL("db"))["compose.yaml"]},
        rule=HOST,
        subject="mydb",
    ),
    Case(name="container name", files=compose(URL("postgres"), db="container_name: postgres")),
    Case(name="extra host", files=compose(URL("postgres"), api="extra_hosts: ['postgres:10.0.0.1']")),
    Case(name="host outside", files=compose(URL("db.example.com"))),
    Case(name="optional host", files=compose("TRACES_URL: http://jaeger:4318")),
    Case(name="under a profile", files=compose(URL("db"), db="profiles: [full]")),
    Case(
        name="in another file",
        files=compose(URL("postgres")) | {"compose.pg.yaml": "services:\n  postgres:\n    image: own/pg\n"},
    ),
    Case(
        name="outside network",
        files=compose(URL("postgres"), api="networks: [default, n]", top="networks: {n: {external: true}}"),
    ),
    Case(
        name="other network",
        files=compose(URL("db"), api="depends_on: [db]", db="networks: [n]", top="networks: {n: {}}"),
        rule=HOST,
        subject="db",
    ),
    Case(name="localhost", files=compose(URL("localhost:5432")), rule=HOST, subject="localhost"),
    Case(name="localhost of the host", files=compose(URL("localhost:5432"), api="network_mode: host")),
    Case(name="localhost for a browser", files=compose("APP_URL: http://localhost:5432")),
    Case(name="published port", files=compose(URL("db:5433"), db="ports: ['5433:5432']"), rule=PORT, subject="5433"),
    Case(name="port not served", files=compose(db="ports: ['5433:5433']"), rule=PORT, subject="5433"),
    Case(name="port left over", files=compose(URL("db"), api="depends_on: [db]", db="ports: ['5433:5433']")),
    Case(name="port moved", files=compose(URL("db:5433"), db="command: -p 5433")),
    Case(
        name="no password",
        files=compose(password="POSTGRES_PASS: x"),
        rule="runtime-variable-missing",
        subject="POSTGRES_PASSWORD",
    ),
    Case(name="no password, old image", files=compose(password="A: b", image="postgres:11.5")),
    Case(name="no password, as a client", files=compose(password="A: b", db="command: psql")),
    Case(
        name="nginx",
        files=nginx("upstream pool { server api:3000; }\nserver { location / { proxy_pass http://pool; } }"),
    ),
    Case(
        name="nginx to nobody",
        files=nginx("server { location / { proxy_pass http://backend:3000; } }"),
        rule=HOST,
        subject="backend",
    ),
    Case(
        name="nginx to itself",
        files=nginx("server { location / { proxy_pass http://localhost:3000; } }"),
        rule=HOST,
        subject="localhost",
    ),
    Case(
        name="Caddy",
        files=proxy("caddy:2", "/etc/caddy/Caddyfile", ":80 {\n reverse_proxy appi:3000\n}"),
        rule=HOST,
        subject="appi",
    ),
    Case(name="manifests", files=manifests()),
    Case(
        name="selector",
        files=manifests("selector: {app: api}", "selector: {app: web}"),
        rule="selects-nothing",
        subject="web",
    ),
    Case(name="label set at run time", files=manifests("selector: {app: api}", "selector: {app: api, role: leader}")),
    Case(name="target port", files=manifests("targetPort: 3000", "targetPort: 8080"), rule=PORT, subject="8080"),
    Case(name="Ingress port", files=manifests("number: 80", "number: 3000"), rule=PORT, subject="3000"),
    Case(
        name="Ingress Service",
        files=manifests("{name: api, port", "{name: apii, port"),
        rule="resource-missing",
        subject="apii",
    ),
    Case(
        name="ConfigMap",
        files=manifests("{name: api-config}", "{name: api-confg}"),
        rule="resource-missing",
        subject="api-confg",
    ),
    Case(name="ConfigMap kept elsewhere", files=manifests("{name: api-config}", "{name: shared}")),
    Case(
        name="ConfigMap made by a script",
        files=manifests("{name: api-config}", "{name: api-configs}")
        | {"up.sh": "kubectl create configmap api-configs\n"},
    ),
    Case(name="localhost in a ConfigMap", files=manifests("//cache", "//localhost"), rule=HOST, subject="localhost"),
    Case(name="Service's port", files=manifests("cache:6379", "cache:6380"), rule=PORT, subject="6380"),
    Case(name="labels", files=overlay("labels: [{pairs: {app: shop}, includeSelectors: true}]")),
    Case(name="prefix", files=overlay("namePrefix: prod-"), rule=HOST, subject="cache"),
    Case(
        name="JSON patch",
        files=patched("Service", "{op: replace, path: /spec/ports/0/port, value: 81}"),
        rule=PORT,
        subject="80",
    ),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_wires(case, tmp_path):
    reported = suspects if case.rule == "resource-missing" else breaks
    found = {(rule, subject) for rule, _, subject in reported(commit(tmp_path, case.files))}
    assert found == ({(case.rule, case.subject)} if case.rule else set())


def test_only_the_host_of_an_address_is_shown(tmp_path):
    shown = json.dumps(audited(commit(tmp_path, compose("DATABASE_URL: postgres://who:Zx81@Qk77@postgres/Jh55"))))
    assert "names the host postgres" in shown
    assert not any(part in shown for part in ("Zx81", "Qk77", "Jh55"))


CONTAINER = "/spec/template/spec/containers"
OVERLAYS = [
    patched("Deployment", f"{{op: add, path: {CONTAINER}/0/ports/-, value: {{containerPort: 1}}}}"),
    patched("Deployment", f"{{op: add, path: {CONTAINER}/0/ports/0, value: {{containerPort: 1}}}}"),
    patched("Deployment", f"{{op: remove, path: {CONTAINER}/0/envFrom}}"),
    patched("Deployment", f"{{op: replace, path: {CONTAINER}/0/args, value: [a]}}"),
    patched("Deployment", f"{{op: remove, path: {CONTAINER}/0/args}}"),
    patched("Deployment", f"{{op: replace, path: {CONTAINER}/1/image, value: a}}"),
    patched("Deployment", f"{{op: add, path: {CONTAINER}/0/env/-, value: {{name: A}}}}"),
    patched("Deployment", "{op: add, path: /spec/strategy/type, value: Recreate}"),
    overlay("commonLabels: {tier: web}\nnamespace: shop"),
    overlay("labels: [{pairs: {tier: web}, includeTemplates: true}]"),
    overlay(
        "patches:\n  - patch: |\n      {apiVersion: apps/v1, kind: Deployment, metadata: {name: api},\n"
        "       spec: {template: {spec: {containers: [{name: side, image: a}]}}}}"
    ),
]


@pytest.mark.parametrize("files", OVERLAYS)
def test_an_overlay_is_what_kustomize_builds(files, tmp_path, program):
    real = subprocess.run(
        [program("kustomize"), "build", commit(tmp_path, files) / "k8s"], capture_output=True, text=True, check=False
    )
    assert any(rule == "file-refused" for rule, _, _ in breaks(tmp_path)) == bool(real.returncode)

    def specs(resources):
        return {names_of(each)[-1]: each["spec"].plain() for each in resources if each["kind"].text == "Deployment"}

    own = Kustomization(WorkingTree(tmp_path), "k8s/kustomization.yaml")
    assert real.returncode or specs(own.resources) == specs(document.parse_all(real.stdout, ""))
