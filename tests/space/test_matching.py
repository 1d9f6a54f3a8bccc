"""Each kind of parameter, from the design to NROY, on simulators whose NROY is known."""

import numpy as np
import pandas as pd
import pytest

import nroy

MIXED = {
    "rate": nroy.Parameter(0.01, 100, scale="log"),
    "levels": nroy.Parameter(1, 5, integer=True),
    "scheme": nroy.Parameter(choices=["old", "new", "x; rm y"]),
    "gravity": nroy.Parameter(9.8, 9.8),
}
OFFSETS = {"old": 0.0, "new": 3.0, "x; rm y": 1.0}


def mixed(points):
    return (np.log10(points["rate"]) + points["levels"] + points["scheme"].map(OFFSETS)).to_numpy(float)


def within(observed, half_width):
    return {"y": nroy.Target(observed, error={"sd": half_width / 3})}


def match(space, simulator, targets, runs=20, **rules):
    design = space.design(runs, seed=1)
    return nroy.match(space, design, {"y": simulator(design)}, targets, **rules)


@pytest.fixture(scope="module", params=[(), ("levels <= 2 or scheme != 'old'", "rate < 10")])
def wave(request):
    return match(nroy.Space(MIXED, request.param), mixed, within(4.0, 0.4), runs=30)


@pytest.fixture(scope="module")
def lattice(wave):
    """Points even over what the constraints allow, and which of them the simulator itself passes."""
    axes = {"rate": 10 ** ((np.arange(400) + 0.5) / 100 - 2), "levels": range(1, 6), "scheme": OFFSETS}
    points = pd.MultiIndex.from_product(list(map(list, axes.values())), names=axes).to_frame(index=False)
    if wave.space.constraints:
        points = points[((points["levels"] <= 2) | (points["scheme"] != "old")) & (points["rate"] < 10)]
    return points, np.abs(mixed(points) - 4) <= 0.4


def test_nroy_and_its_volume_are_the_simulators_own(wave, lattice):
    points, passes = lattice
    assert np.mean(wave.contains(points) != passes) < 0.002
    assert wave.nroy_fraction == pytest.approx(passes.mean(), abs=4 * wave.nroy_fraction_se + 0.002)


def test_samples_are_even_over_whole_numbers_and_choices(wave, lattice):
    points, passes = lattice
    found, expected = (
        one.value_counts(["levels", "scheme"], normalize=True) for one in (wave.sample(4000), points[passes])
    )
    assert found.to_dict() == pytest.approx(expected.to_dict(), abs=0.025)


def test_designs_hold_values_that_the_simulator_can_take(wave, lattice):
    for design in (wave.batch.design, wave.design(20), wave.sample(50)):
        assert design["levels"].dtype.kind == "i"
        assert set(design["scheme"]) <= set(OFFSETS)
        assert (design["gravity"] == 9.8).all()
        assert wave.space.allows(wave.space.to_unit(design)).all()
    assert mixed(wave.design(20)) == pytest.approx(4, abs=0.41)


def test_predictions_and_decisions_survive_saving(wave, lattice, tmp_path):
    points = lattice[0][::37]
    wave.save(tmp_path / "wave.nc")
    loaded = nroy.load(tmp_path / "wave.nc")
    assert loaded.predict(points)["y_mean"].values == pytest.approx(mixed(points), abs=0.01)
    pd.testing.assert_frame_equal(loaded.screen(points), wave.screen(points))


def test_a_point_that_breaks_a_constraint_is_ruled_out_by_it():
    space = nroy.Space({"a": (0, 1), "b": (0, 1)}, ["b > 2 * a"])
    wave = match(space, lambda points: points["b"].to_numpy(), within(0.75, 0.25))
    assert wave.screen([[0.1, 0.9], [0.9, 0.9], [0.1, 0.3]])["ruled_out_by"].tolist() == [
        "",
        "constraints",
        "y",
    ]
    assert wave.nroy_fraction == pytest.approx(0.75, abs=0.03)


def test_a_space_of_few_points_gives_each_once_and_says_so(caplog):
    space = nroy.Space(
        {"n": {"min": 1, "max": 6, "integer": True}, "m": {"min": 1, "max": 6, "integer": True}}
    )
    wave = match(space, lambda points: points.sum(axis=1).to_numpy(float), within(7.0, 0.5), runs=10)
    tried = set(wave.batch.design.itertuples(index=False, name=None))
    assert sorted(wave.design(20).itertuples(index=False, name=None)) == sorted(
        {(n, 7 - n) for n in range(1, 7)} - tried
    )
    assert "of the 20 wanted" in caplog.text
    assert wave.nroy_fraction == pytest.approx(1 / 6, abs=0.015)


def test_a_very_narrow_range_is_matched_like_any_other(tmp_path):
    space = nroy.Space({"a": (1.0000001, 1.0000009)})
    wave = match(space, lambda points: 1e7 * (points["a"].to_numpy() - 1), within(5.0, 1.0))
    assert wave.nroy_fraction == pytest.approx(0.25, abs=0.015)
    assert wave.design(10)["a"].between(1.00000039, 1.00000061).all()


def folded(points):
    """It is 0 at a = 0.5 and at a = 1.5, which only a wider range reaches."""
    return np.cos(np.pi * points["a"].to_numpy())


@pytest.mark.parametrize("nested", [False, True])
def test_widening_a_range_opens_it_until_runs_have_looked(nested):
    first = match(nroy.Space({"a": (0, 1)}), folded, within(0.0, np.sin(0.1 * np.pi)), nested=nested)
    wider = first.within(nroy.Space({"a": (0, 2)}))
    assert wider.nroy_fraction == pytest.approx(0.6, abs=0.03)
    design = wider.design(15)
    second = wider.refocus(design, {"y": folded(design)})
    assert second.contains([0.2, 0.5, 1.1, 1.5, 1.9]).tolist() == [False, True, False, True, False]
    assert second.nroy_fraction == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("added", "share"),
    [({"min": 0, "max": 1, "default": 0}, 0.19), ({"choices": [0, 0.7], "default": 0}, 0.15)],
)
def test_a_parameter_added_later_was_at_its_default_in_the_earlier_runs(added, share, nested, tmp_path):
    def total(points):
        return points.sum(axis=1).to_numpy(float)

    first = match(nroy.Space({"a": (0, 1)}), total, within(1.0, 0.1), nested=nested)
    larger = first.within(nroy.Space({"a": (0, 1), "b": added}))
    assert larger.contains([[0.3, 0], [0.3, 0.7], [0.95, 0]]).tolist() == [False, True, True]
    design = larger.design(12)
    larger.refocus(design, {"y": total(design)}).save(tmp_path / "wave.nc")
    second = nroy.load(tmp_path / "wave.nc")
    assert second.contains([[0.3, 0], [0.3, 0.7], [0.95, 0.7]]).tolist() == [False, True, False]
    assert second.nroy_fraction == pytest.approx(share, abs=0.02)


def test_a_parameter_added_without_a_default_is_refused():
    first = match(nroy.Space({"a": (0, 1)}), folded, within(0.0, 0.3))
    space = nroy.Space({"a": (0, 1), "b": (0, 1)})
    design = space.design(10, seed=2).reset_index(drop=True)
    with pytest.raises(nroy.InputError, match="b is not in every wave, so it needs a default"):
        first.refocus(design, {"y": folded(design)}, space=space)


def test_a_fixed_parameter_that_is_freed_keeps_its_old_value_in_the_earlier_runs():
    def difference(points):
        return (points["a"] - points["b"]).to_numpy()

    first = match(nroy.Space({"a": (0, 1), "b": (0.25, 0.25)}), difference, within(0.0, 0.1))
    freed = first.within(nroy.Space({"a": (0, 1), "b": (0, 1)}))
    design = freed.design(10)
    assert freed.refocus(design, {"y": difference(design)}).nroy_fraction == pytest.approx(0.19, abs=0.02)
