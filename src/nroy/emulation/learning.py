"""What a new run would teach an emulator, before it is made (after Cohn 1996)."""

from dataclasses import replace

import numpy as np
from scipy.linalg import blas

from nroy.arrays import Floats
from nroy.emulation.conditioned import Conditioned
from nroy.emulation.kernels import KERNELS, distance_matrix, lift
from nroy.emulation.process import Process
from nroy.emulation.trend import regressors

LEAST_ROUGHNESS = 0.1


class Learner:
    """An emulator's covariances among candidate runs, as runs are added. The first few are the references."""

    def __init__(self, process: Process, candidates: Floats, references: int, negligible: float) -> None:
        """A variance far below `negligible` is not worth reducing."""
        # An input that seems to do nothing may only not have shown itself yet.
        lengths = process.model.inverse_lengths
        self._model = replace(
            process.model, inverse_lengths=np.maximum(lengths, LEAST_ROUGHNESS * lengths.max())
        )
        fit, self._candidates = Conditioned.on(process.inputs, process.values, self._model), candidates
        self._lifted, self._added = lift(candidates), np.empty((0, len(candidates)))
        correlations = self._correlations(process.inputs)
        self._known = correlations @ fit.whitener
        self._trend = regressors(self._lifted, self._model.terms) @ fit.trend_whitener
        self._trend -= correlations @ fit.trend_weights
        # All variances are in units of the process's own.
        self._negligible = negligible / max(float(fit.scale) * process.inflation, 1e-100)
        self._noise = self._model.nugget + 1e-10
        self._own = np.maximum(1 - np.sum(self._known**2, axis=1) + np.sum(self._trend**2, axis=1), 0)
        self._cross = np.ascontiguousarray(self._covariances(slice(references)))

    @property
    def doubt(self) -> float:
        """How much there is to learn."""
        return float(np.mean(np.log1p(self._own / self._negligible)))

    def gains(self, weights: Floats) -> Floats:
        """For each candidate, the weighted share of the references' variance that running it would remove."""
        rows = np.flatnonzero(weights)
        variances = self._own[rows] + self._noise + self._negligible
        return (weights[rows] / variances) @ self._cross[rows] ** 2 / (self._own + self._noise)

    def add(self, index: int) -> None:
        column = self._covariances(slice(index, index + 1))[0] / np.sqrt(self._own[index] + self._noise)
        self._added = np.vstack([self._added, column])
        self._cross = blas.dger(-1.0, column, column[: len(self._cross)], a=self._cross.T, overwrite_a=1).T
        self._own = np.maximum(self._own - column**2, 0)

    def _covariances(self, rows: slice) -> Floats:
        explained = self._known[rows] @ self._known.T + self._added[:, rows].T @ self._added
        return self._correlations(self._candidates[rows]).T - explained + self._trend[rows] @ self._trend.T

    def _correlations(self, others: Floats) -> Floats:
        kernel = KERNELS[self._model.kernel]
        matrix = kernel.stretch * distance_matrix(others, self._model.inverse_lengths)
        return kernel.value(self._lifted @ matrix, np)
