"""The runs and the observation along the runs' principal axes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import orth

from nroy.arrays import Floats, Indices
from nroy.basis.rotation import residual_axes

_MAX_FOLD_COUNT = 12


@dataclass(frozen=True, eq=False)
class Coordinates:
    """All that matching needs of an output. Lengths are in sds of the error plus discrepancy."""

    runs: Floats
    """Centred, with one column for each axis, the longest first."""
    observed: Floats
    patterns: Floats
    """Directions that the basis must hold. Those that leave the runs' span add axes of no variance."""
    outside: float
    """The squared length of the part of the observation that no axis reaches."""
    cells: int

    @classmethod
    def of(cls, runs: Floats, observed: Floats, cells: int, patterns: Floats | None = None) -> Self:
        """From whitened rows, or from any with the same inner products."""
        return cls.with_axes(runs, observed, cells, patterns)[0]

    @classmethod
    def with_axes(
        cls, runs: Floats, observed: Floats, cells: int, patterns: Floats | None = None
    ) -> tuple[Self, Floats]:
        """As `of`, with the axes as columns in the frame of the rows."""
        centre = runs.mean(axis=0)
        # LAPACK is quicker on a tall matrix than on a wide one.
        right, lengths, left = np.linalg.svd((runs - centre).T, full_matrices=False)
        left = left.T
        # Round-off makes axes too, but one that is long enough to matter is kept as near that as is safe.
        least = np.clip(0.01, 1e-14 * lengths[0], 1e-11 * lengths[0])
        rank = min(int(np.sum(lengths > least)), len(runs) - 1)
        # A fixed sign makes the axes independent of the frame.
        signs = np.where(np.sum(left[:, :rank] ** 3, axis=0) < 0, -1.0, 1.0)
        axes, scores = right[:, :rank] * signs, left[:, :rank] * lengths[:rank] * signs
        patterns = np.empty((0, len(centre))) if patterns is None else patterns
        if len(patterns):
            beyond = patterns - patterns @ axes @ axes.T
            is_new = np.linalg.norm(beyond, axis=1) > 1e-8 * np.linalg.norm(patterns, axis=1)
            added = span(beyond[is_new])
            axes, scores = np.hstack([axes, added]), np.pad(scores, [(0, 0), (0, added.shape[1])])
        along = (observed - centre) @ axes
        outside = float(np.sum((observed - centre - axes @ along) ** 2))
        return cls(scores, along, patterns @ axes, outside, cells), axes

    @property
    def rank(self) -> int:
        return len(self.observed)

    def reconstruction_error(self, basis: Floats) -> float:
        """The observation's squared distance from the span of orthonormal columns."""
        return self.outside + float(np.sum((self.observed - basis @ (self.observed @ basis)) ** 2))

    def varmse(self, basis: Floats) -> tuple[Floats, Floats]:
        """The reconstruction error and the share of variance explained, by the first 0, 1, 2... columns."""
        errors = [self.reconstruction_error(basis[:, :count]) for count in range(basis.shape[1] + 1)]
        squares = np.append(0, np.sum((self.runs @ basis) ** 2, axis=0))
        return np.array(errors), np.cumsum(squares) / (np.sum(self.runs**2) or 1)

    def discounted_error(self, basis: Floats) -> float:
        """As `reconstruction_error`, with the runs' variance along each other axis added to that of W."""
        axes, squares = residual_axes(self.runs, basis)
        return self.outside + float(
            np.sum((self.observed @ axes) ** 2 / (1 + squares / (len(self.runs) - 1)))
        )

    def novelties(self, groups: Indices) -> Floats:
        """For one run of each group of replicates, its squared distance from the flat through the others."""
        runs = self.runs
        if groups.max() + 1 < len(runs) and runs.size:
            runs = self.of(runs[representatives(groups)], self.observed, self.cells).runs
        lengths = np.linalg.norm(runs, axis=0)
        left = runs[:, lengths > 0] / lengths[lengths > 0]
        alone = np.sum(left**2, axis=1) + 1 / len(left) > 1 - 1e-8
        closeness = np.sum((left / lengths[lengths > 0]) ** 2, axis=1)
        return np.where(alone, 1 / np.maximum(closeness, 1e-300), 0.0)

    def compute_held_out_distance(self, labels: Indices) -> float:
        """The largest squared distance of a run from the flat through the runs with other labels."""
        largest = 0.0
        for fold in np.unique(folds := labels % _MAX_FOLD_COUNT) if self.runs.size else ():
            seen, held = self.runs[folds != fold], self.runs[folds == fold]
            axes, offsets = self.with_axes(seen, self.observed, self.cells)[1], held - seen.mean(axis=0)
            largest = max(largest, float(np.sum((offsets - offsets @ axes @ axes.T) ** 2, axis=1).max()))
        return largest


def representatives(groups: Indices) -> Indices:
    return np.unique(groups, return_index=True)[1]


def span(rows: Floats) -> Floats:
    """Orthonormal columns that span the rows, whatever their sizes."""
    lengths = np.linalg.norm(rows, axis=1)
    if not lengths.any():
        return np.empty((rows.shape[1], 0))
    return orth((rows[lengths > 0] / lengths[lengths > 0, None]).T, rcond=1e-8)


def held_out_residuals(scores: Floats, fields: Floats, groups: Indices) -> Floats:
    """What a regression of centred fields on centred scores leaves of each run, without its replicates."""
    inverse = np.linalg.pinv(scores)
    leverage = np.bincount(groups, np.einsum("ij,ji->i", scores, inverse) + 1 / len(scores))[groups]
    return (fields - scores @ (inverse @ fields)) / np.maximum(1 - leverage, 0.1)[:, None]
