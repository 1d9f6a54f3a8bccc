from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.spatial.distance import cdist
from simulators import anywhere
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, Matern, WhiteKernel

from benchmarks.problems import borehole
from nroy.emulation import kernels, trend
from nroy.emulation.conditioned import Conditioned
from nroy.emulation.kernels import lift
from nroy.emulation.learning import Learner
from nroy.emulation.likelihood import Model, Posterior
from nroy.emulation.mode import mode
from nroy.emulation.predictor import Predictor, moments
from nroy.emulation.process import Process
from nroy.emulation.selection import first_guess, replicate_groups, separating_turn
from nroy.emulation.tabulated import exponential, piecewise

X = anywhere(40, seed=1)
Y = np.sin(4 * X[:, 0]) + X[:, 1] * X[:, 2] + np.random.default_rng(2).normal(0, 0.02, 40)
LENGTHS = np.array([0.6, 1.5, 2.0])
KERNELS = {"matern52": Matern(LENGTHS, nu=2.5), "matern32": Matern(LENGTHS, nu=1.5), "gaussian": RBF(LENGTHS)}


def model(kernel="matern52", degree=1):
    return Model(kernel, trend.polynomial(X, degree), 1 / LENGTHS, 1e-3)


def predicted(inputs, values, chosen, points, **options):
    process = Process(inputs, values, chosen, np.zeros(len(values)), np.ones(len(values)))
    return [column[:, 0] for column in moments([Predictor(process, **options)], points)]


@pytest.mark.parametrize("kernel", KERNELS)
def test_predictions_equal_scikit_learns(kernel):
    # A very wide prior on a plane stands for the mean's coefficients, which nroy integrates out.
    whole = KERNELS[kernel] + WhiteKernel(1e-3) + 1e6 * DotProduct(1.0)
    peer = GaussianProcessRegressor(whole, alpha=0, optimizer=None).fit(X, Y)
    points = anywhere(700)
    expected_mean, expected_sd = peer.predict(points, return_std=True)
    scale = Y @ peer.alpha_ / (len(X) - 4)
    mean, variance = predicted(X, Y, model(kernel), points)
    np.testing.assert_allclose(mean, expected_mean, atol=1e-5)
    np.testing.assert_allclose(variance, scale * expected_sd**2, rtol=1e-4)


@pytest.mark.parametrize("degree", [0, 2])
def test_the_power_kernel_solves_the_kriging_equations(degree):
    points, chosen = anywhere(20), model("power", degree)
    within, across = (np.exp(-(cdist(rows / LENGTHS, X / LENGTHS) ** 1.9)) for rows in (X, points))
    known, wanted = (trend.regressors(lift(rows), chosen.terms) for rows in (X, points))
    system = np.block([[within + 1e-3 * np.eye(40), known], [known.T, np.zeros((known.shape[1],) * 2)]])
    weights = np.linalg.solve(system, np.hstack([across, wanted]).T)
    scale = Y @ np.linalg.inv(system)[:40, :40] @ Y / (40 - known.shape[1])
    mean, variance = predicted(X, Y, chosen, points)
    np.testing.assert_allclose(mean, Y @ weights[:40], atol=1e-8)
    np.testing.assert_allclose(variance, scale * (1.001 - np.vecdot(weights.T, np.hstack([across, wanted]))))


def test_without_a_kernel_it_is_least_squares():
    points = anywhere(20)
    known, wanted = (np.column_stack([np.ones(len(rows)), rows]) for rows in (X, points))
    coefficients, (misfit,), *_ = np.linalg.lstsq(known, Y)
    leverage = np.vecdot(wanted @ np.linalg.inv(known.T @ known), wanted)
    mean, variance = predicted(X, Y, model("none"), points)
    np.testing.assert_allclose(mean, wanted @ coefficients)
    np.testing.assert_allclose(variance, misfit / 36 * (1 + leverage))


@pytest.mark.parametrize("kernel", [*KERNELS, "power"])
@pytest.mark.parametrize("values", [Y, np.column_stack([Y, np.exp(X[:, 0] * X[:, 1])])], ids=["one", "two"])
def test_gradient_equals_finite_differences(kernel, values):
    posterior, logs = Posterior(X, values, model(kernel)), np.array([0.3, -0.5, -1.0, -5.0])
    gradient, curvature = posterior(logs)[1]()
    differences = [
        (posterior(logs + step)[0] - posterior(logs - step)[0]) / 2e-4 for step in 1e-4 * np.eye(4)
    ]
    np.testing.assert_allclose(gradient, differences, rtol=1e-4, atol=1e-4)
    assert np.linalg.eigvalsh(curvature).min() > 0


@pytest.mark.parametrize(("runs", "price"), [(40, 12.2 * 40 ** (-2 / 12)), (60, 2.0)], ids=["few", "ample"])
def test_the_posterior_equals_the_dense_formula_with_gus_price_or_its_cap(runs, price):
    inputs = anywhere(runs, 12)
    values, spacing = np.sin(inputs @ np.linspace(0, 1, 12)), runs ** (-1 / 12)
    posterior = Posterior(inputs, values, first_guess("matern52", trend.polynomial(inputs, 0), 12))
    for *inverse_lengths, nugget in np.random.default_rng(0).random((3, 13)):
        matrix = Matern(1 / np.array(inverse_lengths), nu=2.5)(inputs) + nugget * np.eye(runs)
        precision = np.linalg.inv(matrix)
        residual = values - precision.sum(axis=0) @ values / precision.sum()
        deviance = np.linalg.slogdet(matrix)[1] + np.log(precision.sum())
        deviance += (runs - 1) * np.log(residual @ precision @ residual)
        roughness = np.hypot(inverse_lengths, 0.1).sum() + nugget / spacing
        expected = deviance / 2 + price * roughness - 0.2 * np.log(spacing * roughness)
        assert posterior(np.log([*inverse_lengths, nugget]))[0] == pytest.approx(expected)


@pytest.mark.parametrize("start", [0, 1])
def test_the_mode_is_as_good_as_a_general_optimisers(start):
    guess = first_guess("matern52", trend.polynomial(X, 0), 3, start)
    posterior = Posterior(X, Y, guess)
    peer = optimize.minimize(lambda logs: posterior(logs)[0], [0, 0, 0, -5], method="Nelder-Mead")
    assert mode(X, Y, guess, 0.01)[1] < peer.fun + 0.02


def test_leaving_out_in_closed_form_equals_refitting():
    inputs = np.vstack([X[:36], X[:4]])
    groups = replicate_groups(inputs)
    errors, variances = Conditioned.on(inputs, Y, model()).left_out(groups)
    for run in (0, 7, 38):
        others = groups != groups[run]
        mean, variance = predicted(inputs[others], Y[others], model(), inputs[[run]])
        assert errors[run] == pytest.approx(Y[run] - mean[0])
        assert variances[run] * Conditioned.on(inputs[others], Y[others], model()).scale == pytest.approx(
            variance[0]
        )


@pytest.mark.parametrize("kernel", ["matern52", "gaussian"])
@pytest.mark.parametrize("few", [24, 120])
def test_the_cheap_variance_is_a_bound_and_never_collapses(kernel, few):
    inputs, points = anywhere(260, 8, seed=1), anywhere(3000, 8)
    process = Process.fit(inputs, borehole(inputs), np.arange(260), kernel, "auto")
    (mean, variance), (same, bound) = (
        moments([Predictor(process, bounding_runs=runs)], points) for runs in (0, few)
    )
    np.testing.assert_allclose(same, mean)
    assert (bound > variance).all()
    assert variance.min() > 0.01 * np.median(variance)


def test_the_tabulated_exponential_equals_numpys():
    s = -np.exp(np.random.default_rng(0).uniform(-80, 80, 300_000))
    np.testing.assert_allclose(exponential(s.copy()), np.exp(s), rtol=2e-15, atol=3e-16)


@pytest.mark.parametrize("kernel", ["matern52", "matern32", "power"])
def test_a_tabulated_kernel_equals_its_formula(kernel):
    r = np.exp(np.random.default_rng(0).uniform(-80, 20, 300_000))
    expected = {
        "matern52": (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
        "matern32": (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
        "power": np.exp(-(r**1.9)),
    }[kernel]
    errors = np.abs(piecewise(kernel, kernels.KERNELS[kernel].stretch * r**2) - expected)
    assert errors.max() < 1e-12
    # Long lengths make the matrix ill-conditioned, so that is where accuracy counts most.
    assert errors[r < 0.01].max() < 1e-14


def test_stepwise_finds_the_terms_that_matter_and_few_others():
    rng, extras = np.random.default_rng(0), []
    for inputs in rng.random((40, 80, 12)):
        values = rng.normal(3 * inputs[:, 2] + 8 * (inputs[:, 4] - 0.5) * (inputs[:, 7] - 0.5), 0.05)
        terms = trend.stepwise(inputs, values).tolist()
        assert all(term in terms for term in ([0, 0, 0], [0, 0, 3], [0, 5, 8]))
        extras.append(len(terms) - 3)
    assert np.mean(extras) < 0.4


def test_a_small_term_is_found_under_a_large_smooth_one():
    def simulate(x):
        return 5 * np.sin(5 * x[:, 0]) * np.exp(2 * x[:, 1]) + 0.3 * (x[:, 4] - 0.5) * (x[:, 5] - 0.5)

    inputs = anywhere(150, 6)
    assert [0, 5, 6] not in trend.stepwise(inputs, simulate(inputs)).tolist()
    assert [0, 5, 6] in Process.fit(
        inputs, simulate(inputs), np.arange(150), "auto", "auto"
    ).model.terms.tolist()


def test_a_learner_foresees_the_variance_after_a_run():
    candidates, chosen = anywhere(30), replace(model(), nugget=0.01)
    learner = Learner(Process(X, Y, chosen, Y, Y), candidates, 5, negligible=0.0)
    learner.add(9)

    def shares(*added):
        inputs = np.vstack([X, candidates[list(added)]])
        values = np.sin(inputs.sum(axis=1))
        return (
            predicted(inputs, values, chosen, candidates[:5])[1]
            / Conditioned.on(inputs, values, chosen).scale
        )

    assert learner.gains(np.ones(5))[20] == pytest.approx(np.sum(1 - shares(9, 20) / shares(9)), rel=1e-5)


def test_the_turn_isolates_a_pattern_that_is_hard_to_emulate():
    parts = np.column_stack([np.sin(25 * X[:, 0] * X[:, 1]), X[:, 0] + X[:, 2] ** 2, np.exp(X[:, 1])])
    mixing = stats.ortho_group.rvs(3, random_state=0)
    turn = separating_turn(X, parts @ mixing, np.arange(40))
    assert abs((mixing @ turn)[0, 0]) > 0.999
