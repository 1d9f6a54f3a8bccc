"""Space-filling points on the unit cube."""

from collections.abc import Callable

import numpy as np
lazy from scipy.stats import qmc

from nroy.arrays import Floats, Mask
from nroy.errors import InputError

_MOST_OPTIMISED = 500
_MOST_TRIED = 2**24


def latin_hypercube(count: int, dimensions: int, rng: np.random.Generator) -> Floats:
    """One point in each of `count` equal slices of every axis, with low discrepancy."""
    if count <= _MOST_OPTIMISED:
        return qmc.LatinHypercube(dimensions, optimization="random-cd", rng=rng).random(count)
    # Swapping is slow for many points, and the ranks of a Sobol' sequence are then as even.
    sobol = qmc.Sobol(dimensions, rng=rng).random_base2((count - 1).bit_length())[:count]
    return (sobol.argsort(axis=0).argsort(axis=0) + rng.random(sobol.shape)) / count


def allowed_points(
    count: int, dimensions: int, allows: Callable[[Floats], Mask], rng: np.random.Generator
) -> Floats:
    """The first points of a Sobol' sequence that meet the constraints: even over what they allow."""
    sobol = qmc.Sobol(dimensions, rng=rng)
    kept, found = [], 0
    while found < count:
        if sobol.num_generated >= _MOST_TRIED:
            raise InputError(
                f"only {found:,} of {_MOST_TRIED:,} points meet the constraints, and {count:,} are needed. "
                "Check that they can all hold, or narrow the ranges. An equality leaves no volume."
            )
        points = sobol.random(2**14)
        kept.append(points[allows(points)])
        found += len(kept[-1])
    return np.concatenate(kept)[:count]
