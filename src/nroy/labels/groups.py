"""A labelled array as a netCDF group, under names that netCDF accepts whatever the user's are."""

import json
from typing import Any

import xarray as xr

from nroy.labels.grid import Grid


def to_group(grid: Grid, values: Any) -> xr.Dataset:
    template = grid.template.copy(deep=False, data=values.reshape(grid.shape))
    names = {f"axis_{i}": name for i, name in enumerate(dict.fromkeys([*grid.dims, *template.coords]))}
    # As JSON, since units like "days" would turn the values into time spans when they are read.
    attrs = _as_json(template.attrs)
    template = template.rename({name: stored for stored, name in names.items()}).drop_attrs(deep=False)
    for coordinate in template.coords.values():
        coordinate.attrs = {"attrs": _as_json(coordinate.attrs)}
    return template.to_dataset(name="array").assign_attrs(names=json.dumps(names), attrs=attrs)


def from_group(group: xr.DataTree) -> xr.DataArray:
    array = group.to_dataset(inherit=False)["array"].compute().drop_encoding()
    for coordinate in array.coords.values():
        coordinate.attrs = json.loads(coordinate.attrs["attrs"])
    array = array.rename(json.loads(group.attrs["names"])).rename(None)
    return array.assign_attrs(json.loads(group.attrs["attrs"]))


def _as_json(attrs: dict[Any, Any]) -> str:
    return json.dumps(attrs, default=lambda number: number.item())
