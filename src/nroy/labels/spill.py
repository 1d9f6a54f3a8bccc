"""Rows of numbers that move to a temporary file when they outgrow memory.

Plain reads, not a memory map: the pages of a map count against a job's memory limit once they are touched.
"""

import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any, NamedTuple, Protocol

import numpy as np

from nroy.arrays import Floats

MOST_BYTES_IN_MEMORY = 1 << 28


class Matrix(Protocol):
    """Runs by cells, in memory or on disk. `np.asarray` of a part gives its values."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> Any: ...

    def __getitem__(self, key: Any, /) -> Any: ...


def fits_in_memory(matrix: Matrix) -> bool:
    return matrix.shape[0] * matrix.shape[1] * matrix.dtype.itemsize <= MOST_BYTES_IN_MEMORY


class _Place(NamedTuple):
    offset: int
    dtype: np.dtype[Any]
    size: int


class _File:
    """It has no name, so it goes when the process does, however that ends."""

    def __init__(self) -> None:
        self._file: IO[bytes] = tempfile.TemporaryFile(prefix="nroy-")  # noqa: SIM115
        self._lock = threading.Lock()
        self._end = 0

    def __del__(self) -> None:
        self._file.close()

    def write(self, row: Floats, offset: int | None = None) -> _Place:
        place = _Place(self._end if offset is None else offset, row.dtype, row.size)
        try:
            self._file.seek(place.offset)
            self._file.write(np.ascontiguousarray(row).data)
            self._file.flush()
        except OSError as error:
            raise OSError(
                f"The runs do not fit in memory, nor in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from error
        self._end = max(self._end, place.offset + row.nbytes)
        return place

    def read(self, place: _Place, start: int = 0, stop: int | None = None) -> Floats:
        row = np.empty((place.size if stop is None else stop) - start, place.dtype)
        with self._lock:
            self._file.seek(place.offset + start * place.dtype.itemsize)
            self._file.readinto(row.data)  # type: ignore[attr-defined]
        return row


class Rows:
    """Rows by name, of any lengths, that end as one matrix."""

    def __init__(self) -> None:
        self._rows: dict[str, Any] = {}
        self._bytes = 0
        self._file: _File | None = None

    def __getitem__(self, name: str) -> Floats:
        return self._file.read(self._rows[name]) if self._file else self._rows[name]

    def __setitem__(self, name: str, row: Floats) -> None:
        self._bytes += row.nbytes
        if self._file is None and self._bytes > MOST_BYTES_IN_MEMORY:
            self._file = _File()
            self._rows = {earlier: self._file.write(values) for earlier, values in self._rows.items()}
        self._rows[name] = self._file.write(row) if self._file else row

    def matrix(self, names: Sequence[str], width: int, columns: Callable[[str], Any]) -> Matrix:
        """These rows, each cut to `width` by its own `columns`. The rows are used up."""
        dtype = np.result_type(np.float32, *{self._rows[name].dtype for name in names})
        if self._file is None:
            values = np.empty((len(names), width), dtype)
            for row, name in zip(values, names, strict=True):
                row[:] = self._rows.pop(name)[columns(name)]
            return values
        for name in names:
            if self._rows[name].size != width:
                self._rows[name] = self._file.write(self[name][columns(name)], self._rows[name].offset)
        spilled = _Spilled(self._file, [self._rows[name] for name in names], width, dtype)
        return spilled[:, :] if fits_in_memory(spilled) else spilled


def collect(rows: Iterable[Floats], width: int) -> Matrix:
    store, names = Rows(), list[str]()
    for row in rows:
        names.append(str(len(names)))
        store[names[-1]] = row
    return store.matrix(names, width, lambda name: slice(None))


class _Spilled:
    def __init__(self, file: _File, places: list[_Place], width: int, dtype: Any) -> None:
        self._file, self._places = file, places
        self.shape, self.dtype = (len(places), width), dtype

    def __getitem__(self, key: tuple[slice, Any]) -> Floats:
        places, columns = self._places[key[0]], key[1]
        within: Any
        if isinstance(columns, slice) and columns.step in (None, 1):
            start, stop, _ = columns.indices(self.shape[1])
            width, within = stop - start, slice(None)
        else:
            columns = np.arange(*columns.indices(self.shape[1])) if isinstance(columns, slice) else columns
            start, stop = (int(columns.min()), int(columns.max()) + 1) if len(columns) else (0, 0)
            width, within = len(columns), columns - start
        block = np.empty((len(places), width), self.dtype)
        for row, place in zip(block, places, strict=True):
            row[:] = self._file.read(place, start, stop)[within]
        return block

    def __reduce__(self) -> Any:
        """Another process cannot see the file, so it is sent the values."""
        return np.asarray, (self[:, :],)
