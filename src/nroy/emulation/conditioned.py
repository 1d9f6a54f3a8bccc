"""A model conditioned on the runs: its predictions, and its closed-form cross-validation."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from nroy.arrays import Floats, Indices
from nroy.emulation.kernels import KERNELS, lift
from nroy.emulation.likelihood import Model, factorise, pair_distances
from nroy.emulation.trend import regressors
from nroy.lapack import inverse_of_factor


def whitener_of(inputs: Floats, model: Model) -> Floats:
    """The upper triangular matrix whose columns combine the runs into independent values."""
    kernel = KERNELS[model.kernel]
    s = pair_distances(inputs, model.inverse_lengths) * kernel.stretch
    return inverse_of_factor(factorise(kernel.value(s, np), model.nugget)).T


@dataclass(frozen=True)
class Conditioned:
    """With k a point's correlations with the runs and h its regressors:

    mean = k weights + h coefficients
    variance / scale = 1 + nugget - |k whitener|² + |h trend_whitener - k trend_weights|²

    The variance goes through the Cholesky factor: round-off in the inverse matrix can collapse it.
    """

    weights: Floats
    coefficients: Floats
    whitener: Floats
    trend_whitener: Floats
    trend_weights: Floats
    scale: Floats

    @classmethod
    def on(cls, inputs: Floats, values: Floats, model: Model) -> Self:
        whitener = whitener_of(inputs, model)
        axes, triangle = np.linalg.qr(whitener.T @ regressors(lift(inputs), model.terms))
        trend_whitener = solve_triangular(triangle, np.eye(len(triangle)))
        white = whitener.T @ values
        along = axes.T @ white
        residual = white - axes @ along
        scale = np.sum(residual**2, axis=0) / max(len(inputs) - len(triangle), 1)
        return cls(
            whitener @ residual, trend_whitener @ along, whitener, trend_whitener, whitener @ axes, scale
        )

    def left_out(self, groups: Indices) -> tuple[Floats, Floats]:
        """Each run's error when its group is left out, and that error's variance over the scale."""
        precision = np.sum(self.whitener**2, axis=1) - np.sum(self.trend_weights**2, axis=1)
        variances = 1 / np.maximum(precision, 1e-12)
        errors = (self.weights.T * variances).T
        for group in np.flatnonzero(np.bincount(groups) > 1):
            rows = np.flatnonzero(groups == group)
            whitener, trend = self.whitener[rows], self.trend_weights[rows]
            spread, axes = np.linalg.eigh(whitener @ whitener.T - trend @ trend.T)
            covariance = axes / np.maximum(spread, 1e-12) @ axes.T
            errors[rows], variances[rows] = covariance @ self.weights[rows], covariance.diagonal()
        return errors, variances
