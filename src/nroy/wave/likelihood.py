"""The likelihood of the parameters: each observed output once, from its latest fit."""

from collections.abc import Sequence

import numpy as np

from nroy import devices
from nroy.arrays import Floats, Indices, Mask
from nroy.emulation.predictor import Predictor, moments
from nroy.fit.local_refit import LocalRefit
from nroy.fit.output import OutputFit
from nroy.fit.surrogate import columns
from nroy.implausibility import Test
from nroy.inference.misfits import overconfidence
from nroy.parallel import serial_blas
from nroy.space import Space

_JUDGED_RUNS = 300
_STEP = 0.02


class Likelihood:
    """Its log, on the unit cube, at the temperature that held-out runs show it to need."""

    @serial_blas()
    def __init__(self, space: Space, fits: Sequence[OutputFit], device: devices.Device) -> None:
        fits = [fit for fit in fits if any(test.processes for test in fit.tests)]
        tests = [Test.join(fit.tests, fit.noise_covariance) for fit in fits]
        self.outputs = [
            OutputLikelihood(fit, test, _rank_runs(test, tests), space, device)
            for fit, test in zip(fits, tests, strict=True)
        ]
        # Along as many directions as there are parameters, a larger variance widens a mode as it lowers it.
        self._penalty_weight = max(
            1 - space.dimensions / max(sum(len(test.observed) for test in tests), 1), 0
        )
        by_space: dict[Space, list[OutputLikelihood]] = {}
        for output in self.outputs:
            by_space.setdefault(output.fit.space, []).append(output)
        self.temperature = max(map(_joint_overconfidence, by_space.values()), default=1.0)

    def __call__(self, unit: Floats) -> tuple[Floats, Mask]:
        """The log likelihood, and which points pass every test of these outputs."""
        total, passing = np.zeros(len(unit)), np.ones(len(unit), dtype=bool)
        for output in self.outputs:
            logs, passes = output.evaluate(unit, self.temperature, self._penalty_weight)
            total += logs
            passing &= passes
        return total, passing


class OutputLikelihood:
    """One output's predictive model: its emulators, or their local refit where that is more precise."""

    def __init__(
        self, fit: OutputFit, test: Test, ranking: Indices, space: Space, device: devices.Device
    ) -> None:
        self.fit, self._test, self._space, self._device = fit, test, space, device
        self._predictors = [Predictor(process, device) for process in test.processes]
        self._local = LocalRefit.fit(fit, test, ranking)
        self.best_test = self._local.test if self._local else test
        """The one that holds around the best runs."""
        self._best_predictors = (
            [Predictor(process, device) for process in self.best_test.processes]
            if self._local
            else self._predictors
        )
        self.inputs = self.best_test.processes[0].inputs

    def evaluate(self, unit: Floats, temperature: float, penalty_weight: float) -> tuple[Floats, Mask]:
        features, tests = self.fit.features(self._space, unit), self.fit.tests
        means, variances = moments(self._predictors, features, self._device)
        parts = zip(tests, np.hsplit(means, len(tests)), np.hsplit(variances, len(tests)), strict=True)
        passes = np.all(
            [test.quadratic_form(mean, var) < test.threshold for test, mean, var in parts], axis=0
        )
        logs = self._test.compute_log_likelihood(means, variances, temperature, penalty_weight)
        rows, local_moments = self._predict_locally(features, variances)
        logs[rows] = self.best_test.compute_log_likelihood(*local_moments, temperature, penalty_weight)
        return logs, passes

    def predict_coefficients(self, unit: Floats) -> tuple[Floats, Floats]:
        """Means and variances, points by emulators."""
        features = self.fit.features(self._space, unit)
        means, variances = moments(self._predictors, features, self._device)
        rows, (means[rows], variances[rows]) = self._predict_locally(features, variances)
        return means, variances

    def held_out(self, runs: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """This output's part of what `overconfidence` takes, for the runs with these features."""
        test, steps = self.best_test, _STEP * np.eye(runs.shape[1])
        if self._local:
            steps *= self.inputs.std(axis=0) * np.sqrt(12) + 1e-9
        differences = [self._means(runs + step) - self._means(runs - step) for step in steps]
        slopes = np.stack(differences, axis=2) / (2 * steps.diagonal())
        return slopes, test.solve(slopes.mT).mT, self._errors(runs), np.sqrt(test.reference_variances)

    def _predict_locally(self, features: Floats, variances: Floats) -> tuple[Indices, tuple[Floats, Floats]]:
        """The rows at which the local refit replaces the emulators, and its moments there."""
        rows = np.flatnonzero(self._local.covers(features)) if self._local else np.arange(0)
        means, local_variances = moments(self._best_predictors, features[rows], self._device)
        is_better = np.log1p(local_variances).sum(axis=1) < np.log1p(variances[rows]).sum(axis=1)
        return rows[is_better], (means[is_better], local_variances[is_better])

    def _errors(self, runs: Floats) -> Floats:
        """In sds. A run that this output lacks gets independent ones."""
        processes, count = self.best_test.processes, len(self.inputs)
        errors = columns(processes, "errors", count) / np.sqrt(columns(processes, "variances", count))
        known = dict(zip(map(tuple, self.inputs), errors, strict=True))
        stand_ins = np.random.default_rng(0).standard_normal((len(runs), len(processes)))
        return np.array([known.get(tuple(run), other) for run, other in zip(runs, stand_ins, strict=True)])

    def _means(self, features: Floats) -> Floats:
        return moments(self._best_predictors, features, self._device)[0]


def _joint_overconfidence(outputs: list[OutputLikelihood]) -> float:
    runs = np.unique(np.vstack([output.inputs for output in outputs]), axis=0)
    runs = runs[:: -(-len(runs) // _JUDGED_RUNS)]
    parts = zip(*(output.held_out(runs) for output in outputs), strict=True)
    return overconfidence(*map(np.hstack, parts))


def _rank_runs(test: Test, tests: Sequence[Test]) -> Indices:
    """The test's runs, best first, by their misfit to every output that has the same runs."""
    inputs = test.processes[0].inputs
    misfits = (other.run_misfits for other in tests if np.array_equal(other.processes[0].inputs, inputs))
    return np.argsort(sum(misfits), kind="stable")
