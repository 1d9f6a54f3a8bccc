"""A quick emulator of whole runs, which finds the best fit before there is a covariance for a basis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
lazy from scipy.optimize import least_squares

from nroy.arrays import Floats, Mask
from nroy.emulation.conditioned import Conditioned
from nroy.emulation.kernels import KERNELS, distance_matrix, lift
from nroy.emulation.likelihood import Model
from nroy.emulation.selection import fit_shared_model, replicate_groups
from nroy.space import Space

PRIOR_SD = 12**-0.5
"""That of a uniform parameter on the unit interval."""

_COLUMNS_FOR_LENGTHS = 8
_CANDIDATE_COUNT, _START_COUNT = 2000, 3
_DIFFERENCE_STEP = 1e-4


class RunDesign(NamedTuple):
    space: Space
    unit_points: Floats
    """A row for each run, on the unit cube of `space`."""


class BestFit(NamedTuple):
    point: Floats
    scores: Floats
    jacobian: Floats
    """Scores by parameters."""
    is_interior: Mask
    """False for a parameter that the fit holds at a bound."""
    error_covariance: Floats
    """Of the predicted scores."""


@dataclass(frozen=True, eq=False)
class PilotEmulator:
    """One Gaussian process for all the scores, whose errors have a full covariance matrix."""

    design: RunDesign
    model: Model
    conditioned: Conditioned
    distances: Floats
    error_covariance: Floats
    """Of leave-one-out errors, for each unit of the process's relative variance."""

    @classmethod
    def fit(cls, design: RunDesign, scores: Floats) -> Self:
        inputs = design.space.features(design.unit_points)
        groups = replicate_groups(inputs)
        column_count = max(1, min(_COLUMNS_FOR_LENGTHS, int(groups.max()) // 3))
        model = fit_shared_model(inputs, scores[:, :column_count], groups)
        conditioned = Conditioned.on(inputs, scores, model)
        errors, variances = conditioned.left_out(groups)
        distances = KERNELS[model.kernel].stretch * distance_matrix(inputs, model.inverse_lengths)
        return cls(design, model, conditioned, distances, (errors.T / variances) @ errors / len(errors))

    def predict_scores(self, unit_points: Floats) -> Floats:
        return self._correlate(unit_points) @ self.conditioned.weights + self.conditioned.coefficients

    def find_best_fit(self, factor: Floats, start: BestFit) -> BestFit:
        """Minimise |factor @ (scores - start.scores, -1)|² plus a weak prior, within the ranges.

        The search starts from the best of the runs, of random points and of `start`.
        """
        space = self.design.space

        def compute_residuals(unit_points: Floats) -> Floats:
            misfits = (self.predict_scores(unit_points) - start.scores) @ factor[:, :-1].T - factor[:, -1]
            return np.hstack([misfits, (unit_points - 0.5) / PRIOR_SD])

        def refine_point(point: Floats) -> Floats:
            return least_squares(
                lambda point: compute_residuals(point[None])[0],
                point,
                lambda point: _differentiate(compute_residuals, point),
                bounds=(0, 1),
                ftol=1e-6,
                max_nfev=40,
            ).x

        def select_best(unit_points: Floats, count: int) -> Floats:
            costs = np.sum(compute_residuals(unit_points) ** 2, axis=1)
            return unit_points[np.lexsort((costs, ~space.allows(unit_points)))[:count]]

        random_points = np.random.default_rng(0).random((_CANDIDATE_COUNT, space.dimensions))
        candidates = np.vstack([self.design.unit_points.clip(0, 1), random_points])
        starts = np.vstack([select_best(candidates, _START_COUNT), start.point])
        return self.linearise(select_best(np.vstack([starts, *map(refine_point, starts)]), 1)[0])

    def linearise(self, point: Floats) -> BestFit:
        return BestFit(
            point,
            self.predict_scores(point[None])[0],
            _differentiate(self.predict_scores, point),
            np.abs(point - 0.5) < 0.5 - 10 * _DIFFERENCE_STEP,
            self._compute_relative_variance(point) * self.error_covariance,
        )

    def _correlate(self, unit_points: Floats) -> Floats:
        lifted = lift(self.design.space.features(unit_points))
        return KERNELS[self.model.kernel].value(lifted @ self.distances, np)

    def _compute_relative_variance(self, point: Floats) -> float:
        correlations, fit = self._correlate(point[None])[0], self.conditioned
        explained = np.sum((correlations @ fit.whitener) ** 2)
        from_mean = np.sum((fit.trend_whitener[0] - correlations @ fit.trend_weights) ** 2)
        return max(float(1 - explained + from_mean), 0) + self.model.nugget


def _differentiate(function: Callable[[Floats], Floats], point: Floats) -> Floats:
    """Outputs by inputs, by central differences that stay in the cube."""
    steps = _DIFFERENCE_STEP * np.eye(len(point))
    above, below = (point + steps).clip(0, 1), (point - steps).clip(0, 1)
    return (function(above) - function(below)).T / (above - below).diagonal()
