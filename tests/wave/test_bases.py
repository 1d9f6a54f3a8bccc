import numpy as np
import pytest
from simulators import CELLS, SPACE, TRUTH, curves, matched, observation

import nroy

RUNS = curves(SPACE.design(30, seed=1))
ANOMALY = observation() - RUNS.mean(axis=0)


def error_of(wave):
    return wave.summary()["outputs"]["y"]["reconstruction_error"]


def test_svd_with_fixed_vectors_has_the_principal_axes():
    axes = np.linalg.svd(RUNS - RUNS.mean(axis=0))[2][:2]
    expected = np.sum((ANOMALY - axes.T @ (axes @ ANOMALY)) ** 2) / 0.05**2
    assert error_of(matched(basis={"method": "svd", "vectors": 2})) == pytest.approx(expected)


def test_rotation_brings_a_short_basis_under_the_threshold():
    plain, rotated = (matched(basis={"method": method, "vectors": 2}) for method in ("svd", "rotated"))
    assert error_of(rotated) < rotated.summary()["outputs"]["y"]["threshold"] < error_of(plain)
    assert rotated.contains(TRUTH)[0]


def test_patterns_come_first_and_the_residual_basis_follows():
    pattern = np.exp(-20 * CELLS) / np.linalg.norm(np.exp(-20 * CELLS))
    centred = RUNS - RUNS.mean(axis=0)
    residual_basis = np.linalg.svd(centred - np.outer(centred @ pattern, pattern))[2][:2]
    expected = nroy.reconstruction_error([pattern, *residual_basis], ANOMALY, 0.05**2)
    wave = matched(basis={"method": "svd", "vectors": 3, "patterns": pattern})
    assert error_of(wave) == pytest.approx(expected)


def test_the_observation_as_a_pattern_is_reconstructed_exactly():
    wave = matched(basis={"patterns": "observed"})
    assert error_of(wave) == pytest.approx(0, abs=1e-9)
    assert wave.contains(TRUTH)[0]


def test_rotation_can_count_variance_within_nroy_alone():
    first, design = matched(sd=0.1), 0.3 * SPACE.design(20, seed=2).to_numpy() + TRUTH - 0.15
    is_in_nroy = first.contains(np.vstack([first.batch.design, design]))

    def shares_explained(variance):
        basis = {"vectors": 3, "shares": [0.7], "variance": variance}
        target = nroy.Target(observation(0.005), error={"sd": 0.005}, basis=basis)
        reduction = first.refocus(design, {"y": curves(design)}, {"y": target}).fits["y"].reduction
        runs = reduction.coordinates.runs
        assert (reduction.rotated, len(runs)) == (True, 50)
        return [np.sum((rows @ reduction.basis) ** 2) / np.sum(rows**2) for rows in (runs, runs[is_in_nroy])]

    everywhere, within = shares_explained("all"), shares_explained("nroy")
    assert within[1] > max(everywhere[1], 0.7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"basis": {"method": "none", "vectors": 3}}, "no basis"),
        ({"basis": {"method": "svd", "shares": [0.5]}}, "rotated"),
        ({"basis": "none", "error": {"sd": 1, "correlation": "gaussian", "length": 2}}, "independent"),
        ({"kind": "scalars", "basis": "svd"}, "takes no basis"),
        ({"cutoff": 3}, "by probability"),
        ({"cutoff": True}, "expected a number"),
        ({"cutoff": 3, "probability": 0.99}, "not both"),
    ],
)
def test_options_that_clash_are_refused(options, message):
    with pytest.raises(nroy.InputError, match=message):
        matched(**options)
