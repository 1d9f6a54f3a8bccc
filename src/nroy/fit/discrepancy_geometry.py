"""The distances between cells along which a fitted discrepancy may be correlated."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from nroy.arrays import Floats, Indices
from nroy.fit import places
from nroy.fit.tolerances import blocks
from nroy.labels import Ensemble, axes
from nroy.labels.units import units_of

CELL_ORDER = "cell_order"
"""A length in cells, along the order in which the runs list them."""
RUN_RESPONSE = "run_response"
"""A length along which cells are close if their values are highly correlated over the runs."""

_RESPONSE_DIMENSIONS = 4


@dataclass(frozen=True, eq=False)
class Geometry:
    ensemble: Ensemble
    description: str
    """The subject of error messages."""

    @property
    def has_labels(self) -> bool:
        """Whether some dimension may only name or number its cells, and not locate them."""
        return bool(self._label_dimensions)

    def list_length_tables(self) -> list[dict[str, float | str]]:
        """The candidate ways to measure distance, each as a table of unit lengths."""
        tables = places.length_tables(self.ensemble.grid.template)
        if tables[0] and not self.has_labels:
            return tables
        located = {name: length for name, length in tables[0].items() if name not in self._label_dimensions}
        return [tables[0] if any(tables[0].values()) else {CELL_ORDER: 1.0}, located | {RUN_RESPONSE: 1.0}]

    def compute_coordinates(self, columns: Indices, lengths: Mapping[str, Any]) -> list[Floats]:
        """For each entry of `lengths`, a row of coordinates for each column, in units of that length."""
        cells = self.ensemble.cells[columns]
        located = {name: length for name, length in lengths.items() if name not in (CELL_ORDER, RUN_RESPONSE)}
        coordinates = places.measures(self.ensemble.grid, cells, located, self.description)
        if CELL_ORDER in lengths:
            coordinates.append(cells[:, None] / lengths[CELL_ORDER])
        if RUN_RESPONSE in lengths:
            coordinates.append(self._responses[columns] / lengths[RUN_RESPONSE])
        return coordinates

    @cached_property
    def _label_dimensions(self) -> list[Hashable]:
        template = self.ensemble.grid.template
        return [
            name for name in places.locating(template) if name in template.dims and _is_label(template[name])
        ]

    @cached_property
    def _responses(self) -> Floats:
        """Each cell's standardised values over the runs, along the leading principal axes of all cells."""

        def read_standardised(block: slice) -> Floats:
            runs = self.ensemble.read(block)
            norms = np.sqrt(self.ensemble.variances[block] * (len(runs) - 1))
            return (runs - runs.mean(axis=0)) / np.where(norms > 0, norms, np.inf)

        slices = blocks(len(self.ensemble.cells))
        gram = sum(rows @ rows.T for rows in map(read_standardised, slices))
        principal_axes = np.linalg.eigh(gram)[1][:, -_RESPONSE_DIMENSIONS:]
        return np.vstack([read_standardised(block).T @ principal_axes for block in slices])


def normalise_coordinates(coordinates: list[Floats], table: Mapping[str, Any]) -> Floats:
    """One row for each cell, scaled so that adjacent cells are about 1 apart along each fitted length."""
    pairs = zip(coordinates, table.values(), strict=True)
    return np.hstack([block / _compute_spacing(block) if length else block for block, length in pairs])


def _compute_spacing(block: Floats) -> float:
    distinct = np.unique(block, axis=0)
    if len(distinct) == 1:
        return 1.0
    return float(np.median(KDTree(distinct).query(distinct[:: len(distinct) // 200 + 1], [2])[0]))


def _is_label(coordinate: Any) -> bool:
    is_located = places.is_dated(coordinate) or units_of(coordinate) or axes.kind(coordinate)
    return coordinate.dtype.kind != "f" and not is_located
