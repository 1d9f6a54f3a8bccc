"""What reality should be like where it was not observed."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from nroy import progress
from nroy.arrays import Floats
from nroy.errors import InputError, suggestion
from nroy.fit.output import OutputFit
from nroy.fit.reality import Reality
from nroy.inference.region import MOST_POINTS, check_count, sample
from nroy.labels.results import results
from nroy.wave.calibration import CHAINS, DRAWS, posterior_draws, require_nroy
from nroy.wave.outputs import chosen_fits, unitless
lazy from nroy.wave import Wave

QUANTILES = (0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975)
USUAL_DRAWS, FEWEST_DRAWS = 4000, 200
USUAL_VALUES, MOST_VALUES = 10_000_000, 500_000_000
_BATCH_VALUES = 10_000_000


def forecast(
    wave: Wave,
    *,
    over: str = "posterior",
    outputs: Iterable[str] | None = None,
    quantiles: Any = QUANTILES,
    exceed: Mapping[str, Any] | None = None,
    draws: int | None = None,
    keep_draws: bool = False,
    seed: int | None = None,
    device: str = "cpu",
) -> xr.Dataset:
    """Each output's mean, sd and quantiles, and its chances of exceeding the thresholds in `exceed`.

    By default the outputs are those with unobserved cells or thresholds, or all if there are none such.
    """
    if over not in ("posterior", "nroy"):
        raise InputError(f"Cannot forecast over {over!r}. {suggestion(str(over), ['posterior', 'nroy'])}")
    levels = _numbers(quantiles, "quantiles")
    if ((levels < 0) | (levels > 1)).any():
        raise InputError(f"quantiles must be from 0 to 1, not {quantiles!r}.")
    thresholds = _thresholds(wave, exceed)
    fits = chosen_fits(wave, outputs)
    if outputs is None:
        fits = {name: fit for name, fit in fits.items() if _has_unobserved(fit)} or fits
    fits |= chosen_fits(wave, thresholds) if thresholds else {}
    count = count_draws(draws, max(len(fit.ensemble.cells) for fit in fits.values()))
    rng = wave.rng("forecast", seed)
    unit, attrs = draw_parameters(wave, over, count, rng, device)
    by_output = {}
    for name, fit in fits.items():
        fields = draw_realities(fit, wave.features(fit, unit), rng)
        by_output[name] = _statistics(fit, fields, levels, thresholds.get(name), keep_draws)
    described = {"wave": wave.number, "over": over, "draws": len(unit), "outputs": json.dumps(list(fits))}
    return results(by_output).assign_attrs(described | attrs)


def _has_unobserved(fit: OutputFit) -> bool:
    return fit.comparison is None or len(fit.comparison.columns) < len(fit.ensemble.cells)


def _numbers(given: Any, what: str) -> Floats:
    values = np.atleast_1d(np.asarray(given, dtype=object))
    if not values.size or not all(
        isinstance(value, int | float | np.number) and np.isfinite(value) for value in values
    ):
        raise InputError(f"{what} must be a number or a list of numbers, not {given!r:.60}.")
    return np.unique(values.astype(float))


def _thresholds(wave: Wave, exceed: Mapping[str, Any] | None) -> dict[str, Floats]:
    if exceed is not None and not isinstance(exceed, Mapping):
        example = {next(iter(wave.fits)): [1.5, 2]}
        raise InputError(f"exceed must give thresholds by output, like {example}, not {exceed!r:.60}.")
    return {name: _numbers(given, f"the thresholds of {name}") for name, given in (exceed or {}).items()}


def count_draws(draws: int | None, cells: int) -> int:
    """Quantiles need every draw of an output in memory at once."""
    if draws is None:
        return int(np.clip(USUAL_VALUES // cells, FEWEST_DRAWS, USUAL_DRAWS))
    most = int(np.clip(MOST_VALUES // cells, FEWEST_DRAWS, MOST_POINTS))
    check_count(draws, f"draws of {cells:,} cells", most, least=2)
    return draws


def draw_parameters(
    wave: Wave, over: str, count: int, rng: np.random.Generator, device: str
) -> tuple[Floats, dict[str, Any]]:
    if over == "nroy":
        require_nroy(wave)
        return sample(wave.region(device), count, rng, wave.survey.best), {}
    each = max(DRAWS, -(-count // CHAINS))
    found, verdict = posterior_draws(wave, CHAINS, each, rng, device)
    points = rng.permutation(found.points.reshape(-1, wave.space.dimensions))[:count]
    return points, verdict


def draw_realities(fit: OutputFit, features: Floats, rng: np.random.Generator) -> Floats:
    fields = np.empty((len(features), len(fit.ensemble.cells)))
    step, reality = max(1, _BATCH_VALUES // fields.shape[1]), Reality(fit)
    with progress.task(f"Forecasting {fit.name}", len(fields)) as advance:
        for start in range(0, len(fields), step):
            rows = slice(start, start + step)
            fields[rows] = reality.draw(features[rows], rng)
            advance(len(fields[rows]))
    return fields


def _statistics(
    fit: OutputFit, fields: Floats, levels: Floats, thresholds: Floats | None, keep_draws: bool
) -> dict[str, xr.DataArray]:
    def label(values: Any, **leading: Any) -> xr.DataArray:
        return fit.ensemble.grid.label(values, fit.ensemble.cells, leading)

    statistics = {
        "mean": label(fields.mean(axis=0)),
        "sd": label(fields.std(axis=0, ddof=1)),
        "quantile": label(np.quantile(fields, levels, axis=0), quantile=levels),
    }
    if thresholds is not None:
        chances = [(fields > threshold).mean(axis=0) for threshold in thresholds]
        statistics["exceedance"] = unitless(label(chances, threshold=thresholds))
    if keep_draws:
        statistics["draws"] = label(fields, draw=np.arange(len(fields)))
    return statistics
