"""One immutable result, with the waves before it."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from nroy import devices
from nroy.arrays import Floats, Indices, Mask
from nroy.errors import InputError, suggestion
from nroy.fit.output import OutputFit
from nroy.fit.record import Batch, Record
from nroy.implausibility import Round, Screen
from nroy.inference import region
from nroy.settings.target import Rules, Target
from nroy.space import Space
from nroy.wave import calibration, designing, forecast, matching, queries, sensitivity, withholding
from nroy.wave.best_fit import BestFits
from nroy.wave.likelihood import Likelihood
from nroy.wave.planning import checked_targets, plan_wave
from nroy.wave.stages import Stage, latest_fits, rounds, stages_of
from nroy.wave.tolerance import Tolerances, usual_multiples
from nroy.wave.validation import Validation, validate
lazy from nroy.report import summary_html
lazy from nroy.store.reading import read
lazy from nroy.store.writing import write


@dataclass(frozen=True, eq=False, repr=False)
class Wave:
    """Made by `nroy.match`, `Wave.refocus` or `nroy.load`."""

    record: Record
    previous: Wave | None
    space: Space
    _screens: dict[devices.Device, Screen] = field(default_factory=dict, init=False)
    _likelihoods: dict[devices.Device, Likelihood] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        runs = self.record.summary["runs"]["used"]
        return f"<Wave {self.number}: {self.status}, {100 * self.nroy_fraction:.3g}% NROY after {runs} runs>"

    def _repr_html_(self) -> str:
        return summary_html(self)

    @cached_property
    def history(self) -> tuple[Wave, ...]:
        """The waves so far, oldest first."""
        waves = [self]
        while earlier := waves[-1].previous:
            waves.append(earlier)
        return tuple(reversed(waves))

    @property
    def number(self) -> int:
        return len(self.history)

    @property
    def batch(self) -> Batch:
        """This wave's own design and runs."""
        return self.record.plan.batch

    @property
    def targets(self) -> dict[str, Target]:
        return dict(self.record.plan.targets)

    @property
    def rules(self) -> Rules:
        return self.record.plan.rules

    @property
    def fits(self) -> dict[str, OutputFit]:
        """Each output's latest fit."""
        return latest_fits(self.stages)

    @cached_property
    def survey(self) -> region.Survey:
        if self.space == self.record.plan.space:
            return self.record.survey
        return matching.measure(self.region(), self.rng("survey"))

    @property
    def status(self) -> str:
        """ "ok", "empty" or "terminal"."""
        if len(self.survey.points):
            return "ok"
        return "terminal" if self.record.summary["status"] == "terminal" else "empty"

    @property
    def nroy_fraction(self) -> float:
        return self.survey.fraction

    @property
    def nroy_fraction_se(self) -> float:
        return self.survey.standard_error

    @property
    def warnings(self) -> list[str]:
        return list(self.record.summary["warnings"])

    def summary(self) -> dict[str, Any]:
        """What `nroy match --json` prints."""
        current = {key: getattr(self, key) for key in ("status", "nroy_fraction", "nroy_fraction_se")}
        return deepcopy({**self.record.summary, **current})

    def refocus(
        self,
        design: Any,
        runs: Any,
        targets: Mapping[str, Target] | None = None,
        *,
        space: Space | None = None,
        outputs: Iterable[str] | None = None,
        cutoff: float | None = None,
        allowed_failures: int | None = None,
        device: str = "cpu",
    ) -> Wave:
        """The next wave, from its new runs. Whatever else is given holds from here on."""
        changes = {"cutoff": cutoff, "allowed_failures": allowed_failures}
        rules = self.rules.replace(**{key: value for key, value in changes.items() if value is not None})
        on, plans = devices.find(device), [record.plan for record in self._records]
        plan = plan_wave(plans, space or self.space, design, runs, targets, outputs, rules)
        return Wave(matching.match_wave(self._records, plan, on), self, plan.space)

    def revise(self, targets: Mapping[str, Target], *, device: str = "cpu") -> Wave:
        """Every wave matched again, with these outputs' targets replaced."""
        for name in (targets := checked_targets(targets)):
            if name not in self.targets:
                raise InputError(f"No wave has runs of {name!r}. {suggestion(name, self.targets)}")
        records: list[Record] = []
        for old in self._records:
            plan = replace(
                old.plan, targets={key: targets.get(key, one) for key, one in old.plan.targets.items()}
            )
            records.append(matching.match_wave(records, plan, devices.find(device)))
        return _chained(records, None)

    def within(self, space: Space) -> Wave:
        """The same fits seen from another space. Nothing is ruled out beyond the ranges they were made in."""
        return self if space == self.space else Wave(self.record, self.previous, space)

    def design(
        self,
        n: int,
        seed: int | None = None,
        *,
        method: str = "auto",
        candidates: Any = None,
        pending: Any = None,
    ) -> pd.DataFrame:
        """The next runs to make, with fresh ids. `pending` runs are taken as made.

        They are all in NROY, but for the recommended values that lead a design by method "posterior".
        """
        return designing.design(self, n, self.rng("design", seed), method, candidates, pending)

    def get_best_runs(self, count: int = 10) -> pd.DataFrame:
        """The runs that fit best, by id: their parameters, `misfit`, `misfit_<output>` and `wave`."""
        region.check_count(count, "runs", region.MOST_POINTS)
        return self._best_fits.tabulate_runs(count)

    def get_recommended_values(self) -> pd.DataFrame:
        """One row: the parameter values that are predicted to fit best, and their predicted misfits."""
        return self._best_fits.recommendation.copy()

    def contains(self, points: Any, *, device: str = "cpu") -> Mask:
        """Which points are not ruled out."""
        return queries.contains(self.region(device), points)

    def screen(self, points: Any, *, device: str = "cpu") -> pd.DataFrame:
        """The points, with `nroy`, `ruled_out_by` and each test's implausibility."""
        return queries.screen_points(self.region(device), self.rounds, points)

    def sample(self, count: int, seed: int | None = None, *, device: str = "cpu") -> pd.DataFrame:
        """Points uniform over NROY; none if it is empty."""
        region.check_count(count, "points", region.MOST_POINTS)
        screen, rng = self.region(device), self.rng("sample", seed)
        return self.space.from_unit(
            region.sample(screen, count, rng, self.survey.best) if self.status == "ok" else self.survey.points
        )

    def measure(self, points: int, seed: int | None = None, *, device: str = "cpu") -> tuple[float, float]:
        """The NROY share and its standard error, by screening this many random points in flat memory."""
        region.check_count(points, "points", matching.MOST_MEASURED)
        return matching.measure_by_counting(self.region(device), points, self.rng("measure", seed))

    def predict(self, points: Any, draws: int = 0, seed: int | None = None) -> xr.Dataset:
        """Each output's mean and sd at the points, and `draws` coherent random fields."""
        return queries.predict(self.space, self.fits, points, draws, self.rng("predict", seed))

    def validate(self, seed: int | None = None, *, withhold: Any = None) -> Validation:
        """How well each emulator predicts unseen runs, and whether held-out runs survive their own test.

        `withhold` also scores forecasts: of a fraction of the observed cells, or of those that a table picks.
        """
        rng, scores = self.rng("validate", seed), {}
        if withhold is not None:
            cells = withholding.choose_cells(self, withhold, rng)
            scores = withholding.score_forecasts(self, self._rematch_without(cells), cells, rng)
        return validate(self.stages, scores, rng)

    def _rematch_without(self, withheld_cells: Mapping[str, Indices]) -> Wave:
        """This wave again, unnested, as earlier waves have seen those cells."""
        plan = replace(
            self.record.plan,
            outputs=tuple(dict.fromkeys([*self.record.plan.outputs, *withheld_cells])),
            rules=self.rules.replace(nested=False),
            withheld_cells=withheld_cells,
        )
        return Wave(matching.match_wave(self._records[:-1], plan, devices.CPU), self.previous, self.space)

    calibrate = calibration.calibrate
    forecast = forecast.forecast
    narrowing = sensitivity.narrowing
    sensitivity = sensitivity.sensitivity

    def tolerance_curve(self, multiples: Iterable[float] | None = None) -> pd.DataFrame:
        """The NROY share with the discrepancies' sds multiplied or, where none is stated, the errors'."""
        return self.tolerances.curve(usual_multiples(self.summary()) if multiples is None else multiples)

    @cached_property
    def tolerances(self) -> Tolerances:
        return Tolerances.stratified(self.stages, self.region(), self.survey, self.rng("tolerance"))

    def save(self, path: str | PathLike[str], *, alone: bool = False, provenance: Any = None) -> None:
        """Write one netCDF file. With `alone`, the earlier waves must lie beside it as wave-N.nc."""
        write(Path(path), self._records, alone, provenance)

    @property
    def rounds(self) -> list[Round]:
        return rounds(self.stages)

    @property
    def stages(self) -> list[Stage]:
        return stages_of(self._records)

    def region(self, device: str = "cpu") -> Screen:
        """NROY as a function on the unit cube."""
        if (on := devices.find(device)) not in self._screens:
            self._screens[on] = Screen(self.space, self.rounds, on)
        return self._screens[on]

    def get_likelihood(self, device: str = "cpu") -> Likelihood:
        if (on := devices.find(device)) not in self._likelihoods:
            self._likelihoods[on] = Likelihood(self.space, list(self.fits.values()), on)
        return self._likelihoods[on]

    def log_likelihood(self, unit: Floats) -> Floats:
        return self.get_likelihood()(unit)[0]

    def list_designs(self) -> list[pd.DataFrame]:
        """Each wave's design in this wave's space, oldest first."""
        return [self.space.complete(past.batch.design, past.record.plan.space) for past in self.history]

    def features(self, fit: OutputFit, unit: Floats) -> Floats:
        return fit.features(self.space, unit)

    def rng(self, purpose: str, seed: int | None = None) -> Any:
        return matching.seeded(self.record.plan, self.number, purpose, seed)

    @cached_property
    def _best_fits(self) -> BestFits:
        return BestFits(self)

    @property
    def _records(self) -> list[Record]:
        return [wave.record for wave in self.history]


def match(
    space: Space,
    design: Any,
    runs: Any,
    targets: Mapping[str, Target],
    *,
    outputs: Iterable[str] | None = None,
    device: str = "cpu",
    **rules: Any,
) -> Wave:
    """The first wave. The rules are `seed`, `nested`, `allowed_failures` and `cutoff`, as in study.toml."""
    on, given = (
        devices.find(device),
        Rules(**{key: value for key, value in rules.items() if value is not None}),
    )
    plan = plan_wave([], space, design, runs, checked_targets(targets), outputs, given)
    return Wave(matching.match_wave([], plan, on), None, space)


def load(path: str | PathLike[str], previous: Wave | None = None) -> Wave:
    """A saved wave. If it was saved alone, `previous` spares reading the earlier ones again."""
    known = previous._records if previous else []
    records = read(Path(path), known)
    reused = previous if known and records[: len(known)] == known else None
    return _chained(records[len(known) if reused else 0 :], reused)


def _chained(records: list[Record], wave: Wave | None) -> Wave:
    for record in records:
        wave = Wave(record, wave, record.plan.space)
    assert wave is not None
    return wave
