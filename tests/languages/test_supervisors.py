"""Programs that a supervisor, a launcher or a worker starts."""

import json

import pytest

from tests.support import audited, breaks, commit, suspects

PROGRAM = "[supervisord]\nnodaemon=true\n\n[program:a]\ndirectory=/app/shop ; there\ncommand=%s\n"
PYPROJECT = '[project]\nname = "shop"\nversion = "1"\n'


def project(command, files, copies=""):
    dockerfile = f"FROM python:3.12\nRUN pip install -r https://a.example/r\nWORKDIR /app\nCOPY . .\n{copies}"
    return {
        "Dockerfile": f"{dockerfile}CMD {json.dumps(command.split())}\n",
        "compose.yaml": "services:\n  web:\n    build: .\n",
        "shop/__init__.py": "",
        **files,
    }


STARTS = {
    "supervisord": project("supervisord", {"supervisord.conf": PROGRAM % "python jobs.py"}),
    "an included file": project(
        "supervisord -c s.conf", {"s.conf": "[include]\nfiles = d/*.ini\n", "d/a.ini": PROGRAM % "python jobs.py"}
    ),
    "s6": project("s6-svscan /app/s", {"s/a/run": "#!/bin/sh\ncd /app\nexec python shop/jobs.py\n"}),
    "s6-overlay": project(
        "/init",
        {"s/a/run": "#!/command/with-contenv sh\nexec python shop/jobs.py\n"},
        "ADD https://a.example/init /init\nCOPY s /etc/services.d\n",
    ),
    "honcho": project("honcho start -f Jobs", {"Jobs": "jobs: python -um shop.jobs\n"}),
    "celery": project("celery -A shop.jobs worker -l info", {}),
    "dramatiq": project("dramatiq shop.jobs", {}),
    "uwsgi": project("uwsgi u.ini", {"u.ini": "[uwsgi]\nmodule = shop.jobs:app\n"}),
    "uv": project("uv run --directory shop jobs.py", {"pyproject.toml": PYPROJECT}),
    "pipenv": project("pipenv run jobs", {"Pipfile": '[scripts]\njobs = "python shop/jobs.py"\n'}),
    "pdm": project(
        "pdm run jobs", {"pyproject.toml": PYPROJECT + '[tool.pdm.scripts]\njobs = "python -m shop.jobs"\n'}
    ),
}


@pytest.mark.parametrize("name", STARTS)
def test_the_program_is_followed_to_its_variables(name, tmp_path):
    files = STARTS[name] | {"shop/jobs.py": "import os\nos.environ['QUEUE']\n"}
    assert breaks(commit(tmp_path / "shop", files)) == {("runtime-variable-missing", "compose.yaml", "QUEUE")}


@pytest.mark.parametrize("name", STARTS)
def test_a_renamed_program_is_found(name, tmp_path):
    root = commit(tmp_path / "shop", STARTS[name] | {"shop/queue_runner.py": ""})
    assert [rule for rule, _, subject in breaks(root) | suspects(root) if "jobs" in subject] == ["file-missing"]


def test_supervisord_needs_the_variables_that_it_expands(tmp_path):
    files = project("supervisord", {"supervisord.conf": PROGRAM % "sleep %(ENV_PAUSE)s"})
    assert breaks(commit(tmp_path / "shop", files)) == {("runtime-variable-missing", "compose.yaml", "PAUSE")}


@pytest.mark.parametrize("text", [PROGRAM % "mystery", PROGRAM % "a 'b", PROGRAM % "a\nautostart=false", "no section"])
def test_what_is_not_followed_is_listed(text, tmp_path):
    record = audited(commit(tmp_path / "shop", project("supervisord", {"supervisord.conf": text})))
    assert "supervisord.conf:" in json.dumps(record["coverage"])
    assert not record["defects_found"]


@pytest.mark.parametrize(
    ("module", "broken", "suspected"), [("web", 0, 0), ("app", 1, 0), ("shop", 0, 1), ("datasette.app", 0, 0)]
)
def test_a_procfiles_module(module, broken, suspected, tmp_path):
    files = {"Procfile": f"web: gunicorn {module}:app\n", "web.py": "", "requirements.txt": "gunicorn\ndatasette\n"}
    root = commit(tmp_path / "shop", files)
    assert (len(breaks(root)), len(suspects(root))) == (broken, suspected)


def test_pm2_starts_the_scripts_of_its_configuration(tmp_path):
    files = {
        "Dockerfile": 'FROM node:22\nRUN npm i -g pm2\nWORKDIR /app\nCOPY . .\nCMD ["pm2-runtime", "a.config.js"]\n',
        "a.config.js": "module.exports = { apps: [{ script: 'here.js' }, { script: 'gone.js' }] };\n",
        "here.js": "",
    }
    root = commit(tmp_path / "shop", files)
    assert breaks(root) | suspects(root) == {("file-missing", "a.config.js", "gone.js")}


def test_djangos_default_settings_are_read_where_nothing_names_others(tmp_path):
    manage = "import os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'shop.settings')\n"
    files = project("python manage.py runserver", {"manage.py": manage, "shop/settings.py": "os.environ['QUEUE']\n"})
    del files["compose.yaml"]
    assert "QUEUE" in {row["subject"] for row in audited(commit(tmp_path / "shop", files))["unverified"]}
