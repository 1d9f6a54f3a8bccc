"""Sobol' indices of fields that are sums of patterns, at a cost that the number of cells hardly touches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
lazy from scipy.stats import qmc

from nroy.arrays import Floats

_BLOCK = 2048


@dataclass(frozen=True)
class Variances:
    """By cell: the whole variance, and by input its first-order and total parts."""

    whole: Floats
    first_order: Floats
    total: Floats


def sobol_variances(
    coefficients: Callable[[Floats], Floats],
    patterns: Floats | None,
    dimensions: int,
    count: int,
    rng: np.random.Generator,
) -> Variances:
    """For the field `coefficients(points) @ patterns`, or the coefficients themselves if there are none.

    The estimators are those of Saltelli et al. (2010). SciPy has them too, but not the covariances between
    coefficients that a map needs. `count` is a power of 2.
    """

    def product(left: Floats, right: Floats) -> Floats:
        return (left * right).sum(axis=0) if patterns is None else left.T @ right

    def by_cell(sums: Floats) -> Floats:
        return (sums if patterns is None else (sums @ patterns * patterns).sum(axis=0)) / count

    points, size = qmc.Sobol(2 * dimensions, rng=rng), min(count, _BLOCK)
    centre, whole, parts = None, np.zeros(()), np.zeros(())
    for _ in range(count // size):
        pairs: Floats = points.random(size)
        base, other = pairs[:, :dimensions], pairs[:, dimensions:]
        at_base, at_other = coefficients(base), coefficients(other)
        # The first block's mean is near enough. Taken this way, what never varies is left at exactly zero.
        centre = at_base[0] + (at_base - at_base[0]).mean(axis=0) if centre is None else centre
        both = np.vstack([at_base, at_other]) - centre
        whole = whole + product(both, both) / 2
        mixed = (np.where(np.arange(dimensions) == axis, other, base) for axis in range(dimensions))
        changes = (coefficients(one) - at_base for one in mixed)
        parts = parts + [(product(both[size:], change), product(change, change) / 2) for change in changes]
    first_order, total = (np.array([by_cell(sums) for sums in kind]) for kind in parts.swapaxes(0, 1))
    return Variances(by_cell(whole), first_order, total)
