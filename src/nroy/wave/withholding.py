"""Scoring forecasts on observed cells that the match was not shown."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from nroy.arrays import Floats, Indices
from nroy.errors import InputError
from nroy.fit.output import OutputFit
from nroy.fit.products import measure
from nroy.labels import transforms
from nroy.labels.select import select
from nroy.settings.selection import Selection
from nroy.wave import forecast
lazy from nroy.wave import Wave

INTERVAL_PROBABILITY = 0.9
_DRAW_COUNT = 1000


def choose_cells(wave: Wave, withhold: Any, rng: np.random.Generator) -> dict[str, Indices]:
    """By output, the cells to withhold: a random fraction, or those that a table like `select` picks."""
    is_fraction = isinstance(withhold, Real) and 0 < float(withhold) < 1
    if not (is_fraction or (isinstance(withhold, Mapping) and withhold)):
        raise InputError(
            'withhold must be a fraction between 0 and 1, or a table like {"time": {"from": "2016"}}, '
            f"not {withhold!r:.60}."
        )
    chosen = {}
    for name, fit in wave.fits.items():
        if fit.comparison is None:
            continue
        observed = fit.ensemble.cells[fit.comparison.columns]
        if is_fraction:
            cells = rng.choice(observed, int(withhold * len(observed)), replace=False)
        else:
            cells = np.intersect1d(observed, _select_cells(fit, withhold))
        if 0 < len(cells) < len(observed):
            chosen[name] = np.sort(cells)
    if not chosen:
        raise InputError(
            f"withhold = {withhold!r:.60} must take some of an output's observed cells, and leave some."
        )
    return chosen


def score_forecasts(
    wave: Wave, reduced: Wave, withheld: Mapping[str, Indices], rng: np.random.Generator
) -> dict[str, dict[str, Any]]:
    """`reduced` is the wave matched without the `withheld` cells."""
    count = min(
        _DRAW_COUNT, *(forecast.count_draws(None, len(wave.fits[name].ensemble.cells)) for name in withheld)
    )
    points, scores = forecast.draw_parameters(reduced, "posterior", count, rng, "cpu")[0], {}
    for name, cells in withheld.items():
        fit, comparison = reduced.fits[name], wave.fits[name].comparison
        assert comparison is not None
        columns = np.searchsorted(fit.ensemble.cells, cells)
        indices = np.searchsorted(comparison.columns, columns)
        realities = transforms.apply(
            forecast.draw_realities(fit, reduced.features(fit, points), rng)[:, columns], fit.target
        )
        errors = np.sqrt(measure(fit.target, comparison.ensemble).error.diagonal[indices])
        draws = transforms.invert(rng.normal(realities, errors), fit.target)
        observed = transforms.invert(comparison.observed[indices], fit.target)
        low, high = np.quantile(draws, 0.5 + np.array([-0.5, 0.5]) * INTERVAL_PROBABILITY, axis=0)
        scores[name] = {
            "cells": len(cells),
            "coverage": float(np.mean((low <= observed) & (observed <= high))),
            "crps": compute_crps(draws, observed),
            "crps_of_runs": compute_crps(fit.ensemble.raw(columns), observed),
        }
    return scores


def compute_crps(draws: Floats, observed: Floats) -> float:
    """The mean over cells of E|X - y| - E|X - X'| / 2, by the unbiased estimator from sorted draws."""
    count = len(draws)
    half_spread = (2 * np.arange(count) - count + 1) @ np.sort(draws, axis=0) / (count * (count - 1))
    return float(np.mean(np.abs(draws - observed).mean(axis=0) - half_spread))


def _select_cells(fit: OutputFit, choices: Mapping[str, Any]) -> Indices:
    """Every cell, if the output has none of these coordinates."""
    grid = fit.ensemble.grid
    numbers = grid.template.copy(data=np.arange(grid.size, dtype=float).reshape(grid.shape))
    chosen = select(numbers, Selection(select=dict(choices)).select, fit.name, strict=False).values
    return chosen[np.isfinite(chosen)].astype(int)
