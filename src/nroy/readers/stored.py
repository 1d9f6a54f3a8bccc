"""A netCDF file or Zarr store as it is stored: nothing decoded, and nothing read until it is asked for.

An xarray Dataset would serve, but building one takes five times as long as opening the file.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from nroy.labels import axes
from nroy.labels.grid import POINTERS
from nroy.labels.ids import id_name


@dataclass(eq=False)
class Variable:
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    attrs: Mapping[str, Any]
    read: Callable[[tuple[Any, ...]], Any]
    """Takes a slice, a position or an array of positions for each dimension."""
    _values: Any = None

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def loaded_bytes(self) -> int:
        return 0 if self._values is None else self.nbytes

    def load(self) -> Any:
        """All the values, which are kept."""
        if self._values is None:
            self._values = self.part((slice(None),) * len(self.dims))
        return self._values

    def part(self, key: tuple[Any, ...]) -> Any:
        if (values := self._values) is None:
            return np.asarray(self.read(key))
        for axis in reversed(range(len(key))):
            values = values[(slice(None),) * axis + (key[axis],)]
        return np.asarray(values)

    def words(self, attribute: str) -> list[str]:
        return str(self.attrs.get(attribute, "")).split()


@dataclass(frozen=True, eq=False)
class Stored:
    variables: Mapping[str, Variable]
    attrs: Mapping[str, Any]
    close: Callable[[], None]
    """A later read opens the file for just that long."""

    @cached_property
    def dims(self) -> set[str]:
        return {dim for variable in self.variables.values() for dim in variable.dims}

    @cached_property
    def positions(self) -> list[str]:
        """The variables that say where, or in which run, a value is, even if none points to them."""
        return [
            name
            for name, variable in self.variables.items()
            if name in self.dims
            or name in str(self.attrs.get("coordinates", "")).split()
            or (variable.dims and id_name([name]))
            or self._names_cells(variable)
            or (variable.dims and axes.kind_by_description(name, variable.attrs) in ("latitude", "longitude"))
        ]

    def _names_cells(self, variable: Variable) -> bool:
        is_text = bool(variable.dims) and variable.dtype.kind in "OSUT"
        return is_text and ("cf_role" in variable.attrs or variable.dims[0] not in self.variables)

    @cached_property
    def data_names(self) -> list[str]:
        """The numeric variables that are not coordinates, bounds or parts of a mesh."""
        serving = set(self.positions)
        for variable in self.variables.values():
            keys = variable.attrs if "cf_role" in variable.attrs else POINTERS
            serving.update(word for key in keys for word in variable.words(key))
        return [
            name
            for name, variable in self.variables.items()
            if variable.dtype.kind in "fiub"
            and name not in serving
            and not name.lower().endswith(("_bnds", "_bounds"))
        ]
