"""The posterior of a Gaussian process's lengths and nugget."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from math import isqrt
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from nroy.arrays import Floats, Indices, Mask
from nroy.emulation.kernels import KERNELS, lift
from nroy.emulation.tabulated import quickest
from nroy.emulation.trend import regressors
from nroy.lapack import factor_of, inverse_from_factor

SMALLEST_NUGGET = 1e-11
_PRIOR_SHAPE = 0.2
# Gu's price for a unit of inverse length grows with the inputs, until it smooths away the weaker ones.
# With few runs that is still needed, or the intervals come out too narrow.
_HIGHEST_PRICE, _AMPLE_RUNS_PER_INPUT = 2.0, 4
# Without this rounding of the prior's corner at zero, an input that is switched off can never come back.
_ROUNDING = 0.1


@dataclass(frozen=True)
class Model:
    """All that is chosen before conditioning on the runs."""

    kernel: str
    terms: Indices
    inverse_lengths: Floats
    nugget: float
    """The variance of the noise, as a multiple of the process's."""

    def at(self, logs: Floats) -> Self:
        return replace(self, inverse_lengths=np.exp(logs[:-1]), nugget=float(np.exp(logs[-1])))

    def revived(self) -> Self:
        """A warm start from which an input or noise that was switched off can come back."""
        floor = min(np.exp(-2.5), self.inverse_lengths.max() / 4)
        return replace(
            self, inverse_lengths=np.maximum(self.inverse_lengths, floor), nugget=max(self.nugget, 1e-8)
        )


def pair_distances(inputs: Floats, inverse_lengths: Floats) -> Floats:
    """The s of each pair of runs, once, so that a kernel has half the work."""
    left, right = np.ones((2, len(inverse_lengths) + 2, len(inputs)))
    left[2:] = scaled = ((inputs - 0.5) * inverse_lengths).T
    # The margin exceeds the product's round-off, so s stays positive.
    left[0] = right[1] = (scaled * scaled).sum(axis=0) * (1 + 1e-14) + 1e-300
    right[2:] = -2 * scaled
    return (left.T @ right)[_above_diagonal(len(inputs))]


def _lower_triangle(pairs: Floats) -> Floats:
    size = isqrt(2 * len(pairs)) + 1
    upper = np.zeros((size, size))
    upper[_above_diagonal(size)] = pairs
    return upper.T


@lru_cache(maxsize=4)
def _above_diagonal(size: int) -> Mask:
    return ~np.tri(size, dtype=bool)


def factorise(pairs: Floats, nugget: float) -> Floats:
    """The lower Cholesky factor, from the correlation of each pair of runs."""
    while True:
        matrix = _lower_triangle(pairs)
        matrix.flat[:: len(matrix) + 1] = 1 + nugget
        try:
            return factor_of(matrix)
        except np.linalg.LinAlgError:  # Round-off demands a larger nugget.
            nugget = 10 * max(nugget, SMALLEST_NUGGET)


class Posterior:
    """Minus the log posterior of the log inverse lengths and log nugget.

    The mean's coefficients and the variance are integrated out, and the prior is the jointly robust
    one of Gu (2019). Several columns of values share the model and have a free covariance.
    """

    def __init__(self, inputs: Floats, values: Floats, model: Model) -> None:
        self._inputs, self._kernel, lifted = inputs, KERNELS[model.kernel], lift(inputs)
        self._correlations = quickest(model.kernel)
        self._columns = np.asfortranarray(np.column_stack([regressors(lifted, model.terms), values]))
        runs, dimensions = inputs.shape
        terms = len(model.terms)
        self._outputs = self._columns.shape[1] - terms
        self._powers = np.repeat([self._outputs, runs - terms], [terms, self._outputs])
        self._spacings = np.append(np.full(dimensions, runs ** (-1 / dimensions)), 1)
        self._roundings = np.append(np.full(dimensions, _ROUNDING), 0)
        self._rate = self._spacings[0] * (_PRIOR_SHAPE + dimensions)
        if runs > _AMPLE_RUNS_PER_INPUT * dimensions:
            self._rate = min(self._rate, _HIGHEST_PRICE / self._spacings[0])
        self._rows = lifted.T.copy()

    def __call__(self, logs: Floats) -> tuple[float, Callable[[], tuple[Floats, Floats]]]:
        """The value, and a function that gives the gradient and curvature there, which cost more."""
        parameters = np.exp(logs)
        s = pair_distances(self._inputs, parameters[:-1]) * self._kernel.stretch
        correlation = self._correlations(s.copy())
        factor = factorise(correlation, parameters[-1])
        packed, reflectors, *_ = lapack.dgeqrf(lapack.dtrtrs(factor, self._columns, lower=1)[0])
        roughness = self._spacings @ np.hypot(parameters, self._roundings)
        value = self._outputs * np.log(factor.diagonal()).sum()
        value += self._powers @ np.log(np.abs(packed.diagonal()) + 1e-150)
        value += self._rate * roughness - _PRIOR_SHAPE * np.log(roughness)
        return float(value), partial(
            self._derivatives, parameters, s, correlation, factor, packed, reflectors
        )

    def _derivatives(
        self, parameters: Floats, s: Floats, correlation: Floats, factor: Floats, *packed: Floats
    ) -> tuple[Floats, Floats]:
        """The curvature is the average information of Gilmour, Thompson and Cullis (1995)."""
        white = lapack.dorgqr(*packed)[0]
        axes = lapack.dtrtrs(factor, white, lower=1, trans=1)[0]
        slope = _lower_triangle(self._kernel.slope(s, correlation))
        chain = 2 * self._kernel.stretch * parameters**2
        chain[-1] = parameters[-1]
        rounded = np.hypot(parameters, self._roundings)
        prior = self._spacings * parameters**2 / rounded

        curvature = np.diag(self._rate * prior * (parameters / rounded) ** 2)
        whole = slope + slope.T
        for axis in axes.T[-self._outputs :]:
            moved = np.concatenate([self._weighted_squares(whole, axis), axis[None]]).T * chain
            moved = lapack.dtrtrs(factor, moved, lower=1, overwrite_b=1)[0]
            moved -= white @ (white.T @ moved)
            curvature += self._powers[-1] / 2 * moved.T @ moved

        # The value changes by sum(weights * change in the matrix) / 2. Only the lower triangle is kept.
        weights = inverse_from_factor(factor)
        axes *= np.sqrt(self._powers)
        weights = blas.dsyrk(-1.0, axes, self._outputs, weights, lower=1, overwrite_c=1)
        by_nugget = weights.trace() / 2
        weights *= slope
        sums, x = self._rows[: len(chain)] @ weights, self._rows[1 : len(chain)]
        by_lengths = np.vecdot(x, x * (sums[0] + weights.sum(axis=1)) - 2 * sums[1:])
        prior *= self._rate - _PRIOR_SHAPE / (self._spacings @ rounded)
        return chain * np.concatenate([by_lengths, [by_nugget]]) + prior, curvature

    def _weighted_squares(self, weights: Floats, vector: Floats) -> Floats:
        """For each input, (weights * squared differences) @ vector, with no array of pairs by inputs."""
        sums, squares = (self._rows * vector) @ weights.T, len(self._spacings)
        x = self._rows[1:squares]
        return (x * sums[0] - 2 * sums[1:squares]) * x + sums[squares:]
