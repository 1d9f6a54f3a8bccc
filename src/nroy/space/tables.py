"""Points as users give them, as a table with a column for each parameter."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from nroy.errors import InputError, listing
from nroy.settings.parameters import Parameter


def as_table(points: Any, parameters: Mapping[str, Parameter]) -> pd.DataFrame:
    if isinstance(points, pd.DataFrame):
        return points
    if isinstance(points, pd.Series):
        return points.to_frame() if points.name in parameters else points.to_frame().T
    try:
        if isinstance(points, Mapping):
            one_point = all(np.ndim(value) == 0 for value in points.values())
            return pd.DataFrame([dict(points)] if one_point else dict(points))
        if isinstance(points, list | tuple) and points and all(isinstance(row, Mapping) for row in points):
            return pd.DataFrame(list(points))
        array = np.asarray(points) if hasattr(points, "shape") else np.array(points, dtype=object)
    except ValueError as error:
        raise InputError(f"the points do not form a table: {error}") from None
    return _by_position(array, parameters)


def _by_position(array: np.ndarray, parameters: Mapping[str, Parameter]) -> pd.DataFrame:
    names = list(parameters)
    free = [name for name in names if not parameters[name].fixed]
    if array.ndim < 2:
        array = array.reshape((1, -1) if array.size == len(names) or len(free) > 1 else (-1, 1))
    if array.ndim > 2 or array.shape[1] not in (len(names), len(free)):
        raise InputError(
            f"the points have shape {array.shape}, but need a row each and {len(names)} columns: "
            f"{listing(names)}."
        )
    if array.dtype == object and any(np.ndim(value) for value in array.flat):
        raise InputError("the points do not form a table: their rows differ in length.")
    return pd.DataFrame(array, columns=names if array.shape[1] == len(names) else free, copy=False)


def column(table: pd.DataFrame, name: str, names: tuple[str, ...]) -> pd.Series | None:
    """The column of that name or, failing that, the one that differs from it only in case or padding."""
    labels = table.columns.tolist()
    headers = list(map(str, labels))
    found = [at for at, header in enumerate(headers) if header == name] or [
        at
        for at, header in enumerate(headers)
        if header.strip().casefold() == name.casefold() and header.strip() not in set(names) - {name}
    ]
    if len(found) > 1:
        raise InputError(f"the points have {len(found)} columns for the parameter {name}. Keep one.")
    return table[labels[found[0]]] if found else None
