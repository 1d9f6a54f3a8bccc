"""How an output's cells lie on a page: along a line, or as the pixels of a map."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from nroy.arrays import Floats, Indices
from nroy.errors import InputError, suggestion
from nroy.labels import Grid, axes, times
from nroy.labels.units import units_of
from nroy.plot.style import shortened

PIXELS = 400
_MOST_TICKS, _MOST_NAMED = 5, 70
_METRES = {"m", "meter", "meters", "metre", "metres"}
_PRESSURES = {"Pa", "hPa", "mb", "mbar", "millibar", "millibars"}


@dataclass(frozen=True)
class Axis:
    label: str
    positions: Floats
    ticks: Mapping[float, str] = field(default_factory=dict)
    """For dates and names, which are not their own positions."""
    is_named: bool = False

    @classmethod
    def of(cls, coordinate: xr.DataArray) -> Self:
        values, name = coordinate.values, str(coordinate.name)
        if values.dtype.kind in "fiu":
            if units_of(coordinate) in _METRES and np.nanmax(np.abs(values)) > 50_000:
                return cls(with_units(name, "km"), values / 1000)
            return cls(with_units(name, units_of(coordinate)), values.astype(float))
        is_dated = times.is_dates(values) or values.dtype.kind == "m"
        seconds = (values - values[0]).astype("timedelta64[s]") if is_dated else None
        positions = np.arange(len(values), dtype=float) if seconds is None else seconds.astype(float)
        count = min(len(values), _MOST_TICKS if is_dated else _MOST_NAMED)
        shown = np.linspace(0, len(values) - 1, count).round().astype(int)
        ticks = {float(positions[index]): shortened(axes.show(values[index]), 24) for index in shown}
        return cls(name, positions, ticks, not is_dated)


@dataclass(frozen=True)
class Layout:
    cells: Indices
    """The grid's cell for each point along x or, with a y, for each pixel. -1 where there is none."""
    x: Axis
    y: Axis | None = None
    """For a map, each axis's positions are those of its two edges."""
    aspect: float | None = None
    """The length on the page of a unit of y over that of a unit of x, where the two are comparable."""
    where: str = ""
    """The slice that is shown, if the grid has more dimensions than the page."""

    @classmethod
    def of(cls, grid: Grid, interest: Floats, at: Mapping[str, int] | None = None) -> Layout:
        """`interest` is flat over the grid, and NaN where blank. It picks the slice that `at` leaves open."""
        template = grid.template
        cells = template.copy(data=np.arange(grid.size).reshape(grid.shape))
        weights = template.copy(data=np.nan_to_num(np.abs(interest)).reshape(grid.shape))
        chosen = _checked(at or {}, template)
        cells, weights = cells.isel(chosen).squeeze(), weights.isel(chosen).squeeze()
        shown = _shown_dims(cells)
        totals = weights.sum(shown)
        if totals.ndim:
            best = np.unravel_index(totals.values.argmax(), totals.shape)
            chosen |= (found := dict(zip(totals.dims, map(int, best), strict=True)))
            cells = cells.isel(found)
        where = ", ".join(f"{dim}={axes.show(template[dim].values[index])}" for dim, index in chosen.items())
        return _arranged(cells, np.isfinite(interest), where)

    def take(self, values: Floats) -> Floats:
        """Flat values over the grid, in the shape of `cells`."""
        return np.where(self.cells < 0, np.nan, values[..., self.cells])

    @property
    def proportions(self) -> float:
        """A map's height over its width."""
        if self.y is None or self.aspect is None:
            return 0.75
        return float(self.aspect * np.ptp(self.y.positions) / np.ptp(self.x.positions))


def with_units(name: str, units: str) -> str:
    return f"{name} ({units})" if units not in ("", "1") else name


def _checked(at: Mapping[str, int], template: xr.DataArray) -> dict[Hashable, int]:
    for dim, index in at.items():
        if dim not in template.dims:
            raise InputError(f"There is no dimension {dim!r}. {suggestion(str(dim), template.dims)}")
        size = template.sizes[dim]
        if not isinstance(index, int | np.integer) or not -size <= index < size:
            raise InputError(f"at takes a position along {dim}, from 0 to {size - 1}, not {index!r}.")
    return {dim: index for dim, index in at.items()}  # noqa: C416  (widens the keys' type)


def _plane(array: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray] | None:
    """The coordinates that place cells on a map: projected ones if there are any, else the globe's."""
    by_name = {str(name).lower(): one for name, one in array.coords.items() if one.ndim}
    x, y = by_name.get("x"), by_name.get("y")
    lon, lat = axes.find(array, "longitude"), axes.find(array, "latitude")
    has_globe = lon is not None and lat is not None and lon.dtype.kind in "fiu" and lat.dtype.kind in "fiu"
    is_numeric = x is not None and y is not None and x.dtype.kind in "fiu" and y.dtype.kind in "fiu"
    if is_numeric and (units_of(x) or not has_globe):
        return x, y  # type: ignore[return-value]
    return (lon, lat) if has_globe else None  # type: ignore[return-value]


def _shown_dims(cells: xr.DataArray) -> list[Hashable]:
    if plane := _plane(cells):
        return list(dict.fromkeys([*plane[0].dims, *plane[1].dims]))
    return list(cells.dims[-2:])


def _arranged(cells: xr.DataArray, present: Any, where: str) -> Layout:
    if cells.ndim == 0:
        return Layout(cells.values[None], Axis("", np.zeros(1), {0.0: ""}, True), where=where)
    plane = _plane(cells)
    if plane and not all(coordinate.name in cells.dims for coordinate in plane):
        return _scattered(cells, *plane, present, where)
    if cells.ndim == 1:
        along = Axis.of(cells[cells.dims[0]])
        order = np.argsort(along.positions, kind="stable")
        return Layout(
            cells.values[order],
            Axis(along.label, along.positions[order], along.ticks, along.is_named),
            where=where,
        )
    down, across = (cells[dim] for dim in cells.dims)
    if plane:
        across, down = plane
    elif _is_vertical(across) or axes.kind(down) == "time":
        across, down = down, across
    (x, columns), (y, rows) = _resampled(across), _resampled(down)
    pixels = cells.transpose(down.name, across.name).values[np.ix_(rows, columns)]
    if _is_vertical(down) and (units_of(down) in _PRESSURES or down.attrs.get("positive") != "up"):
        pixels, y = pixels[::-1], Axis(y.label, y.positions[::-1], y.ticks)
    is_plain = not (x.ticks or y.ticks or units_of(across) or units_of(down)) and _same_steps(across, down)
    aspect = (
        _aspect(across, down) if plane else 1.0 if is_plain and 0.25 < len(rows) / len(columns) < 4 else None
    )
    return Layout(pixels, x, y, aspect, where)


def _same_steps(*coordinates: xr.DataArray) -> bool:
    return all((np.diff(coordinate.values) == 1).all() for coordinate in coordinates)


def _is_vertical(coordinate: xr.DataArray) -> bool:
    return "positive" in coordinate.attrs or units_of(coordinate) in _PRESSURES or coordinate.name == "depth"


def _aspect(x: xr.DataArray, y: xr.DataArray) -> float:
    """Degrees of longitude shrink away from the equator."""
    if axes.kind(x) != "longitude":
        return 1.0
    return float(1 / max(np.cos(np.radians((y.min() + y.max()).item() / 2)), 0.3))


def _unbroken(coordinate: xr.DataArray, values: Floats) -> Floats:
    """Longitudes that leave no gap in the middle of a region which crosses the end of their range."""
    if axes.kind(coordinate) != "longitude":
        return values
    distinct = np.unique(values)
    gaps = np.diff(distinct)
    if not len(gaps) or gaps.max() <= max(360 - float(np.ptp(distinct)), 20):
        return values
    joined = np.where(values > distinct[gaps.argmax()], values - 360, values)
    return joined if joined.min() >= -180 else joined + 360


def _resampled(coordinate: xr.DataArray) -> tuple[Axis, Indices]:
    """An axis of even pixels, and the nearest label to each."""
    along = Axis.of(coordinate)
    positions = _unbroken(coordinate, along.positions)
    order = np.argsort(positions, kind="stable")
    ordered = positions[order]
    steps = np.diff(ordered)
    low, high = ordered[0] - steps.min() / 2, ordered[-1] + steps.min() / 2
    count = len(order) if np.ptp(steps) <= 0.01 * steps.mean() and len(order) <= 2 * PIXELS else PIXELS
    nearest = np.searchsorted(ordered[:-1] + steps / 2, centres(low, high, count))
    return Axis(along.label, np.array([low, high]), along.ticks, along.is_named), order[nearest]


def _scattered(cells: xr.DataArray, x: xr.DataArray, y: xr.DataArray, present: Any, where: str) -> Layout:
    """Meshes, stations and curvilinear grids: each pixel shows the nearest cell, if one is near."""
    across, up = (
        one.broadcast_like(cells).transpose(*cells.dims).values.ravel().astype(float) for one in (x, y)
    )
    # Models leave the coordinates of masked cells blank, or all at one point.
    _, first = np.unique(across + 1j * up, return_index=True)
    kept = np.isfinite(across + up) & (present[cells.values.ravel()] | np.isin(np.arange(len(up)), first))
    aspect = _aspect(x, y)
    points = np.column_stack([_unbroken(x, across[kept]), aspect * up[kept]])
    if len(np.unique(points, axis=0)) < 2:
        return _arranged(cells.drop_vars([x.name, y.name]), present, where)
    tree, size = KDTree(points), np.ptp(points, axis=0).max()
    # A cell reaches as far as its neighbours, but a lone station stays a dot.
    neighbours = min(7, len(points))
    reach = np.clip(tree.query(points, [neighbours])[0][:, 0], size / PIXELS, size / 16)
    low, high = points.min(axis=0) - np.median(reach), points.max(axis=0) + np.median(reach)
    counts = np.maximum(PIXELS * (high - low) / (high - low).max(), 2).astype(int)
    pixels = np.stack(np.meshgrid(*map(centres, low, high, counts, strict=True)), axis=-1)
    distances, nearest = tree.query(pixels)
    shown = np.where(distances <= reach[nearest], cells.values.ravel()[kept][nearest], -1)
    edges = np.array([low, high]) / [1, aspect]
    x_axis, y_axis = (
        Axis(with_units(str(one.name), units_of(one)), ends)
        for one, ends in zip((x, y), edges.T, strict=True)
    )
    return Layout(shown, x_axis, y_axis, aspect, where)


def centres(low: float, high: float, count: int) -> Floats:
    return low + (high - low) * (np.arange(count) + 0.5) / count
