"""Correlated covariances that are too large for a dense matrix.

A Vecchia factor is accurate for a correlation alone, but once independent error is added it can misjudge a
uniform bias by a third. So the factor of the sum only guides conjugate gradients, which solve with the parts.
"""

from collections.abc import Callable

import numpy as np

from nroy.arrays import Floats
from nroy.covariance.factored import CellCovariance, Read, Singular, cholesky
from nroy.covariance.kernels import JITTER
from nroy.covariance.terms import Terms
from nroy.covariance.vecchia import Vecchia
from nroy.parallel import thread_map

_COLUMNS = 100
_TOGETHER = 128
_MOST_STEPS = 300


class Large(CellCovariance):
    method = "sparse inverse Cholesky factors (Vecchia)"

    def __init__(self, terms: Terms) -> None:
        self.diagonal, self._terms = terms.diagonal, terms
        main = max(terms.correlated, key=lambda part: np.mean(part.sd**2 / self.diagonal))
        self.guide = Vecchia(main.correlation.groups, terms.dense)
        self._is_one_part = bool((self.diagonal - main.sd**2 <= JITTER * self.diagonal).all())

    def solve(self, rows: Floats) -> Floats:
        columns = np.atleast_2d(rows).T
        return self._solve(columns, 1e-12)[0].T.reshape(rows.shape)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        if self._is_one_part:
            return self.guide.colour(rng.standard_normal((len(self.diagonal), count))).T
        return self._terms.draw(count, rng)

    def embed(self, read: Read) -> Floats:
        # The inner products of a basis that is nearly orthonormal lose no digits.
        basis, upper = np.linalg.qr(self.guide.whiten(read(slice(0, len(self.diagonal))).T))
        basis = self.guide.colour(basis)
        solved, left = self._solve(basis, 1e-5)
        # With what is left of the equations added, the error is of second order.
        return upper.T @ cholesky(solved.T @ (basis + left))

    def _solve(self, columns: Floats, tolerance: float) -> tuple[Floats, Floats]:
        """The solution, and what it leaves of the columns."""
        if self._is_one_part:
            return self.guide.solve(columns), np.zeros(columns.shape)
        for part in self._terms.correlated:
            _ = part.correlation.factor  # Made once, before the threads ask for it.
        solved, left = np.zeros(columns.shape), np.array(columns, order="C")
        for block in np.array_split(np.arange(columns.shape[1]), -(-columns.shape[1] // _TOGETHER)):
            own = np.s_[:, block[0] : block[-1] + 1]
            self._descend(solved[own], left[own], tolerance)
        return solved, left

    def _descend(self, solved: Floats, left: Floats, tolerance: float) -> None:
        """Block conjugate gradients, in place, until each squared residual is `tolerance` of the first.

        The guide errs along a few smooth patterns, which columns that share their directions soon find.
        """
        guided = directions = in_threads(self.guide.solve, left)
        enough = tolerance * _dots(left, guided)
        for _ in range(_MOST_STEPS):
            if (_dots(left, guided) <= enough).all():
                return
            images = in_threads(self._terms.multiply, directions)
            inverse = _inverse(directions.T @ images)
            steps = inverse @ (directions.T @ left)
            solved += directions @ steps
            left -= images @ steps
            guided = in_threads(self.guide.solve, left)
            directions = guided - directions @ (inverse @ (images.T @ guided))
        raise Singular


def in_threads(function: Callable[[Floats], Floats], columns: Floats) -> Floats:
    """A function that treats each column by itself."""
    parts = np.array_split(
        columns, 2 * -(-columns.shape[1] // _COLUMNS) if columns.shape[1] > 8 else 1, axis=1
    )
    return np.hstack(thread_map(lambda part: function(np.ascontiguousarray(part)), parts))


def _dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->j", first, second)


def _inverse(gram: Floats) -> Floats:
    """It passes over directions that are nil, or that repeat others."""
    sizes = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf))
    return np.linalg.pinv(gram / sizes / sizes[:, None], 1e-12, hermitian=True) / sizes / sizes[:, None]
