"""What is said of a script, held against the real sed."""

import random
import subprocess

import pytest

from pathway.formats.sed import fault
from pathway.model.value import hole

# None of them makes a command that runs a program, or reads or writes a file.
PIECES = ["a", "1", "g", " ", ".*", "&", "/", "|", ",", ":", "@", "\\/", "\\|", "\\\\", "[/]", "[^/]", "[]/]",
          "[[:alpha:]/]", "[", "]", "\\[", "\\(a\\)"]  # fmt: skip


def takes(sed, script):
    return subprocess.run([sed, "-n", "-e", script], input=b"", capture_output=True, timeout=10).returncode == 0


def scripts(count):
    chance = random.Random(1)
    for _ in range(count):
        sign = chance.choice("/|#@,:")
        old, new = ("".join(chance.choices(PIECES, k=chance.randint(0, 3))) for _ in range(2))
        yield f"s{sign}{old}{sign}{new}" + chance.choice([sign, sign, f"{sign}g", ""])


def test_no_script_that_sed_takes_is_reported(program):
    sed, reported = program("sed"), [script for script in scripts(2000) if fault(script)]
    assert 200 < len(reported) < 1800
    assert [script for script in reported if takes(sed, script)] == []


@pytest.mark.parametrize(("script", "said"), [
    ("s/a/b", "it lacks its closing /"),
    ("s|a|b\\|", "it lacks its closing |"),
    ("s/URL/https://example.com/", "its text holds a /, which ends it early"),
    ("s,a,b,c,g", "its text holds a ,, which ends it early"),
])  # fmt: skip
def test_a_script_that_sed_refuses(program, script, said):
    assert fault(script) == said
    assert not takes(program("sed"), script)


def test_a_hole_may_close_a_script_but_not_take_a_sign_away():
    assert fault(f"s/a/{hole('rest')}") == ""
    assert "ends it early" in fault(f"s/a/{hole('owner')}/web/")
