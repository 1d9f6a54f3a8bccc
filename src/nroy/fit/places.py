"""Where the cells of a grid lie, measured in correlation lengths."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from nroy.arrays import Dimensioned, Floats, Indices
from nroy.errors import InputError, listing, suggestion
from nroy.labels import Grid, axes, times
from nroy.labels.units import conversion, units_of
from nroy.settings.covariance import DAYS, METRES, quantity

HORIZONTAL = "horizontal"
_EARTH_RADIUS = 6_371_000.0
# At this many lengths every correlation is exactly 0.
_APART = 1000.0


def places(grid: Grid, cells: Indices, length: Any, what: str) -> Floats:
    """A row for each cell, such that distance over length is the plain distance between rows."""
    lengths = length if isinstance(length, Mapping) else _by_coordinate(grid.template, length, what)
    template = grid.template
    entries = [_measures(template, name, one, what) for name, one in lengths.items()]
    covered = {dim for entry in entries for measure in entry for dim in measure.dims}
    if left := [dim for dim in grid.dims if dim not in covered and template.sizes[dim] > 1]:
        raise InputError(
            f"{what}: length says nothing of {left[0]}. Give a table such as "
            f"length = {as_toml({**lengths, left[0]: 0})}, where 0 means independent along it."
        )
    return np.hstack(measures(grid, cells, lengths, what) or [np.zeros((len(cells), 1))])


def locating(template: xr.DataArray) -> list[Hashable]:
    """The coordinates that say where cells are: each dimension's own, unless it only numbers mesh cells."""
    names: list[Hashable] = []
    for dim in (dim for dim in template.dims if template.sizes[dim] > 1):
        along = [name for name, other in template.coords.items() if dim in other.dims and name != dim]
        planar = [name for name in along if str(name).lower() in ("x", "y", "z")]
        spherical = [name for name in along if axes.kind(template[name]) in ("latitude", "longitude")]
        own = template[dim]
        is_label = own.dtype.kind in "iuOUS" and not units_of(own) and not axes.kind(own)
        names += (planar or spherical or [dim]) if is_label else [dim]
    return list(dict.fromkeys(names))


def length_tables(template: xr.DataArray) -> list[dict[str, float | str]]:
    """The ways to measure distance on a grid that are worth fitting, each as a length table of ones."""

    def unit_length(name: Hashable) -> float | str:
        coordinate = template[name]
        return "1 day" if is_dated(coordinate) else float(coordinate.dtype.kind in "fiu")

    by_coordinate = {str(name): unit_length(name) for name in locating(template)}
    covered = {dim for angle in on_sphere(template) for dim in angle.dims}
    if not covered:
        return [by_coordinate]
    others = {name: one for name, one in by_coordinate.items() if not covered & set(template[name].dims)}
    spherical = {HORIZONTAL: "1 km", **others}
    is_lattice = all(angle.name in template.dims for angle in on_sphere(template))
    return [spherical, by_coordinate] if is_lattice else [spherical]


def measures(grid: Grid, cells: Indices, lengths: Mapping[Any, Any], what: str) -> list[Floats]:
    """For each entry of a length table, a row of coordinates for each cell, in that length."""
    template = grid.template
    found = [_measures(template, name, one, what) for name, one in lengths.items()]
    blocks = [
        np.column_stack([m.set_dims(template.sizes).values.ravel()[cells] for m in entry]) for entry in found
    ]
    for rows in blocks:
        if (blank := ~np.isfinite(rows).all(axis=1)).any():
            raise InputError(
                f"{what}: a correlation needs coordinates, but {grid.listing(cells[blank])} lack them."
            )
    return blocks


def _by_coordinate(template: xr.DataArray, length: float | str, what: str) -> dict[Any, Any]:
    """The table that one length stands for."""
    if stated := quantity(length):
        return {HORIZONTAL if stated[1] in METRES else axes.time_dim(template) or "time": length}
    names = locating(template)
    kinds = {_units(template[name]) for name in names} - {""}
    if len(kinds) > 1:
        raise InputError(
            f"{what}: one length cannot serve coordinates in different units ({listing(sorted(kinds))}). "
            f"Give a table with a length for each of {listing(names)}."
        )
    return dict.fromkeys(names, length)


def _units(coordinate: xr.DataArray) -> str:
    return {"latitude": "degrees", "longitude": "degrees", "time": units_of(coordinate) or "time"}.get(
        axes.kind(coordinate) or "", units_of(coordinate)
    )


def _measures(template: xr.DataArray, name: Hashable, length: float | str, what: str) -> list[Dimensioned]:
    if name == HORIZONTAL and name not in template.coords:
        return _horizontal(template, length, what)
    if (own := axes.named(template, name)) is None:
        known = [*dict.fromkeys([*template.dims, *template.coords]), HORIZONTAL]
        raise InputError(
            f"{what}: length names {name!r}, which is no coordinate. {suggestion(str(name), known)}"
        )
    coordinate = template[own]
    if length == 0:
        ranks = np.unique(coordinate.values, return_inverse=True)[1]
        return [xr.Variable(coordinate.dims, ranks.reshape(coordinate.shape) * _APART)]
    values, units = _numbers(coordinate, what)
    return [xr.Variable(coordinate.dims, values / _in_units(length, units, coordinate, what))]


def _numbers(coordinate: xr.DataArray, what: str) -> tuple[Floats, str]:
    """A coordinate's values, and their units."""
    values = coordinate.values
    if is_dated(coordinate):
        return np.asarray(values - values.flat[0], "timedelta64[us]") / np.timedelta64(1, "D"), "day"
    try:
        values = values.astype(float)
    except ValueError:
        raise InputError(
            f"{what}: a correlation needs distances, but {coordinate.name} holds text "
            f"({axes.preview(values)}). Give the covariance as a matrix, or label the cells with numbers."
        ) from None
    if axes.kind(coordinate) == "longitude" and coordinate.dims == (coordinate.name,):
        values = np.unwrap(values, period=360)
    return values, units_of(coordinate).partition(" since ")[0]


def is_dated(coordinate: xr.DataArray) -> bool:
    return coordinate.dtype.kind == "m" or times.is_dates(coordinate.values)


def _in_units(length: Any, units: str, coordinate: xr.DataArray, what: str) -> float:
    if not (stated := quantity(length)):
        if is_dated(coordinate):
            raise InputError(
                f'{what}: {coordinate.name} holds times, so its length needs a unit, like "30 days".'
            )
        return float(length)
    number, unit = stated
    number, unit = (number * METRES[unit], "m") if unit in METRES else (number * DAYS[unit], "day")
    try:
        if units:
            return number * conversion(unit, units, what, power=1)[0]
    except InputError:
        pass
    raise InputError(
        f"{what}: the length {length!r} does not fit {coordinate.name}, whose units are "
        f"{units or 'not given'}. Give a plain number in its units or, for distance on a map, "
        f'{HORIZONTAL} = "500 km".'
    )


def on_sphere(template: xr.DataArray) -> list[xr.DataArray]:
    """The latitude and longitude, if there are both."""
    found = [axes.find(template, kind) for kind in ("latitude", "longitude")]
    known = [one for one in found if one is not None and one.name in template.coords]
    return known if len(known) == 2 else []


def _horizontal(template: xr.DataArray, length: float | str, what: str) -> list[Dimensioned]:
    """Chords through the Earth, since the smoother correlations are not valid along its surface."""
    number, unit = quantity(length) or (0, "")
    if unit not in METRES:
        raise InputError(f'{what}: {HORIZONTAL} takes a distance like "500 km", not {length!r}.')
    if angles := on_sphere(template):
        north, east = (np.radians(angle.variable.astype(float)) for angle in angles)
        directions: list[Any] = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
        return [direction * (_EARTH_RADIUS / (number * METRES[unit])) for direction in directions]
    planar = [name for name in locating(template) if str(name).lower() in ("x", "y")]
    if not planar:
        raise InputError(
            f"{what}: the length {length!r} needs latitude and longitude, or x and y, but the runs have "
            f"{listing(list(template.coords)) or 'no coordinates'}. Give a number in the coordinates' units."
        )
    return [measure for name in planar for measure in _measures(template, name, length, what)]


def as_toml(lengths: Mapping[Any, Any]) -> str:
    entries = (
        f'{name} = "{one}"' if isinstance(one, str) else f"{name} = {one:g}" for name, one in lengths.items()
    )
    return f"{{ {', '.join(entries)} }}"
