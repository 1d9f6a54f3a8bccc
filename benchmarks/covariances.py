"""Correlated covariances: their error against a dense matrix, and their cost at 100,000 cells."""

import sys

import numpy as np
from scipy import linalg

from benchmarks.timing import command, table
from nroy.covariance import Correlated, Correlation, Large, Terms

CASES = [
    ("masked map", "exponential", 0.2, 0.3),
    ("masked map", "matern32", 0.1, 0.05),
    ("masked map", "gaussian", 0.05, 0.3),
    ("masked map", "gaussian", 0.3, 0.1),
    ("sphere", "matern52", 0.2, 0.1),
    ("sphere", "exponential", 0.1, 1.0),
    ("mesh", "matern32", 0.1, 0.3),
    ("volume", "matern32", 0.3, 0.3),
]


def cells(kind, count):
    """About `count` places, in a region of about unit size."""
    rng = np.random.default_rng(0)
    if kind == "masked map":
        side = np.linspace(0, 1, round(np.sqrt(count / 0.7)))
        x, y = (axis.ravel() for axis in np.meshgrid(side, side))
        land = np.sin(9 * x) * np.cos(7 * y) + 0.3 * np.sin(31 * x * y)
        return np.column_stack([x, y])[land < np.quantile(land, 0.7)]
    if kind == "sphere":
        rows = round(np.sqrt(count / 2))
        north, east = np.meshgrid(np.linspace(-1, 1, rows) * np.pi / 2, np.arange(2 * rows) * np.pi / rows)
        directions = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
        return np.column_stack([direction.ravel() / 2 for direction in directions])
    return rng.random((count, 2)) ** 2 if kind == "mesh" else rng.random((count, 3))


def terms_on(places, kernel, length, noise):
    sd = 1 + 0.5 * np.sin(5 * places[:, 0])
    return Terms(np.full(len(places), noise**2.0), (Correlated(sd, Correlation(kernel, places / length)),))


def smooth_fields(places):
    """A uniform bias, a slope, a wave and a bump: those that a sparse factor is most apt to misjudge."""
    x, y = places.T[:2]
    return np.array([np.ones(len(x)), x, np.sin(6 * y), np.exp(-((x - 0.4) ** 2 + (y - 0.4) ** 2) / 0.02)])


def errors(places, terms):
    """The relative error of the implausibility of the smooth fields and, last, of a random one."""
    lower = np.linalg.cholesky(terms.dense())
    fields = np.vstack([smooth_fields(places), lower @ np.random.default_rng(1).standard_normal(len(lower))])
    exact = np.sum(linalg.solve_triangular(lower, fields.T, lower=True) ** 2, axis=0)
    return np.abs(np.sum(Large(terms).embed(lambda block: fields[:, block]) ** 2, axis=1) / exact - 1)


def accuracy():
    for kind, *shape in CASES:
        found = errors(places := cells(kind, 8000), terms_on(places, *shape))
        yield kind, *shape, len(places), 100 * found[:-1].max(), 100 * found[-1]


def reduce_sixty_runs(case):
    kind, *shape = CASES[case]
    places, rng = cells(kind, 100_000), np.random.default_rng(0)
    runs = np.sin(rng.normal(0, 8, (61, places.shape[1])) @ places.T + rng.normal(size=(61, 1)))
    Large(terms_on(places, *shape)).embed(lambda block: runs[:, block])


def main():
    header = ["cells", "correlation", "length", "error sd"]
    table([*header, "count", "worst smooth field, % off", "random field, % off"], accuracy())
    costs = ((*case, *command("-m", "benchmarks.covariances", number)) for number, case in enumerate(CASES))
    table([*header, "seconds for 100,000 cells and 60 runs", "GB"], costs)


if __name__ == "__main__":
    reduce_sixty_runs(int(sys.argv[1])) if sys.argv[1:] else main()
