"""Small ensembles, and the way from them to matrices, for the tests of labels and readers."""

import numpy as np
import xarray as xr
from hypothesis import strategies as st

from nroy.labels import pool, prepare_runs
from nroy.readers import read_runs, run_files
from nroy.settings.observation import Observation

LAT = np.linspace(-70, 70, 8)
LON = np.arange(0.0, 360, 45)


def ids(count, start=1):
    return tuple(str(run) for run in range(start, start + count))


def maps(count=10, seed=0):
    """Runs on an 8 x 8 globe, in kelvin."""
    values = 280 + np.random.default_rng(seed).normal(size=(count, 8, 8))
    return xr.DataArray(
        values, {"run": np.arange(1, count + 1), "lat": LAT, "lon": LON}, attrs={"units": "K"}
    )


def one_map(seed=1):
    return maps(1, seed).squeeze("run", drop=True)


def months(count, calendar="standard", start="1990-01-01", freq="MS"):
    return xr.date_range(start, periods=count, freq=freq, calendar=calendar, use_cftime=True)


def series(times, count=5, seed=0):
    values = np.random.default_rng(seed).normal(size=(count, len(times)))
    return xr.DataArray(values, {"run": np.arange(1, count + 1), "time": times})


def pooled(runs, design=None, **options):
    observation = Observation(**options)
    design = design or ids(runs.sizes["run"] if isinstance(runs, xr.DataArray) else len(runs))
    return pool("ta", [prepare_runs("ta", runs, design, observation)], observation)


def from_files(folder, pattern, design, variable="ta", reading=None, **options):
    source = read_runs(run_files(folder, pattern), variable, Observation(**options), **(reading or {}))
    return pooled(source, design, **options)


def observed(ensemble):
    return ensemble.observation(ensemble.selection.observed, "the observation")[ensemble.cells]


def as_labelled(ensemble):
    return ensemble.grid.label(ensemble.raw(), ensemble.cells, {"run": list(ensemble.ids)})


def save_each(runs, folder, name="{}.nc", **options):
    for run in runs:
        run.drop_vars("run").to_dataset(name="ta").to_netcdf(
            folder / name.format(run["run"].item()), **options
        )


@st.composite
def shuffled(draw, array):
    array = array.isel({dim: draw(st.permutations(range(size))) for dim, size in array.sizes.items()})
    return array.transpose(*draw(st.permutations(array.dims)))
