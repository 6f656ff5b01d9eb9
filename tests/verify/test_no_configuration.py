"""Starting a service whose settings are not at hand."""

import subprocess
import time

import pytest

from tests.support import commit, pathway
from tests.verify.test_stack import POD, SERVES

PYTHON = 'FROM python:3.12-slim\nWORKDIR /app\nCOPY app.py .\nEXPOSE 8000\nCMD ["python", "app.py"]\n'
SERVE = "import http.server as h\nh.HTTPServer(('', {}), h.SimpleHTTPRequestHandler).serve_forever()\n"
# The audit does not follow this, so only the program's own complaint can tell what it wants.
SETTING = """import os, sys
def setting(*parts):
    name = "_".join(parts).upper()
    return os.environ.get(name) or sys.exit(f"error: {name} is required")
"""


def verified(project, *flags):
    run = pathway(project, "verify", "--format", "json", *flags)
    (verification,) = run.json["verifications"]
    return run.status, verification


def outcome(tmp_path, files):
    verification = verified(commit(tmp_path / "web", files))[1]
    return verification["outcome"], [o for o in verification["observations"] if not o["passed"]]


def test_an_env_file_is_made_from_its_example_and_each_gap_gets_a_value_of_its_shape(tmp_path, docker):
    checks = (
        "assert setting('app', 'mode') == 'shop' and len(setting('secret', 'key')) >= 32\nint(setting('max', 'jobs'))\n"
    )
    files = {
        "Dockerfile": PYTHON,
        "app.py": SETTING + checks + SERVE.format("int(setting('app', 'port'))"),
        ".gitignore": "*.env\n",
        "web.env.example": '\ufeffAPP_MODE="shop"\r\nSECRET_KEY=<your key>\r\n',
        "compose.yaml": "services:\n  web:\n    build: .\n    env_file: web.env\n    ports: ['80:${APP_PORT:?}']\n"
        "    environment: {APP_PORT: $APP_PORT, MAX_JOBS: '${MAX_JOBS:?set it}'}\n",
    }
    assert outcome(tmp_path, files) == ("proven", [])
    assert not list((tmp_path / "web").glob("*.env"))


def test_it_learns_from_each_complaint_and_makes_a_configuration_file(tmp_path, docker):
    wants = """setting('site', 'name')
if len(setting('cipher', 'key')) != 16: sys.exit('error: CIPHER_KEY must be 16 characters')
assert open('config' + '.toml').read() == 'a = 1'
"""
    files = {"Dockerfile": PYTHON, "app.py": SETTING + wants + SERVE.format(8000), "config.example.toml": "a = 1"}
    assert outcome(tmp_path, files) == ("proven", [])


def test_what_a_whole_descriptor_lacks_is_not_supplied(tmp_path, docker):
    files = {
        "Dockerfile": PYTHON,
        "app.py": SETTING + "setting('site', 'name')\n",
        ".env.example": "SITE_NAME=shop\n",
        "compose.yaml": "services: {web: {build: .}}\n",
    }
    result, (failure,) = outcome(tmp_path, files)
    assert (result, "SITE_NAME is required" in failure["detail"]) == ("failed", True)


def test_what_cannot_be_made_up_is_not_proven_and_fails_only_when_strict(tmp_path, docker):
    project = commit(tmp_path, {"Dockerfile": PYTHON, "app.py": "raise SystemExit('error: the licence is invalid')\n"})
    status, verification = verified(project)
    assert (status, verification["outcome"], verification["passed"]) == (0, "not proven", False)
    assert verified(project, "--strict")[0] == 1
    gates = pathway(project, "deploy", "--target", "command", "--run", "true", "--format", "json").json["deploy"][
        "gates"
    ]
    assert [gate["passed"] for gate in gates if gate["name"] == "every service is proven"] == [None]


def test_a_crash_that_no_setting_explains_fails_at_its_own_line(tmp_path, docker):
    files = {
        "Dockerfile": "FROM nginx:1.27\nCOPY site.conf /etc/nginx/conf.d/default.conf\n",
        "site.conf": "server {\n  listen 80;\n  gzip sometimes;\n}\n",
    }
    result, (failure,) = outcome(tmp_path, files)
    assert (result, failure["location"]) == ("failed", "site.conf:3")


def test_a_worker_of_the_same_image_is_started_too(tmp_path, docker):
    compose = "services:\n  web: {build: ., ports: ['80:80']}\n  worker: {build: ., command: expr 1 / 0}\n"
    result, (failure,) = outcome(tmp_path, {"Dockerfile": SERVES.format(""), "compose.yaml": compose})
    assert (result, failure["subject"]) == ("failed", "the entrypoint of worker")


@pytest.mark.parametrize(("prepares", "expected"), [("touch /s/made", "proven"), ("expr 1 / 0", "failed")])
def test_an_init_container_runs_first_and_shares_its_volume(tmp_path, docker, prepares, expected):
    shared = "volumeMounts: [{name: scratch, mountPath: /s}]"
    first = f"{{name: first, image: web, command: [sh, -c, {prepares}], securityContext: {{runAsUser: 7}}, {shared}}}"
    pod = POD.replace("MORE", f"{shared}\n          initContainers: [{first}]")
    assert outcome(tmp_path, {"Dockerfile": SERVES.format("cat /s/made && "), "web.yaml": pod})[0] == expected


def test_a_value_from_the_shell_is_used_and_never_shown(tmp_path, docker, monkeypatch):
    monkeypatch.setenv("MAPS_KEY", "Zq9real1Tok7")
    code = "import os\nraise SystemExit('error: incorrect key ' + os.environ['MAPS_KEY'] + ' given')\n"
    run = pathway(commit(tmp_path, {"Dockerfile": PYTHON, "app.py": code}), "verify")
    assert ("incorrect key *** given" in run.out, "Zq9real" in run.out) == (True, False)


@pytest.mark.parametrize("dsn", ["host=prod.example.com user=shop", "shop:x@tcp(prod.example.com:3306)/shop"])
def test_an_outside_database_is_out_of_reach(tmp_path, docker, dsn):
    command = "grep 127.0.0.1.prod.example.com /etc/hosts"
    compose = f"services:\n  web: {{build: ., command: {command}, environment: {{STORE_DB_DSN: '{dsn}'}}}}\n"
    assert outcome(tmp_path, {"Dockerfile": SERVES.format(""), "compose.yaml": compose}) == ("proven", [])


def test_a_crash_that_a_pipe_hides_is_a_failure(tmp_path, docker):
    files = {
        "Dockerfile": "FROM python:3.12-slim\nCOPY app.py /\nCMD python app.py 2>&1 | cat\n",
        "app.py": "__import__('gone')\n",
    }
    assert outcome(tmp_path, files)[0] == "failed"


def test_a_server_on_loopback_is_not_proven_though_nothing_names_its_port(tmp_path, docker):
    result, (open_,) = outcome(tmp_path, {"Dockerfile": SERVES.format("").replace("-p 80", "-p 127.0.0.1:80")})
    assert (result, "loopback" in open_["detail"]) == ("not proven", True)


def test_dropped_capabilities_are_dropped(tmp_path, docker):
    pod = POD.replace("MORE", "securityContext: {capabilities: {drop: [ALL]}}")
    result, (failure,) = outcome(tmp_path, {"Dockerfile": SERVES.format("chown 7 /www && "), "web.yaml": pod})
    assert (result, "not permitted" in failure["detail"]) == ("failed", True)


def test_a_health_check_gets_the_time_that_the_engine_gives_it(tmp_path, docker, monkeypatch):
    monkeypatch.setattr("pathway.verify.health.PATIENCE", 1)
    check = "HEALTHCHECK --interval=2s --timeout=1s --retries=4 CMD test -e /ready\n"
    assert outcome(tmp_path, {"Dockerfile": SERVES.format("(sleep 6; touch /ready) & ") + check}) == ("proven", [])


def test_a_health_check_runs_in_the_shell_that_the_engine_uses(tmp_path, docker):
    import docker as sdk

    text = SERVES.format("") + 'SHELL ["/bin/false"]\nHEALTHCHECK --interval=1s --timeout=1s --retries=1 CMD true\n'
    result, _ = outcome(tmp_path, {"Dockerfile": text})
    subprocess.run(["docker", "build", "-qt", tmp_path.name.lower(), tmp_path / "web"], check=True)
    container = sdk.from_env().containers.run(tmp_path.name.lower(), detach=True)
    while container.health in ("starting", "unknown"):
        time.sleep(0.2)
        container.reload()
    health = container.health
    container.remove(force=True)
    assert result == {"healthy": "proven", "unhealthy": "failed"}[health]


GO_SERVER = 'package main\n\nimport "net/http"\n\nfunc main() { http.ListenAndServe(":8000", nil) }\n'


@pytest.mark.parametrize(("source", "expected"), [(GO_SERVER, "proven"), ("package main\nfunc", "not proven")])
def test_a_program_that_is_made_before_the_image_is_made_in_the_usual_way(tmp_path, docker, program, source, expected):
    program("go")
    files = {
        "go.mod": "module example.com/web\n\ngo 1.21\n",
        "cmd/tool/main.go": "package main\n\nfunc main() { panic(1) }\n",
        "cmd/web/main.go": source,
        ".goreleaser.yml": "builds: [{main: ./cmd/web, binary: web}]\ndockers: [{image_templates: [team/web]}]\n",
        "Dockerfile": 'FROM scratch\nCOPY web /\nEXPOSE 8000\nENTRYPOINT ["/web"]\n',
    }
    assert outcome(tmp_path, files)[0] == expected
    assert not (tmp_path / "web/web").exists()


ENTRYPOINT = PYTHON.replace("CMD", "ENTRYPOINT")
README = """Try `docker run web --help`, or:\r
```sh\r
docker run -d --name web -p 80:8000 \\\r
  -e "STORE=on disk" registry.example.com/shop/web:1 serve --quiet  # and wait\r
```\r
"""


def test_an_image_that_no_file_starts_is_started_as_its_readme_says(tmp_path, docker):
    wants = (
        "if (sys.argv[1:], os.environ.get('STO' + 'RE')) != (['serve', '--quiet'], 'on disk'): sys.exit('usage: web')\n"
    )
    files = {"Dockerfile": ENTRYPOINT, "app.py": SETTING + wants + SERVE.format(8000), "README.md": README}
    _, verification = verified(commit(tmp_path / "web", files))
    assert (verification["outcome"], "the arguments in README.md" in str(verification)) == ("proven", True)
    assert "on disk" not in str(verification)


def test_the_readmes_arguments_hide_no_broken_command(tmp_path, docker):
    dockerfile = PYTHON.replace('CMD ["python", "app.py"]', 'ENTRYPOINT ["python"]\nCMD ["-c", "1 / 0"]')
    files = {"Dockerfile": dockerfile, "app.py": SERVE.format(8000), "README.md": "docker run -d web app.py\n"}
    assert outcome(tmp_path, files)[0] == "failed"


def test_an_env_file_that_only_the_server_has_is_made_from_its_example(tmp_path, docker):
    files = {
        "Dockerfile": PYTHON,
        "app.py": SETTING + "assert setting('site', 'hosts') == '[\"a\"]'\n" + SERVE.format(8000),
        "sample.env": 'SITE_HOSTS=["a"]\n',
        "compose.yaml": "services: {web: {build: ., env_file: /srv/no-such-shop/web.env, ports: ['80:8000']}}\n",
    }
    assert outcome(tmp_path, files) == ("proven", [])


@pytest.mark.parametrize(("reads_it", "expected"), [(True, "proven"), (False, "failed")])
def test_the_env_file_that_a_copy_would_take_along_is_made(tmp_path, docker, reads_it, expected):
    load = "for line in open('.env') if os.path.exists('.env') else (): os.environ.update([line.strip().split('=')])\n"
    files = {
        "Dockerfile": PYTHON.replace("COPY app.py .", "COPY . ."),
        "app.py": SETTING + (load if reads_it else "") + "setting('jwt', 'secret')\n" + SERVE.format(8000),
        ".env.example": "JWT_SECRET=\n",
        "compose.yaml": "services: {web: {build: ., ports: ['80:8000']}}\n",
    }
    assert outcome(tmp_path, files)[0] == expected


def test_no_piece_of_a_value_is_shown_as_a_name(tmp_path, docker):
    compose = "services:\n  web:\n    build: .\n    environment: [HASH=$$2y$$10$$hBCoykrB95/pIelf]  # or $Zq81xTk/x\n"
    run = pathway(
        commit(tmp_path, {"Dockerfile": PYTHON, "app.py": SERVE.format(8000), "compose.yaml": compose}), "verify"
    )
    assert ("Proven" in run.out, "hBCoykrB95" in run.out, "Zq81xTk" in run.out) == (True, False, False)


def test_a_controller_that_wants_its_cluster_is_not_proven(tmp_path, docker):
    app = "raise SystemExit('error: KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT must be defined')\n"
    files = {"Dockerfile": PYTHON, "app.py": app, "compose.yaml": "services: {web: {build: .}}\n"}
    assert outcome(tmp_path, files)[0] == "not proven"


def test_a_database_is_started_for_a_refusal_that_pages_of_other_errors_follow(tmp_path, docker):
    wants = """import socket
try: socket.create_connection((os.environ.get('DB' + '_HOST', 'localhost'), 5432))
except OSError: sys.exit('Connection to localhost:5432 refused' + ''.join(f'\\nerror in bean {n}' for n in range(99)))
"""
    assert outcome(tmp_path, {"Dockerfile": PYTHON, "app.py": SETTING + wants + SERVE.format(8000)}) == ("proven", [])
