"""The marginal likelihood of a discrepancy's hyperparameters, and its gradient.

The residual at the best fit is the sum of the observation's error, the discrepancy, the emulator's error and
a linear effect of the parameters. The last two, and the part of the discrepancy that resembles the runs, are
random effects that are integrated out. The rest takes Vecchia's approximation, in blocks of equal size.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from nroy.arrays import Floats, Indices
from nroy.covariance import Terms
from nroy.covariance.kernels import correlate
from nroy.covariance.ordering import groups
from nroy.settings.covariance import Kernel

_GROUP_SIZE, _NEIGHBOUR_COUNT = 28, 36
_LOG_LENGTH_STEP = 1e-6
_RELATIVE_JITTER = 1e-12


class Hyperparameters(NamedTuple):
    variances: Floats
    """For the correlated part, then the independent part: the multiple of each variance profile."""
    ensemble_weight: float
    """The multiple of the term that resembles the runs."""
    lengths: Floats


class RandomEffects(NamedTuple):
    columns: Floats
    """Cells by: patterns of the runs, then the parameters' effects for one prior sd, then the residual."""
    emulator_variances: Floats
    """Of each pattern's weight. The ensemble term adds `ensemble_weight` to each."""
    prior_offsets: Floats
    """Of the best fit from each parameter's prior mean, in prior sds."""


class BlockLikelihood:
    def __init__(
        self, error: Terms, profiles: Floats, coordinates: Sequence[Floats], ordering_coordinates: Floats
    ) -> None:
        """`profiles` has a row of variances by cell for each profile.

        `coordinates` has a block for each fitted length, and last one that is in lengths already.
        """
        cell_groups = groups(ordering_coordinates, _GROUP_SIZE, _NEIGHBOUR_COUNT)
        members = [np.concatenate([group.given, group.cells]) for group in cell_groups]
        positions = np.arange(max(map(len, members)))
        # Short blocks are padded with independent cells of variance 1 and value 0.
        self._is_cell = positions < np.array([[len(cells)] for cells in members])
        self._is_given = positions < np.array([[len(group.given)] for group in cell_groups])
        self._cells: Indices = np.array([np.resize(cells, len(positions)) for cells in members])
        self._errors = np.tile(np.eye(len(positions)), (len(members), 1, 1))
        for matrix, cells in zip(self._errors, members, strict=True):
            matrix[: len(cells), : len(cells)] = error.dense(cells)
        self._profiles = profiles[:, self._cells] * self._is_cell
        blocks = (block[self._cells] for block in coordinates)
        self._squares = np.array([np.sum((b[:, :, None] - b[:, None]) ** 2, axis=3) for b in blocks])

    def compute_deviance(
        self, kernel: Kernel, values: Hyperparameters, effects: RandomEffects
    ) -> tuple[float, Callable[[], Hyperparameters]]:
        """Minus twice the log likelihood, and a function that gives its gradient by the values' logs."""
        variances = np.tensordot(values.variances, self._profiles, 1)
        distances = self._compute_distances(values)
        correlated = _compute_covariances(kernel, distances, variances[0])
        inverse = self._invert_factors(correlated, variances[1])
        white = inverse @ self._gather_columns(effects.columns)
        is_counted, diagonal = ~self._is_given, np.arange(inverse.shape[1])
        deviance, by_gram, by_ensemble = _integrate_effects(
            white[is_counted], effects, values.ensemble_weight
        )

        def compute_gradient() -> Hyperparameters:
            # The derivative by each block's matrix. The conditioning cells alone contribute nothing.
            adjoint = -(white @ by_gram) @ white.mT
            adjoint *= is_counted[:, :, None] | is_counted[:, None]
            adjoint[:, diagonal, diagonal] += is_counted
            adjoint = inverse.mT @ adjoint @ inverse
            shorter = _compute_covariances(kernel, distances * (1 + _LOG_LENGTH_STEP), variances[0])
            by_square = adjoint * (correlated - shorter) / (_LOG_LENGTH_STEP * distances**2 + 1e-300)
            by_lengths = np.tensordot(self._squares[:-1], by_square, 3) / values.lengths**2
            by_cell = [
                np.vecdot(adjoint, correlated) / (variances[0] + 1e-300),
                adjoint[:, diagonal, diagonal],
            ]
            by_variances = values.variances * np.einsum("pbc,qbc->pq", by_cell, self._profiles)
            return Hyperparameters(by_variances, by_ensemble, by_lengths)

        return deviance - 2 * float(
            np.log(inverse[:, diagonal, diagonal][is_counted]).sum()
        ), compute_gradient

    def _gather_columns(self, columns: Floats) -> Floats:
        return columns[self._cells] * self._is_cell[:, :, None]

    def _compute_distances(self, values: Hyperparameters) -> Floats:
        return np.sqrt(np.tensordot(np.append(values.lengths**-2.0, 1), self._squares, 1))

    def _invert_factors(self, correlated: Floats, independent: Floats) -> Floats:
        """Each block's inverse Cholesky factor."""
        matrices, diagonal = self._errors + correlated, np.arange(correlated.shape[1])
        matrices[:, diagonal, diagonal] *= 1 + _RELATIVE_JITTER
        matrices[:, diagonal, diagonal] += independent
        return np.array(
            [linalg.lapack.dtrtri(lower, lower=True)[0] for lower in np.linalg.cholesky(matrices)]
        )


def _compute_covariances(kernel: Kernel, distances: Floats, variances: Floats) -> Floats:
    sds = np.sqrt(variances)
    return correlate(kernel, distances) * sds[:, :, None] * sds[:, None]


def _integrate_effects(
    white: Floats, effects: RandomEffects, ensemble_weight: float
) -> tuple[float, Floats, float]:
    """Their part of the deviance, and its derivatives by the Gram matrix and by log `ensemble_weight`."""
    variances, pattern_count = effects.emulator_variances + ensemble_weight, len(effects.emulator_variances)
    precisions = np.append(1 / variances, np.ones(len(effects.prior_offsets)))
    prior = np.column_stack(
        [np.diag(np.sqrt(precisions)), np.pad(-effects.prior_offsets, (pattern_count, 0))]
    )
    gram = white.T @ white + prior.T @ prior
    lower = np.linalg.cholesky(gram + np.diag(_RELATIVE_JITTER * gram.diagonal() + 1e-300))
    pivots, inverse = lower.diagonal() ** 2, linalg.lapack.dtrtri(lower, lower=True)[0]
    by_gram = (inverse.T * np.append(np.ones(len(precisions)), pivots[-1])) @ inverse
    by_ensemble = ensemble_weight * np.sum((1 - by_gram.diagonal()[:pattern_count] / variances) / variances)
    return float(np.log(pivots[:-1] / precisions).sum() + pivots[-1]), by_gram, float(by_ensemble)
