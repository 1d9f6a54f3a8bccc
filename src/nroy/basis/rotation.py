"""The optimal rotation of Salter (2017, 5.4), solved exactly instead of by simulated annealing."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.optimize import brentq

from nroy.arrays import Floats

SHARES = (0.4, 0.1, 0.1)


def best_direction(variances: Floats, observed: Floats, needed: float) -> Floats:
    """The unit u that maximises (u · observed)² subject to sum(variances * u²) >= needed.

    The variances descend. A need beyond the largest is lowered to it.
    """
    first = np.eye(1, len(variances))[0]
    if not observed.any() or variances[0] <= 0:
        return first
    gaps = 1 - variances / variances[0]
    allowed_gap = max(1 - needed / variances[0], 0.0)
    leading = gaps < 1e-12

    def direction(shift: float) -> Floats:
        vector = observed / (np.where(leading, 0, gaps) + shift)
        return vector / np.linalg.norm(vector)

    def excess(log_shift: float) -> float:
        return float(gaps @ direction(np.exp(log_shift)) ** 2 - allowed_gap)

    if excess(40.0) <= 0:
        return observed / np.linalg.norm(observed)
    if excess(-60.0) < 0:
        return direction(np.exp(brentq(excess, -60.0, 40.0, xtol=1e-13)))
    limit = direction(np.exp(-60.0))
    if np.sum(limit[leading] ** 2) > 0.5:
        return limit
    # The observation has nothing along the first axis, which then only makes up the variance.
    weight = allowed_gap / (gaps @ limit**2)
    vector = np.sqrt(weight) * limit + np.sqrt(1 - weight) * first
    return vector / np.linalg.norm(vector)


def residual_axes(runs: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """The principal axes of what the basis leaves of the centred runs, and their sums of squares."""
    rest = np.linalg.qr(basis, mode="complete")[0][:, basis.shape[1] :]
    _, lengths, axes = np.linalg.svd(runs @ rest, full_matrices=len(runs) < rest.shape[1])
    return rest @ axes.T, np.pad(lengths**2, (0, len(axes) - len(lengths)))


def rotated_vectors(
    runs: Floats, observed: Floats, allowed: float, shares: Sequence[float], start: Floats
) -> Floats:
    """Add a vector for each share to `start`, until at most `allowed` of |observed|² is left out."""
    basis, total = start, float(np.sum(runs**2))
    for share in shares:
        if basis.shape[1] == len(basis) or observed @ observed - np.sum((observed @ basis) ** 2) <= allowed:
            break
        axes, squares = residual_axes(runs, basis)
        basis = np.column_stack(
            [basis, axes @ best_direction(squares, np.dot(observed, axes), share * total)]
        )
    return basis
