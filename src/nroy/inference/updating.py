"""What an observation says about the emulators' own errors, once the parameters are given.

A draw of the prior, corrected by its misfit to a noisy copy of the observation, is a draw of the posterior
(Matheron's rule).
"""

import numpy as np

from nroy.arrays import Floats


def corrections(variances: Floats, gram: Floats, misfits: Floats) -> Floats:
    """For each draw, the weights on the patterns that correct it.

    The first patterns have `variances` (draws by patterns) and the rest have variance 1. Under the inverse of
    the noise's covariance, `gram` holds the patterns' inner products and `misfits` those with each misfit.
    """
    own, shared = slice(variances.shape[1]), slice(variances.shape[1], None)
    # The shared patterns are the same for every draw, so they are eliminated once.
    system = gram[shared, shared] + np.eye(len(gram) - variances.shape[1])
    coupling, alone = (np.linalg.solve(system, right) for right in (gram[shared, own], misfits[:, shared].T))
    reduced = gram[own, own] - gram[own, shared] @ coupling
    sds = np.sqrt(variances)[:, :, None]
    pull = (misfits[:, own] - misfits[:, shared] @ coupling)[:, :, None]
    weights = (sds * np.linalg.solve(np.eye(len(reduced)) + sds * reduced * sds.mT, sds * pull))[:, :, 0]
    return np.hstack([weights, alone.T - weights @ coupling.T])
