"""A table of the parameters' ranges."""

import csv
import math
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from nroy.errors import InputError
from nroy.readers import numerals
from nroy.readers.layout import cells_of, find_separator, is_filled
from nroy.readers.table import MEANS, SUMS, read_text
from nroy.settings.parameters import Parameter

_FORM = "Each row is: name min max [default] [linear|log]."
_COLUMNS = ["name", "min", "max", "default", "scale"]
_OTHER_NAMES = {"parameter": "name", "minimum": "min", "lower": "min", "maximum": "max", "upper": "max"}


def read_parameter_table(path: Path) -> dict[str, Parameter]:
    """Rows of `name min max [default] [scale]`, as htexplo has them, or those columns under a header."""
    parameters: dict[str, Parameter] = {}
    header = None
    rows = list(_rows(path))
    for line, cells in rows:
        try:
            if not parameters and (names := _as_header(cells)):
                header = names
                continue
            row = _row(cells, header)
            if (name := row.pop("name", "")) in parameters or not name:
                raise InputError(f"{name} is listed twice." if name else "the parameter has no name.")
            if parameters and _is_summary(name, row, parameters, is_last=line == rows[-1][0]):
                raise InputError(
                    f"{name!r} looks like a row of totals. Delete it or, if it is a parameter, list it first."
                )
            parameters[name] = Parameter(**{key: _setting(key, cell) for key, cell in row.items()})
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    if not parameters:
        raise InputError(f"{path} lists no parameters. {_FORM}")
    return parameters


def _is_summary(name: str, row: dict[str, str], above: dict[str, Parameter], is_last: bool) -> bool:
    """By its name and, since a parameter may be called "mean" or "total", by its place or its value."""
    word, stated = name.lower().rstrip(":"), numerals.number(row.get("max", "")) or 0
    total = sum(parameter.max or 0 for parameter in above.values())
    if word in SUMS:
        return is_last or (len(above) > 1 and math.isclose(stated, total, rel_tol=0.01))
    return word in MEANS and len(above) > 1 and math.isclose(stated, total / len(above), rel_tol=0.01)


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    lines = {
        number: re.sub(r"\s#\s.*", "", line)
        for number, line in enumerate(read_text(path).split("\n"), 1)
        if is_filled(line)
    }
    separator = find_separator(list(lines.values())[:100])
    try:
        rows = {number: cells_of(line, separator) for number, line in lines.items()}
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}.") from None
    # Whatever stands above a header is a title.
    first = next((number for number, cells in rows.items() if _as_header(cells)), 0)
    if cell := numerals.doubtful((cell for cells in rows.values() for cell in cells), separator == ";"):
        raise InputError(
            f"{path}: the mark in {cell} may group thousands. Write it with a decimal point only."
        )
    return ((number, cells) for number, cells in rows.items() if number >= first)


def _as_header(cells: list[str]) -> list[str] | None:
    names = [_OTHER_NAMES.get(cell.lower(), cell.lower()) for cell in cells]
    if not {"min", "max"} <= set(names):
        return None
    return names if "name" in names or names[0] in _COLUMNS else ["name", *names[1:]]


def _row(cells: list[str], header: list[str] | None) -> dict[str, str]:
    scale_without_default = len(cells) == 4 and cells[3].isalpha()
    keys = header or (["name", "min", "max", "scale"] if scale_without_default else _COLUMNS)
    if not 3 <= len(cells) <= len(keys):
        raise InputError(f"the row has {len(cells)} cells. {_FORM}")
    return {key: cell for key, cell in zip(keys, cells, strict=False) if cell and _is_setting(key)}


def _is_setting(column: str) -> bool:
    """Columns of remarks are passed over, but not a setting that is misspelt."""
    return column == "name" or bool(get_close_matches(column, Parameter.model_fields, cutoff=0.7))


def _setting(key: str, cell: str) -> Any:
    if key not in ("min", "max", "default"):
        return cell.lower()
    if (value := numerals.number(cell)) is None:
        raise InputError(f"{key} is {cell!r:.60}, which is not a number. {_FORM}")
    return None if value != value else value
