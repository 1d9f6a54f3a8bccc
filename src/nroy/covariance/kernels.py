"""Correlations between cells, as a function of distance over length."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from nroy.arrays import Floats, Indices
from nroy.covariance.ordering import Group, groups
from nroy.covariance.vecchia import Vecchia
from nroy.settings.covariance import Kernel

_ROWS = 64
MOST_DENSE = 3000
JITTER = 1e-10
"""The independent share that lets the smoothest correlations be factored."""


def correlate(kernel: Kernel, distances: Floats) -> Floats:
    # Beyond this the correlation is nil, and smaller numbers would be slow to compute with.
    distances = np.minimum(distances, 10.0 if kernel == "gaussian" else 50.0)
    if kernel == "gaussian":
        return np.exp(-(distances**2))
    if kernel == "exponential":
        return np.exp(-distances)
    if kernel == "matern32":
        distances *= np.sqrt(3)
        return (1 + distances) * np.exp(-distances)
    distances *= np.sqrt(5)
    return (1 + distances * (1 + distances / 3)) * np.exp(-distances)


@dataclass(frozen=True, eq=False)
class Correlation:
    """It keeps its factor, which serves any sds."""

    kernel: Kernel
    places: Floats
    """A row of coordinates for each cell, in lengths."""

    def among(self, cells: Indices) -> Floats:
        places, matrix = self.places[cells], np.empty((len(cells), len(cells)))
        for start in range(0, len(cells), _ROWS):
            rows, columns = slice(start, start + _ROWS), slice(start + _ROWS)
            matrix[rows, columns] = strip = correlate(self.kernel, cdist(places[rows], places[columns]))
            matrix[columns, rows] = strip.T
        return matrix

    @cached_property
    def groups(self) -> list[Group]:
        cells = np.arange(len(self.places))
        return [Group(cells, cells[:0])] if len(cells) <= MOST_DENSE else groups(self.places)

    @cached_property
    def factor(self) -> Vecchia:
        return Vecchia(self.groups, lambda cells: self.among(cells) + JITTER * np.eye(len(cells)))
