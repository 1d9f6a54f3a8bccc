"""Sobol' indices of the Ishigami function beside their closed forms: `python -m benchmarks.sensitivity`."""

import numpy as np

import nroy
from benchmarks.timing import table

A, B = 7, 0.1
_FIRST, _SECOND, _BETWEEN = (1 + B * np.pi**4 / 5) ** 2 / 2, A**2 / 8, 8 * B**2 * np.pi**8 / 225
FIRST_ORDER = np.array([_FIRST, _SECOND, 0]) / (_FIRST + _SECOND + _BETWEEN)
TOTAL = np.array([_FIRST + _BETWEEN, _SECOND, _BETWEEN]) / (_FIRST + _SECOND + _BETWEEN)


def ishigami_indices(runs, seed):
    space = nroy.Space(dict.fromkeys(["x1", "x2", "x3"], (-np.pi, np.pi)))
    design = space.design(runs, seed)
    x1, x2, x3 = design.to_numpy().T
    y = np.sin(x1) * (1 + B * x3**4) + A * np.sin(x2) ** 2
    return nroy.match(space, design, {"y": y}, {"y": nroy.Target()}, seed=seed).sensitivity()


def row(runs, seeds=5):
    found = [ishigami_indices(runs, seed) for seed in range(seeds)]
    exact = {"first_order": FIRST_ORDER, "total": TOTAL}
    return [runs, *(max(float(abs(one[kind] - exact[kind]).max()) for one in found) for kind in exact)]


def main():
    table(["runs", "largest error, first order", "largest error, total"], map(row, (50, 100, 200)))


if __name__ == "__main__":
    main()
