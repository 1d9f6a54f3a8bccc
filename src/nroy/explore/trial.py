"""What the explorer works out for a point and for some tolerances. Nothing here knows of the page."""

import tomllib
from collections.abc import Mapping
from threading import Event
from typing import Any, NamedTuple, Self

import numpy as np

from nroy.arrays import Floats
from nroy.emulation.predictor import moments
from nroy.errors import InputError, listing
from nroy.explore.settings import changed_lines
from nroy.plot.projections import Bins
from nroy.plot.scales import Scale
from nroy.study import Study
from nroy.study.folder import SETTINGS_FILE
from nroy.wave import Wave
from nroy.wave.stages import deciding

# Few enough to work them all out beforehand, and closest near 1, where a big field has its cliff.
MULTIPLES = (
    *(0.25, 0.35, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 1),
    *(1.05, 1.1, 1.15, 1.25, 1.4, 1.7, 2, 2.5, 3, 4, 6, 10, 30, 100),
)
_BINS = 14


class Judgement(NamedTuple):
    obstacles: list[str]
    """What rules the point out. Nothing, if it is NROY."""
    worst: dict[str, Floats]
    """Each output's implausibility and threshold, for its worst test."""


class Trials:
    def __init__(self, wave: Wave, settings: Mapping[str, Any]) -> None:
        self.wave, self._settings = wave, settings
        self.outputs = [name for name, fit in wave.fits.items() if fit.tests]
        if not self.outputs:
            raise InputError("No output has an observation, so there is nothing to explore.")
        self.tolerances = wave.tolerances
        # The first other multiple does the slow work on a large field.
        self.tolerances.passes(dict.fromkeys(self.outputs, 1.05))

    @classmethod
    def of(cls, study: Study, wave: int | None = None) -> Self:
        return cls(
            study.wave(wave), tomllib.loads((study.path / SETTINGS_FILE).read_text(encoding="utf-8-sig"))
        )

    def prepare(self, stopping: Event) -> None:
        """Fill the caches, the likeliest multiples first."""
        for multiple in sorted(MULTIPLES, key=lambda one: abs(np.log(one))):
            if not stopping.is_set():
                self.tolerances.passes(dict.fromkeys(self.outputs, multiple))

    def judge(self, unit: Floats, multiples: Mapping[str, float]) -> Judgement:
        space, point = self.wave.space, unit[None]
        judgement = Judgement([] if space.allows(point)[0] else ["the constraints"], {})
        for fits, allowed_failures in deciding(self.wave.stages):
            failed = []
            for fit in (fit for fit in fits if fit.tests and space.unit_in(fit.space, point)[1][0]):
                predicted = moments(fit.predictors, self.wave.features(fit, point))
                ratios = self.tolerances.reweighed(fit, float(multiples.get(fit.name, 1)))(*predicted)[0]
                failed += [test.name for test, ratio in zip(fit.tests, ratios, strict=True) if ratio > 1]
                test = fit.tests[ratios.argmax()]
                judgement.worst.setdefault(
                    fit.name, test.reported(test.threshold * np.array([ratios.max(), 1]))
                )
            if len(failed) > allowed_failures:
                judgement.obstacles.extend(name for name in failed if name not in judgement.obstacles)
        return judgement

    def region(self, multiples: Mapping[str, float], across: Scale, up: Scale) -> tuple[float, Floats]:
        """The NROY share, and its optical depth on an even lattice, NaN where nothing is left."""
        tolerances, passing = self.tolerances, self.tolerances.passes(multiples)
        bins = Bins([up.column, across.column], [np.linspace(0, 1, _BINS + 1)] * 2)
        left, whole = (
            bins.totals(tolerances.points, tolerances.weights * part)[0, 1] for part in (passing, 1)
        )
        return tolerances.share(passing), np.where(left > 0, left, np.nan) / np.maximum(whole, 1e-300)

    def lines(self, multiples: Mapping[str, float]) -> str:
        return changed_lines(self._settings, self.wave.number, multiples)


def in_words(judgement: Judgement, output: str) -> str:
    outcome = f"Ruled out, by {listing(judgement.obstacles, 4)}." if judgement.obstacles else "Not ruled out."
    if output not in judgement.worst:
        return outcome
    implausibility, threshold = judgement.worst[output]
    return f"{outcome} {output} has implausibility {implausibility:,.5g}; its threshold is {threshold:,.5g}."
