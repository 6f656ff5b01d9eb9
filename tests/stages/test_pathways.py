"""Each kind of break with its repair, and projects that only look broken."""

import pytest

from tests.cases import BROKEN, HEALTHY
from tests.cases.parts import (
    FIX,
    FROM_FILE,
    PUSHED,
    URL,
)
from tests.projects import (
    VITE,
    WORKFLOW,
    dockerfile,
)
from tests.support import audited, breaks, commit, pathway, suspects, write


@pytest.mark.parametrize("name", BROKEN)
def test_a_break_is_reported_until_it_is_repaired(tmp_path, name):
    files, rule, path, repair, is_suspect = BROKEN[name]
    project, found = commit(tmp_path, files), suspects if is_suspect else breaks
    assert {(found_rule, found_path) for found_rule, found_path, _ in found(project)} == {(rule, path)}
    if repair is FIX:
        assert pathway(project, "fix", "--unsafe", "--suspects").status == 0
    else:
        commit(project, repair)
    assert not found(project)


@pytest.mark.parametrize("name", HEALTHY)
def test_no_false_alarm(tmp_path, name):
    record = audited(commit(tmp_path, HEALTHY[name]))
    assert (record["defects_found"], bool(record["pipelines"])) == ([], True)


def test_a_submodule_that_ci_does_not_fetch(tmp_path):
    from tests.support import git

    project = commit(tmp_path, {"Dockerfile": "FROM nginx\nCOPY theme/site.css /\n"} | PUSHED)
    git(project, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},theme")
    assert breaks(project) == {("not-fetched", WORKFLOW, "theme/site.css")}


def test_an_ignored_env_file_works_on_a_workstation_and_not_in_ci(tmp_path):
    project = commit(tmp_path, FROM_FILE | {".gitignore": ".env\n", WORKFLOW: None})
    assert not breaks(project)
    assert {rule for rule, _, _ in breaks(write(project, PUSHED))} == {"build-arg-not-passed", "arg-not-declared"}


def test_an_optional_value_is_a_note_until_the_symptom_names_it(tmp_path):
    project = commit(
        tmp_path, VITE | {"src/main.ts": f'fetch(import.meta.env.{URL} ?? "/api");\n', "Dockerfile": dockerfile()}
    )
    assert [note["rule"] for note in audited(project)["notes"]] == ["no-way-in"]
    assert (pathway(project, "audit").status, pathway(project, "audit", "--strict").status) == (0, 1)
    assert breaks(project, "--symptom", f"{URL} is missing") == {("arg-not-declared", "Dockerfile", URL)}


def test_an_example_file_states_a_need(tmp_path):
    project = commit(tmp_path, HEALTHY["a read inside a function"])
    assert audited(project)["notes"] == []
    assert [note["subject"] for note in audited(commit(project, {".env.example": "X_URL=\n"}))["notes"]] == ["X_URL"]


def test_what_cannot_be_known_is_neither_ok_nor_broken(tmp_path):
    record = audited(commit(tmp_path, HEALTHY["a Secret kept elsewhere"]))
    assert [entry["subject"] for entry in record["unverified"]] == ["DATABASE_URL"]
    assert "DATABASE_URL" not in {row["subject"] for row in record["pathway"]}


def test_what_a_dashboard_holds_is_a_checklist(tmp_path):
    (entry,) = audited(commit(tmp_path, VITE | {"vercel.json": "{}"}))["unverified"]
    assert (entry["subject"], entry["reason"]) == (URL, "it has to be set in Vercel's dashboard")
