"""One variable of a netCDF file or Zarr store, with its coordinates, by the CF and UGRID conventions."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from nroy.arrays import Dimensioned
from nroy.labels import axes, times
from nroy.labels.average import AREA_NAMES, EXTENT
from nroy.labels.limits import check_size
from nroy.readers import decoding
from nroy.readers.stored import Stored, Variable


@dataclass(frozen=True)
class _Axis:
    """A coordinate as it is stored. It equals any other with the same contents."""

    name: str
    contents: tuple[Any, ...]
    labels: Variable = field(compare=False)
    bounds: Variable | None = field(compare=False)


def field_of(stored: Stored, name: str, extents: bool, also: str | None = None) -> xr.DataArray:
    """The variable, not yet read. `extents` adds the cells' sizes, and `also` one more coordinate."""
    variable = stored.variables[name]
    names = dict.fromkeys([*_coordinate_names(stored, variable, extents), *filter(None, [also])])
    found = tuple(
        _axis(stored, own, own in variable.words("cell_measures") and own not in AREA_NAMES)
        for own in names
        if own in stored.variables and own != name and _lies_on(stored.variables[own], variable)
    )
    template, written = _template(found, variable.dims, variable.shape, extents)
    labelled = template.copy(deep=False, data=decoding.decoded(variable, written))
    labelled.attrs = decoding.description(variable)
    return labelled


def _coordinate_names(stored: Stored, variable: Variable, extents: bool) -> Iterator[str]:
    yield from (*variable.dims, *variable.words("coordinates"))
    if (mesh := stored.variables.get(str(variable.attrs.get("mesh")))) is not None:
        yield from mesh.words(f"{variable.attrs.get('location')}_coordinates")
    yield from stored.positions
    if extents:
        yield from (*sorted(AREA_NAMES), *variable.words("cell_measures"))


def _lies_on(coordinate: Variable, variable: Variable) -> bool:
    is_characters = coordinate.dtype == "S1" and len(coordinate.dims) == 2
    return set(coordinate.dims[:1] if is_characters else coordinate.dims) <= set(variable.dims)


def _axis(stored: Stored, name: str, is_measure: bool) -> _Axis:
    labels = stored.variables[name]
    check_size(f"the coordinate {name}", labels.size)
    bounds = stored.variables.get(str(labels.attrs.get("bounds", f"{name}_bnds")))
    if bounds and (len(labels.dims) != 1 or bounds.shape != (labels.size, 2)):
        bounds = None
    contents = tuple(
        (own.dims, own.shape, own.dtype, *map(_hashable, [own.load(), *own.attrs, *own.attrs.values()]))
        for own in filter(None, [labels, bounds])
    )
    return _Axis(f"{name}{EXTENT}" if is_measure else name, contents, labels, bounds)


def _hashable(values: Any) -> Hashable:
    values = np.asarray(values)
    return values.tobytes() if values.dtype.kind in "fiuS" else repr(values.tolist())


@lru_cache(maxsize=8)  # The runs of an ensemble share their coordinates.
def _template(
    found: tuple[_Axis, ...], dims: tuple[str, ...], shape: tuple[int, ...], extents: bool
) -> tuple[xr.DataArray, dict[Hashable, Any]]:
    """A blank field with these coordinates decoded, and the time steps that were written, if not all were."""
    coords: dict[Hashable, Dimensioned] = {}
    for axis in found:
        coords[axis.name] = labels = decoding.coordinate(axis.labels)
        if axis.bounds:
            bounds = decoding.unpacked(axis.bounds.load(), axis.bounds.attrs).astype(float)
            coords[axis.name] = _inside(labels, bounds)
            if extents:
                coords[f"{axis.name}{EXTENT}"] = xr.Variable(labels.dims, _lengths(axis.name, labels, bounds))
    written = _written_steps(coords)
    coords = {
        name: decoding.as_dates(own.isel(written, missing_dims="ignore")) for name, own in coords.items()
    }
    shape = tuple(
        len(written[dim]) if dim in written else size for dim, size in zip(dims, shape, strict=True)
    )
    return xr.DataArray(np.broadcast_to(np.nan, shape), _dates_as_labels(coords), dims), written


def _inside(coordinate: Dimensioned, bounds: Any) -> Dimensioned:
    """Some models date January's mean on 1 February, when it ends. It belongs in January."""
    at_end = " since " in str(coordinate.attrs.get("units")) and not (coordinate.values < bounds[:, 1]).any()
    middles = bounds.mean(axis=1)
    return coordinate.copy(data=middles) if at_end and np.isfinite(middles).any() else coordinate


def _lengths(name: Hashable, coordinate: Dimensioned, bounds: Any) -> Any:
    kind = axes.kind_by_description(name, coordinate.attrs)
    lengths = np.abs(np.diff(np.sin(np.radians(bounds)) if kind == "latitude" else bounds)[:, 0])
    if kind == "longitude" and len(lengths) > 2:  # One cell may straddle the seam.
        lengths = np.minimum(lengths, 360 - lengths)
    return lengths if np.nansum(lengths) > 0 else np.ones(len(lengths))


def _written_steps(coords: dict[Hashable, Dimensioned]) -> dict[Hashable, Any]:
    return {
        steps.dims[0]: np.flatnonzero(written)
        for name, steps in coords.items()
        if steps.ndim == 1
        and steps.dtype.kind == "f"
        and axes.kind_by_description(name, steps.attrs) == "time"
        and 0 < (written := np.isfinite(steps.values)).sum() < steps.size
    }


def _dates_as_labels(coords: dict[Hashable, Dimensioned]) -> dict[Hashable, Dimensioned]:
    """NEMO counts its steps in the dimension's own coordinate, and keeps the dates in another."""
    for name, dates in list(coords.items()):
        if dates.ndim == 1 and times.is_dates(dates.values) and dates.attrs.get("standard_name") == "time":
            own = coords.get(dates.dims[0])
            if own is not None and own.attrs.get("axis") == "T" and not times.is_dates(own.values):
                coords[dates.dims[0]] = coords.pop(name)
    return coords
