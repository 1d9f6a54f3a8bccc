"""One output's runs, from a Dataset or DataFrame that holds several."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Any

import pandas as pd
import xarray as xr

from nroy.labels.ids import id_name


def pick(runs: xr.Dataset | pd.DataFrame, variable: str, parameters: Collection[str]) -> Any:
    """The variable, or those that a pattern matches, with the runs' ids. None if there is none."""
    if isinstance(runs, xr.Dataset):
        if (ids := id_name(runs.data_vars)) not in (None, variable):
            runs = runs.set_coords(ids)
    elif id_name(runs.index.names) is None and (ids := id_name(runs.columns)) not in (None, variable):
        runs = runs.set_index(ids)
    if variable in runs:
        return runs[variable]
    names = [name for name in runs if name not in parameters and fnmatchcase(str(name), variable)]
    if not names:
        return None
    return (
        runs[names].to_dataarray().transpose(..., "variable") if isinstance(runs, xr.Dataset) else runs[names]
    )
