"""One wave's runs of one output, as they are stored."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import xarray as xr
lazy import netCDF4

from nroy.arrays import Floats, Indices, Mask
from nroy.labels.align import locate
from nroy.labels.grid import Grid
from nroy.labels.groups import from_group, to_group
from nroy.labels.spill import Matrix, collect, fits_in_memory
from nroy.labels.units import conversion, units_of

_DIMS = ("usable_run", "kept_cell")


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """After select, valid, the shared mask and averaging, but before the floor and the transform."""

    grid: Grid
    ids: tuple[str, ...]
    """The usable runs, in the design's order."""
    cells: Indices
    values: Matrix
    """Runs by cells: an array or, when large, values on disk."""
    failed: Mapping[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    preparation: Mapping[str, Any] = field(default_factory=dict)
    fine: Grid | None = None
    """The grid before averaging, if there was any."""
    support: Mask | None = None
    """The cells of the fine grid that were averaged."""

    def __repr__(self) -> str:
        return (
            f"Runs({len(self.ids)} usable, {len(self.failed)} failed, {len(self.missing)} missing, "
            f"{len(self.cells):,} cells)"
        )

    def on(self, grid: Grid, what: str) -> Self:
        """The same runs on another wave's grid, which may be in another order or in other units."""
        if grid.same_as(self.grid):
            return self
        columns = np.full(self.grid.size + 1, -1)
        columns[self.cells] = np.arange(len(self.cells))
        columns = columns[locate(grid.template, self.grid.template, what)]
        cells = np.flatnonzero(columns >= 0)
        scale, offset = conversion(units_of(self.grid.template), units_of(grid.template), what)
        rows = (row[columns[cells]] * scale + offset for row in self._rows())
        return replace(self, grid=grid, cells=cells, values=collect(rows, len(cells)))

    def _rows(self) -> Iterator[Floats]:
        return (np.asarray(self.values[row : row + 1, :])[0] for row in range(len(self.ids)))

    def to_tree(self) -> xr.DataTree:
        """Values that are on disk are left out, for `append_values` to add to the saved tree."""
        values = {"values": (_DIMS, self.values)} if isinstance(self.values, np.ndarray) else {}
        record = {key: getattr(self, key) for key in ("ids", "failed", "missing", "notes", "preparation")}
        groups = {
            "/": xr.Dataset(attrs={"record": json.dumps(record)}),
            "values": xr.Dataset(values),
            "grid": _masked_grid(self.grid, self.cells),
        }
        if self.fine is not None:
            groups["fine_grid"] = _masked_grid(self.fine, self.support)
        return xr.DataTree.from_dict(groups)

    def append_values(self, path: Path, group: str) -> None:
        """Write the values that `to_tree` left out, a run at a time, where its tree was saved."""
        if isinstance(self.values, np.ndarray):
            return
        with netCDF4.Dataset(path, "a") as file:
            own = file.createGroup(f"{group.rstrip('/')}/values")
            for dim, size in zip(_DIMS, self.values.shape, strict=True):
                own.createDimension(dim, size)
            stored = own.createVariable("values", self.values.dtype, _DIMS, contiguous=True, fill_value=False)
            for number, row in enumerate(self._rows()):
                stored[number] = row

    @classmethod
    def from_tree(cls, tree: xr.DataTree) -> Self:
        """Large values stay in the tree's file until they are used."""
        values = tree["values"]["values"].variable
        record = json.loads(tree.attrs["record"])
        grid, kept = _grid_and_mask(tree["grid"])
        fine, support = _grid_and_mask(tree["fine_grid"]) if "fine_grid" in tree.children else (None, None)
        return cls(
            grid,
            tuple(record["ids"]),
            np.flatnonzero(kept),
            values.values if fits_in_memory(values) else values,
            record["failed"],
            tuple(record["missing"]),
            tuple(record["notes"]),
            record["preparation"],
            fine,
            support,
        )


def _masked_grid(grid: Grid, cells: Any) -> xr.Dataset:
    kept = np.zeros(grid.size, dtype=np.int8)
    kept[cells] = 1
    return to_group(grid, kept)


def _grid_and_mask(group: Any) -> tuple[Grid, Mask]:
    kept = from_group(group)
    return Grid.of(kept), kept.values.ravel().astype(bool)
