"""One run of sequential Monte Carlo, from points uniform over NROY to the posterior.

The density is raised to a power that climbs from 0 to 1, and every state of every chain is kept for the next
stage (waste-free SMC: Dau and Chopin 2022).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.optimize import brentq

from nroy.arrays import Floats, Mask
from nroy.inference.chains import Chains, Walker
from nroy.inference.levels import Region

STATES_PER_STAGE = 4
KEPT_PER_STAGE = 0.4
MOST_STEPS_ALONE, MOST_STEPS_TOGETHER = 12, 60
FILLING_STAGES = 12


@dataclass(frozen=True)
class Posterior:
    """A density on the cube, known up to a constant, and the region that it is cut to."""

    weigh: Callable[[Floats], tuple[Floats, Mask]]
    """Gives the log density, and which points the same work has shown to be in the region."""
    region: Region

    @classmethod
    def of(cls, log_density: Callable[[Floats], Floats], region: Region) -> Posterior:
        return cls(lambda unit: (log_density(unit), np.zeros(len(unit), dtype=bool)), region)

    @property
    def dimensions(self) -> int:
        return self.region.dimensions

    def score(self, unit: Floats, limit: float | Floats = np.inf) -> Floats:
        """Minus the log density: exact below `limit`, so the region need not be asked about the rest."""
        log_density, surely_inside = self.weigh(unit)
        hopeful = -log_density < limit
        if (unsure := hopeful & ~surely_inside).any():
            hopeful[unsure] = self.region.score(unit[unsure], 1.0) <= 1
        return np.where(hopeful, -log_density, np.inf)


class _Tempered:
    ceiling = np.inf

    def __init__(self, posterior: Posterior, power: float) -> None:
        self._posterior, self.power = posterior, power

    def log_density(self, values: Floats) -> Floats:
        return -self.power * values

    def evaluate(self, points: Floats, needed: Floats) -> Floats:
        return self._posterior.score(points, -needed / self.power)

    def cool(self, scores: Floats) -> Floats:
        """Raise the power as far as the points can follow, and return their weights for the new one."""
        excess = scores - scores.min()

        def surplus(log_rise: float) -> float:
            weights = np.exp(-np.exp(log_rise) * excess)
            return weights.sum() ** 2 / (weights @ weights) - KEPT_PER_STAGE * np.isfinite(excess).sum()

        rise = 1 - self.power
        if surplus(np.log(rise)) < 0:
            rise = np.exp(brentq(surplus, -700, np.log(rise), xtol=0.01))
        self.power = min(1.0, self.power + rise)
        return np.exp(-rise * excess)


def temper(
    posterior: Posterior, uniform: Chains, draws: int, width: int, rng: np.random.Generator
) -> tuple[Chains, bool]:
    """`draws` points of the posterior by way of `width` chains, and whether they have moved apart."""
    density = _Tempered(posterior, 0.0)
    walker = Walker(density, rng)
    pool = replace(
        uniform, values=np.nan_to_num(-posterior.weigh(uniform.points)[0], nan=np.inf, posinf=np.inf)
    )
    while True:
        weights = density.cool(pool.values)
        if density.power > 1 - 1e-12:
            return walker.forget(walker.start(pool, draws, weights), MOST_STEPS_ALONE)
        pool = walker.trail(walker.start(pool, width, weights), STATES_PER_STAGE)


def fill_modes(posterior: Posterior, peaks: Chains, width: int, rng: np.random.Generator) -> Chains:
    """Points that spread out from the peaks to fill their modes, whatever the weights of those."""
    walker, pool = Walker(_Tempered(posterior, 1.0), rng), peaks.resampled(width, rng)
    for _ in range(FILLING_STAGES):
        starts = walker.start(pool, width)
        pool = walker.trail(replace(starts, families=np.arange(width)), STATES_PER_STAGE)
    return pool


def mingle(posterior: Posterior, runs: list[Chains], rng: np.random.Generator) -> list[Chains]:
    """Walk on with moves shaped like all the runs: they fit better, and reach modes that only some found.

    Each chain stays in its run, so runs that begin in different places agree only if their chains travel.
    """
    walker = Walker(_Tempered(posterior, 1.0), rng)
    numbers = np.repeat(np.arange(len(runs)), [len(run) for run in runs])
    chains = replace(Chains.joined(runs), families=np.arange(len(numbers)))
    walker.shape_to(chains)
    chains = walker.forget(chains, MOST_STEPS_TOGETHER)[0]
    return [chains[numbers == number] for number in range(len(runs))]
