"""Weighted means over dimensions, and climatologies."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

from nroy.arrays import Dimensioned, Floats, Indices, Mask
from nroy.errors import InputError, suggestion
from nroy.labels import axes, times
from nroy.labels.grid import Grid
from nroy.settings.selection import Selection

EXTENT = "_extent"
"""Ends the name of a coordinate that holds the cells' lengths or areas."""
AREA_NAMES = {"area", "cell_area", "areacella", "areacello"}


@dataclass(frozen=True, eq=False)
class Averaging:
    """Each cell of a fine grid counts towards one cell of the averaged grid."""

    grid: Grid
    targets: Indices
    weights: Floats

    @classmethod
    def over(cls, fine: Grid, dims: list[Hashable], climatology: str | None, what: str) -> Self:
        template = fine.template
        coarse = template.isel(dict.fromkeys(dims, 0)).drop_vars(_along(template, dims))
        time = axes.time_dim(coarse) if climatology else None
        if climatology and (time is None or not times.is_dates(template[time])):
            raise InputError(f"{what}: a climatology needs a time axis with dates, that is not in mean_over.")
        if time is not None:
            months = times.fields(template[time])[:, 1]
            periods, groups = np.unique(
                months if climatology == "monthly" else times.season(months), return_inverse=True
            )
            coarse = coarse.drop_vars(_along(coarse, [time])).isel({time: slice(len(periods))})
        targets = xr.Variable(coarse.dims, np.arange(coarse.size).reshape(coarse.shape))
        if time is not None:
            targets = targets.isel({time: groups})
            name = "month" if climatology == "monthly" else "season"
            labels = periods if climatology == "monthly" else np.array(times.SEASONS)[periods]
            coarse = coarse.rename({time: name}).assign_coords({name: labels})
        weights = _weights(template, dims if time is None else [*dims, time])
        return cls(
            Grid(coarse), *(part.set_dims(template.sizes).values.ravel() for part in (targets, weights))
        )

    def mean(self, values: Floats, support: Mask) -> Floats:
        """Over the support alone. NaN where that is empty, or where the values are blank inside it."""
        support = support & (self.weights > 0)
        targets, weights = self.targets[support], self.weights[support]
        total = np.bincount(targets, weights, self.grid.size)
        with np.errstate(invalid="ignore"):
            return np.bincount(targets, weights * values[support], self.grid.size) / total


def averages(selection: Selection) -> bool:
    return bool(selection.mean_over or selection.climatology)


def averaging(fine: Grid, selection: Selection, what: str) -> Averaging:
    """The averaging that the settings ask of the runs."""
    for name in selection.mean_over:
        if axes.named(fine.template, name) is None and name != "time":
            known = suggestion(name, fine.dims) if fine.dims else "Each run is one number."
            raise InputError(f"{what}: mean_over names {name!r}, which is not a dimension. {known}")
    return Averaging.over(fine, averaged_dims(fine.template, selection), selection.climatology, what)


def averaged_dims(field: xr.DataArray, selection: Selection) -> list[Hashable]:
    """The dimensions of mean_over that this field has. On a mesh, lat or lon stands for the mesh's own."""
    names = [own for name in selection.mean_over if (own := axes.named(field, name)) is not None]
    return [dim for dim in field.dims if any(dim in field[name].dims for name in names)]


def _along(field: xr.DataArray, dims: list[Hashable]) -> list[Hashable]:
    return [name for name, coordinate in field.coords.items() if set(coordinate.dims) & set(dims)]


def _weights(template: xr.DataArray, dims: list[Hashable]) -> Dimensioned:
    """The cells' areas and lengths where they are known, and the cosine of latitude where not."""
    extents = [
        coordinate
        for name, coordinate in template.coords.items()
        if str(name).endswith(EXTENT)
        or name in AREA_NAMES
        or coordinate.attrs.get("standard_name") == "cell_area"
    ]
    weights, covered = xr.Variable((), 1.0), set[Hashable]()
    for extent in sorted(extents, key=lambda extent: (-extent.ndim, str(extent.name).endswith(EXTENT))):
        if set(extent.dims) & set(dims) and not set(extent.dims) & covered:
            weights = weights * extent.variable.astype(float).fillna(0)
            covered |= set(extent.dims)
    latitude = axes.find(template, "latitude")
    along = set(latitude.dims) if latitude is not None and latitude.name in template.coords else set()
    if latitude is not None and along & set(dims) and not along & covered:
        weights = weights * xr.Variable(latitude.dims, np.cos(np.radians(latitude.values.astype(float))))
    return weights
