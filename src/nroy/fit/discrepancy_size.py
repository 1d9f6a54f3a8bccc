"""A discrepancy's size, from the part of the observation that no combination of the runs reaches."""

from functools import cache

import numpy as np
from scipy import special
lazy from scipy import optimize

from nroy.basis.coordinates import Coordinates
from nroy.covariance import Singular, Terms, factor
from nroy.covariance.factored import Read
from nroy.errors import InputError

LEVEL = 0.68
_ATTEMPTS = 9


def discrepancy_scale(reconstruction_error: float, cells: int, level: float = LEVEL) -> float:
    """The multiple of W that brings a reconstruction error to the chi-squared quantile at `level`.

    This is equation 6.7 of Salter (2017). The error is the one under W, not divided by the number of cells.
    """
    if not (0 <= reconstruction_error < np.inf and cells >= 1 and 0 < level < 1):
        raise InputError(
            "discrepancy_scale needs a reconstruction error of 0 or more, at least one cell, and a level "
            f"between 0 and 1, not {reconstruction_error}, {cells} and {level}."
        )
    return float(reconstruction_error / special.chdtri(cells, 1 - level))


def coordinates(read: Read, terms: Terms) -> Coordinates:
    """`read` gives the runs and, last, the observation."""
    rows = factor(terms).embed(read)
    return Coordinates.of(rows[:-1], rows[-1], len(terms))


def check_fittable(read: Read, error: Terms, shape: Terms, may_span: bool, what: str) -> Coordinates:
    """The coordinates under the shape's variances alone, provided that they leave something to fit to."""
    variances = shape.diagonal
    if not variances.any():
        raise InputError(f"{what} is 0 in every cell, so it has no size to fit.")
    plain = coordinates(read, Terms(np.where(variances > 0, variances, variances.max())))
    if plain.rank >= plain.cells:
        if may_span:
            return plain
        raise InputError(
            f"{what} cannot be fitted: the runs span all {plain.cells:,} cells, so they can reproduce "
            "anything, and nothing is left to judge its size by. State its sd."
        )
    if not error.diagonal.any() and plain.outside <= 1e-20 * np.sum(plain.runs**2):
        raise InputError(
            f"{what} cannot be fitted: the runs reproduce the observation exactly. State its sd, or the "
            "error's."
        )
    return plain


def fit_scale(read: Read, error: Terms, shape: Terms, wanted: float, guess: float, what: str) -> float:
    """The s at which the best reconstruction error under error + s shape is as wanted, or 0 if it is less."""
    close_enough = 1e-9 if (error + shape).is_diagonal else 1e-4

    @cache
    def excess(scale: float) -> float:
        # The reciprocal of the error is close to linear in the scale, which suits the root finder.
        try:
            share = wanted / max(coordinates(read, error + shape.times(np.sqrt(scale))).outside, 1e-300)
        except Singular:
            return -1.0
        return 0.0 if abs(share - 1) < close_enough else share - 1

    if excess(0.0) >= 0:
        return 0.0
    low, high = 0.0, guess
    for attempt in range(_ATTEMPTS):
        if excess(high) >= 0:
            return float(optimize.brentq(excess, low, high, xtol=1e-300, rtol=1e-9))
        low, high = high, high * min(max(1 + excess(high), 0.1) ** -(2**attempt), 100)
    raise InputError(
        f"{what} cannot be fitted: no multiple of this shape covers what the runs miss. "
        "Give it variance in every cell, or a rougher correlation."
    )
