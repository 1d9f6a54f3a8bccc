"""How far an output's runs, and the emulators' predictions, are from its observation."""

from functools import cached_property

import numpy as np

from nroy.arrays import Floats
from nroy.fit.output import OutputFit
from nroy.fit.surrogate import columns
from nroy.parallel import serial_blas


class Misfit:
    """Sums of squared residuals, under the comparison's `misfit_covariance`."""

    @serial_blas()
    def __init__(self, fit: OutputFit) -> None:
        assert fit.comparison is not None
        self._fit, self._comparison = fit, fit.comparison
        self.cell_count = len(fit.comparison.columns)
        self._short_residuals = fit.comparison.misfit_covariance.embed(self._read_residuals)
        self.run_squares = np.sum(self._short_residuals**2, axis=1)

    def predict_squares(self, run_index: int, mean_changes: Floats, added_variances: Floats) -> Floats:
        """The expected sum for a run like this one, but for changes in the tested emulators' values."""
        if self._fit.scales is None:
            residuals = self._short_residuals[run_index] + mean_changes @ self._short_patterns
            return np.sum(residuals**2, axis=1) + added_variances @ np.sum(self._short_patterns**2, axis=1)
        scales, covariance = self._fit.scales[self._comparison.columns], self._comparison.misfit_covariance
        residuals = self._cell_residuals[run_index] + mean_changes * scales
        squares = np.sum(residuals * covariance.solve(residuals), axis=1)
        return squares + added_variances @ (scales**2 / covariance.diagonal)

    def _read_residuals(self, block: slice) -> Floats:
        return self._fit.ensemble.read(self._comparison.columns[block]) - self._comparison.observed[block]

    @cached_property
    def _cell_residuals(self) -> Floats:
        return self._read_residuals(slice(None))

    @cached_property
    def _short_patterns(self) -> Floats:
        scores = columns(self._fit.processes, "values", len(self.run_squares))
        return np.linalg.pinv(scores) @ (self._short_residuals - self._short_residuals.mean(axis=0))
