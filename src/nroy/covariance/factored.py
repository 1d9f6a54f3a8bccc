"""The operations on a covariance W, and the two exact ways to carry them out."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy import linalg

from nroy.arrays import Floats
from nroy.errors import InputError
from nroy.lapack import triangle
from nroy.parallel import thread_map

Read = Callable[[slice], Floats]
"""Gives the same few rows over any slice of the cells."""

_BLOCK = 8192
_BLOCKS_AT_ONCE = 4
# Below this share of its variance, what a cell adds to those before it is rounding error.
_LEAST_PIVOT = 1e-13


class Singular(InputError):
    """Some combination of the cells has no variance."""

    def __init__(self, what: str = "A covariance") -> None:
        super().__init__(what)

    def __str__(self) -> str:
        return (
            f"{self.args[0]} is singular (not positive definite), which demands an exact match of some "
            "pattern. Add variance that is independent between cells, or use a rougher correlation."
        )


class CellCovariance(ABC):
    diagonal: Floats
    method: str
    is_diagonal = False

    def __repr__(self) -> str:
        return f"CellCovariance({len(self.diagonal):,} cells, {self.method})"

    @abstractmethod
    def solve(self, rows: Floats) -> Floats:
        """Each row times the inverse of W."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Rows with mean 0 and covariance W."""

    @abstractmethod
    def embed(self, read: Read) -> Floats:
        """Short rows whose plain inner products are those of the given rows under the inverse of W."""


def cholesky(matrix: Floats) -> Floats:
    try:
        lower = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise Singular from None
    if (lower.diagonal() ** 2 < _LEAST_PIVOT * matrix.diagonal()).any():
        raise Singular
    return lower


class Diagonal(CellCovariance):
    method = "independent cells"
    is_diagonal = True

    def __init__(self, variances: Floats) -> None:
        self.diagonal = variances

    def solve(self, rows: Floats) -> Floats:
        return rows / self.diagonal

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.standard_normal((count, len(self.diagonal))) * np.sqrt(self.diagonal)

    def embed(self, read: Read) -> Floats:
        sds, so_far = np.sqrt(self.diagonal), list[Floats]()
        blocks = [slice(start, min(start + _BLOCK, len(sds))) for start in range(0, len(sds), _BLOCK)]
        for first in range(0, len(blocks), _BLOCKS_AT_ONCE):
            # Files are read on this thread alone.
            white = [(read(block) / sds[block]).T for block in blocks[first : first + _BLOCKS_AT_ONCE]]
            so_far = [triangle(np.vstack([*so_far, *thread_map(triangle, white)]))]
        return so_far[0].T


class Dense(CellCovariance):
    method = "dense Cholesky factor"

    def __init__(self, matrix: Floats) -> None:
        self.diagonal = matrix.diagonal().copy()
        self._lower = cholesky(matrix)

    def solve(self, rows: Floats) -> Floats:
        return linalg.cho_solve((self._lower, True), rows.T, check_finite=False).T

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.standard_normal((count, len(self.diagonal))) @ self._lower.T

    def embed(self, read: Read) -> Floats:
        columns = read(slice(0, len(self.diagonal))).T
        return triangle(linalg.solve_triangular(self._lower, columns, lower=True, check_finite=False)).T
