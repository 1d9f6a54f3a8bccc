"""The next wave's runs."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from nroy.arrays import Floats, Indices
from nroy.errors import InputError, suggestion
from nroy.inference.region import check_count, sample
from nroy.parallel import serial_blas
from nroy.space.spreading import spread_out
from nroy.wave.calibration import DRAWS, posterior_draws
from nroy.wave.planning import next_id
from nroy.wave.telling import likeliest, most_telling
lazy from nroy.wave.wave import Wave

logger = logging.getLogger(__name__)

METHODS = ("auto", "uniform", "stratified", "posterior")
MOST_RUNS = 100_000
POOL = 4000
_POOL_DRAWS = 200_000
_STRATA = 10
_CHAIN_COUNT = 4


def design(
    wave: Wave, count: int, rng: np.random.Generator, method: str, candidates: Any, pending: Any
) -> pd.DataFrame:
    check_count(count, "runs", MOST_RUNS)
    if method not in METHODS:
        raise InputError(f"There is no design method {method!r}. {suggestion(str(method), METHODS)}")
    space = wave.space
    designs = wave.list_designs()
    waiting = designs[0].iloc[:0] if pending is None else space.frame(pending)
    with serial_blas():
        if method == "posterior":
            pool = _draw_confirmation_pool(wave, count, rng, candidates)
        else:
            pool = _pool(wave, count, rng, method, candidates)
        tiers = np.zeros(len(pool), dtype=int)
        if method == "auto" and len(pool) > count:
            pool, tiers = likeliest(wave, pool, rng, may_add=candidates is None)
        # Snapping to whole numbers and choices can make a point the same as another, or as an old run.
        is_new = (
            ~pd.concat([*designs, waiting, pool])
            .duplicated()
            .to_numpy()[sum(map(len, designs)) + len(waiting) :]
        )
        if method == "posterior":  # The recommended values may be the best run's own.
            is_new[0] = not pd.concat([waiting, pool[:1]]).duplicated().iloc[-1]
        pool = pool[is_new]
        rows = _choose(wave, space.to_unit(pool), tiers[is_new], count, method, space.to_unit(waiting))
    if len(rows) < count:
        source = "NROY holds" if candidates is None else "The candidates hold"
        logger.warning(
            f"{source} only {len(rows):,} new points that are not ruled out, of the {count:,} wanted."
        )
    first = next_id([*designs, waiting])
    chosen = pool.iloc[rows].set_axis(pd.Index([str(first + row) for row in range(len(rows))], name="id"))
    if method == "posterior":
        chosen.attrs["confirmation_ids"] = list(chosen.index)
    return chosen


def _draw_confirmation_pool(
    wave: Wave, count: int, rng: np.random.Generator, candidates: Any
) -> pd.DataFrame:
    """The recommended values, then posterior draws in random order."""
    if candidates is not None:
        raise InputError('The method "posterior" draws its own points, so it takes no candidates.')
    space, recommended = wave.space, wave.get_recommended_values()[list(wave.space.names)]
    draws = posterior_draws(wave, _CHAIN_COUNT, max(DRAWS // 2, count), rng, "cpu")[0]
    points = rng.permutation(draws.points.reshape(-1, space.dimensions))
    return pd.concat([recommended, space.from_unit(points)])


def _pool(wave: Wave, count: int, rng: np.random.Generator, method: str, candidates: Any) -> pd.DataFrame:
    space = wave.space
    if candidates is None:
        unit = rng.permutation(np.unique(wave.survey.points, axis=0))
        if len(unit) and method == "uniform":
            unit = sample(wave.region(), 2 * count + 100, rng, wave.survey.best)
        elif 0 < len(unit) < (wanted := max(3 * count, min(POOL, int(_POOL_DRAWS * wave.nroy_fraction)))):
            unit = sample(wave.region(), wanted, rng, wave.survey.best)
        pool = space.from_unit(unit)
    else:
        pool = space.frame(candidates)
        pool = pool[~np.logical_or.reduce([np.zeros(len(pool), dtype=bool), *space.outside(pool).values()])]
        pool = pool.iloc[rng.permutation(len(pool))]
    pool = pool[wave.contains(pool)]
    return pool.iloc[: max(10 * POOL, 3 * count)]


def _choose(wave: Wave, unit: Floats, tiers: Indices, count: int, method: str, pending: Floats) -> Indices:
    if method in ("uniform", "posterior") or len(unit) <= count:
        return np.arange(min(count, len(unit)))
    if method == "stratified":
        return _stratified(wave, unit, count, pending)
    learnt = np.array(list(most_telling(wave, unit, tiers, count, pending)), dtype=int)
    features = wave.space.features
    rest = spread_out(features(unit), count - len(learnt), features(np.vstack([pending, unit[learnt]])))
    return np.concatenate([learnt, rest])


def _stratified(wave: Wave, unit: Floats, count: int, pending: Floats) -> Indices:
    """Equally many from each of ten equal bands of implausibility (Salter 2017, 5.6.1), spread out."""
    scores, features = wave.region().score(unit), wave.space.features(unit)
    bands = np.digitize(scores, np.linspace(scores.min(), 1, _STRATA + 1)[1:-1])
    members = sorted((np.flatnonzero(bands == band) for band in range(_STRATA)), key=len)
    chosen = np.empty(0, dtype=int)
    for done, rows in enumerate(members):
        share = -(-(count - len(chosen)) // (_STRATA - done))
        taken = np.vstack([wave.space.features(pending), features[chosen]])
        chosen = np.append(chosen, rows[spread_out(features[rows], share, taken)])
    return chosen
