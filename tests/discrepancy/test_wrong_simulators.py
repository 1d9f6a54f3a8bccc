"""What `scale = "fit"` gives when the simulator cannot reproduce the observation."""

import numpy as np
import pytest
import xarray as xr

import nroy
from benchmarks import catchment
from benchmarks.campaigns import unit_space
from benchmarks.structural_error import FITTED, generate_trials
from benchmarks.wrong_simulators import (
    EXACT_SIMULATORS,
    RANDOM_DISCREPANCIES,
    STRUCTURAL_ERRORS,
    TIME,
    add_autoregression,
    simulate_decay,
)
from nroy.fit.discrepancy_summary import summarise_discrepancy

PROBLEMS = RANDOM_DISCREPANCIES | STRUCTURAL_ERRORS
SPACE, TRUTH = unit_space(3), np.array([[0.4, 0.5, 0.6]])
DESIGN = SPACE.design(20, seed=0)
OBSERVED = add_autoregression(TRUTH, np.random.default_rng(0))[0]


def match_decay(observed=OBSERVED, multiple=1.0, discrepancy=FITTED, **options):
    runs = xr.DataArray(multiple * simulate_decay(DESIGN.to_numpy()), {"time": TIME}, ("run", "time"))
    target = nroy.Target(multiple * observed, discrepancy=discrepancy, **options)
    return nroy.match(SPACE, DESIGN, {"y": runs.assign_attrs(units="m")}, {"y": target})


@pytest.fixture(scope="module")
def wave():
    return match_decay()


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("AR(1) series", 3),
        ("constant offset", 3),
        ("map with a bias where its signal is", 1),
        ("missing process: river on a mesh", 1),
        ("coarse grid: tracer", 1),
    ],
)
def test_the_truth_is_kept(name, count):
    for wave, truth in generate_trials(name, PROBLEMS[name], 0, count):
        assert wave.contains(truth)[0]
        assert wave.nroy_fraction < 1


def test_a_bias_in_unordered_cells_is_not_taken_for_independent_noise():
    name = "the same, unlabelled and shuffled"
    ((wave, truth),) = generate_trials(name, PROBLEMS[name], 0, 1)
    summary = wave.calibrate(50, 2)["summary"]
    assert wave.fits["y"].fitted["effective_scale"] > 10 * wave.fits["y"].fitted["scale"]
    assert (np.abs(summary["mean"] - truth[0]) < 3 * summary["sd"]).all()


def test_corrupted_cells_are_named_and_cost_nothing():
    times = TIME[::4]
    observed = np.random.default_rng(0).normal(simulate_decay(TRUTH, times)[0], 0.02)
    observed[[0, 17]] += [1e4, -0.6]
    runs = {"y": simulate_decay(DESIGN.to_numpy(), times)}
    fitted = nroy.match(
        SPACE, DESIGN, runs, {"y": nroy.Target(observed, error={"sd": 0.02}, discrepancy=FITTED)}
    )
    stated = fitted.revise({"y": fitted.targets["y"].replace(discrepancy=None)})
    assert fitted.contains(TRUTH)[0]
    assert fitted.nroy_fraction < 0.05
    assert fitted.summary()["outputs"]["y"]["discrepancy_outliers"] == ["cell=0", "cell=17"]
    assert "cell=0, cell=17" in fitted.warnings[0]
    assert all(cell in stated.warnings[0] for cell in ("cell=0 ", "cell=17 "))


def test_an_exact_simulator_loses_no_precision():
    ((fitted, _),) = generate_trials("series", EXACT_SIMULATORS["series"], 0, 1)
    stated = fitted.revise({"y": fitted.targets["y"].replace(discrepancy=None)})
    points = stated.survey.points[:200]
    assert np.ptp(fitted.log_likelihood(points) - stated.log_likelihood(points)) < 0.5


def test_the_size_is_reported_in_the_outputs_units(wave):
    summary = wave.summary()["outputs"]["y"]
    assert summary["discrepancy_units"] == "m"
    assert summary["discrepancy_sd"] == pytest.approx(np.std(OBSERVED - simulate_decay(TRUTH)), rel=0.4)
    tripled = summarise_discrepancy(wave.fits["y"].comparison.scaled(3))
    assert tripled["discrepancy_sd"] == pytest.approx(3 * summary["discrepancy_sd"])


def test_under_a_logarithm_the_size_is_a_factor():
    runs = {"y": 10 ** simulate_decay(DESIGN.to_numpy())}
    target = nroy.Target(10**OBSERVED, transform="log10", discrepancy=FITTED | {"units": "transformed"})
    summary = nroy.match(SPACE, DESIGN, runs, {"y": target}).summary()["outputs"]["y"]
    assert np.log10(summary["discrepancy_factor"]) == pytest.approx(
        np.std(OBSERVED - simulate_decay(TRUTH)), rel=0.4
    )


@pytest.mark.parametrize("multiple", [1e-12, 1e12])
def test_the_outputs_units_do_not_matter(wave, multiple):
    assert match_decay(multiple=multiple).nroy_fraction == pytest.approx(wave.nroy_fraction, rel=0.1)


@pytest.mark.parametrize("options", [{"kind": "scalars"}, {"basis": "none"}], ids=str)
def test_cells_that_are_emulated_one_by_one_are_covered_too(options):
    observed = xr.DataArray(OBSERVED, {"time": TIME})
    wave = match_decay(observed, select={"time": TIME[::4].tolist()}, error={"sd": 0.005}, **options)
    summary = wave.calibrate(50, 2)["summary"]
    assert wave.contains(TRUTH)[0]
    assert (np.abs(summary["mean"] - TRUTH[0]) < 3 * summary["sd"]).all()
    assert wave.nroy_fraction < 0.8
    assert np.isfinite(wave.forecast(over="nroy", draws=20)["y_sd"]).all()


def test_an_observation_beyond_the_ranges_leaves_the_nearest_corner():
    wave = match_decay(simulate_decay(np.array([[1.5, 0.5, 0.6]]))[0], error={"sd": 0.001})
    assert wave.contains(wave.get_recommended_values())[0]
    assert wave.get_recommended_values()["x1"].item() == pytest.approx(1)


def test_runs_that_never_vary_rule_nothing_out():
    target = nroy.Target(OBSERVED, discrepancy=FITTED)
    assert nroy.match(SPACE, DESIGN, {"y": np.ones((20, 120))}, {"y": target}).nroy_fraction == 1


def test_the_curve_is_what_matching_again_gives_and_never_falls(wave):
    multiples = [0.5, 1, 3]
    again = [match_decay(discrepancy=FITTED | {"times": one}).nroy_fraction for one in multiples]
    assert wave.tolerance_curve(multiples)["nroy_fraction"].tolist() == pytest.approx(again, rel=0.2)
    assert again == sorted(again)


def test_a_stored_fit_gives_the_same_answers(wave, tmp_path):
    wave.save(tmp_path / "wave.nc")
    loaded, points = nroy.load(tmp_path / "wave.nc"), wave.survey.points[:20]
    assert loaded.log_likelihood(points) == pytest.approx(wave.log_likelihood(points))
    xr.testing.assert_allclose(*(one.forecast(over="nroy", draws=10) for one in (wave, loaded)))


def test_the_catchments_posterior_fits_well_and_its_forecast_is_not_negative(data):
    wave = catchment.run_campaign(seed=0)
    draws = wave.design(100, method="posterior")
    assert all(earlier.contains(catchment.OPTIMUM)[0] for earlier in wave.history)
    assert np.median(catchment.compute_efficiency(draws)) > 0.54
    assert wave.forecast(over="nroy", draws=50, quantiles=[0])["flow_quantile"].min() == 0


def test_whole_numbers_get_the_variance_that_continuous_parameters_do(wave):
    space = nroy.Space({name: {"min": 0, "max": 20, "integer": True} for name in "abc"})
    design = space.design(20, seed=0)
    runs = xr.DataArray(simulate_decay(design.to_numpy() / 20), {"time": TIME}, ("run", "time"))
    discrete = nroy.match(space, design, {"y": runs}, {"y": nroy.Target(OBSERVED, discrepancy=FITTED)})
    assert discrete.contains(np.round(20 * TRUTH))[0]
    assert discrete.fits["y"].fitted["effective_scale"] > wave.fits["y"].fitted["effective_scale"] / 2
