"""Closing in on {score <= 1}: by rejection if it is large, else through levels of the score.

Each level holds a tenth of the one before (subset simulation: Au and Beck 2001).
"""

from typing import Protocol

import numpy as np

from nroy.arrays import Floats
from nroy.inference.chains import Chains, Walker

PILOT = 1000
LARGEST_BATCH = 100_000
MOST_DRAWS_FOR_A_START = 4_000_000
DRAWS_PER_CHAIN = 40
FEWEST_KEPT = 100
CHAIN_LENGTH = 10
MOST_LEVELS = 200


class Region(Protocol):
    @property
    def dimensions(self) -> int: ...

    def score(self, unit: Floats, limit: float = np.inf) -> Floats:
        """At most 1 in NROY, and inf where constraints fail. Exact up to `limit`, else only above it."""


class Descent:
    """Points uniform over {score <= level}, and the share of the cube that this is."""

    ceiling = 0.0

    def __init__(self, region: Region, rng: np.random.Generator) -> None:
        self._region, self._rng, self.walker = region, rng, Walker(self, rng)
        self.best, self.best_score = np.full(region.dimensions, 0.5), np.inf
        self.level, self._drawn = np.inf, 0
        self._chains = self._draw(PILOT)
        self._share = len(self._chains) / PILOT
        self.independent = True
        """Whether the points are independent draws, rather than states of chains."""

    @property
    def inside(self) -> Chains:
        return self._chains[self._chains.values <= 1]

    def volume(self) -> tuple[float, float]:
        """The share of the cube inside, and its standard error from the families (Chan and Lai 2013)."""
        if not len(inside := self.inside):
            return 0.0, 0.0
        fraction = self._share * len(inside) / len(self._chains)
        return fraction, fraction * float(np.sqrt(max(1 / inside.effective_families - 1 / self._drawn, 0)))

    def run(self, wanted: int, budget: int, width: int, least_draws: int = 0) -> None:
        """Find `wanted` points by rejection if that takes about `budget` draws, else use `width` chains."""
        while (hits := len(self.inside)) < wanted or self._drawn < least_draws:
            spare = width * DRAWS_PER_CHAIN - self._drawn
            if spare <= 0 and hits * budget < wanted * self._drawn:
                break
            # The tighter the level, the sooner the score gives up on a point.
            is_sure = hits >= 10 and hits * budget > 2 * wanted * self._drawn
            self._tighten(0 if is_sure else max(FEWEST_KEPT, min(self._drawn // DRAWS_PER_CHAIN, width)))
            short = max((wanted - hits) * self._drawn / max(hits, 1), least_draws - self._drawn)
            most = min(3 * self._drawn, LARGEST_BATCH, LARGEST_BATCH if is_sure or spare <= 0 else spare)
            self._extend(int(max(min(short, most), PILOT // 2)))
        else:
            self.level, self._chains, self._share = 1.0, self.inside, hits / self._drawn
            return
        while len(self._chains) < FEWEST_KEPT and self._drawn < MOST_DRAWS_FOR_A_START:
            self._extend(LARGEST_BATCH)  # Constraints allow very little.
        if len(self._chains):
            self._descend(width)
        self.level = 1.0

    def log_density(self, values: Floats) -> Floats:
        return np.where(np.isfinite(values) & (values <= self.level), 0.0, -np.inf)

    def evaluate(self, points: Floats, needed: Floats | None = None) -> Floats:
        scores = np.nan_to_num(self._region.score(points, self.level), nan=np.inf, posinf=np.inf)
        lowest = scores.argmin()
        if scores[lowest] < self.best_score and scores[lowest] <= self.level:
            self.best, self.best_score = points[lowest].copy(), float(scores[lowest])
        return scores

    def _descend(self, width: int) -> None:
        """Lower the level to 1, or until the score's minimum is found to lie above that."""
        self.independent = False
        for _ in range(MOST_LEVELS):
            spread, gap = self.level - self.best_score, self.best_score - 1
            # With little hope of a region to measure, a few chains can finish the search for the minimum.
            hopeless = gap > 0 and (spread < 0.1 * gap or self._share < 1e-24)
            starts = self.walker.start(self._chains, min(width, 400) if hopeless else width)
            self._chains = self.walker.trail(starts, CHAIN_LENGTH)
            level = _next_level(self._chains.values, self.level)
            if level <= 1 or level - self.best_score < 1e-3 * (self.best_score - 1) > 0:
                return
            kept = self._chains.values <= level
            self.level, self._chains = level, self._chains[kept]
            self._share *= float(kept.mean())

    def _tighten(self, kept: int) -> None:
        if len(self._chains) > kept:
            self.level = max(1.0, float(np.sort(self._chains.values)[kept]))
            self._chains = self._chains[self._chains.values <= self.level]

    def _extend(self, count: int) -> None:
        self._chains = Chains.joined([self._chains, self._draw(count)])
        self._share = len(self._chains) / self._drawn

    def _draw(self, count: int) -> Chains:
        points = self._rng.random((count, self._region.dimensions))
        drawn = Chains(points, self.evaluate(points), self._drawn + np.arange(count))
        self._drawn += count
        return drawn[self.log_density(drawn.values) == 0]


def _next_level(scores: Floats, level: float) -> float:
    """The score that a tenth lie under. On a plateau at `level`, the highest score below the plateau."""
    tenth = float(np.sort(scores)[len(scores) // CHAIN_LENGTH])
    return tenth if tenth < level else float(scores.max(where=scores < level, initial=-np.inf))
