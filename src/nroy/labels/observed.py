"""Observations and their sds, put through the same steps as the runs."""

from typing import Any

import numpy as np
import xarray as xr

from nroy.arrays import Floats, Mask
from nroy.errors import InputError, listing
from nroy.labels import axes, times
from nroy.labels.align import UnequalLengths, locate, pair_dims
from nroy.labels.average import Averaging, averaged_dims, averaging
from nroy.labels.fields import floats, labelled, numbers
from nroy.labels.grid import Grid, Layout, fits, take
from nroy.labels.limits import check_size
from nroy.labels.select import select
from nroy.labels.units import conversion, units_of
from nroy.settings.base import Source
from nroy.settings.observation import Observation
from nroy.settings.selection import Selection


def observed_arrays(observation: Observation) -> list[Any]:
    """The observation, or each of its products. One that is still a file's name is left out."""
    given = [product.observed for product in observation.products] or [observation.observed]
    return [values for values in given if values is not None and not isinstance(values, Source)]


def observed_values(observation: Observation) -> Any:
    return next(iter(observed_arrays(observation)), None)


def described(values: Any, what: str) -> str:
    """`what`, with the file that the values came from."""
    source = getattr(values, "encoding", {}).get("source")
    return f"{what} ({source})" if source else what


def selected(values: Any, selection: Selection, grid: Grid, what: str) -> Any:
    """A DataArray with `select` applied, or a bare array if there are no labels to select by."""
    if (field := labelled(values, what)) is None:
        return floats(values, what)
    choices = selection.select
    for key in choices:
        field = _in_the_runs_terms(field, grid, key, what)
    if field.ndim == 1 and len(choices) == 1 and axes.named(field, key := next(iter(choices))) is None:
        # A table may call its one dimension anything.
        chosen = grid.template.coords.get(axes.named(grid.template, key))
        if chosen is not None and grid.dims == chosen.dims:
            choices = {str(field.dims[0]): choices[key]}
    field = select(field, choices, what, strict=False)
    check_size(what, field.size)
    return field


def _in_the_runs_terms(field: xr.DataArray, grid: Grid, key: str, what: str) -> xr.DataArray:
    """`select` speaks of the runs: their plev in Pa may be the observation's level in hPa."""
    ours = grid.template.coords.get(axes.named(grid.template, key))
    if ours is None or ours.dtype.kind not in "fiu" or (kind := axes.kind(ours)) not in (None, "pressure"):
        return field
    alike = (name for name, own in field.coords.items() if kind and axes.kind(own) == kind)
    if (name := axes.named(field, key) or next(alike, None)) not in field.coords:
        return field
    theirs = field.coords.variables[name]
    scale, offset = conversion(units_of(theirs), units_of(ours), f"{name} in {what}")
    if (scale, offset) != (1, 0):
        field = field.assign_coords({name: (theirs.dims, theirs.values * scale + offset, ours.attrs)})
    return field if axes.named(field, key) else field.rename({name: key})


def exactly_on(grid: Grid, values: Any, what: str) -> Floats:
    """Like Grid.align, but nothing is repeated along a dimension that the values lack."""
    if isinstance(values, xr.DataArray):
        scale, offset = conversion(units_of(values), units_of(grid.template), what)
        return take(numbers(values, what), locate(grid.template, values, what)).astype(float) * scale + offset
    if values.ndim == 0 and grid.size > 1:
        raise InputError(
            f"{what} is one number but each run is {axes.describe_dims(grid.template)}. "
            "Give a value for each cell, or use select or mean_over."
        )
    return Grid(grid.template).align(values, what)


def before_averaging(values: Any, fine: Grid, grid: Grid, selection: Selection, what: str) -> Floats | None:
    """The selected values on the runs' fine grid, or None if they are not to be averaged with the runs."""
    if not isinstance(values, xr.DataArray):
        is_fine = not fits(values.shape, grid.shape) and fits(values.shape, fine.shape)
        return exactly_on(fine, values, what) if is_fine else None
    pairs = pair_dims(fine.template, values)
    lacking = [dim for dim in fine.dims if dim not in grid.dims and values.sizes.get(pairs.get(dim), 1) == 1]
    if selection.climatology and axes.time_dim(values) is None:
        lacking = list({*lacking, axes.time_dim(fine.template)})
    if set(fine.dims) - set(grid.dims) <= set(lacking):
        return None
    time = axes.time_dim(values)
    try:
        return fine.align(values.squeeze(drop=True), what) if lacking else exactly_on(fine, values, what)
    except times.DifferentSteps, UnequalLengths:
        if time is None or axes.time_dim(fine.template) in grid.dims:
            raise
    # The two cover different periods, so each is averaged over its own.
    if selection.climatology:
        return None
    return before_averaging(_own_mean(values, [time], None, what), fine, grid, selection, what)


def coverage(values: Any, fine: Grid, grid: Grid, selection: Selection, name: str) -> Mask:
    """The cells of the runs' fine grid that may go into their means, given this observation's blanks."""
    what = described(values, f"the observation of {name}")
    spread = before_averaging(selected(values, selection, fine, what), fine, grid, selection, what)
    if spread is not None and np.isnan(spread).all():
        raise InputError(f"{what} is blank in every cell of the runs. Check its variable, and select.")
    return np.ones(fine.size, dtype=bool) if spread is None else np.isfinite(spread)


def observation(
    values: Any, grid: Grid, fine: Grid | None, support: Mask | None, selection: Selection, what: str
) -> Floats:
    what = described(values, what)
    values = selected(values, selection, fine or grid, what)
    if fine is None or support is None:
        return exactly_on(grid, values, what)
    if (spread := before_averaging(values, fine, grid, selection, what)) is not None:
        return averaging(fine, selection, what).mean(spread, support)
    if isinstance(values, xr.DataArray):
        climatology = selection.climatology if axes.time_dim(values) is not None else None
        values = _own_mean(values, averaged_dims(values, selection), climatology, what)
    return exactly_on(grid, values, what)


def _own_mean(values: xr.DataArray, dims: list[Any], climatology: str | None, what: str) -> xr.DataArray:
    own = Averaging.over(Grid.of(values), dims, climatology, what)
    flat = numbers(values, what).ravel()
    return own.grid.template.copy(data=own.mean(flat, np.isfinite(flat)).reshape(own.grid.shape))


def layouts(observed: Any, grid: Grid, selection: Selection) -> tuple[Layout, ...]:
    """Where each cell lies in the observation, as selected and as given."""
    if (field := labelled(observed, "the observation")) is None:
        return ()
    field = field.isel(dict.fromkeys(averaged_dims(field, selection), 0), drop=True)
    if selection.climatology and axes.time_dim(field) is not None:
        return ()
    order = np.arange(field.size, dtype=float).reshape(field.shape)
    chosen = selected(Grid.of(field).template.copy(data=order), selection, grid, "the observation")
    positions = locate(grid.template, chosen, described(observed, "the observation"))
    original = np.nan_to_num(take(chosen.values, positions), nan=-1).astype(int)
    return Layout(chosen.shape, positions), Layout(field.shape, original)


def unmatched_names(observed: Any, grid: Grid, name: str) -> list[str]:
    """A note if runs and observation each name cells that the other lacks, as after a slip in spelling."""
    if (field := labelled(observed, "the observation")) is None or (field.ndim, len(grid.dims)) != (1, 1):
        return []
    ours, theirs = grid.template[grid.dims[0]], field[field.dims[0]]
    if ours.dtype.kind not in "OU" or theirs.dtype.kind not in "OU" or axes.kind(ours) or axes.kind(theirs):
        return []
    positions = axes.match(ours, theirs, "the observation")
    lacking, spare = ours.values[positions < 0], np.delete(theirs.values, positions[positions >= 0])
    if not (lacking.size and spare.size):
        return []
    return [
        f"{name}: the observation has no {listing(lacking.tolist(), 3)}, so that is not compared. "
        f"It does have {listing(spare.tolist(), 3)}, which the runs lack: check the spelling."
    ]
