"""The best runs, the recommended values, confirmation runs and the fit check."""

import logging

import linear
import numpy as np
import pandas as pd
import pytest
from simulators import CELLS, SPACE, TRUTH, curves, matched, observation
from studies import answer, design_of, refusal, simulate, start, type_in

import nroy
from benchmarks import catchment

COVARIANCE = linear.exponential(0.3, 0.5) + 0.01 * np.eye(12)
OBSERVED = linear.observation(COVARIANCE)
QUICK = {"draws": 50, "chains": 2}


def compute_misfits(points):
    residuals = linear.curves(points) - OBSERVED
    return np.sqrt(np.sum(residuals @ np.linalg.inv(COVARIANCE) * residuals, axis=1) / 12)


@pytest.fixture(scope="module")
def wave():
    return matched()


@pytest.fixture(scope="module")
def confirmation_design(wave):
    return wave.design(6, method="posterior")


@pytest.mark.parametrize("kind", ["field", "scalars"])
def test_best_runs_and_recommended_values_are_generalised_least_squares(kind):
    wave = linear.match(OBSERVED, error={"matrix": COVARIANCE}, kind=kind)
    expected = pd.Series(compute_misfits(linear.DESIGN), linear.DESIGN.index).nsmallest(4)
    runs, recommended = wave.get_best_runs(4), wave.get_recommended_values()
    assert list(runs) == ["a", "b", "c", "misfit", "misfit_curve", "wave"]
    pd.testing.assert_series_equal(runs["misfit_curve"], expected, check_names=False)
    pd.testing.assert_frame_equal(runs[["a", "b", "c"]], linear.DESIGN.loc[expected.index])
    values = recommended[["a", "b", "c"]]
    assert values.to_numpy()[0] == pytest.approx(linear.posterior(OBSERVED, COVARIANCE)[0], abs=1e-3)
    assert recommended["misfit"].item() == pytest.approx(compute_misfits(values)[0])


def test_recommended_values_keep_to_choices_and_constraints_and_beat_the_best_run():
    space = nroy.Space({"a": (0, 1), "misfit": {"choices": ["p", "q"]}}, ["a < 0.6"])
    design = space.design(12, seed=0)
    runs = np.outer(design["a"], CELLS) + np.outer(design["misfit"] == "q", CELLS**2)
    wave = nroy.match(
        space, design, {"y": runs}, {"y": nroy.Target(0.8 * CELLS + CELLS**2, error={"sd": 0.01})}
    )
    recommended = wave.get_recommended_values().iloc[0]
    assert wave.status != "ok"
    assert 0.59 < recommended["a"] < 0.6
    assert recommended["misfit"] == "q"
    assert recommended["misfit_"] <= wave.get_best_runs(1)["misfit_"].item()


def test_a_run_that_lacks_an_output_ranks_last():
    design = SPACE.design(12, seed=0)
    first, second = design["a"].to_numpy(), design["b"].to_numpy().copy()
    targets = {
        "first": nroy.Target(first[3], error={"sd": 1}),
        "second": nroy.Target(second[3], error={"sd": 1}),
    }
    second[3] = np.nan
    runs = nroy.match(SPACE, design, {"first": first, "second": second}, targets).get_best_runs(100)
    assert (len(runs), runs.index[-1]) == (12, "4")
    assert np.isnan(runs["misfit"].iloc[-1])


def test_bad_requests_are_refused(wave):
    with pytest.raises(nroy.InputError, match="whole number"):
        wave.get_best_runs(0)
    with pytest.raises(nroy.InputError, match="takes no candidates"):
        wave.design(3, method="posterior", candidates=SPACE.design(5))
    unobserved = nroy.match(SPACE, design := SPACE.design(8), {"y": curves(design)}, {"y": nroy.Target()})
    with pytest.raises(nroy.InputError, match="No output has an observation"):
        unobserved.get_best_runs()


def test_confirmation_runs_are_the_recommended_values_and_then_the_posterior(wave, confirmation_design):
    assert (
        confirmation_design.iloc[0].tolist()
        == wave.get_recommended_values()[["a", "b", "c"]].iloc[0].tolist()
    )
    assert confirmation_design.index.tolist() == [str(run) for run in range(31, 37)]
    assert np.abs(confirmation_design.to_numpy() - TRUTH).max() < 0.1


@pytest.mark.parametrize(("shift", "fit_check"), [(0, "pass"), (0.1, "fail")])
def test_the_next_match_compares_them_with_their_predictions(
    wave, confirmation_design, shift, fit_check, tmp_path
):
    runs = curves(confirmation_design) + shift * np.cos(20 * CELLS)
    wave.refocus(confirmation_design, {"y": runs}).save(tmp_path / "wave.nc")
    later = nroy.load(tmp_path / "wave.nc")
    result, attrs = later.summary()["confirmation"]["y"], later.calibrate(**QUICK).attrs
    expected = np.sqrt(np.mean((runs - observation()) ** 2, axis=1)) / 0.05
    assert [run["misfit"] for run in result["runs"]] == pytest.approx(expected)
    assert (result["agrees"], attrs["fit_check"]) == (not shift, fit_check)
    assert ("confirmation runs of y disagree" in attrs["fit_check_cause"]) == bool(shift)
    assert later.batch.confirmation_ids == tuple(confirmation_design.index)


def test_ordinary_runs_are_not_compared(wave):
    design = wave.design(4, method="uniform")
    assert "confirmation" not in wave.refocus(design, {"y": curves(design)}).summary()


def test_the_fit_check_fails_when_the_tolerance_is_too_small_for_the_best_fit(caplog):
    """A lax threshold leaves a posterior, which the chains agree about."""
    observed = observation() + 0.5 * (np.arange(30) == 7)
    with caplog.at_level(logging.WARNING):
        attrs = matched(observed=observed, probability=1 - 1e-16).calibrate(**QUICK).attrs
    assert attrs["fit_check"] == "fail"
    assert "tolerance of y is too small" in attrs["fit_check_cause"]
    assert "prediction at cell=7 " in attrs["fit_check_cause"]
    assert attrs["verdict"].startswith("The fit check fails")
    assert "fit check fails" in caplog.text


@pytest.mark.parametrize(
    ("observed", "expected"), [(0.5, ""), (0.99, "the maximum of a"), (-0.05, "the minimum of a")]
)
def test_a_posterior_that_presses_on_a_bound_says_so(observed, expected):
    attrs = matched(lambda points: points[:, 0], observed, runs=10).calibrate(150, 2).attrs
    assert (attrs["active_bounds"], attrs["fit_check"]) == (expected, "pass")
    assert ("presses on" in attrs["verdict"]) == bool(expected)


def test_the_commands(tmp_path):
    start(tmp_path)
    answer("design", tmp_path, "--runs", 12)
    simulate(tmp_path, 1)
    answer("match", tmp_path)
    best = answer("best", tmp_path, "--count", 3)
    assert len(best["runs"]) == 3
    assert best["predicted"]["misfit"] <= best["runs"][0]["misfit"]
    assert "recommended" in type_in("best", tmp_path).out
    ids = answer("design", tmp_path, "--runs", 3, "--method", "posterior")["ids"]
    assert design_of(tmp_path, 2).iloc[0].to_dict() == pytest.approx(best["recommended"])
    simulate(tmp_path, 2)
    assert [run["id"] for run in answer("match", tmp_path)["confirmation"]["curve"]["runs"]] == ids
    assert "confirmation runs of curve agree" in type_in("match", tmp_path).out
    assert "takes a fraction, or a range" in refusal("validate", tmp_path, "--withhold", "late")
    assert answer("validate", tmp_path, "--withhold", "x=4..")["outputs"]["curve"]["withheld"]["cells"] == 2


def test_a_real_tolerance_that_nroy_excuses_still_fails_the_check(data):
    """The best fit's residuals have an sd of about 8 l/s."""
    design, target = catchment.SPACE.design(50, 1), nroy.Target(catchment.get_observation(), error={"sd": 6})
    wave = nroy.match(
        catchment.SPACE, design, {"flow": catchment.simulate_discharge(design)}, {"flow": target}
    )
    assert wave.status == "ok"
    assert "tolerance of flow is too small" in wave.calibrate(20, 2).attrs["fit_check_cause"]
