"""The transplanted-residual test on Greenland, with everything refitted: `python -m benchmarks.transplant`.

Each trial holds out a run, and observes it plus or minus the real observation's residual from the best run.
"""

import logging
import sys
import tomllib

import numpy as np
import pandas as pd
import xarray as xr

import nroy
from benchmarks.ensembles import data_of
from benchmarks.timing import table

TRIAL_COUNT, STRIDE = 16, 3


def read_greenland():
    """The space, the design, and log10 speeds of the sound runs and the observation, with its error."""
    directory, thinned = data_of("greenland"), dict.fromkeys("xy", slice(None, None, STRIDE))
    space = nroy.Space(tomllib.loads((directory / "study.toml").read_text())["parameters"])
    runs = xr.load_dataset(directory / "runs.nc")["velsurf_mag"].isel(thinned)
    runs = runs[runs.max(["x", "y"]) <= 1e5]
    observed = xr.load_dataset(directory / "observed.nc").isel(thinned).reset_coords(drop=True)
    speed = observed["velsurf_mag"].clip(1)
    fields = np.log10(runs.clip(1)), np.log10(speed), observed["velsurf_mag_error"] / speed / np.log(10)
    design = pd.read_csv(directory / "design.csv", index_col="id").loc[runs["id"]]
    return space, design, *(field.drop_attrs(deep=False).astype(float) for field in fields)


def run_trials(seed, trial_count):
    """For each: whether the run is kept, the fraction of its parameters covered, NROY, and the sds."""
    space, design, runs, observed, error_sd = read_greenland()
    is_common = runs.notnull().all("id") & observed.notnull() & error_sd.notnull()
    residuals = (observed - runs).where(is_common)
    best_index = int((residuals**2).sum(["x", "y"]).argmin("id"))
    residual, others = residuals.isel(id=best_index, drop=True), np.delete(np.arange(len(design)), best_index)
    for number, index in enumerate(np.random.default_rng(seed).choice(others, trial_count, replace=False)):
        transplanted = runs.isel(id=index, drop=True) + (-1) ** number * residual
        target = nroy.Target(transplanted, error={"sd": error_sd}, discrepancy={"scale": "fit"})
        training = np.arange(len(design)) != index
        wave = nroy.match(space, design[training], {"speed": runs[training]}, {"speed": target})
        truth = design.iloc[[index]]
        if wave.status != "ok":
            yield 0, 0, 0, np.nan
            continue
        summary = wave.calibrate(200, 2)["summary"].to_dataset().to_dataframe()
        widths = [np.ptp(parameter.limits) for parameter in space.parameters.values()]
        covered = truth.iloc[0][summary.index].between(summary["q025"], summary["q975"]).mean()
        yield wave.contains(truth)[0], covered, wave.nroy_fraction, np.mean(summary["sd"] / widths) * 12**0.5


def main(seed=2, trial_count=TRIAL_COUNT):
    logging.disable(logging.WARNING)
    means = 100 * np.nanmean(list(run_trials(seed, trial_count)), axis=0)
    header = ["trials", "kept %", "95% intervals cover %", "mean NROY %", "posterior sd over the prior's, %"]
    table(header, [[trial_count, *map(float, means)]])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
