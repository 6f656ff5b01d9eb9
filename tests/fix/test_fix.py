"""`pathway fix`."""

import errno
import os
import subprocess
import sys

import pytest

from pathway.fix import transaction
from tests.cases import BROKEN, FIX
from tests.projects import PUSH, READ, SERVER, VITE, WORKFLOW, dockerfile, workflow
from tests.support import audited, breaks, commit, files_of, fixture, git, pathway, write


def contents(project):
    files = (
        path for path in project.rglob("*") if path.is_file() and not {".git", ".architect-team"} & set(path.parts)
    )
    return {path.relative_to(project).as_posix(): (path.read_bytes(), os.access(path, os.X_OK)) for path in files}


@pytest.mark.parametrize("name", [name for name, case in BROKEN.items() if case.repair is FIX and not case.is_suspect])
def test_the_diff_is_the_fix_and_a_second_run_changes_nothing(tmp_path, name):
    patched, fixed = (commit(tmp_path / folder, BROKEN[name].files) for folder in "ab")
    git(patched, "apply", stdin=pathway(patched, "fix", "--unsafe", "--diff").out.encode())
    pathway(fixed, "fix", "--unsafe")
    assert contents(patched) == contents(fixed)
    assert "Nothing was changed" in pathway(fixed, "fix", "--unsafe").out
    assert contents(patched) == contents(fixed)


def test_line_ends_bom_and_comments_stay(tmp_path):
    files = {
        path: ("\ufeff" * (path == "Dockerfile") + text.replace("\n", "\r\n")).encode()
        for path, text in files_of("founding").items()
    }
    files[".dockerignore"] = b"# why\r\n.env*\r\nnode_modules"
    project = commit(tmp_path, files)
    assert pathway(project, "fix").status == 0
    assert (project / ".dockerignore").read_bytes() == b"# why\r\n.env*\r\nnode_modules\r\n!.env\r\n"
    assert (project / "Dockerfile").read_bytes() == files["Dockerfile"].replace(
        b"./src\r\n", b"./src\r\nCOPY .env ./.env\r\n"
    )


def test_one_batch_takes_a_value_from_ci_to_the_bundler(tmp_path):
    action = (
        "- uses: docker/build-push-action@v6\n  with:\n    push: true # always\n    build-args: |\n"
        "      A=1\n\n- run: echo done"
    )
    project = commit(
        tmp_path,
        VITE | {"Dockerfile": dockerfile("# the bundle"), WORKFLOW: workflow(action, top="env: {VITE_API_URL: x}\n")},
    )
    assert pathway(project, "fix").status == 0
    added = [
        line for line in git(project, "diff", "-U0").split("\n") if line[:1] in "+-" and line[:3] not in ("+++", "---")
    ]
    assert added == ["+            VITE_API_URL=${{ env.VITE_API_URL }}", "+ARG VITE_API_URL"]


def test_an_env_file_with_a_secret_is_never_copied_in(tmp_path):
    project = commit(
        tmp_path, files_of("founding") | {".env": "VITE_API_URL=https://api.example\nDB_PASSWORD=hunter22\n"}
    )
    assert pathway(project, "fix", "--unsafe").status == 0
    assert ".env" in (project / ".dockerignore").read_text()
    assert "ARG VITE_API_URL" in (project / "Dockerfile").read_text()


def test_a_key_is_never_let_into_the_context(tmp_path):
    project = commit(
        tmp_path, {"Dockerfile": "FROM nginx\nCOPY tls.key /\n", "tls.key": "", ".dockerignore": "*.key\n"}
    )
    run = pathway(project, "fix", "--unsafe")
    assert (run.status, "Yours to decide" in run.out, git(project, "status", "--porcelain")) == (1, True, "")


def test_what_may_change_behaviour_needs_unsafe(tmp_path):
    project = commit(tmp_path, BROKEN["loopback"].files)
    assert "`pathway fix --unsafe` would" in pathway(project, "fix").out
    assert breaks(project)


def test_a_large_batch_shows_its_diff(tmp_path):
    modules = {f"src/m{number}.ts": READ.replace("import.meta", "process") for number in range(6)}
    main = "".join(f'import "./m{number}";\n' for number in range(6))
    files = (
        VITE
        | modules
        | {
            "src/main.ts": main,
            ".env": "VITE_API_URL=x\n",
            "Dockerfile": dockerfile(),
            WORKFLOW: workflow(PUSH.format("")),
        }
    )
    run = pathway(commit(tmp_path, files), "fix")
    assert (run.status, "changes 6 files" in run.err, "+fetch(" in run.err) == (0, True, True)


def test_a_file_that_changed_since_the_audit_is_refused(tmp_path, monkeypatch):
    project, apply = fixture("founding", tmp_path), transaction.apply
    monkeypatch.setattr(
        transaction, "apply", lambda *batch: write(project, {"Dockerfile": "FROM x\n"}) and apply(*batch)
    )
    assert "Dockerfile changed since the audit" in pathway(project, "fix").err
    assert git(project, "status", "--porcelain") == "M Dockerfile"


@pytest.mark.parametrize("write_number", range(1, 6))
def test_a_full_disk_changes_nothing(tmp_path, monkeypatch, write_number):
    project, writes = fixture("founding", tmp_path), []

    def fsync(_):
        writes.append(1)
        if len(writes) == write_number:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    run = pathway(project, "fix")
    assert (run.status, "No space left" in run.err, git(project, "status", "--porcelain")) == (2, True, "")


_DIE = """
import os, sys
from pathway.cli import main
replace, calls = os.replace, []
def dying(*paths):
    calls.append(1)
    if len(calls) == int(sys.argv[1]):
        os.kill(os.getpid(), 9)
    replace(*paths)
os.replace = dying
main(["fix"])
"""


@pytest.mark.parametrize("rename", range(1, 9))
def test_a_kill_leaves_a_batch_that_is_finished_or_cleared(tmp_path, rename):
    project, whole = (fixture("founding", tmp_path / folder) for folder in "ab")
    pathway(whole, "fix")
    assert subprocess.run([sys.executable, "-c", _DIE, str(rename)], cwd=project).returncode == -9
    assert pathway(project, "fix").status == 0
    assert contents(project) == contents(whole)


def test_a_reverted_fix_is_named_with_its_commit(tmp_path):
    project = fixture("founding", tmp_path)
    pathway(project, "fix")
    commit(commit(project), {".dockerignore": ".env\n"})
    assert (
        f"reverted a proven fix, in commit {git(project, 'rev-parse', '--short', 'HEAD')}"
        in audited(project)["defects_found"][0]
    )
    assert "✗ a proven fix was reverted" in pathway(project, "deploy").out


def made(project):
    defects = pathway(project, "report", "--format", "json").json["defects"]
    return [defect["remedy"] for defect in defects if defect["state"] == "repaired"]


@pytest.mark.parametrize("rename", [6, 7])
def test_a_batch_that_is_killed_after_its_commit_keeps_its_events(tmp_path, rename):
    project, whole = (fixture("founding", tmp_path / folder) for folder in "ab")
    pathway(whole, "fix")
    assert subprocess.run([sys.executable, "-c", _DIE, str(rename)], cwd=project).returncode == -9
    assert "has now been finished" in pathway(project, "fix").err
    assert (len(made(project)), made(project)) == (3, made(whole))


def test_events_that_were_written_before_a_kill_count_once(tmp_path):
    project = fixture("founding", tmp_path)
    die = _DIE.replace(
        "os.replace = dying", "from pathway.ledger.log import Ledger\nreplace, Ledger.append = Ledger.append, dying"
    )
    assert subprocess.run([sys.executable, "-c", die, "3"], cwd=project).returncode == -9
    assert (pathway(project, "fix").status, len(made(project))) == (0, 3)


@pytest.mark.parametrize("journal", ["", "[]", '{"committed": true}', '{"committed": true, "files": {}}'])
def test_a_journal_that_is_damaged_or_has_no_events_is_cleared(tmp_path, journal):
    path = ".architect-team/failure-pathway/fix.journal"
    project = write(fixture("founding", tmp_path), {path: journal})
    assert (pathway(project, "fix").status, (project / path).exists(), len(made(project))) == (0, False, 3)


_SET, _BUILD = "VITE_API_URL=https://api.example", "docker build -t r.example/web --push ."
NOT_EXPORTED = {
    "by hand": {"ship.sh": f"#!/bin/sh\n{_SET}\n{_BUILD}\n"},
    "sourced": {"ship.sh": f"#!/bin/sh\n. ./a.env\n{_BUILD}\n", "a.env": _SET},
    "on GitHub": {"ship.sh": f"#!/bin/sh\n{_SET}\n{_BUILD}\n", WORKFLOW: workflow("- run: ./ship.sh")},
    "on GitLab": {"ship.sh": f"#!/bin/sh\n{_SET}\n{_BUILD}\n", ".gitlab-ci.yml": "a: {script: ./ship.sh}\n"},
}


@pytest.mark.parametrize("name", NOT_EXPORTED)
def test_a_variable_that_is_not_exported_is_passed_with_its_value(tmp_path, name):
    project = commit(tmp_path, VITE | {"Dockerfile": dockerfile("ARG VITE_API_URL")} | NOT_EXPORTED[name])
    assert (pathway(project, "fix").status, audited(project)["unverified"]) == (0, [])
    script = (project / "ship.sh").read_text()
    echoed = subprocess.run(["sh", "-c", script.replace("docker", "echo")], cwd=project, capture_output=True, text=True)
    assert f"--build-arg {_SET} " in echoed.stdout

    write(project, {"ship.sh": script.replace('="$VITE_API_URL"', "")})
    assert pathway(project, "audit", "--strict").status == 1


def test_fix_says_what_it_did(tmp_path):
    project = commit(tmp_path, SERVER | {"compose.yaml": 'services:\n  web:\n    build: .\n    ports: ["80:8080"]\n'})
    said = 'changed `ports: ["80:8080"]` to `ports: ["80:3000"]`'
    assert said in pathway(project, "fix", "--unsafe").out
    assert made(project) == [said]


def test_a_command_in_a_remedy_runs_as_it_is_printed(tmp_path):
    project = commit(tmp_path, {"Dockerfile": 'FROM alpine\nCOPY . /\nCMD ["/my app.sh"]\n', "my app.sh": "echo\n"})
    (remedy,) = (row["remedy"] for row in audited(project)["pathway"] if row["verdict"] == "broken")
    subprocess.run(remedy, shell=True, cwd=project, check=True)
    assert git(project, "ls-files", "-s", "my app.sh").startswith("100755")


def test_a_copy_of_a_path_with_a_space_is_quoted(tmp_path):
    image = 'FROM node:22\nWORKDIR /app\nCOPY a.txt .\nCMD ["node", "my app.js"]\n'
    project = commit(tmp_path, {"Dockerfile": image, "a.txt": "", "my app.js": ""})
    assert pathway(project, "fix").status == 0
    assert 'COPY ["my app.js", "./my app.js"]' in (project / "Dockerfile").read_text()


def test_output_writes_an_ordinary_patch_and_shows_a_masked_one(tmp_path):
    files = VITE | {"Dockerfile": dockerfile("ENV a=dummy-value")}
    files[WORKFLOW] = workflow(PUSH.format("--build-arg VITE_API_URL=x"))
    patched, fixed = (commit(tmp_path / folder, files) for folder in "ab")
    run, patch = pathway(patched, "fix", "--diff", "--output", tmp_path / "p"), tmp_path / "p"
    assert (run.status, " ENV a=***\n+ARG VITE_API_URL\n" in run.out, git(patched, "status", "-s")) == (0, True, "")
    assert (" ENV a=dummy-value\n" in patch.read_text(), patch.stat().st_mode & 0o077) == (True, 0)
    git(patched, "apply", patch)
    pathway(fixed, "fix")
    assert contents(patched) == contents(fixed)


READS_QUEUE = {
    "Dockerfile": 'FROM node:22\nCOPY . .\nCMD ["node", "main.js"]\n',
    "main.js": 'if (!process.env.QUEUE_URL) throw new Error("no queue");\n',
    "compose.yaml": "services: {api: {build: ., env_file: app.env}}\n",
    "app.env": "QUEUE_URI=amqp://q\n",
}


@pytest.mark.parametrize(("more", "is_renamed"), [
    ({}, True),
    ({"worker.service": "EnvironmentFile=/srv/app.env\n"}, False),
    ({"run.sh": "docker run --env-file app.env example/worker\n"}, False),
    ({"conf.py": "class S(BaseSettings, env_file='app.env'):\n    queue_uri: str\n"}, False),
    ({".gitignore": ".env\n", ".env": "QUEUE_URI=a\n",
      "compose.yaml": "services: {api: {build: ., environment: [QUEUE_URI]}}\n"}, False),
])  # fmt: skip
def test_a_rename_is_whole_and_takes_nothing_from_a_reader_that_is_not_followed(tmp_path, more, is_renamed):
    project = commit(tmp_path, READS_QUEUE | more)
    run = pathway(project, "fix", "--unsafe")
    assert (run.status == 0, bool(git(project, "status", "--porcelain"))) == (is_renamed, is_renamed)
