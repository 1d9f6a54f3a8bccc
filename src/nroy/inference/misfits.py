"""How far to trust a likelihood that takes the emulators' errors as independent."""

import numpy as np

from nroy.arrays import Floats

_UNIFORM_PRECISION = 12


def overconfidence(slopes: Floats, weighted: Floats, errors: Floats, sds: Floats) -> float:
    """By what factor a likelihood understates the parameters' variance, judged on held-out runs.

    Emulators often err together, in just the way that a change of parameters would. So each run's `errors`,
    in units of `sds`, are regressed on the `slopes` there (runs by emulators by inputs), and the shift in the
    parameters is compared with what independent errors would give. `weighted` is the slopes times the
    likelihood's inverse covariance. This is a sandwich variance, two standard errors above its estimate.
    """
    information = slopes.mT @ weighted
    spread = np.linalg.inv(information + _UNIFORM_PRECISION * np.eye(slopes.shape[2]))
    alone = weighted * sds[:, None]
    shifts, expected = (
        np.sum(pull @ spread * pull, axis=(1, 2)) for pull in (errors[:, None] @ alone, alone)
    )
    constrained = np.sum(spread * information, axis=(1, 2)).mean()
    excess = np.mean(shifts - expected) + 2 * np.std(shifts - expected) / np.sqrt(len(errors))
    return 1 + max(float(excess), 0) / max(float(constrained), 1)
