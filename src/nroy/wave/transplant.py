"""The transplanted-residual test: whether a held-out run's parameters are found despite the real residual."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nroy.arrays import Floats
from nroy.emulation.predictor import Predictor, moments
from nroy.fit.held_out import Trial
from nroy.fit.output import OutputFit
from nroy.implausibility import Screen, Test
from nroy.inference.chains import Chains
from nroy.inference.region import sample
from nroy.inference.tempering import Posterior, temper

_START_COUNT, _CHAIN_COUNT, _DRAW_COUNT = 600, 100, 200


def summarise_transplants(
    fit: OutputFit, trials: Sequence[Trial], run_points: Floats, rng: np.random.Generator
) -> dict[str, Any]:
    """`run_points` are the fit's runs on its unit cube."""
    region = Screen(fit.space, [])
    starts = sample(region, _START_COUNT, rng)
    is_numeric = [not fit.space.parameters[name].choices for name in fit.space.free]
    covered = []
    for trial in trials:
        posterior = Posterior.of(_create_log_density(fit, trial), region)
        chains = Chains(starts, np.zeros(len(starts)), np.arange(len(starts)))
        low, high = np.quantile(
            temper(posterior, chains, _DRAW_COUNT, _CHAIN_COUNT, rng)[0].points, [0.025, 0.975], axis=0
        )
        point = run_points[trial.run_index]
        covered += list(((low <= point) & (point <= high))[is_numeric])
    return {
        "trials": len(trials),
        "kept": sum(trial.kept for trial in trials),
        "coverage": float(np.mean(covered)) if covered else None,
    }


def _create_log_density(fit: OutputFit, trial: Trial) -> Callable[[Floats], Floats]:
    if not (test := Test.join(trial.tests, fit.noise_covariance)).processes:
        return lambda points: np.zeros(len(points))
    predictors = [Predictor(process) for process in test.processes]
    return lambda points: test.compute_log_likelihood(*moments(predictors, fit.space.features(points)))
