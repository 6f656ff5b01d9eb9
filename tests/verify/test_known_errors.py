"""rules/failures.toml, held against logs that the real tools wrote."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pathway import rules
from pathway.rules import failures, stand_ins
from pathway.verify.excerpt import Excerpt, cause
from tests.projects import SERVER
from tests.support import ROOT, commit, pathway

LOGS = sorted((ROOT / "fixtures/logs").glob("*.*.log"))


def test_every_known_error_has_a_real_log():
    assert {log.name.partition(".")[0] for log in LOGS} == set(rules.load("failures"))


@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.stem)
def test_the_lines_that_are_quoted_show_the_error(log):
    excerpt = Excerpt()
    for line in log.read_text().splitlines():
        excerpt.add(line)
    quoted = excerpt.explain(1).split("\n")[1:]
    assert failures.recognise(quoted).name == log.name.partition(".")[0], quoted
    assert not [line for line in quoted if line.startswith(("    at ", "  File "))]


def test_the_audit_knows_them_too(tmp_path):
    project = commit(tmp_path, SERVER)
    run = pathway(project, "audit", "--log", ROOT / "fixtures/logs/no-such-package.pip.log")
    assert "the registry has no itsdangerous==99" in run.out
    run = pathway(project, "audit", "--format", "json", "--log", ROOT / "fixtures/logs/unreachable.pip.log")
    assert run.json["known_error"]["whose"] == "machine"


@given(
    st.lists(st.sampled_from(["    at f (/a.js:1:2)", "DeprecationWarning: old", "compiling", ""])), st.integers(0, 40)
)
def test_the_cause_stands_out_of_any_noise(noise, after):
    lines = [*noise, "TypeError: x is not a function", *["    at g (/b.js:3:4)"] * after * 5]
    assert "TypeError: x is not a function" in cause(lines)


@given(st.integers(8, 128))
def test_a_key_has_the_length_that_was_asked_for(length):
    assert len(stand_ins.shaped("KEY", "m", f"must be {length} characters")) == length
    assert len(bytes.fromhex(stand_ins.shaped("KEY", "m", f"must be {length} bytes of hex"))) == length


def test_a_key_in_a_log_is_not_shown_wherever_it_is_kept(tmp_path):
    project = commit(tmp_path / "p", SERVER | {".npmrc": "//example.com/:_authToken=Zq9Npm1Tok7\n"})
    (tmp_path / "log").write_text(
        "ENOENT: no such file or directory, open 'Zq9Npm1Tok7'\ngetaddrinfo ENOTFOUND a.example\n"
    )
    out = pathway(project, "audit", "--log", tmp_path / "log").out
    assert ("Zq9" in out, "this machine cannot reach" in out) == (False, True)


def test_of_two_steps_that_fail_together_the_one_that_is_pointed_at_is_quoted():
    excerpt, errors = (
        Excerpt(),
        {n: f'process "/bin/sh -c {n}" did not complete successfully: exit code: 1' for n in "ab"},
    )
    for step, name in enumerate("ab"):
        for line in (f"[{name} 2/2] RUN {name}", f"0.1 {name} is missing", f"ERROR: {errors[name]}"):
            excerpt.add(f"#{step} {line}")
    excerpt.add(f"ERROR: failed to solve: {errors['b']}")
    assert excerpt.explain(1) == "it failed at [b 2/2] RUN b\nb is missing"


def test_a_go_compilers_error_is_no_stack_frame():
    error, frame = "/go/pkg/mod/a/b.go:14:2: missing go.sum entry", "\t/src/main.go:12 +0x1d"
    assert cause([error, frame]) == [error]


def test_what_follows_a_progress_bar_on_a_line_with_no_number_is_the_steps():
    excerpt = Excerpt()
    lines = [
        "#8 [2/2] RUN sh get.sh",
        "#8 0.29   % Total",
        "#8 0.30",
        "  0  0 --:--:-- 0curl: (6) Could not resolve host: a.b",
    ]
    for line in (*lines, "#8 ERROR: exit code: 6", "------", " > [2/2] RUN sh get.sh:"):
        excerpt.add(line)
    assert [line for line in excerpt.lines if line] == ["  % Total", lines[-1]]


def test_the_exception_is_quoted_among_a_build_tools_own_complaints():
    said = [*(f"error: step {n} failed" for n in range(5)), "LookupError: no version", *["cannot go on", "a hint"] * 4]
    assert "LookupError: no version" in cause(said)
