"""Runs as they come, from memory or from files: a way to load each, with its id."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from nroy.arrays import Floats
from nroy.errors import InputError
from nroy.labels import axes
from nroy.labels.fields import field_of, floats, indexed, labelled, numbers, plain, without_single_time
from nroy.labels.grid import Grid, fits
from nroy.labels.ids import as_ids, id_name, table_ids
from nroy.labels.limits import check_size
from nroy.labels.select import select
from nroy.settings.selection import Selection

Loaded = tuple[Grid, Floats] | str
"""A run's selected values on their grid, or why it could not be read."""

_BLOCK_VALUES = 1 << 25
_NAME_THE_RUNS = "Name a dimension run or, with a file for each run, put {run} for its id in the path."
_OTHER_RUN_DIMS = {"runs", "run_id", "realization", "realisation", "ensemble", "ensemble_member", "ens"}


@dataclass(frozen=True)
class RunSource:
    ids: tuple[str, ...] | None
    """None if the runs join the design by position."""
    origins: Sequence[str]
    """Where each run comes from, for messages."""
    load: Callable[[Sequence[int]], Iterator[Loaded]]
    could_have_ids: bool = False
    """True for a table or netCDF file, which joins by position only a design that has no ids either."""
    has_row_numbers: bool = False
    """True for a pandas table, whose default index may be a position or may be meant as a label."""


def as_source(data: Any, name: str, selection: Selection, observed: Any) -> RunSource:
    if isinstance(data, RunSource):
        return data
    what = f"the runs of {name}"
    if isinstance(data, xr.Dataset):
        data = field_of(data, name, "the dataset of runs")
    if isinstance(data, Mapping):
        return _separate(list(data.values()), as_ids(data, what), name, selection, observed)
    if isinstance(data, list | tuple) and any(
        isinstance(run, xr.DataArray | pd.Series | None) for run in data
    ):
        return _separate(data, None, name, selection, observed)
    if isinstance(data, pd.Series | pd.DataFrame):
        source = stacked(_table(data, what, observed), selection, what)
        return replace(source, has_row_numbers=source.ids is None)
    if (field := labelled(data, what)) is not None:
        data = field
    else:
        # An array may be a memory map, so it is converted only as it is read.
        data = label_like(
            data if type(data) in (np.ndarray, np.memmap) else floats(data, what), observed, what
        )
    return stacked(data, selection, what)


def stacked(stack: xr.DataArray, selection: Selection, what: str, id: str | None = None) -> RunSource:
    """Runs along one dimension of an array, which may be on disk: it is read a few runs at a time."""
    dim, ids = (stack[id].dims[0], id) if id in stack.coords and stack[id].ndim == 1 else run_dim(stack, what)
    stack = select(stack, selection.select, what)
    if dim not in stack.dims or stack.size == 0:
        raise InputError(f"{what} hold no values, or select leaves only one run of them.")
    if ids is not None:
        ids = as_ids(stack[ids].values, what)
    one = without_single_time(
        stack.isel({dim: 0}).drop_vars([c for c in stack.coords if dim in stack[c].dims])
    )
    check_size(what, one.size, stack.sizes[dim])
    grid, step = Grid.of(one), max(1, _BLOCK_VALUES // one.size)

    def load(positions: Sequence[int]) -> Iterator[Loaded]:
        for start in range(0, len(positions), step):
            block = stack.isel({dim: list(positions[start : start + step])})
            yield from ((grid, run) for run in np.moveaxis(numbers(block, what), block.dims.index(dim), 0))

    return RunSource(ids, [what] * stack.sizes[dim], load)


def run_dim(stack: xr.DataArray, what: str) -> tuple[Hashable, Hashable | None]:
    """The dimension along which the runs lie, and the coordinate that holds their ids, if any."""
    if stack.ndim == 0:
        raise InputError(
            f"{what} must have a value or a field for each run, not one number. {_NAME_THE_RUNS}"
        )
    # Stations may have ids too.
    dims = ["run"] if "run" in stack.dims else [dim for dim in stack.dims if id_name([dim])] or stack.dims
    along = (name for name, labels in stack.coords.items() if labels.ndim == 1 and labels.dims[0] in dims)
    ids = id_name([*dims, *along])
    if ids is None:
        ids = next((dim for dim in stack.dims if str(dim).lower() in _OTHER_RUN_DIMS), stack.dims[0])
        if axes.kind(stack[ids]):
            raise InputError(
                f"{what} {axes.describe_dims(stack)} have no dimension of runs. {_NAME_THE_RUNS}"
            )
    return stack[ids].dims[0], ids if ids in stack.coords else None


def label_like(runs: Floats, observed: Any, what: str) -> xr.DataArray:
    """Bare runs take the observation's labels if they have its shape, and otherwise their indices."""
    if runs.ndim == 0 or runs.size == 0:
        raise InputError(f"{what} must have a value or a field for each run, but have shape {runs.shape}.")
    check_size(what, runs.size // len(runs), len(runs))
    field = labelled(observed, "the observation")
    if field is None and isinstance(observed, np.ndarray) and observed.ndim > runs.ndim - 1 > 0:
        field = indexed(observed)
    if field is None or not fits(runs.shape[1:], field.shape):
        field = indexed(runs[0])
    coords = {name: part for name, part in field.coords.variables.items() if id_name([name]) is None}
    return xr.DataArray(
        runs.reshape(len(runs), *field.shape), coords, ("run", *field.dims), attrs=field.attrs
    )


def _table(table: pd.Series | pd.DataFrame, what: str, observed: Any) -> xr.DataArray:
    """A row for each run."""
    ids = table_ids(table.to_frame("value") if table.ndim == 1 else table, what)
    if table.ndim == 2 and (column := id_name(table.columns)) is not None:
        table = table.drop(columns=column)
    if table.ndim == 1 or table.columns.equals(pd.RangeIndex(table.shape[1])):
        stack = label_like(floats(table, what), observed, what)
    else:
        cells = table.columns.name or "cell"
        stack = xr.DataArray(floats(table, what), {cells: plain(table.columns)}, ("run", cells))
    return stack if ids is None else stack.assign_coords(run=list(ids))


def one_run(field: xr.DataArray, selection: Selection, what: str) -> tuple[Grid, Floats]:
    """Load the selected part of one run's field."""
    field = select(field, selection.select, what)
    check_size(what, field.size)
    single = [dim for dim in field.dims if id_name([dim]) and field.sizes[dim] == 1]
    field = field.squeeze(single, drop=True)
    return Grid.of(without_single_time(field)), numbers(field, what)


def _separate(
    runs: Sequence[Any], ids: tuple[str, ...] | None, name: str, selection: Selection, observed: Any
) -> RunSource:
    """One array for each run, and None for one that failed."""
    origins = [f"run {run} of {name}" for run in ids or range(1, len(runs) + 1)]

    def read(run: Any, what: str) -> Loaded:
        if run is None:
            return f"{name} has no values"
        field = labelled(field_of(run, name, what) if isinstance(run, xr.Dataset) else run, what)
        if field is None:
            field = label_like(floats(run, what)[np.newaxis], observed, what)
        return one_run(field, selection, what)

    return RunSource(ids, origins, lambda positions: (read(runs[i], origins[i]) for i in positions))
