"""What a coordinate measures, and which of its labels are the same as another's."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from nroy.arrays import Floats, Indices
from nroy.errors import InputError, listing
from nroy.labels import times
from nroy.labels.ids import as_text, id_key
from nroy.labels.units import conversion, units_of

_NAMES = {
    "latitude": {"lat", "lats", "latitude", "nav_lat"},
    "longitude": {"lon", "lons", "longitude", "nav_lon"},
    "time": {"t", "time", "time_counter", "date"},
    "pressure": {"plev", "pressure_level", "isobaricinhpa"},
}
_PRESSURE_UNITS = {"pa", "hpa", "mb", "mbar", "millibar", "millibars"}
_DIRECTIONS = {"n": "latitude", "north": "latitude", "e": "longitude", "east": "longitude"}


def kind(coordinate: xr.DataArray) -> str | None:
    """Whether this is "latitude", "longitude", "time" or "pressure"."""
    if coordinate.ndim == 1 and coordinate.dtype.kind in "MO" and times.is_dates(coordinate):
        return "time"
    return kind_by_description(coordinate.name, coordinate.attrs)


def kind_by_description(name: Hashable, attrs: Mapping[Any, Any]) -> str | None:
    """By the CF attributes, or else by the name."""
    units = str(attrs.get("units", "")).strip().lower()
    direction = units.removeprefix("degree").removeprefix("s").lstrip("_ ")
    if units.startswith("degree") and direction in _DIRECTIONS:
        return _DIRECTIONS[direction]
    if (standard_name := str(attrs.get("standard_name"))) in _NAMES:
        return standard_name
    if str(attrs.get("axis")) == "T" or " since " in units:
        return "time"
    if units in _PRESSURE_UNITS:
        return "pressure"
    return next((kind for kind, names in _NAMES.items() if str(name).lower() in names), None)


def find(array: xr.DataArray, wanted: str) -> xr.DataArray | None:
    """The array's coordinate of this kind, on any number of dimensions."""
    names = [*array.dims, *(name for name, coordinate in array.coords.items() if coordinate.ndim)]
    return next((array[name] for name in names if kind(array[name]) == wanted), None)


def time_dim(array: xr.DataArray) -> Hashable | None:
    return next((dim for dim in array.dims if kind(array[dim]) == "time"), None)


def named(array: xr.DataArray, name: Hashable) -> Hashable | None:
    """The array's own name for a dimension or coordinate: lat may be latitude or LAT there."""
    known = [*array.dims, *array.coords]
    lower = str(name).lower()
    wanted = next((kind for kind, names in _NAMES.items() if lower in names), "")
    matches = [own for own in known if own == name] or [own for own in known if str(own).lower() == lower]
    return next(iter(matches or [own for own in known if kind(array[own]) == wanted]), None)


def show(label: Any) -> str:
    if times.is_dates(label):
        return "{:04}-{:02}-{:02} {:02}:{:02}:{:02}".format(*times.fields(label)[0]).removesuffix(" 00:00:00")
    return f"{label:.7g}" if isinstance(label, float | np.floating) else as_text(label)


def preview(labels: Any) -> str:
    shown = [show(label) for label in np.ravel(labels)[:4]]
    last = f" ... {show(np.ravel(labels)[-1])}" if np.size(labels) > 4 else ""
    return ", ".join(shown) + last if shown else "empty"


def match(ours: xr.DataArray, theirs: xr.DataArray, what: str) -> Indices:
    """For each of our labels, its position among theirs, or -1. Grids that interleave are refused."""
    own, other = _comparable(ours, theirs, f"{theirs.name} in {what}")
    if np.array_equal(own, other):
        return np.arange(len(own))
    for labels, coordinate, owner in ((own, ours, "the runs"), (other, theirs, what)):
        if (repeats := pd.Index(labels).duplicated()).any():
            raise InputError(
                f"{coordinate.name} in {owner} repeats {preview(coordinate.values[repeats])}, so its "
                "cells cannot be matched. Give each cell a label of its own."
            )
    numeric = own.dtype.kind in "fi"
    positions = nearest(own, other) if numeric else pd.Index(other).get_indexer(own)
    if (positions < 0).all() or (numeric and _interleaved(own, other, positions)):
        error = times.DifferentSteps if kind(ours) == "time" else InputError
        raise error(
            f"{theirs.name} in {what} ({preview(theirs.values)}) does not match {ours.name} in the runs "
            f"({preview(ours.values)}). Put both on the same grid, with the same labels. "
            "A table has them in its first column."
        )
    return positions


def nearest(wanted: Floats, labels: Floats) -> Indices:
    """The position of each wanted number among the labels, allowing for rounding, or -1."""
    both = np.concatenate([wanted, labels])
    if (both == np.round(both)).all():
        return pd.Index(labels).get_indexer(wanted)
    gaps = np.concatenate([np.diff(np.unique(wanted)), np.diff(np.unique(labels))])
    rounding = 2 * float(np.finfo(np.float32).eps) * np.abs(both).max()
    tolerance = min(max(gaps.min() / 100, rounding), gaps.min() / 4) if gaps.size else rounding
    order = np.argsort(labels)
    found = pd.Index(labels[order]).get_indexer(wanted, method="nearest", tolerance=tolerance)
    return np.where(found < 0, -1, order[found])


def _interleaved(own: Floats, other: Floats, positions: Indices) -> bool:
    """Whether, where the two overlap, each has labels that the other lacks."""
    low, high = max(own.min(), other.min()), min(own.max(), other.max())
    spare = own[positions < 0], np.delete(other, positions[positions >= 0])
    return all(((labels > low) & (labels < high)).any() for labels in spare)


def _comparable(ours: xr.DataArray, theirs: xr.DataArray, what: str) -> tuple[Any, Any]:
    own, other = ours.values, theirs.values
    if times.is_dates(own) and times.is_dates(other):
        return times.comparable(own, other, what)
    if times.is_dates(own) or times.is_dates(other):
        return _dates_and_numbers(own, other, what)
    if own.dtype.kind == other.dtype.kind == "m":
        return own / np.timedelta64(1, "s"), other / np.timedelta64(1, "s")
    own, other = _numeric(own), _numeric(other)
    if own.dtype.kind != "f" or other.dtype.kind != "f":
        return _text_keys(ours.values, theirs.values)
    if not (np.isfinite(own).all() and np.isfinite(other).all()):
        raise InputError(f"{what}, or in the runs, has blank labels. Give each cell a label.")
    if "longitude" in (kind(ours), kind(theirs)):
        west = own.min() - 1e-3
        repeats_the_seam = other > other.min() + 360 - 1e-3
        return own, (other - west) % 360 + west + 360 * repeats_the_seam
    if "latitude" in (kind(ours), kind(theirs)):
        return own, other
    scale, offset = conversion(units_of(theirs), units_of(ours), what)
    return own, other * scale + offset


def _dates_and_numbers(own: Any, other: Any, what: str) -> tuple[Any, Any]:
    """Dates on one side only: the other's labels may be years."""
    years = [times.fields(side)[:, 0] if times.is_dates(side) else _numeric(side) for side in (own, other)]
    if any(side.dtype.kind not in "fi" or len(np.unique(side)) < len(side) for side in years):
        raise times.DifferentSteps(
            f"{what} ({preview(other)}) does not match the runs' times ({preview(own)}). "
            "Give dates on both sides, written like 1990-07-15."
        )
    return years[0], years[1]


def _numeric(labels: Any) -> Any:
    try:
        return labels.astype(float)
    except TypeError, ValueError:
        return labels


def _text_keys(*sides: Any) -> tuple[Any, Any]:
    """Text labels, without regard to case or leading zeros unless that would merge two."""
    exact = [[as_text(label) for label in side] for side in sides]
    loose = [[id_key(label) for label in side] for side in exact]
    own, other = loose if all(len(set(side)) == len(side) for side in loose) else exact
    return np.array(own), np.array(other)


def describe_dims(array: xr.DataArray) -> str:
    return (
        f"({listing([f'{dim}: {size}' for dim, size in array.sizes.items()])})"
        if array.ndim
        else "one number"
    )
