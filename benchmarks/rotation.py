"""The exact rotation beside simulated annealing on the same objective."""

import numpy as np
from scipy.optimize import dual_annealing

import nroy
from benchmarks.timing import seconds, table
from nroy.basis.coordinates import Coordinates
from nroy.basis.rotation import SHARES, best_direction

RUNS, CELLS = 62, 2368


def ensemble(seed):
    """Runs with a falling spectrum, and an observation that leans on their minor patterns."""
    rng = np.random.default_rng(seed)
    patterns = rng.normal(size=(RUNS, CELLS))
    runs = rng.normal(size=(RUNS, RUNS)) * np.arange(1, RUNS + 1) ** -1.2 @ patterns
    return runs, rng.normal(0.3 * rng.normal(size=RUNS) @ patterns)


def row(seed):
    runs, observed = ensemble(seed)
    found = Coordinates.of(runs, observed, CELLS)
    squares = np.sum(found.runs**2, axis=0)
    needed = SHARES[0] * squares.sum()

    def error(vector):
        unit = vector / np.linalg.norm(vector)
        return found.reconstruction_error(unit[:, None]) + 1e7 * max(1 - squares @ unit**2 / needed - 1e-9, 0)

    own, annealed = seconds(lambda: nroy.rotate(runs, observed), 20), []
    theirs = seconds(lambda: annealed.append(dual_annealing(error, [(-1, 1)] * found.rank, rng=seed).fun), 1)
    exact = error(best_direction(squares, found.observed, needed))
    return seed, 1000 * own, 1000 * theirs, exact, float(annealed[0])


def main():
    header = [
        "seed",
        "nroy, whole basis, ms",
        "dual_annealing, one vector, ms",
        "nroy's error",
        "annealed error",
    ]
    table(header, map(row, (1, 2, 3)))


if __name__ == "__main__":
    main()
