"""HYMOD against a real river, with a fitted discrepancy: `python -m benchmarks.catchment [seeds]`.

The model is that of Boyle (2001): a Pareto soil store, three fast reservoirs in series and a slow one.
2012 is spin-up, 2013 to 2015 are matched, and 2016 is forecast.
"""

import logging
import sys
from functools import cache

import numpy as np
import pandas as pd
import xarray as xr

import nroy
from benchmarks.ensembles import data_of
from benchmarks.timing import table

SPACE = nroy.Space(
    {"cmax": (1, 500), "bexp": (0.1, 2), "alpha": (0.1, 0.99), "Ks": (0.001, 0.1), "Kq": (0.1, 0.99)}
)
OPTIMUM = pd.DataFrame([[195.5, 0.107, 0.49, 0.036, 0.551]], columns=list(SPACE.names))
MATCHED_PERIOD, FORECAST_PERIOD = slice("2013", "2015"), slice("2016", "2016")
WAVE_COUNT, RUN_COUNT = 3, 50
# From mm a day over 1.783 km² to l/s.
UNIT_FACTOR = 1.783e6 / 86400


@cache
def read_forcing():
    frame = pd.read_csv(data_of("catchment") / "hymod_input.csv", sep=";", index_col=0)
    frame.index = pd.to_datetime(frame.index, dayfirst=True).rename("time")
    return frame.set_axis(["rain", "evaporation", "discharge"], axis=1)


def get_observation():
    return read_forcing()["discharge"].to_xarray().sel(time=slice("2013", None)).assign_attrs(units="l/s")


def simulate_discharge(design):
    capacity, exponent, fast_fraction, slow_rate, fast_rate = design[list(SPACE.names)].to_numpy().T
    power, forcing = exponent + 1, read_forcing()
    max_storage, rates = capacity / power, [slow_rate, fast_rate, fast_rate, fast_rate]
    storage, reservoirs, discharge = np.zeros(len(design)), np.zeros((4, len(design))), []

    def route_flow(index, inflow):
        total = reservoirs[index] + inflow
        reservoirs[index] = (1 - rates[index]) * total
        return rates[index] * total

    for rain, evaporation in forcing[["rain", "evaporation"]].to_numpy():
        depth = capacity * (1 - np.abs(1 - storage / max_storage) ** (1 / power))
        filled = max_storage * (1 - (1 - np.minimum((depth + rain) / capacity, 1)) ** power)
        runoff = np.maximum(rain - (filled - storage), 0)
        storage = np.maximum(filled * (1 - evaporation / max_storage), 0)
        fast_flow = route_flow(3, route_flow(2, route_flow(1, fast_fraction * runoff)))
        discharge.append(fast_flow + route_flow(0, (1 - fast_fraction) * runoff))
    values = UNIT_FACTOR * np.transpose(discharge)
    runs = xr.DataArray(values, {"time": forcing.index}, ("run", "time"), attrs={"units": "l/s"})
    return runs.sel(time=slice("2013", None))


def compute_efficiency(design):
    """The Nash-Sutcliffe efficiency of each row's real run over the matched period."""
    observed = get_observation().sel(time=MATCHED_PERIOD)
    return (1 - ((simulate_discharge(design) - observed) ** 2).mean("time") / observed.var()).values


def run_campaign(seed):
    observed = get_observation()
    target = nroy.Target(observed.where(observed.time.dt.year < 2016), discrepancy={"scale": "fit"})
    design = SPACE.design(RUN_COUNT, seed)
    wave = nroy.match(SPACE, design, {"flow": simulate_discharge(design)}, {"flow": target}, seed=seed)
    while wave.number < WAVE_COUNT:
        design = wave.design(RUN_COUNT)
        wave = wave.refocus(design, {"flow": simulate_discharge(design)})
    return wave


def compute_row(seed):
    wave = run_campaign(seed)
    tree = wave.calibrate()
    draws = tree["posterior"].to_dataset().to_dataframe().sample(300, random_state=seed)
    bounds = wave.forecast(quantiles=[0.05, 0.95])["flow_quantile"].sel(time=FORECAST_PERIOD)
    withheld = get_observation().sel(time=FORECAST_PERIOD)
    return (
        seed,
        f"{sum(earlier.contains(OPTIMUM)[0] for earlier in wave.history)} of {WAVE_COUNT}",
        100 * wave.nroy_fraction,
        float(np.median(compute_efficiency(draws))),
        float(compute_efficiency(wave.get_best_runs(1))[0]),
        float(compute_efficiency(wave.design(1, method="posterior"))[0]),
        100 * float(((bounds[0] <= withheld) & (withheld <= bounds[1])).mean()),
        tree.attrs["fit_check"],
    )


def main(*seeds):
    logging.disable(logging.WARNING)
    header = ["seed", "waves that keep the optimum", "NROY %", "posterior's median efficiency", "best run's"]
    header += ["recommended values'", "2016 in its 90% intervals, %", "fit check"]
    table(header, map(compute_row, seeds or range(21, 26)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
