"""Emulators that are fitted again on the runs around the best fit.

One stationary process for the whole space takes its lengths and noise from distant, rough runs. Where later
waves have gathered runs, a process of their own can be many times as accurate.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nroy.arrays import Floats, Indices, Mask
from nroy.emulation.folds import UNSTRUCTURED, find_structure
from nroy.emulation.process import fit_processes
from nroy.fit.output import OutputFit
from nroy.implausibility import Test
from nroy.inference.mixture import Gaussian
from nroy.settings.target import EmulatorSettings

_BEST_RUNS_PER_INPUT = (3, 6, 12, 24)
_MIN_RUNS_PER_INPUT, _MAX_RUN_COUNT = 5, 300
# The domain reaches this far beyond the furthest of the best runs, as a multiple of its distance.
_TRAINING_MARGIN, _DOMAIN_MARGIN = 1.1, 1.5
# The runs must be this many times as dense as a space-filling design of all of them would be.
_MIN_CONCENTRATION = 5.0
# An emulator whose variance is below this fraction of the error's leaves nothing to gain.
_NEGLIGIBLE_VARIANCE = 0.1


@dataclass(frozen=True, eq=False)
class LocalRefit:
    shape: Gaussian
    radius: float
    """Of the domain, in the sds of `shape`."""
    test: Test

    @classmethod
    def fit(cls, output: OutputFit, test: Test, ranking: Indices) -> Self | None:
        """The refit that most lowers the variance at the best runs, if any does. `ranking` lists the runs.

        Every run in a domain is used, however badly it fits, so the selection does not flatter the errors.
        """
        inputs, noise = test.processes[0].inputs, test.expected_variances - test.reference_variances
        if (test.reference_variances < _NEGLIGIBLE_VARIANCE * noise).all():
            return None
        (run_count, input_count), best = inputs.shape, None
        lowest = np.log(test.expected_variances).sum() - 1
        for count in (input_count + 1) * np.array(_BEST_RUNS_PER_INPUT):
            shape = Gaussian.fit(inputs[ranking[:count]])
            distances = np.linalg.norm(shape.whiten(inputs), axis=1)
            nearest = np.sort(distances)[: _MIN_RUNS_PER_INPUT * (input_count + 1)]
            radius = max(distances[ranking[:count]].max(), nearest[-1])
            rows = np.flatnonzero(distances <= _TRAINING_MARGIN * radius)
            log_fraction = shape.log_volume + input_count * np.log(12) / 2
            is_concentrated = np.log(count / run_count) - log_fraction > np.log(_MIN_CONCENTRATION)
            if len(rows) > min(run_count / 2, _MAX_RUN_COUNT) or not is_concentrated:
                continue
            # A slice of a grid looks concentrated, and leaving out its runs one by one would flatter it.
            if find_structure(inputs[rows], output.space.find_gaps(inputs)).partitions:
                continue
            local = _refit_test(test, rows, output.target.emulator)
            if (log_variance := np.log(local.expected_variances).sum()) < lowest:
                best, lowest = cls(shape, _DOMAIN_MARGIN * radius, local), log_variance
        return best

    def covers(self, features: Floats) -> Mask:
        return np.linalg.norm(self.shape.whiten(features), axis=1) <= self.radius


def _refit_test(test: Test, rows: Indices, settings: EmulatorSettings) -> Test:
    inputs = test.processes[0].inputs[rows]
    values = np.column_stack([process.values[rows] for process in test.processes])
    return replace(
        test, processes=fit_processes(inputs, values, settings.kernel, "auto", test.name, UNSTRUCTURED)
    )
