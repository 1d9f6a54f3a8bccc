"""Truths kept under grid, one-at-a-time and Saltelli designs: `python -m benchmarks.structured_designs`."""

import logging
import sys
from itertools import product

import numpy as np

import nroy
from benchmarks.campaigns import unit_space
from benchmarks.problems import oscillation
from benchmarks.timing import table
from benchmarks.wrong_simulators import simulate_decay, simulate_hotspot

TRIAL_COUNT, ERROR_SD = 20, 0.02
SIMULATORS = {
    "decay": lambda points: simulate_decay(points, np.linspace(0, 1, 40)),
    "hotspot": simulate_hotspot,
    "oscillation": lambda points: oscillation(np.insert(points * [1, 1, 0.3], 3, 0.5, axis=1)),
    "one number": lambda points: simulate_decay(points, np.array([0.5]))[:, 0],
}


def create_grid(rng):
    return np.array(list(product([0, 0.5, 1], repeat=3)))


def create_one_at_a_time(rng):
    steps = np.array([-0.5, -0.375, -0.25, -0.125, 0.125, 0.25, 0.375, 0.5])
    return 0.5 + np.vstack([np.zeros(3), np.kron(np.eye(3), steps[:, None])])


def create_saltelli(rng):
    first, second = rng.random((2, 6, 1, 3))
    is_second = np.vstack([np.zeros(3), np.eye(3), np.ones(3)]).astype(bool)
    return np.where(is_second, second, first).reshape(-1, 3)


def create_hypercube(rng):
    return unit_space(3).design(27, int(rng.integers(1e9))).to_numpy()


DESIGNS = {
    "Latin hypercube": create_hypercube,
    "3 x 3 x 3 grid": create_grid,
    "one at a time": create_one_at_a_time,
    "Saltelli": create_saltelli,
}


def run_trial(simulate, create_design, rng):
    """Whether a random truth is kept, and the NROY fraction."""
    design, truth = create_design(rng), rng.random((1, 3))
    target = nroy.Target(rng.normal(simulate(truth)[0], ERROR_SD), error={"sd": ERROR_SD})
    wave = nroy.match(unit_space(3), design, {"y": simulate(design)}, {"y": target})
    return wave.contains(truth)[0], wave.nroy_fraction


def compute_row(name, seed):
    row, rng = [name], np.random.default_rng([seed, *name.encode()])
    for create_design in DESIGNS.values():
        kept, fractions = np.transpose(
            [run_trial(SIMULATORS[name], create_design, rng) for _ in range(TRIAL_COUNT)]
        )
        row.append(f"{kept.sum():.0f}, {100 * np.median(fractions):.2g}%")
    return row


def main(seed=1):
    logging.disable(logging.WARNING)
    print(f"Trials of {TRIAL_COUNT} that keep the truth, and the median NROY fraction")
    table(["simulator", *DESIGNS], (compute_row(name, seed) for name in SIMULATORS))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
