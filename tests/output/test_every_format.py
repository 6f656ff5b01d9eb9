"""A value of any format that is read stays out of all output, even when a log or a command repeats it."""

import base64

import pytest

from pathway.audit import audit
from tests.formats.samples import BUILT, SAMPLES, chart
from tests.output.test_no_value import AUDITS, COMMANDS, MARK, leaks
from tests.support import commit, pathway

HOLDING_VALUES = [name for name, sample in SAMPLES.items() if MARK in str(sample.files(MARK))]
LOG = f"Error: ENOENT: no such file or directory, open '{MARK}'\nsh: 1: {MARK}: not found\n"


@pytest.mark.parametrize("name", HOLDING_VALUES)
def test_a_value_that_a_log_or_a_person_repeats_is_withheld(tmp_path, name):
    project = commit(commit(tmp_path / "project"), SAMPLES[name].files(MARK))
    (log := tmp_path / "failed.log").write_text(LOG)
    # The formats take turns at the commands. Each command gets several of them, and the test stays quick.
    turn = HOLDING_VALUES.index(name) % len(AUDITS)
    audits = (("audit", "--format", "json"), AUDITS[turn])
    runs = [pathway(project, *command, "--log", log, "--symptom", f"it says {MARK}") for command in audits]
    assert [row["subject"] for row in runs[0].json["log"]] == ["***"]
    others = [command for command, _ in COMMANDS if command not in AUDITS]
    runs += [pathway(project, *command) for command in (("note", MARK), *others[turn :: len(AUDITS)])]
    assert [run.err for run in runs if run.status == 2] == []
    assert leaks(project, runs) == []
    assert audit(project).scrubber()(f"it fell over on {MARK}") == "it fell over on ***"


def test_a_helm_value_that_ends_up_as_a_program_is_withheld(tmp_path, program):
    program("helm")
    files = chart() | {"chart/values.yaml": f"port: 3000\na: {{b: {MARK}}}\n"}
    files["chart/templates/web.yaml"] = files["chart/templates/web.yaml"].replace("node, server.js, ", "")
    project = commit(tmp_path, files)
    runs = [pathway(project, *command) for command in AUDITS]
    assert "*** is run here" in runs[0].out
    assert leaks(project, runs) == []


def test_a_secret_is_known_decoded_and_a_piece_of_it_is_withheld(tmp_path):
    encoded = base64.b64encode(f"{MARK}+tail".encode()).decode()
    secret = f"apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\ndata: {{b: {encoded}}}\n"
    project = commit(tmp_path / "project", BUILT | {"secret.yaml": secret})
    (log := tmp_path / "failed.log").write_text(LOG)
    assert leaks(project, [pathway(project, "audit", "--log", log)]) == []


def test_the_names_and_modes_of_a_descriptor_are_no_values(tmp_path):
    values = "existingSecret: app-keys\nimage: {pullPolicy: IfNotPresent}\nrun: npm run build\npassword: hunter\n"
    scrubber = audit(commit(tmp_path, chart() | {"chart/values.yaml": values})).scrubber()
    assert scrubber("app-keys IfNotPresent npm run build hunter") == "app-keys IfNotPresent npm run build ***"


@pytest.mark.parametrize(
    ("setting", "private"),
    [("password: 'moonlight${A}'", "moonlight"), ("a: xKqZmPwRt", "xKqZmPwRt"), ("a: '482930175612'", "482930175612")],
)
def test_a_value_that_only_looks_like_words_is_withheld(tmp_path, setting, private):
    scrubber = audit(commit(tmp_path, chart() | {"chart/values.yaml": f"{setting}\n"})).scrubber()
    assert scrubber(f"it fell over on {private}") == "it fell over on ***"
