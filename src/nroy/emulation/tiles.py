"""The costly part of a prediction: correlations with the runs, and their products with fixed matrices."""

from collections.abc import Callable
from itertools import pairwise
from math import ceil

import numpy as np

from nroy.arrays import DeviceArray, Floats
from nroy.devices import Device, write

# With AVX-512, OpenBLAS takes a product of up to this many terms without copying it, at twice the speed.
_SMALL_PRODUCT = 100**3
_LOWEST_STRIP = 48
_PANEL = 32
_MOST_WIDE_PANELS = 8
_LEAST_ROWS = 192


class Tiles:
    """Points go in tiles that stay in the cache. A tile is a stack of strips, each a product of its own."""

    def __init__(
        self,
        distances: Floats,
        kernel: Callable[[DeviceArray], DeviceArray],
        whitener: Floats,
        weights: Floats,
        device: Device,
    ) -> None:
        """All is worked out in the precision of `distances`. The whitener may cover only the first runs."""
        self._xp, self._kernel, self._size, runs = device.xp, kernel, len(whitener), len(weights)
        self._distances, self._width = device.xp.asarray(distances), self._size + weights.shape[1]
        self._rows = max(_LEAST_ROWS, device.tile // distances.itemsize // runs)
        in_strips = device.threaded and runs * _PANEL * _LOWEST_STRIP <= _SMALL_PRODUCT
        panel = _PANEL if in_strips else _PANEL * ceil(runs / _PANEL / _MOST_WIDE_PANELS)
        self._panels = [
            (columns, device.xp.asarray(np.ascontiguousarray(matrix, distances.dtype)))
            for columns, matrix in _panels(whitener, weights, panel)
        ]
        largest = max(distances.size, *(matrix.size for _, matrix in self._panels))
        self._height = max(_LOWEST_STRIP, _SMALL_PRODUCT // largest) if in_strips else self._rows

    def __call__(self, linear: DeviceArray, squares: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        """With k the points' correlations: (k weights) transposed, and |k whitener|²."""
        xp, count, dtype = self._xp, linear.shape[0], self._distances.dtype
        tiles = max(1, ceil(count / self._rows))
        strips = max(1, ceil(count / tiles / self._height))
        height = ceil(count / tiles / strips)
        rows, terms = strips * height, self._distances.shape[0]
        points = xp.empty((tiles * rows, terms), dtype=linear.dtype)
        points[:count, :-1], points[:count, -1:], points[count:, :] = linear, squares, 0
        points = xp.reshape(points, (tiles, strips, height, terms))
        weighted = xp.empty((self._width - self._size, tiles * rows), dtype=dtype)
        explained = xp.empty(tiles * rows, dtype=dtype)
        for tile in range(tiles):
            own = slice(tile * rows, (tile + 1) * rows)
            weighted[:, own], explained[own] = self._tile(xp.astype(points[tile, ...], dtype, copy=False))
        return weighted[:, :count], explained[:count]

    def _tile(self, points: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        xp, (strips, height, _) = self._xp, points.shape
        correlations = self._kernel(points @ self._distances)
        products = xp.empty((strips, height, self._width), dtype=points.dtype)
        for columns, panel in self._panels:
            write(products[..., columns], xp.matmul, correlations[..., : panel.shape[0]], panel)
        products = xp.reshape(products, (strips * height, self._width))
        whitened = products[:, : self._size]
        return products[:, self._size :].T, xp.vecdot(whitened, whitened)


def _panels(whitener: Floats, weights: Floats, width: int) -> list[tuple[slice, Floats]]:
    """The whitener and the weights side by side, in panels that leave out most of the whitener's zeros."""
    size, columns = len(whitener), len(whitener) + weights.shape[1]
    whole = np.zeros((len(weights), columns))
    whole[:size, :size], whole[:, size:] = whitener, weights
    end = columns if size == len(weights) else size
    # BLAS works on several columns at once, so the odd ones go to the first panel, which is the shortest.
    edges = sorted({0, *range(end, width // 2, -width), end, columns})
    return [
        (slice(start, stop), whole[: stop if stop <= size else None, start:stop])
        for start, stop in pairwise(edges)
    ]
