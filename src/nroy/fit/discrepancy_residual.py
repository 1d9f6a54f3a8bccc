"""The residual of an observation at the best-fitting parameters, on a sample of its cells."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from nroy.arrays import Floats, Indices
from nroy.fit.discrepancy_likelihood import RandomEffects
from nroy.fit.pilot import PRIOR_SD, BestFit, PilotEmulator, RunDesign
from nroy.lapack import triangle

MAX_SAMPLE_SIZE = 1600
_CLUSTER_SIZE = 25
_MAX_RUN_COUNT, _MAX_PATTERN_COUNT = 400, 60
_REWEIGHTING_COUNT, _INLIER_FRACTION = 2, 0.8


def sample_cells(coordinates: Floats, run_variances: Floats) -> Indices:
    """Half scattered and half in clusters, to show every scale. Cells where the runs vary are favoured."""
    if len(coordinates) <= MAX_SAMPLE_SIZE:
        return np.arange(len(coordinates))
    rng, count = np.random.default_rng(0), MAX_SAMPLE_SIZE // 2
    densities = run_variances + (run_variances.mean() or 1.0)
    scattered = rng.choice(len(densities), count, replace=False, p=densities / densities.sum())
    centres = coordinates[rng.permutation(scattered)[: count // _CLUSTER_SIZE]]
    return np.union1d(scattered, KDTree(coordinates).query(centres, _CLUSTER_SIZE)[1])


@dataclass(frozen=True, eq=False)
class ResidualSample:
    """A run is `centre + scores @ patterns`, and the runs' scores have variance 1."""

    pilot: PilotEmulator
    patterns: Floats
    anomaly: Floats
    """The observation minus the centre."""
    run_weights: Floats
    """Patterns by runs: each pattern as a sum of the runs."""
    centre_weights: Floats
    ensemble_sds: Floats
    """Of each pattern's weight in the ensemble term, at an `ensemble_weight` of 1.

    The parameters absorb much of the leading patterns, two for each, so those take the size of the next.
    """

    @classmethod
    def fit(cls, design: RunDesign, runs: Floats, observed: Floats, sds: Floats) -> Self:
        """`sds` puts the cells on a common scale."""
        ranking = np.argsort(np.median(np.abs(runs - observed) / sds, axis=1), kind="stable")
        count = min(len(runs), _MAX_RUN_COUNT)
        # Of many runs, the closer ones are taken more densely.
        ranks = np.arange(count) + (len(runs) - count) * np.linspace(0, 1, count) ** 4
        rows = np.sort(ranking[ranks.astype(int)])
        centre = runs[rows[0]] + (runs[rows] - runs[rows[0]]).mean(axis=0)
        left, lengths, _ = np.linalg.svd((runs[rows] - centre) / sds, full_matrices=False)
        rank = np.clip(np.sum(lengths > 1e-10 * lengths[0]), 1, min(_MAX_PATTERN_COUNT, count - 1))
        scores = left[:, :rank] * np.sqrt(count - 1)
        run_weights, centre_weights = np.zeros((rank, len(runs))), np.zeros(len(runs))
        run_weights[:, rows] = (scores - scores.mean(axis=0)).T / (count - 1)
        centre_weights[rows] = 1 / count
        lengths = np.maximum(lengths[:rank], 1e-300)
        ensemble_sds = np.minimum(lengths[min(2 * design.space.dimensions, rank - 1)] / lengths, 1)
        pilot = PilotEmulator.fit(RunDesign(design.space, design.unit_points[rows]), scores)
        return cls(
            pilot, run_weights @ (runs - centre), observed - centre, run_weights, centre_weights, ensemble_sds
        )

    def compute_residuals(self, best: BestFit) -> Floats:
        return self.anomaly - best.scores @ self.patterns

    def compute_run_weights(self, best: BestFit) -> Floats:
        """The predicted field as a weighted sum of the runs."""
        return self.centre_weights + best.scores @ self.run_weights

    def compute_effect_weights(self, best: BestFit) -> Floats:
        """For each parameter, the change that one prior sd makes, as a weighted sum of the runs.

        A choice or a whole number has no slope, so a leading pattern stands in for it.
        """
        weights = PRIOR_SD * best.jacobian.T @ self.run_weights
        rows = np.flatnonzero(~best.jacobian.any(axis=0))[: len(self.run_weights)]
        weights[rows] = self.run_weights[: len(rows)]
        return weights

    def compute_error_weights(self, best: BestFit) -> Floats:
        """Rows of weights on the runs. With standard normal multiples, their sums are the pilot's error."""
        variances, directions = self._diagonalise(best.error_covariance)
        return (directions * np.sqrt(variances)).T @ self.run_weights

    def find_robust_fit(self, sds: Floats) -> BestFit:
        """The best fit by iteratively reweighted least squares, which a few wild cells cannot move."""
        points = self.pilot.design.unit_points
        residuals = self.anomaly - self.pilot.predict_scores(points) @ self.patterns
        best = self.pilot.linearise(points[np.median(np.abs(residuals) / sds, axis=1).argmin()].clip(0, 1))
        for _ in range(_REWEIGHTING_COUNT):
            sizes = np.abs(self.compute_residuals(best)) / sds
            typical = np.quantile(sizes, _INLIER_FRACTION) or sizes.max() or 1.0
            best = self.find_weighted_fit(best, np.hypot(sizes, typical) * sds)
        return best

    def find_weighted_fit(self, start: BestFit, sds: Floats) -> BestFit:
        columns = np.column_stack([self.patterns.T, self.compute_residuals(start)])
        return self.pilot.find_best_fit(triangle(columns / sds[:, None]), start)

    def compute_effects(self, best: BestFit) -> RandomEffects:
        """A parameter that is held at a bound cannot absorb any of the residual."""
        variances, directions = self._diagonalise(best.error_covariance)
        mixtures = np.hstack([directions, PRIOR_SD * best.jacobian[:, best.is_interior]])
        columns = np.column_stack([self.patterns.T @ mixtures, self.compute_residuals(best)])
        return RandomEffects(columns, variances, (best.point[best.is_interior] - 0.5) / PRIOR_SD)

    def _diagonalise(self, covariance: Floats) -> tuple[Floats, Floats]:
        """Variances and columns of scores, along which both it and the ensemble term are independent."""
        variances, directions = np.linalg.eigh(covariance / np.outer(self.ensemble_sds, self.ensemble_sds))
        return np.maximum(variances, 0), self.ensemble_sds[:, None] * directions
