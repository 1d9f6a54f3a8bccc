"""Several outputs' results as one Dataset that netCDF can store."""

import re
from collections.abc import Hashable, Mapping

import xarray as xr

from nroy.errors import InputError

_FORBIDDEN = re.compile(r"[/\x00-\x1f\x7f]| $|%(?=[0-9A-Fa-f]{2})|^[^\w\x80-\U0010ffff]")


def netcdf_name(name: str) -> str:
    """Percent-encode what netCDF forbids. A name cannot start with %, so there an underscore goes first."""
    encoded = _FORBIDDEN.sub(lambda found: f"%{ord(found[0]):02X}", name)
    return f"_{encoded}" if encoded.startswith("%") else encoded


def results(
    by_output: Mapping[str, Mapping[str, xr.DataArray]], beside: xr.Dataset | None = None
) -> xr.Dataset:
    """Variables named <output>_<kind>. An axis that differs from an earlier output's takes that form too."""
    merged = xr.Dataset() if beside is None else beside
    for output, arrays in by_output.items():
        named = {f"{output}_{kind}": array for kind, array in arrays.items()}
        own = xr.Dataset({netcdf_name(name): _titled(array, name) for name, array in named.items()})
        if taken := own.data_vars.keys() & merged.variables.keys():
            raise InputError(f"Two results would be called {taken.pop()}. Rename the output {output}.")
        names = {name: netcdf_name(f"{output}_{name}") for name in _clashes(own, merged)}
        merged = merged.merge(own.rename(names), join="exact", compat="override")
    return merged


def _titled(array: xr.DataArray, name: str) -> xr.DataArray:
    return array if netcdf_name(name) == name else array.assign_attrs(long_name=name)


def _clashes(own: xr.Dataset, merged: xr.Dataset) -> set[Hashable]:
    def differs(name: Hashable) -> bool:
        return (name in merged.variables or name in merged.dims) and not (
            own[name].variable.identical(merged[name].variable)
        )

    axes = {name for name in own.dims if differs(name)}
    return axes | {
        name
        for name in own.coords
        if differs(name) or (name in merged.variables and axes.intersection(own[name].dims))
    }
