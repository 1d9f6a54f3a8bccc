"""Fitting the discrepancy model to the residual at the best-fitting parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nroy.arrays import Floats, Indices
from nroy.covariance import Terms
from nroy.fit.discrepancy_geometry import Geometry, normalise_coordinates
from nroy.fit.discrepancy_likelihood import BlockLikelihood
from nroy.fit.discrepancy_model import build_terms, compute_profiles
from nroy.fit.discrepancy_outliers import find_outliers
from nroy.fit.discrepancy_residual import ResidualSample, sample_cells
from nroy.fit.discrepancy_sandwich import FittedErrors
from nroy.fit.discrepancy_search import Estimate, Search
from nroy.fit.pilot import RunDesign
from nroy.fit.products import Measured
from nroy.settings.covariance import Kernel, quantity

KERNELS: tuple[Kernel, ...] = ("exponential", "matern32", "matern52", "gaussian")
# An outlier's error sd is this multiple of its residual, which all but removes it.
_OUTLIER_SDS = 10.0
# The fall in deviance that smoothness, correlation, or any discrepancy at all, must show.
# It is the 97% point of chi-squared with 2 degrees of freedom.
_MIN_EVIDENCE = 7.0
_NEGLIGIBLE_FRACTION = 1e-12


class Estimator:
    """On construction it finds the outliers, and the least-squares fit to the other cells."""

    def __init__(self, geometry: Geometry, measured: Measured, shape: Terms, design: RunDesign) -> None:
        ensemble, columns = geometry.ensemble, measured.columns
        self._geometry, self._tables, self._shape = geometry, geometry.list_length_tables(), shape
        positions = self._compute_positions(columns, self._tables[0])
        self._columns, self._cells = columns, (cells := sample_cells(positions, ensemble.variances[columns]))
        sds = np.sqrt(np.where(shape.independent > 0, shape.independent, shape.independent.max()))
        self._sample = ResidualSample.fit(
            design, ensemble.read(columns[cells]), measured.values[cells], sds[cells]
        )

        robust_fit = self._sample.find_robust_fit(sds[cells])
        residuals = measured.values - ensemble.combine_runs(
            self._sample.compute_run_weights(robust_fit), columns
        )
        known_variances = measured.error.diagonal + ensemble.sum_squares(
            self._sample.compute_error_weights(robust_fit), columns
        )
        outliers = find_outliers(residuals / sds, known_variances / sds**2, positions)
        outlier_variances = np.zeros(len(columns))
        outlier_variances[outliers] = (_OUTLIER_SDS * residuals[outliers]) ** 2
        self._outliers = [[int(columns[index]), float(outlier_variances[index])] for index in outliers]
        self.error = measured.error + Terms(outlier_variances)

        mean_square = np.mean(np.delete(residuals / sds, outliers) ** 2)
        self._residual_variance = float(mean_square or np.mean(self.error.diagonal / sds**2))
        variances = self.error.diagonal + self._residual_variance * sds**2
        self._best_fit = self._sample.find_weighted_fit(robust_fit, np.sqrt(variances[cells]))
        self._best_fit_weights = self._sample.compute_run_weights(self._best_fit)
        self._residuals = measured.values - ensemble.combine_runs(self._best_fit_weights, columns)
        profiles = compute_profiles(ensemble, columns, self._best_fit_weights)
        self._profile_means = np.where(profiles.any(axis=1), profiles.mean(axis=1), 1)
        self._profiles = profiles * shape.independent / self._profile_means[:, None]
        patterns = self._sample.patterns / sds[cells]
        self._ensemble_variance = float(np.mean(self._sample.ensemble_sds**2 @ patterns**2)) or 1.0

    def estimate(self, kernel: Kernel | None, *, is_by_cell: bool) -> dict[str, Any]:
        """The fitted values, as JSON. docs/format.md describes them."""
        (kernel, (variances, ensemble_weight, multiples), _), table = self._select_estimate(kernel)
        variances = np.where(variances > _NEGLIGIBLE_FRACTION * self._residual_variance, variances, 0)
        totals = variances.sum(axis=1, keepdims=True)
        ensemble_weight *= bool(totals[0, 0])
        remaining, ensemble = iter(multiples), self._geometry.ensemble
        ensemble_weights = (
            np.sqrt(ensemble_weight) * self._sample.ensemble_sds[:, None] * self._sample.run_weights
        )
        fitted: dict[str, Any] = {
            "scale": float(variances.sum()),
            "correlation": kernel,
            "length": {name: unit and _scale_length(unit, next(remaining)) for name, unit in table.items()},
            "independent_share": float(totals[1, 0] / totals.sum()) if totals.any() else 1.0,
            "profile_weights": (variances / np.where(totals > 0, totals, 1) / self._profile_means).tolist(),
            "best_fit_weights": self._best_fit_weights.tolist(),
            "ensemble_weights": ensemble_weights.tolist(),
            "outliers": self._outliers,
        }
        effect_weights = self._sample.compute_effect_weights(self._best_fit)
        errors = FittedErrors(
            self.error,
            build_terms(fitted, self._shape, self._geometry, self._columns),
            lambda cells: ensemble.combine_runs(ensemble_weights, self._columns[cells]),
            self._shape.independent,
            variances[1, 1:] @ self._profiles[1:] * self._geometry.has_labels,
            self._residuals,
            ensemble.combine_runs(effect_weights, self._columns),
        )
        # The effective scale sets the cells' weights, which it depends on in turn.
        sandwich = errors.compute_sandwich(errors.compute_sandwich(fitted["scale"]).effective_scale)
        return fitted | {
            "effective_scale": sandwich.largest_scale if is_by_cell else sandwich.effective_scale,
            "excess_weights": (sandwich.excess_changes @ effect_weights).tolist(),
            "tail_multiple": sandwich.tail_multiple,
        }

    def _select_estimate(self, kernel: Kernel | None) -> tuple[Estimate, Mapping[str, Any]]:
        """With its table of lengths. Without a `kernel`, smoother ones are tried while they fit better."""
        kernels, searches = [kernel] if kernel else KERNELS, list(map(self._create_search, self._tables))
        estimates = [search.minimise_cost(search.list_starts(kernels[0])) for search in searches]
        index = int(np.argmin([estimate.cost for estimate in estimates]))
        search, best = searches[index], estimates[index]
        for smoother in kernels[1:]:
            starts = [best._replace(kernel=smoother), *search.list_starts(smoother)]
            if (estimate := search.minimise_cost(starts)).cost >= best.cost:
                break
            best = estimate
        # A smooth kernel with a short length denies the long-range variance that the parameters feel.
        best = best if best.cost + _MIN_EVIDENCE < estimates[index].cost else estimates[index]
        simpler = [search.fit_independent_cells(best.kernel)]
        if self.error.diagonal.all():
            simpler.append(search.evaluate_no_discrepancy(best.kernel))
        for estimate in simpler:
            if estimate.cost >= best.cost + _MIN_EVIDENCE:
                break
            best = estimate
        return best, self._tables[index]

    def _compute_positions(self, columns: Indices, table: Mapping[str, Any]) -> Floats:
        return normalise_coordinates(self._geometry.compute_coordinates(columns, table), table)

    def _create_search(self, table: Mapping[str, Any]) -> Search:
        cells, columns = self._cells, self._columns[self._cells]
        pairs = list(zip(self._geometry.compute_coordinates(columns, table), table.values(), strict=True))
        fitted = [block for block, length in pairs if length]
        fixed = np.hstack([np.zeros((len(cells), 1)), *(block for block, length in pairs if not length)])
        positions = self._compute_positions(columns, table)
        return Search(
            BlockLikelihood(self.error.over(cells), self._profiles[:, cells], [*fitted, fixed], positions),
            self._sample.compute_effects(self._best_fit),
            np.array([np.linalg.norm(np.ptp(block, axis=0)) or 1.0 for block in fitted]),
            self._residual_variance,
            self._ensemble_variance,
        )


def _scale_length(unit_length: float | str, multiple: float) -> float | str:
    rounded = f"{multiple:.4g}"
    return f"{rounded} {stated[1]}" if (stated := quantity(unit_length)) else float(rounded)
