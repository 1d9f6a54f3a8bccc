"""Checked arrays, and the change of units after which W is the identity."""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from nroy.arrays import Floats
from nroy.covariance.factored import cholesky
from nroy.errors import InputError
from nroy.labels.fields import floats


def checked(value: Any, name: str, *shape: int | None) -> Floats:
    """Finite numbers of this shape, in which None stands for any size."""
    array = np.asarray(floats(value, name), dtype=float)
    sizes = zip(array.shape, shape, strict=False)
    if (
        array.ndim != len(shape)
        or not array.size
        or any(wanted not in (None, size) for size, wanted in sizes)
    ):
        wanted = " x ".join("any" if size is None else str(size) for size in shape)
        raise InputError(f"{name} must have shape {wanted}, not {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} has blank or infinite values. Leave those cells out of every array.")
    return array


class Weight:
    """W, from one variance, a variance for each cell, or a matrix."""

    def __init__(self, weight: Any, cells: int) -> None:
        if np.ndim(weight) == 2:
            matrix = checked(weight, "weight", cells, cells)
            if np.abs(matrix - matrix.T).max() > 1e-6 * np.abs(matrix).max():
                raise InputError("weight must be a symmetric matrix.")
            self._root = cholesky(matrix)
            return
        variances = checked(weight if np.ndim(weight) else np.full(cells, weight), "weight", cells)
        if variances.min() <= 0:
            raise InputError("weight holds variances, which must be above 0.")
        self._root = np.sqrt(variances)

    def whiten(self, rows: Floats) -> Floats:
        return (
            rows / self._root if self._root.ndim == 1 else solve_triangular(self._root, rows.T, lower=True).T
        )

    def restore(self, rows: Floats) -> Floats:
        return rows * self._root if self._root.ndim == 1 else rows @ self._root.T
