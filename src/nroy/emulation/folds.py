"""Which runs cross-validation must leave out together.

In a grid, a one-at-a-time or a Saltelli design, each run has neighbours that share all its inputs but one.
Leaving out that run alone tests nothing about the values between the levels, or far from the neighbours.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nroy.arrays import Floats, Indices, Mask

# A design is structured if this fraction of its distinct runs are in chains of three such neighbours or more,
# and the chains run along more than one axis.
_MIN_STRUCTURED_FRACTION = 0.5
# Chains are left out as blocks if none holds more than this fraction of the runs.
_MAX_BLOCK_FRACTION = 1 / 3
# In such a design, levels are left out if they hold this fraction of the runs. In any other, if they are few.
_MIN_LEVEL_FRACTION, _MAX_FEW_LEVELS = 1 / 12, 4
_MIN_CHAIN_SIZE, _DECIMALS = 3, 9


class DesignStructure(NamedTuple):
    partitions: tuple[Indices, ...] = ()
    """Each labels the runs. Those with one label are left out together."""
    level_inputs: tuple[int, ...] = ()
    """The inputs whose levels those are. Empty if the only partition is into blocks."""


UNSTRUCTURED = DesignStructure()


def find_structure(inputs: Floats, has_gaps: Mask) -> DesignStructure:
    """`has_gaps` marks the inputs that can take values between the runs' own."""
    points, run_rows = np.unique(inputs.round(_DECIMALS), axis=0, return_inverse=True)
    axes = np.flatnonzero(has_gaps & (np.ptp(points, axis=0) > 0))
    is_structured = False
    if len(axes) > 1:
        blocks, axis_count = _find_chains(points, axes)
        sizes = np.bincount(blocks)
        is_structured = bool(
            axis_count > 1 and np.mean(sizes[blocks] >= _MIN_CHAIN_SIZE) >= _MIN_STRUCTURED_FRACTION
        )
        if (
            is_structured
            and sizes.max() <= _MAX_BLOCK_FRACTION * len(points)
            and _is_spread(points[:, axes], blocks)
        ):
            return DesignStructure((blocks[run_rows],))
    levels = {int(axis): np.unique(points[:, axis], return_inverse=True)[1] for axis in axes}
    levels = {
        axis: labels for axis, labels in levels.items() if _has_levels(np.bincount(labels), is_structured)
    }
    return DesignStructure(tuple(labels[run_rows] for labels in levels.values()), tuple(levels))


def _has_levels(counts: Indices, is_structured: bool) -> bool:
    """`counts` is the number of runs at each value of an input."""
    if not is_structured:
        return bool(len(counts) <= _MAX_FEW_LEVELS and counts.mean() >= _MIN_CHAIN_SIZE)
    is_level = counts >= max(_MIN_LEVEL_FRACTION * counts.sum(), 2)
    return bool(counts[is_level].sum() > _MIN_STRUCTURED_FRACTION * counts.sum())


def _is_spread(points: Floats, blocks: Indices) -> bool:
    """Whether the blocks have distinct values, unlike copies of one grid for each of several choices."""
    return all(len(np.unique(values)) > max(int(blocks.max()), _MAX_FEW_LEVELS) for values in points.T)


def _find_chains(points: Floats, axes: Indices) -> tuple[Indices, int]:
    """A label for each point, shared by those that steps along single axes connect, and how many axes do."""
    firsts = []
    for axis in axes:
        _, rows, labels = np.unique(
            np.delete(points, axis, axis=1), axis=0, return_index=True, return_inverse=True
        )
        firsts.append(rows[labels])
    edges = np.tile(np.arange(len(points)), len(axes)), np.concatenate(firsts)
    labels = connected_components(coo_array((np.ones(len(edges[0])), edges), (len(points),) * 2))[1]
    return labels, sum(len(np.unique(rows)) < len(points) for rows in firsts)
