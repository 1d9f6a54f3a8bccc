"""Simulators on the unit cube, each with a reality that it cannot reproduce."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from numpy import exp, pi, sin
from scipy.spatial.distance import cdist
from scipy.special import erfc

from benchmarks.problems import MAP_X, MAP_Y, columns, plume

TIME = np.linspace(0, 1, 120)
YEARS = np.arange(150.0)
WELLS = np.random.default_rng(0).random((200, 2))
SERIES = xr.DataArray(np.zeros(120), {"time": TIME})
MAP = xr.DataArray(np.zeros((16, 16)), {"y": np.unique(MAP_Y), "x": np.unique(MAP_X)})
MESH = xr.DataArray(np.zeros(200), {"x": ("well", WELLS[:, 0]), "y": ("well", WELLS[:, 1])}, "well")
SHUFFLE = np.random.default_rng(0).permutation(256)


@dataclass(frozen=True)
class WrongSimulator:
    simulate: Callable
    realise: Callable
    """From one row of true parameters and a generator to reality."""
    input_count: int
    error_sd: float
    template: xr.DataArray | None = field(default_factory=SERIES.copy)
    run_count: int = 40

    def label(self, rows):
        if self.template is None:
            return rows
        labelled = self.template.expand_dims(run=len(rows))
        return labelled.copy(data=rows.reshape(labelled.shape))

    def observe(self, truth, rng):
        return self.label(rng.normal(self.realise(truth, rng), self.error_sd))[0]


def draw_field(coordinates, length, rng):
    """Gaussian, with sd 1 and an exponential correlation."""
    matrix = exp(-cdist(coordinates, coordinates) / length)
    return np.linalg.cholesky(matrix) @ rng.standard_normal(len(matrix))


def simulate_decay(points, time=TIME):
    a, b, c = columns(points)
    return (1 + a) * exp(-(0.5 + 3 * b) * time) + c * sin(5 * time)


def add_autoregression(truth, rng):
    """The correlation between adjacent steps is from 0.7 to 0.95."""
    length = -TIME[1] / np.log(rng.uniform(0.7, 0.95))
    return simulate_decay(truth) + 0.05 * draw_field(TIME[:, None], length, rng)


def simulate_hotspot(points):
    a, b, c = columns(points)
    squares = (MAP_X - 0.35 - 0.15 * b) ** 2 + (MAP_Y - 0.5) ** 2
    return (1 + a) * exp(-squares / (0.15 + 0.1 * c) ** 2)


def add_proportional_bias(truth, rng):
    return simulate_hotspot(truth) * (1 + 0.15 * draw_field(np.column_stack([MAP_X, MAP_Y]), 0.3, rng))


def simulate_drug(points, exchange=0.0):
    """An oral dose in one compartment. In reality part of it returns slowly from a second one."""
    a, b, c = columns(points)
    absorption, elimination = 12 + 18 * b, 2 + 4 * c
    central = exp(-elimination * TIME) - exp(-absorption * TIME)
    return (1 + a) * ((1 - exchange) * central + exchange * (exp(-0.3 * TIME) - exp(-4 * TIME)))


def simulate_growth(points, asymmetry=1.0):
    """Logistic growth. In reality it follows Richards' curve."""
    a, b, c = columns(points)
    return (1 + a) * (1 + (2**asymmetry - 1) * exp(-(8 + 8 * b) * (TIME - 0.3 - 0.3 * c))) ** (-1 / asymmetry)


def simulate_tracer(points, node_count=9):
    """A breakthrough curve that is resolved at a few times only, and interpolated between them."""
    a, b, c = columns(points)
    nodes = np.linspace(0, 1, node_count)
    weights = np.array([np.interp(TIME, nodes, row) for row in np.eye(node_count)])
    return (1 + a) * erfc((0.3 + 0.3 * b - nodes) / (0.12 + 0.12 * c)) / 2 @ weights


def simulate_warming(points, aerosol=0.0):
    """A two-box energy balance. In reality aerosols cool the middle of the period."""
    a, b, c = points.T
    forcing = 0.12 * (exp(YEARS / 45) - 1) - aerosol * exp(-(((YEARS - 95) / 18) ** 2))
    forcing = forcing - sum(2 * exp(-np.abs(YEARS - year) / 1.5) for year in (13, 42, 73, 121))
    surface, deep, series = np.zeros(len(points)), np.zeros(len(points)), []
    for value in forcing:
        uptake = (0.4 + 0.8 * c) * (surface - deep)
        surface, deep = (
            surface + (value - (0.7 + 1.2 * a) * surface - uptake) / (5 + 8 * b),
            deep + uptake / 80,
        )
        series.append(surface)
    return np.transpose(series)


def simulate_sheared_plume(points, shear=0.0):
    a, b, c, d = columns(points)
    width, centre = 0.12 + 0.1 * b + 0.1 * MAP_X, 0.35 + 0.3 * c * MAP_X
    offset = MAP_Y - centre - shear * MAP_X * (MAP_Y - 0.3) ** 2
    return (1 + a) * exp(-(offset**2) / (2 * width**2) - (0.3 + 1.5 * d) * MAP_X)


def simulate_heads(points, leakage=0.0):
    """Recharge and one pumping well. In reality a river drains the aquifer too."""
    a, b, c = columns(points)
    x, y = WELLS.T
    drawdown = (0.1 + 0.3 * b) * np.log(np.hypot(x - 0.6, y - 0.3 - 0.3 * c) + 0.05)
    return 4 * (0.5 + a) * x * (1 - x) + drawdown - leakage * exp(-np.abs(y - 0.8 + 0.3 * x) / 0.1)


def simulate_oscillator(points, hardening=0.0):
    """A linear spring. In reality its frequency depends on the amplitude."""
    a, b, c = columns(points)
    rate = 0.5 + 2 * b
    phase = 2 * pi * (2 + 0.5 * c) * TIME + hardening * (1 - exp(-2 * rate * TIME)) / rate
    return (1 + a) * exp(-rate * TIME) * np.cos(phase)


def corrupt_two_cells(truth, rng):
    reality = simulate_decay(truth, TIME[::4])
    reality[0, rng.choice(30, 2, replace=False)] += rng.choice([-1, 1], 2) * 10 ** rng.uniform(-0.3, 1.5, 2)
    return reality


def simulate_shuffled(points):
    return simulate_hotspot(points)[:, SHUFFLE]


RANDOM_DISCREPANCIES = {
    "AR(1) series": WrongSimulator(simulate_decay, add_autoregression, 3, 0.02),
    "map with a bias where its signal is": WrongSimulator(
        simulate_hotspot, add_proportional_bias, 3, 0.01, MAP
    ),
    "the same, unlabelled and shuffled": WrongSimulator(
        simulate_shuffled, lambda truth, rng: add_proportional_bias(truth, rng)[:, SHUFFLE], 3, 0.01, None
    ),
    "constant offset": WrongSimulator(simulate_decay, lambda truth, _: simulate_decay(truth) + 0.05, 3, 0.02),
    "two corrupted cells of 30": WrongSimulator(
        lambda points: simulate_decay(points, TIME[::4]), corrupt_two_cells, 3, 0.02, SERIES[::4]
    ),
}
STRUCTURAL_ERRORS = {
    "missing process: second compartment": WrongSimulator(
        simulate_drug, lambda truth, _: simulate_drug(truth, 0.15), 3, 0.01
    ),
    "wrong form: Richards growth": WrongSimulator(
        simulate_growth, lambda truth, _: simulate_growth(truth, 0.5), 3, 0.01
    ),
    "coarse grid: tracer": WrongSimulator(
        simulate_tracer, lambda truth, _: simulate_tracer(truth, 120), 3, 0.01
    ),
    "wrong forcing: warming": WrongSimulator(
        simulate_warming,
        lambda truth, _: simulate_warming(truth, 0.6),
        3,
        0.03,
        xr.DataArray(np.zeros(150), {"year": YEARS}),
    ),
    "missing process: shear": WrongSimulator(
        simulate_sheared_plume, lambda truth, _: simulate_sheared_plume(truth, 0.5), 4, 0.02, MAP
    ),
    "missing process: river on a mesh": WrongSimulator(
        simulate_heads, lambda truth, _: simulate_heads(truth, 0.2), 3, 0.02, MESH
    ),
    "wrong form: hardening spring": WrongSimulator(
        simulate_oscillator, lambda truth, _: simulate_oscillator(truth, 0.6), 3, 0.02
    ),
}
EXACT_SIMULATORS = {
    "series": WrongSimulator(simulate_decay, lambda truth, _: simulate_decay(truth), 3, 0.02),
    "map": WrongSimulator(plume, lambda truth, _: plume(truth), 5, 0.05, MAP, 50),
}
