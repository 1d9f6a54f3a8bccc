"""The part of a field that `select` asks for. Nothing is loaded but coordinates."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from nroy.arrays import Mask
from nroy.errors import InputError, suggestion
from nroy.labels import axes, times
from nroy.labels.ids import as_text
from nroy.labels.units import units_of


class NothingSelected(InputError):
    """A field lacks labels that were asked for, as a run does that stopped early."""


def select(field: xr.DataArray, choices: Mapping[str, Any], what: str, strict: bool = True) -> xr.DataArray:
    """Unless `strict`, a key that the field lacks is skipped: an observation may come already selected."""
    # One label drops its dimension, which a later key could need.
    for key, choice in sorted(choices.items(), key=lambda item: not isinstance(item[1], list | dict)):
        if (coordinate := _coordinate(field, key)) is not None:
            field = _keep(field, coordinate, choice, what, key)
        elif strict:
            known = suggestion(key, {*field.dims, *field.coords})
            raise InputError(f"{what}: select names {key!r}, which is not one of its coordinates. {known}")
    return field


def trimmed(field: xr.DataArray, choices: Mapping[str, Any]) -> xr.DataArray:
    """Less most of what `select` will drop, for a file that is read before the runs' units are known."""
    for key, choice in choices.items():
        if (coordinate := _coordinate(field, key)) is None or coordinate.ndim != 1:
            continue
        wanted, kind = choice if isinstance(choice, list) else [choice], axes.kind(coordinate)
        if isinstance(choice, dict) and units_of(coordinate) and kind in (None, "pressure"):
            continue
        with suppress(TypeError, ValueError):  # `select` will say what is wrong.
            if kind == "pressure":
                wanted = [level for one in map(float, wanted) for level in (one, one * 100, one / 100)]
            if (keep := np.any([_chosen(coordinate, one) for one in wanted], axis=0)).any():
                field = field.isel({coordinate.dims[0]: _indexer(keep)})
    return field


def _coordinate(field: xr.DataArray, key: str) -> xr.DataArray | None:
    if (name := axes.named(field, key)) is not None:
        return field[name]
    time = axes.find(field, "time")
    if key not in ("year", "month", "season") or time is None or not times.is_dates(time):
        return None
    years, months = times.fields(time).T[:2]
    parts = {"year": years, "month": months, "season": np.array(times.SEASONS)[times.season(months)]}
    return xr.DataArray(parts[key], dims=time.dims, name=key)


def _keep(field: xr.DataArray, coordinate: xr.DataArray, choice: Any, what: str, key: str) -> xr.DataArray:
    wanted = choice if isinstance(choice, list) else [choice]
    try:
        masks = [_chosen(coordinate, one) for one in wanted]
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{what}: select.{key} does not suit the labels {axes.preview(coordinate.values)}: {error}"
        ) from None
    if absent := [one for one, mask in zip(wanted, masks, strict=True) if not mask.any()]:
        labels = np.array(list(dict.fromkeys(coordinate.values.flat)))
        raise NothingSelected(
            f"{what} has no {key} = {absent[0]}. Its {key} is {axes.preview(labels)}"
            f" {coordinate.attrs.get('units', '')}".rstrip()
            + ". Select from those."
        )
    keep = np.any(masks, axis=0)
    if coordinate.ndim == 0:
        return field
    if coordinate.ndim == 1:
        single = keep.sum() == 1 and not isinstance(choice, list | dict)
        return field.isel({coordinate.dims[0]: int(keep.argmax()) if single else _indexer(keep)})
    inside = xr.DataArray(keep, dims=coordinate.dims)
    box = {dim: _indexer(inside.any(set(inside.dims) - {dim}).values) for dim in inside.dims}
    return field.isel(box).where(inside.isel(box))


def _indexer(keep: Mask) -> Any:
    positions = np.flatnonzero(keep)
    return slice(positions[0], positions[-1] + 1) if np.ptp(positions) < len(positions) else positions


def _chosen(coordinate: xr.DataArray, choice: Any) -> Mask:
    labels = coordinate.values
    low, high = (choice.get("from"), choice.get("to")) if isinstance(choice, dict) else (choice, choice)
    if times.is_dates(labels):
        # "2009" as the end of a range takes in the whole of that year.
        first, last = (() if end is None else times.parse(end) for end in (low, high))
        dates = map(tuple, times.fields(labels).tolist())
        return np.reshape([first <= date and date[: len(last)] <= last for date in dates], labels.shape)
    if labels.dtype.kind not in "fiu":
        if isinstance(choice, dict):
            raise ValueError("a range needs numbers or dates, so list the labels.")
        return np.reshape([as_text(label) == as_text(choice) for label in labels.flat], labels.shape)
    low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    labels = labels.astype(float)
    slack = 0 if (labels == np.round(labels)).all() else _rounding(labels)
    if axes.kind(coordinate) == "longitude" and np.isfinite(high - low):
        return (labels - low + slack) % 360 <= (360 if high - low >= 360 else (high - low) % 360) + 2 * slack
    return (labels >= min(low, high) - slack) & (labels <= max(low, high) + slack)


def _rounding(labels: Any) -> Any:
    """How far a label may be from the number that was meant, if it once was a float32."""
    gaps = np.diff(np.unique(labels[np.isfinite(labels)]))
    return np.minimum(2e-7 * np.abs(labels) + 1e-12 * np.nanmax(np.abs(labels)), gaps.min(initial=np.inf) / 4)
