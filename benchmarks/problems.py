"""Test simulators on the unit cube. Each maps rows of inputs to noise-free rows of output."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import cos, exp, pi, sin

LINE = np.linspace(0, 1, 80)
MAP_X, MAP_Y = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 1, 16), np.linspace(0, 1, 16)))


@dataclass(frozen=True)
class Field:
    simulate: Callable
    inputs: int
    runs: int
    error_sd: float
    noise_sd: float = 0.0
    in_corner: bool = False

    def truths(self, count, rng):
        points = rng.random((count, self.inputs))
        return np.abs(np.round(points) - 0.05 * rng.random(points.shape)) if self.in_corner else points

    def run(self, points, rng):
        return rng.normal(self.simulate(points), self.noise_sd)


def columns(points):
    return points.T[:, :, None]


def front(points):
    a, b, c, d = columns(points)
    position = 0.2 + 0.45 * a + 0.15 * b**2
    return (1 + c) * np.tanh((LINE - position) / (0.015 + 0.02 * d)) + 0.3 * b * LINE


def bump(points):
    a, b, c, d = columns(points)
    distance = (MAP_X - 0.2 - 0.6 * a) ** 2 + (MAP_Y - 0.2 - 0.6 * b) ** 2
    return (1 + c) * exp(-distance / (2 * (0.08 + 0.06 * d) ** 2))


def oscillation(points):
    a, b, c, d = columns(points)
    return (1 + a) * exp(-(0.3 + 2 * b) * LINE) * sin(2 * pi * (2 + 2 * c) * LINE + 2 * d)


def bifurcation(points):
    a, b, c, d = columns(points)
    tipped = a + 0.5 * b**2 + 0.2 * sin(3 * c) > 0.9
    base = (1 + b) * sin(pi * LINE) + c * LINE + 0.5 * d * cos(3 * pi * LINE) + 0.4 * a * LINE**2
    return base + tipped * (1.5 + d) * exp(-((LINE - 0.6) ** 2) / 0.03)


def plume(points):
    """Smooth in its five inputs; any others do nothing."""
    a, b, c, d, e = columns(points[:, :5])
    width = 0.15 + 0.2 * b + 0.2 * c * MAP_X
    cloud = exp(-((MAP_Y - 0.35 - 0.3 * d * MAP_X) ** 2) / (2 * width**2) - (0.3 + 1.5 * e) * MAP_X)
    return (1 + a) * cloud / np.sqrt(width)


def threshold(points):
    """Melt: nothing happens until a temperature is passed."""
    a, b, c, d, e = columns(points)
    warmth = 3 * a - 2.2 + (1 + b) * sin(pi * MAP_X) * (1 - c * MAP_Y)
    return (0.5 + d) * np.maximum(warmth, 0) ** 1.5 + 0.3 * e * MAP_Y


FIELDS = {
    "moving front": Field(front, 4, 40, 0.1),
    "moving bump": Field(bump, 4, 50, 0.05),
    "oscillation": Field(oscillation, 4, 50, 0.1),
    "bifurcation": Field(bifurcation, 4, 50, 0.1),
    "threshold": Field(threshold, 5, 50, 0.1),
    "noisy simulator": Field(plume, 5, 50, 0.05, noise_sd=0.15),
    "accurate observation": Field(plume, 5, 50, 0.0005),
    "truth in a corner": Field(plume, 5, 50, 0.05, in_corner=True),
    "30 inputs, 5 active": Field(plume, 30, 80, 0.05),
    "2p + 2 runs": Field(plume, 5, 12, 0.05),
}


@dataclass(frozen=True)
class Scalar:
    """A function of Salter (2017, A.1 to A.4), with the settings of Table 3.1."""

    simulate: Callable
    inputs: int
    runs: int
    observed: float
    error_variance: float
    noise_sd: float


def f1(points):
    x = dict(enumerate(2 * points.T - 1, start=1))
    return (
        7 * (x[1] - 1)
        + 10 * (x[1] + 1) * x[2] * (x[3] + 0.5) ** 2
        + 5 * x[4] ** 2
        + 5 * exp(x[5] * (x[6] + 0.5))
        + x[7] ** 2 * x[8] ** 3
        + 0.5 * x[9] * x[10]
        + 0.5 * x[7] * x[10] ** 2
        + 2 * x[5] * x[8] ** 2
    )


def f2(points):
    x = dict(enumerate(2 * points.T - 1, start=1))
    return (
        sin(x[1] * x[2])
        + cos(x[3]) * sin(x[4]) * cos(x[5] + x[6])
        + sin(x[1] * x[7]) * cos(x[7] * x[8]) * exp(x[9] + x[3])
        + sin(cos(x[10] + x[5] + x[8])) * cos(x[9] ** 2 * x[3])
        + sin(x[7])
        + cos(sin(x[5] + x[9]))
        + exp(sin(x[2] * sin(x[10])))
        + x[7] ** 2 * cos(x[1]) * cos(x[3])
        + exp(x[2] ** 2)
        + cos(x[1] - x[6])
    )


def f3(points):
    x = dict(enumerate(2 * points.T - 1, start=1))
    inner = x[2] * (x[3] + 0.5) ** 2 * x[4] + 5 * exp(x[3] * (x[6] + 0.5))
    return (
        5 * x[1] * (inner + x[7] ** 2 * x[8] ** 3 + 1.5 * x[9] * x[10])
        + x[5] ** 2
        + 6 * (x[11] + x[12] ** 3)
        + 0.5 * (x[12] - x[13] * x[14])
        + x[5] * exp(x[15])
        - 10 * exp(x[16]) * (x[17] + x[18] + x[19] ** 2 + x[20] ** 3)
    )


def borehole(points):
    low = np.array([63070, 990, 700, 100, 0.05, 1120, 9855, 63.1])
    high = np.array([115600, 1110, 820, 50000, 0.15, 1680, 12045, 116])
    tu, hu, hl, r, rw, length, kw, tl = (low + points * (high - low)).T
    spread = np.log(r / rw)
    return 2 * pi * tu * (hu - hl) / (spread * (1 + 2 * length * tu / (spread * rw**2 * kw) + tu / tl))


SCALARS = {
    "f1": Scalar(f1, 10, 200, 15, 1e-5, 0.05),
    "f2": Scalar(f2, 10, 200, 9, 1e-3, 0.15),
    "f3": Scalar(f3, 20, 400, 50, 1e-2, 0.5),
    "borehole": Scalar(borehole, 8, 200, 100, 1e-3, 0.0),
}
