"""A second opinion before a region is called empty.

Levels follow the volume, so they can lose a narrow well beside a broad, shallow basin. Local searches from
scattered starts follow the slope instead.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nroy.arrays import Floats, Mask
from nroy.inference.levels import Region

STARTS = 100
_STEPS_PER_CHECK = 10


def search(region: Region, hint: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """The lowest point reached from `hint` or from starts all over the cube, and its score."""
    starts = np.vstack([hint, rng.random((STARTS - 1, region.dimensions))])
    steps = np.r_[1e-3, np.full(STARTS - 1, 0.1)][:, None]
    points, scores = descend(lambda unit, limits: region.score(unit, float(limits.max())), starts, steps, rng)
    return points[scores.argmin()], float(scores.min())


def descend(
    score: Callable[[Floats, Floats], Floats],
    starts: Floats,
    first_steps: Floats,
    rng: np.random.Generator,
    may_stop: Callable[[Floats, Floats], Mask] | None = None,
) -> tuple[Floats, Floats]:
    """Where a (1+1) evolution strategy ends from each start, and the scores there.

    `score` takes points, and for each the limit above which its score is of no interest.
    """
    points, steps = starts.copy(), np.broadcast_to(first_steps, starts.shape).copy()
    scores = np.nan_to_num(score(points, np.full(len(points), np.inf)), nan=np.inf, posinf=np.inf)
    going = np.arange(len(points))
    for turn in range(1, 61 + 25 * starts.shape[1]):
        tried = np.clip(rng.normal(points[going], steps[going]), 1e-12, 1 - 1e-12)
        new = score(tried, scores[going])
        better = new <= scores[going]
        points[going[better]], scores[going[better]] = tried[better], new[better]
        growth = np.where(better, 1.5, 1.5**-0.25)  # Steady at one success in five.
        steps[going] = np.minimum(steps[going] * growth[:, None], 0.3)
        if may_stop and turn % _STEPS_PER_CHECK == 0:
            going = going[~may_stop(points, scores)[going]]
            if not going.size:
                break
    return points, scores


@dataclass(frozen=True)
class Window:
    """The part of a region inside a box, stretched to fill the cube."""

    region: Region
    corner: Floats
    sides: Floats

    @classmethod
    def around(cls, region: Region, centre: Floats, reach: float) -> Window:
        corner = np.maximum(centre - reach, 0)
        return cls(region, corner, np.minimum(centre + reach, 1) - corner)

    @property
    def dimensions(self) -> int:
        return self.region.dimensions

    def outward(self, unit: Floats) -> Floats:
        return self.corner + self.sides * unit

    def score(self, unit: Floats, limit: float = np.inf) -> Floats:
        return self.region.score(self.outward(unit), limit)
