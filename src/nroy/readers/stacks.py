"""Tables that hold many runs: a row for each run, or for each cell of each run."""

import xarray as xr

from nroy.arrays import Floats
from nroy.labels.ids import folded, id_key
from nroy.readers.columns import are_distinct, data_names, on_labels, positions, typed
from nroy.readers.request import Request
from nroy.readers.table import Table


def stack(table: Table, request: Request) -> tuple[xr.DataArray | Floats, dict[int, str]]:
    """The runs along `run`, and why some of them cannot be read."""
    if table.header is None:
        values, faults = table.numbers_and_faults(range(table.cells.shape[1]))
        return (values[:, 0] if values.shape[1] == 1 else values), faults
    ids = table.id_column(
        request.id if request.id and table.find(request.id) is not None else None, request.parameters
    )
    names = data_names(table, request)
    if ids is not None and 2 * len(set(map(id_key, set(table.labels(ids))))) <= len(table.cells):
        return _long(table, request, ids, names)
    found = request.choose(names, table.path)
    values, faults = table.numbers_and_faults(positions(table, found))
    runs = xr.DataArray(values, {"cell": typed(found)}, ("run", "cell"))
    runs = runs if request.is_pattern(found) else runs.squeeze("cell", drop=True)
    return (runs if ids is None else runs.assign_coords(run=list(table.ids(ids)))), faults


def _long(table: Table, request: Request, ids: int, names: list[str]) -> tuple[xr.DataArray, dict[int, str]]:
    """A row for each cell of each run, as in `id, time, flow`."""
    taken = {folded(name) for name in (*request.variables, *request.outputs, *request.parameters)}
    keys = [ids]
    for column, name in enumerate(table.names):
        is_label = name and folded(name) not in taken and 2 * len(set(table.text(column))) <= len(table.cells)
        if is_label and column != ids and not are_distinct(table, keys):
            keys.append(column)
    if len(keys) == 1 or not are_distinct(table, keys):
        table.ids(ids)  # Says which id is repeated.
    columns = positions(table, request.choose([n for n in names if table.find(n) not in keys], table.path))
    values, faults = table.numbers_and_faults(columns)
    runs = on_labels(table, values, keys, columns).rename({table.names[ids] or "cell": "run"})
    order = {id_key(str(run)): position for position, run in enumerate(runs["run"].values)}
    text = table.text(ids)
    faults = {order[id_key(text[row])]: fault for row, fault in faults.items()}
    return (runs.squeeze("column", drop=True) if len(columns) == 1 else runs), faults
