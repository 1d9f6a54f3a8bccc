"""A covariance as a sum of stated parts, which can be added, scaled and cut before it is factored."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nroy.arrays import Floats, Indices
from nroy.covariance.kernels import Correlation


class Correlated(NamedTuple):
    sd: Floats
    correlation: Correlation


@dataclass(frozen=True, eq=False)
class Terms:
    independent: Floats
    correlated: tuple[Correlated, ...] = ()
    matrices: tuple[Floats, ...] = ()

    def __len__(self) -> int:
        return len(self.independent)

    def __add__(self, other: Self) -> Terms:
        return Terms(
            self.independent + other.independent,
            self.correlated + other.correlated,
            self.matrices + other.matrices,
        )

    def times(self, multiple: float | Floats) -> Terms:
        """With every sd, or each cell's, multiplied."""
        by_cell = np.broadcast_to(multiple, len(self))
        if not by_cell.any():
            return Terms(np.zeros(len(self)))
        return Terms(
            self.independent * by_cell**2,
            tuple(Correlated(sd * by_cell, correlation) for sd, correlation in self.correlated),
            tuple(matrix * np.outer(by_cell, by_cell) for matrix in self.matrices),
        )

    def over(self, cells: Indices) -> Terms:
        return Terms(
            self.independent[cells],
            tuple(Correlated(sd[cells], Correlation(c.kernel, c.places[cells])) for sd, c in self.correlated),
            tuple(matrix[np.ix_(cells, cells)] for matrix in self.matrices),
        )

    @property
    def is_diagonal(self) -> bool:
        return not self.correlated and not self.matrices

    @property
    def diagonal(self) -> Floats:
        parts = [*(part.sd**2 for part in self.correlated), *(matrix.diagonal() for matrix in self.matrices)]
        return sum(parts, self.independent)

    def dense(self, cells: Indices | None = None) -> Floats:
        cells = np.arange(len(self)) if cells is None else cells
        total = np.diag(self.independent[cells])
        for sd, correlation in self.correlated:
            part = correlation.among(cells)
            part *= sd[cells]
            part *= sd[cells, None]
            total += part
        for matrix in self.matrices:
            total += matrix[np.ix_(cells, cells)]
        return total

    def multiply(self, columns: Floats) -> Floats:
        product = self.independent[:, None] * columns
        for sd, correlation in self.correlated:
            product += sd[:, None] * correlation.factor.multiply(sd[:, None] * columns)
        return sum((matrix @ columns for matrix in self.matrices), product)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Rows with this covariance, which may be singular."""
        shape = (len(self), count)
        columns = np.sqrt(self.independent)[:, None] * rng.standard_normal(shape)
        for sd, correlation in self.correlated:
            columns += sd[:, None] * correlation.factor.colour(rng.standard_normal(shape))
        for matrix in self.matrices:
            variances, axes = np.linalg.eigh(matrix)
            columns += axes * np.sqrt(np.maximum(variances, 0)) @ rng.standard_normal(shape)
        return columns.T
