"""One field from a file of any kind: an observation, its errors, or a run."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from nroy.arrays import Floats
from nroy.errors import InputError
from nroy.labels.fields import floats
from nroy.labels.limits import check_size
from nroy.labels.select import trimmed
from nroy.readers import gridded, named, tabular
from nroy.readers.columns import typed
from nroy.readers.netcdf import is_gridded, open_stored, reading
from nroy.readers.request import Request
from nroy.readers.stored import Stored
from nroy.readers.table import Table

Field = xr.DataArray | Floats

_SMALL, _LARGE = 20_000, 1_000_000
_HEADER_BYTES = 1_500


def read_array(
    path: Path,
    variable: str | None = None,
    *,
    names: Sequence[str] = (),
    observed: bool = False,
    outputs: Collection[str] = (),
    select: Mapping[str, Any] | None = None,
) -> Field:
    """An observation, or sds, variances or patterns.

    `names` are the output's own, by which an observation is found if `variable` does not say.
    `outputs` are the variables of all the study's outputs. Of a large field, only the part that `select`
    needs is read; a small one stays whole, as unlabelled sds and matrices may follow its whole shape.
    """
    by_name = observed and not variable
    variables = tuple(names) if by_name else tuple(filter(None, [variable]))
    with opened(path, Request(variables, tuple(names), by_name, tuple(outputs))) as field:
        if select and isinstance(field, xr.DataArray) and field.size > _LARGE:
            field = trimmed(field, select)
        return _loaded(field, path)


def read_matrix(path: Path, variable: str | None = None) -> Field:
    if is_table(path):
        return _loaded(tabular.matrix(Table.read(path)), path)
    return read_array(path, variable)


def _loaded(field: Field, path: Path) -> Field:
    check_size(str(path), field.size)
    if not isinstance(field, xr.DataArray):
        return np.array(floats(field, str(path)))
    field = field.load()
    field.encoding = {"source": str(path)}
    return field


def is_table(path: Path) -> bool:
    return path.suffix.lower() not in (".npy", *named.SUFFIXES) and not is_gridded(path)


def read_table(path: Path, request: Request) -> Table:
    known = frozenset([*request.variables, *request.outputs, *request.parameters, request.id or "id"])
    return request.shelf.get((path, known), lambda: Table.read(path, known), lambda own: 2 * own.cells.nbytes)


def _open(path: Path, request: Request) -> Stored:
    group = next(iter(request.variables), "").rpartition("/")[0]
    return request.shelf.get((path, group), lambda: open_stored(path, group), partial(_read_ahead, request))


def _read_ahead(request: Request, stored: Stored) -> int:
    """Load the small coordinates and outputs while the file is open, and count their bytes."""
    unwanted = set(stored.data_names) - {name.rpartition("/")[2] for name in request.outputs}
    wanted = (own for name, own in stored.variables.items() if name not in unwanted and own.size <= _SMALL)
    with suppress(OSError, RuntimeError):  # The output that needs a damaged variable will meet it again.
        for variable in wanted:
            variable.load()
    return sum(_HEADER_BYTES + own.loaded_bytes for own in stored.variables.values())


@contextmanager
def opened(path: Path, request: Request) -> Iterator[Field]:
    """The field, which stays on disk until its values are used, where the format allows."""
    if is_table(path):
        yield tabular.field(read_table(path, request), request)
        return
    with reading(path):
        if path.suffix.lower() == ".npy":
            yield np.load(path, mmap_mode="r")
        elif path.suffix.lower() in named.SUFFIXES:
            with named.named_values(path) as values:
                yield _from_mapping(values, request, path)
        else:
            with closing(_open(path, request)) as stored:
                yield _from_dataset(stored, request, path)


def _from_mapping(values: Any, request: Request, path: Path) -> Field:
    if not isinstance(values, Mapping):
        return floats(values, str(path))
    found = request.choose(list(values), path)
    if request.is_pattern(found):
        return _as_cells(
            [xr.DataArray(floats(values[name], f"{name} in {path}")) for name in found], found, path
        )
    if isinstance(chosen := values[found[0]], Mapping):
        return xr.DataArray(floats(list(chosen.values()), str(path)), {"cell": typed(list(chosen))})
    return floats(chosen, f"{found[0]} in {path}")


def _from_dataset(stored: Stored, request: Request, path: Path) -> xr.DataArray:
    exact = [
        name for variable in request.variables if (name := variable.rpartition("/")[2]) in stored.variables
    ]
    found = exact[:1] or request.choose(stored.data_names, path)
    if text := [name for name in found if stored.variables[name].dtype.kind not in "fiub"]:
        raise InputError(f"{text[0]} in {path} does not hold numbers.")
    fields = [gridded.field_of(stored, name, request.extents, request.id) for name in found]
    return fields[0] if len(fields) == 1 else _as_cells(fields, found, path)


def _as_cells(fields: Sequence[xr.DataArray], names: Sequence[str], path: Path) -> xr.DataArray:
    """The variables that a pattern matches, as one field."""
    if other := [name for name, field in zip(names, fields, strict=True) if field.sizes != fields[0].sizes]:
        raise InputError(f"{names[0]} and {other[0]} in {path} differ in shape. Make them separate outputs.")
    check_size(str(path), fields[0].size * len(fields))
    values = np.stack([field.values for field in fields], axis=-1)
    units = {field.attrs.get("units", "") for field in fields}
    return xr.DataArray(
        values,
        {**fields[0].coords, "variable": list(names)},
        (*fields[0].dims, "variable"),
        attrs={"units": units.pop()} if len(units) == 1 else {},
    )
