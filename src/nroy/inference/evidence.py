"""Weighing separate modes of a posterior by their evidence."""

from collections.abc import Sequence

import numpy as np

from nroy.inference.chains import Chains
from nroy.inference.mixture import Mixture
from nroy.inference.tempering import Posterior

_IMPORTANCE_DRAWS = 4000


def resample_by_evidence(
    posterior: Posterior, clouds: Sequence[Chains], count: int, rng: np.random.Generator
) -> Chains:
    """`count` points of clouds that each fill some modes, with every mode in proportion to its mass.

    A Gaussian mixture is fitted to the clouds, and importance sampling gives the mass of each component.
    """
    parts = [Mixture.fit(cloud.points) for cloud in clouds]
    components = tuple(component for part in parts for component in part.components)
    mixture = Mixture(components, np.concatenate([part.weights for part in parts]) / len(parts))
    pool = Chains.joined(list(clouds))
    proposals = mixture.propose(pool.resampled(_IMPORTANCE_DRAWS, rng).points, None, rng)[0]
    proposals = proposals[((proposals > 0) & (proposals < 1)).all(axis=1)]
    memberships, log_proposal = mixture.compute_membership(proposals)
    log_weights = -posterior.score(proposals) - log_proposal
    if not np.isfinite(log_weights).any():
        return pool.resampled(count, rng)
    masses = memberships @ np.exp(log_weights - log_weights.max())
    memberships = mixture.compute_membership(pool.points)[0]
    return pool.resampled(count, rng, masses / (memberships.sum(axis=1) + 1e-300) @ memberships)
