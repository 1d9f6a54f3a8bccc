"""What a file holds, so that a study can be written for it."""

from contextlib import closing
from pathlib import Path

from nroy.readers import named
from nroy.readers.arrays import is_table
from nroy.readers.netcdf import open_stored, reading
from nroy.readers.table import Table


def describe(path: Path) -> dict[str, tuple[str, ...]]:
    """Each variable or column of numbers, with its dimensions. Ids, coordinates and bounds are left out."""
    if is_table(path):
        table = Table.read(path)
        ids = table.header and table.id_column()
        names = enumerate(table.header or ())
        return {
            name: ("row",) for column, name in names if name and column != ids and table.is_numeric(column)
        }
    with reading(path):
        if path.suffix.lower() == ".npy":
            return {}
        if path.suffix.lower() in named.SUFFIXES:
            return {name: ("cell",) * count for name, count in named.dimensions(path).items()}
        with closing(open_stored(path)) as stored:
            return {name: stored.variables[name].dims for name in stored.data_names}
