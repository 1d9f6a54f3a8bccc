"""Simulation-based calibration of the posterior: `python -m benchmarks.coverage [trials]`.

Each trial draws a truth from the prior, observes it, makes a fresh design, matches and calibrates. If all is
right, the share of the draws below the truth is uniform (Talts et al. 2018).
"""

import logging
import sys

import numpy as np
from scipy import stats

import nroy
from benchmarks.problems import FIELDS, LINE, Field, columns
from benchmarks.timing import table


def bend(points):
    a, b = columns(points)
    return (1 + a) * np.exp(-(0.5 + 2 * b) * LINE[::10]) + a * b * LINE[::10] ** 2


BEND = Field(bend, 2, 20, 0.1)
HARDER = ("oscillation", "moving front", "noisy simulator")


def trial(problem, rng, draws):
    space, seed = nroy.Space({f"x{axis}": (0, 1) for axis in range(problem.inputs)}), int(rng.integers(1e9))
    design, truth = space.design(problem.runs, seed), problem.truths(1, rng)
    observed = rng.normal(problem.run(truth, rng)[0], problem.error_sd)
    targets = {"y": nroy.Target(observed, error=nroy.Covariance(sd=problem.error_sd))}
    wave = nroy.match(space, design, {"y": problem.run(design.to_numpy(), rng)}, targets, seed=seed)
    if wave.status != "ok":
        return np.zeros(problem.inputs)  # It counts as a miss.
    points = wave.calibrate(draws, chains=2)["posterior"].to_dataset().to_dataframe().to_numpy()
    return ((points < truth).sum(axis=0) + rng.random(problem.inputs)) / (len(points) + 1)


def ranks(problem, trials, rng, draws=100):
    """Trials by parameters."""
    return np.array([trial(problem, rng, draws) for _ in range(trials)])


def row(name, problem, trials):
    shares = ranks(problem, trials, np.random.default_rng(1))
    p_value = min(1, stats.ks_1samp(shares, stats.uniform.cdf).pvalue.min() * problem.inputs)
    covered = (f"{np.mean(np.abs(shares - 0.5) < level / 2):.0%}" for level in (0.5, 0.95))
    return [name, problem.inputs, problem.runs, trials, *covered, f"{p_value:.3f}"]


def main(trials=100):
    logging.disable(logging.WARNING)
    problems = [("smooth curve", BEND, trials), *((name, FIELDS[name], trials // 2) for name in HARDER)]
    header = [
        "simulator",
        "inputs",
        "runs",
        "trials",
        "in 50% interval",
        "in 95% interval",
        "uniform ranks, p",
    ]
    table(header, (row(*problem) for problem in problems))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
