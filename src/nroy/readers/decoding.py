"""Stored values as numbers, with NaN for all that netCDF counts as missing.

xarray masks only the fill values that a file declares, so an unwritten time step would pass for data.
"""

from collections.abc import Mapping
from typing import Any

import cftime
import netCDF4
import numpy as np
import xarray as xr

from nroy.arrays import Dimensioned, Floats
from nroy.labels.grid import PACKING
from nroy.readers.lazy import lazy_array
from nroy.readers.stored import Variable


def decoded(stored: Variable, kept: Mapping[Any, Any]) -> Any:
    """Floats that are read and unpacked only when they are used. `kept` holds positions by dimension."""
    dtype = _float_type(stored.dtype, stored.attrs)
    key = tuple(kept.get(dim, slice(None)) for dim in stored.dims)
    return lazy_array(stored.shape, dtype, lambda key: unpacked(stored.part(key), stored.attrs), key)


def description(stored: Variable) -> dict[str, Any]:
    return {key: value for key, value in stored.attrs.items() if key not in PACKING}


def _float_type(stored: np.dtype[Any], attrs: Mapping[Any, Any]) -> Any:
    return np.float32 if stored.char == "f" and not {"scale_factor", "add_offset"} & set(attrs) else float


def unpacked(stored: Any, attrs: Mapping[Any, Any]) -> Floats:
    blank = np.zeros(stored.shape, dtype=bool)
    for fill in _fills(stored.dtype, attrs):
        blank |= stored == fill
    if stored.dtype.kind == "i" and str(attrs.get("_Unsigned")).lower() == "true":
        stored = stored.astype(f"u{stored.itemsize}")
    values = stored.astype(_float_type(stored.dtype, attrs))
    if "scale_factor" in attrs:
        values *= _numbers(attrs["scale_factor"])[0]
    if "add_offset" in attrs:
        values += _numbers(attrs["add_offset"])[0]
    low, high = _numbers(attrs.get("valid_range", ()))[:2].tolist() or (None, None)
    for limit, beyond in ((attrs.get("valid_min", low), np.less), (attrs.get("valid_max", high), np.greater)):
        if limit is not None:
            # Limits on packed integers are meant to be packed too, but some files give them as floats.
            in_real_units = stored.dtype.kind != "f" and isinstance(limit, float | np.floating)
            blank |= beyond(values if in_real_units else stored, _numbers(limit).astype(values.dtype)[0])
    # All bits set is a NaN. Assigning through a ragged mask would take five times as long.
    bits = values.view(f"i{values.itemsize}")
    bits |= -blank.view(np.int8)
    return values


def _numbers(attribute: Any) -> Any:
    numbers = np.ravel(attribute)
    return numbers if numbers.dtype.kind in "fiu" else numbers.astype(float)


def _fills(dtype: np.dtype[Any], attrs: Mapping[Any, Any]) -> list[Any]:
    declared = [fill for key in ("_FillValue", "missing_value") for fill in _numbers(attrs.get(key, ()))]
    if dtype.kind == "f":  # A double 1e20 stands for the float nearest to it.
        with np.errstate(over="ignore"):
            declared = [dtype.type(fill) for fill in declared if not np.isnan(fill)]
    has_default = (
        "_FillValue" not in attrs and dtype.itemsize > 1 and dtype.str[1:] in netCDF4.default_fillvals
    )
    return [*declared, dtype.type(netCDF4.default_fillvals[dtype.str[1:]])] if has_default else declared


def coordinate(stored: Variable) -> Dimensioned:
    """Labels as numbers or text. Whole numbers stay whole unless some are blank."""
    values, dims = stored.load(), stored.dims
    if values.dtype.kind == "S":
        if values.itemsize == 1 and values.ndim == 2:
            values, dims = np.array([b"".join(row) for row in values]), dims[:1]
        values = np.strings.strip(np.strings.decode(values, "utf-8", "replace"))
    elif values.dtype.kind in "fiu":
        numbers = unpacked(values, stored.attrs)
        values = values if values.dtype.kind != "f" and (numbers == values).all() else numbers
    elif values.dtype.kind == "T":
        values = values.astype(object)
    return xr.Variable(dims, values, description(stored))


def as_dates(times: Dimensioned) -> Dimensioned:
    """Times like "days since 1990-1-1" as dates. Any that cannot be dates stay numbers."""
    units, calendar = str(times.attrs.get("units")), str(times.attrs.get("calendar", "standard")).lower()
    if " since " not in units or times.dtype.kind not in "fiu" or not np.isfinite(times.values).all():
        return times
    if (dates := _dates(times.values.astype(float).ravel(), units, calendar)) is None:
        return times
    attrs = {key: value for key, value in times.attrs.items() if key not in ("units", "calendar")}
    return xr.Variable(times.dims, dates.reshape(times.shape), attrs)


def _dates(times: Floats, units: str, calendar: str) -> Any:
    try:
        if units.startswith("month") and calendar != "360_day":
            return _from_months(times, units, calendar)
        dates = np.asarray(cftime.num2date(times, units, calendar))
    except ValueError, OverflowError, TypeError:
        return None
    return _ordinary(dates)


def _from_months(months: Floats, units: str, calendar: str) -> Any:
    """Whole calendar months, as those who write "months since" mean them."""
    start = cftime.num2date(0, "days since " + units.partition(" since ")[2], calendar)
    counts = start.month - 1 + np.floor(months + 1e-3).astype(int)
    return _ordinary(
        np.array(
            [start.replace(year=start.year + n // 12, month=n % 12 + 1, day=15) for n in counts.tolist()]
        )
    )


def _ordinary(dates: Any) -> Any:
    """NumPy's own dates where they can stand in, since users plot and select with those."""
    if all(
        date.calendar in ("standard", "proleptic_gregorian") and 1678 < date.year < 2262 for date in dates
    ):
        return np.array([date.isoformat() for date in dates], dtype="datetime64[ns]")
    return dates
