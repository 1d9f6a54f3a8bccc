"""Cells in compact groups, from coarse to fine, each with the earlier cells that tell most about it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from nroy.arrays import Floats, Indices
from nroy.parallel import thread_map


class Group(NamedTuple):
    cells: Indices
    given: Indices
    """The earlier cells that these are predicted from, the most telling first."""


def groups(places: Floats, size: int = 64, given: int | None = None) -> list[Group]:
    """Each cell is in one. A level holds as many cells as all those before it, and is cut into groups."""
    given = given or _enough_neighbours(places)
    ends = [len(places)]
    while ends[0] > size + given:
        ends.insert(0, -(-ends[0] // 2))
    if len(ends) == 1:
        return [Group(np.arange(len(places)), np.arange(0))]
    order = _coarse_to_fine(places, ends[-2])
    pieces = [order[: ends[0]]]
    for start, end in pairwise(ends):
        pieces += _cut(places, order[start:end], size)
    order = np.concatenate(pieces)
    ordered, starts = places[order], np.cumsum([0, *map(len, pieces)])
    trees = [KDTree(ordered[:end]) for end in ends]

    def group(number: int) -> Group:
        start, end = starts[number : number + 2]
        level = int(np.searchsorted(ends, end))
        return Group(order[start:end], order[_neighbours(ordered, start, end, trees[: level + 1], given)])

    return [Group(pieces[0], order[:0]), *thread_map(group, range(1, len(pieces)))]


def _enough_neighbours(places: Floats) -> int:
    """A volume needs more than a surface. It shows in how the reach of a cell's nearest ones grows."""
    near, far = KDTree(places).query(places[:: len(places) // 100], [32, 256])[0].T
    return 448 if np.median(far - 2.4 * near) < 0 else 256


def _coarse_to_fine(places: Floats, count: int) -> Indices:
    """An order in which each of the first `count` cells is about as far as can be from those before it."""
    tree, gaps = KDTree(places), np.linalg.norm(places - places[0], axis=1)
    order, rng = [0], np.random.default_rng(0)
    while len(order) < count and (widest := gaps.max()) > 0:
        # Ties are shuffled, so that a level which ends among them is still spread evenly.
        far = rng.permutation(np.flatnonzero(gaps > 0.85 * widest))
        for cell in far[np.argsort(-gaps[far], kind="stable")]:
            if gaps[cell] > 0.85 * widest:
                order.append(cell)
                near = np.array(tree.query_ball_point(places[cell], widest))
                gaps[near] = np.minimum(gaps[near], cdist(places[cell, None], places[near])[0])
    return np.concatenate([order, rng.permutation(np.setdiff1d(np.arange(len(places)), order))])


def _cut(places: Floats, cells: Indices, size: int) -> Iterator[Indices]:
    """Across the longest side, until the pieces are small enough."""
    ranked = cells[np.argsort(places[cells, np.ptp(places[cells], axis=0).argmax()], kind="stable")]
    if (pieces := -(-len(cells) // size)) == 1:
        yield ranked
    else:
        for part in np.split(ranked, [len(cells) * (pieces // 2) // pieces]):
            yield from _cut(places, part, size)


def _neighbours(ordered: Floats, start: int, end: int, trees: list[KDTree], count: int) -> Indices:
    """Coarse cells count as nearer than they are: without a few far ones, smooth biases are misjudged."""
    own = ordered[start:end]
    anchors = own[np.linspace(0, len(own) - 1, 4, dtype=int)]
    searches = [(trees[-1], own, count // 16), (trees[-1], anchors, count)]
    searches += [(tree, anchors, count // 4) for tree in trees[-2::-2]]
    near = np.unique(np.concatenate([tree.query(points, k)[1].ravel() for tree, points, k in searches]))
    near = near[near < start]
    fineness = np.minimum(near, trees[-2].n) + 10.0
    return near[np.argsort(cdist(own, ordered[near]).min(axis=0) * fineness**0.25)[:count]]
