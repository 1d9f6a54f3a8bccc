"""Bounds on one term of a test, from a rough predictor, which takes half the time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from nroy.arrays import DeviceArray, Floats
from nroy.devices import Device
from nroy.emulation.predictor import Predictor
from nroy.emulation.process import Process
from nroy.emulation.rough import Errors
from nroy.implausibility.points import Points
from nroy.implausibility.tests import Test

# An error is a sum of many small roundings, so its tails are thin.
_SAFETY = 5.0
_PROBES = 128
_WIDEST = 0.03
# Errors above this come from sums so large that single precision could overflow at other points.
_LARGEST_ERROR = 1e20


@dataclass(frozen=True, eq=False)
class Bracket:
    test: Test
    index: int
    device: Device
    predictor: Predictor
    errors: Errors

    @classmethod
    def around(cls, test: Test, index: int, exact: Predictor, pilot: Floats, device: Device) -> Self:
        """Where rough bounds would be too far apart to decide much, both are the exact term.

        If `exact` gives only a bound on the variance, only the lower bound holds.
        """
        xp, process = device.xp, test.processes[index]
        with np.errstate(all="ignore"):
            rough = Predictor(process, device, bounding_runs=exact.bounding_runs, rough=True)
            bracket = cls(test, index, device, rough, rough.usual_errors)
            # Many emulators fail on those errors alone, which saves probing them.
            if bracket._is_narrow(pilot):
                probes = Points(xp.asarray(np.vstack([pilot, _hardest_points(process)])), xp)
                bracket = replace(bracket, errors=_worst_errors(rough, exact, probes, xp))
                if bracket._is_narrow(pilot):
                    return bracket
        return cls(test, index, device, exact, exact.usual_errors)

    def __call__(self, points: Points, rows: DeviceArray | None = None) -> DeviceArray:
        """For each point of the unit cube, the least and the most that the term can be."""
        xp, observed = self.device.xp, float(self.test.observed[self.index])
        lifted = points.lifted(rows, single=self.predictor.takes_single)
        mean, share = self.predictor.mean_and_share(lifted)
        in_share = self.errors.in_share + self.errors.through_trend * xp.sqrt(xp.abs(share))
        differences = xp.maximum(xp.abs(mean - observed) - self._sides * self.errors.in_mean, 0.0)
        variances = self.predictor.variance(share + self._sides * in_share, lifted)
        return self.test.term(self.index, differences, variances).T

    @cached_property
    def _sides(self) -> DeviceArray:
        return self.device.xp.asarray([[_SAFETY], [-_SAFETY]])

    def _is_narrow(self, pilot: Floats) -> bool:
        bounds = self.device.to_host(self(Points(self.device.xp.asarray(pilot), self.device.xp)))
        width = np.diff(np.minimum(bounds / self.test.room, 1)).mean()
        return bool(width < _WIDEST and sum(self.errors) < _LARGEST_ERROR)


def _worst_errors(rough: Predictor, exact: Predictor, probes: Points, xp: Any) -> Errors:
    """The usual ones, or those at the probes if they are larger."""
    rough_mean, rough_share = rough.mean_and_share(probes.lifted(single=rough.takes_single))
    mean, share = exact.mean_and_share(probes.lifted())
    in_mean, in_share = (float(xp.max(xp.abs(error))) for error in (rough_mean - mean, rough_share - share))
    return Errors(*np.maximum(Errors(in_mean, in_share), rough.usual_errors).tolist())


def _hardest_points(process: Process) -> Floats:
    """Errors are largest around the runs that lie closest to others, and towards the corners."""
    rng, crowding = np.random.default_rng(0), np.linalg.norm(process.conditioned.whitener, axis=1)
    runs = rng.choice(process.inputs, 2 * _PROBES, p=crowding / crowding.sum())
    around = rng.normal(runs, np.geomspace(1e-4, 0.3, len(runs))[:, None]).clip(0, 1)
    return np.vstack([around, rng.beta(0.2, 0.2, (_PROBES, runs.shape[1]))])
