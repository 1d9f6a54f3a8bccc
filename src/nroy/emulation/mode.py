"""The posterior mode, by damped Newton steps. They need a third of the evaluations of L-BFGS-B."""

import numpy as np
from scipy.linalg import lapack

from nroy.arrays import Floats
from nroy.emulation.likelihood import SMALLEST_NUGGET, Model, Posterior

_LOG_INVERSE_LENGTHS = (-9.0, 5.5)
_LOG_NUGGETS = (np.log(SMALLEST_NUGGET), 5.0)
_REACH = 1.5
_MOST_STEPS = 60
_MOST_RETREATS = 5


def mode(inputs: Floats, values: Floats, start: Model, tolerance: float) -> tuple[Model, float]:
    """The model at the nearest mode, and minus its log posterior, to about `tolerance`."""
    posterior = Posterior(inputs, values, start)
    low, high = np.array([_LOG_INVERSE_LENGTHS] * inputs.shape[1] + [_LOG_NUGGETS]).T
    logs = np.clip(np.log(np.append(start.inverse_lengths, start.nugget)), low, high)
    # The matrix follows the nugget itself, but the squares of the inverse lengths.
    units = np.append(np.ones(inputs.shape[1]), 2)
    reach = _REACH * units
    value, derivatives = posterior(logs)
    for _ in range(_MOST_STEPS):
        gradient, curvature = derivatives()
        free = np.where(gradient > 0, logs > low, logs < high)
        step = _newton_step(gradient * free, curvature * free * free[:, None], reach)
        if -gradient @ step < tolerance:
            break
        # A rise is taken on the linear scale, so that what is near zero can return in one step.
        step = np.where(
            step > 0, units / 2 * np.log1p(2 * np.abs(step) / units), np.maximum(step, -2 * reach)
        )
        for retreats in range(_MOST_RETREATS):
            trial = (logs + step / 3**retreats).clip(low, high)
            trial_value, derivatives = posterior(trial)
            if (gain := value - trial_value) > 0:
                logs, value = trial, trial_value
                break
        if gain < tolerance:
            break
    return start.at(logs), value


def _newton_step(gradient: Floats, curvature: Floats, reach: Floats) -> Floats:
    """Damped so that a parameter without curvature moves by its reach. One that is rising may go further."""
    damping = (np.abs(gradient) + 1e-9 * curvature.diagonal() + 1e-30) / (
        reach * np.where(gradient < 0, 1e4, 1)
    )
    curvature.flat[:: len(damping) + 1] += damping
    return -lapack.dgesv(curvature, gradient)[2]
