"""Vecchia's approximation: each group of cells depends on the earlier ones only through its neighbours."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import linalg

from nroy.arrays import Floats, Indices
from nroy.covariance.factored import cholesky
from nroy.covariance.ordering import Group
from nroy.parallel import thread_map


class Vecchia:
    """A sparse triangular A such that the covariance is close to the inverse of A'A. Fields are columns."""

    def __init__(self, groups: Sequence[Group], covariance: Callable[[Indices], Floats]) -> None:
        def regress(group: Group) -> tuple[Floats, Floats, Floats]:
            lower, split = cholesky(covariance(np.concatenate([group.given, group.cells]))), len(group.given)
            weights = linalg.solve_triangular(
                lower[:split, :split], lower[split:, :split].T, trans=1, lower=True, check_finite=False
            ).T
            own = lower[split:, split:].copy()
            return weights, own, linalg.lapack.dtrtri(own, lower=True)[0]

        self._steps = [
            (*group, *parts) for group, parts in zip(groups, thread_map(regress, groups), strict=True)
        ]

    def whiten(self, columns: Floats) -> Floats:
        white = np.zeros(columns.shape)
        for cells, given, weights, _, inverse in self._steps:
            white[cells] = inverse @ (columns[cells] - weights @ columns[given])
        return white

    def whiten_transposed(self, white: Floats) -> Floats:
        columns = np.zeros(white.shape)
        for cells, given, weights, _, inverse in self._steps:
            part = inverse.T @ white[cells]
            columns[cells] += part
            columns[given] -= weights.T @ part
        return columns

    def colour(self, white: Floats) -> Floats:
        columns = np.zeros(white.shape)
        for cells, given, weights, own, _ in self._steps:
            columns[cells] = own @ white[cells] + weights @ columns[given]
        return columns

    def solve(self, columns: Floats) -> Floats:
        return self.whiten_transposed(self.whiten(columns))

    def multiply(self, columns: Floats) -> Floats:
        white = np.array(columns, order="C")
        for cells, given, weights, own, _ in reversed(self._steps):
            white[given] += weights.T @ white[cells]
            white[cells] = own.T @ white[cells]
        return self.colour(white)
