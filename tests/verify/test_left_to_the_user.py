"""What whoever builds or runs a project would give it is no fault of the project."""

import pytest

from tests.projects import WORKFLOW, workflow
from tests.support import commit
from tests.verify.test_no_configuration import PYTHON, SERVE, outcome, verified

BASE = "FROM busybox:1.36\n"


@pytest.mark.parametrize(("line", "expected"), [
    ('RUN test -n "$BRANCH"', "proven"),
    ('RUN [ -n "$BRANCH" ] || { echo "fatal: no branch"; exit 1; }; echo "fatal: not there"; false', "not proven"),
    ('RUN echo "main.go:$$: error: a wrong type"; false $BRANCH', "failed"),
    ('RUN echo "error: 404 from example.com:443"; false "https://example.com/$BRANCH"', "not proven"),
    ('RUN test -n "$BRANCH"\nRUN test "$BRANCH" = main', "not proven"),
    ("RUN false", "failed"),
])  # fmt: skip
def test_a_build_argument_that_nothing_gives_excuses_only_what_depends_on_it(tmp_path, docker, line, expected):
    result, rest = outcome(tmp_path, {"Dockerfile": f"{BASE}ARG BRANCH\n{line}\n"})
    assert (result, "build argument BRANCH" in str(rest)) == (expected, expected == "not proven")


def test_a_build_argument_that_the_pipeline_leaves_out_is_not_supplied(tmp_path, docker):
    files = {"Dockerfile": BASE + 'ARG BRANCH\nRUN test -n "$BRANCH"\n', "compose.yaml": "services: {web: {build: .}}"}
    assert outcome(tmp_path, files)[0] == "failed"


@pytest.mark.parametrize(("lines", "ignored", "expected"), [
    ("COPY .env /", "", "proven"),
    ("COPY . /build\n" + BASE + "COPY --from=0 /build/.env /", "", "proven"),
    ("COPY . /build\n" + BASE + "COPY --from=0 /build/.env /", ".env", "failed"),
])  # fmt: skip
def test_the_env_file_that_a_build_copies_is_made(tmp_path, docker, lines, ignored, expected):
    files = {"Dockerfile": f"{BASE}{lines}\n", ".env.example": "A=b\n", ".gitignore": ".env", ".dockerignore": ignored}
    assert outcome(tmp_path, files)[0] == expected
    assert not (tmp_path / "web/.env").exists()


@pytest.mark.parametrize("exposes", ["", "EXPOSE 9000\n"])
def test_the_port_that_a_hosting_platform_sets_is_given(tmp_path, docker, exposes):
    program = "import sys\nif not sys.argv[1]: sys.exit('Error: bad number')\n" + SERVE.format("int(sys.argv[1])")
    dockerfile = f'FROM python:3.12-slim\nCOPY app.py .\n{exposes}CMD python app.py "$PORT"\n'
    assert outcome(tmp_path, {"Dockerfile": dockerfile, "app.py": program}) == ("proven", [])


def test_a_refused_value_gets_another_shape_though_the_complaint_has_another_name_for_it(tmp_path, docker):
    program = """import os, sys
wait = os.environ["READ_TIMEOUT"]
if not wait.endswith("s"): sys.exit(f'error in field "Read": invalid duration "{wait}"')
"""
    assert outcome(tmp_path, {"Dockerfile": PYTHON, "app.py": program + SERVE.format(8000)}) == ("proven", [])


@pytest.mark.parametrize("folder", [".", "${PWD}"])
def test_a_mounted_folder_of_the_project_may_be_written_to(tmp_path, docker, folder):
    files = {
        "Dockerfile": PYTHON + "USER 4321\n",
        "app.py": "open('/public/old').read()\nopen('/public/new', 'w')\n" + SERVE.format(8000),
        "public/old": "",
        "compose.yaml": f"services: {{web: {{build: ., volumes: ['{folder}/public:/public']}}}}",
    }
    _, verification = verified(commit(tmp_path, files))
    assert (verification["outcome"], verification["supplied"]) == ("proven", ["write access to its mounted folders"])
    assert not (tmp_path / "public/new").exists()


def test_one_open_port_of_several_is_enough_though_it_hangs_up(tmp_path, docker):
    program = "import socket\nserver = socket.create_server(('', 8000))\nwhile True: server.accept()[0].close()\n"
    compose = "services: {web: {build: ., ports: [5005, 8000]}}"
    assert outcome(tmp_path, {"Dockerfile": PYTHON, "app.py": program, "compose.yaml": compose})[0] == "proven"


@pytest.mark.parametrize(("written", "expected"), [("CHANGE-ME", "proven"), ("short", "failed")])
def test_a_placeholder_in_a_descriptor_is_replaced_once_it_is_refused(tmp_path, docker, written, expected):
    program = "import os, sys\nif len(os.environ['JWT_SECRET']) < 10: sys.exit('error: JWT_SECRET is too weak')\n"
    compose = f"services: {{web: {{build: ., environment: {{JWT_SECRET: {written}}}}}}}"
    files = {"Dockerfile": PYTHON, "app.py": program + SERVE.format(8000), "compose.yaml": compose}
    assert outcome(tmp_path, files)[0] == expected


@pytest.mark.parametrize(("address", "expected"), [("os.environ['WEB_ADDRESS']", "proven"), ("'127.0.0.1'", "failed")])
def test_loopback_is_the_projects_fault_only_where_no_example_supplied_it(tmp_path, docker, address, expected):
    program = "import os\nos.environ['WEB_ADDRESS']\n" + SERVE.format(8000).replace("''", address)
    files = {"Dockerfile": PYTHON, "app.py": program, ".env.example": "WEB_ADDRESS=127.0.0.1\n"}
    assert outcome(tmp_path, files)[0] == expected


def test_loopback_that_the_descriptor_spells_out_fails_though_the_example_has_it_too(tmp_path, docker):
    files = {
        "Dockerfile": PYTHON,
        "app.py": "import os\n" + SERVE.format(8000).replace("''", "os.environ['WEB_ADDRESS']"),
        ".env.example": "WEB_ADDRESS=127.0.0.1\n",
        "compose.yaml": "services: {web: {build: ., ports: [8000], environment: {WEB_ADDRESS: 127.0.0.1}}}",
    }
    assert outcome(tmp_path, files)[0] == "failed"


ANSWERS = """import http.server as h
class Handler(h.BaseHTTPRequestHandler):
    def do_GET(self): self.send_response({}); self.end_headers()
    do_HEAD = do_GET
h.HTTPServer(('', 8000), Handler).serve_forever()
"""


@pytest.mark.parametrize(("program", "ports", "expected"), [
    (ANSWERS.format("200 if self.path == '/healthz' else 500"), [8000], "proven"),
    (ANSWERS.format(500), [8000], "not proven"),
    ("import sqlite3\nsqlite3.connect('db').execute('select * from users')", [8000], "not proven"),
    ("print('INFO gave up: api entered FATAL state', flush=True)\n" + SERVE.format(8000), [8000], "not proven"),
    ("import time\nprint('Error: getaddrinfo ENOTFOUND brokr', flush=True)\ntime.sleep(99)", [], "not proven"),
], ids=range(5))  # fmt: skip
def test_a_running_container_is_not_always_a_started_service(tmp_path, docker, program, ports, expected):
    dockerfile, compose = PYTHON.replace("EXPOSE 8000\n", ""), f"services: {{web: {{build: ., ports: {ports}}}}}"
    assert outcome(tmp_path, {"Dockerfile": dockerfile, "app.py": program, "compose.yaml": compose})[0] == expected


def test_a_compose_file_that_is_sent_to_a_server_is_started_as_it_lies_there(tmp_path, docker):
    service = "{image: registry.example.com/web, ports: [8000], volumes: ['../site.conf:/site.conf'], env_file: .env}"
    steps = (
        "- run: docker build --push -t registry.example.com/web .",
        "- run: scp deploy/compose.yaml me@example.com:/srv/web/ && scp site.conf me@example.com:/srv/",
        "- run: ssh me@example.com 'cd /srv/web && docker compose up -d'",
    )
    files = {
        "Dockerfile": PYTHON,
        "app.py": "import os\nassert open('/site' + '.conf').read() == os.environ['MODE']\n" + SERVE.format(8000),
        ".env.example": "MODE=b\n",
        "deploy/.env.example": "MODE=a\n",
        "site.conf": "a",
        "deploy/compose.yaml": f"services: {{web: {service}}}",
        WORKFLOW: workflow(*steps),
    }
    assert outcome(tmp_path, files) == ("proven", [])


def test_a_compose_file_that_both_the_audit_and_compose_refuse_fails(tmp_path, docker):
    compose = "services: {web: {build: ., volumes: ['data:/data']}}"
    result, (failure,) = outcome(
        tmp_path, {"Dockerfile": PYTHON, "app.py": SERVE.format(8000), "compose.yaml": compose}
    )
    assert (result, "undefined volume" in failure["detail"]) == ("failed", True)


def test_a_program_that_is_talked_to_on_its_input_gets_an_open_one(tmp_path, docker):
    project = commit(tmp_path, {"Dockerfile": PYTHON, "app.py": "import sys\nsys.stdin.read()\n"})
    verification = verified(project)[1]
    assert verification["observations"][1]["passed"]
    assert "an open standard input" in verification["supplied"]


@pytest.mark.parametrize(("given", "expected"), [("true", "proven"), ("false", "failed")])
def test_a_compose_file_that_builds_with_other_arguments_than_ci(tmp_path, docker, given, expected):
    files = {
        "Dockerfile": PYTHON + "ARG STEP\nRUN $STEP\n",
        "app.py": SERVE.format(8000),
        WORKFLOW: workflow("- run: docker build --push --build-arg STEP=pwd -t registry.example.com/web ."),
        "compose.yaml": f"services: {{web: {{build: {{context: ., args: [STEP={given}]}}, ports: ['80:8000']}}}}\n",
    }
    assert outcome(tmp_path, files)[0] == expected


def test_each_name_of_a_list_under_one_complaint_is_supplied(tmp_path, docker):
    program = """import os, sys
unset = [name for name in (f"SHOP_{part}" for part in ("ID", "NAME", "MODE")) if name not in os.environ]
if unset: sys.exit("error: required variables are not set:\\n  " + "\\n  ".join(unset))
"""
    assert outcome(tmp_path, {"Dockerfile": PYTHON, "app.py": program + SERVE.format(8000)}) == ("proven", [])


@pytest.mark.parametrize(("folder", "program", "expected"), [
    ("logs", "1 / 0", "failed"), ("logs", "open('/logs/' + 'last')", "not proven"), ("data", "1 / 0", "not proven"),
])  # fmt: skip
def test_a_folder_that_starts_out_empty_excuses_only_a_crash_that_names_it(tmp_path, docker, folder, program, expected):
    files = {
        "Dockerfile": PYTHON,
        "app.py": program,
        "compose.yaml": f"services: {{web: {{build: ., volumes: ['./{folder}:/{folder}']}}}}\n",
    }
    assert outcome(tmp_path, files)[0] == expected


def test_a_shell_that_would_wait_for_input_hides_no_missing_program(tmp_path, docker):
    files = {"Dockerfile": 'FROM python:3.12-slim\nCMD ["sh", "-c", "$(echo bot); sh"]\n'}
    assert outcome(tmp_path, files)[0] == "failed"


def test_a_value_on_a_line_of_its_own_is_no_name(tmp_path, docker, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "a3f9c2e17b8d4056e1aa90cd")
    program = "import os\nraise SystemExit('Error: invalid token:\\n' + os.environ['API_TOKEN'])\n"
    verification = verified(commit(tmp_path, {"Dockerfile": PYTHON, "app.py": program}))[1]
    assert "a3f9c2e17b8d" not in str(verification).lower()
