"""The kinds of Metropolis proposal on the unit cube. No one kind suits balls, sheets and separate pieces."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from nroy.arrays import Floats
from nroy.inference.mixture import Gaussian, Mixture

Proposal = tuple[Floats, Floats]
"""New points, and the log of the Hastings ratio for a uniform target."""


@dataclass(frozen=True)
class Guide:
    """Proposals shaped like a cloud of points."""

    cloud: Floats
    thinnest: Floats
    """The direction in which the cloud spreads least."""
    in_cube: Mixture
    in_probits: Mixture
    """Where the faces of the cube are at infinity, and an unconstrained input is exactly Gaussian."""

    @classmethod
    def fit(cls, cloud: Floats) -> Guide:
        return cls(cloud, Gaussian.fit(cloud).axes[-1], Mixture.fit(cloud), Mixture.fit(_probits(cloud)))

    def cube_step(self, points: Floats, step: float | None, rng: np.random.Generator) -> Proposal:
        return self.in_cube.propose(points, step, rng)

    def probit_step(self, points: Floats, step: float | None, rng: np.random.Generator) -> Proposal:
        before = _probits(points)
        after, log_ratio = self.in_probits.propose(before, step, rng)
        return ndtr(after), log_ratio + 0.5 * (before * before - after * after).sum(axis=1)

    def cube_draw(self, points: Floats, step: float, rng: np.random.Generator) -> Proposal:
        return self.cube_step(points, None, rng)

    def probit_draw(self, points: Floats, step: float, rng: np.random.Generator) -> Proposal:
        return self.probit_step(points, None, rng)

    def hop(self, points: Floats, step: float, rng: np.random.Generator) -> Proposal:
        """Between separate pieces that are alike, however unlike a Gaussian they are."""
        return self.in_cube.hop(points, rng)

    def difference(self, points: Floats, step: float, rng: np.random.Generator) -> Proposal:
        """Differential evolution. A whole difference hops between modes that the mixtures have missed."""
        one, other = self.cloud[rng.integers(len(self.cloud), size=(2, len(points)))]
        lengths = np.where(rng.random(len(points)) < 0.1, 1, step * rng.lognormal(size=len(points)))
        return points + lengths[:, None] * (one - other), np.zeros(len(points))

    def coordinate(self, points: Floats, step: float, rng: np.random.Generator) -> Proposal:
        """Shift one input, round the cube. This crosses jumps in the target, as between choices."""
        moved, count = points.copy(), len(points)
        cells = np.arange(count), rng.integers(points.shape[1], size=count)
        lengths = np.where(rng.random(count) < 0.3, 1, step)
        moved[cells] = (moved[cells] + lengths * (rng.random(count) - 0.5)) % 1
        return moved, np.zeros(count)

    def trade(self, points: Floats, step: float, rng: np.random.Generator) -> Proposal:
        """Trade pairs of inputs along a flat sheet, as far as the cube allows. `step` is their share."""
        count, inputs = points.shape
        pairs = math.ceil(step * (inputs // 2))
        axes = rng.random(points.shape).argsort(axis=1)[:, : 2 * pairs].reshape(count, pairs, 2)
        cells = np.arange(count)[:, None, None], axes
        ways = self.thinnest[axes[:, :, ::-1]] * [1, -1] + 1e-150
        ends = np.sort([-points[cells] / ways, (1 - points[cells]) / ways], axis=0)
        moved = points.copy()
        moved[cells] += ways * rng.uniform(ends[0].max(axis=2), ends[1].min(axis=2))[:, :, None]
        return moved, np.zeros(count)

    def jitter(self, points: Floats, step: float, rng: np.random.Generator) -> Proposal:
        """The same in all directions, which crosses a thin sheet however it curves."""
        return points + step * rng.standard_normal(points.shape), np.zeros(len(points))


MOVES = (
    Guide.cube_step,
    Guide.probit_step,
    Guide.cube_draw,
    Guide.probit_draw,
    Guide.hop,
    Guide.difference,
    Guide.coordinate,
    Guide.trade,
    Guide.jitter,
)


def _probits(points: Floats) -> Floats:
    return ndtri(np.clip(points, 1e-300, 1 - 1e-16))
