"""The floor and the transform that put values on the scale where they are compared."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nroy.arrays import Floats
from nroy.settings.selection import Selection


class _Transform(NamedTuple):
    forward: Callable[[Any], Any]
    slope: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    domain: str


_TRANSFORMS = {
    "none": _Transform(lambda x: x, np.ones_like, lambda y: y, "that are finite"),
    "log": _Transform(np.log, lambda x: 1 / x, np.exp, "above 0"),
    "log10": _Transform(np.log10, lambda x: 1 / (x * np.log(10)), lambda y: 10.0**y, "above 0"),
    "sqrt": _Transform(np.sqrt, lambda x: 0.5 / np.sqrt(x), lambda y: np.maximum(y, 0) ** 2, "of 0 or more"),
    "logit": _Transform(
        lambda x: np.log(x) - np.log1p(-x),
        lambda x: 1 / (x * (1 - x)),
        lambda y: np.exp(-np.logaddexp(0, -y)),
        "between 0 and 1",
    ),
}


def floored(values: Any, selection: Selection) -> Floats:
    values = np.asarray(values, dtype=float)
    if selection.floor is None:
        return values
    # The logit is as steep at 1 as at 0, so its floor holds at both ends.
    return np.clip(values, selection.floor, 1 - selection.floor if selection.transform == "logit" else None)


def apply(values: Any, selection: Selection) -> Floats:
    """Floor, then transform. A value outside the transform's domain gives NaN or an infinity."""
    with np.errstate(all="ignore"):
        return _TRANSFORMS[selection.transform].forward(floored(values, selection))


def slope(values: Any, selection: Selection) -> Floats:
    """The transform's derivative at the floored raw values."""
    with np.errstate(all="ignore"):
        return _TRANSFORMS[selection.transform].slope(floored(values, selection))


def invert(values: Any, selection: Selection) -> Floats:
    """Back to raw units. The floor cannot be undone."""
    with np.errstate(over="ignore"):
        return _TRANSFORMS[selection.transform].inverse(np.asarray(values, dtype=float))


def clip_to_valid(values: Floats, selection: Selection) -> Floats:
    """Raw values, moved up to the floor and into the valid range."""
    valid, values = selection.valid, floored(values, selection)
    return np.clip(values, valid.min, valid.max) if valid else values


def requirement(selection: Selection) -> str:
    """A sentence for a value that the transform cannot take."""
    return (
        f'transform = "{selection.transform}" needs values {_TRANSFORMS[selection.transform].domain}. '
        "Set a floor, or use another transform."
    )
