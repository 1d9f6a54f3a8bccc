"""Small waves with every kind of output, for the tests of the figures, the report and the explorer."""

from functools import cache

import numpy as np
import xarray as xr

import nroy
from nroy import Covariance, Parameter, Target

MARKUP = "<img src=x onerror=document.title='run'>$$\\frac$$"
CHOICE = "x; rm y</select>"
QUICK = {"kernel": "matern52", "mean": "linear"}
PLANE = {"kernel": "none", "mean": "linear"}
LAT, LON = np.linspace(60, -60, 5), np.arange(0.0, 360, 45)
SD = 0.2


def space(default=0.6):
    return nroy.Space(
        {
            "a": Parameter(0, 1, default=default),
            MARKUP: Parameter(0.01, 100, scale="log", default=1),
            "scheme": Parameter(choices=["old", CHOICE], default="old"),
            "fixed": (2, 2),
        }
    )


def simulate(design):
    along = {"run": list(design.index)}
    a, b = (
        xr.DataArray(values, along)
        for values in (design["a"].to_numpy(), np.log10(design[MARKUP].to_numpy()))
    )
    lat, lon = xr.DataArray(LAT, {"lat": LAT}), xr.DataArray(LON, {"lon": LON})
    time = xr.DataArray(np.linspace(0, 3, 12), {"time": xr.date_range("2000", periods=12, freq="MS")})
    ocean = 280 + 3 * a * np.cos(np.radians(lat)) + 0.1 * b * np.sin(np.radians(lon)) + a * b * lat / 900
    return {
        "ocean": ocean.where((lat < 50) | (lon > 50)).transpose("run", "lat", "lon").assign_attrs(units="K"),
        MARKUP: (a * np.sin(time) + 0.05 * b * time).transpose("run", "time"),
        "idle": 0.01 * a,
        "a/b": 2 * a + b,
    }


def targets(shift=0.0):
    truth = space().frame({"a": 0.6, MARKUP: 1, "scheme": "old"})
    rng = np.random.default_rng(0)
    seen = {name: runs.isel(run=0, drop=True) for name, runs in simulate(truth).items()}
    seen["ocean"] += rng.normal(0, SD + shift, seen["ocean"].shape)
    error = Covariance(sd=SD)
    made = {name: Target(observed, error=error, emulator=QUICK) for name, observed in seen.items()}
    return made | {"a/b": Target(emulator=QUICK)}


def _first(given):
    design = space().design(14, seed=1)
    runs = simulate(design)
    runs["ocean"][3] = np.nan
    return nroy.match(space(), design, {name: runs[name] for name in given}, given, seed=1)


@cache
def two_waves():
    """Run 4 has failed, and the last run of wave 2 is missing."""
    first = _first(targets())
    design = first.design(6)
    return first.refocus(design, simulate(design[:-1]))


@cache
def terminal():
    return _first({"ocean": targets(shift=2.0)["ocean"]})


def one_output(runs, design=None, **options):
    """A wave of two parameters, a and b, whose runs are a function of them."""
    plain = nroy.Space({"a": (0, 1), "b": (0, 1)})
    design = plain.design(10, seed=1) if design is None else design
    options = {"error": Covariance(sd=SD), "emulator": PLANE} | options
    return nroy.match(plain, design, {"y": runs(*design.to_numpy().T[:, :, None])}, {"y": Target(**options)})
