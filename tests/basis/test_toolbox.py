import numpy as np
import pytest
from scipy import stats

import nroy
from nroy.examples import toy

W = toy.ERROR + toy.DISCREPANCY
RNG = np.random.default_rng(1)
RUNS = toy.simulate(toy.SPACE.design(60, seed=1), RNG).values.reshape(60, 100)
OBSERVED = toy.observation(RNG).values.ravel()
ANOMALY = OBSERVED - RUNS.mean(axis=0)


def test_four_svd_vectors_miss_the_toys_observation_and_rotated_ones_do_not():
    threshold = stats.chi2.ppf(0.995, 100)
    assert nroy.reconstruction_error(nroy.svd_basis(RUNS, W)[:4], ANOMALY, W) > threshold
    assert nroy.reconstruction_error(nroy.rotate(RUNS, OBSERVED, W)[:4], ANOMALY, W) < threshold


@pytest.mark.parametrize("weight", [2.0, np.linspace(1, 3, 100), W], ids=["number", "by cell", "matrix"])
def test_the_table_follows_the_weighted_projection(weight):
    precision = np.linalg.inv(weight if np.ndim(weight) == 2 else weight * np.eye(100))
    basis, centred = toy.PATTERNS[:5] + toy.PATTERNS[1:6], RUNS - RUNS.mean(axis=0)
    table = nroy.varmse(basis, RUNS, OBSERVED, weight)
    for count in (1, 5):
        part = basis[:count]
        projection = precision @ part.T @ np.linalg.solve(part @ precision @ part.T, part)
        left = ANOMALY - ANOMALY @ projection
        explained = np.trace(centred @ projection @ precision @ centred.T) / np.trace(
            centred @ precision @ centred.T
        )
        assert table.loc[count].tolist() == pytest.approx([left @ precision @ left, explained])
        assert nroy.reconstruction_error(part, ANOMALY, weight) == pytest.approx(left @ precision @ left)


def test_rotated_vectors_are_orthonormal_and_explain_their_shares():
    basis = nroy.rotate(RUNS, OBSERVED, W, shares=[0.3, 0.1], threshold=0)
    np.testing.assert_allclose(basis @ np.linalg.solve(W, basis.T), np.eye(59), atol=1e-9)
    shares = nroy.varmse(basis, RUNS, OBSERVED, W)["variance_explained"].diff()
    assert (shares[1:3] >= np.array([0.3, 0.1]) - 1e-9).all()


def test_implausibilities_equal_their_dense_formulas():
    rng, basis = np.random.default_rng(0), toy.PATTERNS[:4]
    means, variances = rng.normal(size=(3, 4)), rng.random((3, 4))
    noise = np.linalg.inv(basis @ np.linalg.solve(W, basis.T))
    on_field = nroy.field_implausibility(basis, ANOMALY, means, variances, W)
    on_coefficients = nroy.coefficient_implausibility(basis, ANOMALY, means, variances, W)
    for row, (mean, variance) in enumerate(zip(means, variances, strict=True)):
        misfit = ANOMALY - mean @ basis
        assert on_field[row] == pytest.approx(
            misfit @ np.linalg.solve(W + basis.T * variance @ basis, misfit)
        )
        misfit = noise @ basis @ np.linalg.solve(W, ANOMALY) - mean
        assert on_coefficients[row] == pytest.approx(
            misfit @ np.linalg.solve(noise + np.diag(variance), misfit)
        )


def test_the_modelled_bound_recovers_a_known_quantile():
    rng = np.random.default_rng(0)
    field = rng.uniform(100, 1000, 4000)
    coefficient = rng.normal(-20 + 0.5 * field, 0.05 * field)
    expected = stats.norm.ppf(0.995, -20 + 0.5 * 140, 0.05 * 140)
    assert nroy.coefficient_bound(field, coefficient, 140) == pytest.approx(expected, rel=0.02)
    assert nroy.coefficient_bound(field[:8], coefficient[:8], 140) > expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nroy.rotate(RUNS, OBSERVED[:50]), "observed must have shape 100"),
        (lambda: nroy.rotate(RUNS, OBSERVED, shares=[0.7, 0.7]), "more than 1"),
        (lambda: nroy.svd_basis(RUNS * np.nan), "blank"),
        (lambda: nroy.svd_basis(RUNS, np.triu(W)), "symmetric"),
        (lambda: nroy.svd_basis(RUNS, 0), "above 0"),
        (lambda: nroy.varmse(RUNS[[0, 0]], RUNS, OBSERVED), "combinations"),
        (lambda: nroy.coefficient_bound([1, 2], [1, 2], 3), "5 or more"),
    ],
)
def test_bad_arrays_are_named(call, message):
    with pytest.raises(nroy.InputError, match=message):
        call()


@pytest.mark.parametrize("weight", [2.0, np.linspace(1, 3, 100), W], ids=["number", "by cell", "matrix"])
def test_identical_runs_have_no_basis(weight):
    runs = np.tile(RUNS[0], (7, 1))
    assert nroy.svd_basis(runs, weight).shape == nroy.rotate(runs, OBSERVED, weight).shape == (0, 100)
