"""The predictive model of an output's coefficients, from which implausibility and likelihood both follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from nroy.arrays import DeviceArray, Floats
from nroy.emulation.process import Process

# Lets a small emulator error count in proportion to its size, as it does for a point at the edge of NROY.
_EDGE = 0.4
# One emulator error in five has twice the sd, which gives the tails that `benchmarks.coverage` shows.
_VARIANCE_MULTIPLES, _MULTIPLE_PROBABILITIES = (1.0, 4.0), (0.8, 0.2)
BEST_RUN_COUNT = 8


@dataclass(frozen=True, eq=False)
class Test:
    """observed - mean is normal, with the variance of error plus discrepancy, a floor, and the emulator's.

    The sizes of the first and last are uncertain. Implausibility takes both at their upper limits, 1 and
    `weight`: a point passes if constant + sum((observed - mean)² / (floors + doubt)) <= threshold.
    The likelihood takes their expected sizes.
    """

    name: str
    processes: tuple[Process, ...]
    observed: Floats
    floors: Floats
    """1 for error plus discrepancy, and any allowance that does not depend on the point."""
    weight: float
    constant: float
    threshold: float
    in_sds: bool = False
    """Whether it is reported as a square root, as a scalar's is."""
    noise_covariance: Floats | float = 1.0
    """The expected covariance of error plus discrepancy: a matrix, its diagonal, or one variance."""

    @classmethod
    def join(cls, tests: Sequence[Test], noise_covariance: Floats | float) -> Test:
        """For the joint likelihood of several tests. Its implausibility means nothing."""
        return replace(
            tests[0],
            processes=tuple(process for test in tests for process in test.processes),
            observed=np.concatenate([test.observed for test in tests]),
            floors=np.concatenate([test.floors for test in tests]),
            noise_covariance=noise_covariance,
        )

    @property
    def room(self) -> float:
        """What the terms may add up to."""
        return max(self.threshold - self.constant, 1e-9 * self.threshold)

    def doubt(self, variance: DeviceArray, floor: DeviceArray) -> DeviceArray:
        """What an emulator's variance adds to a floor."""
        weighted = self.weight * variance
        return weighted + _EDGE * (floor * weighted) ** 0.5

    def term(self, index: int, difference: DeviceArray, variance: DeviceArray) -> DeviceArray:
        """From the difference between the mean and the observation."""
        floor = float(self.floors[index])
        return difference * difference / (floor + self.doubt(variance, floor))

    def misfits(self, means: Floats, variances: Floats) -> Floats:
        """Points by terms: their square roots, with a sign."""
        return (means - self.observed) / np.sqrt(self.floors + self.doubt(variances, self.floors))

    def quadratic_form(self, means: Floats, variances: Floats) -> Floats:
        return self.constant + np.sum(self.misfits(means, variances) ** 2, axis=1)

    def reported(self, quadratic_form: Floats | float) -> Floats:
        return np.asarray(np.sqrt(quadratic_form) if self.in_sds else quadratic_form)

    @cached_property
    def run_misfits(self) -> Floats:
        """Each run's squared distance from the observed coefficients."""
        return np.sum((np.transpose([process.values for process in self.processes]) - self.observed) ** 2, 1)

    @cached_property
    def reference_variances(self) -> Floats:
        """Each emulator's cross-validated variance at the runs that fit best."""
        rows = np.argsort(self.run_misfits, kind="stable")[:BEST_RUN_COUNT]
        return np.array([process.variances[rows].mean() for process in self.processes])

    def compute_log_likelihood(
        self, means: Floats, variances: Floats, temperature: float = 1.0, penalty_weight: float = 1.0
    ) -> Floats:
        """Up to a constant. It never rises with `variances`, so ignorance cannot attract a posterior.

        Misfits are weighed by the reference variances. A larger variance only adds its log determinant,
        times `penalty_weight`.
        """
        excess = np.maximum(variances - self.reference_variances, 0)
        penalties = penalty_weight * np.log1p(excess / self.expected_variances).sum(axis=1)
        logs = []
        for probability, whitener in zip(_MULTIPLE_PROBABILITIES, self._whiteners.values(), strict=True):
            deviances = np.sum(_whiten(means - self.observed, whitener) ** 2, axis=1) + penalties
            deviances -= 2 * np.log(whitener.diagonal() if self._is_correlated else whitener).sum()
            logs.append(np.log(probability) - deviances / (2 * temperature))
        return np.asarray(np.logaddexp.reduce(logs))

    def compute_plain_squares(self, means: Floats) -> float:
        """The sum of one point's terms without the floors, and with no variance but the reference's tail."""
        noise = self.noise_covariance if self._is_correlated else 1.0
        whitener = _invert_factor(noise, _VARIANCE_MULTIPLES[-1] * self.reference_variances)
        return float(np.sum(_whiten(means - self.observed, whitener) ** 2))

    @property
    def expected_variances(self) -> Floats:
        """Of each coefficient's misfit at the true parameters."""
        noise = np.asarray(self.noise_covariance)
        return (
            (noise.diagonal() if self._is_correlated else noise) + self.floors - 1 + self.reference_variances
        )

    def solve(self, rows: Floats) -> Floats:
        """Along their last axis, the rows times the inverse of the expected covariance."""
        return _whiten(_whiten(rows, self._whiteners[1]), self._whiteners[1].T)

    @property
    def _is_correlated(self) -> bool:
        return np.ndim(self.noise_covariance) == 2

    @cached_property
    def _whiteners(self) -> dict[float, Floats]:
        return {
            multiple: _invert_factor(
                self.noise_covariance, self.floors - 1 + multiple * self.reference_variances
            )
            for multiple in _VARIANCE_MULTIPLES
        }


def _invert_factor(covariance: Floats | float, added_variances: Floats) -> Floats:
    """The inverse upper Cholesky factor of the sum, or only its diagonal if there is no more."""
    if np.ndim(covariance) < 2:
        return (covariance + added_variances) ** -0.5
    return linalg.lapack.dtrtri(linalg.cholesky(covariance + np.diag(added_variances)))[0]


def _whiten(rows: Floats, whitener: Floats) -> Floats:
    return rows @ whitener if whitener.ndim == 2 else rows * whitener
