"""The fitted model's likelihood and sandwich variance, against dense algebra."""

import numpy as np
import pytest
from scipy import stats

from nroy.covariance import Correlated, Correlation, Terms
from nroy.covariance.kernels import correlate
from nroy.fit.discrepancy_likelihood import BlockLikelihood, Hyperparameters, RandomEffects
from nroy.fit.discrepancy_outliers import find_outliers
from nroy.fit.discrepancy_sandwich import FittedErrors

VALUES = Hyperparameters(np.array([[0.5, 0.3, 0.2], [0.1, 0.05, 0.02]]), 0.4, np.array([6.0]))


def create_problem(cell_count):
    rng, positions = np.random.default_rng(0), np.arange(float(cell_count))[:, None]
    profiles = np.vstack([np.ones(cell_count), rng.lognormal(size=(2, cell_count))])
    effects = RandomEffects(
        rng.normal(size=(cell_count, 6)), np.array([0.3, 0.1, 0.0]), np.array([0.5, -1.0])
    )
    error = Terms(np.full(cell_count, 0.2))
    return BlockLikelihood(error, profiles, [positions, 0 * positions], positions), profiles, effects


@pytest.mark.parametrize(("cell_count", "tolerance"), [(50, 1e-6), (300, 1)])
@pytest.mark.parametrize("kernel", ["exponential", "matern52"])
def test_the_deviance_is_the_dense_normal_one(cell_count, tolerance, kernel):
    """One block is exact, and several are Vecchia's approximation."""
    likelihood, profiles, effects = create_problem(cell_count)
    correlated, independent = VALUES.variances @ profiles
    distances = np.abs(np.subtract.outer(*[np.arange(cell_count)] * 2)) / VALUES.lengths
    patterns, slopes, (residual,) = np.split(effects.columns.T, [3, 5])
    matrix = correlate(kernel, distances) * np.sqrt(np.outer(correlated, correlated)) + np.diag(
        independent + 0.2
    )
    matrix += (
        patterns.T * (effects.emulator_variances + VALUES.ensemble_weight) @ patterns + slopes.T @ slopes
    )
    log_density = stats.multivariate_normal(-effects.prior_offsets @ slopes, matrix).logpdf(residual)
    expected = -2 * log_density - cell_count * np.log(2 * np.pi)
    assert likelihood.compute_deviance(kernel, VALUES, effects)[0] == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("kernel", ["exponential", "gaussian"])
def test_the_gradient_agrees_with_finite_differences(kernel):
    likelihood, _, effects = create_problem(150)

    def compute_deviance(log_changes):
        multiples = np.exp(log_changes)
        variances = VALUES.variances * multiples[:6].reshape(2, 3)
        values = Hyperparameters(
            variances, VALUES.ensemble_weight * multiples[6], VALUES.lengths * multiples[7]
        )
        return likelihood.compute_deviance(kernel, values, effects)[0]

    expected = [(compute_deviance(step) - compute_deviance(-step)) / 2e-5 for step in 1e-5 * np.eye(8)]
    variances, ensemble_weight, lengths = likelihood.compute_deviance(kernel, VALUES, effects)[1]()
    assert [*variances.ravel(), ensemble_weight, *lengths] == pytest.approx(expected, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize(("cell_count", "tolerance"), [(1500, 0.03), (4000, 0.15)])
def test_the_sandwich_is_the_variance_of_least_squares(cell_count, tolerance):
    """With hundreds of modes nothing is hidden. The larger grid is sampled."""
    positions, rng = np.arange(float(cell_count))[:, None], np.random.default_rng(0)
    effects = 10 * np.cos(np.outer([1, 40], np.linspace(0, 6, cell_count)))
    sds = 1 + positions[:, 0] / cell_count
    discrepancy = Terms(np.zeros(cell_count), (Correlated(sds, Correlation("exponential", positions / 4)),))
    error, ones = Terms(np.full(cell_count, 0.5)), np.ones(cell_count)
    errors = FittedErrors(
        error,
        discrepancy,
        lambda cells: np.empty((0, len(cells))),
        ones,
        0 * ones,
        rng.normal(0, 2, cell_count),
        effects,
    )
    sandwich, estimator = errors.compute_sandwich(2.0), np.linalg.pinv(effects.T)
    expected = estimator @ (error + discrepancy).dense() @ estimator.T
    stated = (0.5 + sandwich.effective_scale) * estimator @ estimator.T
    stated += sandwich.excess_changes.T @ sandwich.excess_changes
    assert stated[0, 0] == pytest.approx(expected[0, 0], rel=tolerance)
    assert (1 - tolerance) * expected[1, 1] < stated[1, 1] < expected[0, 0]


@pytest.mark.parametrize("seed", range(5))
def test_spikes_are_outliers_and_heavy_tails_are_not(seed):
    rng, positions = np.random.default_rng(seed), np.arange(400.0)[:, None]
    smooth = 5 * np.sin(positions[:, 0] / 30) + rng.normal(size=400)
    assert not find_outliers(smooth, np.zeros(400), positions).size
    assert len(find_outliers(rng.standard_t(3, 400), np.zeros(400), positions)) <= 2
    smooth[[0, 200, 201]] += [1e6, -40, -20]
    assert find_outliers(smooth, np.zeros(400), positions).tolist() == [0, 200, 201]
