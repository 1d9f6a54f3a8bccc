"""Users' arrays, tables and datasets as labelled fields of floats, with NaN for blanks."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from nroy.arrays import Floats
from nroy.errors import InputError, suggestion
from nroy.labels import axes
from nroy.labels.ids import as_text

# What netCDF leaves where nothing was written. xarray masks it only if the file declares it.
_UNWRITTEN = 9.969209968386869e36


def floats(values: Any, what: str) -> Floats:
    """A float array with NaN for blanks. float32 stays float32."""
    try:
        if isinstance(values, pd.DataFrame | pd.Series):
            values = values.to_numpy(na_value=np.nan)
        elif isinstance(values, list | tuple) and any(np.ma.isMaskedArray(row) for row in values):
            values = np.ma.stack(values)
        array = np.asanyarray(values)
        if array.dtype.kind in "cMm":
            raise TypeError(f"their type is {array.dtype}")
        array = array.astype(np.float32 if array.dtype.char == "f" else float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be real numbers, in rows of equal length: {error}") from None
    array = np.asarray(np.ma.filled(array, np.nan))
    return np.where(unwritten, np.nan, array) if (unwritten := array == _UNWRITTEN).any() else array


def numbers(array: xr.DataArray, what: str) -> Floats:
    return floats(array.values, what)


def labelled(values: Any, what: str) -> xr.DataArray | None:
    """The values as a DataArray, or None if they carry no labels."""
    if isinstance(values, pd.Series | pd.DataFrame):
        if all(index.name is None and index.equals(pd.RangeIndex(len(index))) for index in values.axes):
            return None
        if isinstance(values.index, pd.MultiIndex) and values.ndim == 1:
            return _with_plain_labels(values.to_xarray())
        names = (values.index.name or "cell", "column")
        return xr.DataArray(floats(values, what), list(zip(names, map(plain, values.axes), strict=False)))
    if not isinstance(values, xr.DataArray):
        return None
    unnamed = values.ndim and all(str(dim).startswith("dim_") for dim in values.dims)
    return None if unnamed and not values.coords else _with_plain_labels(values)


def plain(index: pd.Index) -> Any:
    """Labels as numbers, dates in UTC or text, which can be compared and stored."""
    if isinstance(index, pd.CategoricalIndex):
        index = index.astype(index.categories.dtype)
    if isinstance(index, pd.MultiIndex):
        return np.array([", ".join(map(axes.show, labels)) for labels in index], dtype=object)
    if isinstance(index, pd.IntervalIndex):
        index = index.mid
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if index.inferred_type in ("date", "datetime", "datetime64") and not isinstance(index, xr.CFTimeIndex):
        index = pd.to_datetime(index, utc=True).tz_localize(None)
    if index.inferred_type in ("mixed-integer", "interval"):
        return np.array([as_text(label) for label in index], dtype=object)
    return np.asarray(index)


def _with_plain_labels(array: xr.DataArray) -> xr.DataArray:
    for dim in array.dims:
        stored = array.coords.variables.get(dim)
        if stored is None or (isinstance(stored.dtype, np.dtype) and stored.dtype.kind != "O"):
            continue
        if not isinstance(index := stored.to_index(), xr.CFTimeIndex):
            array = array.reset_index(dim) if isinstance(index, pd.MultiIndex) else array
            array = array.assign_coords({dim: (dim, plain(index), stored.attrs)})
    return array


def indexed(values: Floats) -> xr.DataArray:
    """A bare array, with its indices as coordinates."""
    names = ["cell"] if values.ndim == 1 else [f"dim_{axis}" for axis in range(values.ndim)]
    return xr.DataArray(
        values, [(name, np.arange(size)) for name, size in zip(names, values.shape, strict=True)]
    )


def without_single_time(array: xr.DataArray) -> xr.DataArray:
    dim = axes.time_dim(array) if 1 in array.shape else None
    return array.squeeze(dim, drop=True) if dim is not None and array.sizes[dim] == 1 else array


def field_of(dataset: xr.Dataset, name: str, what: str) -> xr.DataArray:
    if name not in dataset.data_vars:
        raise InputError(f"{what} has no variable {name!r}. {suggestion(name, dataset.data_vars)}")
    return dataset[name]
