"""What an image holds: its base's facts, programs and users."""

import json

import pytest

from tests.small_projects import Case, check, ci, compose, each, lines
from tests.support import breaks, commit, pathway

SLIM, ALPINE = "FROM debian:bookworm-slim", "FROM alpine:3.21"
CURL_CHECK = "HEALTHCHECK --interval=5s CMD curl -f http://localhost/ || exit 1"
SLEEP = 'CMD ["sleep", "9"]'


def image(*instructions):
    return {"Dockerfile": lines(*instructions)}


def lacks(program, file="Dockerfile"):
    return {("program-missing", file, program)}


def pod(container=(), **settings):
    spec = {"containers": [{"name": "api", "image": "example.com/api", **dict(container)}], **settings}
    labels = {"app": "api"}
    template = {"metadata": {"labels": labels}, "spec": spec}
    manifest = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "api"}}
    manifest["spec"] = {"selector": {"matchLabels": labels}, "template": template}
    steps = ci("run: docker build --push -t example.com/api .", "run: kubectl apply -f api.yaml")
    return steps | {"api.yaml": json.dumps(manifest, indent=1)}


NON_ROOT = {"securityContext": {"runAsNonRoot": True}}
NODE_APP = {"package.json": "{}", "index.js": ""}

PROGRAMS = [
    Case("health check", image(SLIM, CURL_CHECK, SLEEP), lacks("curl"), fixed_by="--no-install-recommends curl"),
    Case("installed", image(SLIM, "RUN apt-get update && apt-get install -y curl", CURL_CHECK, SLEEP)),
    Case("pulled in", image(ALPINE, "RUN apk add build-base", "RUN gcc --version", SLEEP)),
    Case("another package", image(ALPINE, "RUN apk add jq", CURL_CHECK, SLEEP), lacks("curl")),
    Case("unlisted package", image(ALPINE, "RUN apk add acme-tools", CURL_CHECK, SLEEP)),
    Case("installer script", image(ALPINE, "RUN wget -O- https://example.com/i | sh", CURL_CHECK, SLEEP)),
    Case("copied in", image(SLIM, "COPY --from=example.com/tools /curl /usr/bin/curl", CURL_CHECK, SLEEP)),
    Case("private base", image("FROM example.com/base", CURL_CHECK, SLEEP)),
    Case("unlisted variant", image("FROM node:22-acme", "RUN curl --version", SLEEP)),
    Case("pip brings no curl", image("FROM python:3.12-slim", "RUN pip install x", CURL_CHECK, SLEEP), lacks("curl")),
    Case("pip brings tools", image("FROM python:3.12-slim-bookworm", "RUN pip install acme", 'CMD ["acme"]')),
    Case(
        "only in the builder",
        image(f"{ALPINE} AS a", "RUN apk add curl", ALPINE, "COPY --from=a /etc/motd /motd", CURL_CHECK),
        lacks("curl"),
    ),
    Case("from a parent stage", image(f"{ALPINE} AS a", "RUN apk add curl", "FROM a", CURL_CHECK, SLEEP)),
    Case("wrong manager", image(ALPINE, "RUN apt-get update && apt-get install -y curl", CURL_CHECK), lacks("apt-get")),
    Case("no lists", image(SLIM, "RUN apt-get install -y curl", SLEEP), lacks("curl"), fixed_by="apt-get update && "),
    Case(
        "lists removed",
        image(SLIM, "RUN apt-get update && rm -rf /var/lib/apt/lists/*", "RUN apt-get install -y git"),
        lacks("git"),
    ),
    Case(
        "shebang",
        image(ALPINE, "COPY run.sh /", 'CMD ["/run.sh"]') | {"run.sh": "#!/bin/bash\n"},
        lacks("bash"),
        fixed_by="apk add --no-cache bash",
    ),
    Case("by its path", image(ALPINE, 'ENTRYPOINT ["/sbin/tini", "--"]', SLEEP), lacks("tini")),
    Case("shell form", image("FROM gcr.io/distroless/static-debian12", "CMD echo"), lacks("sh")),
    Case("SHELL", image(ALPINE, 'SHELL ["/bin/bash", "-c"]', "RUN true", SLEEP), lacks("bash")),
    Case("guarded", image(ALPINE, "RUN if command -v git; then git gc; fi; git gc || true", SLEEP)),
    Case("substituted", image(ALPINE, 'RUN echo "$(git describe)" > /version', SLEEP)),
    Case(
        "compose check",
        image(SLIM, SLEEP) | compose("healthcheck: {test: wget -q localhost}"),
        lacks("wget", "compose.yaml"),
        fixed_by="wget",
    ),
    Case("compose replaces it", image(SLIM, CURL_CHECK, SLEEP) | compose("healthcheck: {disable: true}")),
    Case(
        "exec probe",
        image(SLIM, SLEEP) | pod({"livenessProbe": {"exec": {"command": ["pgrep", "x"]}}}),
        lacks("pgrep", "api.yaml"),
    ),
    Case("a pod ignores HEALTHCHECK", image(SLIM, CURL_CHECK, SLEEP) | pod()),
]

BASES = [
    Case("its working folder", image("FROM php:8.3-apache", "COPY a.sh .", "RUN sh /var/www/html/a.sh") | {"a.sh": ""}),
    Case(
        "its entrypoint",
        image("FROM gcr.io/distroless/nodejs22-debian12", 'CMD ["/gone.js"]'),
        {("file-missing", "Dockerfile", "/gone.js")},
    ),
    Case(
        "built by the pipeline",
        image("FROM api-base", CURL_CHECK, SLEEP)
        | {"base/Dockerfile": lines(SLIM)}
        | ci("run: docker build -t api-base base && docker build --push -t example.com/api ."),
        lacks("curl"),
    ),
]

USERS = [
    Case(
        "root's folder",
        image("FROM node:22-slim", "WORKDIR /app", "COPY --chown=node . .", "USER node", "RUN npm install") | NODE_APP,
        {("not-permitted", "Dockerfile", "/app")},
        fixed_by="RUN chown -R node /app\nUSER node",
    ),
    Case(
        "handed over",
        image("FROM node:22-slim", "WORKDIR /app", "COPY . .", "RUN chown node .", "USER node", "RUN npm install")
        | NODE_APP,
    ),
    Case(
        "made as the user",
        image("FROM node:22-slim", "USER node", "WORKDIR /app", "COPY . .", "RUN npm install") | NODE_APP,
    ),
    Case("at home", image("FROM node:22-slim", "USER node", "RUN mkdir -p /home/node/app /tmp/cache")),
    Case("packages", image(ALPINE, "USER nobody", "RUN apk add curl"), {("not-permitted", "Dockerfile", "apk")}),
    Case("no such user", image(ALPINE, "USER app", SLEEP), {("user-missing", "Dockerfile", "app")}),
    Case("added user", image(ALPINE, "RUN adduser -D -G users app", "USER app:users", SLEEP)),
    Case("copied users", image(f"{ALPINE} AS a", ALPINE, "COPY --from=a /etc/passwd /etc/passwd", "USER app", SLEEP)),
    Case("root in a pod", image(ALPINE, SLEEP) | pod(**NON_ROOT), {("runs-as-root", "api.yaml", "user")}),
    Case(
        "a name in a pod",
        image("FROM node:22", "USER node", SLEEP) | pod(NON_ROOT),
        {("runs-as-root", "Dockerfile", "user")},
        fixed_by="USER 1000",
    ),
    Case("runAsUser", image(ALPINE, SLEEP) | pod({"securityContext": {"runAsUser": 1000}}, **NON_ROOT)),
]


@each([*PROGRAMS, *BASES, *USERS])
def test_an_image(case, tmp_path):
    check(case, tmp_path)


def test_trace_shows_where_a_program_comes_from(tmp_path):
    project = commit(tmp_path, image(ALPINE, "RUN apk add curl", CURL_CHECK, SLEEP))
    out = pathway(project, "trace", "curl").out
    assert ("Dockerfile:2" in out, "run by the health check" in out) == (True, True)


@pytest.mark.parametrize(
    ("base", "install", "host", "is_broken"),
    [
        ("node:22-alpine", "", ', "0.0.0.0"', True),
        ("node:22-alpine", "", "", False),
        ("node:22-alpine", "RUN apk add wget\n", ', "0.0.0.0"', False),
        ("node:22", "", ', "0.0.0.0"', False),
    ],
)
def test_busybox_wget_does_not_reach_an_ipv4_server_as_localhost(tmp_path, base, install, host, is_broken):
    check = "HEALTHCHECK CMD wget -q --spider http://localhost:3000/"
    files = {
        "server.js": f'require("http").createServer().listen(3000{host});\n',
        "Dockerfile": f'FROM {base}\n{install}COPY server.js .\n{check}\nCMD ["node", "server.js"]\n',
    }
    assert breaks(commit(tmp_path, files)) == (
        {("host-unreachable", "Dockerfile", "localhost")} if is_broken else set()
    )
    assert pathway(tmp_path, "fix").status == 0
