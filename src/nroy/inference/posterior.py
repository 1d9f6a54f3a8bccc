"""A posterior from independent runs of the sampler, which are judged by how well they agree."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri
lazy from scipy.spatial import KDTree

from nroy import progress
from nroy.arrays import Floats, Mask
from nroy.inference.chains import Chains, shares_below
from nroy.inference.evidence import resample_by_evidence
from nroy.inference.mixture import Gaussian
from nroy.inference.region import locate
from nroy.inference.search import descend
from nroy.inference.tempering import STATES_PER_STAGE, Posterior, fill_modes, mingle, temper
from nroy.parallel import serial_blas, thread_map

__all__ = ["Draws", "Posterior", "draw_posterior", "effective_sizes"]

EFFORTS = (1, 4)
ENOUGH = 400
POLISHED, SCOUTS = 12, 120
CLEARLY_HIGHER = 0.5


@dataclass(frozen=True)
class Draws:
    runs: list[Chains]
    best: Floats
    """The densest point found."""

    @cached_property
    def points(self) -> Floats:
        """Runs by draws by inputs."""
        return np.array([run.points for run in self.runs])

    @property
    def log_density(self) -> Floats:
        return -np.array([run.values for run in self.runs])

    @cached_property
    def effective_sizes(self) -> Floats:
        return effective_sizes(self.points)

    @property
    def short(self) -> Mask:
        """The inputs with too few effective draws. With 8 runs, 400 of them are an R-hat of 1.01."""
        return self.effective_sizes < min(ENOUGH, self.log_density.size / 10)

    @property
    def converged(self) -> bool:
        return not self.short.any()


@serial_blas()
def draw_posterior(
    posterior: Posterior,
    known: Floats,
    runs: int,
    draws: int,
    rng: np.random.Generator,
    hints: Floats | None = None,
) -> Draws:
    """Sample, and try harder if the runs disagree.

    The `known` points are uniform over the region. `hints`, such as the best runs, may lie near a mode.
    """
    hints = known[:0] if hints is None else hints
    for effort in EFFORTS:
        width = effort * max(200, 30 * posterior.dimensions, draws // 3)
        found = _attempt(posterior, known, hints, runs, draws, width, rng)
        if found.converged:
            break
    return found


def effective_sizes(points: Floats) -> Floats:
    """How many independent draws would scatter the runs' means, or their spreads, as they are scattered.

    Autocorrelation cannot tell this: resampled points in random order have none, however related they are.
    """
    runs, draws, inputs = points.shape
    ranks = ndtri(shares_below(points.reshape(-1, inputs))).reshape(points.shape)
    sizes = [
        runs * values.var(axis=(0, 1)) / (values.mean(axis=1).var(axis=0, ddof=1) + 1e-300)
        for values in (ranks, np.abs(ranks))
    ]
    return np.clip(np.minimum(*sizes), 1, runs * draws)


def _attempt(
    posterior: Posterior,
    known: Floats,
    hints: Floats,
    runs: int,
    draws: int,
    width: int,
    rng: np.random.Generator,
) -> Draws:
    def run(own: np.random.Generator) -> tuple[Chains, bool]:
        end = temper(posterior, _uniform(posterior, known, width, own), draws, width, own)
        advance(1)
        return end

    with progress.task("Sampling the posterior", runs) as advance:
        outcomes = thread_map(run, rng.spawn(runs))
    ends = [chains for chains, _ in outcomes]
    best, missed = _scout(posterior, Chains.joined(ends), known, hints, rng)
    if len(missed):
        # Each run weighs the modes for itself, so runs agree only if the evidence is well estimated.
        modes = fill_modes(posterior, missed, width, rng)
        ends = [resample_by_evidence(posterior, [end, modes], draws, rng) for end in ends]
    elif 2 * sum(mixed for _, mixed in outcomes) > runs and (found := Draws(ends, best)).converged:
        return found
    with progress.task("Mixing the chains"):
        return Draws(mingle(posterior, ends, rng), best)


def _uniform(posterior: Posterior, known: Floats, width: int, rng: np.random.Generator) -> Chains:
    """Each run finds the region for itself, if it can."""
    wanted = STATES_PER_STAGE * width
    window, found = locate(
        posterior.region, rng, wanted=wanted, budget=15 * wanted, width=width, hint=known[0]
    )
    if not len(inside := found.inside):
        return Chains(known, np.zeros(len(known)), np.arange(len(known)))
    return replace(inside, points=window.outward(inside.points))


def _scout(
    posterior: Posterior, pool: Chains, known: Floats, hints: Floats, rng: np.random.Generator
) -> tuple[Floats, Chains]:
    """The densest point, and the peaks that are higher than any under the draws.

    Tempering loses a mode that is much narrower than another. If such a mode has any weight it is also the
    higher, and local searches from the hints and from all over the region can climb it.
    """
    near = pool.points[np.argsort(pool.values)[:POLISHED]]
    far = known[rng.permutation(len(known))[:SCOUTS]]
    sizes = [0.3 * pool.points.std(axis=0), 0.1 * known.std(axis=0), 0.01 * known.std(axis=0)]
    steps = np.repeat(sizes, [len(near), len(far), len(hints)], axis=0)
    is_among_draws = _closeness_test(pool.points)

    def may_stop(points: Floats, scores: Floats) -> Mask:
        return is_among_draws(points) & (scores > pool.values.min()) & (np.arange(len(points)) >= len(near))

    with progress.task("Looking for other modes"):
        peaks, scores = descend(posterior.score, np.vstack([near, far, hints]), steps, rng, may_stop)
    higher = scores < scores[: len(near)].min() - CLEARLY_HIGHER
    return peaks[scores.argmin()], Chains(peaks, scores, np.arange(len(peaks)))[higher]


def _closeness_test(cloud: Floats) -> Callable[[Floats], Mask]:
    """Whether points are as near to the cloud as most of its own are to each other."""
    shape = Gaussian.fit(cloud)
    tree = KDTree(shape.whiten(np.unique(cloud, axis=0)))
    spacing = np.quantile(tree.query(tree.data[:: 1 + tree.n // 300], k=[2])[0], 0.9)
    return lambda points: tree.query(shape.whiten(points))[0] < spacing
