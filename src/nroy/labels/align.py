"""Where the cells of one labelled array lie in another."""

from collections.abc import Hashable
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

from nroy.arrays import Indices
from nroy.errors import InputError
from nroy.labels import axes


class OtherShape(InputError):
    """Two arrays have different dimensions."""


class UnequalLengths(OtherShape):
    """Two unlabelled dimensions differ in length."""


def pair_dims(ours: xr.DataArray, theirs: xr.DataArray) -> dict[Hashable, Hashable]:
    """Their name for each of our dimensions that they have: by name, by kind, or as the only one left."""
    pairs = {dim: dim for dim in ours.dims if dim in theirs.dims}

    def unpaired() -> tuple[list[Hashable], list[Hashable]]:
        return [d for d in ours.dims if d not in pairs], [d for d in theirs.dims if d not in pairs.values()]

    for dim in unpaired()[0]:
        for other in unpaired()[1]:
            kind = axes.kind(ours[dim])
            if str(dim).lower() == str(other).lower() or (kind and kind == axes.kind(theirs[other])):
                pairs.setdefault(dim, other)
    own, others = unpaired()
    if len(own) > 1 or len(others) > 1:
        own, others = [d for d in own if ours.sizes[d] > 1], [d for d in others if theirs.sizes[d] > 1]
    if len(own) == len(others) == 1 and not (axes.kind(ours[own[0]]) and axes.kind(theirs[others[0]])):
        pairs[own[0]] = others[0]
    return pairs


def locate(ours: xr.DataArray, theirs: xr.DataArray, what: str, broadcast: bool = False) -> Indices:
    """For each of our cells, its flat position among theirs, or -1. `broadcast` lets them lack dimensions."""
    _check_level(ours, theirs, what)
    pairs = pair_dims(ours, theirs)
    spare = [dim for dim in theirs.dims if dim not in pairs.values() and theirs.sizes[dim] > 1]
    lacking = [dim for dim in ours.dims if dim not in pairs and ours.sizes[dim] > 1]
    if spare or (lacking and not broadcast):
        raise OtherShape(
            f"{what} is {axes.describe_dims(theirs)} but each run is {axes.describe_dims(ours)}. Give the "
            f"dimensions the same names, or use select or mean_over on {(spare or lacking)[0]}."
        )
    flat, absent = np.zeros(ours.shape, dtype=np.intp), np.zeros(ours.shape, dtype=bool)
    for dim, other in pairs.items():
        along = [-1 if own == dim else 1 for own in ours.dims]
        positions = _positions(ours, dim, theirs, other, what).reshape(along)
        flat += positions * int(np.prod(theirs.shape[theirs.dims.index(other) + 1 :]))
        absent |= positions < 0
    flat[absent] = -1
    if not all(dim in ours.coords and other in theirs.coords for dim, other in pairs.items()):
        _check_places(ours, theirs, flat.ravel(), what)
    return flat.ravel()


def _positions(
    ours: xr.DataArray, dim: Hashable, theirs: xr.DataArray, other: Hashable, what: str
) -> Indices:
    if labels := _labels(ours, dim, theirs, other):
        return axes.match(*labels, what)
    if ours.sizes[dim] != theirs.sizes[other]:
        raise UnequalLengths(
            f"{what} has {theirs.sizes[other]:,} cells along {other} but the runs have {ours.sizes[dim]:,}, "
            "and there are no labels on both sides to match them by. Give them the same cells."
        )
    return np.arange(ours.sizes[dim])


def _labels(
    ours: xr.DataArray, dim: Hashable, theirs: xr.DataArray, other: Hashable
) -> tuple[xr.DataArray, xr.DataArray] | None:
    """The coordinates to match cells by. Names of stations, or depths, may stand beside a bare dimension."""
    own = (ours[dim], theirs[other]) if dim in ours.coords and other in theirs.coords else None
    if own and _is_text(own[0]) == _is_text(own[1]):
        return own
    pairs = list(product(_distinct_along(ours, dim), _distinct_along(theirs, other)))
    names = [pair for pair in pairs if all(map(_is_text, pair))]
    namesakes = [
        (a, b)
        for a, b in pairs
        if str(a.name).lower() == str(b.name).lower()
        and (a.name == dim or b.name == other or (a.dtype.kind != "f" and b.dtype.kind != "f"))
    ]
    return next(iter([*names, *namesakes] if own else [*namesakes, *names]), own)


def _distinct_along(array: xr.DataArray, dim: Hashable) -> list[xr.DataArray]:
    along = (labels for labels in array.coords.values() if labels.dims == (dim,))
    return [labels for labels in along if pd.Index(labels.values).is_unique]


def _is_text(labels: xr.DataArray) -> bool:
    return labels.size > 0 and isinstance(labels.values[0], str | bytes)


def _check_level(ours: xr.DataArray, theirs: xr.DataArray, what: str) -> None:
    """Fields that are each on one pressure level must be on the same."""
    own, other = (
        next((level for level in levels if level.size == 1 and axes.kind(level) == "pressure"), None)
        for levels in (ours.coords.values(), theirs.coords.values())
    )
    if own is not None and other is not None:
        axes.match(own.squeeze().expand_dims("one"), other.squeeze().expand_dims("one"), what)


def _check_places(ours: xr.DataArray, theirs: xr.DataArray, flat: Indices, what: str) -> None:
    """Cells that were paired by position must be at the same place, where both sides say."""
    for kind in ("latitude", "longitude"):
        own, other = axes.find(ours, kind), axes.find(theirs, kind)
        if own is None or other is None or own.name not in ours.coords or other.name not in theirs.coords:
            continue
        here = own.variable.set_dims(ours.sizes).values.ravel()[flat >= 0]
        there = other.variable.set_dims(theirs.sizes).values.ravel()[flat[flat >= 0]]
        # Most, not all: models blank or zero the positions of cells that they do not compute.
        if np.mean(np.abs((here - there + 180) % 360 - 180) > 1e-3) > 0.4:
            raise InputError(
                f"{other.name} in {what} does not match {own.name} in the runs. Put both on the same grid."
            )
