"""What an output's runs are compared with: the cells, the observation, and error plus discrepancy."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from nroy.arrays import Floats, Indices
from nroy.basis.coordinates import Coordinates
from nroy.covariance import CellCovariance, Terms
from nroy.fit.discrepancy import Discrepancy
from nroy.fit.discrepancy_model import whiten_span
from nroy.fit.pilot import RunDesign
from nroy.fit.products import Measured, measure
from nroy.fit.tolerances import factored, refuse_exact
from nroy.labels import Ensemble
from nroy.parallel import serial_blas
from nroy.settings.target import Target


@dataclass(frozen=True, eq=False)
class Comparison:
    ensemble: Ensemble
    columns: Indices = field(repr=False)
    """Those of the ensemble's cells that are observed."""
    observed: Floats = field(repr=False)
    """Floored and transformed."""
    error: Terms = field(repr=False)
    discrepancy: Terms = field(repr=False)
    fitted: Mapping[str, Any]
    """What was estimated from the runs, as JSON."""
    notes: tuple[str, ...]
    shape: Terms | None = field(default=None, repr=False)
    """Under the full fitted model: the discrepancy's shape, as independent cells at a scale of 1."""
    sd_multiple: float = 1.0
    """The multiple of the discrepancy's sd that `discrepancy` and `shape` have had."""

    def __post_init__(self) -> None:
        refuse_exact(self.error + self.discrepancy, self.ensemble, self.columns)

    @cached_property
    def covariance(self) -> CellCovariance:
        """Error plus discrepancy. It is factored on first use, so that loading a wave stays quick."""
        return self._factor(self.error + self.discrepancy)

    @cached_property
    def matching_covariance(self) -> CellCovariance:
        """What the runs are whitened by. Under the full fitted model, its discrepancy is independent."""
        return self.covariance if self.shape is None else self._factor(self.matching_terms)

    @property
    def matching_terms(self) -> Terms:
        return self._add_error_at_scale("effective_scale")

    @cached_property
    def misfit_covariance(self) -> CellCovariance:
        """What the runs are ranked by. It is as `matching_covariance`, at the discrepancy's real size."""
        return self.covariance if self.shape is None else self._factor(self._add_error_at_scale("scale"))

    @property
    def tail_multiple(self) -> float:
        """The multiple of the expected covariance that NROY allows for."""
        return self.fitted.get("tail_multiple", 1.0)

    @property
    def ensemble_weights(self) -> Floats:
        """Rows of weights on the runs. With standard normal multiples, their sums join the discrepancy."""
        weights = self.fitted.get("ensemble_weights", [])
        return self.sd_multiple * np.reshape(weights, (-1, len(self.ensemble.ids)))

    @cached_property
    def discrepancy_variances(self) -> Floats:
        if self.shape is None:
            return self.discrepancy.diagonal
        return self.discrepancy.diagonal + self.ensemble.sum_squares(self.ensemble_weights, self.columns)

    @property
    def sds(self) -> Floats:
        """Of error plus discrepancy, by cell."""
        return np.sqrt(self.error.diagonal + self.discrepancy_variances)

    def evidence(self, coordinates: Coordinates) -> Coordinates:
        """What is tested: a fitted correlation has used up all that lies outside the runs' span."""
        if "length" not in self.fitted:
            return coordinates
        excess_weights = np.reshape(self.fitted.get("excess_weights", []), (-1, len(coordinates.runs)))
        span = whiten_span(coordinates, self.sd_multiple * excess_weights, self.tail_multiple)
        return replace(span, outside=0.0, cells=self.fitted.get("degrees_of_freedom", max(span.rank, 1)))

    def scaled(self, multiple: float) -> Self:
        """With the discrepancy's sd multiplied."""
        if multiple == 1:
            return self
        shape, discrepancy = self.shape and self.shape.times(multiple), self.discrepancy.times(multiple)
        return replace(self, discrepancy=discrepancy, shape=shape, sd_multiple=self.sd_multiple * multiple)

    def _add_error_at_scale(self, key: str) -> Terms:
        return self.error + (self.shape.times(np.sqrt(self.fitted[key])) if self.shape else self.discrepancy)

    @serial_blas()
    def _factor(self, terms: Terms) -> CellCovariance:
        return factored(terms, f"{self.ensemble.name}: error plus discrepancy")


@serial_blas()
def compare(target: Target, ensemble: Ensemble, design: RunDesign, dry: bool = False) -> Comparison:
    """With the discrepancy fitted, if it is to be. A `dry` comparison only checks that it can be."""
    measured, fitted = measure(target, ensemble), {}
    if target.discrepancy and target.discrepancy.is_fitted:
        fitted = Discrepancy(target, ensemble, measured).fit(design, dry)
    return build_comparison(target, ensemble, measured, fitted)


@serial_blas()
def build_comparison(
    target: Target, ensemble: Ensemble, measured: Measured, fitted: Mapping[str, Any]
) -> Comparison:
    columns, raw, values, error, notes = measured
    terms, shape = Terms(np.zeros(len(columns))), None
    if stated := target.discrepancy:
        discrepancy = Discrepancy(target, ensemble, measured)
        terms = discrepancy.terms(fitted, columns, raw)
        if "effective_scale" in fitted:
            shape = discrepancy.terms({"scale": 1.0}, columns, raw)
    if outliers := dict(fitted.get("outliers", ())):
        error += Terms(np.array([outliers.get(column, 0.0) for column in columns.tolist()]))
        names = ensemble.grid.listing(ensemble.cells[list(outliers)])
        notes += (
            f"{ensemble.name}: the observation at {names} is far from both the best fit and the neighbouring "
            "cells, so it is treated as an outlier and given almost no weight. Check those values.",
        )
    return Comparison(
        ensemble, columns, values, error, terms, fitted, notes, shape, stated.times if stated else 1.0
    )
