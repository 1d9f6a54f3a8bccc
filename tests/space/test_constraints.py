import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nroy import InputError, Parameter, Space

PARAMETERS = {
    "a": (0, 1),
    "lambda": (0, 2),
    "A/(A+C)": (0, 1),
    "held": (0.5, 0.5),
    "n": Parameter(1, 6, integer=True),
    "size": Parameter(choices=[16, 64, 32]),
    "scheme": Parameter(choices=["old", "new"]),
    "on": Parameter(choices=[True, False]),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lambda > 2 * a", lambda x: x["lambda"] > 2 * x.a),
        ("1e-1 < `A/(A+C)` <= held", lambda x: x["A/(A+C)"].between(0.1, 0.5)),
        ("not(n % 2 == 0) or -a**2 > -.25", lambda x: (x.n % 2 == 1) | (x.a < 0.5)),
        ("scheme != 'old' and\n size >= 32", lambda x: (x.scheme == "new") & (x["size"] != 16)),
        ("max(a, held, 0) > 0.5 and on == true", lambda x: (x.a > 0.5) & x.on),
        ("sqrt(a - 0.5) >= 0", lambda x: x.a >= 0.5),
    ],
)
def test_constraints_mean_what_they_say(text, expected):
    space = Space(PARAMETERS, [text])
    unit = np.random.default_rng(0).random((500, space.dimensions))
    assert space.allows(unit).tolist() == expected(space.from_unit(unit)).tolist()
    assert expected(space.design(30)).all()


def test_a_constrained_design_is_uniform_over_what_is_allowed():
    design = Space({"a": (0, 1), "b": (0, 1)}, ["b > a"]).design(400)
    assert design.mean().tolist() == pytest.approx([1 / 3, 2 / 3], abs=0.01)


def test_constraints_that_nothing_meets_are_reported():
    with pytest.raises(InputError, match="only 0 of"):
        Space({"a": (0, 1)}, ["a > 2"]).design(5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a + 1", "comparison"),
        ("lamda > 1", "Did you mean 'lambda'"),
        ("a ^ 2 > 1", "power"),
        ("a.real > 0", "no meaning"),
        ("open('x') > 0", "not a known function"),
        ("log(a, 2) > 0", "one value"),
        ("scheme > 1", "text"),
        ("scheme == 'neww'", "Did you mean 'new'"),
        ("a == 'old'", "is a number"),
        ("a = 1", "cannot be read"),
        ("-" * 500 + "a > 0", "nested"),
        ("(" * 900 + "a" + ")" * 900, "cannot be read"),
        ("a > 0" + " " * 3000, "at most"),
        (3, "text"),
    ],
)
def test_bad_constraints_are_explained(text, message):
    with pytest.raises(InputError, match=message):
        Space(PARAMETERS, [text])


PIECES = [
    *["a", "n", "scheme", "on", "'old'", "`a`", "``", "9e999", "0", "²", "٣", "true", " "],
    *[".", ",", "(", ")", "<", "==", "**", "/", "-", "*", "=", " not ", " and ", " or ", "min(", "log("],
]
VALUES = st.recursive(
    st.sampled_from(PIECES[:12]),
    lambda inner: st.tuples(
        st.sampled_from(["(", "-(", "log(", "min("]), inner, st.sampled_from(PIECES[13:]), inner, st.just(")")
    ).map("".join),
    max_leaves=5,
)
COMPARISONS = st.tuples(VALUES, st.sampled_from(["<", "==", "!="]), VALUES).map("".join)


@settings(max_examples=300)
@given(st.text() | COMPARISONS | st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_any_text_gives_a_space_or_an_input_error(text):
    with contextlib.suppress(InputError):
        space = Space(PARAMETERS, [text])
        assert space.allows(np.full((2, space.dimensions), 0.5)).shape == (2,)
