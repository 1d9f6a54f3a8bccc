"""Draws of the real field: the simulator's plus the discrepancy, given the parameters and observation."""

from functools import cached_property

import numpy as np

from nroy.arrays import Floats
from nroy.fit.comparison import Comparison
from nroy.fit.discrepancy_draws import draw_discrepancy, everywhere
from nroy.fit.output import OutputFit
from nroy.fit.surrogate import OnBasis
from nroy.fit.tolerances import blocks
from nroy.inference.updating import corrections
from nroy.labels import transforms
from nroy.parallel import serial_blas

# Without a bound, about half of the observations near zero would be negative.
_MIN_COUNT_NEAR_ZERO = 12


class Reality:
    def __init__(self, fit: OutputFit) -> None:
        self._fit, self._discrepancy = fit, everywhere(fit)

    @serial_blas()
    def draw(self, features: Floats, rng: np.random.Generator) -> Floats:
        """One coherent field for each point, in raw units."""
        comparison, fields = self._fit.comparison, self._fit.surrogate.draws(features, rng)
        if len(self._ensemble_patterns):
            fields += (
                rng.standard_normal((len(fields), len(self._ensemble_patterns))) @ self._ensemble_patterns
            )
        if comparison:
            misfits = comparison.observed - fields[:, comparison.columns]
            misfits -= comparison.covariance.draw(len(fields), rng)
            fields += self._compute_corrections(comparison, features, misfits)
        fields += draw_discrepancy(self._discrepancy, comparison, fields, rng)
        fields = transforms.clip_to_valid(transforms.invert(fields, self._fit.target), self._fit.target)
        return np.maximum(fields, 0) if self._is_bounded_at_zero else fields

    @cached_property
    def _is_bounded_at_zero(self) -> bool:
        """Whether observations crowd against zero, like a river's flow, and no value is below it."""
        comparison, ensemble = self._fit.comparison, self._fit.ensemble
        if comparison is None or self._fit.target.transform != "none" or (comparison.observed < 0).any():
            return False
        if np.sum(comparison.observed < comparison.sds / 2) < _MIN_COUNT_NEAR_ZERO:
            return False
        return not any((ensemble.raw(block) < 0).any() for block in blocks(len(ensemble.cells)))

    @cached_property
    def _ensemble_patterns(self) -> Floats:
        """With standard normal weights, their sum is the part of a discrepancy that resembles the runs."""
        ensemble, comparison = self._fit.ensemble, self._fit.comparison
        if not (comparison and comparison.shape and self._fit.reduction):
            return np.empty((0, len(ensemble.cells)))
        return ensemble.combine_runs(comparison.ensemble_weights, np.arange(len(ensemble.cells)))

    @cached_property
    def _patterns(self) -> tuple[Floats, Floats]:
        """Those with random weights, and their observed cells times the inverse of error plus discrepancy."""
        surrogate, comparison = self._fit.surrogate, self._fit.comparison
        assert isinstance(surrogate, OnBasis)
        assert comparison is not None
        patterns = np.vstack([surrogate.patterns, surrogate.residual_patterns, self._ensemble_patterns])
        return patterns, comparison.covariance.solve(patterns[:, comparison.columns])

    def _compute_corrections(self, comparison: Comparison, features: Floats, misfits: Floats) -> Floats:
        """What the observation says about the emulators' errors, and about the weights of the patterns."""
        surrogate, columns = self._fit.surrogate, comparison.columns
        if isinstance(surrogate, OnBasis):
            (patterns, solved), variances = self._patterns, surrogate.coefficients(features)[1]
            return corrections(variances, patterns[:, columns] @ solved.T, misfits @ solved.T) @ patterns
        # Cells that are emulated one by one learn only from their own observation.
        variances = surrogate.predict(features)[1]
        changes = np.zeros_like(variances)
        totals = variances[:, columns] + comparison.covariance.diagonal
        changes[:, columns] = misfits * variances[:, columns] / totals
        return changes
