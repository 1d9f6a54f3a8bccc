"""An output's tests under another tolerance, with its emulators held as they are."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from nroy.arrays import Floats
from nroy.basis.coordinates import Coordinates
from nroy.covariance import Large
from nroy.covariance.rescaling import WIDEST_MULTIPLE, Rescaling
from nroy.fit import judging
from nroy.fit.output import OutputFit
from nroy.fit.projection import coordinates_of

Ratios = Callable[[Floats, Floats], Floats]
"""From the means and variances of all the fit's emulators to points by tests, over the thresholds."""


class WithDiscrepancyTimes:
    """Called with a multiple of the discrepancy's sd."""

    def __init__(self, fit: OutputFit) -> None:
        assert fit.comparison is not None
        self._fit, self._comparison = fit, fit.comparison

    def __call__(self, multiple: float) -> Ratios:
        fit = self._fit
        if not self._comparison.error.diagonal.any():
            return with_tolerance_times(fit, multiple)
        comparison = self._comparison.scaled(multiple)
        if fit.scales is not None:
            return _by_cell(
                fit, comparison.tail_multiple * (comparison.sds / fit.scales[comparison.columns]) ** 2
            )
        if max(multiple, 1 / multiple) <= WIDEST_MULTIPLE and self._rescaling:
            return _on_basis(fit, self._coordinates(self._rescaling, multiple))
        return _on_basis(fit, coordinates_of(fit.target, fit.ensemble, comparison))

    @cached_property
    def _rescaling(self) -> Rescaling | None:
        """The quick way for a large covariance, provided that it reproduces the wave's own coordinates."""
        assert self._fit.reduction is not None
        old, comparison = self._fit.reduction.coordinates, self._comparison
        if len(old.patterns) or not isinstance(covariance := comparison.matching_covariance, Large):
            return None
        rows = np.vstack([self._fit.ensemble.read(comparison.columns), comparison.observed])
        rescaling = Rescaling(covariance.guide, comparison.error, rows - rows[0])
        new = self._coordinates(rescaling, 1.0)
        ours, theirs = (np.linalg.norm(np.vstack([one.runs, one.observed]), axis=1) for one in (old, new))
        is_close = np.allclose(ours, theirs, rtol=0.005) and np.isclose(old.outside, new.outside, rtol=0.001)
        return rescaling if is_close else None

    def _coordinates(self, rescaling: Rescaling, multiple: float) -> Coordinates:
        rows = rescaling.embed(multiple)
        comparison = self._comparison.scaled(multiple)
        return comparison.evidence(Coordinates.of(rows[:-1], rows[-1], len(comparison.columns)))


def with_tolerance_times(fit: OutputFit, multiple: float) -> Ratios:
    """The sds of error and discrepancy multiplied alike, which needs no pass over the cells."""
    if fit.reduction is None:
        return _by_cell(fit, np.full(sum(len(test.processes) for test in fit.tests), multiple**2))
    old = fit.reduction.coordinates
    runs, observed, patterns = (rows / multiple for rows in (old.runs, old.observed, old.patterns))
    return _on_basis(fit, Coordinates(runs, observed, patterns, old.outside / multiple**2, old.cells))


def _by_cell(fit: OutputFit, variances_by_cell: Floats) -> Ratios:
    place = {process: index for index, process in enumerate(fit.processes)}
    parts = np.split(variances_by_cell, len(fit.tests))
    tests = [
        replace(test, floors=test.floors - 1 + part) for test, part in zip(fit.tests, parts, strict=True)
    ]
    columns = [[place[process] for process in test.processes] for test in tests]

    def ratios(means: Floats, variances: Floats) -> Floats:
        pairs = zip(tests, columns, strict=True)
        return np.column_stack(
            [test.quadratic_form(means[:, own], variances[:, own]) / test.threshold for test, own in pairs]
        )

    return ratios


def _on_basis(fit: OutputFit, new: Coordinates) -> Ratios:
    """The old basis is not orthonormal under the new W, so the coefficients' noise is a full matrix."""
    assert fit.reduction is not None
    (test,), old, basis = fit.tests, fit.reduction.coordinates, fit.reduction.basis
    rows = (np.vstack([coordinates.runs, coordinates.patterns]) for coordinates in (old, new))
    vectors = basis.T @ np.linalg.lstsq(next(rows), next(rows), rcond=1e-14)[0]
    rest = (new.runs - old.runs @ basis @ vectors) / np.sqrt(len(new.runs) - 1)
    lower = np.linalg.cholesky(np.eye(new.rank) + rest.T @ rest)
    white = np.linalg.solve(lower, np.vstack([vectors, new.observed]).T)
    inverse = np.linalg.pinv(white[:, :-1])
    coefficients, noise = inverse @ white[:, -1], inverse @ inverse.T + np.diag(test.floors - 1)
    reduction = replace(fit.reduction, coordinates=new, basis=np.linalg.qr(vectors.T)[0])
    revised = judging.basis_test(test.name, reduction, test.processes, test.threshold)[0]

    def ratios(means: Floats, variances: Floats) -> Floats:
        misfits = (means - coefficients)[:, :, None]
        covariances = noise + revised.doubt(variances, noise.diagonal())[:, :, None] * np.eye(len(noise))
        return (
            revised.constant + np.sum(misfits * np.linalg.solve(covariances, misfits), axis=1)
        ) / test.threshold

    return ratios
