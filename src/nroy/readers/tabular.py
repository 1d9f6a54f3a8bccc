"""Tables that hold one field, with a row for each cell, or one matrix."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from nroy.arrays import Floats
from nroy.errors import InputError
from nroy.labels import axes
from nroy.labels.ids import folded
from nroy.readers import numerals
from nroy.readers.columns import are_distinct, data_names, labels_of, on_labels, positions, typed
from nroy.readers.request import GENERIC, Request, matching
from nroy.readers.table import Table

_SPREADS = ("sd", "std", "error", "variance", "uncertainty")


def field(table: Table, request: Request) -> xr.DataArray | Floats:
    """An observation, its sds, or one run."""
    if table.header is None:
        return _headerless(table, request)
    if len(table.cells) == 1 and table.is_numeric(0) and request.matches(names := data_names(table, request)):
        found = request.matches(names)
        values = table.numbers(positions(table, found))[0]
        return (
            xr.DataArray(values, {"cell": typed(found)})
            if request.is_pattern(found)
            else xr.DataArray(values[0])
        )
    first = _label_column(table, request)
    names = [name for name in data_names(table, request) if first is None or name != table.names[first]]
    if first is not None and (picked := _by_row(table, request, first, names)) is not None:
        return picked
    columns = positions(table, request.choose(names, table.path))
    values = table.numbers(columns)
    if first is None:
        return values[:, 0] if len(columns) == 1 else values
    array = on_labels(table, values, _keys(table, first, columns), columns)
    return _own_row(array.squeeze("column", drop=True) if len(columns) == 1 else array, request)


def _headerless(table: Table, request: Request) -> xr.DataArray | Floats:
    """Bare numbers, unless one column plainly labels the rest. Dakota's results put the names last."""
    rows, width = table.cells.shape
    words = [column for column in (0, width - 1) if all(map(numerals.is_text, table.text(column)))]
    if width > 1 and words:
        numbers, names = table.numbers([c for c in range(width) if c != words[0]]), table.text(words[0])
        values = xr.DataArray(numbers, {"cell": labels_of(table, words[0])}, ("cell", "column"))
        values = values.squeeze("column") if width == 2 else values
        found = request.matches(names)
        return _rows(values, names, found, request) if found else _own_row(values, request)
    numbers = table.numbers(range(width))
    if width == 2 and rows > 3 and (np.diff(numbers[:, 0]) > 0).all():
        return xr.DataArray(numbers[:, 1], {"cell": numbers[:, 0]})
    return numbers.squeeze()


def _label_column(table: Table, request: Request) -> int | None:
    """The first column, unless it holds values, or only counts the rows and the next is an axis."""
    outputs = {folded(name) for name in (*request.variables, *request.outputs, *GENERIC, *_SPREADS)}
    others = [column for column, name in enumerate(table.names) if folded(name) not in outputs]
    along = [column for column in others if axes.kind_by_description(table.names[column], {})]
    if len(table.names) == 1 or not others:
        return None
    if others[0] != 0:
        words = [
            column for column in others if not table.is_numeric(column) and are_distinct(table, [column])
        ]
        return next(iter(along or words), None)
    counts = [str(row) for row in range(len(table.cells) + 1)]
    if table.names[0] == "" and table.text(0) in (counts[:-1], counts[1:]):
        return 1 if 1 in others and len(table.names) > 2 else None
    # A run's own table may repeat the run's id in every row.
    return (
        1 if table.id_column() == 0 and 1 in others and len(set(table.text(0))) == 1 < len(table.cells) else 0
    )


def _by_row(table: Table, request: Request, first: int, names: list[str]) -> xr.DataArray | None:
    """The rows that the variable names, in a table of `name, value`."""
    if any(matching(variable, names) for variable in request.variables) or table.is_numeric(first):
        return None
    labels = table.text(first)
    if not (found := Request(request.variables).matches(labels)):
        return None
    column = positions(table, Request((), generic=True).choose(names, table.path))
    return _rows(xr.DataArray(table.numbers(column)[:, 0], {"cell": labels}), labels, found, request)


def _rows(values: xr.DataArray, labels: list[str], found: list[str], request: Request) -> xr.DataArray:
    chosen = values[np.isin(labels, found)]
    return chosen if request.is_pattern(found) else chosen[0].drop_vars("cell")


def _own_row(array: xr.DataArray, request: Request) -> xr.DataArray:
    labels = array[array.dims[0]].values.tolist()
    own = [name for name in request.rows if labels.count(name) == 1] if array.ndim == 1 else []
    return array[labels.index(own[0])].drop_vars(list(array.coords)) if own else array


def _keys(table: Table, first: int, data: Sequence[int]) -> list[int]:
    """The columns that together tell the rows apart, as latitude and longitude do."""
    keys = [first]
    while not are_distinct(table, keys):
        after = keys[-1] + 1
        if after in data or after == len(table.names) or 2 * len(set(table.text(after))) > len(table.cells):
            labels = list(zip(*map(table.labels, keys), strict=True))
            row = int(pd.Index(labels).duplicated().argmax())
            raise InputError(
                f"{table.place(row, first)}: {', '.join(labels[row])} is repeated. The first column says "
                "which cell a row is, so give each row a label of its own there."
            )
        keys.append(after)
    return keys


def matrix(table: Table) -> xr.DataArray | Floats:
    """A square table, with or without labels along its top and its side."""
    rows, width = table.cells.shape
    side = (
        next((column for column in (0, width - 1) if not table.is_numeric(column)), 0)
        if width > rows
        else None
    )
    columns = [column for column in range(width) if column != side]
    if side is not None and len(columns) > rows and table.header:
        labels = set(table.text(side))
        columns = [column for column in columns if table.header[column] in labels]
    if len(columns) != rows or (side is None and rows > 1 and not table.is_numeric(0) and any(table.text(0))):
        raise InputError(
            f"{table.path} must be a square matrix, but its {rows:,} rows do not have as many numbers each."
        )
    values = table.numbers(columns)
    edges = [] if side is None else [labels_of(table, side)]
    edges += [typed([table.header[column] for column in columns])] if table.header else []
    # These are the names that pandas and R give to rows and columns that have none.
    counts = list(range(rows)), list(range(1, rows + 1))
    unnamed = counts[0], [f"V{count}" for count in counts[1]]
    if not edges or (edges[-1].tolist() in unnamed and edges[0].tolist() in (*counts, *unnamed)):
        return values
    return xr.DataArray(values, [("cell", edges[0]), ("other_cell", edges[-1])])
