"""Values by name, in .npz and JSON files. Both load whole, so their size is checked first."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from nroy.errors import InputError
from nroy.labels.limits import check_size, check_table
from nroy.readers.table import read_text

SUFFIXES = (".npz", ".json")


class Archive(Mapping[str, Any]):
    """The arrays of a .npz file. All that are taken from it count towards one limit."""

    def __init__(self, file: ZipFile, path: Path) -> None:
        self._file, self._path, self._taken = file, path, 0
        self._members = {name.removesuffix(".npy"): name for name in file.namelist() if name.endswith(".npy")}

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, name: str) -> Any:
        shape, dtype = self.header(name)
        if dtype.kind not in "fiub":
            raise InputError(f"{name} in {self._path} does not hold numbers.")
        self._taken += math.prod(shape)
        check_size(f"{name} in {self._path}", self._taken)
        with self._file.open(self._members[name]) as member:
            return npy.read_array(member)

    def header(self, name: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
        with self._file.open(self._members[name]) as member:
            read = (
                npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
            )
            shape, _, dtype = read(member)
        return shape, dtype


@contextmanager
def named_values(path: Path) -> Iterator[Any]:
    if path.suffix.lower() == ".npz":
        with ZipFile(path) as file:
            yield Archive(file, path)
    else:
        text = read_text(path)
        check_table(str(path), text.count(","))
        yield json.loads(text)


def dimensions(path: Path) -> dict[str, int]:
    """How many each array of numbers has."""
    with named_values(path) as values:
        if isinstance(values, Archive):
            headers = {name: values.header(name) for name in values}
        else:
            arrays = {name: np.asarray(values[name]) for name in values} if isinstance(values, dict) else {}
            headers = {name: (array.shape, array.dtype) for name, array in arrays.items()}
    return {name: len(shape) for name, (shape, dtype) in headers.items() if dtype.kind in "fiu"}
