"""Answers about points that the user gives."""

import logging
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from nroy.arrays import Mask
from nroy.devices import CPU
from nroy.errors import InputError, listing
from nroy.fit.output import OutputFit
from nroy.fit.prediction import raw_draws, raw_moments
from nroy.implausibility import Round, Screen
from nroy.inference.region import check_count
from nroy.labels.results import netcdf_name, results
from nroy.parallel import thread_map
from nroy.space import Space
from nroy.space.tables import as_table

logger = logging.getLogger(__name__)

MOST_PREDICTED_VALUES = 1_000_000_000
_BLOCK, _MANY_POINTS = 2_097_152, 100_000


def contains(screen: Screen, points: Any) -> Mask:
    table = as_table(points, screen.space.parameters)
    kept, beyond = np.ones(len(table), dtype=bool), np.zeros(len(table), dtype=bool)

    def decide(start: int) -> list[str]:
        rows = slice(start, start + size)
        unit, outside = screen.space.locate(table.iloc[rows])
        beyond[rows] = _any(outside, len(unit))
        inside = ~beyond[rows] if outside else slice(None)
        kept[rows][inside] = screen.score(unit[inside], 1.0, roughly=is_large) <= 1
        return list(outside)

    # Reading a block takes a fair share of the time, so threads do that too where there are many points.
    is_large = len(table) >= _MANY_POINTS
    is_threaded = is_large and screen.is_local
    size, each = (min(CPU.block, len(table) // 8 + 1), thread_map) if is_threaded else (_BLOCK, map)
    names = chain.from_iterable(each(decide, range(0, max(len(table), 1), size)))
    _warn_of(list(dict.fromkeys(names)), beyond, "so they are not ruled out")
    return kept


def screen_points(screen: Screen, rounds: Sequence[Round], points: Any) -> pd.DataFrame:
    space = screen.space
    frame, (unit, outside) = space.frame(points), space.locate(points)
    inside = ~_any(outside, len(unit))
    _warn_of(list(outside), ~inside, "so they are not ruled out")
    cause, columns = np.full(len(unit), "", dtype=object), {}
    tables = screen.implausibilities(unit[inside])
    for age, (round_, table) in reversed(list(enumerate(zip(rounds, tables, strict=True)))):
        tests = [test for _, test in round_.tests]
        forms = np.full((len(unit), len(tests)), np.nan)
        forms[inside] = table
        ratios = np.nan_to_num(forms / [test.threshold for test in tests])
        fails = np.sum(ratios > 1, axis=1) > round_.allowed_failures
        suffix = f" in wave {len(rounds) - age}" if age else ""
        if fails.any():
            cause[fails] = np.array([test.name + suffix for test in tests])[ratios[fails].argmax(axis=1)]
        columns = {f"implausibility_{test.name}": test.reported(forms[:, i]) for i, test in enumerate(tests)}
    cause[np.flatnonzero(inside)[~space.allows(unit[inside])]] = "constraints"
    answers = pd.DataFrame({"nroy": cause == "", "ruled_out_by": cause, **columns}, index=frame.index)
    if clashes := [name for name in answers if name in frame]:
        raise InputError(
            f"A parameter is named {listing(clashes)}, which is a column of the answer. Rename it."
        )
    extra = (
        points.drop(columns=[*frame, *answers], errors="ignore") if isinstance(points, pd.DataFrame) else None
    )
    return pd.concat([frame, *([] if extra is None else [extra.set_axis(frame.index)]), answers], axis=1)


def predict(
    space: Space, fits: Mapping[str, OutputFit], points: Any, draws: int, rng: np.random.Generator
) -> xr.Dataset:
    check_count(draws, "draws", 1_000_000, least=0)
    frame, outside = space.frame(points), space.outside(points)
    _warn_of(list(outside), _any(outside, len(frame)), "where the emulators extrapolate")
    size = len(frame) * (2 + draws) * sum(fit.ensemble.grid.size for fit in fits.values())
    if size > MOST_PREDICTED_VALUES:
        raise InputError(
            f"These predictions would hold {size:,} values, over the limit of {MOST_PREDICTED_VALUES:,}. "
            "Ask for fewer points or draws at a time."
        )
    arrays, along = {}, {"point": frame.index.to_numpy()}
    for name, fit in fits.items():
        inputs = fit.space.features(
            fit.space.to_unit(frame[[key for key in frame if key in fit.space.names]])
        )
        grid, cells, transformed = fit.ensemble.grid, fit.ensemble.cells, fit.surrogate.predict(inputs)
        mean, variance = raw_moments(*transformed, fit.target)
        fields = {"mean": grid.label(mean, cells, along), "sd": grid.label(np.sqrt(variance), cells, along)}
        if (transform := fit.target.transform) != "none":
            for key, values in zip(("mean", "sd"), (transformed[0], np.sqrt(transformed[1])), strict=True):
                fields[f"{transform}_{key}"] = grid.label(values, cells, along).drop_attrs(deep=False)
        if draws:
            fields["draws"] = grid.label(raw_draws(fit, inputs, draws, rng), cells, {"draw": None, **along})
        arrays[name] = fields
    merged = results(arrays)
    labels = {netcdf_name(key): ("point", frame[key].tolist(), {"long_name": key}) for key in frame}
    return merged.assign_coords(
        {key: one for key, one in labels.items() if key not in {*merged.variables, *merged.dims}}
    )


def _any(outside: Mapping[str, Mask], count: int) -> Mask:
    return np.logical_or.reduce([np.zeros(count, dtype=bool), *outside.values()])


def _warn_of(names: list[str], beyond: Mask, consequence: str) -> None:
    if names:
        logger.warning(f"{beyond.sum():,} points are outside the range of {listing(names)}, {consequence}.")
