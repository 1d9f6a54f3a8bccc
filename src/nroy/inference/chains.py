"""A population of Markov chains on the unit cube, whose moves tune themselves as it goes."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nroy.arrays import Floats, Indices, Mask
from nroy.inference.mixture import Gaussian
from nroy.inference.moves import MOVES, Guide, Proposal

GUIDE_SIZE = 2000
ACCEPTANCE = 0.3
MOST_STEPS_PER_STATE = 6
FEWEST_FAMILIES = 50
STEPS_PER_GUIDE = 25


class Density(Protocol):
    """What the chains sample: a function of the value, such as a score, that each point is given."""

    @property
    def ceiling(self) -> float:
        """A bound on the log density. Moves that would need more are dropped unevaluated."""

    def log_density(self, values: Floats) -> Floats: ...

    def evaluate(self, points: Floats, needed: Floats) -> Floats:
        """The points' values. They must be exact only where the log density is above `needed`."""


def shares_below(values: Floats) -> Floats:
    """Each value's rank in its column, between 0 and 1. Ties share theirs."""
    columns = zip(np.sort(values.T), values.T, strict=True)
    counts = [ordered.searchsorted(one) + ordered.searchsorted(one, "right") for ordered, one in columns]
    return np.transpose(counts) / (2 * len(values))


@dataclass(frozen=True)
class Chains:
    points: Floats
    values: Floats
    families: Indices
    """The first-generation point that each descends from. Families are all but independent."""

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Indices | Mask) -> Chains:
        return Chains(self.points[rows], self.values[rows], self.families[rows])

    @classmethod
    def joined(cls, parts: list[Chains]) -> Chains:
        return cls(
            np.concatenate([part.points for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.families for part in parts]),
        )

    @property
    def effective_families(self) -> float:
        """How many independent points the chains are worth if they have not moved at all."""
        return len(self) ** 2 / float((np.unique(self.families, return_counts=True)[1] ** 2).sum())

    @property
    def unrelated(self) -> bool:
        """Whether a family's members are, as near as can be told, no more alike than strangers."""
        if (families := self.effective_families) < FEWEST_FAMILIES:
            return False
        ranks = shares_below(np.column_stack([self.points, self.values])) - 0.5
        traits = np.hstack([ranks, np.abs(ranks) - np.abs(ranks).mean(axis=0)])
        members = np.unique(self.families, return_inverse=True)[1]
        between = np.array([np.sum(np.bincount(members, trait) ** 2) for trait in traits.T])
        return bool((between <= (1.1 + 2.5 * np.sqrt(2 / families)) * (traits * traits).sum(axis=0)).all())

    def resampled(self, count: int, rng: np.random.Generator, weights: Floats | None = None) -> Chains:
        """`count` of the chains, with each family as near to its share as can be."""
        order = np.lexsort((rng.random(len(self)), self.families))
        edges = (np.ones(len(self)) if weights is None else weights[order]).cumsum()
        marks = (np.arange(count) + rng.random()) * edges[-1] / count
        return self[rng.permutation(order[np.searchsorted(edges[:-1], marks, side="right")])]


class Walker:
    """Steps chains, and learns the size and worth of each kind of move from the whole population."""

    def __init__(self, density: Density, rng: np.random.Generator) -> None:
        self._density, self._rng = density, rng
        self._steps = np.full(len(MOVES), 0.5)
        self._worth = np.ones((2, len(MOVES)))

    def start(self, pool: Chains, count: int, weights: Floats | None = None) -> Chains:
        """`count` chains drawn from the pool, and moves to suit it."""
        self.shape_to(pool, weights)
        return pool.resampled(count, self._rng, weights)

    def shape_to(self, pool: Chains, weights: Floats | None = None) -> None:
        """The moves from now on take the pool's shape.

        Odd families guide the even ones and the reverse, since a chain lingers less than it should at
        points that its own guide was fitted to.
        """
        cloud = pool.resampled(min(len(pool), 2 * GUIDE_SIZE), self._rng, weights)
        halves = [cloud.points[cloud.families % 2 != parity] for parity in (0, 1)]
        enough = 4 * cloud.points.shape[1] + 4
        self._guides = [Guide.fit(half if len(half) > enough else cloud.points) for half in halves]
        self._shape = Gaussian.fit(cloud.points)
        self._ordered = np.sort(cloud.values)

    def trail(self, chains: Chains, length: int) -> Chains:
        """`length` further states of every chain, with more steps between them where values change slowly."""
        states = []
        for _ in range(length):
            travelled = 0.0
            for _ in range(MOST_STEPS_PER_STATE):
                before, chains = chains, self.step(chains)
                travelled += 6 * float(self._rank_jumps(before, chains).mean())  # 1 for independent draws
                if travelled > 0.22:
                    break
            states.append(chains)
        return Chains.joined(states)

    def forget(self, chains: Chains, most_steps: int, *, only_kin: bool = False) -> tuple[Chains, bool]:
        """Step until the chains are uncorrelated with where they began, and say if that was reached.

        With `only_kin` the starts are not used again, so it is enough that no chain resembles its relatives.
        """
        shape = self._shape

        def traits(points: Floats) -> Floats:
            # Along the inputs, hops between distant pieces would hide a memory of the place within each.
            both = np.hstack([points, shape.whiten(points)])
            return both - both.mean(axis=0)

        start = traits(chains.points)
        moved = np.zeros(len(chains), dtype=bool)
        for step in range(most_steps):
            if step and step % STEPS_PER_GUIDE == 0:
                self.shape_to(chains)  # A guide that was fitted to clumps of relatives keeps them clumped.
            before, chains = chains, self.step(chains)
            moved |= (chains.points != before.points).any(axis=1)
            now = traits(chains.points)
            memory = (start * now).sum(axis=0) / ((now * now).sum(axis=0) + 1e-300)
            if moved.mean() > 0.95 and (
                memory.max() < 0.05 + 1.5 / np.sqrt(len(chains))
                or (only_kin and step % 3 == 0 and chains.unrelated)
            ):
                return chains, True
        return chains, False

    def step(self, chains: Chains) -> Chains:
        density = self._density
        kinds = self._rng.choice(len(MOVES), size=len(chains), p=self._shares())
        proposed, log_ratio = self._propose(chains, kinds)
        needed = density.log_density(chains.values) - log_ratio - self._rng.standard_exponential(len(chains))
        tried = (needed < density.ceiling) & ((proposed > 0) & (proposed < 1)).all(axis=1)
        values = chains.values.copy()
        if tried.any():
            values[tried] = density.evaluate(proposed[tried], needed[tried])
        taken = tried & (density.log_density(values) > needed)
        points = np.where(taken[:, None], proposed, chains.points)
        moved = Chains(points, np.where(taken, values, chains.values), chains.families)
        self._learn(kinds, taken, chains, moved)
        return moved

    def _propose(self, chains: Chains, kinds: Indices) -> Proposal:
        proposed, log_ratio = np.empty_like(chains.points), np.empty(len(chains))
        groups = 2 * kinds + chains.families % 2
        for group in np.unique(groups):
            kind, parity = divmod(group, 2)
            rows = np.flatnonzero(groups == group)
            proposed[rows], log_ratio[rows] = MOVES[kind](
                self._guides[parity], chains.points[rows], self._steps[kind], self._rng
            )
        return proposed, log_ratio

    def _shares(self) -> Floats:
        """Favour the moves that go furthest, in space and in value, and keep trying all."""
        merit = (self._worth / self._worth.max(axis=1, keepdims=True)) ** 3
        shares = (merit / merit.sum(axis=1, keepdims=True)).mean(axis=0) + 0.025
        return shares / shares.sum()

    def _rank_jumps(self, before: Chains, after: Chains) -> Floats:
        ranks = np.searchsorted(self._ordered, [before.values, after.values]) / len(self._ordered)
        return (ranks[1] - ranks[0]) ** 2

    def _learn(self, kinds: Indices, taken: Mask, before: Chains, after: Chains) -> None:
        counts = np.bincount(kinds, minlength=len(MOVES))
        distance = ((self._shape.whiten(after.points) - self._shape.whiten(before.points)) ** 2).mean(axis=1)
        accepted, *worth = (
            np.bincount(kinds, weights, len(MOVES)) / np.maximum(counts, 1)
            for weights in (taken, np.minimum(distance, 4), self._rank_jumps(before, after))
        )
        trust = counts / (counts + 10)
        self._steps = np.clip(self._steps * np.clip(accepted / ACCEPTANCE, 0.3, 2) ** trust, 1e-14, 1)
        self._worth += 0.5 * trust * (np.array(worth) + 1e-30 - self._worth)
