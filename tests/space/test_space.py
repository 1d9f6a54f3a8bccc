import json
import pickle

import array_api_strict
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import qmc

from nroy import InputError, Parameter, Space

MIXED = {
    "a": (0, 1),
    "b": Parameter(0.1, 10, scale="log"),
    "held": (3, 3),
    "levels": {"min": 2, "max": 9, "integer": True},
    "scheme": {"choices": ["old", "new", "x; rm y"]},
}


@pytest.mark.parametrize("count", [1, 2, 40, 3000])
def test_a_design_has_one_point_in_each_slice(count):
    space = Space({"a": (-2, 5), "b": Parameter(0.1, 10, scale="log"), "c": (0, 1)})
    design = space.design(count, seed=3)
    assert list(design.index) == [str(run) for run in range(1, count + 1)]
    for unit in ((design.a + 2) / 7, (np.log10(design.b) + 1) / 2):
        assert sorted(np.floor(unit * count)) == list(range(count))
    pd.testing.assert_frame_equal(design, space.design(count, seed=3))


@pytest.mark.parametrize("count", [60, 1000])
def test_a_design_is_more_even_than_random_hypercubes(count):
    space = Space(dict.fromkeys("abcdef", (0, 1)))
    plain = [qmc.discrepancy(qmc.LatinHypercube(6, rng=seed).random(count)) for seed in range(5)]
    assert qmc.discrepancy(space.design(count).to_numpy()) < 0.7 * min(plain)


def test_a_fixed_parameter_is_in_every_row_and_not_in_the_cube():
    space = Space(MIXED)
    design = space.design(24)
    assert (design.held == 3).all()
    assert space.dimensions == 4
    pd.testing.assert_frame_equal(space.frame(design.drop(columns="held")), design)
    assert list(space.outside(design.assign(held=4))) == ["held"]


def test_integers_and_choices_are_balanced():
    design = Space(MIXED).design(24)
    assert design.levels.value_counts().to_dict() == dict.fromkeys(range(2, 10), 3)
    assert design.scheme.value_counts().tolist() == [8, 8, 8]


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_a_narrow_range_survives_as_text(scale):
    space = Space({"a": Parameter(1.0000001, 1.0000009, scale=scale)})
    design = space.design(50)
    pd.testing.assert_frame_equal(space.frame(design.map(repr)), design, check_exact=True)
    assert sorted(np.floor(space.to_unit(design)[:, 0] * 50)) == list(range(50))


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_the_cube_maps_into_the_ranges_and_back(point):
    space = Space(MIXED)
    values = space.from_unit(np.array([point]))
    assert not space.outside(values)
    assert space.features(space.to_unit(values)) == pytest.approx(space.features(np.array([point])))


def test_features_snap_integers_and_spread_choices_in_any_array_library():
    unit = array_api_strict.asarray([[0.3, 0.5, 0.01, 0.5], [0.0, 1.0, 1.0, 1.0]])
    expected = [[0.3, 0.5, 1 / 16, 0, 1, 0], [0, 1, 15 / 16, 0, 0, 1]]
    np.testing.assert_allclose(np.from_dlpack(Space(MIXED).features(unit)), expected)


@pytest.mark.parametrize(
    "point",
    [
        [0.5, 1, 3, 4, "new"],
        [[0.5, 1, 4, "new"]],
        {"scheme": "new", "levels": 4.0, "b": 1, "a": 0.5, "note": "x"},
        [{"scheme": "new", "levels": 4, "b": 1, "a": 0.5}],
        pd.Series({"scheme": "new", "levels": 4, "b": 1, "a": 0.5}),
        pd.DataFrame({"Scheme": [" NEW"], "levels ": ["4"], "B": [1], "a": [0.5]}),
    ],
)
def test_points_come_in_many_forms(point):
    np.testing.assert_allclose(Space(MIXED).to_unit(point), [[0.5, 0.5, 2.5 / 8, 0.5]])


def test_values_outside_a_range_are_not_clipped():
    space = Space({"a": (0, 2), "n": Parameter(1, 4, integer=True)})
    np.testing.assert_allclose(space.features(space.to_unit([3, 6])), [[1.5, 5.5 / 4]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": np.nan}, "a is nan in row 1, 2"),
        ({"a": "1,5"}, "a is '1,5'"),
        ({"b": 0}, "above 0"),
        ({"levels": 2.5}, "whole number"),
        ({"scheme": "neww"}, "Did you mean 'new'"),
    ],
)
def test_bad_values_are_named(change, message):
    space = Space(MIXED)
    with pytest.raises(InputError, match=message):
        space.frame(space.design(2).assign(**change))


@pytest.mark.parametrize("points", [np.zeros((3, 2)), {"a": 1}, [[1, 2], [3]], None, {"a": [1], "b": [1, 2]}])
def test_points_of_the_wrong_shape_are_refused(points):
    with pytest.raises(InputError, match="points"):
        Space(MIXED).frame(points)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((2, 1), "above max"),
        ((0, np.inf), "finite"),
        (5, "min, max"),
        ({"min": 0}, "min and max"),
        ({"min": 0, "max": 1, "scale": "log"}, "above 0"),
        ({"min": 0, "max": 1, "scael": "log"}, "Did you mean 'scale'"),
        ({"min": 0, "max": 1, "default": 2}, "default"),
        ({"min": 0, "max": 1.5, "integer": True}, "whole"),
        ({"min": 0, "choices": ["a"]}, "min does not apply"),
        ({"choices": ["1", 1]}, "differ"),
        ({"choices": []}, "empty"),
        ({"choices": ["a", "b"], "default": "c"}, "not one of"),
        ({"min": 0, "max": 1, "prior": {}}, "exactly one"),
        ({"min": 0, "max": 1, "prior": {"normal": {"mean": 0, "sd": 0}}}, "prior.normal.sd"),
        ({"min": -1, "max": 1, "prior": {"lognormal": {"mean": 0, "sd": 1}}}, "negative"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(InputError, match=message) as caught:
        Space({"good": (0, 1), "bad": options})
    assert str(caught.value).startswith("bad")


def test_a_space_survives_json_and_pickle():
    priors = {
        "p": Parameter(0, 5, default=1, prior={"normal": {"mean": 2, "sd": 0.5}}),
        "q": Parameter(1, 5, scale="log", prior="uniform"),
        "on": Parameter(choices=[True, False], default=False),
    }
    space = Space(MIXED | priors, ["b > a"])
    assert Space(**json.loads(json.dumps(space.given()))) == space == pickle.loads(pickle.dumps(space))
    assert space != Space(MIXED | priors)


def test_an_earlier_space_covers_only_its_own_ranges_choices_and_defaults():
    earlier = Space({"a": (0, 1), "scheme": {"choices": ["old", "new"]}})
    later = Space(
        {
            "n": Parameter(1, 3, integer=True, default=2),
            "a": (0, 2),
            "scheme": {"choices": ["newest", "new", "old"]},
        }
    )
    points = [[2, 0.5, "old"], [2, 1.5, "old"], [2, 0.5, "newest"], [3, 0.5, "old"]]
    unit, covered = later.unit_in(earlier, later.to_unit(points))
    assert covered.tolist() == [True, False, False, False]
    assert unit[0].tolist() == [0.5, 0.25]
    completed = later.complete(earlier.design(4), earlier)
    pd.testing.assert_frame_equal(completed, earlier.design(4).assign(n=2)[list(later.names)])


def test_an_added_parameter_needs_a_default():
    earlier = Space({"a": (0, 1)})
    with pytest.raises(InputError, match=r"b is not in every wave.*default"):
        Space({"a": (0, 1), "b": (0, 1)}).complete(earlier.design(3), earlier)
