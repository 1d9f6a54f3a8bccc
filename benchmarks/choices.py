"""Regression against Gaussian processes, and a basis against an emulator for each cell."""

import logging
import time

import numpy as np

import nroy
from benchmarks import campaigns
from benchmarks.problems import FIELDS, SCALARS
from benchmarks.timing import table

SEED = 1


def regression_rows():
    """After chapter 3 of Salter (2017), with the same kind of design for both."""
    for name in SCALARS:
        for label, kernel in (("regression", "none"), ("Gaussian process", "auto")):
            emulator = {"kernel": kernel, "mean": "stepwise" if kernel == "none" else "auto"}
            problem = campaigns.scalar(name, emulator=emulator)
            waves = list(problem.matches(SEED))
            kept = waves[-1].contains(problem.true_nroy(SEED)[0]).mean()
            yield name, label, *(100 * wave.nroy_fraction for wave in waves), 100 * float(kept)


def basis_rows():
    for name in ("moving front", "moving bump", "threshold", "noisy simulator"):
        problem, rng = FIELDS[name], np.random.default_rng(SEED)
        space = campaigns.unit_space(problem.inputs)
        x, points = space.design(problem.runs, SEED).to_numpy(), rng.random((1000, problem.inputs))
        runs, unseen = problem.run(x, rng), problem.run(points, rng)
        for basis in ("svd", "none"):
            start = time.perf_counter()
            mean, variance = nroy.fit_emulator(x, runs, space=space, basis=basis).predict(points)
            taken, squares = time.perf_counter() - start, (mean - unseen) ** 2
            error = np.sqrt(squares.sum() / np.sum((unseen - unseen.mean(axis=0)) ** 2))
            yield (
                name,
                runs.shape[1],
                basis,
                taken,
                float(error),
                float(np.mean(squares <= 1.96**2 * variance)),
            )


def main():
    logging.disable(logging.WARNING)
    table(["problem", "cells", "basis", "seconds", "error / sd", "95% coverage"], basis_rows())
    table(["function", "emulator", "NROY %, wave 1", "2", "3", "4", "kept %"], regression_rows())


if __name__ == "__main__":
    main()
