"""Which parameters each output depends on, and how far NROY has pinned each one down."""

import logging
from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import entr

from nroy import progress
from nroy.arrays import Floats
from nroy.fit.output import OutputFit
from nroy.fit.surrogate import OnBasis
from nroy.implausibility import Screen
from nroy.inference.region import check_count, sample
from nroy.inference.sobol import Variances, sobol_variances
from nroy.labels.results import results
from nroy.parallel import serial_blas
from nroy.space import Space
from nroy.wave.outputs import chosen_fits, unitless
lazy from nroy.wave import Wave

logger = logging.getLogger(__name__)

SAMPLES, MOST_SAMPLES = 8192, 2**20
_POINTS_PER_BIN = 15


def sensitivity(
    wave: Wave, *, outputs: Iterable[str] | None = None, samples: int = SAMPLES, seed: int | None = None
) -> xr.Dataset:
    """Sobol' indices of the emulators' means over the whole space, by output and as maps.

    `samples` is rounded up to a power of 2. The emulators run at `parameters + 2` times as many points.
    """
    check_count(samples, "samples", MOST_SAMPLES, least=64)
    fits, space, rng = chosen_fits(wave, outputs), wave.space, wave.rng("sensitivity", seed)
    count = 1 << int(samples - 1).bit_length()
    if space.constraints:
        logger.warning(
            "Sobol' indices need independent parameters, so they cover the full ranges, including what the "
            "constraints forbid. The emulators have no runs there."
        )
    maps, first_order, total = {}, [], []
    for name, fit in fits.items():
        parts = _variances(wave, fit, count, rng)
        first_order.append(_overall(fit, parts.first_order, parts.whole))
        total.append(_overall(fit, parts.total, parts.whole))
        maps[name] = {
            "first_order": _map(fit, space, parts.first_order, parts.whole),
            "total": _map(fit, space, parts.total, parts.whole),
        }
    table = xr.Dataset(
        {"first_order": (("output", "parameter"), first_order), "total": (("output", "parameter"), total)},
        {"output": list(fits), "parameter": list(space.free)},
        {"wave": wave.number, "samples": count},
    )
    narrowed = {str(name): ("parameter", column.to_numpy()) for name, column in narrowing(wave).items()}
    return results(maps, beside=table.assign(narrowed))


@serial_blas()
def _variances(wave: Wave, fit: OutputFit, count: int, rng: np.random.Generator) -> Variances:
    surrogate, dimensions = fit.surrogate, wave.space.dimensions
    patterns = surrogate.patterns if isinstance(surrogate, OnBasis) else None

    moments = surrogate.predict if patterns is None else surrogate.coefficients

    def means(unit: Floats) -> Floats:
        advance(len(unit))
        return moments(wave.features(fit, unit))[0]

    with progress.task(f"Sensitivity of {fit.name}", (dimensions + 2) * count) as advance:
        return sobol_variances(means, patterns, dimensions, count, rng)


def _shares(parts: Floats, whole: Floats) -> Floats:
    """What never varies depends on nothing."""
    return np.clip(parts / np.where(whole > 0, whole, np.inf), 0, 1)


def _overall(fit: OutputFit, parts: Floats, whole: Floats) -> Floats:
    """A field's cells count by their variance. Scalars have units of their own, so they count equally."""
    if fit.target.kind == "scalars":
        return _shares(parts, whole).sum(axis=1) / (np.count_nonzero(whole) or 1)
    return _shares(parts.sum(axis=1), whole.sum(keepdims=True))


def _map(fit: OutputFit, space: Space, parts: Floats, whole: Floats) -> xr.DataArray:
    leading = {"parameter": list(space.free)}
    return unitless(fit.ensemble.grid.label(_shares(parts, whole), fit.ensemble.cells, leading))


def narrowing(wave: Wave) -> pd.DataFrame:
    """How far NROY constrains each free parameter, from a sample of it. NaN if it is empty.

    `nroy_width` is a share of what was allowed at first. It is the exponential of the entropy, so a gap
    between two pieces does not count. `nroy_min` and `nroy_max` are the sample's, and choices have none.
    """
    space, nroy = wave.space, wave.survey.points
    table = pd.DataFrame(np.nan, list(space.free), ["nroy_width", "nroy_min", "nroy_max"])
    if len(nroy) > _POINTS_PER_BIN:
        allowed = sample(Screen(space, []), len(nroy), wave.rng("narrowing"))
        table["nroy_width"] = [min(_width(a) / _width(b), 1) for a, b in zip(nroy.T, allowed.T, strict=True)]
        values = space.from_unit(nroy)[[name for name in space.free if not space.parameters[name].choices]]
        table["nroy_min"], table["nroy_max"] = values.min().astype(float), values.max().astype(float)
    return table


def _width(values: Floats) -> float:
    """From a histogram, since points from chains can share a value. The bias is Miller's (1955)."""
    counts, edges = np.histogram(values, len(values) // _POINTS_PER_BIN)
    bias = (np.count_nonzero(counts) - 1) / (2 * len(values))
    return float(np.exp(entr(counts / len(values)).sum() + bias) * (edges[1] - edges[0]))
