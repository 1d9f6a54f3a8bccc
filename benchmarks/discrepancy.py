"""Fitted discrepancies on maps where the true one is known: is the truth kept, and does the grid matter?"""

import logging

import numpy as np

import nroy
from benchmarks.maps import SPACE, grid, modes, plume, random_field
from benchmarks.timing import table

TRIALS, REFINED_TRIALS, RUNS, ERROR_SD = 20, 8, 30, 0.2
CASES = [
    (plume, "matern32", 0.15),
    (modes, "exponential", 0.1),
    (modes, "gaussian", 0.15),
    (modes, "exponential", 0.4),
]
INDEPENDENT, FITTED = {"scale": "fit", "level": 0.68}, {"length": "fit"}


def trials(simulator, kernel, length, side, count):
    """Each is a design, the true parameters and an observation."""
    on, rng = grid(side), np.random.default_rng(1)
    discrepancy = random_field(on, kernel, length, rng)
    for trial in range(count):
        truth = SPACE.from_unit(rng.random((1, SPACE.dimensions)))
        observed = simulator(truth, on)[0] + discrepancy() + rng.normal(0, ERROR_SD, on.shape)
        yield SPACE.design(RUNS, seed=trial), truth, observed


def outcome(simulator, design, truth, observed, discrepancy):
    target = nroy.Target(observed, error={"sd": ERROR_SD}, discrepancy=discrepancy)
    wave = nroy.match(SPACE, design, {"map": simulator(design, observed)}, {"map": target})
    return wave.contains(truth)[0], wave.nroy_fraction


def survival():
    for simulator, kernel, length in CASES:
        row = [simulator.__name__, f"{kernel}, {length}"]
        for discrepancy in (INDEPENDENT, FITTED, {"sd": 1, "correlation": kernel, "length": length}):
            problems = trials(simulator, kernel, length, 24, TRIALS)
            kept, shares = np.transpose([outcome(simulator, *trial, discrepancy) for trial in problems])
            row.append(f"{kept.sum():.0f}, {100 * np.median(shares):.2g}%")
        yield row


def refinement():
    """The same maps at 16, 32 and 64 cells a side."""
    for simulator, kernel, length in CASES[:3]:
        problems = trials(simulator, kernel, length, 64, REFINED_TRIALS)
        shares = np.array(
            [[outcome(simulator, *one, z[::n, ::n], FITTED)[1] for n in (4, 2, 1)] for *one, z in problems]
        )
        steady = np.abs(np.diff(np.log2(shares))) < 1
        medians = map(float, 100 * np.median(shares, axis=0))
        yield simulator.__name__, f"{kernel}, {length}", *medians, f"{steady.sum()} of {steady.size}"


def main():
    logging.disable(logging.WARNING)
    header = ["simulator", "true discrepancy"]
    print(f"Trials of {TRIALS} that keep the truth, and the median NROY share")
    table([*header, "independent cells", "fitted length", "true covariance"], survival())
    print("\nThe median NROY share in per cent under a fitted length, as the grid is refined")
    table([*header, "256 cells", "1,024 cells", "4,096 cells", "steps within a factor of 2"], refinement())


if __name__ == "__main__":
    main()
