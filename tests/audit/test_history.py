"""Git excuses only a break that has really stood."""

import pytest

from tests.audit.test_suspects import LACKS_A_FILE
from tests.projects import WORKFLOW
from tests.support import breaks, commit, git, pathway, suspects, write


@pytest.fixture
def aged(monkeypatch):
    def age(project, files):
        monkeypatch.setenv("GIT_COMMITTER_DATE", "1780000000 +0000")
        commit(project, files)
        monkeypatch.setenv("GIT_COMMITTER_DATE", "1790000000 +0000")
        for _ in range(10):
            git(project, "commit", "--allow-empty", "-m", "work")
        return project

    return age


def test_a_break_that_comes_back_is_new(tmp_path, aged):
    project = write(commit(aged(tmp_path, LACKS_A_FILE), {"site.conf": ""}), {"site.conf": None})
    assert pathway(project, "audit").status == 1
    assert pathway(commit(project), "audit", "--base", "HEAD^").status == 1


def test_an_old_suspect_excuses_no_new_break(tmp_path, aged):
    project = aged(
        tmp_path, LACKS_A_FILE | {WORKFLOW: LACKS_A_FILE[WORKFLOW].replace("steps:", "if: false\n    steps:")}
    )
    assert not breaks(project)
    assert breaks(commit(project, LACKS_A_FILE))


def test_a_log_outweighs_history(tmp_path, aged):
    project = aged(tmp_path / "shop", LACKS_A_FILE)
    log = write(tmp_path, {"log": 'ERROR: failed to compute cache key: "/site.conf": not found\n'}) / "log"
    assert (bool(breaks(project)), bool(breaks(project, "--log", log))) == (False, True)


def test_a_project_in_a_subfolder_has_the_witness(tmp_path, aged):
    project = aged(tmp_path, {f"shop/{name}": text for name, text in LACKS_A_FILE.items()}) / "shop"
    assert (breaks(project), bool(suspects(project))) == (set(), True)


@pytest.mark.parametrize("flag", ["--depth=1", "--filter=blob:none"])
def test_a_clone_without_the_old_files_has_no_witness(tmp_path, aged, flag):
    origin = aged(tmp_path / "origin", LACKS_A_FILE)
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", flag, origin.as_uri(), "copy")
    assert breaks(tmp_path / "copy")


def test_deploy_names_the_suspects_that_it_lets_through(tmp_path, aged):
    run = pathway(aged(tmp_path, LACKS_A_FILE), "deploy", "--target", "command", "--run", "true")
    assert "No gate stops a suspect, and `pathway audit` has 1: Dockerfile:" in run.err
