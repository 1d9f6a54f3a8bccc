import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from nroy.basis.coordinates import Coordinates, held_out_residuals
from nroy.basis.rotation import best_direction


def by_general_optimiser(variances, observed, needed):
    constraints = [
        {"type": "eq", "fun": lambda u: u @ u - 1},
        {"type": "ineq", "fun": lambda u: variances @ u**2 - needed},
    ]
    starts = np.random.default_rng(0).normal(size=(6, len(observed)))
    results = [
        optimize.minimize(lambda u: -((u @ observed) ** 2), x, constraints=constraints) for x in starts
    ]
    return max(-result.fun for result in results if result.success)


@given(
    seed=st.integers(0, 10_000), share=st.floats(0.05, 0.95), case=st.sampled_from(["plain", "tied", "hard"])
)
def test_no_general_optimiser_finds_a_better_direction(seed, share, case):
    rng = np.random.default_rng(seed)
    variances, observed = np.sort(rng.exponential(size=5))[::-1], rng.normal(size=5)
    variances[1] = variances[0 if case == "tied" else 1]
    observed[0] *= case != "hard"
    vector = best_direction(variances, observed, needed := share * variances[0])
    assert vector @ vector == pytest.approx(1)
    assert variances @ vector**2 >= needed * (1 - 1e-9)
    assert (vector @ observed) ** 2 >= by_general_optimiser(variances, observed, needed) - 1e-4


def test_a_share_beyond_reach_gives_the_first_axis():
    vector = best_direction(np.array([3.0, 2, 1]), np.array([1.0, 5, 5]), 4.0)
    np.testing.assert_allclose(np.abs(vector), [1, 0, 0], atol=1e-9)


def test_distances_from_the_other_runs_equal_least_squares():
    runs = np.random.default_rng(0).normal(size=(8, 20))
    coordinates = Coordinates.of(runs, runs[0], 20)
    scores, residuals = (
        coordinates.runs[:, :2],
        held_out_residuals(coordinates.runs[:, :2], coordinates.runs, np.arange(8)),
    )
    for run in range(8):
        others = np.delete(runs, run, axis=0)
        (distance,) = np.linalg.lstsq((others[1:] - others[0]).T, runs[run] - others[0])[1]
        assert coordinates.novelties(np.arange(8))[run] == pytest.approx(distance)
        table, seen = np.column_stack([np.ones(8), scores]), np.arange(8) != run
        fitted = table[run] @ np.linalg.lstsq(table[seen], coordinates.runs[seen])[0]
        if np.linalg.pinv(table)[:, run] @ table[run] < 0.9:
            np.testing.assert_allclose(residuals[run], coordinates.runs[run] - fitted, atol=1e-9)
