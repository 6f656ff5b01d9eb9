"""Texts of which only some parts are known."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pathway.model.holes import may_equal
from pathway.model.value import hole

KINDS = st.sampled_from([None, None, "", "steps.", "inputs.", "github."])
TEXTS = st.text("ab1/.-:[]?!<>", max_size=12)
COVERS = st.lists(st.tuples(st.integers(0, 12), KINDS), max_size=5)


def covered(text, cover, side):
    """Each cut ends a part, which gets a hole of the given kind or stays as it is."""
    start, parts = 0, []
    for number, (end, kind) in enumerate(sorted(cover, key=lambda cut: cut[0])):
        parts.append(text[start:end] if kind is None else hole(f"{kind}{side}{number}"))
        start = end
    return "".join(parts) + text[start:]


@settings(max_examples=500)
@given(TEXTS, COVERS, COVERS)
def test_two_patterns_of_one_text_may_be_equal(text, one, other):
    first, second = covered(text, one, "first"), covered(text, other, "second")
    assert may_equal(first, second)
    assert may_equal(second, first)


@pytest.mark.parametrize(("first", "second"), [
    ("web", "api"),
    (f"web-{hole('a')}", f"api-{hole('b')}"),
    (f"{hole('a')}.zip", f"{hole('b')}.tgz"),
    (f"v{hole('inputs.version')}", hole("inputs.version")),
    (hole("github.sha"), "latest"),
])  # fmt: skip
def test_patterns_that_no_text_fits_both(first, second):
    assert not may_equal(first, second)
    assert not may_equal(second, first)
