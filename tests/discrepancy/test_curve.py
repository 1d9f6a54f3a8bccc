import numpy as np
import pandas as pd
import pytest

import nroy
from benchmarks.maps import SPACE, grid, modes, plume, random_field
from nroy.fit.reweighing import WithDiscrepancyTimes

DESIGN, TRUTH = SPACE.design(25, seed=1), pd.DataFrame([{"a": 0.4, "b": 0.6, "c": 0.5}])
CORRELATED = {"sd": 0.7, "correlation": "exponential", "length": 0.1}


def matched(simulator, side, discrepancy, misfit=None, allowed_failures=0, **options):
    on, rng = grid(side), np.random.default_rng(0)
    if misfit is None:
        misfit = 0.7 * random_field(on, "exponential", 0.1 if "length" in discrepancy else 1e-3, rng)()
    observed = simulator(TRUTH, on)[0] + misfit + rng.normal(0, 0.5, on.shape)
    target = nroy.Target(observed, error={"sd": 0.5}, discrepancy=discrepancy, **options)
    return nroy.match(
        SPACE, DESIGN, {"map": simulator(DESIGN, on)}, {"map": target}, allowed_failures=allowed_failures
    )


def revised(wave, multiple):
    target = wave.targets["map"]
    return wave.revise({"map": target.replace(discrepancy=target.discrepancy.replace(times=multiple))})


@pytest.mark.parametrize(
    ("simulator", "side", "discrepancy", "options"),
    [
        (plume, 12, {"sd": 0.7}, {}),
        (plume, 12, CORRELATED, {}),
        (modes, 12, {"length": "fit"}, {}),
        (modes, 3, {"sd": 0.7}, {"kind": "scalars", "allowed_failures": 1}),
        (modes, 3, {"sd": 0.7}, {"basis": "none"}),
    ],
)
def test_the_curve_agrees_with_matching_again(simulator, side, discrepancy, options):
    wave, multiples = matched(simulator, side, discrepancy, **options), [0.85, 1, 1.2, 2.5]
    again = [wave if one == 1 else revised(wave, one) for one in multiples]
    shares = wave.tolerance_curve(multiples)["nroy_fraction"].tolist()
    assert shares == pytest.approx([one.nroy_fraction for one in again], rel=0.25)
    assert shares[1] == pytest.approx(wave.nroy_fraction, rel=0.01)
    assert shares[-1] > 2 * shares[0]


def test_a_tiny_nroy_grows_as_its_closed_form_says():
    """Three scalars, each a parameter itself: NROY is a cube whose side is in proportion to the sd."""
    target = nroy.Target([0.4, 0.6, 0.5], error={"sd": 0.002}, kind="scalars", cutoff=3)
    wave = nroy.match(SPACE, DESIGN, {"y": DESIGN.to_numpy()}, {"y": target})
    curve = wave.tolerance_curve([0.5, 1, 10])
    assert curve.attrs["multiplied"] == "error"
    assert curve["nroy_fraction"].tolist() == pytest.approx(
        (0.012 * curve["multiple"]) ** 3, rel=4 * wave.nroy_fraction_se / wave.nroy_fraction
    )


def test_the_quick_way_for_a_large_covariance_agrees_with_factoring_again():
    fit = matched(plume, 56, CORRELATED, misfit=0).fits["map"]
    moments = fit.surrogate.coefficients(np.random.default_rng(0).random((50, 3)))
    quick, slow = WithDiscrepancyTimes(fit), WithDiscrepancyTimes(fit)
    slow._rescaling = None
    assert quick._rescaling
    for multiple in (0.5, 2.5):
        assert quick(multiple)(*moments) == pytest.approx(slow(multiple)(*moments), rel=0.01)


def test_many_independent_cells_sit_on_a_cliff_and_a_few_do_not():
    def warns(side):
        misfit = np.random.default_rng(1).normal(0, 0.7, (side, side))
        return any("cliff" in warning for warning in matched(modes, side, {"sd": 0.7}, misfit).warnings)

    assert warns(100)
    assert not warns(4)


@pytest.mark.parametrize("multiples", [[0], [np.nan], ["2"]])
def test_bad_multiples_are_refused(multiples):
    with pytest.raises(nroy.InputError, match="above 0"):
        matched(modes, 2, {"sd": 0.7}).tolerance_curve(multiples)


@pytest.mark.parametrize("nested", [False, True])
def test_revising_gives_back_the_space_that_a_structural_bias_had_cost(nested):
    on = grid(8)
    observed = modes(TRUTH, on)[0] + 30 * ((on.y < 0.2) & (on.x < 0.3))
    strict = nroy.Target(observed, discrepancy={"sd": 1})
    first = nroy.match(SPACE, DESIGN, {"map": modes(DESIGN, on)}, {"map": strict}, nested=nested)
    more = SPACE.design(8, seed=2).reset_index(drop=True)
    lenient = {"map": strict.replace(discrepancy={"sd": 1, "structural": {"threshold": 20, "factor": 900}})}
    second = first.refocus(more, {"map": modes(more, on)}, lenient)
    assert second.contains(TRUTH)[0] != nested
    again = second.revise(lenient)
    assert [wave.contains(TRUTH)[0] for wave in again.history] == [True, True]
    assert again.nroy_fraction < 0.1
    assert not first.contains(TRUTH)[0]
