"""Whether NROY grows with the tolerance, if all is matched again: `python -m benchmarks.tolerance`."""

import logging
import tempfile

import numpy as np

from benchmarks import ensembles, truth
from benchmarks.problems import FIELDS
from benchmarks.timing import table

MULTIPLES = (0.25, 0.35, 0.5, 0.7, 0.85, 1, 1.2, 1.5, 2, 3, 6, 10)
SIMULATOR_SEEDS = (1, 2)


def measure_fractions(wave):
    """The NROY fraction with the discrepancy's sd multiplied, or else the error's."""
    ((name, target),) = wave.targets.items()
    key = "discrepancy" if target.discrepancy else "error"
    targets = (target.replace(**{key: getattr(target, key).replace(times=one)}) for one in MULTIPLES)
    return np.array([wave.revise({name: scaled}).nroy_fraction for scaled in targets])


def compute_worst_ratio(fractions):
    """The least ratio of a fraction to the largest at any smaller tolerance."""
    largest = np.maximum.accumulate(fractions)
    return float(np.min(fractions[largest > 0] / largest[largest > 0]))


def compute_real_row(name):
    with tempfile.TemporaryDirectory() as directory:
        fractions = measure_fractions(ensembles.matched(name, directory))
    return name, compute_worst_ratio(fractions), *(f"{100 * fraction:.3g}" for fraction in fractions)


def compute_simulator_row(name):
    return name, *(
        compute_worst_ratio(measure_fractions(truth.first_wave(name, seed)[0])) for seed in SIMULATOR_SEEDS
    )


def main():
    logging.disable(logging.WARNING)
    table(["NROY %", "worst ratio", *MULTIPLES], map(compute_real_row, ("greenland", "jetscape")))
    table(["worst ratio", *(f"seed {seed}" for seed in SIMULATOR_SEEDS)], map(compute_simulator_row, FIELDS))


if __name__ == "__main__":
    main()
