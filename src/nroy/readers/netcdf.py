"""Opening netCDF files and Zarr stores."""

import threading
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import netCDF4
import numpy as np
import xarray as xr

from nroy.errors import InputError
from nroy.readers.paths import absence
from nroy.readers.stored import Stored, Variable

# The bytes that a count and a file position take in each kind of netCDF-3.
_CLASSIC_WIDTHS = {"NETCDF3_CLASSIC": (4, 4), "NETCDF3_64BIT_OFFSET": (4, 8), "NETCDF3_64BIT_DATA": (8, 8)}
_SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")
_SUFFIXES = {".nc", ".nc4", ".nc3", ".cdf", ".netcdf", ".h5", ".hdf5", ".zarr"}

# The netCDF library crashes if two threads are in it, as they would be on a Dask worker.
LOCK = threading.RLock()


class Unreadable(InputError):
    """A file is damaged, unfinished or absent."""


def is_gridded(path: Path) -> bool:
    """Whether this is netCDF or Zarr, by its name or else by its first bytes."""
    return path.suffix.lower() in _SUFFIXES or path.is_dir() or _signature(path) in _SIGNATURES


def _signature(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(4)
    except FileNotFoundError:
        raise Unreadable(absence(path)) from None
    except OSError as error:
        raise Unreadable(f"{path} cannot be read: {error.strerror}.") from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever the libraries raise on a damaged one."""
    try:
        with LOCK:
            yield
    except InputError:
        raise
    except FileNotFoundError:
        raise Unreadable(absence(path)) from None
    except (OSError, RuntimeError, ValueError, KeyError, EOFError, BadZipFile, zlib.error) as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise Unreadable(f"{path} cannot be read: {cause}. It may be damaged or unfinished.") from None


def open_stored(path: Path, group: str = "") -> Stored:
    with reading(path):
        return _open_zarr(path, group) if path.is_dir() else _open_netcdf(path, group)


def _open_zarr(path: Path, group: str) -> Stored:
    if not any((path / name).exists() for name in ("zarr.json", ".zgroup")):
        raise Unreadable(f"{path} is a folder, not a file or a Zarr store. Name its files, as in {{run}}.nc.")
    if find_spec("zarr") is None:
        raise InputError(f"{path} is a Zarr store, which needs an extra: pip install 'nroy[zarr]'.")
    with warnings.catch_warnings(action="ignore"):
        store = xr.open_dataset(
            path, engine="zarr", group=group or None, decode_cf=False, create_default_indexes=False
        )
    variables = {
        str(name): Variable(_distinct(own.dims), own.shape, own.dtype, own.attrs, own.__getitem__)
        for name, own in store.variables.items()
    }
    return Stored(variables, store.attrs, store.close)


def _open_netcdf(path: Path, group: str) -> Stored:
    with ExitStack() as until_sound:
        file = until_sound.enter_context(netCDF4.Dataset(path.absolute()))
        read, variables = partial(_read, file, path.absolute()), dict[str, Variable]()
        level: Any = file
        for part in ["", *filter(None, group.split("/"))]:
            if part and (level := level.groups.get(part)) is None:
                raise Unreadable(f"{path} has no group {group!r}.")
            # A group inherits the coordinates of those above it.
            variables = {name: own for name, own in variables.items() if own.dims == (name,)}
            variables |= {name: _variable(own, read) for name, own in level.variables.items()}
        stored = Stored(variables, vars(level), lambda: None)
        # The library reads zeros, and raises nothing, past the end of a netCDF-3 file.
        widths = _CLASSIC_WIDTHS.get(file.data_model)
        if widths and (size := path.stat().st_size) < (least := _classic_size(stored, *widths)):
            raise Unreadable(f"{path} is cut short: it has {size:,} bytes of {least:,}.")
        return replace(stored, close=until_sound.pop_all().close)


def _variable(variable: Any, read: Callable[..., Any]) -> Variable:
    dtype = np.dtype(object if isinstance(variable.datatype, netCDF4.VLType) else variable.dtype)
    name = f"{variable.group().path.rstrip('/')}/{variable.name}"
    return Variable(
        _distinct(variable.dimensions), variable.shape, dtype, vars(variable), partial(read, name)
    )


def _read(file: Any, path: Path, name: str, key: tuple[Any, ...]) -> Any:
    with nullcontext(file) if file.isopen() else netCDF4.Dataset(path) as opened:
        variable = opened[name]
        variable.set_auto_maskandscale(False)
        variable.set_auto_chartostring(False)
        return variable[key or ...]


def _distinct(dims: tuple[Any, ...]) -> tuple[str, ...]:
    """A covariance may use one dimension twice, which xarray cannot."""
    return tuple(f"other_{dim}" if dim in dims[:axis] else str(dim) for axis, dim in enumerate(dims))


def _classic_size(dataset: Stored, count: int, position: int) -> int:
    """The fewest bytes that a netCDF-3 file with this header can have, by the format's specification."""

    def counted(size: int) -> int:
        return count + -(-size // 4) * 4

    def attributes(attrs: Mapping[Any, Any]) -> int:
        sizes = (
            len(value) if isinstance(value, str) else np.asarray(value).nbytes for value in attrs.values()
        )
        return (
            4
            + count
            + sum(counted(len(key)) + 4 + counted(size) for key, size in zip(attrs, sizes, strict=True))
        )

    dims = sum(counted(len(dim)) + count for dim in dataset.dims if not dim.startswith("other_"))
    variables = sum(
        counted(len(name)) + count * (2 + len(own.dims)) + attributes(own.attrs) + 4 + position + own.nbytes
        for name, own in dataset.variables.items()
    )
    return 12 + 3 * count + dims + attributes(dataset.attrs) + variables
