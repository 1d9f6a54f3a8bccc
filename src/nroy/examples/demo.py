"""The toy function as a study: five waves of 60 runs against one observed map."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from nroy.errors import InputError
from nroy.examples import toy
from nroy.study import Study
from nroy.study.writing import write_netcdf, write_text
lazy from nroy.wave import Wave

WAVES, RUNS = 5, 60

_SETTINGS = """\
# The spatial toy function of Salter (2017). The observation is a noisy run at
# {truth}.
seed = {seed}

[parameters]
{parameters}

[outputs.field]
observed = "observed.nc"
error = {{ sd = 1, correlation = "gaussian", length = 1 }}

# The model is trusted most on the diagonal, where the observation has its signal.
[outputs.field.discrepancy]
sd = {{ file = "observed.nc", variable = "discrepancy_sd" }}
correlation = "gaussian"
length = 1

[simulator]
function = "nroy.examples.demo:simulate"
"""


def simulate(parameters: dict[str, Any]) -> xr.DataArray:
    """One run. Its noise follows from its parameters, so that the demo can be repeated."""
    rng = np.random.default_rng(zlib.crc32(repr(sorted(parameters.items())).encode()))
    return toy.simulate(pd.DataFrame([parameters]), rng).isel(id=0, drop=True)


def run_demo(folder: Path, seed: int) -> Study:
    """Build the study and take it through its waves. A demo that was interrupted carries on."""
    _build(folder, seed)
    study = Study.open(folder)
    for number in range(1, WAVES + 1):
        if study.run_waves(number, simulate, runs=RUNS).wave.status != "ok":
            break
    return study


def keeps_truth(wave: Wave) -> bool:
    return bool(wave.contains(pd.DataFrame([toy.TRUTH]))[0])


def _build(folder: Path, seed: int) -> None:
    text = _SETTINGS.format(
        truth=", ".join(f"{name} = {value}" for name, value in toy.TRUTH.items()),
        seed=seed,
        parameters="\n".join(f"{name} = {{ min = -1, max = 1 }}" for name in toy.TRUTH),
    )
    settings, observed = folder / "study.toml", folder / "observed.nc"
    is_ours = settings.is_file() and settings.read_bytes() == text.encode()
    if not is_ours and any(
        (folder / name).exists() for name in ("study.toml", "observed.nc", "waves", "results")
    ):
        raise InputError(f"{folder} holds another study. Name a new folder, as in `nroy demo another`.")
    if not is_ours:
        write_text(text, settings)
    if not observed.exists():
        field = toy.observation(np.random.default_rng(seed))
        sd = field.copy(data=np.sqrt(np.diag(toy.DISCREPANCY)).reshape(field.shape))
        write_netcdf(xr.Dataset({"field": field, "discrepancy_sd": sd}), observed)
