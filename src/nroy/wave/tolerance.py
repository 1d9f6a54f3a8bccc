"""NROY under other tolerances, from emulator predictions that are made once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from nroy import progress
from nroy.arrays import Floats, Mask
from nroy.emulation.predictor import moments
from nroy.errors import InputError, listing
from nroy.fit.output import OutputFit
from nroy.fit.reweighing import Ratios, WithDiscrepancyTimes, with_tolerance_times
from nroy.implausibility import Screen
from nroy.inference.region import Survey, survey
from nroy.parallel import serial_blas
from nroy.space import Space
from nroy.wave.stages import Stage, deciding

MULTIPLES = (0.5, 0.7, 0.85, 0.95, 1.0, 1.05, 1.15, 1.4, 2.0, 3.0)
_POINTS = 6000
_STEP = 0.02


def usual_multiples(summary: Mapping[str, Any]) -> Sequence[float]:
    """Where nothing is left, they go on until something is."""
    if not (needed := [obstacle["admitting_multiple"] for obstacle in summary.get("diagnosis", {}).values()]):
        return MULTIPLES
    return [float(f"{one:.3g}") for one in np.geomspace(1, min(4 * max(needed), 1e5), 10)]


@dataclass(frozen=True)
class _Loosened:
    screen: Screen
    level: float

    @property
    def dimensions(self) -> int:
        return self.screen.dimensions

    def score(self, unit: Floats, limit: float = np.inf) -> Floats:
        return self.screen.score(unit, limit * self.level) / self.level


class Tolerances:
    """A weighted sample of the unit cube, with the emulators' predictions there."""

    def __init__(self, stages: Sequence[Stage], space: Space, points: Floats, weights: Floats) -> None:
        self.points, self.weights, self._space = points, weights, space
        self._groups = [([fit for fit in fits if fit.tests], allowed) for fits, allowed in deciding(stages)]
        self._moments = cache(lambda fit: moments(fit.predictors, fit.features(space, points)))
        self._with_discrepancy = cache(WithDiscrepancyTimes)
        self.reweighed = cache(self._reweighed)
        self._failures = cache(self._count_failures)

    @classmethod
    def stratified(
        cls, stages: Sequence[Stage], screen: Screen, found: Survey, rng: np.random.Generator
    ) -> Self:
        """With shells of ever lower implausibility, so that a tiny NROY can grow by a little."""
        space, cube = screen.space, rng.random((_POINTS, screen.dimensions))
        outer: Floats = cube[space.allows(cube)]
        strata, volume, allowed = [], 1.0, max(len(outer), 1) / _POINTS
        while 0 < found.fraction < _STEP**2 * volume * 4 and len(outer):
            scores = screen.score(outer)
            level = float(np.quantile(scores, _STEP))
            if level <= 1 or not (inner := survey(_Loosened(screen, level), rng)).fraction:
                break
            strata.append((outer[scores > level], volume - inner.fraction / allowed))
            outer, volume = inner.points[: _POINTS // 3], inner.fraction / allowed
        strata += [(outer[screen.score(outer, 1.0) > 1], volume - found.fraction)]
        strata += [(found.points[: _POINTS // 3], found.fraction)]
        weights = [np.full(len(points), max(share, 0) / max(len(points), 1)) for points, share in strata]
        return cls(stages, space, np.vstack([points for points, _ in strata]), np.concatenate(weights))

    @property
    def outputs(self) -> list[str]:
        """Those that a single multiple applies to: the ones with a discrepancy, or else all."""
        fits = self._groups[0][0]
        return [fit.name for fit in fits if fit.target.discrepancy] or [fit.name for fit in fits]

    def passes(self, multiples: Mapping[str, float]) -> Mask:
        """Which points are NROY with each output's discrepancy sd multiplied, or else its error's."""
        return self._passes(lambda fit: self._failures(fit, float(multiples.get(fit.name, 1))))

    def share(self, passing: Mask) -> float:
        return min(float(self.weights @ passing), 1.0)

    def curve(self, multiples: Iterable[float]) -> pd.DataFrame:
        multiples, shares = list(multiples), []
        if not all(isinstance(multiple, Real) and 0 < multiple < 1e6 for multiple in multiples):
            raise InputError(
                f"The multiples must be numbers above 0 and under a million: {listing(multiples)}."
            )
        with serial_blas(), progress.task("Trying tolerances", len(multiples)) as advance:
            for multiple in multiples:
                shares.append(self.share(self.passes(dict.fromkeys(self.outputs, multiple))))
                advance(1)
        curve = pd.DataFrame({"multiple": multiples, "nroy_fraction": shares})
        stated = any(fit.target.discrepancy for fit in self._groups[0][0])
        curve.attrs["multiplied"] = "discrepancy" if stated else "error"
        return curve

    def share_with_tolerances_times(self, multiple: float) -> float:
        """A quick kin of the curve: the error is multiplied too, in the outputs that have a discrepancy."""
        return self.share(
            self._passes(
                lambda fit: self._failing(
                    fit, with_tolerance_times(fit, multiple ** (fit.name in self.outputs))
                )
            )
        )

    def _passes(self, failures: Callable[[OutputFit], Floats]) -> Mask:
        passing = np.ones(len(self.points), dtype=bool)
        for fits, allowed in self._groups:
            passing &= sum(map(failures, fits)) <= allowed
        return passing

    def _reweighed(self, fit: OutputFit, multiple: float) -> Ratios:
        if fit.target.discrepancy and multiple != 1:
            return self._with_discrepancy(fit)(multiple)
        return with_tolerance_times(fit, multiple)

    def _count_failures(self, fit: OutputFit, multiple: float) -> Floats:
        return self._failing(fit, self.reweighed(fit, multiple))

    def _failing(self, fit: OutputFit, ratios: Ratios) -> Floats:
        covered = self._space.unit_in(fit.space, self.points)[1]
        return covered * np.sum(ratios(*self._moments(fit)) > 1, axis=1, dtype=float)


def cliff_warning(stages: Sequence[Stage], found: Survey) -> str | None:
    """Whether a tenth more or less tolerance would change the answer out of all proportion."""
    space = stages[-1][0].space
    if not any(fit.tests and fit.target.discrepancy for fit in deciding(stages)[0][0]):
        return None
    cube, inside = np.random.default_rng(0).random((1000, space.dimensions)), found.points[:300]
    cube = cube[space.allows(cube)]
    wider = Tolerances(stages, space, cube, np.ones(len(cube)) / max(len(cube), 1))
    narrower = Tolerances(stages, space, inside, np.full(len(inside), found.fraction / max(len(inside), 1)))
    more = max(wider.share_with_tolerances_times(1.1), found.fraction)
    less = narrower.share_with_tolerances_times(0.9)
    if more < 0.01 + min(10 * found.fraction, found.fraction + 0.4) and 20 * less >= found.fraction:
        return None
    return (
        f"The answer sits on a cliff: {100 * found.fraction:.3g}% is left, but with the sds of "
        f"{listing(wider.outputs)} a tenth smaller it would be {100 * less:.2g}%, and a tenth larger "
        f"{100 * more:.3g}%. See the tolerance curve before relying on it."
    )
