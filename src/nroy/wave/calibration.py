"""The posterior of the parameters, within NROY, in ArviZ's layout."""

import json
import logging
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from nroy.arrays import Dimensioned, Floats, Mask
from nroy.errors import InputError, listing
from nroy.inference.posterior import Draws, Posterior, draw_posterior
from nroy.inference.priors import LogPrior
from nroy.inference.region import MOST_POINTS, check_count
from nroy.labels.results import netcdf_name
from nroy.space import Space, axes
from nroy.wave.fit_check import find_active_bounds, find_fit_failures
lazy from nroy.wave import Wave

logger = logging.getLogger(__name__)

DRAWS, CHAINS = 500, 8
QUANTILES = {"q005": 0.005, "q025": 0.025, "median": 0.5, "q975": 0.975, "q995": 0.995}
_BEST_RUN_COUNT = 12
_SAMPLE_DIMS = ("chain", "draw")


def calibrate(
    wave: Wave, draws: int = DRAWS, chains: int = CHAINS, *, seed: int | None = None, device: str = "cpu"
) -> xr.DataTree:
    """`draws` from each of `chains` independent runs of the sampler, and a `summary` by parameter."""
    check_count(chains, "chains", 1000, least=2)
    check_count(draws, "draws for each chain", MOST_POINTS // chains, least=20)
    space, rng = wave.space, wave.rng("calibrate", seed)
    found, verdict = posterior_draws(wave, chains, draws, rng, device)
    numbers = _numbers(space, found.points.reshape(-1, space.dimensions))
    coords = {"chain": np.arange(chains), "draw": np.arange(draws)}
    attrs = {"inference_library": "nroy", "wave": wave.number, **verdict}
    groups = {
        "/": xr.Dataset(attrs=attrs),
        "posterior": xr.Dataset(_variables(space, numbers, chains), coords, attrs),
        "sample_stats": xr.Dataset({"lp": (_SAMPLE_DIMS, found.log_density)}, coords),
        "summary": _summary(space, numbers, found),
    }
    return xr.DataTree.from_dict(groups)


def require_nroy(wave: Wave) -> None:
    if not len(wave.survey.points):
        raise InputError(
            f"Wave {wave.number} is {wave.status}: it rules out every point, so there is nothing to sample. "
            "Use an earlier wave, or see the tolerance curve for the discrepancy that would leave some."
        )


def posterior_draws(
    wave: Wave, chains: int, draws: int, rng: np.random.Generator, device: str
) -> tuple[Draws, dict[str, Any]]:
    """The draws, and attributes that say how far they can be trusted."""
    require_nroy(wave)
    likelihood, prior = wave.get_likelihood(device), LogPrior(wave.space)
    latest, *earlier = wave.rounds
    sees_every_test = not earlier and all(test.processes for _, test in latest.tests)

    def weigh(unit: Floats) -> tuple[Floats, Mask]:
        log_likelihood, passing = likelihood(unit)
        return log_likelihood + prior(unit), passing & wave.space.allows(unit) & sees_every_test

    posterior = Posterior(weigh, wave.region(device))
    found = draw_posterior(
        posterior, wave.survey.points, chains, draws, rng, _find_best_run_points(wave, device)
    )
    failures = find_fit_failures(wave, found.best, device)
    bounds = list(find_active_bounds(wave.space, found.points.reshape(-1, wave.space.dimensions)))
    notices = [f"The fit check fails, so do not rely on this posterior. {' '.join(failures)}"] * bool(
        failures
    )
    if bounds:
        notices.append(
            f"The posterior presses on {listing(bounds)}. Widen the range, if values beyond it make sense."
        )
    for notice in notices:
        logger.warning("%s", notice)
    return found, {
        "converged": int(found.converged),
        "fit_check": "fail" if failures else "pass",
        "fit_check_cause": " ".join(failures),
        "active_bounds": ", ".join(bounds),
        "effective_sample_size": float(found.effective_sizes.min()),
        "widening": float(np.sqrt(likelihood.temperature)),
        "verdict": " ".join([*notices, _verdict(found, wave.space)]),
    }


def _find_best_run_points(wave: Wave, device: str) -> Floats:
    """The likeliest runs within the ranges, on the unit cube."""
    points = wave.space.to_unit(pd.concat(wave.list_designs()))
    points = points[((points >= 0) & (points <= 1)).all(axis=1)].clip(1e-9, 1 - 1e-9)
    return points[np.argsort(-wave.get_likelihood(device)(points)[0], kind="stable")[:_BEST_RUN_COUNT]]


def _verdict(found: Draws, space: Space) -> str:
    """A sentence on whether the draws can be trusted. If they cannot, it is logged too."""
    least = found.effective_sizes.min()
    worth = f"{found.log_density.size:,} draws are worth about {least:,.0f} independent ones"
    if found.converged:
        return f"The {len(found.points)} independent chains agree: the {worth}."
    doubtful = [space.free[axis] for axis in np.argsort(found.effective_sizes)[: found.short.sum()]]
    verdict = (
        f"Sampling has not converged: independent chains disagree about {listing(doubtful)}, and the "
        f"{worth}. Do not rely on the result. Ask for more draws, or run another wave."
    )
    logger.warning("%s", verdict)
    return verdict


def _numbers(space: Space, unit: Floats) -> pd.DataFrame:
    """The users' values, but positions for choices, since ArviZ cannot summarise text."""
    frame = space.from_unit(unit)
    for name, parameter in space.parameters.items():
        if parameter.choices:
            frame[name] = axes.to_numbers(name, parameter, frame[name]).astype(int)
    return frame


def _variables(space: Space, numbers: pd.DataFrame, chains: int) -> dict[str, Dimensioned]:
    variables = {}
    for name, parameter in space.parameters.items():
        attrs = {"long_name": name} | (
            {"choices": json.dumps(parameter.choices)} if parameter.choices else {}
        )
        key = f"{name}_" if name in _SAMPLE_DIMS else netcdf_name(name)
        variables[key] = xr.Variable(_SAMPLE_DIMS, numbers[name].to_numpy().reshape(chains, -1), attrs)
    return variables


def _summary(space: Space, numbers: pd.DataFrame, found: Draws) -> xr.Dataset:
    columns = {
        "mean": numbers.mean(),
        "sd": numbers.std(),
        **{name: numbers.quantile(level, interpolation="nearest") for name, level in QUANTILES.items()},
        "best": _numbers(space, found.best[None]).iloc[0],
        "ess": pd.Series(found.effective_sizes, space.free).reindex(space.names),
    }
    return xr.Dataset(
        {name: ("parameter", column.to_numpy(float)) for name, column in columns.items()},
        {"parameter": list(space.names)},
    )
