"""Tables with a column for each parameter: a design, or points to screen."""

import unicodedata
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd

from nroy.errors import InputError, listing
from nroy.labels.limits import check_size
from nroy.readers import numerals
from nroy.readers.table import Table
from nroy.settings.parameters import Parameter


def read_design(
    path: Path, parameters: Mapping[str, Parameter], id: str | None = None, start: int = 1
) -> pd.DataFrame:
    """The columns of these parameters, indexed by run id. Rows without ids are numbered from `start`."""
    columns, ids, are_row_numbers = _design(path, parameters, id, start)
    design = pd.DataFrame(columns, pd.Index(ids, name="id"))
    if are_row_numbers:
        design.attrs["row_numbers"] = ids
    return design


def read_ids(path: Path, parameters: Mapping[str, Parameter], id: str | None, start: int) -> list[str]:
    """The index of `read_design`, without the time that pandas takes to load."""
    return list(_design(path, parameters, id, start)[1])


def _design(
    path: Path, parameters: Mapping[str, Parameter], id: str | None, start: int
) -> tuple[dict[str, Any], tuple[str, ...], bool]:
    table = Table.read(path, [*parameters, *filter(None, [id])])
    check_size(str(path), 1, runs=len(table.cells))
    columns = dict(_parameter_columns(table, parameters).values())
    if (column := table.id_column(id, taken=parameters)) is not None:
        return columns, table.ids(column), False
    return columns, tuple(str(start + row) for row in range(len(table.cells))), True


def read_points(path: Path, parameters: Mapping[str, Parameter]) -> pd.DataFrame:
    """Every column of the table. Those that are not parameters stay text."""
    table = Table.read(path, parameters)
    found = _parameter_columns(table, parameters)
    columns = [found.get(at) or (name, table.text(at)) for at, name in enumerate(table.names)]
    names, values = zip(*columns, strict=True)
    # By position, since two columns of notes may share a name.
    return pd.DataFrame(dict(enumerate(values))).set_axis(list(names), axis=1)


def describe_design(path: Path, id: str | None = None) -> dict[str, Parameter]:
    """Each column but the ids, as a parameter that spans its values."""
    table = Table.read(path)
    ids, parameters = table.id_column(id), {}
    for column, name in enumerate(table.names):
        if column == ids or not name or not any(text := table.text(column)):
            continue
        if table.is_numeric(column):
            values = _finite(table, column)
            parameters[name] = _spanning(values)
        else:
            parameters[name] = Parameter(choices=tuple(dict.fromkeys(filter(None, text))))
    return parameters


def _spanning(values: Any) -> Parameter:
    """On the log scale if the values cover orders of magnitude evenly."""
    low, high = values.min(), values.max()
    if 0 < 50 * low < high and np.median(values) < (np.sqrt(low * high) + (low + high) / 2) / 2:
        return Parameter(low, high, scale="log")
    return Parameter(low, high, integer=bool(low < high and (values == values.round()).all()))


def _parameter_columns(table: Table, parameters: Mapping[str, Parameter]) -> dict[int, tuple[str, Any]]:
    columns = {name: table.find(name, taken=parameters) for name in parameters}
    if all(column is None for column in columns.values()):
        raise InputError(
            f"{table.path} has no column for {listing(list(parameters))}. "
            f"Its columns are: {listing(table.names)}."
        )
    return {
        column: (
            name,
            _choices(table, column, parameters[name]) if parameters[name].choices else _finite(table, column),
        )
        for name, column in columns.items()
        if column is not None
    }


def _choices(table: Table, column: int, parameter: Parameter) -> list[str]:
    composed = partial(unicodedata.normalize, "NFC")
    spellings = {composed(choice): choice for choice in map(str, parameter.choices or ())}
    text = [spellings.get(composed(cell), cell) for cell in table.text(column)]
    if table.separator == ",":
        return text
    return [cell if numerals.is_text(cell) else cell.replace(",", ".") for cell in text]


def _finite(table: Table, column: int) -> Any:
    values = table.numbers([column])[:, 0]
    if not (finite := np.isfinite(values)).all():
        row = int(finite.argmin())
        cell = repr(text) if (text := table.cells.at(row, column)) else "empty"
        raise InputError(f"{table.place(row, column)} is {cell}. Write a finite number, or delete the row.")
    return values
