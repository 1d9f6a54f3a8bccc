"""From emulated coefficients back to whole fields, in transformed units."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from nroy.arrays import Floats
from nroy.basis.coordinates import held_out_residuals
from nroy.emulation.predictor import Predictor, moments
from nroy.emulation.process import Process
from nroy.labels import Ensemble

_BLOCK_VALUES = 1 << 22


class Surrogate(ABC):
    """A field is centre + coefficients @ patterns + a residual that the coefficients do not explain."""

    def __init__(
        self, ensemble: Ensemble, processes: tuple[Process, ...], predictors: list[Predictor]
    ) -> None:
        self.ensemble, self.processes, self._predictors = ensemble, processes, predictors
        self._scores = columns(processes, "values", len(ensemble.ids))
        self._errors = columns(processes, "errors", len(ensemble.ids))

    @cached_property
    def centre(self) -> Floats:
        return np.concatenate([runs[0] + (runs - runs[0]).mean(axis=0) for _, runs in self._blocks()])

    @property
    @abstractmethod
    def patterns(self) -> Floats: ...

    @property
    @abstractmethod
    def residual_variance(self) -> Floats: ...

    def coefficients(self, features: Floats) -> tuple[Floats, Floats]:
        """Means and variances, points by coefficients."""
        return moments(self._predictors, features)

    @abstractmethod
    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """Means and variances, points by cells."""

    @abstractmethod
    def draws(self, features: Floats, rng: np.random.Generator) -> Floats:
        """One coherent field for each point."""

    def _blocks(self) -> Iterator[tuple[slice, Floats]]:
        step = max(1, _BLOCK_VALUES // len(self.ensemble.ids))
        for start in range(0, len(self.ensemble.cells), step):
            yield slice(start, start + step), self.ensemble.read(slice(start, start + step))

    def _mixed(self, weights: Floats) -> Floats:
        """Weighted sums of the centred runs."""
        return np.hstack([weights @ (runs - self.centre[block]) for block, runs in self._blocks()])


class OnBasis(Surrogate):
    """The patterns come from regressing the runs on their coefficients, so unobserved cells have them too."""

    @cached_property
    def patterns(self) -> Floats:
        return self._mixed(np.linalg.pinv(self._scores))

    @cached_property
    def _residual_weights(self) -> Floats:
        runs = len(self._scores)
        groups = self.processes[0].groups if self.processes else np.arange(runs)
        return held_out_residuals(self._scores, np.eye(runs), groups) / np.sqrt(runs)

    @cached_property
    def residual_patterns(self) -> Floats:
        """The residual is their sum, with standard normal weights."""
        return self._mixed(self._residual_weights)

    @cached_property
    def residual_variance(self) -> Floats:
        residuals = (self._residual_weights @ (runs - self.centre[block]) for block, runs in self._blocks())
        return np.concatenate([np.sum(part**2, axis=0) for part in residuals])

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        means, variances = self.coefficients(features)
        return self.centre + means @ self.patterns, self.residual_variance + variances @ self.patterns**2

    def draws(self, features: Floats, rng: np.random.Generator) -> Floats:
        means, variances = self.coefficients(features)
        residuals = self._mixed(rng.standard_normal((len(means), len(self._scores))) @ self._residual_weights)
        return self.centre + rng.normal(means, np.sqrt(variances)) @ self.patterns + residuals


class ByCell(Surrogate):
    """Each cell has its own emulator, of its distance from the centre in `scales`."""

    def __init__(
        self, ensemble: Ensemble, processes: tuple[Process, ...], predictors: list[Predictor], scales: Floats
    ) -> None:
        super().__init__(ensemble, processes, predictors)
        self._scales = scales

    @property
    def patterns(self) -> Floats:
        return np.diag(self._scales)

    @property
    def residual_variance(self) -> Floats:
        return np.zeros(len(self._scales))

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        means, variances = self.coefficients(features)
        return self.centre + means * self._scales, variances * self._scales**2

    def draws(self, features: Floats, rng: np.random.Generator) -> Floats:
        """The cells' errors are correlated as they were in cross-validation."""
        mean, variance = self.predict(features)
        errors = self._errors / np.sqrt(columns(self.processes, "variances", len(self._errors)))
        errors /= np.maximum(np.linalg.norm(errors, axis=0), 1e-300)
        return mean + np.sqrt(variance) * (rng.standard_normal((len(mean), len(errors))) @ errors)


def columns(processes: tuple[Process, ...], field: str, runs: int) -> Floats:
    """One of the emulators' arrays, as runs by emulators."""
    return np.array([getattr(process, field) for process in processes]).reshape(len(processes), runs).T
