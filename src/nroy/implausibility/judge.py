"""One test on a device, which gives up on a point as soon as its partial sum is too large."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from nroy.arrays import DeviceArray
from nroy.devices import Device, in_place
from nroy.emulation.explored import Unexplored
from nroy.emulation.kernels import lift
from nroy.emulation.predictor import Predictor, moments
from nroy.implausibility.bracket import Bracket
from nroy.implausibility.points import Points
from nroy.implausibility.rows import kept, taken, with_dropped
from nroy.implausibility.tests import Test
from nroy.parallel import shared_property
from nroy.space import Space

Term = Callable[[Points, DeviceArray], DeviceArray]
"""For some rows of a block: a column of a term's values, or two of its lower and upper bounds."""

_PILOT = 256
_LARGEST_GUESS = 1e30
_FEWEST_TO_SORT = 4000
_POINTS_FOR_A_BRACKET = 500


class Judge:
    """A few pilot points show which terms reject most, and those go first."""

    def __init__(self, space: Space, test: Test, device: Device) -> None:
        self.space, self.test, self._device, self._xp = space, test, device, device.xp
        self.predictors = [Predictor(process, device) for process in test.processes]
        self.pilot = space.features(np.random.default_rng(0).random((_PILOT, space.dimensions)))
        means, variances = moments(self.predictors, self.pilot, device)
        runs = test.processes[0].inputs if test.processes else self.pilot
        self.is_partial = bool(Unexplored(runs).distances(lift(self.pilot)).any())
        """Whether part of its space is unexplored. Nothing is ruled out there."""
        self._unexplored = Unexplored(runs, device.xp)
        self.pass_rate = float(np.mean(test.quadratic_form(means, variances) <= test.threshold))
        # Beyond 1 either way, a term rejects the point by itself.
        self._pilot_misfits = test.misfits(means, variances) / np.sqrt(test.room)
        self.powers = np.minimum(self._pilot_misfits**2, 1).mean(axis=0)
        self._order: list[int] = np.argsort(-self.powers, kind="stable").tolist()

    @cached_property
    def guesser(self) -> DeviceArray:
        """A row for each term, which takes a lifted point to a guess at that misfit."""
        guesser = np.linalg.lstsq(lift(self.pilot), self._pilot_misfits)[0].T
        return self._xp.asarray(guesser.clip(-_LARGEST_GUESS, _LARGEST_GUESS).astype(np.float32))

    def covers(self, lifted: DeviceArray) -> DeviceArray:
        return self._unexplored.distances(lifted) == 0

    def ratios(self, points: Points, rows: DeviceArray, limit: float, roughly: bool) -> DeviceArray:
        """At ascending rows: implausibility over the threshold, or inf where that is above the limit.

        `roughly` gives the same infs sooner, and lower bounds for the other points.
        """
        is_worth_it = roughly and 0 < _POINTS_FOR_A_BRACKET * len(self.predictors) <= rows.shape[0]
        ratios = (self._roughly if is_worth_it else self._exactly)(points, rows, limit)
        return self._xp.where(self.covers(points.lifted(rows)), ratios, 0.0) if self.is_partial else ratios

    def bracket(self, index: int, predictor: Predictor) -> Term:
        return Bracket.around(self.test, index, predictor, self.pilot, self._device)

    def term(self, index: int, predictor: Predictor, points: Points, rows: DeviceArray) -> DeviceArray:
        mean, variance = predictor.moments(points.lifted(rows))
        return self.test.term(index, mean - float(self.test.observed[index]), variance)[:, None]

    @shared_property
    def _brackets(self) -> list[Term]:
        return [self.bracket(index, exact) for index, exact in enumerate(self.predictors)]

    def _roughly(self, points: Points, rows: DeviceArray, limit: float) -> DeviceArray:
        left, bounds = self._sums(self._brackets, points, rows, limit, rough=True)
        least = bounds[:, 0]
        if self._xp.any(is_close := bounds[:, 1] > limit):
            least[is_close] = self._exactly(points, left[is_close], limit)
        return with_dropped(self._xp, rows, left, least)

    def _exactly(self, points: Points, rows: DeviceArray, limit: float) -> DeviceArray:
        terms = [partial(self.term, index, predictor) for index, predictor in enumerate(self.predictors)]
        left, ratios = self._sums(terms, points, rows, limit, rough=False)
        return with_dropped(self._xp, rows, left, ratios[:, 0])

    def _sums(
        self, terms: Sequence[Term], points: Points, rows: DeviceArray, limit: float, rough: bool
    ) -> tuple[DeviceArray, DeviceArray]:
        """In ascending order, the rows whose first column is within the limit, and each column's ratios."""
        xp, test, count = self._xp, self.test, rows.shape[0]
        total = xp.full((count, 2 if rough else 1), test.constant, dtype=xp.float64)
        is_worth_sorting = count >= _FEWEST_TO_SORT and len(terms) > 2 and limit < np.inf
        firsts = self._largest_terms(points.lifted(rows, single=rough)) if is_worth_sorting else []
        for turn in range(len(firsts)):
            if not rows.shape[0]:
                break
            rows, total, *firsts = taken(xp, xp.argsort(firsts[turn], stable=True), rows, total, *firsts)
            edges = self._device.to_host(xp.searchsorted(firsts[turn], xp.arange(len(terms) + 1))).tolist()
            groups = zip(terms, (rows[start:stop] for start, stop in pairwise(edges)), strict=True)
            total += xp.concat([term(points, own) for term, own in groups if own.shape[0]])
            rows, total, *firsts = kept(xp, total[:, 0] / test.threshold <= limit, rows, total, *firsts)
        for index in self._order:
            if not rows.shape[0]:
                break
            # A point's two largest terms are in its total already.
            due = (firsts[0] != index) & (firsts[1] != index) if firsts else ...
            total[due] += terms[index](points, rows[due])
            rows, total, *firsts = kept(xp, total[:, 0] / test.threshold <= limit, rows, total, *firsts)
        if firsts:
            rows, total = taken(xp, xp.argsort(rows), rows, total)
        return rows, total / test.threshold

    def _largest_terms(self, lifted: DeviceArray) -> list[DeviceArray]:
        """For each point, the term that is guessed to be its largest, and the next."""
        xp = self._xp
        guesses = in_place(xp.abs, lifted @ self.guesser.T)
        largest = xp.argmax(guesses, axis=1)
        guesses[xp.arange(len(self._order)) == largest[:, None]] = -1.0
        # NumPy sorts short integers in linear time.
        return [xp.astype(terms, xp.int16) for terms in (largest, xp.argmax(guesses, axis=1))]
