"""A block of points, as the emulators take them."""

from typing import Any

from nroy.arrays import DeviceArray
from nroy.emulation.kernels import lift


class Points:
    """They are lifted only in the precisions that are asked for. Single precision halves every copy."""

    def __init__(self, features: DeviceArray, xp: Any) -> None:
        self.rows = xp.arange(features.shape[0])
        self._features, self._xp = features, xp
        self._whole: dict[int, DeviceArray] = {}

    def lifted(self, rows: DeviceArray | None = None, *, single: bool = False) -> DeviceArray:
        """The whole block is lifted, and kept, only once most of it is wanted."""
        xp, bits = self._xp, 32 if single else 64
        if bits not in self._whole:
            if rows is not None and 2 * rows.shape[0] < self.rows.shape[0]:
                return lift(xp.take(self._features, rows, axis=0), xp, single=single)
            self._whole[bits] = lift(self._features, xp, single=single)
        return self._whole[bits] if rows is None else xp.take(self._whole[bits], rows, axis=0)
