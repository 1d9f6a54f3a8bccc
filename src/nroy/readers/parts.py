"""One run from several files, each of which holds a stretch of time."""

from collections.abc import Hashable, Mapping
from pathlib import Path

import numpy as np
import xarray as xr

from nroy.errors import InputError
from nroy.labels import axes
from nroy.labels.grid import Grid
from nroy.readers.lazy import joined


def join_parts(parts: Mapping[Path, xr.DataArray]) -> xr.DataArray:
    if len(parts) == 1:
        return next(iter(parts.values()))
    fields = {path: _with_time(field) for path, field in parts.items()}
    (first_path, first), *others = fields.items()
    dim = axes.time_dim(first) or _differing_dim(first, others[0][1])
    for path, field in others:
        if dim not in first.coords or dim not in field.coords or not _alike(first, field, dim):
            raise InputError(
                f"{first_path} and {path} both hold the variable, but not as stretches of one series on one "
                "grid. Make the pattern of the runs match only the files that are wanted."
            )
    ordered = sorted(fields.values(), key=lambda field: field[dim].values[:1].tolist())
    coords = {
        name: xr.Variable.concat([field[name].variable for field in ordered], dim)
        if dim in coordinate.dims
        else coordinate.variable
        for name, coordinate in first.coords.items()
        if all(name in field.coords for field in ordered)
    }
    whole = xr.DataArray(joined([field.variable for field in ordered], dim), coords)
    # A restarted run writes some steps twice, and the later ones count.
    repeated = whole.get_index(dim).duplicated(keep="last")
    if repeated.sum() * 2 >= len(repeated):
        raise InputError(
            f"{first_path} and the run's other files repeat the same {dim}. "
            "Make the pattern of the runs match only the files that are wanted."
        )
    return whole.isel({dim: np.flatnonzero(~repeated)}) if repeated.any() else whole


def _with_time(field: xr.DataArray) -> xr.DataArray:
    """A snapshot, whose time is a single label, as a series of one step."""
    single = [name for name, part in field.coords.items() if not part.ndim and axes.kind(part) == "time"]
    return field.expand_dims(single[0]) if single and axes.time_dim(field) is None else field


def _differing_dim(first: xr.DataArray, second: xr.DataArray) -> Hashable | None:
    return next(
        (dim for dim in first.dims if dim in second.dims and not first[dim].equals(second[dim])), None
    )


def _alike(first: xr.DataArray, other: xr.DataArray, dim: Hashable) -> bool:
    if first.dims != other.dims or first[dim].attrs.get("units") != other[dim].attrs.get("units"):
        return False
    return Grid.of(first.isel({dim: slice(0)}).drop_vars([dim])).same_as(
        Grid.of(other.isel({dim: slice(0)}).drop_vars([dim]))
    )
