"""NROY seen along pairs of parameters: the share left behind each pixel, and the lowest implausibility."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from nroy.arrays import Floats, Indices
from nroy.inference.levels import Region

Pair = tuple[int, int]
_TRIALS, _FEWEST_ROUNDS, _MOST_ROUNDS = 12_000, 2, 6


class Bins:
    """A lattice over some axes of the cube. `edges` holds each one's, and may cover only part of it."""

    def __init__(self, columns: Sequence[int], edges: Sequence[Floats]) -> None:
        self.columns, self.edges = list(columns), list(edges)
        self.pairs: list[Pair] = list(combinations(range(len(self.columns)), 2))

    def shape(self, pair: Pair) -> tuple[int, int]:
        return len(self.edges[pair[0]]) - 1, len(self.edges[pair[1]]) - 1

    def pixels(self, points: Floats) -> dict[Pair, Indices]:
        """Each point's flat pixel in each pair's picture, or -1."""
        along = []
        for column, edges in zip(self.columns, self.edges, strict=True):
            index = np.searchsorted(edges[1:-1], points[:, column], side="right")
            along.append(
                np.where((points[:, column] >= edges[0]) & (points[:, column] <= edges[-1]), index, -1)
            )
        return {
            (i, j): np.where(
                np.minimum(along[i], along[j]) < 0, -1, along[i] * self.shape((i, j))[1] + along[j]
            )
            for i, j in self.pairs
        }

    def totals(self, points: Floats, weights: Floats | None = None) -> dict[Pair, Any]:
        return {
            pair: np.bincount(pixels + 1, weights, np.prod(self.shape(pair)) + 1)[1:].reshape(
                self.shape(pair)
            )
            for pair, pixels in self.pixels(points).items()
        }

    def covering(self, points: Floats) -> Floats:
        """Few of the points, which still fall in every pixel that any of them does."""
        firsts = [np.unique(pixels, return_index=True)[1] for pixels in self.pixels(points).values()]
        return points[np.unique(np.concatenate(firsts))]

    def area(self, pair: Pair) -> Floats:
        return np.outer(np.diff(self.edges[pair[0]]), np.diff(self.edges[pair[1]]))


def depths(bins: Bins, inside: Floats, fraction: float) -> dict[Pair, Floats]:
    """Optical depths, from points uniform over a region with this volume."""
    return {
        pair: np.minimum(counts * fraction / max(len(inside), 1) / bins.area(pair), 1)
        for pair, counts in bins.totals(inside).items()
    }


def depths_by_trial(bins: Bins, region: Region, cube: Floats) -> dict[Pair, Floats]:
    """Optical depths, from points uniform over the cube. Where much is left, these are less noisy."""
    tried, passed = bins.totals(cube), bins.totals(cube[region.score(cube, 1.0) <= 1])
    return {pair: passed[pair] / np.maximum(tried[pair], 1) for pair in bins.pairs}


class Minima:
    """The lowest score found behind each pixel, and the point that has it."""

    def __init__(self, bins: Bins, region: Region) -> None:
        self.bins, self._region = bins, region
        self.scores = {pair: np.full(bins.shape(pair), np.inf) for pair in bins.pairs}
        self._points = {pair: np.full((*bins.shape(pair), region.dimensions), np.nan) for pair in bins.pairs}

    def search(self, starts: Floats, rng: np.random.Generator) -> dict[Pair, Floats]:
        """Random points miss a narrow valley, so pixels try their neighbours' best points instead.

        This is the MAP-Elites search of Mouret and Clune (2015), with every trial shared among the pictures.
        """
        best = starts[self.offer(starts).argmin()]
        pairs, pixels = self.bins.pairs, sum(held.size for held in self.scores.values())
        self.offer(
            np.vstack([self._spread(pair, np.tile(best, (self.scores[pair].size, 1))) for pair in pairs])
        )
        for reach in np.geomspace(0.2, 0.04, np.clip(_TRIALS // pixels, _FEWEST_ROUNDS, _MOST_ROUNDS)):
            self.offer(np.vstack([self._spread(pair, self._offspring(pair, reach, rng)) for pair in pairs]))
        return self.scores

    def offer(self, points: Floats) -> Floats:
        scores = self._region.score(points)
        order = np.argsort(scores, kind="stable")
        for pair, pixels in self.bins.pixels(points[order]).items():
            found, first = np.unique(pixels, return_index=True)
            held, rows = self.scores[pair].reshape(-1), order[first]
            better = (found >= 0) & (scores[rows] < held[found])
            held[found[better]] = scores[rows[better]]
            self._points[pair].reshape(len(held), -1)[found[better]] = points[rows[better]]
        return scores

    def _offspring(self, pair: Pair, reach: float, rng: np.random.Generator) -> Floats:
        """For each pixel, the better of two nearby pixels' points, nudged along an axis or two."""
        scores, shape = self.scores[pair], self.bins.shape(pair)
        here, last = np.indices(shape).reshape(2, -1), np.array(shape)[:, None] - 1
        one, other = (np.clip(here + rng.integers(-1, 2, here.shape), 0, last) for _ in range(2))
        parents = self._points[pair][tuple(np.where(scores[tuple(one)] < scores[tuple(other)], one, other))]
        parents = np.where(np.isnan(parents), rng.random(parents.shape), parents)
        nudged = rng.random(parents.shape) < 1.5 / max(parents.shape[1], 3)
        return np.clip(parents + nudged * rng.normal(0, reach, parents.shape), 0, 1)

    def _spread(self, pair: Pair, points: Floats) -> Floats:
        """Each point moved just far enough to lie in its own pixel."""
        for axis, index in zip(pair, np.indices(self.bins.shape(pair)).reshape(2, -1), strict=True):
            edges, column = self.bins.edges[axis], self.bins.columns[axis]
            margin = 0.01 * np.diff(edges)[index]
            points[:, column] = np.clip(points[:, column], edges[index] + margin, edges[index + 1] - margin)
        return points
