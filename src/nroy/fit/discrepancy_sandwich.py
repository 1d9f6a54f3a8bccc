"""From a fitted discrepancy to the covariance that matching uses.

Generalised least squares under a fitted correlation trusts that model in every detail, and real residuals
drive it to parameters that fit badly. So matching uses ordinary least squares, with a variance that gives the
parameters the spread that they have under the fitted model (a sandwich variance).

The part of a discrepancy that imitates the parameters leaves no residual, so no likelihood can measure it. It
is taken to be in proportion to what can be seen. `benchmarks.structural_error` set the constants.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from nroy.arrays import Floats, Indices
from nroy.covariance import Terms, factor
from nroy.fit.caution import RISK

# Each parameter direction hides this multiple of the sum of squares in one mode of the visible error: more if
# that is smooth, which shows it to be systematic. The multiple halves at this many modes, as in random error.
_HIDDEN_IF_ROUGH, _HIDDEN_IF_SMOOTH, _MODES_AT_HALF = 6.0, 16.0, 16.0
# Where cells have no positions, error that follows the signal is taken to have this many modes.
_UNLOCATED_MODE_COUNT = 9
# To first order, t's 97.5% point squared exceeds the normal one's by this over the degrees of freedom.
_INTERVAL_EXCESS = 2.42
# The same for NROY, beyond what the intervals allow.
_TAIL_EXCESS = 6.0
# NROY allows for a bias of this many sds of the noise, up to this multiple of its variance in any direction.
_MASKED_SDS, _MAX_MASKED_RATIO = 3.0, 100.0
_MAX_SAMPLE_SIZE = 2000


class Sandwich(NamedTuple):
    effective_scale: float
    """The multiple of the discrepancy's shape, as independent cells."""
    largest_scale: float
    """The one that would cover the least certain parameter direction too."""
    excess_changes: Floats
    """Parameter changes in prior sds. Their effects, with standard normal weights, cover what it leaves."""
    tail_multiple: float
    """The multiple of the whole covariance that NROY allows for."""


@dataclass(frozen=True, eq=False)
class FittedErrors:
    """Each array runs over all the observed cells."""

    error: Terms
    discrepancy: Terms
    read_ensemble_patterns: Callable[[Indices], Floats]
    shape_variances: Floats
    unlocated_variances: Floats
    """The part of the discrepancy that is independent only because the cells' positions are unknown."""
    residuals: Floats
    effects: Floats
    """For each parameter, the change that one prior sd makes."""

    def compute_sandwich(self, scale: float) -> Sandwich:
        """The cells' weights come from error plus `scale` times the shape."""
        metric = factor(self.error + Terms(scale * self.shape_variances))
        solved = metric.solve(self.effects)
        sizes, axes = np.linalg.eigh(solved @ self.effects.T)
        sizes, cell_count = np.maximum(sizes, 1e-300), len(self.residuals)
        # Each row estimates one direction, in units in which the metric is the identity.
        estimators = axes.T @ solved / np.sqrt(sizes)[:, None]
        residual_squares = float(np.sum(self.residuals**2 / metric.diagonal))
        # A direction that changes the whole field by less than one cell's residual can absorb nothing.
        activities = sizes / (sizes + residual_squares / cell_count) + 1e-300
        active_count = max(float(activities.sum()), 1)

        structure, visible_squares, mode_count = self._sum_structure(estimators, activities, metric.diagonal)
        independent = estimators * self.discrepancy.independent @ estimators.T
        is_smooth = any(part.correlation.kernel != "exponential" for part in self.discrepancy.correlated)
        hidden = (_HIDDEN_IF_SMOOTH if is_smooth else _HIDDEN_IF_ROUGH) * _compute_mode_squares(
            min(visible_squares, residual_squares), mode_count
        )
        unlocated_squares = min(float(np.sum(self.unlocated_variances / metric.diagonal)), residual_squares)
        hidden += _HIDDEN_IF_ROUGH * _compute_mode_squares(unlocated_squares, _UNLOCATED_MODE_COUNT)
        covariance = structure * (1 + _INTERVAL_EXCESS / mode_count) + hidden * np.eye(len(sizes))
        covariance += independent * (1 + _INTERVAL_EXCESS / max(cell_count - active_count - 2, 0.5))

        per_scale = estimators * self.shape_variances @ estimators.T
        scales = covariance.diagonal() / (per_scale.diagonal() + 1e-300)
        effective_scale = 1 / float(np.average(1 / (scales + 1e-300), weights=activities))
        shrinkage = np.sqrt(activities)
        excesses, directions = np.linalg.eigh(
            (covariance - effective_scale * per_scale) * np.outer(shrinkage, shrinkage)
        )
        excess_changes = (directions * np.sqrt(np.maximum(excesses, 0))).T / np.sqrt(sizes) @ axes.T

        noise = estimators**2 @ self.error.independent + independent.diagonal()
        total = covariance.diagonal() + np.maximum(1 - scale * per_scale.diagonal(), 0)
        masked_ratio = min(
            _MAX_MASKED_RATIO, _MASKED_SDS**2 * cell_count / special.chdtri(active_count, RISK)
        )
        tail = masked_ratio * noise + _TAIL_EXCESS / mode_count * (structure.diagonal() + hidden)
        tail_multiple = 1 + float(np.average(tail / (total + 1e-300), weights=activities))
        return Sandwich(
            effective_scale,
            max(float(np.max(scales * activities)), effective_scale),
            excess_changes,
            tail_multiple,
        )

    def _sum_structure(
        self, estimators: Floats, activities: Floats, variances: Floats
    ) -> tuple[Floats, float, float]:
        """The correlated discrepancy's covariance along the estimators, and what is visible beside them.

        That is its expected sum of squares, and the number of equal modes that would be as variable.
        """
        (cells, counts), sds = self._sample, np.sqrt(variances[self._sample[0]])
        pairs = np.outer(counts, counts)
        np.fill_diagonal(pairs, counts)
        matrix, rows = self._sampled_structure, estimators[:, cells]
        values, vectors = np.linalg.eigh(rows @ (matrix * pairs) @ rows.T)
        directions = np.linalg.qr((rows * sds * np.sqrt(counts)).T[:, ::-1])[0][:, ::-1] * np.sqrt(activities)
        projector = directions / np.sqrt(counts)[:, None]
        remainder = matrix / np.outer(sds, sds)
        remainder -= projector @ (projector.T * counts @ remainder)
        remainder -= (remainder * counts @ projector) @ projector.T
        squares = float(counts @ remainder.diagonal())
        mode_count = max(squares**2 / (float(np.sum(remainder**2 * pairs)) + 1e-300), 1)
        return vectors * np.maximum(values, 0) @ vectors.T, max(squares, 0), mode_count

    @cached_property
    def _sample(self) -> tuple[Indices, Floats]:
        """Cells, favouring those that the parameters change, and the number of cells that each stands for."""
        densities = np.sum(self.effects**2, axis=0)
        densities += densities.mean() or 1.0
        probabilities = np.minimum(_MAX_SAMPLE_SIZE * densities / densities.sum(), 1)
        if len(densities) <= _MAX_SAMPLE_SIZE:
            probabilities[:] = 1
        cells = np.flatnonzero(np.random.default_rng(0).random(len(densities)) < probabilities)
        return cells, 1 / probabilities[cells]

    @cached_property
    def _sampled_structure(self) -> Floats:
        cells = self._sample[0]
        patterns = self.read_ensemble_patterns(cells)
        return (
            Terms(np.zeros(len(self.residuals)), self.discrepancy.correlated).dense(cells)
            + patterns.T @ patterns
        )


def _compute_mode_squares(visible_squares: float, mode_count: float) -> float:
    """The sum of squares in one mode, discounted where there are many."""
    return visible_squares / mode_count / (1 + (mode_count / _MODES_AT_HALF) ** 6)
