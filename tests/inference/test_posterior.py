import numpy as np
import pytest
from scipy import stats

from benchmarks.shapes import Ball
from nroy import Space
from nroy.implausibility import Screen
from nroy.inference.posterior import Posterior, draw_posterior, effective_sizes
from nroy.inference.priors import LogPrior
from nroy.inference.region import sample
from nroy.inference.updating import corrections


def cube(dimensions):
    return Screen(Space({f"x{axis}": (0, 1) for axis in range(dimensions)}), [])


def draw(log_density, region, runs=8, draws=250, seed=0):
    rng = np.random.default_rng(seed)
    return draw_posterior(Posterior.of(log_density, region), sample(region, 500, rng), runs, draws, rng)


def pooled(found):
    return found.points.reshape(-1, found.points.shape[-1])


def test_a_narrow_slanted_gaussian():
    turn = stats.ortho_group.rvs(5, random_state=0) / np.geomspace(1e-4, 0.05, 5)
    found = draw(lambda unit: -0.5 * (((unit - 0.4) @ turn) ** 2).sum(axis=1), cube(5))
    white = (pooled(found) - 0.4) @ turn
    assert found.converged
    np.testing.assert_allclose(white.mean(axis=0), 0, atol=0.1)
    np.testing.assert_allclose(np.cov(white.T), np.eye(5), atol=0.12)
    assert np.linalg.norm((found.best - 0.4) @ turn) < 0.5


def test_the_region_cuts_the_density():
    interval = Ball(1, 0.2)
    found = draw(lambda unit: stats.norm.logpdf(unit[:, 0], 0.7, 0.1), interval)
    exact = stats.truncnorm((0.38 - 0.7) / 0.1, (0.58 - 0.7) / 0.1, 0.7, 0.1)
    assert stats.kstest(pooled(found)[:, 0], exact.cdf).pvalue > 0.001
    assert found.best == pytest.approx(0.58, abs=1e-3)


@pytest.mark.parametrize(
    ("dimensions", "second_sd"), [(4, 0.02), (6, 0.01)], ids=["alike", "one far narrower"]
)
def test_separate_modes_get_their_weights(dimensions, second_sd):
    def log_density(unit):
        first, second = (
            np.log(weight) - dimensions * np.log(sd) - 0.5 * (((unit - centre) / sd) ** 2).sum(axis=1)
            for weight, centre, sd in ((0.7, 0.25, 0.02), (0.3, 0.75, second_sd))
        )
        return np.logaddexp(first, second)

    found = draw(log_density, cube(dimensions))
    assert found.converged
    assert (pooled(found)[:, 0] > 0.5).mean() == pytest.approx(0.3, abs=0.05)


def test_effective_size_sees_through_shuffled_copies():
    rng = np.random.default_rng(0)
    independent = rng.normal(size=(40, 500, 3))
    copies = rng.permuted(np.repeat(independent[:, :10], 50, axis=1), axis=1)
    assert (effective_sizes(independent) > 10_000).all()
    np.testing.assert_allclose(np.log2(effective_sizes(copies) / 400), 0, atol=1)


def test_runs_that_differ_only_in_spread_do_not_agree():
    points = np.random.default_rng(0).normal(size=(8, 500, 1)) * np.repeat([1, 3], 4)[:, None, None]
    assert effective_sizes(points) < 100


def test_the_effective_size_predicts_the_error():
    errors = []
    for seed in range(8):
        found = draw(
            lambda unit: -0.5 * (((unit - 0.5) / 0.05) ** 2).sum(axis=1), cube(2), draws=100, seed=seed
        )
        errors += list((pooled(found).mean(axis=0) - 0.5) / 0.05 * np.sqrt(found.effective_sizes))
    assert 0.35 < np.sqrt(np.mean(np.square(errors))) < 1.5


def test_workers_do_not_change_the_draws(monkeypatch):
    results = []
    for workers in "13":
        monkeypatch.setenv("NROY_WORKERS", workers)
        results.append(draw(lambda unit: -50 * (unit**2).sum(axis=1), cube(2), runs=3, draws=50).points)
    np.testing.assert_array_equal(*results)


def cut(distribution, low, high):
    return lambda x: (distribution.cdf(x) - distribution.cdf(low)) / np.diff(distribution.cdf([low, high]))


NORMAL = {"normal": {"mean": 2, "sd": 1.5}}


@pytest.mark.parametrize("scale", ["linear", "log"])
@pytest.mark.parametrize(
    ("prior", "exact"),
    [
        (NORMAL, stats.norm(2, 1.5)),
        ({"lognormal": {"mean": 1, "sd": 0.4}}, stats.lognorm(0.4, scale=np.e)),
        ({"beta": {"a": 2, "b": 5}}, stats.beta(2, 5, 1, 8)),
        ("uniform", stats.uniform(1, 8)),
    ],
)
def test_priors_are_in_the_users_units(prior, exact, scale):
    space = Space({"fixed": (3, 3), "a": {"min": 1, "max": 9, "scale": scale, "prior": prior}})
    edges = np.linspace(0, 1, 4001)[:, None]
    below = np.exp(LogPrior(space)((edges[1:] + edges[:-1]) / 2)).cumsum()
    np.testing.assert_allclose(
        below / below[-1], cut(exact, 1, 9)(space.from_unit(edges[1:])["a"]), atol=1e-4
    )


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_a_whole_number_has_the_mass_that_rounds_to_it(scale):
    space = Space({"n": {"min": 1, "max": 6, "integer": True, "scale": scale, "prior": NORMAL}})
    unit = np.linspace(0, 1, 20_001)[:, None]
    masses = np.bincount(space.from_unit(unit)["n"], np.exp(LogPrior(space)(unit)))[1:]
    exact = np.diff(cut(stats.norm(2, 1.5), 0.5, 6.5)(np.arange(0.5, 7)))
    np.testing.assert_allclose(masses / masses.sum(), exact, rtol=2e-3)


@pytest.mark.parametrize("integer", [False, True])
def test_a_prior_far_from_the_range_still_orders_it(integer):
    space = Space({"a": {"min": 100, "max": 104, "integer": integer, "prior": NORMAL}})
    log_density = LogPrior(space)(np.linspace(0.1, 0.9, 5)[:, None])
    assert np.isfinite(log_density).all()
    assert (np.diff(log_density) < 0).all()


def test_a_beta_prior_that_is_infinite_at_its_ends():
    space = Space({"a": {"min": 1, "max": 2, "prior": {"beta": {"a": 0.5, "b": 0.5}}}})
    points = pooled(draw(LogPrior(space), cube(1)))[:, 0]
    assert stats.kstest(points, stats.beta(0.5, 0.5).cdf).pvalue > 0.001


@pytest.mark.parametrize(("own", "shared"), [(3, 9), (0, 4), (2, 0)])
def test_corrections_equal_the_dense_gain(own, shared):
    rng = np.random.default_rng(0)
    patterns, misfits = rng.normal(size=(own + shared, 7)), rng.normal(size=(5, 7))
    variances, noise = rng.lognormal(size=(5, own)), stats.wishart.rvs(9, np.eye(7), random_state=0)
    solved = np.linalg.solve(noise, patterns.T)
    changes = corrections(variances, patterns @ solved, misfits @ solved) @ patterns
    for variance, misfit, change in zip(variances, misfits, changes, strict=True):
        prior = patterns.T @ np.diag([*variance, *np.ones(shared)]) @ patterns
        np.testing.assert_allclose(change, prior @ np.linalg.solve(prior + noise, misfit), atol=1e-10)
