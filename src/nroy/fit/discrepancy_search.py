"""The posterior mode of a discrepancy's hyperparameters, under one table of lengths."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special
lazy from scipy import optimize

from nroy.arrays import Floats
from nroy.fit.discrepancy_likelihood import BlockLikelihood, Hyperparameters, RandomEffects
from nroy.settings.covariance import Kernel

_PROFILE_COUNT = 3
_ENSEMBLE_INDEX = 2 * _PROFILE_COUNT
# The search is over logs of variances relative to the residual's, and of lengths relative to the extents.
_VARIANCE_BOUNDS, _ENSEMBLE_BOUNDS, _LENGTH_BOUNDS = (-14.0, 8.0), (-25.0, 10.0), (-14.0, 3.0)
_START_LOG_LENGTHS, _START_LOG_NUGGETS = (-5.0, -3.0, -1.5), (-2.0, -6.0)
# A variance this small counts as none.
_LOG_ZERO = -30.0
# A length near the grid's own size cannot be told from a longer one, so it needs evidence.
_LENGTH_PENALTY = 3.0
# The prior density of the ensemble term's variance over the residual's, r, falls as (1 + r) ** -2.
_ENSEMBLE_PENALTY = 4.0
_COST_TOLERANCE, _CONVERGENCE_WINDOW, _MAX_ITERATIONS = 0.1, 3, 60


class Estimate(NamedTuple):
    kernel: Kernel
    values: Hyperparameters
    cost: float = np.inf
    """Minus twice the log posterior density."""


@dataclass(frozen=True, eq=False)
class Search:
    likelihood: BlockLikelihood
    effects: RandomEffects
    extents: Floats
    """The size of the grid along each fitted length."""
    residual_variance: float
    """The mean square of the residual, in units of the discrepancy's shape."""
    ensemble_variance: float
    """The ensemble term's mean variance at a weight of 1, in the same units."""

    def list_starts(self, kernel: Kernel) -> list[Estimate]:
        return [
            Estimate(kernel, self._unpack(self._expand_logs(-1.5, log_nugget, -3, log_length)))
            for log_length in _START_LOG_LENGTHS
            for log_nugget in _START_LOG_NUGGETS
        ]

    def minimise_cost(self, starts: Sequence[Estimate]) -> Estimate:
        """From the best of the starts, which share a kernel."""
        bounds = self._expand_logs(_VARIANCE_BOUNDS, _VARIANCE_BOUNDS, _ENSEMBLE_BOUNDS, _LENGTH_BOUNDS)
        vectors = (self._pack(start.values).clip(*bounds.T) for start in starts)
        kernel = starts[0].kernel
        return self._descend(
            kernel, min(vectors, key=lambda vector: self._evaluate(kernel, vector).cost), bounds
        )

    def fit_independent_cells(self, kernel: Kernel) -> Estimate:
        zero, length = (_LOG_ZERO,) * 2, (_START_LOG_LENGTHS[0],) * 2
        bounds = self._expand_logs(zero, _VARIANCE_BOUNDS, zero, length)
        return self._descend(kernel, np.full(len(bounds), _START_LOG_NUGGETS[0]).clip(*bounds.T), bounds)

    def evaluate_no_discrepancy(self, kernel: Kernel) -> Estimate:
        return self._evaluate(kernel, self._expand_logs(*[_LOG_ZERO] * 3, _START_LOG_LENGTHS[0]))

    def _evaluate(self, kernel: Kernel, vector: Floats) -> Estimate:
        values = self._unpack(vector)
        deviance = self.likelihood.compute_deviance(kernel, values, self.effects)[0]
        return Estimate(kernel, values, deviance + _compute_penalty(vector)[0])

    def _descend(self, kernel: Kernel, start: Floats, bounds: Floats) -> Estimate:
        def compute_cost(vector: Floats) -> tuple[float, Floats]:
            deviance, compute_gradient = self.likelihood.compute_deviance(
                kernel, self._unpack(vector), self.effects
            )
            penalty, penalty_gradient = _compute_penalty(vector)
            return deviance + penalty, _flatten(compute_gradient()) + penalty_gradient

        # Within bounds, the first step of L-BFGS-B is the gradient itself, so that is scaled to 1.
        first_cost, gradient = compute_cost(start)
        scale, costs = max(float(np.abs(gradient).max()), 1e-3), [first_cost]

        def stop_if_converged(intermediate_result: optimize.OptimizeResult) -> None:
            costs.append(scale * intermediate_result.fun)
            if (
                len(costs) > _CONVERGENCE_WINDOW
                and costs[-1 - _CONVERGENCE_WINDOW] - costs[-1] < _COST_TOLERANCE
            ):
                raise StopIteration

        result = optimize.minimize(
            lambda vector: tuple(part / scale for part in compute_cost(vector)),
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            callback=stop_if_converged,
            options={"ftol": 0, "gtol": 0, "maxiter": _MAX_ITERATIONS},
        )
        return Estimate(kernel, self._unpack(result.x), scale * result.fun)

    def _expand_logs(self, *logs: float | tuple[float, float]) -> Floats:
        """From a value or bounds for each of: correlated variances, independent ones, ensemble, lengths."""
        return np.repeat(
            np.array(logs, float), [_PROFILE_COUNT, _PROFILE_COUNT, 1, len(self.extents)], axis=0
        )

    @property
    def _units(self) -> Floats:
        variances = np.full(_ENSEMBLE_INDEX, self.residual_variance)
        return _flatten(
            Hyperparameters(variances, self.residual_variance / self.ensemble_variance, self.extents)
        )

    def _unpack(self, vector: Floats) -> Hyperparameters:
        values = self._units * np.exp(vector)
        variances, lengths = values[:_ENSEMBLE_INDEX].reshape(2, -1), values[_ENSEMBLE_INDEX + 1 :]
        return Hyperparameters(variances, float(values[_ENSEMBLE_INDEX]), lengths)

    def _pack(self, values: Hyperparameters) -> Floats:
        return np.log(_flatten(values) / self._units)


def _flatten(values: Hyperparameters) -> Floats:
    return np.concatenate([values.variances.ravel(), [values.ensemble_weight], values.lengths])


def _compute_penalty(vector: Floats) -> tuple[float, Floats]:
    """Minus twice the log prior density, and its gradient."""
    log_ratio, excess = vector[_ENSEMBLE_INDEX], np.maximum(vector[_ENSEMBLE_INDEX + 1 :] + 1, 0)
    penalty = _ENSEMBLE_PENALTY * np.logaddexp(0, log_ratio) + _LENGTH_PENALTY * excess @ excess
    by_ratio = _ENSEMBLE_PENALTY * special.expit(log_ratio)
    return float(penalty), np.concatenate(
        [np.zeros(_ENSEMBLE_INDEX), [by_ratio], 2 * _LENGTH_PENALTY * excess]
    )
