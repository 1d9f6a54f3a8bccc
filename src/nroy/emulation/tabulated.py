"""Kernels from tables, which a CPU reads twice as fast as it takes exponentials one at a time."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.lib.introspect import opt_func_info

from nroy.arrays import Floats
from nroy.emulation.kernels import KERNELS

# A float's leading bits number the pieces, 2,048 to each doubling, so they are finest near the kink at 0.
_SHIFT = 52 - 11
_FIRST, _LAST = (np.array([2.0**-52, 2.0**12]).view(np.int64) >> _SHIFT).tolist()
_CHEBYSHEV_NODES = (1 + np.sqrt(0.75) * np.array([[-1], [0], [1]])) / 2

# Adding this rounds a number to a whole step, and leaves the count of steps in the float's last bits.
_STEP = 2.0**-15
_ROUNDER = np.float64(2.0**52 * _STEP)


@cache
def quickest(kernel: str) -> Callable[[Floats], Floats]:
    """The kernel's value on this processor. It may overwrite its argument."""
    # Only with AVX-512 does NumPy have a vector exponential for doubles, and then no table beats it.
    loops = opt_func_info("^exp$", "float64").values()
    if kernel == "none" or any(loop["dd"]["current"] == "X86_V4" for loop in loops):
        return lambda s: KERNELS[kernel].value(s, np)
    return exponential if kernel == "gaussian" else partial(piecewise, kernel)


def piecewise(kernel: str, s: Floats) -> Floats:
    """The kernel's value at a positive argument, to within 1e-12."""
    square, linear, constant = _parabolas(kernel)
    pieces = s.view(np.int64) >> _SHIFT
    pieces -= _FIRST
    value = square.take(pieces, mode="clip")
    value *= s
    value += (entries := linear.take(pieces, mode="clip"))
    value *= s
    value += constant.take(pieces, mode="clip", out=entries)
    return value


def exponential(s: Floats) -> Floats:
    """exp(s) for negative s, to within 2e-15: its value at the nearest step, times 1 + r + r² / 2."""
    rounded = _ROUNDER - s
    steps = rounded.view(np.int64) - _ROUNDER.view(np.int64)
    rounded -= _ROUNDER - 1
    s += rounded
    s *= s
    s += 1
    s *= _half_exponentials().take(steps, mode="clip", out=rounded)
    return s


@cache
def _half_exponentials() -> Floats:
    return np.append(np.exp(-np.arange(0, 36, _STEP)) / 2, 0)


@cache
def _parabolas(kernel: str) -> tuple[Floats, Floats, Floats]:
    edges = (np.arange(_FIRST, _LAST + 1) << _SHIFT).view(np.float64)
    edges[0] = 0
    left, middle, right = nodes = edges[:-1] + np.diff(edges) * _CHEBYSHEV_NODES
    values = KERNELS[kernel].value(nodes.copy(), np)
    values[:, -1] = 0  # The last piece serves every larger argument.
    slopes = np.diff(values, axis=0) / np.diff(nodes, axis=0)
    square = (slopes[1] - slopes[0]) / (right - left)
    linear = slopes[0] - square * (left + middle)
    return square, linear, values[1] - middle * (linear + square * middle)
