"""Which directions to emulate."""

from collections.abc import Sequence

import numpy as np

from nroy.arrays import Floats
from nroy.basis.coordinates import Coordinates, span
from nroy.basis.rotation import residual_axes, rotated_vectors

# A direction that varies by less than this many error variances can barely tell two points apart.
LEAST_VARIANCE = 0.25
LEAST_EXPLAINED = 0.99


def principal_basis(coordinates: Coordinates, fewest: int, most: int, least_variance: float) -> Floats:
    """The patterns, then the principal axes of what they leave."""
    return _completed(coordinates, span(coordinates.patterns), fewest, most, least_variance)


def rotated_basis(
    coordinates: Coordinates,
    fewest: int,
    most: int,
    threshold: float,
    shares: Sequence[float],
    counted: Floats,
) -> Floats:
    """The patterns, then vectors turned towards the observation, then the principal axes of the rest.

    The shares are of the variance of the `counted` runs. Should they not bring the reconstruction error
    under the threshold, a last vector takes all that remains of the observation.
    """
    start, room = span(coordinates.patterns), max(threshold - coordinates.outside, 0)
    # Noise puts about 1 on each axis, and chasing that would only hand it to the emulators.
    noise = min(room / 2, max(coordinates.rank - most, 0))
    free = max(most - start.shape[1], 0)
    basis = rotated_vectors(counted, coordinates.observed, noise, shares[: max(free - 1, 0)], start)
    completed = _completed(coordinates, basis, fewest, most, LEAST_VARIANCE)
    if not free or coordinates.reconstruction_error(completed) - coordinates.outside <= room / 2 + 1e-9:
        return completed
    return rotated_vectors(coordinates.runs, coordinates.observed, 0, [0], completed[:, : most - 1])


def _completed(
    coordinates: Coordinates, start: Floats, fewest: int, most: int, least_variance: float
) -> Floats:
    axes, squares = residual_axes(coordinates.runs, start)
    total = np.sum(coordinates.runs**2)
    remaining = np.cumsum(squares[::-1])[::-1]
    large = squares > least_variance * (len(coordinates.runs) - 1)
    wanted = start.shape[1] + int(np.sum(large | (remaining > (1 - LEAST_EXPLAINED) * total)))
    count = min(max(wanted, fewest), most) - start.shape[1]
    return np.hstack([start, axes[:, squares > 1e-22 * total][:, : max(count, 0)]])
