"""What makes a run a failure, in words."""

import re
from typing import Any

import numpy as np

from nroy.arrays import Floats, Mask
from nroy.labels import axes
from nroy.labels.grid import Grid
from nroy.settings.selection import Valid

MOST_BLANK = 0.05
# No quantity is this large, and the square of one much larger would overflow.
BLOWN_UP = 1e100
_STEPS = re.compile(r"(time|t|(time)?step|year|month|week|day|hour)s?([\s_(\[].*)?", re.IGNORECASE)


def fault(name: str, grid: Grid, values: Floats, valid: Valid | None) -> str | None:
    """Why these values alone make their run a failure, if they do."""
    low, high = np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)
    if np.isnan(low):
        return f"{name} is blank" + " in every cell" * (grid.size > 1)
    if max(-float(low), float(high)) > BLOWN_UP:
        value, reason = low if -low > high else high, ""
    elif valid and valid.min is not None and low < valid.min:
        value, reason = low, f", below valid.min = {valid.min:g}"
    elif valid and valid.max is not None and high > valid.max:
        value, reason = high, f", above valid.max = {valid.max:g}"
    else:
        return None
    place = f" at {grid.names([np.argmax(values == value)])[0]}" if grid.dims else ""
    return f"{name} is {value:g}{place}{reason}"


def lost_steps(grid: Grid, blank: Mask, usual: Mask) -> Any:
    """The labels of the time steps at which all the usual cells are blank."""
    by_name = (dim for dim in grid.dims if _STEPS.fullmatch(str(dim)))
    if (time := axes.time_dim(grid.template) or next(by_name, None)) is None:
        return []
    others = tuple(axis for axis, dim in enumerate(grid.dims) if dim != time)
    lost, expected = (mask.reshape(grid.shape).sum(others) for mask in (blank, usual))
    return grid.template[time].values[(lost == expected) & (expected > 0)]


def gap(name: str, grid: Grid, blank: Mask, usual: Mask) -> str | None:
    """Why these blanks make their run a failure, if they do."""
    if len(steps := lost_steps(grid, blank, usual)):
        return f"{name} lacks {len(steps):,} of its time steps: {axes.preview(steps)}"
    if blank.sum() > MOST_BLANK * usual.sum():
        return f"{name} is blank in {blank.sum():,} of {usual.sum():,} cells"
    return None
