"""Bases and their reconstruction errors (Salter 2017, chapters 4 and 5).

`weight` is W, the covariance of error plus discrepancy: a number, a variance for each cell, or a matrix.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg.lapack import dgemqrt

from nroy.arrays import Floats
from nroy.basis.coordinates import Coordinates, span
from nroy.basis.rotation import SHARES, residual_axes, rotated_vectors
from nroy.errors import InputError
from nroy.fit.caution import RISK, chi_squared
from nroy.lapack import packed_qr
from nroy.parallel import serial_blas
from nroy.settings.target import BasisSettings
from nroy.toolbox.weighting import Weight, checked

_QR_BLOCK = 32


def svd_basis(runs: Any, weight: Any = 1.0) -> Floats:
    """The principal axes of the centred runs, orthonormal under W."""
    runs = checked(runs, "runs", None, None)
    found, as_fields = _coordinates(runs, runs[0], Weight(weight, runs.shape[1]))
    return as_fields(np.eye(found.rank))


@serial_blas()
def rotate(
    runs: Any,
    observed: Any,
    weight: Any = 1.0,
    *,
    shares: Sequence[float] = SHARES,
    threshold: float | None = None,
) -> Floats:
    """Vectors turned towards the observation, then the principal axes of what they leave.

    Each turned vector explains at least its share of the runs' variance. Turning stops once the
    reconstruction error is under the threshold, by default the 99.5% point of chi-squared.
    """
    runs, shares = checked(runs, "runs", None, None), BasisSettings(shares=tuple(shares)).shares or SHARES
    units = Weight(weight, cells := runs.shape[1])
    found, as_fields = _coordinates(runs, checked(observed, "observed", cells), units)
    allowed = (chi_squared(cells, RISK) if threshold is None else threshold) - found.outside
    turned = rotated_vectors(found.runs, found.observed, allowed, shares, np.empty((found.rank, 0)))
    return as_fields(np.hstack([turned, residual_axes(found.runs, turned)[0]]))


def reconstruction_error(basis: Any, anomaly: Any, weight: Any = 1.0) -> float:
    """The squared distance under W from the basis's span to `anomaly`: the centred observation."""
    anomaly = checked(anomaly, "anomaly", None)
    units = Weight(weight, len(anomaly))
    axes, white = span(units.whiten(checked(basis, "basis", None, len(anomaly)))), units.whiten(anomaly)
    return float(np.sum((white - axes @ (white @ axes)) ** 2))


def varmse(basis: Any, runs: Any, observed: Any, weight: Any = 1.0) -> pd.DataFrame:
    """The reconstruction error and the share of the runs' variance explained, as vectors are added."""
    runs = checked(runs, "runs", None, None)
    units = Weight(weight, cells := runs.shape[1])
    vectors = units.whiten(checked(basis, "basis", None, cells))
    found = Coordinates.of(
        units.whiten(runs), units.whiten(checked(observed, "observed", cells)), cells, vectors
    )
    if span(found.patterns).shape[1] < len(vectors):
        raise InputError("Some of the basis vectors are combinations of the others. Leave those out.")
    errors, explained = found.varmse(np.linalg.qr(found.patterns.T)[0])
    return pd.DataFrame({"reconstruction_error": errors, "variance_explained": explained}).rename_axis(
        "vectors"
    )


def _coordinates(
    runs: Floats, observed: Floats, units: Weight
) -> tuple[Coordinates, Callable[[Floats], Floats]]:
    """With the way from columns in those coordinates to fields. A blocked QR first halves the SVD's time."""
    # Differences from a run are exactly 0 where the runs agree, so round-off makes no axes there.
    columns = units.whiten(np.vstack([runs, observed]) - runs[0]).T
    size = min(columns.shape)
    packed, factors = packed_qr(columns, _QR_BLOCK)
    rows = np.triu(packed[:size]).T
    found, axes = Coordinates.with_axes(rows[:-1], rows[-1], len(observed))

    def as_fields(basis: Floats) -> Floats:
        padded = np.zeros((len(observed), basis.shape[1]), order="F")
        padded[:size] = axes @ basis
        return units.restore(dgemqrt(packed[:, :size], factors, padded, overwrite_c=True)[0].T)

    return found, as_fields
