"""The hot loop: points are screened in blocks, and dropped as soon as they are known to fail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nroy import progress
from nroy.arrays import DeviceArray, Floats, Mask
from nroy.devices import CPU, Device
from nroy.emulation.kernels import lift
from nroy.emulation.predictor import moments
from nroy.implausibility.judge import Judge
from nroy.implausibility.points import Points
from nroy.implausibility.rows import kept, with_dropped
from nroy.implausibility.sieve import Sieve
from nroy.implausibility.tests import Test
from nroy.parallel import cluster, spread, thread_map
from nroy.space import Space

_CLUSTER_BLOCK = 250_000
_SLACK = 1e-9


@dataclass(frozen=True)
class Round:
    """Tests that are counted together, each with the space that its emulators were fitted in."""

    tests: tuple[tuple[Space, Test], ...]
    allowed_failures: int = 0


class Screen:
    """NROY as a function on the unit cube of a space."""

    def __init__(self, space: Space, rounds: Sequence[Round], device: Device = CPU) -> None:
        self.space, self._device = space, device
        self._rounds = [
            ([Judge(*entry, device) for entry in round_.tests], round_.allowed_failures) for round_ in rounds
        ]
        self._recipe = (space, tuple(rounds))
        decisive = [judge for judges, allowed in self._rounds for judge in judges if not allowed]
        self._sieve = Sieve(
            [judge for judge in decisive if judge.space == space and not judge.is_partial], device
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Screen, self._recipe

    @property
    def dimensions(self) -> int:
        return self.space.dimensions

    @property
    def is_local(self) -> bool:
        """Whether this machine's threads do the work, and not a GPU or a cluster."""
        return self._device.threaded and not cluster()

    def score(self, unit: Floats, limit: float = np.inf, *, roughly: bool = False) -> Floats:
        """The deciding test's implausibility over its threshold: at most 1 in NROY. inf above the limit.

        `roughly` gives the same infs sooner, and lower bounds for the other points.
        """
        one_block = partial(self._host_score, limit=limit, roughly=roughly)
        if not self._device.threaded:
            parts = list(map(one_block, _blocks(unit, self._device.block)))
        elif cluster() and len(unit) > _CLUSTER_BLOCK:
            parts = spread(partial(self.score, limit=limit, roughly=roughly), _blocks(unit, _CLUSTER_BLOCK))
        else:
            # Blocks do not depend on the number of workers, since rounding depends on the blocks.
            size = self._device.block if roughly else min(self._device.block, max(len(unit) // 4, 2000))
            parts = thread_map(one_block, _blocks(unit, size))
        return np.concatenate(parts)

    def device_score(self, unit: DeviceArray, limit: float, roughly: bool) -> DeviceArray:
        """`score` for one block that is on the device already."""
        if not self.space.constraints:
            return self._score_allowed(unit, limit, roughly)
        xp = self._device.xp
        is_allowed = xp.asarray(self.space.allows(self._device.to_host(unit)))
        score = xp.full(is_allowed.shape, xp.inf, dtype=xp.float64)
        score[is_allowed] = self._score_allowed(kept(xp, is_allowed, unit)[0], limit, roughly)
        return score

    def count_passing(self, count: int, rng: np.random.Generator) -> int:
        """How many of `count` random points are in NROY. They are made and judged on the device."""
        jobs = _jobs(int(rng.integers(2**63)), count, 32 * self._device.block)
        each = spread if cluster() and self._device.threaded else map
        passing = 0
        with progress.task("Screening points", len(jobs)) as advance:
            for part in each(self._count_in_blocks, jobs):
                passing += part
                advance(1)
        return passing

    def implausibilities(self, unit: Floats) -> list[Floats]:
        """For each round, points by tests, with no shortcut. NaN where a test's space lacks the point."""
        if len(unit) > _CLUSTER_BLOCK:
            each = spread if cluster() and self._device.threaded else map
            parts = each(self.implausibilities, _blocks(unit, _CLUSTER_BLOCK))
            return [np.concatenate(tables) for tables in zip(*parts, strict=True)]
        return [
            np.column_stack([np.empty((len(unit), 0)), *(self._plain(judge, unit) for judge in judges)])
            for judges, _ in self._rounds
        ]

    def summed(self, unit: Floats, measure: Callable[[Test, Floats, Floats], Floats]) -> Floats:
        """A function of a test, means and variances, added up over the first round's tests."""
        parts = (measure(judge.test, *self._moments(judge, unit)[:2]) for judge in self._rounds[0][0])
        return sum(parts, np.zeros(len(unit)))

    def _score_allowed(self, unit: DeviceArray, limit: float, roughly: bool) -> DeviceArray:
        xp = self._device.xp
        points = Points(self.space.features(unit), xp)
        # Brackets hold only in the cube, and runs that a narrowed range left behind are scored too.
        is_in_cube = bool(unit.shape[0] and xp.min(unit) > -_SLACK and xp.max(unit) < 1 + _SLACK)
        rows = self._sieve.survivors(points, limit) if is_in_cube else points.rows
        roughly = roughly and is_in_cube
        score = xp.zeros(rows.shape, dtype=xp.float64)
        for judges, allowed_failures in self._rounds:
            worst = [xp.zeros_like(score) for _ in range(allowed_failures + 1)]
            for judge in sorted(judges, key=lambda judge: judge.pass_rate):
                if not rows.shape[0]:
                    break
                if judge.space == self.space:
                    ratios = judge.ratios(points, rows, limit, roughly)
                else:
                    ratios = self._ratios_elsewhere(judge, xp.take(unit, rows, axis=0), limit, roughly)
                for place, held in enumerate(worst):
                    worst[place], ratios = xp.maximum(held, ratios), xp.minimum(held, ratios)
                rows, score, *worst = kept(xp, worst[-1] <= limit, rows, score, *worst)
            score = xp.maximum(score, worst[-1])
        return with_dropped(xp, points.rows, rows, score)

    def _host_score(self, unit: Floats, limit: float, roughly: bool) -> Floats:
        return self._device.to_host(self.device_score(self._device.xp.asarray(unit), limit, roughly))

    def _count_passing(self, job: tuple[int, int]) -> int:
        xp, (seed, count) = self._device.xp, job
        unit = xp.asarray(self._device.generator(seed).random((count, self.dimensions)))
        return int(xp.count_nonzero(self.device_score(unit, 1.0, roughly=True) <= 1))

    def _count_in_blocks(self, job: tuple[int, int]) -> int:
        each = thread_map if self._device.threaded else map
        return sum(each(self._count_passing, _jobs(*job, self._device.block)))

    def _ratios_elsewhere(self, judge: Judge, unit: DeviceArray, limit: float, roughly: bool) -> DeviceArray:
        xp = self._device.xp
        there, covered = map(xp.asarray, self.space.unit_in(judge.space, self._device.to_host(unit)))
        points = Points(judge.space.features(there), xp)
        ratios = judge.ratios(points, points.rows, limit, roughly)
        return xp.where(covered, ratios, xp.zeros_like(ratios))

    def _plain(self, judge: Judge, unit: Floats) -> Floats:
        means, variances, covered = self._moments(judge, unit)
        return np.where(covered, judge.test.quadratic_form(means, variances), np.nan)

    def _moments(self, judge: Judge, unit: Floats) -> tuple[Floats, Floats, Mask]:
        there, covered = self.space.unit_in(judge.space, unit)
        features, device = judge.space.features(there), self._device
        if judge.is_partial:
            covered = covered & device.to_host(judge.covers(device.xp.asarray(lift(features))))
        return *moments(judge.predictors, features, device), covered


def _jobs(seed: int, count: int, size: int) -> list[tuple[int, int]]:
    """Seeds, with numbers of points that add up to `count`."""
    sizes = np.diff([*range(0, count, size), count]).tolist()
    return list(
        zip(np.random.default_rng(seed).integers(2**63, size=len(sizes)).tolist(), sizes, strict=True)
    )


def _blocks(unit: Floats, size: int) -> list[Floats]:
    return np.array_split(unit, max(1, -(-len(unit) // size)))
