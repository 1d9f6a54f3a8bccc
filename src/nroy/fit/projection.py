"""From an output's cells to a few coordinates. Nothing after this depends on the number of cells."""

from typing import Any

import numpy as np
import xarray as xr

from nroy import progress
from nroy.arrays import Floats
from nroy.basis.coordinates import Coordinates
from nroy.covariance.factored import Diagonal
from nroy.errors import InputError, listing
from nroy.fit.comparison import Comparison
from nroy.labels import Ensemble
from nroy.labels.align import pair_dims
from nroy.labels.grid import fits
from nroy.settings.target import Target, is_observation

_WILDEST = 1e9


def whitened(
    target: Target, ensemble: Ensemble, comparison: Comparison | None
) -> tuple[Floats, Floats, Floats]:
    """The runs, the observation and the patterns, as short rows with the inner products of W."""
    columns = comparison.columns if comparison else np.arange(len(ensemble.cells))
    covariance = comparison.matching_covariance if comparison else Diagonal(np.ones(len(columns)))
    listed = target.basis.patterns or []
    stated = [pattern_rows(entry, ensemble) for entry in listed if not is_observation(entry)]
    patterns = np.vstack(
        [np.empty((0, len(columns))), *(rows[:, ensemble.cells[columns]] for rows in stated)]
    )
    if (blank := ~np.isfinite(patterns).all(axis=0)).any():
        where = ensemble.grid.listing(ensemble.cells[columns[blank]])
        raise InputError(f"{ensemble.name}: a pattern is blank at {where}. Write 0 where it is absent.")

    def read(block: slice) -> Floats:
        runs = ensemble.read(columns[block])
        rows = np.vstack([runs, comparison.observed[block] if comparison else runs[0], patterns[:, block]])
        # Unlike the mean, a run takes a cell that never varies to exactly zero.
        rows[: len(runs) + 1] -= runs[0]
        advance(rows.shape[1])
        return rows

    with progress.task(f"Reducing {ensemble.name}", len(columns)) as advance:
        runs, (observed,), patterns = np.split(covariance.embed(read), len(ensemble.ids) + np.arange(2))
    if comparison:
        _refuse_wild_runs(ensemble, runs)
    if any(map(is_observation, listed)):
        patterns = np.vstack([patterns, observed - runs.mean(axis=0)])
    return runs, observed, patterns


def _refuse_wild_runs(ensemble: Ensemble, runs: Floats) -> None:
    """Beside such a run, what the others have to say would be lost in round-off."""
    distances = np.linalg.norm(runs - np.median(runs, axis=0), axis=1)
    if len(wild := np.flatnonzero(distances > _WILDEST * max(np.median(distances), 1))):
        raise InputError(
            f"{ensemble.name}: run {listing([ensemble.ids[row] for row in wild])} is over a billion times as "
            "far from the median run as most are. If it blew up or holds a fill value, set valid to leave it "
            "out; otherwise use a transform."
        )


def coordinates_of(target: Target, ensemble: Ensemble, comparison: Comparison | None) -> Coordinates:
    runs, observed, patterns = whitened(target, ensemble, comparison)
    found = Coordinates.of(
        runs, observed, len(comparison.columns if comparison else ensemble.cells), patterns
    )
    return comparison.evidence(found) if comparison else found


def pattern_rows(patterns: Any, ensemble: Ensemble) -> Floats:
    """One pattern, or several along a dimension that the runs lack, as flat rows over the grid."""
    grid, what = ensemble.grid, f"the patterns of {ensemble.name}"
    if isinstance(patterns, xr.DataArray):
        paired = set(pair_dims(grid.template, patterns).values())
        extra = [dim for dim in patterns.dims if dim not in paired and dim not in ensemble.selection.select]
        several = extra and patterns.ndim > len(grid.dims)
        fields = list(patterns.transpose(extra[0], ...)) if several else [patterns]
    elif hasattr(patterns, "columns"):
        fields = [patterns[column] for column in patterns.columns]
    else:
        fields = (
            [patterns] if fits(np.shape(patterns), grid.shape) or np.ndim(patterns) < 2 else list(patterns)
        )
    return np.array([ensemble.by_cell(field, what, power=0) for field in fields])
