"""Finding the few cells of an observation that disagree with their neighbours as no others do."""

import numpy as np
from scipy.spatial import KDTree

from nroy.arrays import Floats, Indices

# The nearest cells give the expected residual, and twice as many give the size of deviations from it.
_NEIGHBOUR_COUNT = 6
_SDS_PER_MEDIAN_DEVIATION = 1.4826
# A normal deviate exceeds this once in 1.7 million cells.
_MIN_SCORE = 5.0
# Outliers must exceed this multiple of every score but the largest 0.4% (or 4), so a heavy tail has none.
_MIN_GAP, _MAX_FRACTION, _MIN_ALLOWED_COUNT = 2.5, 0.004, 4


def find_outliers(residuals: Floats, known_variances: Floats, coordinates: Floats) -> Indices:
    """The indices of the outliers, the worst first. `known_variances` are those of error and emulator."""
    if len(residuals) <= 2 * _NEIGHBOUR_COUNT:
        return np.arange(0)
    neighbours = KDTree(coordinates).query(coordinates, 1 + 2 * _NEIGHBOUR_COUNT)[1]
    deviations = np.abs(residuals - np.median(residuals[neighbours[:, 1 : 1 + _NEIGHBOUR_COUNT]], axis=1))
    typical = np.maximum(np.median(deviations[neighbours], axis=1), np.median(deviations))
    variances = np.maximum((_SDS_PER_MEDIAN_DEVIATION * typical) ** 2, known_variances)
    scores = np.minimum(deviations, np.abs(residuals)) / np.sqrt(variances + 1e-300)
    order = np.argsort(-scores, kind="stable")
    reference = scores[order[max(_MIN_ALLOWED_COUNT, int(_MAX_FRACTION * len(scores)))]]
    return order[scores[order] > max(_MIN_SCORE, _MIN_GAP * reference)]
