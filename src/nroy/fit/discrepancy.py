"""An output's discrepancy over any of its cells: as stated, widened where it is structural, and fitted."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from nroy.arrays import Floats, Indices
from nroy.covariance import Terms
from nroy.fit.caution import RISK
from nroy.fit.discrepancy_estimation import Estimator
from nroy.fit.discrepancy_geometry import Geometry
from nroy.fit.discrepancy_model import build_terms, whiten_span
from nroy.fit.discrepancy_size import LEVEL, check_fittable, coordinates, fit_scale
from nroy.fit.pilot import RunDesign
from nroy.fit.products import Measured
from nroy.fit.tolerances import blocks, refuse_exact, stated_terms
from nroy.labels import Ensemble
from nroy.settings.covariance import Covariance
from nroy.settings.target import Target


@dataclass(frozen=True, eq=False)
class Discrepancy:
    target: Target
    ensemble: Ensemble
    measured: Measured

    @property
    def stated(self) -> Covariance:
        assert self.target.discrepancy is not None
        return self.target.discrepancy

    @property
    def what(self) -> str:
        return f"the discrepancy of {self.ensemble.name}"

    def terms(self, fitted: Mapping[str, Any], columns: Indices, raw: Floats) -> Terms:
        """Over these columns, where the observation is `raw`."""
        terms = self._shape(columns, raw)
        if self.stated.is_fitted:
            terms = build_terms(fitted, terms, self._geometry, columns)
        return terms.times(self.stated.times)

    def fit(self, design: RunDesign, dry: bool) -> dict[str, Any]:
        """The estimated values, as JSON. A `dry` fit only checks that they can be estimated."""
        columns, raw, _, error, _ = self.measured
        shape = self._shape(columns, raw)
        is_modelled = shape.is_diagonal and self.stated.level is None
        # The full model needs only more cells than the parameters can fit.
        may_span = is_modelled and len(columns) > design.space.dimensions + 1
        plain = check_fittable(self._read, error, shape, may_span, self.what)
        refuse_exact(error + shape, self.ensemble, columns)
        if dry:
            return {"scale": 1.0}
        if not is_modelled:
            quantile = float(special.chdtri(plain.cells, 1 - (self.stated.level or LEVEL)))
            return {
                "scale": fit_scale(self._read, error, shape, quantile, plain.outside / quantile, self.what)
            }
        estimator = Estimator(self._geometry, self.measured, shape, design)
        fitted = estimator.estimate(self.stated.correlation, is_by_cell=self.target.is_by_cell)
        effective = estimator.error + shape.times(np.sqrt(fitted["effective_scale"]))
        parameter_count = design.space.dimensions
        if self.target.is_by_cell:
            # What NROY allows along the parameters' directions is shared among all the cells.
            marginal = estimator.error + shape.times(np.sqrt(fitted["scale"]))
            allowed = fitted["tail_multiple"] * float(np.median(effective.diagonal / marginal.diagonal))
            fraction = min(float(special.chdtri(parameter_count, RISK)) / len(columns), 1)
            return fitted | {"tail_multiple": 1 + fraction * max(allowed - 1, 0)}
        span = whiten_span(
            coordinates(self._read, effective), np.array(fitted["excess_weights"]), fitted["tail_multiple"]
        )
        squares = np.sum((span.observed - fitted["best_fit_weights"] @ span.runs) ** 2)
        return fitted | {"degrees_of_freedom": parameter_count + round(squares)}

    @cached_property
    def _geometry(self) -> Geometry:
        return Geometry(self.ensemble, self.what)

    def _read(self, block: slice | Indices) -> Floats:
        rows = np.vstack([self.ensemble.read(self.measured.columns[block]), self.measured.values[block]])
        return rows - rows[0]

    def _shape(self, columns: Indices, raw: Floats) -> Terms:
        shape = stated_terms(
            self.stated, self.ensemble, columns, raw, self.what, np.isin(columns, self.measured.columns)
        )
        if not (structural := self.stated.structural):
            return shape
        return shape.times(np.where(np.isin(columns, self.biased), np.sqrt(structural.factor), 1))

    @cached_property
    def biased(self) -> Indices:
        """The columns where the runs miss by more than the structural threshold (Salter 2017, 6.4.3)."""
        columns, raw, values, _, _ = self.measured
        if not (structural := self.stated.structural):
            return columns[:0]
        read, observed = (
            (self.ensemble.raw, raw) if self.stated.units == "raw" else (self.ensemble.read, values)
        )
        misses = (np.abs(read(columns[block]) - observed[block]) for block in blocks(len(columns)))
        typical = [np.quantile(miss, structural.quantile, axis=0, method="inverted_cdf") for miss in misses]
        return columns[np.concatenate(typical) > structural.threshold]
