"""Predictions in the user's units, where the emulators work on transformed values."""

import numpy as np

from nroy.arrays import Floats
from nroy.fit.output import OutputFit
from nroy.labels import transforms
from nroy.settings.selection import Selection

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(24)


def raw_moments(mean: Floats, variance: Floats, selection: Selection) -> tuple[Floats, Floats]:
    """The mean and variance after undoing the transform, by Gauss-Hermite quadrature."""
    if selection.transform == "none":
        return mean, variance
    median, sd = transforms.invert(mean, selection), np.sqrt(variance)
    first, second = np.zeros((2, *mean.shape))
    for node, weight in zip(_NODES, _WEIGHTS / _WEIGHTS.sum(), strict=True):
        offset = transforms.invert(mean + node * sd, selection) - median
        first += weight * offset
        second += weight * offset**2
    return median + first, np.maximum(second - first**2, 0)


def raw_draws(fit: OutputFit, inputs: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draws by points by cells."""
    fields = fit.surrogate.draws(np.tile(inputs, (count, 1)), rng)
    return transforms.invert(fields, fit.target).reshape(count, len(inputs), len(fit.ensemble.cells))
