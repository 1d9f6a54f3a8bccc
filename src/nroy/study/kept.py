"""A wave's posterior, forecast and sensitivity, kept for its report for as long as they are current."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, get_args

lazy import xarray as xr

from nroy.study.folder import Folder
from nroy.study.inventory import inventory
from nroy.study.matching import open_wave
from nroy.study.record import declared_in, digest_of
from nroy.study.writing import write_netcdf
lazy from nroy.wave import Wave

logger = logging.getLogger(__name__)

Kind = Literal["posterior", "forecast", "sensitivity"]


def keep(folder: Folder, kind: Kind, compute: Callable[[Wave], Any], number: int | None) -> Any:
    wave = open_wave(folder, number)
    made_from = _fingerprint(folder, wave)
    result = compute(wave)
    stored = result.copy()
    if kind == "forecast":
        stored = stored.drop_vars([name for name, one in stored.data_vars.items() if "draw" in one.dims])
    stored.attrs["made_from"] = made_from
    try:
        write_netcdf(stored, _path(folder, kind, wave))
    except OSError as error:
        logger.warning("The report will not show this %s. %s", kind, error)
    return result


def kept(folder: Folder, wave: Wave) -> dict[str, Any]:
    found = {}
    for kind in get_args(Kind):
        if not (path := _path(folder, kind, wave)).exists():
            continue
        with (xr.open_datatree if kind == "posterior" else xr.open_dataset)(path, engine="netcdf4") as stored:
            if stored.attrs.get("made_from") == _fingerprint(folder, wave):
                found[kind] = stored.load()
            else:
                logger.info("The %s was made before the study changed, so it is left out.", kind)
    return found


def _path(folder: Folder, kind: str, wave: Wave) -> Path:
    return folder.results / f"wave-{wave.number}-{kind}.nc"


def _fingerprint(folder: Folder, wave: Wave) -> str:
    """Priors and ranges can be edited without making the wave stale, so they count too."""
    record = inventory(folder)[wave.number - 1].record
    return digest_of([record and record.fingerprint, declared_in(folder), wave.survey.best.tolist()])
