"""A simulator that is a Python function of a dict of parameter values."""

import json
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

lazy import numpy as np
lazy import xarray as xr

Function = Callable[[dict[str, Any]], Any]

_netcdf = threading.Lock()  # The netCDF library is not safe under threads.


def call(
    function: Function, parameters: dict[str, Any], output: Path, variable: str, log: Path
) -> str | None:
    """Call it in this process. Returns what went wrong, if anything."""
    try:
        _store(function(dict(parameters)), output, variable)
    except Exception as error:
        log.write_text(traceback.format_exc(), encoding="utf-8")
        return f"raised {error!r:.200}"
    return None


def _store(result: Any, output: Path, variable: str) -> None:
    if result is None:
        raise TypeError("The simulator returned nothing. Return a Dataset, a dict of arrays or one array.")
    if not isinstance(result, xr.Dataset):
        fields = {}
        for name, values in (result if isinstance(result, Mapping) else {variable: result}).items():
            axes = [f"{_stem(name)}_{axis}" for axis in range(np.ndim(values))]
            fields[name] = values if isinstance(values, xr.DataArray) else (axes, values)
        result = xr.Dataset(fields)
    with _netcdf:
        result.to_netcdf(output, engine="netcdf4")


def _stem(name: str) -> str:
    return "".join(letter if letter.isalnum() else "_" for letter in name)


def main(name: str, study: str, parameters: str, output: str, variable: str) -> None:
    """Call it as a process of its own. Its module may be in the study's folder."""
    sys.path.insert(0, study)
    values = json.loads(Path(parameters).read_text(encoding="utf-8"))
    _store(resolve_name(name)(values), Path(output), variable)


if __name__ == "__main__":
    main(*sys.argv[1:])
