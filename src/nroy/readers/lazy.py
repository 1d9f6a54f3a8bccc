"""Variables that are computed from the part of a file that is asked for."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from nroy.arrays import Dimensioned


class _Array(BackendArray):
    def __init__(self, shape: tuple[int, ...], dtype: Any, read: Callable[[tuple[Any, ...]], Any]) -> None:
        self.shape, self.dtype, self.read = shape, np.dtype(dtype), read

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self.read)


def lazy_array(
    shape: tuple[int, ...], dtype: Any, read: Callable[[tuple[Any, ...]], Any], key: tuple[Any, ...] = ()
) -> Any:
    """`read` takes a slice, a position or an array of positions for each dimension. `key` keeps a part."""
    return indexing.LazilyIndexedArray(
        _Array(shape, dtype, read), indexing.OuterIndexer(key) if key else None
    )


def joined(parts: Sequence[Dimensioned], dim: Hashable) -> Dimensioned:
    """The parts end to end along one dimension. Only those that a slice touches are read."""
    axis, ends = parts[0].get_axis_num(dim), np.cumsum([part.sizes[dim] for part in parts])

    def read(key: tuple[Any, ...]) -> Any:
        wanted = np.arange(ends[-1])[key[axis]]
        owners = np.searchsorted(ends, np.atleast_1d(wanted), side="right")
        pieces = []
        for owner in np.unique(owners):  # xarray hands over positions in ascending order.
            own = np.atleast_1d(wanted)[owners == owner] - (ends[owner] - parts[owner].sizes[dim])
            pieces.append(parts[owner][(*key[:axis], own, *key[axis + 1 :])])
        whole = xr.Variable.concat(pieces, dim)
        return (whole if np.ndim(wanted) else whole.squeeze(dim)).values

    dtype = np.result_type(*(part.dtype for part in parts))
    shape = tuple({**parts[0].sizes, dim: int(ends[-1])}.values())
    return xr.Variable(parts[0].dims, lazy_array(shape, dtype, read), parts[0].attrs)
