"""The cells of one output, and the way between labelled arrays and flat vectors over them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from nroy.arrays import Dimensioned, Floats, Indices
from nroy.errors import InputError, listing
from nroy.labels import axes, times
from nroy.labels.align import locate
from nroy.labels.fields import floats, indexed, labelled, numbers
from nroy.labels.units import conversion, units_of

PACKING = {
    *("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned"),
    *("valid_min", "valid_max", "valid_range"),
}
"""Attributes that say how a file stored its values."""
POINTERS = {"bounds", "climatology", "coordinates", "cell_measures", "grid_mapping", "mesh", "formula_terms"}
"""Attributes that name other variables of the file."""
_LEFT_IN_THE_FILE = {*PACKING, *POINTERS, "actual_range", "ancillary_variables"}


class Layout(NamedTuple):
    """A shape that unlabelled values may have, and the flat position there of each cell (or -1)."""

    shape: tuple[int, ...]
    positions: Indices


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """Cells are flat C-order indices into the template."""

    template: xr.DataArray
    layouts: tuple[Layout, ...] = ()
    """How the observation lies, which unlabelled sds and matrices follow."""

    @classmethod
    def of(cls, array: Any) -> Self:
        """The grid of one field."""
        if (field := labelled(array, "the field")) is None:
            field = indexed(floats(array, "the field"))
        template = field.copy(deep=False, data=np.broadcast_to(np.nan, field.shape))
        template.name = None
        for variable in (template.variable, *template.coords.variables.values()):
            variable.attrs, variable.encoding = _plain(variable.attrs), {}
        for coordinate in template.coords.variables.values():
            coordinate.load()
        return cls(template)

    @property
    def size(self) -> int:
        return self.template.size

    @property
    def dims(self) -> tuple[Hashable, ...]:
        return self.template.dims

    @property
    def shape(self) -> tuple[int, ...]:
        return self.template.shape

    def __repr__(self) -> str:
        return f"Grid {axes.describe_dims(self.template)}"

    def __reduce__(self) -> Any:
        """The template's blanks take no memory, but pickle would write out each one."""
        template = self.template
        return _rebuilt, (template.coords.to_dataset(), dict(template.sizes), template.attrs, self.layouts)

    def same_as(self, other: Grid) -> bool:
        """Whether values on one can be used on the other as they are."""
        ours, theirs = self.template, other.template
        labels = theirs.coords.variables
        return self is other or (
            (self.dims, self.shape, units_of(ours)) == (other.dims, other.shape, units_of(theirs))
            and all(
                name in labels and _same_labels(own, labels[name])
                for name, own in ours.coords.variables.items()
                if own.ndim
            )
        )

    def align(self, values: Any, what: str, power: int | None = None) -> Floats:
        """A flat vector over the grid, NaN where blank. Numbers, and arrays that lack a dimension, repeat.

        `power` says how units convert: None for values, 1 for sds and patterns, 2 for variances, 0 never.
        """
        if (field := labelled(values, what)) is not None:
            flat, positions = numbers(field, what), locate(self.template, field, what, broadcast=True)
        elif (flat := floats(values, what)).ndim == 0:
            positions = np.zeros(self.size, dtype=int)
        else:
            positions = self._unlabelled(flat.shape, what)
        scale, offset = conversion(units_of(values), units_of(self.template), what, power)
        return take(flat, positions).astype(float) * scale + offset

    def align_matrix(self, values: Any, what: str, cells: Indices, power: int = 2) -> Floats:
        """A covariance over these cells, from one that covers the observation's."""
        field = labelled(values, what)
        matrix = floats(values, what) if field is None else numbers(field, what)
        half = matrix.ndim // 2
        if matrix.shape[:half] != matrix.shape[half:]:
            raise InputError(f"{what} must be a square matrix, but its shape is {matrix.shape}.")
        side = int(np.prod(matrix.shape[:half]))
        if field is None or not field.indexes or (half == 1 and len(self.dims) > 1):
            rows = columns = self._unlabelled((side,), f"each side of {what}")[cells]
        else:
            rows, columns = (positions[cells] for positions in self._sides(field, what))
        if (absent := (rows < 0) | (columns < 0)).any():
            raise InputError(f"{what} has no row or column for {self.listing(cells[absent])}. Add them.")
        scale, _ = conversion(units_of(values), units_of(self.template), what, power)
        return matrix.reshape(side, side)[np.ix_(rows, columns)].astype(float, copy=False) * scale

    def _sides(self, matrix: xr.DataArray, what: str) -> tuple[Indices, Indices]:
        first, second = matrix.dims[: matrix.ndim // 2], matrix.dims[matrix.ndim // 2 :]
        rows = matrix.isel(dict.fromkeys(second, 0), drop=True)
        columns = matrix.isel(dict.fromkeys(first, 0), drop=True).rename(
            dict(zip(second, first, strict=True))
        )
        # A side without labels is in the order of the other.
        rows, columns = (rows if rows.indexes else columns), (columns if columns.indexes else rows)
        return locate(self.template, rows, what), locate(self.template, columns, what)

    def _unlabelled(self, shape: tuple[int, ...], what: str) -> Indices:
        layouts = self.layouts or (Layout(self.shape, np.arange(self.size)),)
        for layout in layouts:
            if fits(shape, layout.shape):
                return layout.positions
        owner = "the observation" if self.layouts else "each run"
        raise InputError(
            f"{what} has shape {shape} but {owner} has shape {layouts[0].shape}, which is "
            f"{np.prod(layouts[0].shape, dtype=int):,} cells. Give it that shape, or labels to match it by."
        )

    def label(self, values: Any, cells: Indices, leading: Mapping[str, Any] | None = None) -> xr.DataArray:
        """Values of shape (..., len(cells)) on the grid, NaN elsewhere. `leading` labels the first axes."""
        values, leading = np.asarray(values), dict(leading or {})
        full = np.full((*values.shape[:-1], self.size), np.nan, dtype=np.result_type(values, np.float32))
        full[..., cells] = values
        clashes = {name: f"{name}_" for name in leading if name in self.dims or name in self.template.coords}
        template = self.template.rename(clashes) if clashes else self.template
        labels = {dim: (dim, np.asarray(coord)) for dim, coord in leading.items() if coord is not None}
        return xr.DataArray(
            full.reshape(*values.shape[:-1], *self.shape) if full.ndim > 1 else full.reshape(self.shape),
            {**labels, **template.coords.variables},
            (*leading, *template.dims),
            attrs=dict(template.attrs),
        )

    def names(self, cells: Any) -> list[str]:
        """Readable names, like "lat=10, lon=20", or a table's own labels."""
        if not self.dims:
            return ["the value"] * len(cells)
        labels = [self.template[dim].values for dim in self.dims]
        if len(labels) == 1 and isinstance(labels[0][0], str):
            return [str(label) for label in labels[0][cells]]
        return [
            ", ".join(
                f"{dim}={axes.show(along[i])}" for dim, along, i in zip(self.dims, labels, index, strict=True)
            )
            for index in zip(*np.unravel_index(np.asarray(cells, dtype=int), self.shape), strict=True)
        ]

    def listing(self, cells: Indices, most: int = 3) -> str:
        """The names of the first few cells, and a count of the rest."""
        names = [f"({name})" if "," in name else name for name in self.names(cells[:most])]
        return listing(names) + (f" and {len(cells) - most:,} more" if len(cells) > most else "")


def _rebuilt(labels: xr.Dataset, sizes: dict[Hashable, int], attrs: Any, layouts: tuple[Layout, ...]) -> Grid:
    blank = np.broadcast_to(np.nan, tuple(sizes.values()))
    return Grid(xr.DataArray(blank, labels.coords, tuple(sizes), attrs=attrs), layouts)


def _same_labels(ours: Dimensioned, theirs: Dimensioned) -> bool:
    own, other = ours.values, theirs.values
    return (
        (ours.dims, units_of(ours)) == (theirs.dims, units_of(theirs))
        and times.calendar(own) == times.calendar(other)
        and (np.array_equal(own, other) or ours.equals(theirs))  # The slower one allows for blanks.
    )


def take(values: Floats, positions: Indices) -> Floats:
    """The values at these flat positions, and NaN for -1."""
    return np.where(positions < 0, np.nan, values.ravel()[positions])


def fits(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Whether two shapes are the same but for axes of length 1, or one is the other flattened."""
    ours, theirs = ([size for size in sizes if size != 1] for sizes in (shape, other))
    return ours == theirs or (min(len(ours), len(theirs)) == 1 and np.prod(ours) == np.prod(theirs))


def _plain(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """The attributes that still hold for decoded values, and that netCDF can store."""
    return {
        key: value
        for key, value in attrs.items()
        if isinstance(key, str)
        and key not in _LEFT_IN_THE_FILE
        and not key.startswith("_")
        and (isinstance(value, str) or (np.isscalar(value) and np.asarray(value).dtype.kind in "fiu"))
    }
