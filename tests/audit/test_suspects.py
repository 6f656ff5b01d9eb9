"""Only what is proven, and matters, fails a run."""

import json

import pytest

from pathway.rules.catalogue import catalogue
from scripts import rule_precision
from tests.projects import NODE_IMAGE, PUSH, SERVER, SHIPPED, WORKFLOW, dockerfile, workflow
from tests.support import audited, breaks, commit, files_of, git, pathway, suspects, write

OPTIONAL = SHIPPED | {"src/main.ts": 'fetch(import.meta.env.VITE_API_URL ?? "/a");\n', "Dockerfile": dockerfile()}
LACKS_A_FILE = SERVER | {"Dockerfile": NODE_IMAGE + "COPY site.conf /\n", WORKFLOW: workflow(PUSH.format(""))}
WRONG_PORT = "services:\n  web:\n    build: {}\n    ports: ['80:8000']\n"


def in_ci(*steps):
    return SERVER | {WORKFLOW: workflow(*(f"- run: {step}" for step in steps), PUSH.format(""))}


SUSPECTED = {
    "an optional value": OPTIONAL,
    "a gap on the way": in_ci("frobnicate", "mv version.json out.json"),
    "an archive": SERVER | {"archive/compose.yaml": WRONG_PORT.format("..")},
    "a file for development": SERVER | {"compose.dev.yaml": WRONG_PORT.format(".")},
    "a Dockerfile beside those that CI ships": in_ci() | {"tool/Dockerfile": LACKS_A_FILE["Dockerfile"]},
    "a stale script": in_ci() | {"build.sh": "#!/bin/sh\ndocker build --target gone .\n"},
    "a workflow that is switched off": LACKS_A_FILE
    | {WORKFLOW: workflow(PUSH.format("")).replace("on: push", "on:\n  # push:\n  workflow_dispatch:")},
    "two services that are started apart": SERVER
    | {
        "compose.yaml": "services:\n  a: {build: ., ports: ['80:3000']}\n  b: {image: nginx, ports: ['80:80']}\n",
        "Makefile": "a:\n\tdocker compose up a\n",
    },
}
SOUND = {
    "pnpm deploy": SERVER
    | {"Dockerfile": "FROM node:22\nCOPY . .\nRUN corepack pnpm deploy --prod /o\nFROM node\nCOPY --from=0 /o .\n"},
    "a space before a heredoc's name": {"Dockerfile": "FROM nginx\nRUN cat > /a << 'EOF'\nserver {\n}\nEOF\n"},
    "an address after Vite's --host": {
        "Dockerfile": 'FROM node:22\nWORKDIR /a\nCOPY . .\nRUN npm i\nCMD ["npx", "vite", "--host", "0.0.0.0"]\n',
        "package.json": '{"devDependencies": {"vite": "7"}}',
        "vite.config.js": "export default { server: { port: 3000 } }\n",
        "compose.yaml": "services: {web: {build: ., ports: ['80:3000']}}\n",
    },
    "tsc with no folder for its output": in_ci("npx tsc -b", "npm run lint")
    | {
        "package.json": '{"scripts": {"lint": "true"}, "devDependencies": {"typescript": "5"}}',
        "src/package.json": "{}",
        "tsconfig.json": '{"references": [{"path": "src"}]}',
    },
    "a script that adds a source of packages": {
        "Dockerfile": "FROM debian:trixie\nRUN apt update && apt install -y postgresql-common && \\\n"
        " /usr/share/postgresql-common/pgdg/add.sh -y && apt install -y postgresql-client-15\n"
    },
    "npm init": {"Dockerfile": "FROM node:22\nWORKDIR /a\nRUN npm init -y && npm run test\n"},
    "a program on standard input": in_ci('echo \'open("made.json", "w")\' | python3 -', "mv made.json out.json"),
    "a second repository": in_ci("git clone https://example.com/other.git && cd other && npm run bundle"),
    "a flag that is not modelled": in_ci("git log --output=changes.txt", "mv changes.txt out.txt"),
    "a class named like its module": {
        "Dockerfile": 'FROM python:3.12\nCOPY . .\nCMD ["python", "main.py"]\n',
        "main.py": "from models import Cart\n",
        "models/__init__.py": "from .cart import Cart\n",
        "models/cart.py": "class Cart: ...\n",
    },
}
CERTAIN = {
    "a Dockerfile that is gone": SERVER | {"compose.yaml": "services: {web: {build: {dockerfile: Dockerfile-gpu}}}\n"},
    "making a builder makes no folder": in_ci("docker buildx create --name shop")
    | {"Dockerfile": NODE_IMAGE + "COPY shop/ /\n"},
    "a word that only holds test": {f"speedtest/{path}": text for path, text in SERVER.items()}
    | {"speedtest/compose.yaml": WRONG_PORT.format(".")},
}


@pytest.mark.parametrize("name", SUSPECTED)
def test_a_suspect_fails_only_when_strict(tmp_path, name):
    project = commit(tmp_path, SUSPECTED[name])
    assert suspects(project)
    assert [pathway(project, "audit", *flags).status for flags in ((), ("--strict",))] == [0, 1]


@pytest.mark.parametrize("name", SOUND)
def test_what_makes_a_file_is_no_suspect(tmp_path, name):
    project = commit(tmp_path, SOUND[name])
    assert breaks(project) | suspects(project) == set()


@pytest.mark.parametrize("name", CERTAIN)
def test_what_is_proven_stays_broken(tmp_path, name):
    assert breaks(commit(tmp_path, CERTAIN[name]))


def test_a_suspect_is_a_warning_with_its_trail_and_its_edit(tmp_path):
    project = commit(tmp_path, OPTIONAL)
    entry = audited(project)["unverified"][0]
    assert (entry["suspect"], entry["rule"], bool(entry["trail"]), entry["fix"]) == (
        True,
        "arg-not-declared",
        True,
        "safe",
    )
    results = json.loads(pathway(project, "audit", "--format", "sarif").out)["runs"][0]["results"]
    assert [each["level"] for each in results if each["ruleId"] == "arg-not-declared"] == ["warning"]
    assert "::warning file=Dockerfile" in pathway(project, "audit", "--format", "github").out
    assert breaks(project, "--symptom", "VITE_API_URL is undefined")
    assert "Nothing was changed" in pathway(project, "fix", "--unsafe").out
    assert ("Repaired" in pathway(project, "fix", "--suspects").out, suspects(project)) == (True, set())


@pytest.mark.parametrize(("days_apart", "last"), [(4, 0), (1, 1)])
def test_a_break_that_was_released_three_times_in_a_week_or_more_is_a_suspect(tmp_path, monkeypatch, days_apart, last):
    project = commit(tmp_path, LACKS_A_FILE | {"site.conf": ""})
    git(project, "tag", "v0.9")
    commit(project, {"site.conf": None})
    statuses = []
    for number in range(3):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{2_000_000_000 + number * days_apart * 86400} +0000")
        git(commit(project), "tag", f"v1.{number}")
        statuses.append(pathway(project, "audit").status)
    assert (statuses, "since v1.0" in pathway(project, "audit").out) == ([1, 1, last], last == 0)


@pytest.mark.parametrize(("days", "commits", "status"), [(40, 12, 0), (5, 12, 1), (40, 3, 1)])
def test_a_break_that_stood_through_weeks_of_work_is_a_suspect(tmp_path, monkeypatch, days, commits, status):
    for number in range(commits + 1):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{1_780_000_000 + number * days * 86400 // commits} +0000")
        project = commit(tmp_path, LACKS_A_FILE)
    assert (pathway(project, "audit").status, bool(suspects(project))) == (status, status == 0)
    assert breaks(project, "--symptom", "site.conf is missing")


def test_a_value_that_a_page_has_long_lacked_is_still_broken(tmp_path, monkeypatch):
    for number in range(15):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{1_780_000_000 + number * 864_000} +0000")
        project = commit(tmp_path, files_of("founding"))
    assert pathway(project, "audit").status == 1


def test_one_cause_is_one_finding(tmp_path):
    files = {f".github/workflows/{name}.yml": workflow("- run: sh gone.sh", PUSH.format("")) for name in "abc"}
    (finding,) = audited(commit(tmp_path, SERVER | files))["defects_found"]
    assert all(f"{name}.yml" in finding for name in "abc")


@pytest.mark.parametrize("before", [None, b"\xef\xbb\xbfversion: 1\r\n# caf\xe9\r\nignore: []\r\n",
                                    b"ignore:\n- {rule: retired, reason: known}\nversion: 1"])  # fmt: skip
def test_after_accept_only_a_new_break_fails(tmp_path, before):
    project = commit(tmp_path, LACKS_A_FILE | {"pathway.yaml": before})
    assert [pathway(project, command).status for command in ("audit", "accept", "audit")] == [1, 0, 0]
    assert all(line.strip(b" []") in (project / "pathway.yaml").read_bytes() for line in (before or b"").splitlines())
    write(project, {"Dockerfile": LACKS_A_FILE["Dockerfile"] + "COPY other.conf /\n"})
    assert {subject for _, _, subject in breaks(project)} == {"other.conf"}


def test_the_catalogue_has_the_precision_of_the_judged_findings(tmp_path, monkeypatch):
    assert rule_precision.catalogue_text() == rule_precision.CATALOGUE.read_text()
    rule = catalogue()["file-missing"]
    assert rule.precision in pathway(None, "explain", rule.id).out
    monkeypatch.setitem(catalogue(), rule.id, rule._replace(right=49, wrong=1))
    assert breaks(commit(tmp_path, LACKS_A_FILE))
    monkeypatch.setitem(catalogue(), rule.id, rule._replace(right=48, wrong=1))
    assert not breaks(tmp_path)


def test_a_clean_project_fits_on_one_screen(tmp_path):
    files = {f"s{n}/Dockerfile": f'FROM example/base{n}\nCOPY . .\nRUN tool{n}\nCMD ["/run{n}"]\n' for n in range(30)}
    run = pathway(commit(tmp_path, files), "audit")
    assert (run.status, len(run.out.splitlines()) <= 24) == (0, True), run.out


def test_what_a_receipt_disproves_fails_nothing_until_the_inputs_change(tmp_path, docker):
    text = 'FROM busybox:1.36 AS a\nRUN echo > /a.conf && awk "BEGIN {print > \\"/\\" \\"b\\" \\".conf\\"}"\n'
    project = commit(tmp_path, {"Dockerfile": text + "FROM busybox:1.36\nCOPY --from=a /b.conf /\n"})
    assert [pathway(project, command).status for command in ("audit", "verify", "audit")] == [1, 0, 0]
    assert [entry["subject"] for entry in audited(project)["disproved"]] == ["/b.conf"]
    assert "✓ the audit is clean" in pathway(project, "deploy", "--target", "command", "--run", "true").out
    assert breaks(write(project, {"Dockerfile": (project / "Dockerfile").read_text() + "USER 7\n"}))


def test_what_a_receipt_confirms_is_broken(tmp_path, docker):
    text = "FROM busybox:1.36 AS a\nRUN factor 6\nFROM busybox:1.36\nCOPY --from=a /table.json /\n"
    project = commit(tmp_path, {"Dockerfile": text})
    assert [pathway(project, command).status for command in ("audit", "verify", "audit")] == [0, 1, 1]


def test_a_part_with_an_accepted_break_is_not_ticked(tmp_path):
    project = commit(tmp_path, LACKS_A_FILE)
    pathway(project, "accept")
    assert [service["build"]["proof"] for service in audited(project)["coverage"]["services"]] == ["partly"]
