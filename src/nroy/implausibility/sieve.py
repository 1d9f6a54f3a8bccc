"""A first pass that rejects most points for less than the price of one emulator."""

from collections.abc import Sequence

import numpy as np

from nroy.arrays import DeviceArray
from nroy.devices import Device, in_place
from nroy.emulation.predictor import Predictor
from nroy.implausibility.judge import Judge, Term
from nroy.implausibility.points import Points
from nroy.parallel import shared_property

_MOST_TERMS = 16
_FEWEST_POINTS = 1000
_WORTH_TRYING = 1.1
_FEWEST_RUNS = 24
_TIGHT_ENOUGH = 0.85


class Sieve:
    """A regression guesses which term will reject each point, and a lower bound on that term is tried.

    A wrong guess costs time, and never a decision.
    """

    def __init__(self, judges: Sequence[Judge], device: Device) -> None:
        """The judges share a space, and each can rule a point out alone."""
        terms = [(judge, index) for judge in judges for index in range(len(judge.predictors))]
        self._terms = sorted(terms, key=lambda term: -term[0].powers[term[1]])[:_MOST_TERMS]
        self._device = device
        if terms:
            self._guesser = device.xp.stack([judge.guesser[index, :] for judge, index in self._terms])

    def survivors(self, points: Points, limit: float) -> DeviceArray:
        """The rows that may be within the limit."""
        xp = self._device.xp
        if not self._terms or limit == np.inf or points.rows.shape[0] < _FEWEST_POINTS:
            return points.rows
        may_pass = xp.ones(points.rows.shape, dtype=xp.bool)
        guesses = in_place(xp.abs, self._guesser @ points.lifted(single=True).T)
        worst = xp.maximum(xp.max(guesses, axis=0), _WORTH_TRYING)
        for place, ((judge, _), bound) in enumerate(zip(self._terms, self._bounds, strict=True)):
            suspects = (guesses[place, :] == worst) & may_pass
            if (rows := xp.nonzero(suspects)[0]).shape[0]:
                term = bound(points, rows)[:, 0]
                may_pass[suspects] = (judge.test.constant + term) / judge.test.threshold <= limit
        return xp.nonzero(may_pass)[0]

    @shared_property
    def _bounds(self) -> list[Term]:
        return [
            judge.bracket(index, _cheapest_bound(judge, index, self._device)) for judge, index in self._terms
        ]


def _cheapest_bound(judge: Judge, index: int, device: Device) -> Predictor:
    """The predictor whose variance takes the fewest runs, yet gives most of the term at the pilot points."""
    process, exact, few = judge.test.processes[index], judge.predictors[index], _FEWEST_RUNS
    pilot = Points(device.xp.asarray(judge.pilot), device.xp)
    enough = _TIGHT_ENOUGH * device.xp.sum(judge.term(index, exact, pilot, pilot.rows))
    while 1.5 * few < len(process.inputs):
        bound = Predictor(process, device, bounding_runs=few)
        if device.xp.sum(judge.term(index, bound, pilot, pilot.rows)) >= enough:
            return bound
        few = few * 3 // 2
    return exact
