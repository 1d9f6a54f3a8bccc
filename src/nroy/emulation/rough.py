"""A kernel in single precision, and the errors that it brings."""

from typing import Any, NamedTuple

import numpy as np

from nroy.arrays import DeviceArray, Floats
from nroy.devices import in_place
from nroy.emulation.conditioned import Conditioned
from nroy.emulation.kernels import KERNELS
from nroy.emulation.process import Process

# Subnormal numbers slow a processor a hundredfold, and an offset keeps tiny correlations from being such.
_LEAST_OFFSET = 1e-4
_EPSILON = float(np.finfo(np.float32).eps)
_TERMS_FOR_AN_EPSILON = 15
# The worst regressor is a logarithm at the foot of its range.
_ERROR_IN_REGRESSOR = 30 * _EPSILON


class Errors(NamedTuple):
    """About the largest that rounding brings to a prediction."""

    in_mean: float = 0.0
    in_share: float = 0.0
    """Next to a run, and then in second order."""
    through_trend: float = 0.0
    """In the share too, for each unit of its square root. Far from the runs it can exceed the other."""


class Rough:
    """Correlations less the usual one. Long lengths put all near 1, and sums of those would lose digits."""

    def __init__(self, process: Process, xp: Any) -> None:
        self._kernel, self._xp = KERNELS[process.model.kernel], xp
        weights = process.model.inverse_lengths**2
        usual = np.mean((process.inputs - 0.5) ** 2 + 1 / 12, axis=0, keepdims=True) @ weights
        self.offset = max(self._kernel.value(self._kernel.stretch * usual, np).item(), _LEAST_OFFSET)
        # A distance is a difference of terms that grow with the weights. Equal ones all round the same way.
        self._error = _EPSILON * float(1 + weights.sum()) * max(1, len(weights) / _TERMS_FOR_AN_EPSILON)

    def __call__(self, s: DeviceArray) -> DeviceArray:
        # Rounding can take a distance below 0.
        s = in_place(self._xp.abs, s) if self._kernel.stretch > 0 else s
        correlations = self._kernel.value(s, self._xp)
        correlations -= self.offset
        return correlations

    def errors(self, fit: Conditioned) -> Errors:
        def through(by_run: Floats, by_regressor: Floats) -> float:
            # Where inputs share a value, their regressors all err the same way.
            in_regressors = _ERROR_IN_REGRESSOR * np.abs(by_regressor).sum(axis=0)
            return float(self._error * np.linalg.norm(by_run) + np.linalg.norm(in_regressors))

        in_whitened = self._error * float(np.linalg.norm(fit.whitener))
        in_trend = through(fit.trend_weights, fit.trend_whitener)
        in_share = 2 * self._error + max(in_whitened, in_trend) ** 2
        return Errors(through(fit.weights, fit.coefficients), in_share, 2 * in_trend)
