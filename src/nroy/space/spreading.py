"""Choosing points that lie far from each other."""

import numpy as np
from scipy.spatial import KDTree

from nroy.arrays import Floats, Indices


def spread_out(candidates: Floats, count: int, taken: Floats) -> Indices:
    """Up to `count` candidates, each the furthest from those taken and chosen. None is a repeat."""
    gaps = KDTree(taken).query(candidates)[0] if len(taken) else np.full(len(candidates), np.inf)
    chosen: list[int] = []
    while len(chosen) < count and gaps.max(initial=0) > 0:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(candidates - candidates[chosen[-1]], axis=1))
    return np.array(chosen, dtype=int)
