"""`pathway fix`."""

import errno
import os
import subprocess
import sys

import pytest

from pathway.fix import transaction
from tests.projects import PUSH, READ, VITE, WORKFLOW, dockerfile, workflow
from tests.stages.test_pathways import BROKEN, FIX
from tests.support import audited, breaks, commit, files_of, fixture, git, pathway, write


def contents(project):
    files = (
        path for path in project.rglob("*") if path.is_file() and not {".git", ".architect-team"} & set(path.parts)
    )
    return {path.relative_to(project).as_posix(): (path.read_bytes(), os.access(path, os.X_OK)) for path in files}


@pytest.mark.parametrize("name", [name for name, case in BROKEN.items() if case[3] is FIX])
def test_the_diff_is_the_fix_and_a_second_run_changes_nothing(tmp_path, name):
    patched, fixed = (commit(tmp_path / folder, BROKEN[name][0]) for folder in "ab")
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
    project = commit(tmp_path, BROKEN["loopback"][0])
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
    assert "✗ no proven fix was reverted" in pathway(project, "deploy").out
