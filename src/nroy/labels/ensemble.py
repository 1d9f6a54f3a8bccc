"""The runs of one output from all the waves so far, as one matrix that is read in blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import xarray as xr

from nroy.arrays import Floats, Indices
from nroy.errors import InputError, listing
from nroy.labels import observed, transforms
from nroy.labels.average import averaged_dims
from nroy.labels.grid import Grid
from nroy.labels.markers import refuse_markers
from nroy.labels.observed import observed_values
from nroy.labels.runs import Runs
from nroy.settings.observation import Observation
from nroy.settings.selection import Selection

_OUTLYING = 50
_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    name: str
    grid: Grid
    cells: Indices
    """The cells that all usable runs have."""
    waves: tuple[Runs, ...]
    """Those with usable runs."""
    selection: Selection
    failed: Mapping[str, str]
    missing: tuple[str, ...]
    notes: tuple[str, ...]
    withheld_cells: Indices | None = None
    """Those whose observation is treated as blank, to score forecasts on."""

    def __repr__(self) -> str:
        return f"Ensemble({self.name!r}, {len(self.ids)} runs, {len(self.cells):,} cells)"

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return tuple(run for wave in self.waves for run in wave.ids)

    def raw(self, columns: slice | Indices = slice(None)) -> Floats:
        """A fresh float64 block of runs by columns, where columns index into `cells`."""
        cells = self.cells[columns]
        block, start = np.empty((len(self.ids), len(cells))), 0
        for wave in self.waves:
            own: Any = np.searchsorted(wave.cells, cells)
            if len(own) and (np.diff(own) == 1).all():
                own = slice(own[0], own[-1] + 1)
            block[start : start + len(wave.ids)] = np.asarray(wave.values[:, own])
            start += len(wave.ids)
        return block

    def read(self, columns: slice | Indices = slice(None)) -> Floats:
        """As `raw`, floored and transformed."""
        return transforms.apply(self.raw(columns), self.selection)

    @cached_property
    def variances(self) -> Floats:
        """Each cell's variance over the runs, floored and transformed."""
        blocks = self._read_blocks(np.arange(len(self.cells)))
        return np.concatenate([(runs - runs[0]).var(axis=0, ddof=1) for runs in blocks])

    def combine_runs(self, weights: Floats, columns: Indices) -> Floats:
        """Weighted sums of the floored and transformed runs. The last axis of `weights` is the runs'."""
        return np.concatenate([weights @ runs for runs in self._read_blocks(columns)], axis=-1)

    def sum_squares(self, weights: Floats, columns: Indices) -> Floats:
        """In each column, the sum of the squares of `combine_runs`, without holding them all."""
        return np.concatenate([np.sum((weights @ runs) ** 2, axis=0) for runs in self._read_blocks(columns)])

    def _read_blocks(self, columns: Indices) -> Iterator[Floats]:
        step = max(1, _BLOCK_VALUES // len(self.ids))
        return (self.read(columns[start : start + step]) for start in range(0, len(columns), step))

    def observation(self, values: Any, what: str) -> Floats:
        """An observation as a flat raw vector over the grid, selected and averaged as the runs are."""
        fine, support = (self.waves[0].fine, self.waves[0].support) if self.waves else (None, None)
        return observed.observation(values, self.grid, fine, support, self.selection, what)

    def by_cell(self, values: Any, what: str, power: int = 1) -> Floats:
        """Sds (power 1) or variances (2) as a flat vector over the grid. Power 0 converts no units."""
        what = observed.described(values, what)
        chosen = observed.selected(values, self.selection, self.grid, what)
        for dim in averaged_dims(chosen, self.selection) if isinstance(chosen, xr.DataArray) else ():
            if chosen.sizes[dim] > 1:
                raise InputError(
                    f"{what} varies along {dim}, which is averaged. Give it for the mean itself."
                )
        return self.grid.align(chosen, what, power)


def pool(name: str, runs: Sequence[Runs], observation: Observation) -> Ensemble:
    """All the waves' runs of one output, oldest first."""
    usable = [wave for wave in runs if wave.ids]
    for wave in usable:
        _check_preparation(name, wave, observation)
    grid = (usable or runs)[0].grid
    waves = tuple(wave.on(grid, f"the later runs of {name}") for wave in usable)
    masks = (np.bincount(wave.cells, minlength=grid.size).astype(bool) for wave in waves)
    cells = np.flatnonzero(reduce(np.logical_and, masks, np.full(grid.size, bool(waves))))
    if waves and not cells.size:
        raise InputError(f"{name}: no cell has a value in every run. Check select, and the runs' masks.")
    ensemble = Ensemble(
        name,
        grid,
        cells,
        waves,
        observation,
        {run: reason for wave in runs for run, reason in wave.failed.items()},
        tuple(run for wave in runs for run in wave.missing),
        tuple(dict.fromkeys(note for wave in runs for note in wave.notes)),
    )
    if not waves:
        return ensemble
    _check_domain(ensemble)
    notes = [*ensemble.notes, *_outliers(ensemble)]
    if (values := observed_values(observation)) is not None:
        ensemble.observation(values, f"the observation of {name}")
        for product in observed.observed_arrays(observation):
            refuse_markers(ensemble, product, f"the observation of {name}")
        notes += observed.unmatched_names(values, grid, name)
        grid = Grid(grid.template, observed.layouts(values, grid, observation))
    return replace(ensemble, grid=grid, notes=tuple(notes))


def _check_preparation(name: str, wave: Runs, selection: Selection) -> None:
    for key, value in selection.preparation().items():
        if wave.preparation.get(key, value) != value:
            raise InputError(
                f"{name}: {key} is now {value} but was {wave.preparation[key]} when earlier runs were "
                "stored. Match those waves again from their runs, or add the new quantity as another output."
            )


def _check_domain(ensemble: Ensemble) -> None:
    if ensemble.selection.transform == "none":
        return
    step = max(1, _BLOCK_VALUES // len(ensemble.ids))
    for start in range(0, len(ensemble.cells), step):
        block = ensemble.raw(slice(start, start + step))
        if np.isfinite(transforms.apply([block.min(), block.max()], ensemble.selection)).all():
            continue
        row, column = np.argwhere(~np.isfinite(transforms.apply(block, ensemble.selection)))[0]
        place = f" at {ensemble.grid.names([ensemble.cells[start + column]])[0]}" * bool(ensemble.grid.dims)
        raise InputError(
            f"{ensemble.name} is {block[row, column]:g}{place} in run {ensemble.ids[row]}, but "
            + transforms.requirement(ensemble.selection)
        )


def _outliers(ensemble: Ensemble) -> list[str]:
    """Name the runs that lie far from all the rest, judged on a sample of the cells."""
    count = len(ensemble.cells)
    # In stretches, which are quick to read from disk.
    starts = range(0, count, max(256, count // 16))
    sample = np.hstack([ensemble.raw(slice(start, start + 256)) for start in starts])
    distances = np.abs(sample - np.median(sample, axis=0)).mean(axis=1)
    typical = np.quantile(distances, 0.75, method="lower")
    far = np.flatnonzero(distances > _OUTLYING * typical)
    if typical == 0 or not far.size:
        return []
    return [
        f"{ensemble.name}: run {listing([ensemble.ids[row] for row in far])} is up to "
        f"{distances.max() / typical:,.0f} times as far from the median run as most are. "
        "It is kept; if it blew up, set valid to leave it out."
    ]
