"""The predictive model's likelihood, its local refit, and modes that only the best runs lead to."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from simulators import SPACE, anywhere, matched

import nroy
from nroy.implausibility import Screen
from nroy.inference.posterior import Posterior, draw_posterior


@pytest.fixture(scope="module")
def model():
    return matched(runs=14, sd=0.01).fits["y"].tests[0]


@pytest.mark.parametrize("is_correlated", [False, True])
def test_the_likelihood_is_a_mixture_of_normals(model, is_correlated):
    size = len(model.observed)
    noise = 0.5 * np.eye(size) + 0.4 * is_correlated
    model = replace(model, noise_covariance=noise if is_correlated else 0.5)
    means = np.random.default_rng(0).normal(model.observed, 5, (10, size))
    covariances = (
        noise + np.diag(model.floors - 1 + multiple * model.reference_variances) for multiple in (1, 4)
    )
    logs = [stats.multivariate_normal(model.observed, covariance).logpdf(means) for covariance in covariances]
    expected = special.logsumexp(logs, axis=0, b=[[0.8], [0.2]]) + size * np.log(2 * np.pi) / 2
    assert model.compute_log_likelihood(means, np.zeros_like(means)) == pytest.approx(expected)


def test_the_likelihood_never_rises_with_the_emulators_variance(model):
    rng = np.random.default_rng(0)
    means = rng.normal(model.observed, 10 ** rng.uniform(-1, 4, (500, 1)))
    variances = 10 ** rng.uniform(-3, 6, means.shape)
    larger = variances * 10 ** rng.uniform(0, 3, means.shape)
    changes = model.compute_log_likelihood(means, larger) - model.compute_log_likelihood(means, variances)
    assert changes.max() <= 0
    assert changes.min() < -1


def test_runs_gathered_at_the_best_fit_sharpen_the_posterior_despite_rough_distant_ones():
    def simulate(points):
        roughness = 3 * np.sin(300 * points.sum(axis=1)) * (np.abs(points - 0.3).max(axis=1) > 0.1)
        return points + np.outer(roughness, [1, -1, 0.5]) + np.outer(roughness**2, [0, 1, 1])

    design = np.vstack([anywhere(45), 0.28 + 0.04 * anywhere(25, seed=1)])
    wave = nroy.match(
        SPACE, design, {"y": simulate(design)}, {"y": nroy.Target(np.full(3, 0.3), error={"sd": 2e-4})}
    )
    points = 0.3 + 4e-4 * (anywhere(50, seed=2) - 0.5)
    exact = -np.sum((points - 0.3) ** 2, axis=1) / (2 * 2e-4**2)
    assert np.ptp(wave.log_likelihood(points) - exact) < 0.05
    assert wave.fits["y"].tests[0].reference_variances.max() > 1


@pytest.mark.parametrize("mass", [0.3, 0.9])
def test_a_narrow_mode_near_a_hint_gets_its_mass(mass):
    centre = np.full(3, 0.8)
    broad, narrow = (
        stats.multivariate_normal(np.full(3, 0.3), 0.05**2),
        stats.multivariate_normal(centre, 1e-8),
    )

    def compute_log_density(points):
        return np.logaddexp(
            np.log(1 - mass) + broad.logpdf(points), np.log(mass) + narrow.logpdf(points)
        ).reshape(-1)

    posterior = Posterior.of(compute_log_density, Screen(SPACE, []))
    draws = draw_posterior(posterior, anywhere(500), 2, 300, np.random.default_rng(0), centre[None] + 3e-4)
    assert np.mean(draws.points[..., 0] > 0.7) == pytest.approx(mass, abs=0.07)
