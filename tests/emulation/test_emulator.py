import numpy as np
import pytest
import xarray as xr
from simulators import CELLS, anywhere, curves

import nroy

X, POINTS = anywhere(40, seed=1), anywhere(400)


@pytest.mark.parametrize("mean", ["auto", "constant", "linear", "quadratic", "stepwise"])
def test_an_exact_line_is_found_under_every_mean(mean):
    x, points = np.linspace(0, 1, 8), np.linspace(0, 1, 50)
    predicted, variance = nroy.fit_emulator(x, 100 + 3 * x, mean=mean).predict(points)
    np.testing.assert_allclose(predicted, 100 + 3 * points, atol=1e-3)
    assert np.all((variance >= 0) & (variance < 1e-5))


@pytest.mark.parametrize("offset", [0, 1e-12])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_differences_between_repeated_rows_count_as_noise(offset, noise):
    x = np.vstack([X, X + offset])
    y = np.random.default_rng(0).normal(curves(x)[:, 20], noise)
    mean, variance = nroy.fit_emulator(x, y).predict(X)
    np.testing.assert_allclose(mean, curves(X)[:, 20], atol=0.002 + 2 * noise)
    assert np.sqrt(np.median(variance)) == pytest.approx(noise, abs=0.002 + 0.3 * noise)


def test_intervals_include_what_a_short_basis_leaves_out():
    patterns = np.random.default_rng(0).normal(size=(5, 60))

    def simulate(x):
        return np.sin(2 * x + np.arange(5) / 5) @ patterns

    x, points = anywhere(50, 5, seed=1), anywhere(500, 5)
    mean, variance = nroy.fit_emulator(x, simulate(x), basis={"vectors": 2}).predict(points)
    assert 0.92 < np.mean(np.abs(mean - simulate(points)) < 1.96 * np.sqrt(variance)) < 0.99


@pytest.mark.parametrize("basis", ["svd", "none"])
def test_fields_are_predicted_with_their_labels(basis):
    y = xr.DataArray(curves(X)[:, ::6], {"x": CELLS[::6]}, ["run", "x"], attrs={"units": "K"})
    mean, variance = nroy.fit_emulator(X, y, basis=basis).predict(POINTS)
    assert (mean.dims, mean.attrs["units"], variance.attrs["units"]) == (("point", "x"), "K", "(K)^2")
    np.testing.assert_array_equal(mean["x"], y["x"])
    assert np.std(mean.values - curves(POINTS)[:, ::6]) < 0.01


@pytest.mark.parametrize("basis", ["svd", "none"])
def test_draws_have_the_predicted_mean_and_variance(basis):
    emulator = nroy.fit_emulator(X[:15], curves(X[:15])[:, 1::6], basis=basis)
    (mean, variance), draws = emulator.predict(POINTS[:3]), emulator.draws(POINTS[:3], 20_000)
    np.testing.assert_allclose((draws.mean(axis=0) - mean) / np.sqrt(variance), 0, atol=0.04)
    np.testing.assert_allclose(draws.var(axis=0), variance, rtol=0.06)


def test_a_transform_is_undone_by_the_lognormal_formulas():
    y = np.random.default_rng(0).normal(curves(X)[:, 20], 0.3)
    log_mean, log_variance = nroy.fit_emulator(X, y).predict(POINTS)
    mean, variance = nroy.fit_emulator(X, np.exp(y), transform="log").predict(POINTS)
    np.testing.assert_allclose(mean, np.exp(log_mean + log_variance / 2), rtol=1e-5)
    np.testing.assert_allclose(variance, np.expm1(log_variance) * mean**2, rtol=1e-4)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (X[:4], X[:4, 0], {}, "4 usable runs, but at least 6"),
        (X, X[:30, 0], {}, "30"),
        (np.where(X > 0.99, np.nan, X), X[:, 0], {}, "blank or infinite"),
        (X, X[:, 0], {"kernel": "cubic"}, "matern52"),
        (X[:8], X[:8, 0], {"mean": "quadratic"}, "quadratic mean needs more"),
        (X, curves(X), {"basis": {"vectors": 45}}, "cannot give 45"),
    ],
)
def test_bad_input_is_named(x, y, options, message):
    with pytest.raises(nroy.InputError, match=message):
        nroy.fit_emulator(x, y, **options)
