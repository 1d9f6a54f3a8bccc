"""Keeping track of the points that are still in the running, with what the array API offers."""

from collections.abc import Sequence
from typing import Any

from nroy.arrays import DeviceArray


def taken(xp: Any, rows: DeviceArray, *arrays: DeviceArray) -> Sequence[DeviceArray]:
    return [xp.take(array, rows, axis=0) for array in arrays]


def kept(xp: Any, keep: DeviceArray, *arrays: DeviceArray) -> Sequence[DeviceArray]:
    rows = xp.nonzero(keep)[0]
    return arrays if rows.shape == keep.shape else taken(xp, rows, *arrays)


def with_dropped(xp: Any, every: DeviceArray, rows: DeviceArray, values: DeviceArray) -> DeviceArray:
    """For `every` row its value, or inf. Rows must ascend, since the API can assign only through a mask."""
    full = xp.full(every.shape, xp.inf, dtype=xp.float64)
    full[xp.isin(every, rows)] = values
    return full
