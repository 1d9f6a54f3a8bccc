import numpy as np
import pytest
from comparing import comparison

import nroy
from benchmarks.maps import SPACE, grid, plume
from nroy.covariance import MOST_DENSE
from nroy.fit.discrepancy import Discrepancy
from nroy.fit.discrepancy_draws import draw_discrepancy
from nroy.fit.products import measure
from nroy.fit.reality import Reality

LINE = nroy.Space({"a": (0, 1)})
SHAPE = np.exp(-np.abs(np.subtract.outer(range(6), range(6))) / 3)
SEEN = np.array([True, True, False, True, False, True])
OBSERVED = np.where(SEEN, [1.0, 0.2, 0, -1, 0, 2], np.nan)


def fitted(observed, **options):
    design = LINE.design(7, seed=0)
    runs = np.sin(np.outer(design["a"], np.arange(1, 7) * 2.5))
    target = nroy.Target(observed, basis={"vectors": 2}, **options)
    return nroy.match(LINE, design, {"y": runs}, {"y": target}).fits["y"]


@pytest.mark.parametrize(
    ("discrepancy", "matrix"),
    [
        ({"sd": 0.7, "correlation": "exponential", "length": 3}, 0.49 * SHAPE),
        ({"matrix": SHAPE}, SHAPE),
        (
            {"matrix": np.where(np.outer(SEEN, SEEN), SHAPE, np.nan)},
            np.where(np.outer(SEEN, SEEN), SHAPE, np.eye(6)),
        ),
        (None, np.zeros((6, 6))),
    ],
)
def test_reality_is_drawn_from_the_normal_conditional(discrepancy, matrix):
    fit, rng = fitted(OBSERVED, error={"sd": 0.5}, discrepancy=discrepancy), np.random.default_rng(0)
    features = np.full((40_000, 1), 0.43)
    simulated, draws = fit.surrogate.draws(features, rng), Reality(fit).draw(features, rng)
    mean, prior = simulated.mean(axis=0), np.cov(simulated.T) + matrix
    gain = prior[:, SEEN] @ np.linalg.inv(prior[np.ix_(SEEN, SEEN)] + 0.25 * np.eye(4))
    posterior = prior - gain @ prior[SEEN]
    sds = np.sqrt(posterior.diagonal())
    assert np.all(np.abs(draws.mean(axis=0) - mean - gain @ (OBSERVED - mean)[SEEN]) < 0.04 * sds)
    assert np.all(np.abs(np.cov(draws.T) - posterior) < 0.04 * np.outer(sds, sds))


def test_without_an_observation_the_discrepancy_is_added_as_stated():
    fit, rng = fitted(None, discrepancy={"matrix": SHAPE}), np.random.default_rng(0)
    features = np.full((40_000, 1), 0.43)
    added = np.cov(Reality(fit).draw(features, rng).T) - np.cov(fit.surrogate.draws(features, rng).T)
    assert added == pytest.approx(SHAPE, abs=0.05)


@pytest.mark.parametrize(("kernel", "noise"), [("matern32", 0.02), ("gaussian", 0.1)])
def test_a_gap_in_a_large_map_is_filled_as_dense_kriging_fills_it(kernel, noise):
    on, rng = grid(57), np.random.default_rng(0)
    observed = (np.sin(7 * on.y) * np.cos(5 * on.x) + rng.normal(0, noise, on.shape)).where(
        np.hypot(on.y - 0.5, on.x - 0.4) > 0.12
    )
    options = {"error": {"sd": noise}, "discrepancy": {"sd": 1, "correlation": kernel, "length": 0.15}}
    found = comparison(plume(SPACE.design(3), on), observed, **options)
    target, seen = nroy.Target(observed, **options), found.columns
    everywhere = Discrepancy(target, found.ensemble, measure(target, found.ensemble))
    prior = everywhere.terms({}, np.arange(on.size), np.zeros(on.size))
    # With the same random numbers, the difference between two draws is free of them.
    fields = np.zeros((1, on.size)), np.nan_to_num(observed.values).reshape(1, -1)
    first, second = (draw_discrepancy(prior, found, field, np.random.default_rng(1))[0] for field in fields)
    matrix = prior.dense()[:, seen]
    expected = matrix @ np.linalg.solve(matrix[seen] + noise**2 * np.eye(len(seen)), found.observed)
    assert len(seen) > MOST_DENSE
    assert first - second == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("options", "limits"), [({"valid": {"min": -1, "max": 1}}, (-1, 1)), ({"floor": -0.5}, (-0.5, None))]
)
def test_reality_keeps_to_the_valid_range_and_the_floor(options, limits):
    fit, features = fitted(None, discrepancy={"sd": 2}, **options), np.full((500, 1), 0.43)
    draws = Reality(fit).draw(features, np.random.default_rng(0))
    assert draws.min() == limits[0]
    assert draws.max() == limits[1] if limits[1] else draws.max() > 3
