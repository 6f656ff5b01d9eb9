"""Kinds of break that real projects repaired in a line or two. Each is reported before its repair, and not after."""

import pytest

from tests.cases.small import HARMLESS, REPAIRS
from tests.support import audited, breaks, commit, sides, suspects


@pytest.fixture(autouse=True)
def _on_a_fixed_day(monkeypatch):
    """What is withdrawn, and what a runner can do, go by the day of the commit."""
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2025-12-01T12:00:00Z")


RESTING_ON_A_RESEMBLANCE = ("a mistyped entry in a build's output", "a name with its words swapped")


def side(files, group):
    return {name: sides(text)[group - 1] for name, text in files.items()}


@pytest.mark.parametrize("name", REPAIRS)
def test_it_is_reported_until_it_is_repaired(tmp_path, name):
    rule, files = REPAIRS[name]
    reported = suspects if name in RESTING_ON_A_RESEMBLANCE else breaks
    assert rule in {found for found, _, _ in reported(commit(tmp_path / "before", side(files, 1)))}
    assert reported(commit(tmp_path / "after", side(files, 2))) == set()


@pytest.mark.parametrize("name", HARMLESS)
def test_what_only_looks_like_one_is_left_alone(tmp_path, name):
    record = audited(commit(tmp_path, HARMLESS[name]))
    assert (record["defects_found"], bool(record["pipelines"])) == ([], True)


def test_what_was_withdrawn_later_is_a_note_in_an_older_commit(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2022-01-01T12:00:00Z")
    record = audited(commit(tmp_path, side(REPAIRS["a runner that is gone"][1], 1)))
    assert (record["defects_found"], [note["rule"] for note in record["notes"]]) == ([], ["retired"])


@pytest.mark.parametrize(("line", "subject"), [('CMD ["./gone.sh"]', "./gone.sh"), ("HEALTHCHECK CMD curl a", "curl")])
def test_a_faulty_line_that_every_descriptor_replaces_is_unverified(tmp_path, line, subject):
    files = {
        "Dockerfile": f"FROM debian:bookworm-slim\nWORKDIR /app\n{line}\n",
        "compose.yaml": "services:\n  a: {build: ., command: [sleep, '9'], healthcheck: {test: [CMD, 'true']}}\n",
    }
    record = audited(commit(tmp_path, files))
    assert (record["defects_found"], [entry["subject"] for entry in record["unverified"]]) == ([], [subject])


def test_a_context_in_which_a_pattern_copies_nothing_hides_no_break(tmp_path):
    files = {
        "api/Dockerfile": "FROM node:22\nWORKDIR /app\nCOPY package*.json ./\nRUN npm run compile\n",
        "api/package.json": '{"scripts": {"build": "true"}}',
    }
    assert [path for _, path, _ in breaks(commit(tmp_path, files))] == ["api/Dockerfile"]


NODE = {"Dockerfile": 'FROM node:22\nWORKDIR /app\nCOPY main.js core.js ./\nCMD ["node", "main.js"]\n', "core.js": ""}


def test_loading_the_usual_env_file_excuses_no_missing_variable(tmp_path):
    code = 'require("dotenv").config();\nif (!process.env.API_KEY) throw new Error("no key");\n'
    files = NODE | {"main.js": code, "compose.yaml": "services: {web: {build: .}}\n"}
    assert {subject for _, _, subject in breaks(commit(tmp_path, files))} == {"API_KEY"}


def test_what_a_module_that_is_loaded_late_imports_is_a_suspect(tmp_path):
    files = NODE | {"main.js": 'setTimeout(() => require("./core"));\n', "core.js": 'require("./a");\n', "a.js": ""}
    assert suspects(commit(tmp_path, files)) == {("file-not-copied", "Dockerfile", "a.js")}
