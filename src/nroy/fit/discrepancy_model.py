"""The covariance that the values of a fitted discrepancy stand for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from nroy.arrays import Floats, Indices
from nroy.basis.coordinates import Coordinates
from nroy.covariance import Correlated, Correlation, Terms
from nroy.fit.discrepancy_geometry import Geometry
from nroy.labels import Ensemble
from nroy.lapack import triangle


def compute_profiles(ensemble: Ensemble, columns: Indices, best_fit_weights: Floats) -> Floats:
    """The three ways that variance may vary by cell: not at all, as the runs' does, or as the best fit²."""
    best_fit = ensemble.combine_runs(best_fit_weights, columns)
    return np.array([np.ones(len(columns)), ensemble.variances[columns], best_fit**2])


def build_terms(fitted: Mapping[str, Any], shape: Terms, geometry: Geometry, columns: Indices) -> Terms:
    """All of the discrepancy but the part that resembles the runs."""
    if "length" not in fitted:
        return shape.times(np.sqrt(fitted["scale"]))
    fraction = fitted["independent_share"]
    variances = np.outer([1 - fraction, fraction], fitted["scale"] * shape.independent)
    if "profile_weights" in fitted:
        profiles = compute_profiles(geometry.ensemble, columns, np.array(fitted["best_fit_weights"]))
        variances *= fitted["profile_weights"] @ profiles
    if fraction == 1:
        return Terms(variances[1])
    coordinates = np.hstack(geometry.compute_coordinates(columns, fitted["length"]))
    correlation = Correlation(fitted["correlation"], coordinates)
    return Terms(variances[1], (Correlated(np.sqrt(variances[0]), correlation),))


def whiten_span(coordinates: Coordinates, excess_weights: Floats, tail_multiple: float) -> Coordinates:
    """With sums of runs, one for each row of weights, added to the covariance, and the whole multiplied."""
    if not coordinates.rank:
        return coordinates
    observed = np.where(coordinates.runs.any(axis=0), coordinates.observed, 0)
    upper = triangle(np.vstack([np.eye(coordinates.rank), excess_weights @ coordinates.runs]))
    runs, observed, patterns = (
        solve_triangular(upper, rows.T, trans="T").T / np.sqrt(tail_multiple)
        for rows in (coordinates.runs, observed, coordinates.patterns)
    )
    return Coordinates.of(runs, observed, coordinates.cells, patterns)
