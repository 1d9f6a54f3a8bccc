import linear
import numpy as np
import pytest
from scipy import stats

import nroy

ERROR, DISCREPANCY = 0.01 * np.eye(12), linear.exponential(0.3, 0.5)
OBSERVED = np.where(linear.TIME < 0.7, linear.observation(ERROR + DISCREPANCY), np.nan)
SEEN = np.isfinite(OBSERVED)
DRAWS = 4000


@pytest.fixture(scope="module")
def wave():
    discrepancy = nroy.Covariance(sd=0.3, correlation="exponential", length=0.5)
    return linear.match(
        OBSERVED, error=nroy.Covariance(sd=0.1), discrepancy=discrepancy, probability=1 - 1e-9
    )


@pytest.fixture(scope="module")
def forecast(wave):
    return wave.forecast(exceed={"total": [-3, -2], "curve": 13}, keep_draws=True)


def exact_curve():
    """Reality is the simulator plus the discrepancy, which is regressed on the observed misfit."""
    mean, spread = linear.posterior(OBSERVED, ERROR + DISCREPANCY)
    gain = np.linalg.solve((ERROR + DISCREPANCY)[np.ix_(SEEN, SEEN)], DISCREPANCY[SEEN]).T
    slopes = linear.SLOPES.T - gain @ linear.SLOPES.T[SEEN]
    curve = linear.curves(mean)
    covariance = slopes @ spread @ slopes.T + DISCREPANCY - gain @ DISCREPANCY[SEEN]
    return curve + gain @ (OBSERVED - curve)[SEEN], covariance


def assert_normal(forecast, name, mean, sd):
    np.testing.assert_allclose((forecast[f"{name}_mean"] - mean) / sd, 0, atol=0.08)
    np.testing.assert_allclose(forecast[f"{name}_sd"], sd, rtol=0.06)
    quantiles, chances = forecast[f"{name}_quantile"], forecast[f"{name}_exceedance"]
    for level, values in zip(forecast["quantile"].values, quantiles.values, strict=True):
        np.testing.assert_allclose(stats.norm.cdf(values, mean, sd), level, atol=0.035)
    for threshold, values in zip(chances[chances.dims[0]].values, chances.values, strict=True):
        np.testing.assert_allclose(stats.norm.sf(threshold, mean, sd), values, atol=0.035)


def test_an_output_without_an_observation(forecast):
    mean, spread = linear.posterior(OBSERVED, ERROR + DISCREPANCY)
    assert_normal(
        forecast, "total", mean @ linear.TOTAL, np.sqrt(linear.TOTAL @ spread @ linear.TOTAL + 0.09)
    )


def test_observed_cells_inform_their_neighbours(forecast):
    mean, covariance = exact_curve()
    assert_normal(forecast, "curve", mean, np.sqrt(covariance.diagonal()))


def test_draws_are_whole_fields(forecast):
    mean, covariance = exact_curve()
    white = np.linalg.solve(np.linalg.cholesky(covariance), (forecast["curve_draws"].values - mean).T)
    np.testing.assert_allclose(np.cov(white), np.eye(12), atol=0.1)


def test_labels_come_back(forecast):
    np.testing.assert_array_equal(forecast["time"], linear.TIME)
    assert forecast["curve_quantile"].dims == ("quantile", "time")
    assert forecast["curve_sd"].attrs["units"] == "K"
    assert forecast["curve_exceedance"].attrs["units"] == "1"


def test_over_nroy_the_parameters_fill_an_ellipsoid(wave):
    mean, spread = linear.posterior(OBSERVED, ERROR + DISCREPANCY)
    tighter = wave.revise({"curve": wave.targets["curve"].replace(probability=0.99)})
    room = stats.chi2.ppf(0.99, SEEN.sum()) - tighter.screen(mean[None])["implausibility_curve"].item()
    found = tighter.forecast(over="nroy", outputs="total", draws=2000)
    sd = np.sqrt(room / 5 * linear.TOTAL @ spread @ linear.TOTAL + 0.09)
    assert found["total_mean"].item() == pytest.approx(mean @ linear.TOTAL, abs=0.1 * sd)
    assert found["total_sd"].item() == pytest.approx(sd, rel=0.06)
    assert "curve_mean" not in found


@pytest.fixture(scope="module")
def truncated():
    """Five patterns, of which two are emulated and three are noise. Nothing is observed."""
    space, rng = nroy.Space({"a": (0, 1), "b": (0, 1)}), np.random.default_rng(0)
    patterns = stats.ortho_group.rvs(8, random_state=0)[:5]
    design = space.design(200, seed=0)
    logs = np.hstack([design * [3, 2], rng.normal(0, 0.1, (200, 3))]) @ patterns
    target = nroy.Target(transform="log", basis={"vectors": 2}, emulator=linear.PLANE)
    return nroy.match(space, design, {"y": np.exp(logs)}, {"y": target}), patterns


def test_forecasts_hold_what_the_basis_leaves_out(truncated):
    wave, patterns = truncated
    draws = wave.forecast(over="nroy", keep_draws=True)["y_draws"].values
    expected = [3 / np.sqrt(12), 2 / np.sqrt(12), 0.1, 0.1, 0.1]
    np.testing.assert_allclose((np.log(draws) @ patterns.T).std(axis=0), expected, rtol=0.15)


def test_predicted_draws_are_coherent_and_match_the_moments(truncated):
    wave, patterns = truncated
    found = wave.predict(np.array([[0.2, 0.9], [0.7, 0.4]]), draws=DRAWS)
    draws = found["y_draws"]
    assert draws.dims[:2] == ("draw", "point")
    np.testing.assert_allclose((draws.mean("draw") - found["y_mean"]) / found["y_sd"], 0, atol=0.06)
    np.testing.assert_allclose(draws.std("draw"), found["y_sd"], rtol=0.06)
    logs = np.log(draws.values)
    np.testing.assert_allclose(logs @ patterns.T @ patterns, logs, atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"over": "prior"}, "Cannot forecast over 'prior'"),
        ({"outputs": ["totl"]}, "total"),
        ({"outputs": []}, "at least one"),
        ({"quantiles": [5, 95]}, "from 0 to 1"),
        ({"quantiles": "median"}, "list of numbers"),
        ({"exceed": 2}, "by output"),
        ({"exceed": {"total": np.nan}}, "thresholds of total"),
        ({"exceed": {"other": 1}}, "No output 'other'"),
        ({"draws": 10**8}, "whole number"),
    ],
)
def test_bad_options_are_refused(wave, options, message):
    with pytest.raises(nroy.InputError, match=message):
        wave.forecast(**options)
