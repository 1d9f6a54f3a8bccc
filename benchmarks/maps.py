"""Synthetic maps whose true parameters and discrepancy are known."""

import numpy as np
import xarray as xr
from scipy.spatial.distance import cdist

import nroy
from nroy.covariance.kernels import correlate

SPACE = nroy.Space(dict.fromkeys("abc", (0, 1)))


def grid(side):
    """The centres of side x side cells on the unit square."""
    centres = (np.arange(side) + 0.5) / side
    return xr.DataArray(np.zeros((side, side)), {"y": centres, "x": centres})


def plume(design, on):
    """A plume that moves with a and widens with b, on a slope that c sets. Each run adds a pattern."""
    a, b, c = (xr.DataArray(design[name].to_numpy(), dims="run") for name in "abc")
    squares = (on.x - 0.35 - 0.3 * a) ** 2 + (on.y - 0.5) ** 2
    field = 12 * np.exp(-squares / (0.2 + 0.15 * b) ** 2) + 10 * c * (on.y - 0.5 + 0.3 * a * on.x)
    return field.transpose("run", "y", "x")


def modes(design, on):
    """Three fixed patterns: every run is a sum of them, and the emulators are all but exact."""
    a, b, c = (xr.DataArray(design[name].to_numpy(), dims="run") for name in "abc")
    field = 10 * (a + 0.3 * b**2) + 12 * b * np.cos(np.pi * on.x) + 8 * c * np.sin(2 * np.pi * on.y)
    return field.transpose("run", "y", "x")


def random_field(on, kernel, length, rng):
    """A Gaussian field of sd 1, from a dense factor."""
    places = np.column_stack([axis.values.ravel() for axis in xr.broadcast(on.y, on.x)]) / length
    lower = np.linalg.cholesky(correlate(kernel, cdist(places, places)) + 1e-9 * np.eye(on.size))
    return lambda: on + (lower @ rng.standard_normal(on.size)).reshape(on.shape)
