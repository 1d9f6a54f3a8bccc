"""Time and memory at the usual size, and at ten times the runs, cells, outputs, waves and points.

Each job has a process of its own, whose start-up is counted.
"""

import logging
import sys

import numpy as np

import nroy
from benchmarks.campaigns import unit_space
from benchmarks.timing import command, table

USUAL = {"runs": 200, "inputs": 10, "cells": 5000, "scalars": 0, "waves": 1, "points": 0}
JOBS = {
    "200 runs, 10 inputs, 5,000 cells": {},
    "50,000 cells": {"cells": 50_000},
    "200 runs, 30 inputs": {"inputs": 30},
    "2,000 runs, 30 inputs": {"runs": 2000, "inputs": 30},
    "30 scalar outputs, 100 runs": {"scalars": 30, "runs": 100},
    "300 scalar outputs, 100 runs": {"scalars": 300, "runs": 100},
    "4 waves of 15 runs, 4 inputs": {"waves": 4, "runs": 15, "inputs": 4},
    "40 waves of 15 runs, 4 inputs": {"waves": 40, "runs": 15, "inputs": 4},
    "10 million points screened, 100 runs": {"points": 10**7, "runs": 100},
    "100 million points screened, 100 runs": {"points": 10**8, "runs": 100},
}


def job(runs, inputs, cells, scalars, waves, points):
    rng, space = np.random.default_rng(7), unit_space(inputs)
    ridges = rng.normal(size=(inputs, 8)) * 0.75 ** np.arange(inputs)[:, None]
    patterns = rng.normal(size=(8, scalars or cells)) * 0.6 ** np.arange(8)[:, None]
    sd = 0.2 if scalars else 0.01 * np.sqrt(cells)

    def simulate(design):
        fields = np.sin((np.asarray(design) - 0.5) @ ridges + np.arange(8)) @ patterns
        return {f"y{number}": column for number, column in enumerate(fields.T)} if scalars else {"y": fields}

    truth = simulate(rng.random((1, inputs)))
    targets = {name: nroy.Target(rng.normal(run[0], sd), error={"sd": sd}) for name, run in truth.items()}
    design = space.design(runs, seed=1)
    wave = nroy.match(space, design, simulate(design), targets)
    while wave.number < waves:
        design = wave.design(runs)
        wave = wave.refocus(design, simulate(design))
    if points:
        wave.measure(points)


def main():
    rows = ((name, *command("-m", "benchmarks.scale", name)) for name in JOBS)
    table(["job", "seconds", "GB"], rows)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    job(**USUAL | JOBS[sys.argv[1]]) if sys.argv[1:] else main()
