"""Correlation functions of s, the squared distance in units of the correlation lengths."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nroy.arrays import DeviceArray, Floats
from nroy.devices import in_place

POWER = 1.9
_ROOT_3 = 3**0.5


@dataclass(frozen=True)
class Kernel:
    stretch: float
    """Both functions take stretch * s, so that the constant costs no pass over the array."""
    value: Callable[..., DeviceArray]
    """The correlation, on any array library. It may overwrite its argument."""
    slope: Callable[[Floats, Floats], Floats]
    """Its derivative, from the argument and the correlation."""


def _matern52(s: DeviceArray, xp: Any) -> DeviceArray:
    """(1 + r + r² / 3) exp(-r), where the argument is r² / 3."""
    minus_r = xp.sqrt(s)
    minus_r *= -_ROOT_3
    s -= minus_r
    s += 1.0
    s *= in_place(xp.exp, minus_r)
    return s


def _matern52_slope(s: Floats, value: Floats) -> Floats:
    linear = np.sqrt(s)
    linear += 1 / _ROOT_3
    return value * linear / (-2 * linear - 2 / _ROOT_3 * s)


def _matern32(s: DeviceArray, xp: Any) -> DeviceArray:
    r = xp.sqrt(s)
    s = r + 1.0
    r *= -1.0
    s *= in_place(xp.exp, r)
    return s


KERNELS = {
    "matern52": Kernel(5 / 3, _matern52, _matern52_slope),
    "matern32": Kernel(3.0, _matern32, lambda s, value: value / (-2 - 2 * np.sqrt(s))),
    "gaussian": Kernel(-0.5, lambda s, xp: in_place(xp.exp, s), lambda s, value: value),
    "power": Kernel(
        1.0,
        lambda s, xp: xp.exp(-(s ** (POWER / 2))),
        lambda s, value: -POWER / 2 * value * s ** (POWER / 2 - 1),
    ),
    "none": Kernel(1.0, lambda s, xp: xp.zeros_like(s), lambda s, value: value),
}


def lift(points: DeviceArray, xp: Any = np, *, single: bool = False) -> DeviceArray:
    """Points as rows [1, x, x²], centred on the cube, so that distances take one matrix product."""
    dtype, (count, dimensions) = xp.float32 if single else xp.float64, points.shape
    centred = xp.astype(points - 0.5, dtype, copy=False)
    lifted = xp.empty((count, 1 + 2 * dimensions), dtype=dtype)
    lifted[:, 0], lifted[:, 1 : 1 + dimensions] = 1.0, centred
    lifted[:, 1 + dimensions :] = in_place(xp.square, centred)
    return lifted


def distance_matrix(inputs: Floats, inverse_lengths: Floats) -> Floats:
    """The matrix that takes lifted points to their s from each of the inputs."""
    centred, weights = inputs - 0.5, inverse_lengths**2
    # The margin exceeds the product's round-off, so s stays positive without a pass to clip it.
    constant = centred**2 @ weights * (1 + 1e-14) + (2e-15 * weights.sum() + 1e-300)
    squares = weights[:, None].repeat(len(inputs), axis=1)
    return np.concatenate([constant[None], (centred * (-2 * weights)).T, squares])
