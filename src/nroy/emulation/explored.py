"""The directions in which no run has moved, and about which the runs therefore say nothing."""

from typing import Any

import numpy as np

from nroy.arrays import DeviceArray, Floats

# Runs that are spread over a whole range have an sd of 0.29.
_LEAST_SD = 0.02


class Unexplored:
    def __init__(self, inputs: Floats, xp: Any = np) -> None:
        centre = inputs.mean(axis=0)
        variances, axes = np.linalg.eigh((inputs - centre).T @ (inputs - centre) / len(inputs))
        across = axes[:, variances < _LEAST_SD**2]
        self._xp, self.exists = xp, bool(across.size)
        self._offsets = xp.asarray(np.vstack([(0.5 - centre) @ across, across]))
        self._reach = xp.asarray(1.5 * np.abs((inputs - centre) @ across).max(axis=0) + 1e-6)

    def distances(self, lifted: DeviceArray) -> DeviceArray:
        """How far each point lies beyond the runs in those directions, squared."""
        xp = self._xp
        beyond = xp.maximum(xp.abs(lifted[:, : self._offsets.shape[0]] @ self._offsets) - self._reach, 0.0)
        return xp.sum(beyond * beyond, axis=1)
