"""From arrays to an output's comparison, for the tests of errors and discrepancies."""

import numpy as np

import nroy
from benchmarks.maps import SPACE
from nroy.fit.comparison import compare
from nroy.fit.pilot import RunDesign
from nroy.labels import pool, prepare_runs


def comparison(runs, observed, space=SPACE, **options):
    """The runs are taken to be those of `space.design` with seed 0."""
    target, ids = nroy.Target(observed, **options), tuple(map(str, range(1, len(runs) + 1)))
    points = space.to_unit(space.design(len(runs), seed=0))
    return compare(
        target, pool("ta", [prepare_runs("ta", runs, ids, target)], target), RunDesign(space, points)
    )


def best_reconstruction_error(runs, observed, matrix):
    """By generalised least squares on dense matrices."""
    lower, centre = np.linalg.cholesky(matrix), runs.mean(axis=0)
    white, misfit = np.linalg.solve(lower, (runs - centre).T), np.linalg.solve(lower, observed - centre)
    return np.sum((misfit - white @ np.linalg.lstsq(white, misfit, rcond=1e-10)[0]) ** 2)
