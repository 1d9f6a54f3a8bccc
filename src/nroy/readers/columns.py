"""A table's columns as labels, and as values laid out by those labels."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from nroy.arrays import Floats
from nroy.errors import InputError, listing
from nroy.labels import axes
from nroy.labels.ids import folded
from nroy.labels.limits import check_size
from nroy.readers import numerals
from nroy.readers.request import Request
from nroy.readers.table import Table

_WHOLE, _FRACTION = re.compile(r"-?\d{1,18}"), re.compile(r"\d[.,]\d")
_DATE = re.compile(r"\d{4}[-/]\d\d?([-/]|$)")


def data_names(table: Table, request: Request) -> list[str]:
    """The columns of numbers that are not ids. One that is asked for by name counts whatever it holds."""
    asked = {folded(variable) for variable in request.variables}
    ids = table.id_column(request.id if request.id in table.names else None, taken=request.variables)
    return [
        name
        for column, name in enumerate(table.names)
        if name and column != ids and (folded(name) in asked or not _is_all_words(table, column))
    ]


def _is_all_words(table: Table, column: int) -> bool:
    cells = table.cells
    return numerals.is_word(cells.at(0, column)) and all(map(numerals.is_word, cells.column(column)))


def positions(table: Table, names: Sequence[str]) -> list[int]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{table.path} has more than one column called {listing(repeated)}. Keep one.")
    columns = {name: column for column, name in enumerate(table.names)}
    return [columns[name] for name in names]


def are_distinct(table: Table, columns: Sequence[int]) -> bool:
    return len(set(map("\0".join, zip(*map(table.text, columns), strict=True)))) == len(table.cells)


def on_labels(table: Table, values: Floats, keys: Sequence[int], columns: Sequence[int]) -> xr.DataArray:
    """Rows by columns of values, with a dimension for each column of labels."""
    names = [table.names[key] or "cell" for key in keys]
    coords: dict[str, Any] = {"column": typed([table.names[column] for column in columns])}
    places = []
    for name, key in zip(names, keys, strict=True):
        labels = labels_of(table, key)
        codes, coords[name] = pd.factorize(labels, sort=len(keys) > 1 and labels.dtype.kind in "fiM")
        places.append(codes)
    shape = [len(coords[name]) for name in names]
    check_size(str(table.path), int(np.prod([*shape, len(columns)], dtype=float)))
    full = np.full([*shape, len(columns)], np.nan)
    full[tuple(places)] = values
    for column, name in enumerate(table.names):
        is_place = axes.kind_by_description(name, {}) in ("latitude", "longitude")
        if is_place and len(keys) == 1 and name not in coords and table.is_numeric(column):
            coords[name] = (names[0], table.numbers([column])[:, 0])
    return xr.DataArray(full, coords, (*names, "column"))


def labels_of(table: Table, column: int) -> Any:
    codes, text = pd.factorize(np.array(table.labels(column), dtype=object))
    if table.is_numeric(column) and not all(map(numerals.is_text, filter(_FRACTION.search, text))):
        return table.numbers([column])[:, 0]
    return typed(text.tolist())[codes]


def typed(labels: Sequence[str]) -> Any:
    """Numbers or dates if all the labels are, and no two become the same. Otherwise text."""
    values: Any = np.array(labels, dtype=object)
    if all(map(_WHOLE.fullmatch, labels)):
        values = values.astype(int)
    elif not any(map(numerals.is_text, labels)):
        values = np.array([numerals.number(label) for label in labels])
    elif all(map(_DATE.match, labels)):
        dates = pd.to_datetime(list(labels), format="ISO8601", utc=True, errors="coerce")
        values = dates.tz_localize(None).to_numpy()
    kept = not pd.isna(values).any() and len(set(values.tolist())) == len(set(labels))
    return values if kept else np.array(labels, dtype=object)
